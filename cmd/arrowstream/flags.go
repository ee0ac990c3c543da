package main

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/options"
	"github.com/arrowstream/arrowstream/internal/serve/dashboard"
	"github.com/arrowstream/arrowstream/internal/serve/kafkagroup"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/console"
	"github.com/arrowstream/arrowstream/state"
)

// flags holds the command-line flags of the commands that load a script.
type flags struct {
	// session is the one that load or the shell has made.
	session *arrowstream.Session

	drain, refreshAll bool
	refresh           []string
	trigger           arrowstream.Trigger
	checkpoint        string
	mode              string
	format            string
	progress          string
	workers           int
	memory            int64
	spillDir          string
	settings          [][2]string
	ui                string
	group             kafkagroup.Options
	// isShell keeps the status line away from the prompt.
	isShell bool
}

// addPlanning adds the flags that change a plan.
func (f *flags) addPlanning(command *cobra.Command) {
	set := command.Flags()
	set.Func("output-mode", "`mode` of a bare SELECT: append (default), update or complete", oneOf(&f.mode, "append", "update", "complete"))
	set.Func("set", "a setting, or a variable for ${KEY}, as `KEY=VALUE`; may be repeated", func(text string) error {
		key, value, ok := strings.Cut(text, "=")
		if !ok || key == "" {
			return errors.New("write it as KEY=VALUE")
		}
		f.settings = append(f.settings, [2]string{key, value})
		return nil
	})
}

func (f *flags) addWorkers(command *cobra.Command) {
	command.Flags().Func("workers", "`number` of workers (default: the cores)", func(text string) (err error) {
		f.workers, err = strconv.Atoi(text)
		if err != nil || f.workers < 1 || f.workers > state.KeyGroups {
			return fmt.Errorf("give a number from 1 to %d", state.KeyGroups)
		}
		return nil
	})
}

// addAccept adds the flag for the setting arrowstream.accept.
func (f *flags) addAccept(command *cobra.Command) {
	command.Flags().Func("accept", "go on in spite of the refusals that gave these `codes`, separated by commas", func(codes string) error {
		f.settings = append(f.settings, [2]string{"arrowstream.accept", codes})
		return nil
	})
}

// addRunning adds the flags of a command that runs a script, which include those of addPlanning and addAccept.
func (f *flags) addRunning(command *cobra.Command) {
	f.addPlanning(command)
	f.addAccept(command)
	set := command.Flags()
	set.Func("trigger",
		"`when` batches run: available-now, once, an interval such as 30s, or continuous=1s (default: as data arrives)", f.parseTrigger)
	set.BoolVar(&f.drain, "drain", false, "treat the input as complete: run as available-now, and then close every window and join")
	set.Func("full-refresh", "first empty these streaming `tables`, separated by commas, and compute them again", func(text string) error {
		for name := range strings.SplitSeq(text, ",") {
			f.refresh = append(f.refresh, strings.TrimSpace(name))
		}
		return nil
	})
	set.BoolVar(&f.refreshAll, "full-refresh-all", false, "first empty all streaming tables, and compute them again")
	command.MarkFlagsMutuallyExclusive("full-refresh", "full-refresh-all")
	set.Func("checkpoint", "`folder` to record progress in and resume from (default: none)", path(&f.checkpoint))
	set.Func("format", "`format` of a bare SELECT: table (default), jsonl or csv", oneOf(&f.format, "table", "jsonl", "csv"))
	set.Func("progress", "append a line of progress JSON to `file` for each batch", path(&f.progress))
	f.addUI(command)
	f.addWorkers(command)
	set.Func("spill-dir", "`folder` for the state that does not fit in memory (default: the temporary folder)", path(&f.spillDir))
	set.Func("memory", "`size` of the state to hold in memory, such as 512MiB (default: half the machine's)", func(text string) (err error) {
		f.memory, err = options.ParseSize(text)
		if err == nil && f.memory == 0 {
			return errors.New("give more than zero")
		}
		return err
	})
}

