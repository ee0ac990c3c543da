package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/functions"
)

// A binder resolves the names and types in the expressions of one clause.
type binder struct {
	*analyzer
	// clause is the name of the clause, such as WHERE, for error messages.
	clause string
	// input holds the columns of the rows that the clause reads, before any grouping.
	input scope
	// scopes are searched in order for a name.
	scopes []scope
	// grouping collects aggregate calls, and windows collects time windows. Each is nil in a clause that does not allow them.
	grouping *grouping
	windows  *windows
	// variables are the parameters of the lambdas around the expression, outermost first.
	variables []*expr.Variable
	// require registers something that must be computed before the clause. Subqueries are allowed only where it is set.
	require func(prerequisite) error
	// filteringTests are the IN and EXISTS tests that are whole conjuncts of a filter, and so can become semi or anti joins.
	filteringTests []subqueryTest
	// negated is true under an odd number of NOTs, provided that only AND and OR lie between them and the current expression.
	negated bool
	// rows is the plan of the rows that the clause reads, if input_file_name is allowed.
	rows Node
	// constants holds the values of a function's parameters, where they are constant.
	constants substitution
	// inPipe is set in the select list of a pipe operator other than AGGREGATE.
	inPipe bool
	// namesAsSpark makes defaultName and sqlText give Spark's name for an expression, and not the one that spells it as it is written.
	namesAsSpark bool
}

func (a *analyzer) binder(clause string, s scope) *binder {
	return &binder{analyzer: a, clause: clause, input: s, scopes: []scope{s}}
}

func (b *binder) bind(e sql.Expr) (expr.Expr, error) {
	if e == nil {
		return nil, missingExpr()
	}
	defer b.ascend()
	if err := b.descend(e.Pos()); err != nil {
		return nil, err
	}
	negated := b.negated
	b.negated = staysNegated(e, negated)
	bound, err := b.dispatch(e)
	b.negated = negated
	if err != nil {
		return nil, fault.At(e.Pos(), err)
	}
	b.boundTypes[e] = bound.Type()
	return markComputed(e, bound), b.checkSize(bound, e.Pos())
}

// markComputed marks a constant that a call or a cast has been reduced to, since the rules for the types of literals do not apply to it.
func markComputed(e sql.Expr, bound expr.Expr) expr.Expr {
	if literal, ok := bound.(*expr.Literal); ok && (is[*sql.Call](e) || is[*sql.Cast](e)) {
		computed := *literal
		computed.Computed = true
		return &computed
	}
	return bound
}

func missingExpr() error {
	return fault.Invalid(fault.Position{}, "", "an expression is missing").WithHint("make each column with a function of package fn")
}

func (b *binder) dispatch(e sql.Expr) (expr.Expr, error) {
	fns := b.functions(e.Pos())
	switch e := e.(type) {
	case *sql.Name:
		return b.column(e)
	case *sql.Literal:
		return e.Value, nil
	case *sql.Parameter:
		return b.parameter(e)
	case *sql.NamedArgument:
		return nil, misplacedNamedArgument(e)
	case *sql.Number:
		return fns.Number(e.Text)
	case *sql.Ordinal:
		return fns.Number(fmt.Sprint(e.N))
	case *sql.Typed:
		return fns.Typed(e.Type, e.Text)
	case *sql.Interval:
		if e.Type != nil {
			return fns.IntervalRange(e.Text, e.Type.From, e.Type.To)
		}
		return fns.Interval(e.Text)
	case *sql.As:
		return b.bind(e.Expr)
	case *sql.Call:
		return b.call(e)
	case *sql.Case:
		return b.caseWhen(e)
	case *sql.Cast:
		value, err := b.bind(e.Expr)
		if err != nil {
			return nil, err
		}
		if e.Try {
			return fns.TryCast(value, e.Type)
		}
		return fns.Cast(value, e.Type)
	case *sql.Field:
		value, err := b.bind(e.Expr)
		if err != nil {
			return nil, err
		}
		return fns.Field(value, e.Name)
	case *sql.Index:
		operands, err := b.bindAll([]sql.Expr{e.Expr, e.Key})
		if err != nil {
			return nil, err
		}
		return fns.Index(operands[0], operands[1])
	case *sql.Star:
		return nil, misplacedStar(e)
	case *sql.Lambda:
		return nil, fault.Invalid(e.Pos(), "INVALID_LAMBDA_FUNCTION_CALL.NON_HIGHER_ORDER_FUNCTION", "a lambda cannot stand here").
			WithHint("pass it to a function such as transform or filter")
	case *sql.Subquery:
		return b.subquery(e)
	case *sql.Over:
		return b.overCall(e)
	}
	return nil, fault.Failed("INTERNAL_ERROR", "cannot resolve a %T", e)
}

