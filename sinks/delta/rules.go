package delta

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/deltalog"
	"github.com/arrowstream/arrowstream/internal/io/format"
	"github.com/arrowstream/arrowstream/internal/io/format/render"
	"github.com/arrowstream/arrowstream/sinks"
)

// rules are what a table demands of each new row. They compute its generated columns, and check its NOT NULL columns and constraints.
type rules struct {
	fitting
	compiler sinks.Compiler
	// notNull lists the columns that are checked for NULLs, and conditions are the constraints that hold of the rows.
	notNull, conditions []string
	// input is what the expressions read: the written columns, and then the table's others, which are NULL.
	input                      *types.Type
	inputSchema, writtenSchema *arrow.Schema
	// generators has an expression for each column that is written and not given. It is nil for one that stays NULL.
	generators []laneExpressions
	checks     []check
	arenas     []*column.Arena
}

// laneExpressions holds a copy of one expression for each lane.
type laneExpressions []sinks.Expression

// A check is a condition that must be true of every row.
type check struct {
	// title names the condition in the error for a violation, and errorCondition and hint complete that error.
	title, errorCondition, hint string
	holds                       laneExpressions
}

// newRules compiles the rules of a table, for rows that fit it as f says.
func newRules(f fitting, compiler sinks.Compiler, lanes int) (r *rules, err error) {
	r = &rules{fitting: f, compiler: compiler, notNull: required(f.schema, f.written)}
	r.input = types.Struct(slices.Clone(f.written.Fields)...)
	for _, field := range f.schema.Type.Fields {
		if f.written.Index(field.Name) < 0 {
			r.input.Fields = append(r.input.Fields, field)
		}
	}
	r.inputSchema, r.writtenSchema = r.input.Schema(), f.written.Schema()
	memory := new(column.Pool)
	for range lanes {
		r.arenas = append(r.arenas, column.NewArena(memory))
	}
	for _, field := range f.written.Fields[len(f.rows.Fields):] {
		var generator laneExpressions
		if text := f.schema.Part(field.Name).Generation(); text != "" {
			if generator, err = r.compile(fmt.Sprintf("the generated column %q", field.Name), text, field.Type); err != nil {
				return nil, err
			}
		}
		r.generators = append(r.generators, generator)
	}
	constraints, err := f.definition().Constraints()
	if err != nil {
		return nil, invalid("", "cannot write to the Delta table: %w", err).WithHint("restore its log from a backup")
	}
	for _, c := range constraints {
		r.conditions = append(r.conditions, c.Condition)
		if c.Generated != "" && f.rows.Index(c.Generated) < 0 {
			continue // The column is computed here.
		}
		hint := "filter such rows out, or correct them"
		if c.Generated != "" {
			hint = "leave the column out, and it is computed"
		}
		holds, err := r.compile(c.Title, c.Condition, types.Boolean)
		if err != nil {
			return nil, err
		}
		r.checks = append(r.checks, check{title: c.Title, errorCondition: "DELTA_VIOLATE_CONSTRAINT_WITH_VALUES", hint: hint, holds: holds})
	}
	return r, nil
}

func (r *rules) compile(title, text string, result *types.Type) (laneExpressions, error) {
	return compileForLanes(r.compiler, title, text, r.inputSchema, result, len(r.arenas))
}

// compileForLanes compiles an expression once for each lane. title names it in errors.
func compileForLanes(c sinks.Compiler, title, text string, input *arrow.Schema, result *types.Type, lanes int) (laneExpressions, error) {
	if c == nil {
		return nil, invalid("", "cannot evaluate %s without a query", title).WithHint("set the Compiler of the sink's Request")
	}
	copies := make(laneExpressions, lanes)
	for lane := range copies {
		compiled, err := c.Compile(text, input, result.Arrow())
		if cause, ok := fault.Copy(err); ok {
			cause.Message = fmt.Sprintf("cannot evaluate %s: %s", title, cause.Message)
			return nil, cause
		}
		if err != nil {
			return nil, err
		}
		copies[lane] = compiled
	}
	return copies, nil
}

