package plan

import (
	"context"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/functions"
)

// A FunctionStore is a Catalog that keeps permanent SQL functions.
type FunctionStore interface {
	// StoredFunction returns a function and the catalog for the names in its body. The function is nil if there is none of that name.
	StoredFunction(ctx context.Context, name []string) (*sql.CreateFunction, Catalog, error)
}

// A sqlFunction is a function that is written in SQL. A call of one is replaced by its body, so it costs nothing when the query runs.
type sqlFunction struct {
	*sql.CreateFunction
	catalog Catalog
}

// ownName is the name by which the body may qualify a parameter.
func (f *sqlFunction) ownName() string {
	return f.Function.Name[strings.LastIndexByte(f.Function.Name, '.')+1:]
}

// findSQLFunction returns the SQL function that a call names, or nil. A temporary function hides a built-in one, which hides a stored one.
func (a *analyzer) findSQLFunction(call *sql.Call) (*sqlFunction, error) {
	if call.Qualifier == nil {
		if call.BuiltIn {
			return nil, nil
		}
		if declared := a.declarations(); declared != nil {
			if f := declared.TemporaryFunction(call.Name); f != nil {
				return &sqlFunction{f, declared.(Catalog)}, nil
			}
		}
		if a.settings.UserFunction(call.Name) != nil || isBuiltIn(call.Name) {
			return nil, nil
		}
	}
	name := append(slices.Clip(call.Qualifier), call.Name)
	if store, ok := a.env.catalog.(FunctionStore); ok {
		f, catalog, err := store.StoredFunction(a.ctx, name)
		if f != nil || err != nil {
			return &sqlFunction{f, catalog}, err
		}
	}
	if call.Qualifier != nil {
		return nil, fault.Invalid(call.Pos(), "UNRESOLVED_ROUTINE", "there is no function %q", strings.Join(name, ".")).
			WithHint("define it with CREATE FUNCTION; a built-in function belongs to no database")
	}
	return nil, nil
}

// plannedNames are the calls that the planner binds itself, and that the reference does not list as functions.
var plannedNames = []string{"range", "between", "struct", "and", "or", "in"}

func isBuiltIn(name string) bool {
	return functions.IsBuiltIn(name) || indexFold(plannedNames, name) >= 0
}

// enter starts to resolve the body of a function, and returns the function that ends that.
func (a *analyzer) enter(f *sqlFunction, at fault.Position) (leave func(), err error) {
	name := strings.ToLower(f.Function.Name)
	if slices.Contains(a.calling, name) {
		return nil, fault.Invalid(at, "CYCLIC_FUNCTION_REFERENCE", "the function %s calls itself", f.Function.Name).
			WithHint("use WITH RECURSIVE, or aggregate over a sequence")
	}
	outer, end := a.env, a.useDefinition()
	a.calling = append(a.calling, name)
	a.env = environment{catalog: f.catalog}
	restoreSettings := a.useSettingsOf(f.catalog)
	return func() {
		restoreSettings()
		a.env, a.calling = outer, a.calling[:len(a.calling)-1]
		end()
	}, nil
}

// functionArguments binds a value for each parameter of a SQL function, and casts it to the parameter's type.
func (b *binder) functionArguments(call *sql.Call, f *sqlFunction) ([]expr.Expr, error) {
	if err := checkPlainCall(call); err != nil {
		return nil, err
	}
	written, err := arrange(call, f.Parameters)
	if err != nil {
		return nil, err
	}
	args := make([]expr.Expr, len(written))
	for i, p := range f.Parameters {
		if written[i] != nil {
			args[i], err = b.bind(written[i])
		} else {
			args[i], err = b.binder("a default", nil).bind(p.Default)
		}
		if err != nil {
			return nil, err
		}
		if args[i], err = b.functions(call.Pos()).Cast(args[i], p.Type); err != nil {
			return nil, err
		}
	}
	return args, nil
}

