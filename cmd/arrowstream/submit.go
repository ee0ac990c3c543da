package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/serve/submit"
)

// A submission holds the flags of the submit command.
type submission struct {
	flags
	master, triggerText string
	print, noPackages   bool
}

func submitCommand(term terminal) *cobra.Command {
	var s submission
	command := &cobra.Command{
		Use:     "submit FILE [-- SPARK-ARGUMENT...]",
		Short:   "Run a pipeline on a Spark cluster",
		Example: "  arrowstream submit pipeline.sql --master spark://host:7077 --checkpoint hdfs://host/checkpoint -- --executor-memory 4g",
		Args: func(command *cobra.Command, args []string) error {
			if dash := command.ArgsLenAtDash(); dash >= 0 {
				args = args[:dash]
			}
			if s.master == "" && !s.print {
				return errors.New("submit needs --master, such as spark://host:7077, yarn, k8s://https://host:6443 or local; or else --print")
			}
			return oneFile(command, args)
		},
		RunE: action(func(ctx context.Context, args []string) error {
			translation, err := s.translate(ctx, args[0], term)
			if err != nil {
				return err
			}
			if s.print {
				warnOfMissingModules(translation.Modules, term)
				fmt.Fprint(term.out, translation.Program)
				return nil
			}
			return s.launch(ctx, args[0], translation, args[1:], term)
		}),
	}
	s.addPlanning(command)
	set := command.Flags()
	set.StringVar(&s.master, "master", "", "the cluster's `URL`, as spark-submit takes it")
	set.BoolVar(&s.print, "print", false, "print the PySpark program, and start nothing")
	set.BoolVar(&s.noPackages, "no-packages", false, "do not ask Spark to fetch its connectors for Kafka and Avro")
	set.Func("checkpoint", "`folder` for Spark's checkpoints, which all its machines must reach", path(&s.checkpoint))
	set.Func("trigger", "`when` batches run, as for run", func(text string) error {
		s.triggerText = text
		return s.parseTrigger(text)
	})
	return command
}

// translate turns a script into a PySpark program. It refuses what cannot run on Spark, and logs warnings of what differs there.
func (s *submission) translate(ctx context.Context, file string, term terminal) (*submit.Translation, error) {
	script, err := readFile(file)
	if err != nil {
		return nil, err
	}
	folder, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	translation, err := submit.Translate(file, script, submit.Options{
		Folder: folder, Checkpoint: s.checkpoint, Trigger: s.triggerText, Mode: s.mode, Settings: s.settings,
		Env: os.LookupEnv, OneMachine: strings.HasPrefix(s.master, "local"),
	})
	if err != nil {
		return nil, err
	}
	// The script is loaded only to check it. The session's warnings, such as of ignored Spark settings, do not apply on Spark.
	quiet := withView(terminal{out: io.Discard, err: io.Discard})
	defer quiet.view.close()
	writers, err := s.loadWriters(file, script, quiet)
	translation.Unchecked(err)
	if err := translation.Check(objstore.WithDrivers(ctx, allStores()...), writers); err != nil {
		return nil, err
	}
	for _, warning := range translation.Warnings {
		term.view.log().Warn(warning.Error())
	}
	return translation, nil
}

// launch runs spark-submit to its end, and passes SIGINT or SIGTERM on to it.
func (s *submission) launch(ctx context.Context, file string, job *submit.Translation, sparkArgs []string, term terminal) (err error) {
	launcher, err := findSparkSubmit()
	if err != nil {
		return err
	}
	if len(job.Modules) > 0 && !s.noPackages {
		var missing []string
		sparkArgs, missing = submit.WithModules(sparkArgs, job.Modules, findSparkHome(ctx, launcher))
		warnOfMissingModules(missing, term)
	}
	folder, err := os.MkdirTemp("", "arrowstream-submit-")
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, os.RemoveAll(folder)) }()
	path := filepath.Join(folder, "pipeline.py")
	if err := os.WriteFile(path, []byte(job.Program), 0o600); err != nil {
		return err
	}
	signalled, restore := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer restore()
	args := append([]string{"--master", s.master, "--name", "arrowstream " + filepath.Base(file)}, sparkArgs...)
	spark := exec.CommandContext(signalled, launcher, append(args, path)...)
	spark.Stdout, spark.Stderr = term.out, term.view.stderr
	spark.Cancel = func() error { return spark.Process.Signal(syscall.SIGTERM) }
	spark.WaitDelay = time.Minute
	if err := spark.Run(); err != nil && signalled.Err() == nil {
		return fault.Failed("", "spark-submit failed: %w", err).WithHint("Spark's own error is above; --print shows the program that it ran")
	}
	return nil
}

func warnOfMissingModules(modules []string, term terminal) {
	for _, module := range modules {
		term.view.log().Warn("Spark needs the package org.apache.spark:" + module + "_2.13, in its own version")
	}
}

// findSparkHome finds the Spark installation as spark-submit does. One from pip has the script find_spark_home.py for that.
func findSparkHome(ctx context.Context, launcher string) string {
	if home := os.Getenv("SPARK_HOME"); home != "" {
		return home
	}
	if target, err := filepath.EvalSymlinks(launcher); err == nil {
		launcher = target
	}
	bin := filepath.Dir(launcher)
	if home, err := exec.CommandContext(ctx, filepath.Join(bin, "find_spark_home.py")).Output(); err == nil {
		return strings.TrimSpace(string(home))
	}
	return filepath.Dir(bin)
}

func findSparkSubmit() (string, error) {
	name := "spark-submit"
	if home := os.Getenv("SPARK_HOME"); home != "" {
		name = filepath.Join(home, "bin", name)
	}
	path, err := exec.LookPath(name)
	if err != nil {
		return "", fault.Failed("", "cannot find Spark: %w", err).WithHint("install Spark 4.1, and put spark-submit on PATH or set SPARK_HOME")
	}
	return path, nil
}
