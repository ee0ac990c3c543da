// Package fault defines the one form of error that is shown to users. It says where the problem is, Spark's name for it, what
// happened, and what to do.
package fault

import (
	"errors"
	"fmt"
	"strings"
)

// A Position is a place in a pipeline's text or in a data file. Lines and
// columns count from 1, and any part that is not known is left zero.
type Position struct {
	File   string
	Line   int
	Column int
}

// String gives the position as file:line:column, without its unknown parts.
func (p Position) String() string {
	var parts []string
	if p.File != "" {
		parts = append(parts, p.File)
	}
	if p.Line > 0 {
		parts = append(parts, fmt.Sprint(p.Line))
		if p.Column > 0 {
			parts = append(parts, fmt.Sprint(p.Column))
		}
	}
	return strings.Join(parts, ":")
}

// An Error is a problem with a query, its data or its environment.
type Error struct {
	Position Position
	// Condition is Spark's name for the error, such as DIVIDE_BY_ZERO, if it has one.
	Condition string
	Message   string
	// Hint says how to fix the problem.
	Hint string
	// Invalid is set when the query itself is wrong, so that no data could make it run.
	Invalid bool

	cause error
}

// FreshStart is the wording for the remedy that always works. Hints use this constant so that a pipeline can replace it with
// its own remedy.
const FreshStart = "a new checkpoint and a new output"

// ConcurrentQuery is the condition of a run that another run of the same query has replaced.
const ConcurrentQuery = "CONCURRENT_QUERY"

// ErrNoStream is wrapped in the error for a checkpoint that is given to a script which reads no stream.
var ErrNoStream = errors.New("the script reads no stream")

// Invalid reports a query that cannot run as written. The format may wrap with %w.
func Invalid(at Position, condition, format string, args ...any) *Error {
	e := Failed(condition, format, args...)
	e.Position, e.Invalid = at, true
	return e
}

// Failed reports an error that occurred while running. The format may wrap with %w.
func Failed(condition, format string, args ...any) *Error {
	err := fmt.Errorf(format, args...)
	cause := errors.Unwrap(err)
	if _, several := err.(interface{ Unwrap() []error }); several {
		cause = err
	}
	return &Error{Condition: condition, Message: err.Error(), cause: cause}
}

// WithHint returns a copy of e with a remedy.
func (e *Error) WithHint(format string, args ...any) *Error {
	hinted := *e
	hinted.Hint = fmt.Sprintf(format, args...)
	return &hinted
}

// Error gives the place, condition and message on one line, and the hint on a second.
func (e *Error) Error() string {
	text := e.Message
	if e.Condition != "" {
		text = "[" + e.Condition + "] " + text
	}
	if place := e.Position.String(); place != "" {
		text = place + ": " + text
	}
	if e.Hint != "" {
		text += "\n\thint: " + e.Hint
	}
	return text
}

// Unwrap returns the error that the message wraps, if any.
func (e *Error) Unwrap() error { return e.cause }

// Copy returns a copy of the Error in err, for the caller to modify. The copy's message includes the text of any errors that
// wrap the original, and errors.Is and errors.As still find those.
func Copy(err error) (_ *Error, found bool) {
	e, found := errors.AsType[*Error](err)
	if !found {
		return nil, false
	}
	whole := *e
	if err != error(e) { //nolint:errorlint // it asks whether there is a wrapper
		if before, after, quoted := strings.Cut(err.Error(), e.Error()); quoted {
			whole.Message = before + e.Message + after
		}
		whole.cause = err
	}
	return &whole, true
}

// At gives err a position, unless it is nil or has one already.
func At(at Position, err error) error {
	if err == nil || at == (Position{}) {
		return err
	}
	e, ok := Copy(err)
	if !ok {
		return &Error{Position: at, Message: err.Error(), cause: err}
	}
	if e.Position != (Position{}) {
		return err
	}
	e.Position = at
	return e
}

// IsInvalid reports whether err is caused by the query itself, rather than by a failure while running.
func IsInvalid(err error) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Invalid
}

// Remedy returns the hint for an error that err caused: err's own hint if it has one, and otherwise its text.
func Remedy(err error) string {
	if e, ok := errors.AsType[*Error](err); ok && e.Hint != "" {
		return e.Hint
	}
	return err.Error()
}
