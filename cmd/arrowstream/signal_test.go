//go:build unix

package main

import (
	"bufio"
	"io"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

// batchRows is far more than a pipe holds, so a batch cannot end until the test reads it.
const batchRows = 100_000

const batchLine = "{\"n\":1}\n"

// signalMidBatch signals a run in the first of its two batches, and waits for it to notice.
func signalMidBatch(t *testing.T, signal syscall.Signal) (*project, *exec.Cmd, io.Reader) {
	p := newProject(t, "CREATE TABLE t (n INT) USING csv OPTIONS (path 'in', maxFilesPerTrigger 1); SELECT n FROM STREAM(t)")
	p.deliver(strings.Repeat("1\n", batchRows))
	p.deliver("2\n")
	run := p.command("--format=jsonl", "--trigger=10ms")
	stdout, err := run.StdoutPipe()
	check(t, err)
	stderr, err := run.StderrPipe()
	check(t, err)
	check(t, run.Start())
	rows := bufio.NewReader(stdout)
	_, err = rows.Peek(1)
	check(t, err)
	check(t, run.Process.Signal(signal))
	if notice, err := bufio.NewReader(stderr).ReadString('\n'); !strings.HasPrefix(notice, "Stopping after the current micro-batch") {
		t.Fatalf("the run said %q (%v)", notice, err)
	}
	return p, run, rows
}

func TestASignalFinishesTheCurrentMicroBatch(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			p, run, rows := signalMidBatch(t, signal)
			out, err := io.ReadAll(rows)
			check(t, err)
			check(t, run.Wait())
			if string(out) != strings.Repeat(batchLine, batchRows) {
				t.Errorf("printed %d lines, want the first batch's %d", strings.Count(string(out), "\n"), batchRows)
			}
			if rest := p.finish("--format=jsonl"); rest != "{\"n\":2}\n" {
				t.Errorf("the next run printed %.40q, want only the second batch", rest)
			}
		})
	}
}

func TestASecondSignalStopsAtOnceAndLosesNothing(t *testing.T) {
	// A background job inherits SIGINT as ignored, so only SIGTERM is sure to kill.
	p, run, _ := signalMidBatch(t, syscall.SIGINT)
	check(t, run.Process.Signal(syscall.SIGTERM))
	err := run.Wait()
	if run.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGTERM {
		t.Fatalf("the run ended with %v, want it killed with its batch unread", err)
	}
	if again := p.finish("--format=jsonl"); again != strings.Repeat(batchLine, batchRows)+"{\"n\":2}\n" {
		t.Errorf("the next run printed %d lines, want both batches", strings.Count(again, "\n"))
	}
}
