//go:build unix

package main

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/internal/serve/vitals"
	"github.com/arrowstream/arrowstream/progress"
	"github.com/arrowstream/arrowstream/sinks/noop"
	"github.com/arrowstream/arrowstream/sources/rate"
)

// rendered returns the lines that a terminal is left with, given the controls that a screen uses.
func rendered(output string) []string {
	lines, row := []string{""}, 0
	for _, token := range regexp.MustCompile(`\r\x1b\[K|\x1b\[A|\r?\n|.`).FindAllString(output, -1) {
		switch token {
		case "\r\x1b[K":
			lines[row] = ""
		case "\x1b[A":
			row--
		case "\n", "\r\n":
			row++
			if row == len(lines) {
				lines = append(lines, "")
			}
		default:
			lines[row] += token
		}
	}
	return strings.Split(strings.TrimRight(strings.Join(lines, "\n"), "\n"), "\n")
}

func TestTheStatusStaysBelowAllElse(t *testing.T) {
	master, tty, err := pty.Open()
	check(t, err)
	defer func() { _ = master.Close() }()
	check(t, pty.Setsize(tty, &pty.Winsize{Rows: 6, Cols: 20}))
	s := &screen{terminal: tty}
	write := func(text string) {
		_, err := io.WriteString(s.above(tty), text)
		check(t, err)
	}
	s.show([]string{"a", "b"})
	write("half a ")
	s.show([]string{"too early"})
	write("row\n")
	s.show([]string{"a", "b", "c"})
	s.show([]string{"数据数据数据数据数据数据", "b", "c", "d"})
	output, err := bufio.NewReader(master).ReadString('q')
	check(t, err)
	check(t, tty.Close())
	if got := rendered(output); !slices.Equal(got, []string{"half a row", "数据数据数据数据数…", "b", "and 2 more q"}) {
		t.Errorf("the terminal has %q", got)
	}
}

func TestARunOnATerminalLeavesOnlyItsRowsAndASummary(t *testing.T) {
	p := newProject(t, "CREATE TABLE t (n INT) USING csv OPTIONS (path 'in'); SELECT n FROM STREAM(t)")
	run := p.command("--format=jsonl")
	run.Env = append(os.Environ(), "TERM=xterm")
	terminal, err := pty.StartWithSize(run, &pty.Winsize{Rows: 24, Cols: 200})
	check(t, err)
	defer func() { _ = terminal.Close() }()
	var output strings.Builder
	u := terminalUser{t, terminal, bufio.NewReader(io.TeeReader(terminal, &output)), run}
	u.press("", "Idle")
	p.deliver("7\n")
	u.press("", `{"n":7}`, "rows/s", "batch 0")
	check(t, run.Process.Signal(os.Interrupt))
	_, _ = io.Copy(io.Discard, u.screen) // a terminal ends with an error
	check(t, run.Wait())
	want := `^\{"n":7\}\nStopping after the current micro-batch[^\n]*\nRead 1 row and wrote 1, in 1 batch and \S+$`
	if got := strings.Join(rendered(output.String()), "\n"); !regexp.MustCompile(want).MatchString(got) {
		t.Errorf("the terminal has:\n%s", got)
	}
}

func TestStatusLines(t *testing.T) {
	r := vitals.Reading{
		Name: "a\n\x1b[2J", State: vitals.Running, RowsPerSecond: 1_250_000, BusyRatio: 0.9,
		Completion: &vitals.Completion{Share: 0.25, SecondsLeft: new(65.0)},
		Totals:     progress.Totals{LateRows: 3, Last: &progress.Report{BatchID: 7}},
	}
	want := `a \x1b[2J: ██████░░░░░░░░░░░░░░░░░░ 25%, 1m5s left · 1.25M rows/s · batch 7 · 3 late · 90% busy`
	if got := statusLine(r, true); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	r.Name, r.State, r.Status.Message = "", vitals.Restarting, "Restarting after: a fault\n\thint: wait"
	if got := statusLine(r, true); got != "Restarting after: a fault hint: wait" {
		t.Errorf("got %s", got)
	}
}

func TestTheLogReportsQueriesThatAreNotIdle(t *testing.T) {
	session := arrowstream.NewSession(arrowstream.Options{})
	tracker := vitals.Track(session.Streams())
	defer tracker.Close()
	ran := make(chan struct{}, 2)
	query, err := session.ReadStream(rate.MicroBatch{RowsPerBatch: 5}).WriteStream(noop.Sink{}).QueryName("ticks").
		Trigger(arrowstream.Every(1000 * time.Hour)).OnProgress(func(progress.Report) { ran <- struct{}{} }).Start(t.Context())
	check(t, err)
	defer func() { check(t, query.Stop(context.Background())) }()
	<-ran
	for format, want := range map[string]string{
		"plain": `info: ticks: \w.* rows/s · batch 0`,
		"json":  `"name":"ticks","state":"running".*"inputRows":5,`,
	} {
		var log strings.Builder
		v := withView(terminal{err: &log}).view
		v.format = format
		v.logStatus(tracker)
		if !regexp.MustCompile(want).MatchString(log.String()) {
			t.Errorf("the %s log has %q", format, &log)
		}
	}
}

func TestTheDemoOpensTheDashboard(t *testing.T) {
	dir := t.TempDir()
	browser := filepath.Join(dir, "browser")
	check(t, os.WriteFile(browser, []byte("#!/bin/sh\necho \"$1\" > url.new && mv url.new url\n"), 0o777))
	demo := exec.CommandContext(t.Context(), "arrowstream", "demo", "--open", "--rows-per-second=100")
	demo.Dir, demo.Env = dir, append(os.Environ(), "BROWSER="+browser)
	check(t, demo.Start())
	var url string
	awaitPage := func(path, want string) {
		t.Helper()
		for deadline, body := time.Now().Add(time.Minute), []byte{}; !strings.Contains(string(body), want); time.Sleep(10 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("%s%s gave %q", url, path, body)
			}
			if opened, err := os.ReadFile(filepath.Join(dir, "url")); err == nil {
				url = strings.TrimSpace(string(opened))
				answer, err := http.Get(url + path)
				check(t, err)
				body, err = io.ReadAll(answer.Body)
				check(t, err)
				check(t, answer.Body.Close())
			}
		}
	}
	awaitPage("readyz", "ok")
	awaitPage("metrics", `name="shop"`)

	// A port that is taken stops a run before it has written anything.
	p := newProject(t, "CREATE TABLE t (n INT) USING csv OPTIONS (path 'in'); SELECT n FROM STREAM(t)")
	said, err := p.command("--ui=" + strings.Trim(strings.TrimPrefix(url, "http:"), "/")).CombinedOutput()
	_, missing := os.Stat(p.path("checkpoint"))
	if err == nil || missing == nil || !strings.Contains(string(said), "give another port") {
		t.Errorf("a second run said %q, and ended with %v", said, err)
	}
	check(t, demo.Process.Signal(os.Interrupt))
	check(t, demo.Wait())
}
