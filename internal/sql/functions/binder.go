// Package functions implements Spark SQL's functions, operators, casts and literals.
//
// A Binder turns a name and typed arguments into an expression. It checks the arguments, casts them as
// Spark would, and chooses a kernel, so nothing is looked up while a query runs. Constant arguments,
// such as patterns and divisors, are also prepared at that time.
//
// Each function is one entry in the table of its family, such as stringFunctions, and docs/functions.md is generated from those
// tables. Most entries lift a Go function over single values to a kernel over columns; see lift.go.
//
// The Name, Detail and Args of a bound call enter the signatures by which checkpoints identify state, so they must stay stable.
package functions

import (
	"slices"
	"strings"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/civil"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/secret"
	"github.com/arrowstream/arrowstream/internal/base/text"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/schemaregistry"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// Settings are the session's settings that affect functions.
type Settings struct {
	// ANSI makes overflow, division by zero and malformed input errors. Without it, they wrap around or give NULL.
	ANSI bool
	// TimeZone is the session's time zone. Nil means UTC.
	TimeZone *time.Location
	// TimeParser says what datetime patterns mean.
	TimeParser text.Policy
	// Database is the current database. Empty means the one named default.
	Database string
	// Secrets are the session's values from the environment. It may be nil.
	Secrets *secret.Set
	// User holds the session's user-defined functions, in the order of their registration.
	User []*User
	// HTTPClient is used for requests to schema registries. It may be nil.
	HTTPClient schemaregistry.HTTPClient
	// RecursionLevels and RecursionRows limit a recursive query. Zero means Spark's default, and a negative number means no limit.
	RecursionLevels, RecursionRows int
}

// A Binder binds the calls at one position in a query.
type Binder struct {
	Settings
	// Position is where errors are reported, both during binding and when the query runs.
	Position fault.Position
	// Site numbers the call within its query, so that each call generates its own random values.
	Site int
	// Names holds the name that each argument would have as a struct field, or "" if it has none. It may be nil.
	Names []string
	// Within is an aggregate's WITHIN GROUP, or nil.
	Within []Order
	// IgnoreNulls is a window function's IGNORE NULLS.
	IgnoreNulls bool
}

// Call binds a scalar function or an operator, whose name may be in any letter case. A
// user-defined function is found only by the name that Resolve returns for it.
func (b Binder) Call(name string, args ...expr.Expr) (expr.Expr, error) {
	if u := b.resolvedUser(name); u != nil {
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

// A binding builds the expression for a call. It reports an error through the call, in which case its result is ignored.
type binding func(c *call) expr.Expr

// A call is a function call that is being bound. It keeps the first error, and its methods return a harmless
// placeholder when they fail, so a binding does not have to check for errors after each of them.
type call struct {
	Binder
	name string
	args []expr.Expr
	// try is set for the try_ functions, which give NULL where ANSI mode would fail.
	try bool
	err error
}

// report records err unless there is an earlier error, and returns a placeholder.
func (c *call) report(err error) expr.Expr {
	if c.err == nil {
		c.err = c.asInvalid(err)
	}
	return expr.Null(types.Null)
}

// asInvalid marks err as an error in the query itself, at the binder's position.
func (b Binder) asInvalid(err error) error {
	if e, ok := fault.Copy(fault.At(b.Position, err)); ok {
		e.Invalid = true
		return e
	}
	return err
}

func (c *call) refuse(condition, format string, args ...any) expr.Expr {
	return c.report(fault.Failed(condition, format, args...))
}

// mismatch reports that argument i has the wrong type.
func (c *call) mismatch(i int, wanted any) expr.Expr {
	return c.report(fault.Failed("DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE",
		"argument %d of %s must be %s, not %s", i+1, c.name, wanted, c.typeOf(i)).
		WithHint("convert it with CAST"))
}

func (c *call) typeOf(i int) *types.Type { return c.args[i].Type() }

func (c *call) kindOf(i int) types.Kind { return c.typeOf(i).Kind }

// coerce applies an implicit cast to argument i, or reports a mismatch if none is allowed.
func (c *call) coerce(i int, to *types.Type) {
	coerced, ok := c.Coerce(c.args[i], to)
	if !ok {
		c.mismatch(i, to)
		coerced = expr.Null(to)
	}
	c.args[i] = coerced
}

// want coerces each argument to the corresponding type. The last type applies to all further arguments, and nil accepts any type.
func (c *call) want(params ...*types.Type) {
	for i := range c.args {
		if to := params[min(i, len(params)-1)]; to != nil {
			c.coerce(i, to)
		}
	}
}

// optional appends value as argument i, if the call has only the arguments before it.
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

// cast applies a cast that the caller knows to be allowed, and folds the result if it is constant.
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

// apply binds a call of another function, so that this one can be defined in terms of it.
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

// constant returns the value of e if it is the same for all rows. An expression whose evaluation fails
// is not treated as constant, because it must fail only if a row reaches it.
func constant(e expr.Expr) (*expr.Literal, bool) {
	if literal, ok := e.(*expr.Literal); ok || !expr.IsConstant(e) {
		return literal, ok
	}
	literal, err := expr.Evaluate(e)
	return literal, err == nil
}

// fold replaces a constant expression with its value.
func fold(e expr.Expr) expr.Expr {
	literal, ok := constant(e)
	if !ok || expr.Expr(literal) == e {
		return e
	}
	literal.Nullable = !expr.Nullabilities{}.Of(e).NotNull
	return literal
}

// constantString returns the value of an argument that must be a constant string.
func (c *call) constantString(i int) string {
	literal, ok := constant(c.args[i])
	if !ok || literal.T.Kind != types.KindString || literal.IsNull() {
		c.refuse("DATATYPE_MISMATCH.NON_FOLDABLE_INPUT", "argument %d of %s must be a constant string", i+1, c.name)
		return ""
	}
	return literal.Text()
}

// A failurePolicy says when an error in one row stops the query. When it does not, the row's result is NULL.
type failurePolicy uint8

const (
	neverFails failurePolicy = iota
	failsIfANSI
	alwaysFails
)

// raises reports whether an error in a row stops the query, given the policy and the call's settings.
func (c *call) raises(p failurePolicy) bool {
	return !c.try && (p == alwaysFails || p == failsIfANSI && c.ANSI)
}

// custom returns the bound call, with a kernel that handles NULL arguments itself.
func (c *call) custom(result *types.Type, p failurePolicy, kernel expr.Kernel) *expr.Call {
	return &expr.Call{
		Name: c.name, Detail: c.detail(), Args: c.args, T: result,
		Kernel: kernel, Nulls: c.nullRule(p), Total: !c.raises(p), Position: c.Position,
	}
}

// strict returns the bound call, with a kernel whose result is NULL wherever any argument is NULL.
func (c *call) strict(result *types.Type, p failurePolicy, kernel expr.Kernel) *expr.Call {
	e := c.custom(result, p, kernel)
	e.Strict = true
	return e
}

// lifted returns the bound call, with a lifted function as its kernel.
func (c *call) lifted(result *types.Type, p failurePolicy, l loop) *expr.Call {
	return c.strict(result, p, l.kernel(result, c.raises(p)))
}

// detail returns the Detail that distinguishes calls bound under different settings. It is empty for the default settings.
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

// scalar returns the binding for a function that has a single signature.
func scalar(result *types.Type, p failurePolicy, l loop, params ...*types.Type) binding {
	return func(c *call) expr.Expr {
		c.want(params...)
		return c.lifted(result, p, l)
	}
}

// withDefault returns a binding that uses value for argument i if the call leaves it out.
func withDefault(i int, value expr.Expr, bind binding) binding {
	return func(c *call) expr.Expr {
		c.optional(i, value)
		return bind(c)
	}
}

// tryVariant returns the try_ form of a binding, which gives NULL instead of failing.
func tryVariant(bind binding) binding {
	return func(c *call) expr.Expr {
		c.try = true
		return bind(c)
	}
}

// withoutANSI binds as if ANSI mode were off. Unlike tryVariant, this also affects the other functions that the binding applies.
func withoutANSI(bind binding) binding {
	return func(c *call) expr.Expr {
		c.ANSI = false
		return bind(c)
	}
}

func intLiteral(n int32) *expr.Literal { return expr.Fixed(types.Int, n) }
