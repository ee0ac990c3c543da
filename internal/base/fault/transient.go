package fault

import "errors"

// ErrInUse is the cause of a transient error about a resource, such as a port, that a superseded run may not have released yet.
var ErrInUse = errors.New("in use")

// Transient returns a copy of e that is marked as transient or as permanent, overriding whatever its cause reports.
func (e *Error) Transient(transient bool) *Error {
	marked := *e
	marked.cause = classified{e.cause, transient}
	return &marked
}

// classified wraps a cause and decides its Temporary method.
type classified struct {
	cause     error
	transient bool
}

func (v classified) Error() string {
	if v.cause == nil {
		return "an error with no cause"
	}
	return v.cause.Error()
}

func (v classified) Temporary() bool { return v.transient }
func (v classified) Unwrap() error   { return v.cause }
