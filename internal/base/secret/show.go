package secret

import (
	"context"
	"encoding/json"
	"log/slog"
	"regexp"

	"github.com/arrowstream/arrowstream/internal/base/fault"
)

// HideError returns an error whose text and fields contain none of the values. It still wraps everything that err does.
func (s *Set) HideError(err error) error {
	if err == nil || s.IsEmpty() {
		return err
	}
	text := s.Hide(err.Error())
	if text == err.Error() {
		return err
	}
	e, isFault := fault.Copy(err)
	if !isFault {
		return hiddenError{text, err}
	}
	e.Position.File, e.Message, e.Hint = s.Hide(e.Position.File), s.Hide(e.Message), s.Hide(e.Hint)
	return hiddenError{text, e}
}

type hiddenError struct {
	text  string
	cause error
}

func (e hiddenError) Error() string { return e.text }
func (e hiddenError) Unwrap() error { return e.cause }

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// HideJSON is Hide for each string of a document, which stays valid.
func (s *Set) HideJSON(document json.RawMessage) json.RawMessage {
	if document == nil || s.IsEmpty() {
		return document
	}
	return jsonString.ReplaceAllFunc(document, func(quoted []byte) []byte {
		var text string
		if json.Unmarshal(quoted, &text) != nil || s.Hide(text) == text {
			return quoted
		}
		hidden, _ := json.Marshal(s.Hide(text)) // a string always encodes
		return hidden
	})
}

// Logger returns a logger that hides the values, including those added later, before it passes a record to next.
func (s *Set) Logger(next *slog.Logger) *slog.Logger { return slog.New(handler{next.Handler(), s}) }

type handler struct {
	slog.Handler
	secrets *Set
}

func (h handler) Handle(ctx context.Context, r slog.Record) error {
	if h.secrets.IsEmpty() {
		return h.Handler.Handle(ctx, r)
	}
	hidden := slog.NewRecord(r.Time, r.Level, h.secrets.Hide(r.Message), r.PC)
	for attr := range r.Attrs {
		hidden.AddAttrs(h.hide(attr))
	}
	return h.Handler.Handle(ctx, hidden)
}

func (h handler) hide(attr slog.Attr) slog.Attr {
	value := attr.Value.Resolve()
	if err, isError := value.Any().(error); isError {
		return slog.Any(attr.Key, h.secrets.HideError(err))
	}
	switch value.Kind() {
	case slog.KindString, slog.KindAny, slog.KindGroup:
		if hidden := h.secrets.Hide(value.String()); hidden != value.String() {
			return slog.String(attr.Key, hidden)
		}
	}
	return attr
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	hidden := make([]slog.Attr, len(attrs))
	for i, attr := range attrs {
		hidden[i] = h.hide(attr)
	}
	return handler{h.Handler.WithAttrs(hidden), h.secrets}
}

func (h handler) WithGroup(name string) slog.Handler {
	return handler{h.Handler.WithGroup(name), h.secrets}
}
