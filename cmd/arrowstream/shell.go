package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/peterh/liner"
	xterm "golang.org/x/term"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/sql/lex"
)

func (t terminal) isInteractive() bool { return isTerminal(t.in) }

func isTerminal(stream any) bool {
	file, ok := stream.(interface{ Fd() uintptr })
	return ok && xterm.IsTerminal(int(file.Fd()))
}

// shell reads statements from the terminal and runs them in one session, until the input ends.
func (f *flags) shell(ctx context.Context, term terminal) (err error) {
	f.isShell = true
	if f.session, err = f.newSession(term); err != nil {
		return err
	}
	fmt.Fprintln(term.err, "End each statement with a semicolon. Ctrl-C stops a query, and Ctrl-D leaves.")
	editor := newEditor(term)
	defer editor.close()
	for {
		script, err := editor.read()
		if errors.Is(err, io.EOF) {
			fmt.Fprintln(term.err)
			return nil
		}
		if err != nil {
			return err
		}
		pipeline, err := f.declare("<shell>", script, term)
		if err == nil {
			err = f.runAll(ctx, pipeline, term)
		}
		if errors.Is(err, fault.ErrNoStream) { // In the shell, --checkpoint applies only to statements that read a stream.
			err = f.runAll(ctx, pipeline.Checkpoint(""), term)
		}
		if err != nil && !errors.Is(err, context.Canceled) {
			fmt.Fprintln(term.err, "error:", err)
		}
	}
}

// An editor reads statements, which may span lines. While a statement runs, the terminal is
// back in its normal mode, so that Ctrl-C sends a signal.
type editor struct {
	*liner.State
	normal, editing liner.ModeApplier
	// history is the file that keeps past statements between sessions, or "".
	history string
	// If the output goes to a file, plain reads the lines and notices takes the prompts.
	plain   *bufio.Reader
	notices io.Writer
}

func newEditor(term terminal) *editor {
	e := &editor{notices: term.err}
	if !isTerminal(term.out) {
		e.plain = bufio.NewReader(term.in)
	}
	e.normal, _ = liner.TerminalMode() // If this fails, there is no mode to restore.
	e.State = liner.NewLiner()
	e.editing, _ = liner.TerminalMode()
	e.SetCtrlCAborts(true)
	if home, err := os.UserHomeDir(); err == nil {
		e.history = filepath.Join(home, ".arrowstream_history")
	}
	if past, err := os.ReadFile(e.history); err == nil {
		_, _ = e.ReadHistory(strings.NewReader(string(past))) // A damaged file only shortens the history.
	}
	return e
}

func applyMode(mode liner.ModeApplier) {
	if mode != nil {
		_ = mode.ApplyMode() // If the terminal has gone, the next read reports it.
	}
}

// read returns the lines up to one that ends a statement. Ctrl-C drops those typed so far.
func (e *editor) read() (string, error) {
	applyMode(e.editing)
	defer applyMode(e.normal)
	script := ""
	for {
		prompt := "sql> "
		if script != "" {
			prompt = "  -> "
		}
		line, err := e.readLine(prompt)
		word := strings.ToLower(strings.TrimRight(strings.TrimSpace(line), ";"))
		switch {
		case errors.Is(err, liner.ErrPromptAborted), err == nil && script == "" && word == "":
			script = ""
			continue
		case err != nil:
			return "", err
		case script == "" && (word == "exit" || word == "quit"):
			return "", io.EOF
		}
		script += line + "\n"
		if lex.EndsStatement(script) {
			e.remember(script)
			return script, nil
		}
	}
}

func (e *editor) readLine(prompt string) (string, error) {
	if e.plain == nil {
		return e.Prompt(prompt)
	}
	fmt.Fprint(e.notices, prompt)
	line, err := e.plain.ReadString('\n')
	return strings.TrimRight(line, "\r\n"), err
}

// remember adds a statement to the history. It joins the lines, unless a -- comment would then swallow the rest.
func (e *editor) remember(script string) {
	script = strings.TrimSpace(script)
	if !strings.Contains(script, "--") {
		script = strings.ReplaceAll(script, "\n", " ")
	}
	for line := range strings.Lines(script) {
		e.AppendHistory(strings.TrimSuffix(line, "\n"))
	}
	var all strings.Builder
	if _, err := e.WriteHistory(&all); err == nil && e.history != "" {
		_ = os.WriteFile(e.history, []byte(all.String()), 0o600) // The shell works without a history file.
	}
}

func (e *editor) close() { _ = e.Close() }
