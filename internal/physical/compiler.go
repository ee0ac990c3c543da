package physical

import (
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/secret"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/functions"
	"github.com/arrowstream/arrowstream/internal/sql/lex"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sources"
)

// A Compiler is the sinks.Compiler of a query with the given settings.
type Compiler struct {
	Settings functions.Settings
	// Secrets may be nil.
	Secrets *secret.Set
	// Now gives the time that current_timestamp returns. Nil means time.Now.
	Now func() time.Time
}

// Compile implements sinks.Compiler.
func (c Compiler) Compile(text string, input *arrow.Schema, result arrow.DataType) (sinks.Expression, error) {
	parsed, err := sql.ParseExpr(text)
	if err != nil {
		return nil, err
	}
	all, err := types.FromSchema(arrow.NewSchema(append(input.Fields(), arrow.Field{Type: result}), nil))
	if err != nil {
		return nil, err
	}
	table := &plan.Scan{}
	for i, field := range all.Fields[:input.NumFields()] {
		table.Columns = append(table.Columns, &expr.Column{Name: field.Name, T: field.Type})
		table.Fields = append(table.Fields, i)
	}
	c.Settings.User = nil // A table's expression must mean the same to every session.
	bound, err := plan.BindStandalone(parsed, table.Columns, all.Fields[input.NumFields()].Type, c.Settings)
	if err != nil {
		return nil, lex.Within(text, err)
	}
	e := &sinkExpression{now: c.Now, run: &expr.Run{Malformed: func(int64, error) {}}, arena: column.NewArena(new(column.Pool))}
	e.text = c.Secrets.Hide(text)
	if e.now == nil {
		e.now = time.Now
	}
	read := expr.Columns(bound)
	for i, col := range table.Columns {
		if slices.Contains(read, col) {
			e.columns = append(e.columns, i)
		}
	}
	e.compiled = expr.Compile(bound, table.Columns, e.run)
	e.skipper = newSkipper(table, bound, e.run)
	return e, nil
}

// A sinkExpression implements sinks.Expression.
type sinkExpression struct {
	text     string
	compiled arrowexec.Expr
	skipper  *skipper
	columns  []int
	now      func() time.Time
	run      *expr.Run
	arena    *column.Arena
}

func (e *sinkExpression) String() string { return e.text }
func (e *sinkExpression) Columns() []int { return e.columns }

func (e *sinkExpression) Eval(rows arrow.RecordBatch) (arrow.Array, error) {
	defer e.arena.Reset()
	e.run.Clock = e.now().UnixMicro()
	values, err := e.compiled.Eval(e.arena, column.BatchOf(rows))
	if err != nil {
		return nil, err
	}
	values.Retain()
	return values, nil
}

func (e *sinkExpression) MayHold(rangeOf func(column int) sinks.Range) bool {
	e.run.Clock = e.now().UnixMicro()
	return e.skipper.wanted(func(field int) sources.Range { return sources.Range(rangeOf(field)) })
}
