package dsl

import (
	"regexp"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/sql/functions"
)

// A Function is a user's function, or the mistake made in defining it.
type Function struct {
	user *functions.User
	err  error
}

var (
	identifier = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	// syntax is what operators and clauses are called once parsed.
	syntax = regexp.MustCompile(`^(and|or|not|in|between|div|[ir]?like|negative|positive|isnull|isnotnull|(try_)?cast|struct|window|session_window|window_time)$`)
)

// NewFunction checks a function's name, and places any error in the user's code.
func NewFunction(user *functions.User, err error) Function {
	if err == nil && (!identifier.MatchString(user.Name) || syntax.MatchString(strings.ToLower(user.Name))) {
		err = fault.Invalid(fault.Position{}, "", "a function cannot be named %q", user.Name).WithHint("use letters, digits and _, and no word of SQL's own")
	}
	return Function{user, fault.At(Caller().Pos(), err)}
}

// User returns what NewFunction was given.
func User(f Function) (*functions.User, error) {
	if f.user == nil && f.err == nil {
		f.err = fault.Invalid(Caller().Pos(), "", "a Function was never given a value").WithHint("make it with fn.Func1 or its kin")
	}
	return f.user, f.err
}
