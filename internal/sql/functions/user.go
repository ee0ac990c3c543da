package functions

import (
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/kernels/dense"
)

// A User is a user-defined function that a Go program has registered with its session. It hides a built-in
// function of the same name, so functions that a later release adds cannot break the program.
type User struct {
	Name   string
	Params []*types.Type
	Result *types.Type
	// ByName means that a nested argument is passed without a cast, so that the function can look up its fields by name.
	ByName bool
	// Exactly one of these is set: Kernel for a scalar function, and Accumulator for an aggregate. Each is given the arguments' types.
	Kernel      func(args []*types.Type) (expr.Kernel, error)
	Accumulator func(args []*types.Type) (func() dense.Accumulator, error)
}

// Describe returns the function's entry in SHOW FUNCTIONS.
func (u *User) Describe() Description {
	params := make([]string, len(u.Params))
	for i, t := range u.Params {
		params[i] = t.String()
	}
	return Description{
		Names: []string{u.Name}, Family: "Go functions",
		Usage: u.Name + "(" + strings.Join(params, ", ") + ")", Summary: "A Go function that gives " + u.Result.String() + ".",
	}
}

// UserFunction returns the user-defined function with the given name, or nil.
func (s Settings) UserFunction(name string) *User {
	for _, u := range slices.Backward(s.User) {
		if strings.EqualFold(u.Name, name) {
			return u
		}
	}
	return nil
}

// userPrefix starts the name of a user-defined function in plans and checkpoints. It ensures that neither the
// optimizer's rules nor the stored state for a built-in function are applied to it.
const userPrefix = "go:"

// Resolve returns the lower-case name of the function that a query refers to. The name has a prefix if the function is user-defined.
func (s Settings) Resolve(written string) string {
	if u := s.UserFunction(written); u != nil {
		return u.prefixedName()
	}
	return strings.ToLower(written)
}

func (u *User) prefixedName() string { return userPrefix + strings.ToLower(u.Name) }

// resolvedUser returns the user-defined function that a resolved name refers to, or nil.
func (s Settings) resolvedUser(name string) *User {
	if written, ok := strings.CutPrefix(name, userPrefix); ok {
		return s.UserFunction(written)
	}
	return nil
}

// IsAggregate reports whether a resolved name refers to an aggregate function, either user-defined or built-in.
func (s Settings) IsAggregate(name string) bool {
	if u := s.resolvedUser(name); u != nil {
		return u.Accumulator != nil
	}
	return IsAggregate(name)
}

func (u *User) bind(c *call) expr.Expr {
	if len(c.args) != len(u.Params) {
		return c.report(fault.Failed("WRONG_NUM_ARGS.WITHOUT_SUGGESTION", "%s cannot take %d arguments", u.Name, len(c.args)).
			WithHint("write %s", u.Describe().Usage))
	}
	given := make([]*types.Type, len(c.args))
	for i, param := range u.Params {
		if !u.ByName || !param.IsNested() || !c.typeOf(i).IsNested() {
			c.coerce(i, param)
		}
		given[i] = c.typeOf(i)
	}
	if u.Accumulator != nil {
		create, err := u.Accumulator(given)
		if err != nil {
			return c.report(err)
		}
		aggregate := c.aggregate(u.Result, create)
		aggregate.Name = u.prefixedName()
		return aggregate
	}
	kernel, err := u.Kernel(given)
	if err != nil {
		return c.report(err)
	}
	call := c.custom(u.Result, alwaysFails, kernel)
	call.Name, call.Detail = u.prefixedName(), ""
	return call
}
