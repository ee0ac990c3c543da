package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"time"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/internal/base/secret"
	"github.com/arrowstream/arrowstream/internal/serve/dashboard"
	"github.com/arrowstream/arrowstream/internal/serve/vitals"
)

const (
	drawPeriod = 250 * time.Millisecond
	logPeriod  = 30 * time.Second
)

// A view is how the command reports on its work: the log, the status lines on a terminal, and the dashboard.
// It follows a session's queries through their manager, so it does not matter what starts them.
type view struct {
	// format is that of --log-format, or empty.
	format string
	// screen is nil if there can be no status on the terminal.
	screen      *screen
	stderr      io.Writer
	plain, json *slog.Logger
	// secrets are hidden in the messages that do not come through a session, such as a group's.
	secrets secret.Set
	// dashboard is nil unless one is being served.
	dashboard *dashboard.Server
	// closers are called by close, in reverse order.
	closers []func()
}

// withView returns a terminal whose output goes through a new view.
func withView(term terminal) terminal {
	v := &view{screen: newScreen(term)}
	v.stderr = v.screen.above(term.err)
	v.plain = v.secrets.Logger(newLogger(v.stderr))
	v.json = v.secrets.Logger(newJSONLogger(escapingWriter{v.stderr}))
	return terminal{in: term.in, out: v.screen.above(term.out), err: v, view: v}
}

func (v *view) isJSON() bool { return v.format == "json" }

func (v *view) log() *slog.Logger {
	if v.isJSON() {
		return v.json
	}
	return v.plain
}

// Write sends a notice to standard error. With --log-format json, the notice becomes a log record.
func (v *view) Write(notice []byte) (int, error) {
	if !v.isJSON() {
		return escapingWriter{v.stderr}.Write(notice)
	}
	v.json.Info(strings.TrimSpace(string(notice)))
	return len(notice), nil
}

// fail reports the error that ends the command.
func (v *view) fail(err error) {
	err = v.secrets.HideError(err)
	if !v.isJSON() {
		fmt.Fprintln(escapingWriter{v.stderr}, "error:", err)
	} else if fault, ok := errors.AsType[*arrowstream.Error](err); ok && fault.Condition != "" {
		v.json.Error(err.Error(), "condition", fault.Condition)
	} else {
		v.json.Error(err.Error())
	}
}

// serve serves the dashboard until the view closes. It is ready once a query has started.
func (v *view) serve(address string, streams *arrowstream.QueryManager) error {
	server, err := dashboard.Serve(address, streams)
	if err != nil {
		return err
	}
	v.dashboard = server
	v.closers = append(v.closers, func() {
		if err := server.Close(); err != nil {
			v.log().Warn(err.Error())
		}
	})
	streams.AddListener(arrowstream.Listener{OnStarted: func(*arrowstream.Query) { server.SetReady(true) }})
	v.log().Info("the dashboard is at " + server.URL())
	return nil
}

// follow reports on a session's queries until the view closes. With --log-format, it does so in the log.
// Otherwise it reports only if mayDraw is set: in status lines if there is a terminal, and else in the log.
func (v *view) follow(streams *arrowstream.QueryManager, mayDraw bool) {
	tracker := vitals.Track(streams)
	v.closers = append(v.closers, tracker.Close)
	switch {
	case v.format != "":
		v.listen(streams, arrowstream.Listener{
			OnStarted:    v.logStart,
			OnTerminated: func(q *arrowstream.Query, _ error) { v.logEnd(tracker, q) },
		})
		v.every(logPeriod, func() { v.logStatus(tracker) })
	case !mayDraw:
	case v.screen != nil:
		v.closers = append(v.closers, func() { v.screen.show(nil) })
		v.listen(streams, arrowstream.Listener{OnTerminated: func(q *arrowstream.Query, _ error) {
			if r, _, ok := tracker.History(q.RunID()); ok && r.State == vitals.Stopped {
				fmt.Fprintln(v.stderr, oneLine(r.Name, r.Summary()))
			}
		}})
		v.every(drawPeriod, func() { v.draw(tracker) })
	default:
		v.every(logPeriod, func() { v.logStatus(tracker) })
	}
}

func (v *view) listen(streams *arrowstream.QueryManager, listener arrowstream.Listener) {
	subscription := streams.AddListener(listener)
	v.closers = append(v.closers, func() { _ = subscription.Remove(context.Background()) }) // It fails only if its context ends.
}

// every calls do periodically, until the view closes.
func (v *view) every(period time.Duration, do func()) {
	stop, ticks := make(chan struct{}), time.Tick(period)
	go func() {
		for {
			select {
			case <-ticks:
				do()
			case <-stop:
				return
			}
		}
	}()
	v.closers = append(v.closers, func() { stop <- struct{}{} })
}

func (v *view) draw(tracker *vitals.Tracker) {
	var lines []string
	for _, r := range tracker.Active() {
		lines = append(lines, statusLine(r, true))
	}
	v.screen.show(lines)
}

func (v *view) logStart(q *arrowstream.Query) {
	v.log().Info("the query has started", "id", q.ID(), "runId", q.RunID(), "name", q.Name())
}

func (v *view) logStatus(tracker *vitals.Tracker) {
	for _, r := range tracker.Active() {
		switch {
		case r.IsIdle:
		case v.isJSON():
			v.json.Info("the query is running", statusFields(r)...)
		default:
			v.plain.Info(statusLine(r, false))
		}
	}
}

func (v *view) logEnd(tracker *vitals.Tracker, q *arrowstream.Query) {
	switch r, _, ok := tracker.History(q.RunID()); {
	case ok && v.isJSON():
		v.json.Info("the query has ended", statusFields(r)...)
	case ok:
		v.plain.Info(oneLine(r.Name, r.Summary()))
	}
}

// close takes the status off the screen, and stops the dashboard.
func (v *view) close() {
	for len(v.closers) > 0 {
		last := len(v.closers) - 1
		v.closers[last]()
		v.closers = v.closers[:last]
	}
}
