//go:build unix

package main

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/creack/pty"
)

// A terminalUser types at a pseudo-terminal on which the command runs.
type terminalUser struct {
	t        *testing.T
	terminal *os.File
	screen   *bufio.Reader
	shell    *exec.Cmd
}

// startShell starts a shell whose output goes to the terminal, or if one is given to another writer.
func startShell(t *testing.T, home string, output io.Writer) terminalUser {
	shell := exec.CommandContext(t.Context(), "arrowstream", "sql", "--format=jsonl")
	shell.Env = append(os.Environ(), "HOME="+home, "TERM=xterm")
	shell.Stdout = output
	terminal, err := pty.StartWithSize(shell, &pty.Winsize{Rows: 24, Cols: 200})
	check(t, err)
	t.Cleanup(func() { _ = terminal.Close() })
	u := terminalUser{t, terminal, bufio.NewReader(terminal), shell}
	u.press("", "sql> ")
	return u
}

// press types keys, and reads on until each of some texts has appeared.
func (u terminalUser) press(keys string, await ...string) {
	u.t.Helper()
	_, err := u.terminal.WriteString(keys)
	check(u.t, err)
	for _, text := range await {
		for seen := ""; !strings.HasSuffix(seen, text); {
			b, err := u.screen.ReadByte()
			if err != nil {
				u.t.Fatalf("the shell ended (%v) before it showed %q, after %q", err, text, seen)
			}
			seen += string(b)
		}
	}
}

func TestTheShell(t *testing.T) {
	const interrupt, end, up = "\x03", "\x04", "\x1b[A"
	home := t.TempDir()
	u := startShell(t, home, nil)
	u.press("CREATE TABLE ticks USING `rate-micro-batch` OPTIONS (rowsPerBatch 1);\r", "\n", "sql> ")
	u.press("SELECT valeu FROM ticks;\r", `did you mean "value"?`, "sql> ")
	u.press("SELECT 'dropped\r", "  -> ")
	u.press("too", "too") // the editor shows its prompt just before it takes Ctrl-C for a key
	u.press(interrupt, "\n", "sql> ")
	u.press("SELECT value + 100 AS n FROM STREAM(ticks);\r", `{"n":100}`, `{"n":101}`)
	u.press(interrupt, "sql> ")
	u.press("SELECT length('a;\r", "  -> ")
	u.press("b') AS n; -- the end\r", `{"n":4}`, "sql> ")
	u.press("SELECT 6 *\r", "  -> ")
	u.press("7 AS n;\r", `{"n":42}`, "sql> ")
	u.press(end)
	check(t, u.shell.Wait())

	u = startShell(t, home, nil)
	u.press(up+"\r", `{"n":42}`, "sql> ")
	u.press("exit\r")
	check(t, u.shell.Wait())
	if history, err := os.Stat(filepath.Join(home, ".arrowstream_history")); err != nil || history.Mode().Perm() != 0o600 {
		t.Errorf("the history is %v, %v", history, err)
	}
}

func TestTheShellCanWriteToAFile(t *testing.T) {
	var rows strings.Builder
	u := startShell(t, t.TempDir(), &rows)
	u.press("SELECT 6 *\r", "  -> ")
	u.press("7 AS n;\r", "sql> ")
	u.press("exit\r")
	check(t, u.shell.Wait())
	if rows.String() != "{\"n\":42}\n" {
		t.Errorf("the output is %q", rows.String())
	}
}
