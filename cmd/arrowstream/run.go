package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/progress"
)

func runCommand(term terminal) *cobra.Command {
	var f flags
	command := &cobra.Command{
		Use:     "run FILE",
		Short:   "Run a pipeline",
		Args:    oneFile,
		Example: "  arrowstream run pipeline.sql --checkpoint checkpoint --trigger available-now",
		RunE: action(func(ctx context.Context, args []string) error {
			script, err := readFile(args[0])
			if err != nil {
				return err
			}
			return f.run(ctx, args[0], script, term)
		}),
	}
	f.addRunning(command)
	f.addGroup(command)
	return command
}

func sqlCommand(term terminal) *cobra.Command {
	var f flags
	command := &cobra.Command{
		Use:     "sql [SCRIPT]",
		Short:   "Run SQL given as an argument or on standard input, or start a shell",
		Args:    oneScript,
		Example: "  arrowstream sql 'SELECT count(*) FROM parquet.`out`'",
		RunE: action(func(ctx context.Context, args []string) error {
			if len(args) == 1 {
				return f.run(ctx, "<sql>", args[0], term)
			}
			if term.isInteractive() {
				return f.shell(ctx, term)
			}
			script, err := readScript("<stdin>", term.in)
			if err != nil {
				return err
			}
			return f.run(ctx, "<stdin>", script, term)
		}),
	}
	f.addRunning(command)
	return command
}

func explainCommand(term terminal) *cobra.Command {
	var f flags
	var physical bool
	command := &cobra.Command{
		Use:   "explain FILE",
		Short: "Print a pipeline's plan, and when its state expires",
		Args:  oneFile,
		RunE: action(func(ctx context.Context, args []string) error {
			script, err := readFile(args[0])
			if err != nil {
				return err
			}
			pipeline, err := f.load(args[0], script, term)
			if err != nil {
				return err
			}
			explain := pipeline.Explain
			if physical {
				explain = pipeline.ExplainPhysical
			}
			plans, err := explain(ctx)
			fmt.Fprint(escapingWriter{term.out}, plans)
			return err
		}),
	}
	f.addPlanning(command)
	f.addWorkers(command)
	command.Flags().BoolVar(&physical, "physical", false, "print the operators that would run, and the exchanges between workers")
	return command
}

// maxScriptBytes stops a data file given by mistake from being read whole.
const maxScriptBytes = 16 << 20

func readScript(name string, from io.Reader) (string, error) {
	script, err := io.ReadAll(io.LimitReader(from, maxScriptBytes+1))
	switch {
	case err != nil:
		return "", fault.Invalid(fault.Position{File: name}, "", "%w", err).WithHint("give a file of SQL")
	case len(script) > maxScriptBytes:
		return "", fault.Invalid(fault.Position{File: name}, "", "a script may have at most %d MiB", maxScriptBytes>>20).
			WithHint("keep data in files of its own, and declare them with CREATE TABLE")
	}
	return string(script), nil
}

// readFile reads a script. If the file is missing, the error suggests a similar name.
func readFile(path string) (string, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		missing := fault.Invalid(fault.Position{File: path}, "PATH_NOT_FOUND", "there is no such file")
		if strings.Contains(path, " ") && !strings.HasSuffix(path, ".sql") {
			return "", missing.WithHint("if that is a script itself, give it to arrowstream sql")
		}
		siblings, _ := filepath.Glob(filepath.Join(filepath.Dir(path), "*.sql"))
		return "", missing.WithHint("%s", fault.Suggest(path, siblings))
	}
	if err != nil {
		return "", err
	}
	script, err := readScript(path, file)
	return script, cmp.Or(err, file.Close())
}

func (f *flags) run(ctx context.Context, name, script string, term terminal) error {
	if f.group.Name != "" {
		return f.runInGroup(ctx, name, script, term)
	}
	pipeline, err := f.load(name, script, term)
	if err != nil {
		return err
	}
	return f.runAll(ctx, pipeline, term)
}

func (f *flags) runAll(ctx context.Context, pipeline arrowstream.Pipeline, term terminal) error {
	return f.withProgress(ctx, func(ctx context.Context, report func(progress.Report)) error {
		return f.runToEnd(ctx, pipeline.OnProgress(report), term)
	})
}

// withProgress limits the heap, and calls run with the function that appends a report to the file of --progress.
// If that write fails, the context of run is cancelled.
func (f *flags) withProgress(ctx context.Context, run func(context.Context, func(progress.Report)) error) (err error) {
	limitHeap(f.memory)
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	report := func(progress.Report) {}
	if f.progress != "" {
		file, openErr := os.OpenFile(f.progress, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
		if openErr != nil {
			return fault.Invalid(fault.Position{}, "", "%w", openErr).WithHint("give --progress a file in a folder that exists")
		}
		defer func() { err = cmp.Or(err, file.Close()) }()
		report = func(r progress.Report) {
			if err := json.NewEncoder(file).Encode(r); err != nil { // Each call has its own encoder, as a group's tasks report concurrently.
				abort(err)
			}
		}
	}
	return cmp.Or(run(ctx, report), context.Cause(ctx))
}

// runToEnd runs a pipeline. The first SIGINT or SIGTERM stops the streams after their current micro-batch.
// A second one kills the process, which is also safe for the checkpoint.
func (f *flags) runToEnd(ctx context.Context, pipeline arrowstream.Pipeline, term terminal) error {
	signalled, restore := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer restore()
	run, err := pipeline.Start(ctx)
	if err != nil {
		return err
	}
	err = run.Await(signalled)
	if signalled.Err() == nil {
		return err
	}
	restore() // This comes before the notice, which promises that the next signal kills.
	if ctx.Err() == nil && len(f.session.Streams().Active()) > 0 {
		fmt.Fprintln(term.err, "Stopping after the current micro-batch; interrupt again to stop at once.")
	}
	return run.Stop(context.WithoutCancel(ctx))
}
