package functions

import (
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/kernels/dense"
)

// A User function is one that a Go program has given its session. It hides a
// built-in one of its name, so that no later release's functions can break the program.
type User struct {
	Name   string
	Params []*types.Type
	Result *types.Type
	// ByName means that a nested argument is passed as it is, for the function to find its fields by name.
	ByName bool
	// One of these is set. Each is given the types of the arguments.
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

// UserFunction returns the session's own function of a name, or nil.
func (s Settings) UserFunction(name string) *User {
	for _, u := range slices.Backward(s.User) {
		if strings.EqualFold(u.Name, name) {
			return u
		}
	}
	return nil
}

// userMark begins the name by which plans and checkpoints know a user's function,
// so that no rule or stored state of a built-in one is taken for it.
const userMark = "go:"

// Resolve returns the name, in lower case, of the function that a query means by a word.
func (s Settings) Resolve(written string) string {
	if u := s.UserFunction(written); u != nil {
		return u.markedName()
	}
	return strings.ToLower(written)
}

func (u *User) markedName() string { return userMark + strings.ToLower(u.Name) }

// marked returns the user's function that a resolved name stands for, or nil.
func (s Settings) marked(name string) *User {
	if written, ok := strings.CutPrefix(name, userMark); ok {
		return s.UserFunction(written)
	}
	return nil
}

// IsAggregate reports whether a resolved name is that of an aggregate of the session's or a built-in one.
func (s Settings) IsAggregate(name string) bool {
	if u := s.marked(name); u != nil {
		return u.Accumulator != nil
	}
	return IsAggregate(name)
}

func (u *User) bind(c *call) expr.Expr {
	if len(c.args) != len(u.Params) {
		return c.report(fault.Failed("WRONG_NUM_ARGS.WITHOUT_SUGGESTION", "%s cannot take %d arguments", u.Name, len(c.args)).WithHint("write %s", u.Describe().Usage))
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
		aggregate.Name = u.markedName()
		return aggregate
	}
	kernel, err := u.Kernel(given)
	if err != nil {
		return c.report(err)
	}
	call := c.custom(u.Result, alwaysFails, kernel)
	call.Name, call.Detail = u.markedName(), ""
	return call
}
