package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/internal/base/options"
	"github.com/arrowstream/arrowstream/internal/serve/kafkagroup"
	"github.com/arrowstream/arrowstream/progress"
	"github.com/arrowstream/arrowstream/sinks"
)

// addGroup adds the flags with which processes share a pipeline.
func (f *flags) addGroup(command *cobra.Command) {
	set := command.Flags()
	set.Func("group", "share the work with the other processes in the Kafka consumer group `name`", func(text string) error {
		f.group.Name = text
		if text == "" {
			return errors.New("give a name, or leave the flag out")
		}
		return nil
	})
	set.Func("tasks", "`number` of parts into which a new group splits the work (default: the partitions)", func(text string) error {
		n, err := strconv.ParseInt(text, 10, 32)
		f.group.Tasks = int32(n)
		if err != nil || n < 1 {
			return errors.New("give a number from 1 to that of the partitions")
		}
		return nil
	})
	f.group.SessionTimeout = 15 * time.Second
	set.Func("session-timeout", "`time` after which a group takes a silent process's tasks over (default: 15s)", func(text string) error {
		timeout, err := options.ParseDuration(text)
		f.group.SessionTimeout = timeout
		if err == nil && (timeout < time.Second || timeout > math.MaxInt32*time.Millisecond) {
			return errors.New("give from 1s to 24 days")
		}
		return err
	})
	for _, other := range []string{"drain", "full-refresh", "full-refresh-all"} {
		command.MarkFlagsMutuallyExclusive("group", other)
	}
	command.PreRunE = func(*cobra.Command, []string) error {
		if !set.Changed("group") && (set.Changed("tasks") || set.Changed("session-timeout")) {
			return errors.New("--tasks and --session-timeout need --group")
		}
		return nil
	}
}

// loadWriters is like load, but returns a writer for each statement. It refuses streaming tables and materialized views.
func (f *flags) loadWriters(name, script string, term terminal) ([]arrowstream.Writer, error) {
	session, err := f.newSession(term)
	if err != nil {
		return nil, err
	}
	writers, err := session.Script(name, script, f.results(term))
	if err == nil && len(writers) == 0 {
		return nil, nothingToRun(name)
	}
	for i, w := range writers {
		writers[i] = w.OutputMode(sinks.Mode(f.mode))
	}
	return writers, err
}

// runInGroup runs a script's statements as one query, on this process's share of the Kafka partitions.
func (f *flags) runInGroup(ctx context.Context, name, script string, term terminal) error {
	writers, err := f.loadWriters(name, script, term)
	if err != nil {
		return err
	}
	w := writers[0].And(writers[1:]...).Trigger(f.trigger)
	if f.checkpoint != "" {
		w = w.Checkpoint(f.checkpoint)
	}
	f.group.Logger = term.view.log()
	if dashboard := term.view.dashboard; dashboard != nil {
		f.group.Joined = func() { dashboard.SetReady(true) } // A standby process has no task, and so starts no query.
	}
	return f.withProgress(ctx, func(ctx context.Context, report func(progress.Report)) error {
		return f.runUntilSignalled(ctx, w.OnProgress(report), term)
	})
}

// runUntilSignalled works in the group until the first SIGINT or SIGTERM, and then hands its tasks to the other processes.
// A second signal kills the process.
func (f *flags) runUntilSignalled(ctx context.Context, w arrowstream.Writer, term terminal) error {
	signalled, restore := signal.NotifyContext(context.WithoutCancel(ctx), os.Interrupt, syscall.SIGTERM)
	defer restore()
	leave := make(chan struct{})
	defer context.AfterFunc(signalled, func() {
		restore() // This comes before the notice, which promises that the next signal kills.
		fmt.Fprintln(term.err, "Leaving the group after the current micro-batches; interrupt again to stop at once.")
		close(leave)
	})()
	return kafkagroup.Run(ctx, w, f.group, leave)
}
