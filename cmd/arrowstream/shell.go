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

	"github.com/arrowstream/arrowstream/internal/sql/lex"

	"github.com/arrowstream/arrowstream/internal/base/fault"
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
		if errors.Is(err, fault.ErrNoStream) { // --checkpoint is for the shell's streams, and not for each statement
			err = f.runAll(ctx, pipeline.Checkpoint(""), term)
		}
		if err != nil && !errors.Is(err, context.Canceled) {
			fmt.Fprintln(term.err, "error:", err)
		}
	}
}

// An editor reads statements of several lines. Between them the terminal is as it was found, so Ctrl-C is a signal.
type editor struct {
	*liner.State
	normal, editing liner.ModeApplier
	// history is the file in which statements outlast the shell, or "".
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
	e.normal, _ = liner.TerminalMode() // without a mode there is nothing to restore
	e.State = liner.NewLiner()
	e.editing, _ = liner.TerminalMode()
	e.SetCtrlCAborts(true)
	if home, err := os.UserHomeDir(); err == nil {
		e.history = filepath.Join(home, ".arrowstream_history")
	}
	if past, err := os.ReadFile(e.history); err == nil {
		_, _ = e.ReadHistory(strings.NewReader(string(past))) // a damaged history is only shorter
	}
	return e
}

func apply(mode liner.ModeApplier) {
	if mode != nil {
		_ = mode.ApplyMode() // the next read reports a terminal that has gone
	}
}

// read returns the lines up to one that ends a statement. Ctrl-C drops those typed so far.
func (e *editor) read() (string, error) {
	apply(e.editing)
	defer apply(e.normal)
	for script := ""; ; {
		prompt := "sql> "
		if script != "" {
			prompt = "  -> "
		}
		line, err := e.ask(prompt)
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

// ask reads one line.
func (e *editor) ask(prompt string) (string, error) {
	if e.plain == nil {
		return e.Prompt(prompt)
	}
	fmt.Fprint(e.notices, prompt)
	line, err := e.plain.ReadString('\n')
	return strings.TrimRight(line, "\r\n"), err
}

// remember keeps a statement as one line, unless a comment would then swallow the rest of it.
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
		_ = os.WriteFile(e.history, []byte(all.String()), 0o600) // a home that cannot be written is no reason to stop
	}
}

func (e *editor) close() { _ = e.Close() }
