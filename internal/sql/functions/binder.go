// Package functions holds Spark SQL's functions, operators, casts and literals.
//
// A Binder turns a name and typed arguments into an expression. It checks the
// arguments, casts them as Spark would, and picks a kernel, so that nothing is
// looked up while a query runs. Constant arguments, such as patterns and
// divisors, are prepared then too.
//
// A function is one entry in the list of its family's file. Most entries lift a
// Go function of single values to a kernel; see lift.go.
package functions

import (
	"slices"
	"strings"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/civil"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/schemaregistry"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// Settings are the parts of a session that change what a function does.
type Settings struct {
	// ANSI makes overflow, division by zero and malformed input errors, where they would otherwise wrap or give NULL.
	ANSI bool
	// TimeZone is the session's. Nil means UTC.
	TimeZone *time.Location
	// User holds the session's own functions, the latest last.
	User []*User
	// HTTPClient reaches schema registries. It may be nil.
	HTTPClient schemaregistry.HTTPClient
}

// A Binder makes the expressions for one place in a query.
type Binder struct {
	Settings
	// Position is where errors are reported, both now and when the query runs.
	Position fault.Position
	// Site numbers the call within its query, so that each draws its own random values.
	Site int
	// Names has the name that each argument would have as a field, or "". It may be nil.
	Names []string
	// Within is an aggregate's WITHIN GROUP, or nil.
	Within []Order
	// IgnoreNulls is a window function's IGNORE NULLS.
	IgnoreNulls bool
}

// Call binds a scalar function or an operator, whose name may be in any letter case.
// Only a name that Resolve has given can mean a user's function.
func (b Binder) Call(name string, args ...expr.Expr) (expr.Expr, error) {
	if u := b.marked(name); u != nil {
		return b.bind(u.Name, args, u.bind)
	}
	f, ok := registry[strings.ToLower(name)]
	if !ok || f.bind == nil {
		return nil, unknown(b.Position, name)
	}
	if err := b.checkLambdas(f, args); err != nil {
		return nil, err
	}
	if !f.takes(len(args)) {
		return nil, fault.Invalid(b.Position, "WRONG_NUM_ARGS.WITHOUT_SUGGESTION", "%s cannot take %d arguments", name, len(args)).
			WithHint("write %s", f.usage())
	}
	return b.bind(f.name(), args, f.bind)
}

func (b Binder) bind(name string, args []expr.Expr, bind binding) (expr.Expr, error) {
	c := &call{Binder: b, name: name, args: slices.Clone(args)}
	e := bind(c)
	if c.err != nil {
		return nil, c.err
	}
	return e, nil
}

// A binding makes the expression for a call. It reports a fault through the
// call, and what it returns then is ignored.
type binding func(c *call) expr.Expr

// A call is a function being bound. It keeps the first error, and its methods
// give a harmless stand-in when they fail, so that a binding need not check each step.
type call struct {
	Binder
	name string
	args []expr.Expr
	// try is set for the try_ functions, which give NULL where ANSI mode would fail.
	try bool
	err error
}

// report keeps the first error, and returns a stand-in.
func (c *call) report(err error) expr.Expr {
	if c.err == nil {
		c.err = c.blame(err)
	}
	return expr.Null(types.Null)
}

// blame makes err a fault in the query, at the binder's place.
func (b Binder) blame(err error) error {
	if e, ok := fault.Copy(fault.At(b.Position, err)); ok {
		e.Invalid = true
		return e
	}
	return err
}

func (c *call) refuse(condition, format string, args ...any) expr.Expr {
	return c.report(fault.Failed(condition, format, args...))
}

// mismatch refuses the type of an argument.
func (c *call) mismatch(i int, wanted any) expr.Expr {
	return c.report(fault.Failed("DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE", "argument %d of %s must be %s, not %s", i+1, c.name, wanted, c.typeOf(i)).
		WithHint("convert it with CAST"))
}

func (c *call) typeOf(i int) *types.Type { return c.args[i].Type() }

func (c *call) kindOf(i int) types.Kind { return c.typeOf(i).Kind }

// coerce casts an argument to the type that the function takes.
func (c *call) coerce(i int, to *types.Type) {
	coerced, ok := c.Coerce(c.args[i], to)
	if !ok {
		c.mismatch(i, to)
		coerced = expr.Null(to)
	}
	c.args[i] = coerced
}

// want coerces all arguments. The last type serves for any further ones, and nil takes any type.
func (c *call) want(params ...*types.Type) {
	for i := range c.args {
		if to := params[min(i, len(params)-1)]; to != nil {
			c.coerce(i, to)
		}
	}
}

// optional supplies the argument at an index if the call stops just before it.
func (c *call) optional(i int, value expr.Expr) {
	if len(c.args) == i {
		c.args = append(c.args, value)
	}
}

// unify casts expressions, in place, to their common type, and returns it.
func (c *call) unify(exprs []expr.Expr) *types.Type {
	ts := make([]*types.Type, len(exprs))
	for i, e := range exprs {
		ts[i] = e.Type()
	}
	common, ok := c.CommonType(ts...)
	if !ok {
		c.report(fault.Failed("DATATYPE_MISMATCH.DATA_DIFF_TYPES", "%s needs values of one type, but has %v", c.name, ts).
			WithHint("convert them with CAST"))
		return types.Null
	}
	for i, e := range exprs {
		exprs[i] = c.cast(e, common)
	}
	return common
}

// cast is an implicit cast that the caller knows to be allowed.
func (c *call) cast(e expr.Expr, to *types.Type) expr.Expr {
	cast, err := c.Cast(e, to)
	if err != nil {
		c.report(err)
	}
	if c.err != nil {
		return expr.Null(to)
	}
	return fold(cast)
}

// apply binds another function, in terms of which this one is defined.
func (c *call) apply(name string, args ...expr.Expr) expr.Expr {
	if c.err != nil {
		return expr.Null(types.Null)
	}
	e, err := c.Call(name, args...)
	if err != nil {
		return c.report(err)
	}
	return e
}

// constant returns the value of e if it is the same for all rows. A constant
// that fails counts as none, since no row may ever reach it.
func constant(e expr.Expr) (*expr.Literal, bool) {
	if literal, ok := e.(*expr.Literal); ok || !expr.IsConstant(e) {
		return literal, ok
	}
	literal, err := expr.Evaluate(e)
	return literal, err == nil
}

func fold(e expr.Expr) expr.Expr {
	if literal, ok := constant(e); ok {
		return literal
	}
	return e
}

// word returns an argument that must be a constant string.
func (c *call) word(i int) string {
	literal, ok := constant(c.args[i])
	if !ok || literal.T.Kind != types.KindString || literal.IsNull() {
		c.refuse("DATATYPE_MISMATCH.NON_FOLDABLE_INPUT", "argument %d of %s must be a constant string", i+1, c.name)
		return ""
	}
	return literal.Text()
}

// A policy says when a fault in a row stops the query. Otherwise the row's result is NULL.
type policy uint8

const (
	neverFails policy = iota
	failsIfANSI
	alwaysFails
)

func (c *call) raises(p policy) bool {
	return !c.try && (p == alwaysFails || p == failsIfANSI && c.ANSI)
}

// custom returns the call with a kernel that deals with NULL arguments itself.
func (c *call) custom(result *types.Type, p policy, kernel expr.Kernel) *expr.Call {
	return &expr.Call{Name: c.name, Detail: c.detail(), Args: c.args, T: result, Kernel: kernel, Total: !c.raises(p), Position: c.Position}
}

// strict returns the call with a kernel that gives NULL wherever an argument is.
func (c *call) strict(result *types.Type, p policy, kernel expr.Kernel) *expr.Call {
	e := c.custom(result, p, kernel)
	e.Strict = true
	return e
}

// lifted returns the call with a lifted function as its kernel.
func (c *call) lifted(result *types.Type, p policy, l loop) *expr.Call {
	return c.strict(result, p, l.kernel(result, c.raises(p)))
}

// detail tells apart calls that were bound under different settings. It is empty under the default ones.
func (s Settings) detail() string {
	var parts []string
	if !s.ANSI {
		parts = append(parts, "legacy")
	}
	if !civil.IsUTC(s.TimeZone) {
		parts = append(parts, s.TimeZone.String())
	}
	return strings.Join(parts, " ")
}

// scalar is the binding of a function with one signature.
func scalar(result *types.Type, p policy, l loop, params ...*types.Type) binding {
	return func(c *call) expr.Expr {
		c.want(params...)
		return c.lifted(result, p, l)
	}
}

// withDefault supplies a binding's optional argument.
func withDefault(i int, value expr.Expr, bind binding) binding {
	return func(c *call) expr.Expr {
		c.optional(i, value)
		return bind(c)
	}
}

// trying is the try_ form of a binding.
func trying(bind binding) binding {
	return func(c *call) expr.Expr {
		c.try = true
		return bind(c)
	}
}

// lenient binds as if ANSI mode were off, which unlike trying also reaches the functions that the binding applies.
func lenient(bind binding) binding {
	return func(c *call) expr.Expr {
		c.ANSI = false
		return bind(c)
	}
}

func intLiteral(n int32) *expr.Literal { return expr.Fixed(types.Int, n) }
