// Arrowstream runs Spark SQL streaming pipelines on one machine.
//
// Rows go to standard output and everything else to standard error. The exit status is
// 0 for success, 1 for a failed run, or 2 for wrong usage or an invalid pipeline.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	_ "time/tzdata" // A static binary may run where there is no time zone database.

	"github.com/spf13/cobra"

	"github.com/arrowstream/arrowstream"
)

// beforeExit is set only in a build that profiles.
var beforeExit = func() {}

func main() {
	status := execute(context.Background(), os.Args[1:], terminal{in: os.Stdin, out: os.Stdout, err: os.Stderr})
	beforeExit()
	os.Exit(status)
}

// A terminal is the command's standard streams, and the view that reports on them.
type terminal struct {
	in       io.Reader
	out, err io.Writer
	view     *view
}

// A runError wraps an error that came after the command line was parsed, and so needs no advice to read the help.
type runError struct{ error }

func (e runError) Unwrap() error { return e.error }

// execute runs a command line, and returns its exit status.
func execute(ctx context.Context, args []string, term terminal) (status int) {
	term = withView(term)
	root := &cobra.Command{
		Use:           "arrowstream",
		Short:         "Spark Structured Streaming on one machine",
		Long:          "Arrowstream runs Spark SQL streaming pipelines on one machine. Start with: arrowstream demo",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(
		demoCommand(term),
		runCommand(term),
		sqlCommand(term),
		explainCommand(term),
		submitCommand(term),
		checkpointCommand(term),
		versionCommand(term),
	)
	root.PersistentFlags().Func("log-format",
		"`format` of standard error: plain or json (default: a status line on a terminal, or else a quiet plain log)",
		oneOf(&term.view.format, "plain", "json"))
	root.SetVersionTemplate("{{.Version}}\n")
	checkHelpTopics(root)
	root.SetFlagErrorFunc(suggestFlag)
	root.SetArgs(args)
	root.SetOut(term.out)
	root.SetErr(term.err)
	command, err := root.ExecuteContextC(ctx)
	term.view.close()
	if err == nil {
		return 0
	}
	if command == root && len(args) > 0 && isScriptFile(args[0]) {
		err = fmt.Errorf("%w\n\thint: %s", err, runItHint(args[0]))
	}
	term.view.fail(err)
	if !errors.As(err, &runError{}) {
		fmt.Fprintf(term.err, "See '%s --help'.\n", command.CommandPath())
		return 2
	}
	if fault, ok := errors.AsType[*arrowstream.Error](err); ok && fault.Invalid {
		return 2
	}
	return 1
}

// action adapts a function to cobra, and wraps its error in a runError.
func action(do func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		if err := do(command.Context(), args); err != nil {
			return runError{err}
		}
		return nil
	}
}
