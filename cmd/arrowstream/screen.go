package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"github.com/mattn/go-runewidth"
	xterm "golang.org/x/term"
)

// A screen keeps status lines at the bottom of a terminal, below everything else that is written to it.
type screen struct {
	terminal *os.File

	mu sync.Mutex
	// shown is the number of status lines on the terminal. The cursor is on the last of them.
	shown int
	// midLine means that the last write did not end its line, so the status must wait.
	midLine bool
}

// newScreen returns nil unless standard error is a terminal that only this process is likely to write to.
func newScreen(term terminal) *screen {
	if kind := os.Getenv("TERM"); !isTerminal(term.err) || kind == "" || kind == "dumb" {
		return nil
	}
	if out, ok := term.out.(*os.File); ok {
		if info, err := out.Stat(); err != nil || info.Mode()&os.ModeNamedPipe != 0 {
			return nil
		}
	}
	return &screen{terminal: term.err.(*os.File)}
}

// show replaces the status, in one write so that it does not flicker.
func (s *screen) show(lines []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.midLine || len(lines)+s.shown == 0 {
		return
	}
	width, height, err := xterm.GetSize(int(s.terminal.Fd()))
	if err != nil || width == 0 || height == 0 {
		width, height = 80, 24
	}
	// A line that wrapped, or scrolled away, could not be erased.
	if maxLines := max(height/2, 1); len(lines) > maxLines {
		lines = append(lines[:maxLines-1], fmt.Sprintf("and %d more queries", len(lines)-maxLines+1))
	}
	for i, line := range lines {
		lines[i] = runewidth.Truncate(line, width-1, "…")
	}
	fmt.Fprint(s.terminal, s.eraseSequence()+strings.Join(lines, "\n"))
	s.shown = len(lines)
}

// eraseSequence returns the control codes that erase the status.
func (s *screen) eraseSequence() string {
	const eraseLine, up = "\r\x1b[K", "\x1b[A"
	if s.shown == 0 {
		return ""
	}
	return eraseLine + strings.Repeat(up+eraseLine, s.shown-1)
}

// above returns a writer whose output appears above the status. A stream that is no terminal is returned unchanged.
func (s *screen) above(stream io.Writer) io.Writer {
	if s == nil || !isTerminal(stream) {
		return stream
	}
	return aboveWriter{s, stream.(*os.File)}
}

// An aboveWriter erases the status before each write. The next call of show draws it again.
type aboveWriter struct {
	screen *screen
	file   *os.File
}

func (w aboveWriter) Fd() uintptr { return w.file.Fd() }

func (w aboveWriter) Write(text []byte) (int, error) {
	s := w.screen
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(text) > 0 {
		fmt.Fprint(s.terminal, s.eraseSequence())
		s.shown, s.midLine = 0, text[len(text)-1] != '\n'
	}
	return w.file.Write(text)
}
