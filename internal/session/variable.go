package session

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/internal/stream"
	"github.com/arrowstream/arrowstream/sinks"
)

// A variable is a session variable as one statement has left it. SET VAR makes a new one, so earlier statements keep the old value.
type variable struct {
	t *types.Type
	// byDefault is the expression after DEFAULT in its declaration.
	byDefault sql.Expr
	value     atomic.Pointer[expr.Literal]
	// query is set if the value comes from tables. A script runs it in its turn, after the statements that may write those tables.
	query *QuerySpec
}

// Known implements plan.Variable.
func (v *variable) Known() *expr.Literal { return v.value.Load() }

// Value implements plan.Variable. The query runs here if a later statement is analyzed first, as when a script is explained.
func (v *variable) Value(ctx context.Context) (*expr.Literal, error) {
	if v.Known() == nil {
		if _, err := v.query.RunBatch(ctx); err != nil {
			return nil, err
		}
	}
	return v.Known(), nil
}

func (s *Session) declareVariables(statement *sql.Declare) error {
	byDefault := statement.Default
	if byDefault == nil {
		byDefault = &sql.Literal{At: statement.At, Value: expr.Null(types.Null)}
	}
	if statement.Type != nil {
		byDefault = &sql.Cast{At: statement.At, Expr: byDefault, Type: statement.Type}
	}
	value, err := s.evaluate(byDefault)
	if errors.Is(err, plan.ErrNeedsQuery) {
		return fault.Invalid(statement.Pos(), "INVALID_DEFAULT_VALUE.SUBQUERY_EXPRESSION", "a default cannot use the result of a query").
			WithHint("declare the variable with a type, and then use SET VAR")
	}
	if err != nil {
		return err
	}
	variables := s.catalog.declared.variables
	for _, name := range statement.Variables {
		if variables[catalogKey(name.Name)] != nil && !statement.Replace {
			return fault.Invalid(name.Pos(), "VARIABLE_ALREADY_EXISTS", "there is already a variable %q", name.Name).
				WithHint("change it with SET VAR, or write DECLARE OR REPLACE")
		}
		v := &variable{t: value.T, byDefault: byDefault}
		v.value.Store(value)
		variables = withEntry(variables, name.Name, v)
	}
	s.catalog.declared.variables = variables
	return nil
}

func (s *Session) dropVariable(statement *sql.DropVariable) error {
	if _, err := s.findVariable(statement.Variable, "VARIABLE_NOT_FOUND"); err != nil && !statement.IfExists {
		return err
	}
	s.catalog.declared.variables = withEntry(s.catalog.declared.variables, statement.Variable.Name, nil)
	return nil
}

// findVariable returns a variable, or else an error with the given condition.
func (s *Session) findVariable(name sql.Ident, condition string) (*variable, error) {
	variables := s.catalog.declared.variables
	if v := variables[catalogKey(name.Name)]; v != nil {
		return v, nil
	}
	hint := "create it with DECLARE"
	if len(variables) > 0 {
		hint = fault.Suggest(name.Name, slices.Sorted(maps.Keys(variables)))
	}
	return nil, fault.Invalid(name.Pos(), condition, "there is no variable %q", name.Name).WithHint("%s", hint)
}

