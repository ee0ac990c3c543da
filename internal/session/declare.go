package session

import (
	"context"
	"errors"
	"maps"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/functions"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/sinks"
)

// declarations are the part of a Catalog that is neither a table nor a view. The maps are never changed once they are shared.
type declarations struct {
	variables map[string]*variable
	functions map[string]*sql.CreateFunction
	// parameters are the values of the markers in the statement that is being executed. Their names are case-sensitive.
	parameters map[string]*expr.Literal
}

// Variable implements plan.Declarations.
func (c Catalog) Variable(name string) plan.Variable {
	if v := c.declared.variables[catalogKey(name)]; v != nil {
		return v
	}
	return nil
}

// Parameter implements plan.Declarations.
func (c Catalog) Parameter(name string) *expr.Literal { return c.declared.parameters[name] }

// TemporaryFunction implements plan.Declarations.
func (c Catalog) TemporaryFunction(name string) *sql.CreateFunction {
	return c.declared.functions[catalogKey(name)]
}

// withEntry returns a copy of a map in which a name has the given value, or none if that is nil.
func withEntry[T any](entries map[string]*T, name string, value *T) map[string]*T {
	changed := map[string]*T{}
	maps.Copy(changed, entries)
	changed[catalogKey(name)] = value
	if value == nil {
		delete(changed, catalogKey(name))
	}
	return changed
}

func (s *Session) declareFunction(statement *sql.CreateFunction) error {
	name := statement.Function
	exists := s.catalog.TemporaryFunction(name.Name) != nil || s.settings.UserFunction(name.Name) != nil || functions.IsBuiltIn(name.Name)
	switch {
	case exists && statement.IfNotExists:
		return nil
	case exists && !statement.Replace:
		return fault.Invalid(name.Pos(), "ROUTINE_ALREADY_EXISTS", "there is already a function %q", name.Name).
			WithHint("choose another name, or write CREATE OR REPLACE")
	}
	s.catalog.declared.functions = withEntry(s.catalog.declared.functions, name.Name, statement)
	return nil
}

func (s *Session) dropFunction(statement *sql.DropFunction) error {
	name := statement.Function
	if s.catalog.TemporaryFunction(name.Name) != nil {
		s.catalog.declared.functions = withEntry(s.catalog.declared.functions, name.Name, nil)
		return nil
	}
	if statement.IfExists {
		return nil
	}
	return fault.Invalid(name.Pos(), "ROUTINE_NOT_FOUND", "there is no SQL function %q", name.Name).
		WithHint("write DROP FUNCTION IF EXISTS")
}

// evaluate computes an expression at once. For one that needs a query, it returns plan.ErrNeedsQuery.
func (s *Session) evaluate(e sql.Expr) (_ *expr.Literal, err error) {
	defer fault.Recover(&err)
	return plan.Evaluate(s.frame(&sql.OneRow{}).connectorContext(context.Background()), e, s.catalog, s.settings.Settings, s.config.Clock())
}

// constant evaluates an expression that decides what a statement means, and so cannot wait for the statements before it to run.
func (s *Session) constant(e sql.Expr, clause string) (*expr.Literal, error) {
	value, err := s.evaluate(e)
	if errors.Is(err, plan.ErrNeedsQuery) {
		return nil, fault.Invalid(e.Pos(), "NOT_A_CONSTANT_STRING.NOT_CONSTANT",
			"%s cannot use the result of a query in the same script", clause).
			WithHint("compute the value in an earlier script, or pass it with --set")
	}
	return value, err
}

// constantText is constant for a string. If the value is no string, the error has the given condition.
func (s *Session) constantText(e sql.Expr, clause, condition string) (string, error) {
	value, err := s.constant(e, clause)
	if err != nil {
		return "", err
	}
	if value.T.Kind != types.KindString || value.IsNull() {
		return "", fault.Invalid(e.Pos(), condition, "%s needs a string that is not NULL", clause).WithHint("put the text in 'single quotes'")
	}
	return value.Text(), nil
}

