//go:build interop && linux

package interop_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/arrowstream/arrowstream/internal/io/kafkaclient/kafkatest"
	"github.com/arrowstream/arrowstream/internal/testing/check"
)

// A pipeline is a script and its checkpoint, in a folder.
type pipeline struct {
	world
	folder string
	starts int
}

func (w world) newPipeline(script string) *pipeline {
	p := &pipeline{world: w, folder: w.t.TempDir()}
	check.OK(w.t, os.WriteFile(filepath.Join(p.folder, "pipeline.sql"), []byte(script), 0o600))
	return p
}

// arrowstream returns a command that runs in the pipeline's folder.
func (p *pipeline) arrowstream(args ...string) *exec.Cmd {
	binary, err := p.command()
	check.OK(p.t, err)
	command := exec.CommandContext(p.t.Context(), binary, args...)
	command.Dir, command.SysProcAttr = p.folder, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return command
}

// A process is one run of a pipeline.
type process struct {
	*pipeline
	cmd           *exec.Cmd
	progress, log string
	ended         chan struct{}
}

func (p *pipeline) start(flags ...string) *process {
	p.starts++
	name := filepath.Join(p.folder, fmt.Sprint("run-", p.starts))
	r := &process{pipeline: p, progress: name + ".progress", log: name + ".log", ended: make(chan struct{})}
	args := []string{"run", "pipeline.sql", "--checkpoint=checkpoint", "--workers=1", "--progress=" + r.progress}
	r.cmd = p.arrowstream(append(args, flags...)...)
	log, err := os.Create(r.log)
	check.OK(p.t, err)
	r.cmd.Stderr = log
	check.OK(p.t, r.cmd.Start())
	check.OK(p.t, log.Close())
	go func() {
		defer close(r.ended)
		_ = r.cmd.Wait() // its state has the outcome
	}()
	p.t.Cleanup(func() {
		<-r.ended // the end of the test kills it
		if p.t.Failed() || testing.Verbose() {
			p.t.Logf("%s:\n%s", r.log, r.said())
		}
	})
	return r
}

func (r *process) said() string {
	text, _ := os.ReadFile(r.log) // the test made it
	return string(text)
}

// rows counts the input of the batches that the process has published.
func (r *process) rows() (rows int) {
	lines, _ := os.ReadFile(r.progress) // it may not have begun
	for line := range bytes.Lines(lines) {
		var report struct{ NumInputRows int }
		if json.Unmarshal(line, &report) == nil {
			rows += report.NumInputRows
		}
	}
	return rows
}

func (r *process) wantAlive() {
	r.t.Helper()
	select {
	case <-r.ended:
		r.t.Fatalf("%s ended with %s", r.log, r.cmd.ProcessState)
	default:
	}
}

func (r *process) awaitRows(want int) {
	r.t.Helper()
	kafkatest.Await(r.t, func() error {
		r.wantAlive()
		if got := r.rows(); got < want {
			return fmt.Errorf("%s has read %d rows, want %d", r.log, got, want)
		}
		return nil
	})
}

func (r *process) signal(signal syscall.Signal) {
	r.t.Helper()
	check.OK(r.t, r.cmd.Process.Signal(signal))
}

// end sends a signal, and wants a clean exit from any but SIGKILL.
func (r *process) end(signal syscall.Signal) {
	r.t.Helper()
	r.signal(signal)
	<-r.ended
	if signal != syscall.SIGKILL && !r.cmd.ProcessState.Success() {
		r.t.Errorf("%s ended with %s", r.log, r.cmd.ProcessState)
	}
}
