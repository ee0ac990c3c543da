package fault

import (
	"fmt"
	"runtime/debug"
	"strings"
)

// Recover turns a panic into *err, if it is deferred. A bug in the user's code or in ours then fails the query, and not the
// program that hosts it.
func Recover(err *error) {
	switch cause := recover().(type) {
	case nil:
	case *Error:
		*err = cause
	default:
		*err = Failed("INTERNAL_ERROR", "%v\n%s", cause, stackOfPanic()).
			WithHint("if the stack above starts in arrowstream's own code, please report it")
	}
}

// RecoverUser is Recover for a call of the user's code. What names that code in the message.
func RecoverUser(err *error, what string) {
	cause := recover()
	if e, ours := cause.(*Error); ours {
		*err = e
	} else if cause != nil {
		reason, isError := cause.(error)
		if !isError {
			reason = fmt.Errorf("%v", cause)
		}
		*err = Failed("FAILED_EXECUTE_UDF", "%s panicked: %w\n%s", what, reason, stackOfPanic())
	}
}

// OfUser reports an error that the user's code returned.
func OfUser(what string, err error) error {
	if err == nil {
		return nil
	}
	return Failed("FAILED_EXECUTE_UDF", "%s failed: %w", what, err)
}

// stackOfPanic returns the stack from the function that panicked, without the frames that recover from it.
func stackOfPanic() string {
	stack := string(debug.Stack())
	if _, below, found := strings.Cut(stack, "\npanic("); found {
		const ownLines = 2 // the call of panic, and its place in the runtime
		lines := strings.SplitN(below, "\n", ownLines+1)
		return lines[len(lines)-1]
	}
	return stack
}