// sqlCall binds a call of a scalar SQL function.
func (b *binder) sqlCall(call *sql.Call, f *sqlFunction) (expr.Expr, error) {
	if f.Body == nil {
		condition := either(f.Temporary, "UNRESOLVED_ROUTINE", "NOT_A_SCALAR_FUNCTION")
		return nil, fault.Invalid(call.Pos(), condition, "%s returns a table", call.Name).WithHint("call it in FROM")
	}
	args, err := b.functionArguments(call, f)
	if err != nil {
		return nil, err
	}
	parameters := scope(collect(f.Parameters, func(p sql.FunctionParameter) binding {
		return binding{table: f.ownName(), name: p.Name, column: &expr.Column{Name: p.Name, T: p.Type}}
	}))
	body, subqueries, err := b.functionBody(call, f, parameters, args)
	if err != nil {
		return nil, err
	}
	// An argument is written into the body, unless a subquery must join on it or its uses must share one random value.
	var needed []prerequisite
	inlined := substitution{}
	for i, arg := range args {
		c := parameters[i].column
		if len(subqueries) > 0 || expr.IsVolatile(arg) {
			needed = append(needed, prerequisite{Named: Named{c, arg}, at: call.Pos()})
		} else {
			inlined[c] = arg
		}
	}
	for _, p := range append(needed, subqueries...) {
		if b.require == nil || len(b.variables) > 0 {
			return nil, sql.Unsupported(call.Pos(), "a SQL function with a subquery or a random argument in "+
				either(len(b.variables) > 0, "a lambda", b.clause), "select it under an alias first, and use that alias")
		}
		if err := b.require(p); err != nil {
			return nil, err
		}
	}
	if b.clause == "ON" && expr.IsVolatile(body) {
		return nil, fault.Invalid(call.Pos(), "INVALID_NON_DETERMINISTIC_EXPRESSIONS", "%s cannot be used in ON", call.Name).
			WithHint("select its value under an alias first")
	}
	return inlined.apply(body), nil
}

// sqlCallText formats a call of a SQL function for a generated column name. A stored function has its full name there.
func (b *binder) sqlCallText(call *sql.Call, f *sqlFunction) string {
	name := either(f.Temporary, "", sql.CatalogName+".") + f.Function.Name
	args := call.Args
	if arranged, err := arrange(call, f.Parameters); err == nil {
		args = keep(arranged, func(arg sql.Expr) bool { return arg != nil })
	}
	return name + "(" + strings.Join(collect(args, b.sqlText), ", ") + ")"
}

// functionBody binds the body of a scalar function over its parameters, and returns what must be computed before it.
func (b *binder) functionBody(call *sql.Call, f *sqlFunction, parameters scope, args []expr.Expr) (expr.Expr, []prerequisite, error) {
	leave, err := b.enter(f, call.Pos())
	if err != nil {
		return nil, nil, err
	}
	defer leave()
	inner := b.binder("the body of a function", parameters)
	// The body cannot name the parameters of the lambdas around the call, but must not reuse their slots.
	inner.variables = collect(b.variables, func(*expr.Variable) *expr.Variable { return &expr.Variable{} })
	inner.constants = substitution{}
	for i, arg := range args {
		if expr.IsConstant(arg) {
			inner.constants[parameters[i].column] = arg
		}
	}
	subqueries := inner.collectPrerequisites()
	body, err := inner.bind(withoutSelect(f.Body))
	if err == nil && f.Returns != nil {
		body, err = b.functions(f.Body.Pos()).Cast(body, f.Returns)
	}
	return body, *subqueries, err
}

// withoutSelect returns the item of a subquery such as (SELECT a + 1), which needs no join. It returns any other expression as it is.
func withoutSelect(e sql.Expr) sql.Expr {
	subquery, ok := e.(*sql.Subquery)
	if !ok || subquery.Exists {
		return e
	}
	if list, ok := subquery.Query.(*sql.Project); ok && is[*sql.OneRow](list.Input) && len(list.Items) == 1 {
		return list.Items[0]
	}
	return e
}