// setVariables executes SET VAR, and returns the queries that compute the values which it could not compute at once.
func (s *Session) setVariables(statement *sql.SetVariables) (queries []QuerySpec, err error) {
	original := s.catalog.declared.variables
	changed := original
	targets := make([]*variable, len(statement.Variables))
	for i, name := range statement.Variables {
		old, err := s.findVariable(name, "UNRESOLVED_VARIABLE")
		if err != nil {
			return nil, err
		}
		if changed[catalogKey(name.Name)] != old {
			return nil, fault.Invalid(name.Pos(), "DUPLICATE_ASSIGNMENTS", "%q is set twice", name.Name).WithHint("remove one")
		}
		targets[i] = &variable{t: old.t, byDefault: old.byDefault}
		changed = withEntry(changed, name.Name, targets[i])
	}
	if statement.Query != nil {
		queries = append(queries, s.assignment(statement.At, statement.Query, targets))
	}
	for i, e := range statement.Values {
		if e == nil {
			e = targets[i].byDefault
		}
		value, err := s.evaluate(&sql.Cast{At: sql.At(e.Pos()), Expr: e, Type: targets[i].t})
		switch {
		case errors.Is(err, plan.ErrNeedsQuery):
			query := &sql.Project{At: statement.At, Input: &sql.OneRow{At: statement.At}, Items: []sql.Expr{e}}
			queries = append(queries, s.assignment(statement.At, query, targets[i:i+1]))
		case err != nil:
			s.catalog.declared.variables = original
			return nil, err
		}
		targets[i].value.Store(value)
		// As in Spark, later values see this one unless it is a plain name, so a = b, b = a swaps two variables.
		if _, isName := e.(*sql.Name); !isName {
			s.catalog.declared.variables = withEntry(s.catalog.declared.variables, statement.Variables[i].Name, targets[i])
		}
	}
	s.catalog.declared.variables = changed
	return queries, nil
}

// assignment returns the query that sets variables to the columns of another query's only row.
func (s *Session) assignment(at sql.At, query sql.Query, targets []*variable) QuerySpec {
	renamed := &sql.Alias{At: at, Input: query, Name: "the query"}
	converted := &sql.Project{At: at, Input: renamed}
	for i, v := range targets {
		name := "value" + strconv.Itoa(i+1)
		renamed.Columns = append(renamed.Columns, name)
		converted.Items = append(converted.Items, &sql.Cast{At: at, Expr: &sql.Name{At: at, Parts: []string{name}}, Type: v.t})
	}
	spec := QuerySpec{Frame: s.frame(converted), Target: stream.Target{Sink: variableSink(targets)}, Position: at.Pos()}
	for _, v := range targets {
		v.query = &spec
	}
	return spec
}

// SetsVariables reports whether the query only computes variables. It need not be run, because their first use would run it.
func (q QuerySpec) SetsVariables() bool {
	_, ok := q.Target.Sink.(variableSink)
	return ok
}

// A variableSink stores the columns of one row in variables. Without a row, they become NULL.
type variableSink []*variable

func (variableSink) Describe(context.Context, *arrow.Schema) (sinks.Description, error) {
	return sinks.Description{Name: "variables", Modes: []sinks.Mode{sinks.Append}}, nil
}

func (s variableSink) Open(_ context.Context, request sinks.Request) (sinks.Writer, error) {
	if request.Streaming {
		return nil, fault.Invalid(fault.Position{}, "", "a variable cannot be set from a stream").WithHint("remove STREAM")
	}
	return &variableWriter{targets: s, rows: column.NewBuffer(request.Schema)}, nil
}

// A variableWriter is also its own only batch.
type variableWriter struct {
	targets []*variable
	rows    *column.Buffer
	count   int64
}

func (w *variableWriter) Begin(context.Context, int64) (sinks.Batch, error) { return w, nil }

func (w *variableWriter) Write(_ context.Context, _ int, rows arrow.RecordBatch) error {
	w.count += rows.NumRows()
	if w.count > 1 {
		return fault.Failed("ROW_SUBQUERY_TOO_MANY_ROWS", "the query that sets variables gave more than one row").
			WithHint("aggregate its rows, or choose one with ORDER BY and LIMIT 1")
	}
	w.rows.Append(column.BatchOf(rows))
	return nil
}

func (w *variableWriter) Stage(context.Context) (json.RawMessage, error) {
	row := w.rows.Finish()
	for i, v := range w.targets {
		value := expr.Null(v.t)
		if row.Rows == 1 {
			value = &expr.Literal{T: v.t, Value: row.Columns[i]}
		}
		v.value.Store(value)
	}
	return nil, nil
}

func (*variableWriter) Abort()                                                {}
func (*variableWriter) Publish(context.Context, int64, json.RawMessage) error { return nil }
func (*variableWriter) Close() error                                          { return nil }