func (b *binder) bindAll(exprs []sql.Expr) ([]expr.Expr, error) {
	bound := make([]expr.Expr, len(exprs))
	for i, e := range exprs {
		var err error
		if bound[i], err = b.bind(e); err != nil {
			return nil, err
		}
	}
	return bound, nil
}

// condition binds an expression that must be boolean. If it is not, the error has the condition named by errorCondition.
func (b *binder) condition(e sql.Expr, errorCondition string) (expr.Expr, error) {
	bound, err := b.bind(e)
	if err != nil {
		return nil, err
	}
	if kind := bound.Type().Kind; kind != types.KindBoolean && (kind != types.KindNull || b.clause == "ON") {
		return nil, fault.Invalid(e.Pos(), errorCondition, "the condition in %s is %s, not boolean", b.clause, bound.Type()).
			WithHint("compare it with something, or test it with IS NOT NULL")
	}
	return b.functions(e.Pos()).Cast(bound, types.Boolean)
}

// checkSize refuses an expression that would take too long to traverse. Subexpressions may be
// shared, so their sizes are cached and each is measured only once.
func (a *analyzer) checkSize(e expr.Expr, at fault.Position) error {
	var measure func(expr.Expr) int
	measure = func(e expr.Expr) int {
		n, known := a.sizes[e]
		if children := expr.Children(e); !known && len(children) > 0 {
			for _, child := range children {
				n = min(n+1+measure(child), maxExprSize+1)
			}
			a.sizes[e] = n
		}
		return n
	}
	if measure(e) > maxExprSize {
		return tooLarge(at, maxExprSize, "terms in one expression")
	}
	return nil
}

// find searches the scopes for the column that a dotted name starts with. It returns nil if there is none.
func (b *binder) find(name *sql.Name) (*match, error) {
	if len(name.Parts) == 0 {
		return nil, missingExpr()
	}
	for _, s := range b.scopes {
		if m, err := s.find(name.Parts, name.Pos()); m != nil || err != nil {
			return m, err
		}
	}
	return b.windows.scope().find(name.Parts, name.Pos())
}

// bareFunctions may be called without parentheses.
var bareFunctions = []string{"current_date", "current_timestamp", "current_user", "session_user"}

// column resolves a name. It tries lambda parameters, then columns, then functions
// without parentheses, the columns of enclosing queries, and last session variables.
func (b *binder) column(name *sql.Name) (expr.Expr, error) {
	if v := b.variable(name); v != nil {
		return b.fieldOf(v, name.Parts[1:], name.Pos())
	}
	fns := b.functions(name.Pos())
	m, err := b.find(name)
	switch {
	case err != nil:
		return nil, err
	case m == nil && len(name.Parts) == 1 && indexFold(bareFunctions, name.Parts[0]) >= 0:
		return fns.Call(strings.ToLower(name.Parts[0]))
	case m == nil && b.grouping != nil && strings.EqualFold(strings.Join(name.Parts, "."), "grouping__id"): // Hive's spelling
		return b.groupingCall(&sql.Call{At: name.At, Name: "grouping_id"})
	case m == nil:
		if outer, err := b.outerColumn(name); outer != nil || err != nil {
			return outer, err
		}
		if value, err := b.sessionVariable(name); value != nil || err != nil {
			return value, err
		}
		return nil, slices.Concat(b.scopes...).unresolved(name.Parts, name.Pos())
	case b.constants[m.column] != nil:
		return b.fieldOf(b.constants[m.column], m.fields, name.Pos())
	}
	return b.fieldOf(m.column, m.fields, name.Pos())
}