func (f *flags) addUI(command *cobra.Command) {
	const usage = "serve the dashboard, metrics and probes at `address`, such as :4040 for this machine alone"
	command.Flags().Func("ui", usage, func(text string) error {
		f.ui = text
		return dashboard.CheckAddress(text)
	})
}

// path returns the parser of a flag that takes a path. It refuses an empty value, which usually comes from an unset shell variable.
func path(target *string) func(string) error {
	return func(text string) error {
		*target = text
		if text == "" {
			return errors.New("give a path, or leave the flag out")
		}
		return nil
	}
}

// oneOf returns the parser of a flag that takes one of some words, in any letter case.
func oneOf(target *string, choices ...string) func(string) error {
	return func(text string) error {
		*target = strings.ToLower(text)
		if !slices.Contains(choices, *target) {
			return errors.New(fault.Suggest(text, choices))
		}
		return nil
	}
}

func (f *flags) parseTrigger(text string) error { return f.trigger.UnmarshalText([]byte(text)) }

// tableRows is how many rows of a batch the table format shows.
const tableRows = 100

// newSession returns a session with every connector and the settings of --set, and has the view report on its queries.
func (f *flags) newSession(term terminal) (*arrowstream.Session, error) {
	session := arrowstream.NewSession(arrowstream.Options{
		Workers:     f.workers,
		MemoryLimit: f.memory,
		SpillDir:    f.spillDir,
		Env:         term.view.secrets.Watch(os.LookupEnv),
		Logger:      term.view.log(),
		Sources:     allSources(),
		Sinks:       allSinks(term.out),
		Stores:      allStores(),
		HTTPClient:  http.DefaultClient,
	})
	for _, setting := range f.settings {
		if err := session.Set(setting[0], setting[1]); err != nil {
			return nil, err
		}
	}
	term.view.follow(session.Streams(), !f.isShell)
	if f.ui == "" {
		return session, nil
	}
	return session, term.view.serve(f.ui, session.Streams())
}

// load turns a script into a pipeline, in a new session. It refuses a script that has only declarations.
func (f *flags) load(name, script string, term terminal) (pipeline arrowstream.Pipeline, err error) {
	if f.session, err = f.newSession(term); err != nil {
		return pipeline, err
	}
	if pipeline, err = f.declare(name, script, term); err == nil && pipeline.IsEmpty() {
		err = nothingToRun(name)
	}
	return pipeline, err
}

func nothingToRun(script string) error {
	return fault.Invalid(fault.Position{File: script}, "", "the script has nothing to run").WithHint("end it with a SELECT or an INSERT")
}

// results returns the sink that prints the rows of a bare SELECT.
func (f *flags) results(term terminal) sinks.Sink {
	return console.Sink{Output: term.out, Format: console.Format(f.format), NumRows: tableRows, Truncate: new(false)}
}

// declare turns a script into a pipeline in the current session, and applies the flags to it.
func (f *flags) declare(name, script string, term terminal) (arrowstream.Pipeline, error) {
	pipeline, err := f.session.Pipeline(name, script, f.results(term))
	pipeline = pipeline.OutputMode(sinks.Mode(f.mode)).Trigger(f.trigger)
	if f.checkpoint != "" {
		pipeline = pipeline.Checkpoint(f.checkpoint)
	}
	if f.drain {
		if f.trigger != (arrowstream.Trigger{}) && f.trigger != arrowstream.AvailableNow() {
			return pipeline, fault.Invalid(fault.Position{}, "", "--drain runs as available-now does, and cannot have another trigger").
				WithHint("leave --trigger out")
		}
		pipeline = pipeline.Trigger(arrowstream.Drain())
	}
	if f.refreshAll {
		pipeline = pipeline.FullRefresh()
	} else if f.refresh != nil {
		pipeline = pipeline.FullRefresh(f.refresh...)
	}
	return pipeline, err
}
