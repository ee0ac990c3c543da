package plan

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/functions"
	"github.com/arrowstream/arrowstream/sources"
)

// SourceFunctions is a Catalog that has table functions which read a source, such as read_files.
type SourceFunctions interface {
	// SourceFunctionNames lists them, in lower case.
	SourceFunctionNames() []string
	// CallSourceFunction returns the source for a call of one.
	CallSourceFunction(ctx context.Context, call TableCall) (sources.Source, error)
}

// A TableCall is a call of a function that reads a source, with its arguments evaluated.
type TableCall struct {
	sql.At
	// Name is in lower case.
	Name string
	// Args are the arguments without a name. Options are the named ones, as text.
	Args      []*expr.Literal
	Options   []sql.Option
	Streaming bool
	TimeZone  *time.Location
}

// tableFunction resolves a call in FROM.
func (a *analyzer) tableFunction(q *sql.TableFunction) (*relation, error) {
	call, name := q.Call, strings.ToLower(q.Call.Name)
	known := append([]string{"STREAM", "range"}, generatorNames...)
	if catalog, ok := a.env.catalog.(SourceFunctions); ok && call.Qualifier == nil {
		if slices.Contains(catalog.SourceFunctionNames(), name) {
			return a.sourceFunction(q, catalog)
		}
		known = append(known, catalog.SourceFunctionNames()...)
	}
	f, err := a.findSQLFunction(call)
	switch {
	case err != nil:
		return nil, err
	case q.Streaming:
		return nil, fault.Invalid(q.Pos(), "", "%s cannot be read as a stream", call.Name).WithHint("remove STREAM")
	case f != nil:
		return a.sqlTableCall(call, f)
	case isGenerator(name):
		return a.lateralView(&sql.LateralView{Generator: call}, oneRow())
	case name == "range":
		return a.rangeFunction(call)
	}
	if err := functions.CheckSupported(call.Pos(), name); err != nil {
		return nil, err
	}
	return nil, fault.Invalid(call.Pos(), "UNRESOLVABLE_TABLE_VALUED_FUNCTION", "there is no table function %q", call.Name).
		WithHint("%s", fault.Suggest(call.Name, known))
}

func (a *analyzer) sourceFunction(q *sql.TableFunction, catalog SourceFunctions) (*relation, error) {
	call := TableCall{At: q.At, Name: strings.ToLower(q.Call.Name), Streaming: q.Streaming, TimeZone: a.settings.TimeZone}
	for _, arg := range q.Call.Args {
		named, isNamed := arg.(*sql.NamedArgument)
		if isNamed {
			arg = &sql.Cast{At: named.At, Expr: named.Value, Type: types.String}
		}
		value, err := a.constant(arg, call.Name+"()", "NON_FOLDABLE_ARGUMENT")
		switch {
		case err != nil:
			return nil, err
		case !isNamed:
			call.Args = append(call.Args, value)
		case slices.ContainsFunc(call.Options, func(o sql.Option) bool { return strings.EqualFold(o.Name, named.Name) }):
			return nil, fault.Invalid(arg.Pos(), "DUPLICATE_ROUTINE_PARAMETER_ASSIGNMENT", "%q is given twice", named.Name).WithHint("remove one")
		case !value.IsNull():
			call.Options = append(call.Options, sql.Option{At: named.At, Name: named.Name, Value: value.Text()})
		}
	}
	source, err := catalog.CallSourceFunction(a.ctx, call)
	if err != nil {
		return nil, err
	}
	return a.scan(&sql.Source{At: q.At, Source: source}, q.Streaming, q.Pos())
}

// sqlTableCall resolves the body of a SQL table function in place of its call. After LATERAL,
// the arguments may read outer columns, and the body is then decorrelated like any subquery.
func (a *analyzer) sqlTableCall(call *sql.Call, f *sqlFunction) (*relation, error) {
	if f.Query == nil {
		condition := either(f.Temporary, "UNRESOLVABLE_TABLE_VALUED_FUNCTION", "NOT_A_TABLE_FUNCTION")
		return nil, fault.Invalid(call.Pos(), condition, "%s returns a value, not a table", call.Name).
			WithHint("call it in a select list")
	}
	args, err := a.binder("the arguments of a table function", nil).functionArguments(call, f)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(args, expr.IsVolatile) {
		return nil, sql.Unsupported(call.Pos(), "a random argument of a table function", "select it under an alias first, and use LATERAL")
	}
	leave, err := a.enter(f, call.Pos())
	if err != nil {
		return nil, err
	}
	defer leave()
	env := a.env
	env.arguments = substitution{}
	var parameters scope
	for i, p := range f.Parameters {
		parameters = append(parameters, binding{table: f.ownName(), name: p.Name, column: &expr.Column{T: p.Type}})
		env.arguments[parameters[i].column] = args[i]
	}
	// The outer columns behind the arguments have no names in the body, but its aggregations must know that they are constant.
	unnamed := collect(expr.Columns(args...), func(c *expr.Column) binding { return binding{column: c, qualifiedOnly: true} })
	env.outer = []scope{parameters, unnamed}
	r, err := a.query(f.Query, env)
	if err == nil && f.Columns != nil {
		r, err = a.returnedColumns(r, f)
	}
	if err != nil {
		return nil, err
	}
	return r.aliased(&sql.Alias{Name: f.ownName()})
}

// returnedColumns gives the result of a table function the names and types that it declares.
func (a *analyzer) returnedColumns(r *relation, f *sqlFunction) (*relation, error) {
	given := r.scope.visible()
	if len(given) != len(f.Columns) {
		return nil, fault.Invalid(f.Query.Pos(), "USER_DEFINED_FUNCTIONS.RETURN_COLUMN_COUNT_MISMATCH",
			"%s declares %s, but its query gives %d", f.Function.Name, count(len(f.Columns), "column"), len(given)).
			WithHint("select, in this order: %s", strings.Join(fieldNames(f.Columns), ", "))
	}
	result := &Project{Unary: Unary{r.node}}
	for i, field := range f.Columns {
		value, err := a.functions(f.Query.Pos()).Cast(given[i].column, field.Type)
		if err != nil {
			return nil, err
		}
		result.Items = append(result.Items, Named{a.newColumn(field.Name, value), value})
	}
	return relationOf(result), nil
}

func (a *analyzer) rangeFunction(call *sql.Call) (*relation, error) {
	if err := checkArity(call, 1, 4, "range([start,] end[, step])"); err != nil {
		return nil, err
	}
	args := []int64{0, 0, 1, 0} // start, end, step, and Spark's partition count
	for i, arg := range call.Args {
		value, err := a.constant(arg, "range()", "NON_FOLDABLE_ARGUMENT")
		if err != nil {
			return nil, err
		}
		long, ok := a.functions(arg.Pos()).Coerce(value, types.Long)
		if !ok || value.IsNull() {
			return nil, fault.Invalid(arg.Pos(), "UNEXPECTED_INPUT_TYPE", "range() takes whole numbers, not %s", explainLiteral(value)).
				WithHint("CAST it to BIGINT")
		}
		if value, err = expr.Evaluate(long); err != nil {
			return nil, err
		}
		args[i] = value.Int()
	}
	if len(call.Args) == 1 {
		args[0], args[1] = 0, args[0]
	}
	if args[2] == 0 {
		return nil, fault.Invalid(call.Pos(), "FAILED_FUNCTION_CALL", "the step of range() is zero").
			WithHint("use a positive step to count up, or a negative one to count down")
	}
	return relationOf(&Range{Leaf{[]*expr.Column{{Name: "id", T: types.Long}}}, args[0], args[1], args[2]}), nil
}
