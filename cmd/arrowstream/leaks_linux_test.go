package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestANewCheckpointIsClosedToOtherUsers(t *testing.T) {
	const script = "CREATE TABLE s (n INT) USING csv OPTIONS (path 'in'); SELECT * FROM STREAM(s)"
	for existing, closed := range map[string][]string{
		"in":                    {"checkpoint", "backup"},
		"checkpoint":            {"checkpoint"},
		"checkpoint/lost+found": {"checkpoint/log", "checkpoint/sources", "checkpoint/journals", "checkpoint/sink"},
	} {
		p := newProject(t, script)
		check(t, os.MkdirAll(p.path(existing), 0o755))
		p.deliver("1\n")
		p.finish()
		check(t, exec.Command("arrowstream", "checkpoint", "backup", p.path("checkpoint"), p.path("backup")).Run())
		for _, folder := range closed {
			info, err := os.Stat(p.path(folder))
			check(t, err)
			if info.Mode().Perm() != 0o700 {
				t.Errorf("with the folder %s, %s has the mode %s", existing, folder, info.Mode())
			}
		}
	}
}

// onTerminal runs the command with its output on a new pseudo-terminal, and returns what reaches that.
func onTerminal(t *testing.T, dir string, args ...string) string {
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	check(t, err)
	check(t, unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(screen.Fd()), unix.TIOCGPTN)
	check(t, err)
	device, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	check(t, err)
	command := exec.Command("arrowstream", args...)
	command.Dir, command.Stdout, command.Stderr, command.Env = dir, device, device, append(os.Environ(), "TERM=dumb")
	check(t, command.Start())
	check(t, device.Close())
	shown, _ := io.ReadAll(screen) // it ends with an error once the command has exited
	_ = command.Wait()             // some of the commands fail
	check(t, screen.Close())
	return strings.ReplaceAll(string(shown), "\r\n", "\n")
}

func TestControlCharactersDoNotReachTheTerminal(t *testing.T) {
	p := newProject(t, "SELECT * FROM json.`in`")
	p.deliver(`{"s":"a\u001b[2J\u009b\u0007\rmark","k\u001b\u009bmark":1}`)
	for _, args := range [][]string{
		{"run", "pipeline.sql"},
		{"run", "pipeline.sql", "--format=csv"},
		{"run", "pipeline.sql", "--format=jsonl"},
		{"explain", "pipeline.sql"},
		{"sql", "SELECT raise_error(s) FROM json.`in`"},
		{"sql", "SELECT raise_error(s) FROM json.`in`", "--log-format=json"},
	} {
		if shown := onTerminal(t, p.dir, args...); strings.ContainsAny(shown, "\x1b\u009b\a\r") || !strings.Contains(shown, "mark") {
			t.Errorf("%s shows %q", args, shown)
		}
	}
}
