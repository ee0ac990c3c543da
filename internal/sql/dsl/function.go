package dsl

import (
	"regexp"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/sql/functions"
)

// A Function is a user-defined function, or the error that occurred in defining it.
type Function struct {
	user *functions.User
	err  error
}

var (
	identifier = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	// syntax matches the names that the parser gives to operators and special forms. A user-defined function cannot take one.
	syntax = regexp.MustCompile(`^(and|or|not|in|between|div|[ir]?like|negative|positive|isnull|isnotnull|` +
		`(try_)?cast|struct|window|session_window|window_time)$`)
)

// NewFunction validates a function's name. It gives any error, including err, the position of the calling user code.
func NewFunction(user *functions.User, err error) Function {
	if err == nil && (!identifier.MatchString(user.Name) || syntax.MatchString(strings.ToLower(user.Name))) {
		err = fault.Invalid(fault.Position{}, "", "a function cannot be named %q", user.Name).
			WithHint("use letters, digits and _, and avoid the names of SQL operators")
	}
	return Function{user, fault.At(Caller().Pos(), err)}
}

// User returns the function that NewFunction was given, or the error in its definition.
func User(f Function) (*functions.User, error) {
	if f.user == nil && f.err == nil {
		f.err = fault.Invalid(Caller().Pos(), "", "a Function was never given a value").WithHint("make it with fn.Func1 or a similar constructor")
	}
	return f.user, f.err
}