// apply checks rows that have the fitting's given columns, and lends them to write with its written columns.
func (r *rules) apply(lane int, rows arrow.RecordBatch, write func(arrow.RecordBatch) error) (err error) {
	defer r.arenas[lane].Reset()
	if r.generators != nil || r.checks != nil {
		if rows, err = r.evaluate(lane, rows); err != nil {
			return err
		}
	}
	if r.notNull != nil {
		if err := checkNulls(r.schema, r.written, rows.Columns(), 0, int(rows.NumRows())); err != nil {
			return err
		}
	}
	return write(rows)
}

// evaluate computes the generated columns, and then runs the checks.
func (r *rules) evaluate(lane int, rows arrow.RecordBatch) (arrow.RecordBatch, error) {
	a, given := r.arenas[lane], len(r.rows.Fields)
	all := column.Batch{Rows: int(rows.NumRows()), Columns: slices.Clone(rows.Columns()[:given])}
	for _, field := range r.inputSchema.Fields()[given:] {
		all.Columns = append(all.Columns, column.NewNulls(a, field.Type, all.Rows))
	}
	// A generated column cannot be computed from another, so their order does not matter.
	input := column.Record(a, r.inputSchema, all)
	all.Columns = slices.Clone(all.Columns)
	for i, generator := range r.generators {
		if generator == nil {
			continue
		}
		values, err := generator[lane].Eval(input)
		if err != nil {
			return nil, fmt.Errorf("cannot compute the generated column %q: %w", r.written.Fields[given+i].Name, err)
		}
		all.Columns[given+i] = column.Own(a, values)
	}
	input = column.Record(a, r.inputSchema, all)
	for _, c := range r.checks {
		values, err := c.holds[lane].Eval(input)
		if err != nil {
			return nil, fmt.Errorf("cannot check %s: %w", c.title, err)
		}
		if holds := column.Trues(a, column.Own(a, values)); holds.Count(all.Rows) < all.Rows {
			return nil, r.violation(c, all, holds)
		}
	}
	all.Columns = all.Columns[:len(r.written.Fields)]
	return column.Record(a, r.writtenSchema, all), nil
}

// violation returns the error for the first row of which a check does not hold.
func (r *rules) violation(c check, rows column.Batch, holds column.Bitmap) error {
	row := 0
	for holds.Get(row) {
		row++
	}
	var values []string
	for _, i := range c.holds[0].Columns() {
		field := r.input.Fields[i]
		shown := render.Display(rows.Columns[i], field.Type, time.UTC)(nil, row)
		values = append(values, fmt.Sprintf("%s = %.100s", field.Name, render.AppendForTerminal(nil, shown)))
	}
	subject := "a row"
	if values != nil {
		subject += " with " + strings.Join(values, ", ")
	}
	return fault.Failed(c.errorCondition, "%s violates %s", subject, c.title).WithHint("%s", c.hint)
}

// scanAll returns a scan of all a table's columns.
func scanAll(table *deltalog.Snapshot) format.Scan {
	scan := format.Scan{Table: types.Struct(), BatchRows: 8192, Allocator: new(column.Pool), TimeZone: time.UTC}
	for _, field := range table.Schema.Type.Fields {
		if field.Type.Kind != types.KindNull { // Files do not store a column of the type void.
			scan.Columns = append(scan.Columns, len(scan.Columns))
			scan.Table.Fields = append(scan.Table.Fields, field)
		}
	}
	return scan
}

// verify reads files, and returns an error if one of their rows breaks a rule of the table.
func (t *table) verify(ctx context.Context, table *deltalog.Snapshot, files []*deltalog.Add, compiler sinks.Compiler) error {
	scan := scanAll(table)
	r, err := newRules(fitting{rows: scan.Table, written: scan.Table, schema: table.Schema, metadata: table.Metadata}, compiler, 1)
	if err != nil {
		return err
	}
	scanner := t.log.NewScanner(table, scan)
	for _, file := range files {
		err := scanner.Read(ctx, file, func(rows arrow.RecordBatch) error {
			return r.apply(0, rows, func(arrow.RecordBatch) error { return nil })
		})
		if err != nil {
			return err
		}
	}
	return nil
}
