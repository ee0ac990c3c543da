package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/arrowstream/arrowstream/internal/io/format/render"
)

// newLogger returns a logger for people to read. Its times are in UTC, which is also a pipeline's default time zone.
func newLogger(to io.Writer) *slog.Logger { return slog.New(plainHandler{to: to, mu: &sync.Mutex{}}) }

// newJSONLogger returns a logger for programs to read, which writes one JSON object on each line.
func newJSONLogger(to io.Writer) *slog.Logger {
	return slog.New(slog.NewJSONHandler(to, &slog.HandlerOptions{ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
		if attr.Value.Kind() == slog.KindTime {
			attr.Value = slog.StringValue(timeText(attr.Value.Time()))
		}
		return attr
	}}))
}

// timeText formats a time in UTC. Unlike Time.MarshalJSON, it accepts years after 9999, which bad data can have.
func timeText(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }

// A plainHandler formats a record like an error: the message on one line, and each attribute indented below it.
type plainHandler struct {
	to    io.Writer
	mu    *sync.Mutex
	attrs []slog.Attr
}

func (plainHandler) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelInfo }
func (h plainHandler) WithGroup(string) slog.Handler                  { return h }

func (h plainHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	h.attrs = slices.Concat(h.attrs, attrs)
	return h
}

func (h plainHandler) Handle(_ context.Context, r slog.Record) error {
	level := strings.ToLower(r.Level.String())
	if r.Level == slog.LevelWarn {
		level = "warning"
	}
	text := fmt.Sprintf("%s %s: %s", r.Time.UTC().Format(time.RFC3339), level, r.Message)
	r.AddAttrs(h.attrs...)
	for attr := range r.Attrs {
		value := attr.Value.String()
		if attr.Value.Kind() == slog.KindTime {
			value = timeText(attr.Value.Time())
		}
		if value != "" {
			text += "\n\t" + attr.Key + ": " + value
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	_, err := fmt.Fprintln(h.to, escapeForLog(text))
	return err
}

// escapeForLog escapes control characters, so that text from the data can neither forge a log line nor control the terminal.
// It keeps tabs, and the newlines that start an indented line.
func escapeForLog(text string) string {
	var out strings.Builder
	for i, r := range text {
		if unicode.IsControl(r) && r != '\t' && !strings.HasPrefix(text[i:], "\n\t") {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// An escapingWriter escapes the control characters in messages, which may quote data.
type escapingWriter struct{ to io.Writer }

func (e escapingWriter) Write(message []byte) (int, error) {
	_, err := e.to.Write(render.AppendForTerminal(nil, message))
	return len(message), err
}
