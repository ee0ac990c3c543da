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

// newLogger returns a log for people, whose times are in UTC as the pipeline's are by default.
func newLogger(to io.Writer) *slog.Logger { return slog.New(plainHandler{to: to, mu: &sync.Mutex{}}) }

// newJSONLogger returns a log for programs, with a line for each record.
func newJSONLogger(to io.Writer) *slog.Logger {
	return slog.New(slog.NewJSONHandler(to, &slog.HandlerOptions{ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
		if attr.Value.Kind() == slog.KindTime {
			attr.Value = slog.StringValue(timeText(attr.Value.Time()))
		}
		return attr
	}}))
}

// timeText also takes the years after 9999, which bad data gives and a Time's own JSON refuses.
func timeText(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }

// A plainHandler writes a record as errors are written: a line, and indented under it the details.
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
	_, err := fmt.Fprintln(h.to, harmless(text))
	return err
}

// harmless keeps text that came from data from starting a line of its own, or steering the terminal.
func harmless(text string) string {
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

// escaping writes messages, which may quote data, with their control characters escaped.
type escaping struct{ to io.Writer }

func (e escaping) Write(message []byte) (int, error) {
	_, err := e.to.Write(render.AppendForTerminal(nil, message))
	return len(message), err
}