func (b *binder) fieldOf(value expr.Expr, path []string, at fault.Position) (_ expr.Expr, err error) {
	for _, field := range path {
		if value, err = b.functions(at).Field(value, field); err != nil {
			return nil, err
		}
	}
	return value, nil
}

// functionName returns the resolved name of a call's function. A user-defined function gets a name that no built-in function has.
func (a *analyzer) functionName(call *sql.Call) string {
	if call.BuiltIn {
		return strings.ToLower(call.Name)
	}
	return a.settings.Resolve(call.Name)
}

func (b *binder) call(call *sql.Call) (expr.Expr, error) {
	f, err := b.findSQLFunction(call)
	if err != nil {
		return nil, err
	}
	if f != nil {
		return b.sqlCall(call, f)
	}
	if call, err = b.positional(call); err != nil {
		return nil, err
	}
	name := b.functionName(call)
	if b.settings.IsAggregate(name) {
		return b.aggregateCall(call)
	}
	if err := checkPlainCall(call); err != nil && !functions.IsAnalytic(name) {
		return nil, err
	}
	switch {
	case functions.IsAnalytic(name):
		return nil, fault.Invalid(call.Pos(), "WINDOW_FUNCTION_WITHOUT_OVER_CLAUSE", "%s needs a window", call.Name).
			WithHint("add OVER (ORDER BY ...)")
	case isGroupingCall(name):
		return b.groupingCall(call)
	case inList(call) != nil:
		return b.inSubquery(call, inList(call))
	case name == "window":
		return b.window(call)
	case name == "session_window":
		return b.sessionWindow(call)
	case name == "window_time":
		return b.windowTime(call)
	case name == "struct":
		return b.structCall(call)
	case name == "input_file_name":
		return b.inputFileName(call)
	case name == "between":
		return b.between(call)
	case isGenerator(name):
		return nil, fault.Invalid(call.Pos(), "UNSUPPORTED_GENERATOR.NESTED_IN_EXPRESSIONS",
			"%s makes rows, so it must be a whole item of a select list", call.Name).
			WithHint("name its result with LATERAL VIEW %s(...) AS item, and use that here", call.Name)
	}
	return b.scalarCall(call)
}

func (b *binder) scalarCall(call *sql.Call) (expr.Expr, error) {
	name, fns := b.functionName(call), b.functions(call.Pos())
	var args []expr.Expr
	for _, arg := range call.Args {
		if lambda, ok := arg.(*sql.Lambda); ok {
			args = append(args, b.lambda(lambda))
			fns.Names = append(fns.Names, "")
			continue
		}
		if star, ok := arg.(*sql.Star); ok && slices.Contains(infixes, name) {
			return nil, misplacedStar(star)
		}
		outputs, err := b.namedArguments([]sql.Expr{arg})
		if err != nil {
			return nil, err
		}
		for _, out := range outputs {
			args = append(args, out.value)
			fns.Names = append(fns.Names, out.name)
		}
	}
	b.calls++
	fns.Site = b.calls
	bound, err := fns.Call(name, args...)
	if err == nil && (b.clause == "ON" || b.clause == "session_window()") && expr.IsVolatile(bound) {
		return nil, fault.Invalid(call.Pos(), "INVALID_NON_DETERMINISTIC_EXPRESSIONS", "%s cannot be used in %s", call.Name, b.clause).
			WithHint("select its value under an alias first")
	}
	return bound, err
}

// arguments binds the arguments of a call. A star among them expands to several.
func (b *binder) arguments(args []sql.Expr) ([]expr.Expr, error) {
	outputs, err := b.namedArguments(args)
	return collect(outputs, func(out output) expr.Expr { return out.value }), err
}

