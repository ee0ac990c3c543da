package main

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/progress"
)

var (
	//go:embed demo.sql
	demoScript string
	// dashboardScript prints no rows, but has more for the dashboard to show: two outputs, sessions and late rows.
	//
	//go:embed demo_dashboard.sql
	dashboardScript string
)

const demoAdvice = `Try next:
  arrowstream demo --open                  to watch a pipeline in the dashboard
  arrowstream sql 'SELECT id %% 3 AS k, count(*) FROM range(100000000) GROUP BY k'
  arrowstream demo --print > demo.sql      then edit it, and:
  arrowstream explain demo.sql --output-mode update
  arrowstream run demo.sql --output-mode update --checkpoint checkpoint
`

// A demo holds the flags of the demo command.
type demo struct {
	flags
	// duration is zero for a demo that runs until it is interrupted.
	duration        time.Duration
	rows            int
	open, printOnly bool
}

func demoCommand(term terminal) *cobra.Command {
	var d demo
	command := &cobra.Command{Use: "demo", Short: "Run a built-in pipeline on generated events", Args: cobra.NoArgs}
	command.RunE = action(func(ctx context.Context, _ []string) error {
		if command.Flags().Changed("duration") && d.duration <= 0 {
			return fault.Invalid(fault.Position{}, "", "--duration cannot be %s", d.duration).WithHint("give a length of time, such as 30s")
		}
		if d.open {
			d.ui = cmp.Or(d.ui, ":0")
		}
		script := dashboardScript
		if d.ui == "" {
			script = demoScript
			d.mode = "update"
			d.duration = cmp.Or(d.duration, 6*time.Second)
		}
		script = strings.Replace(script, "${rate}", fmt.Sprint(d.rows), 1)
		if d.printOnly {
			fmt.Fprint(term.out, script)
			return nil
		}
		return d.show(ctx, script, term)
	})
	set := command.Flags()
	set.DurationVar(&d.duration, "duration", 0, "how long to run (default: 6s, or with the dashboard until interrupted)")
	set.IntVar(&d.rows, "rows-per-second", 1_000_000, "how many events to generate")
	set.BoolVar(&d.printOnly, "print", false, "print the pipeline instead of running it")
	set.BoolVar(&d.open, "open", false, "serve the dashboard, and open it in a browser")
	d.addUI(command)
	return command
}

func (d *demo) show(ctx context.Context, script string, term terminal) error {
	if d.ui == "" {
		fmt.Fprintf(term.err, "Running this pipeline for %s, in update mode:\n\n%s\n", d.duration, script)
	} else {
		fmt.Fprintf(term.err, "Running this pipeline; Ctrl-C stops it:\n\n%s\n", script)
		d.trigger = arrowstream.Every(time.Second)
	}
	pipeline, err := d.load("demo.sql", script, term)
	if err != nil {
		return err
	}
	running, restore := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer restore()
	var rows int64
	var busy time.Duration
	run, err := pipeline.OnProgress(func(r progress.Report) {
		rows += r.NumInputRows
		busy += time.Duration(r.BatchDuration) * time.Millisecond
	}).Start(ctx)
	if err != nil {
		return err
	}
	if d.open {
		if err := browse(ctx, term.view.dashboard.URL()); err != nil {
			term.view.log().Warn("no browser could be started, so open the dashboard by hand", "cause", err)
		}
	}
	if d.duration > 0 {
		defer time.AfterFunc(d.duration, restore).Stop()
	}
	_ = run.Await(running) // Stop reports any failure.
	restore()
	if err := run.Stop(ctx); err != nil {
		return err
	}
	term.view.close()
	fmt.Fprintf(term.err, "Aggregated %d events in %s of work.\n\n"+demoAdvice, rows, busy)
	return nil
}

// browse opens a page in the program that BROWSER names, or else in the system's default browser.
func browse(ctx context.Context, url string) error {
	system := map[string]string{"darwin": "open", "windows": "explorer"}[runtime.GOOS]
	browser := exec.CommandContext(context.WithoutCancel(ctx), cmp.Or(os.Getenv("BROWSER"), system, "xdg-open"), url)
	if err := browser.Start(); err != nil {
		return err
	}
	return browser.Process.Release()
}