// fill parses a statement with IDENTIFIER clauses, now that its turn has come. It returns any other statement as it is.
func (s *Session) fill(statement sql.Statement) (sql.Statement, error) {
	template, ok := statement.(*sql.Template)
	if !ok {
		return statement, nil
	}
	return template.Fill(func(e sql.Expr) (string, error) { return s.constantText(e, "IDENTIFIER", "NOT_A_CONSTANT_STRING") })
}

// executeImmediate executes a statement that is given as a string.
func (s *Session) executeImmediate(statement *sql.Execute, results sinks.Sink) ([]QuerySpec, error) {
	text, err := s.constantText(statement.Text, "EXECUTE IMMEDIATE", "INVALID_EXPR_TYPE_FOR_QUERY_EXECUTE_IMMEDIATE")
	if err != nil {
		return nil, err
	}
	parameters, err := s.parameters(statement.Using)
	if err != nil {
		return nil, err
	}
	s.catalog.declared.parameters, s.isImmediate = parameters, true
	defer func() { s.catalog.declared.parameters, s.isImmediate = nil, false }()

	inner, err := sql.ParseWithMarkers(text)
	if err == nil {
		inner, err = s.fill(inner)
	}
	if err != nil {
		return nil, err
	}
	switch inner := inner.(type) {
	case *sql.Execute:
		return nil, fault.Invalid(statement.Pos(), "NESTED_EXECUTE_IMMEDIATE", "EXECUTE IMMEDIATE cannot execute another").
			WithHint("give it the inner statement")
	case *sql.CreateFunction:
		if len(parameters) > 0 {
			return nil, sql.Unsupported(statement.Pos(), "CREATE FUNCTION with parameter markers", "use a variable in the function's body")
		}
	case *sql.Select:
		if statement.Describe {
			return s.execute(&sql.Describe{At: statement.At, Query: inner.Query}, results)
		}
		if statement.Into != nil {
			return s.setVariables(&sql.SetVariables{At: statement.At, Variables: statement.Into, Query: inner.Query})
		}
	}
	if statement.Into != nil || statement.Describe {
		return nil, fault.Invalid(statement.Pos(), "INVALID_STATEMENT_FOR_EXECUTE_INTO", "only a query has a result for INTO or DESCRIBE").
			WithHint("write EXECUTE IMMEDIATE alone")
	}
	return s.execute(inner, results)
}

// parameters evaluates the arguments of USING. Each is the value of a ?, and also of the :name that its alias or its variable has.
func (s *Session) parameters(args []sql.Expr) (map[string]*expr.Literal, error) {
	values := map[string]*expr.Literal{}
	for i, arg := range args {
		value, err := s.constant(arg, "USING")
		if err != nil {
			return nil, err
		}
		values[sql.PositionalMarker(i+1)] = value
		switch arg := arg.(type) {
		case *sql.As:
			name := strings.Join(arg.Names, ", ")
			if values[name] != nil {
				return nil, fault.Invalid(arg.Pos(), "EXEC_IMMEDIATE_DUPLICATE_ARGUMENT_ALIASES", "%q is given twice", name).WithHint("remove one")
			}
			values[name] = value
		case *sql.Name:
			values[arg.Parts[len(arg.Parts)-1]] = value
		}
	}
	return values, nil
}

// Execute is Script for one statement whose parameter markers stand for the given values, as in EXECUTE IMMEDIATE.
func (s *Session) Execute(at sql.At, text string, args []sql.Expr, results sinks.Sink) (queries []QuerySpec, err error) {
	defer s.redact(&err, nil, nil)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reopenWarehouse()
	s.declaredByScript = nil
	return s.execute(&sql.Execute{At: at, Text: &sql.Literal{At: at, Value: expr.String(text)}, Using: args}, results)
}
