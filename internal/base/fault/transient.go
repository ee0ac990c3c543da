package fault

import "errors"

// ErrHeld is the cause of a passing fault over something, such as a port, that a superseded run may have yet to let go of.
var ErrHeld = errors.New("in use")

// Passing returns a copy of e that is a passing fault or is not, whatever its cause says of itself.
func (e *Error) Passing(passing bool) *Error {
	judged := *e
	judged.cause = verdict{e.cause, passing}
	return &judged
}

type verdict struct {
	cause   error
	passing bool
}

func (v verdict) Error() string {
	if v.cause == nil {
		return "a fault with no cause"
	}
	return v.cause.Error()
}

func (v verdict) Temporary() bool { return v.passing }
func (v verdict) Unwrap() error   { return v.cause }
