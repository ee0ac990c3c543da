package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestMain puts the command on PATH, so that every test here runs it as a process.
func TestMain(m *testing.M) {
	// The race detector would otherwise hold each process for a second at its exit.
	if err := os.Setenv("GORACE", "atexit_sleep_ms=0 "+os.Getenv("GORACE")); err != nil {
		panic(err)
	}
	testscript.Main(m, map[string]func(){"arrowstream": main})
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:  "testdata/script",
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits},
	})
}

// exits is the script command "exits STATUS PROGRAM ARG...".
func exits(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 2 {
		ts.Fatalf("usage: exits STATUS PROGRAM ARG...")
	}
	status, err := 0, ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(status) != args[0] {
		ts.Fatalf("the exit status is %d, want %s", status, args[0])
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A project is a folder with pipeline.sql and its input folder, "in".
type project struct {
	t   *testing.T
	dir string
	// home is the folder or address that has "checkpoint" and "out".
	home  string
	files int
}

func newProject(t *testing.T, script string) *project {
	p := &project{t: t, dir: t.TempDir()}
	p.home = p.dir
	check(t, os.Mkdir(p.path("in"), 0o777))
	check(t, os.WriteFile(p.path("pipeline.sql"), []byte(script), 0o666))
	return p
}

func (p *project) path(name string) string { return filepath.Join(p.dir, name) }

// deliver adds an input file atomically, with a later modification time than those before it.
func (p *project) deliver(content string) {
	p.files++
	staged, modified := p.path("staged"), time.Unix(1_700_000_000+int64(p.files), 0)
	check(p.t, os.WriteFile(staged, []byte(content), 0o666))
	check(p.t, os.Chtimes(staged, modified, modified))
	check(p.t, os.Rename(staged, p.path("in/"+strconv.Itoa(p.files)+".csv")))
}

// command returns a run of the pipeline on the project's checkpoint. It is killed when the test ends.
func (p *project) command(flags ...string) *exec.Cmd {
	args := []string{"run", "pipeline.sql", "--checkpoint=" + p.home + "/checkpoint", "--set=out=" + p.home + "/out"}
	command := exec.CommandContext(p.t.Context(), "arrowstream", append(args, flags...)...)
	command.Dir = p.dir
	return command
}

// finish runs the pipeline over all that was delivered, and returns what it printed.
func (p *project) finish(flags ...string) string {
	p.t.Helper()
	out, err := p.command(append(flags, "--trigger=available-now")...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		p.t.Fatalf("%v\n%s", err, exit.Stderr)
	}
	check(p.t, err)
	return string(out)
}