// namedArguments is like arguments, but also returns the name that each argument would have as a struct field, if it has one.
func (b *binder) namedArguments(args []sql.Expr) ([]output, error) {
	var outputs []output
	for _, arg := range args {
		if star, ok := arg.(*sql.Star); ok {
			expanded, err := b.expand(star)
			if err != nil {
				return nil, err
			}
			outputs = append(outputs, expanded...)
			continue
		}
		value, err := b.bind(arg)
		if err != nil {
			return nil, err
		}
		name, _ := ownName(arg)
		outputs = append(outputs, output{name: name, value: value})
	}
	return outputs, nil
}

func (b *binder) structCall(call *sql.Call) (expr.Expr, error) {
	fields, err := b.namedArguments(call.Args)
	if err != nil {
		return nil, err
	}
	for i := range fields {
		if fields[i].name == "" {
			fields[i].name = positionalField(i)
		}
	}
	return b.structOf(fields, call.Pos())
}

// positionalField returns the name of a struct's field that has none of its own.
func positionalField(i int) string { return fmt.Sprint("col", i+1) }

func (b *binder) structOf(fields []output, at fault.Position) (expr.Expr, error) {
	var args []expr.Expr
	for _, field := range fields {
		args = append(args, expr.String(field.name), field.value)
	}
	return b.functions(at).Call("named_struct", args...)
}

// between rewrites BETWEEN as two comparisons, which is the form from which a join derives its time bounds.
func (b *binder) between(call *sql.Call) (expr.Expr, error) {
	if err := checkArity(call, 3, 3, "value BETWEEN low AND high"); err != nil {
		return nil, err
	}
	args, err := b.bindAll(call.Args)
	if err != nil {
		return nil, err
	}
	fns := b.functions(call.Pos())
	within := func(value expr.Expr) (expr.Expr, error) {
		low, err := fns.Call(">=", value, args[1])
		if err != nil {
			return nil, err
		}
		high, err := fns.Call("<=", value, args[2])
		return &expr.And{Left: low, Right: high}, err
	}
	if expr.IsVolatile(args[0]) {
		return fns.Let(args[0], within)
	}
	return within(args[0])
}

func (b *binder) caseWhen(e *sql.Case) (expr.Expr, error) {
	when, err := b.bindAll(e.When)
	if err != nil {
		return nil, err
	}
	if e.Operand != nil {
		operand, err := b.bind(e.Operand)
		for i := 0; i < len(when) && err == nil; i++ {
			when[i], err = b.functions(e.When[i].Pos()).Call("=", operand, when[i])
		}
		if err != nil {
			return nil, err
		}
	}
	then, err := b.bindAll(e.Then)
	if err != nil {
		return nil, err
	}
	var otherwise expr.Expr
	if e.Else != nil {
		if otherwise, err = b.bind(e.Else); err != nil {
			return nil, err
		}
	}
	return b.functions(e.Pos()).Case(when, then, otherwise)
}

// checkPlainCall refuses the modifiers that only an aggregate may have, such as DISTINCT.
func checkPlainCall(call *sql.Call) error {
	switch {
	case call.Distinct:
		return misplacedModifier(call, "DISTINCT")
	case call.Filter != nil:
		return misplacedModifier(call, "FILTER")
	case call.IgnoreNulls:
		return misplacedModifier(call, "IGNORE NULLS")
	case call.Within != nil:
		return misplacedModifier(call, "WITHIN GROUP")
	}
	return nil
}

func misplacedModifier(call *sql.Call, modifier string) error {
	return fault.Invalid(call.Pos(), "INVALID_SQL_SYNTAX.FUNCTION_WITH_UNSUPPORTED_SYNTAX", "%s does not take %s", call.Name, modifier).
		WithHint("DISTINCT and FILTER are for aggregates, and IGNORE NULLS for first, last, any_value, lag, lead and nth_value")
}
