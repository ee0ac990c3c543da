package plan

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/sources"
)

// An environment holds what can be named at one point in a query, apart from the columns of its input.
type environment struct {
	catalog Catalog
	with    *withTable // the nearest WITH query, which links to the others
	// outer holds the columns of the queries that enclose a subquery, nearest first.
	outer   []scope
	windows []sql.NamedWindow
	// enclosing is the clause that the subquery stands in, if there is one.
	enclosing *enclosingClause
	// arguments holds the values of the outer columns that are a function's parameters.
	arguments substitution
}

// A withTable is one query of a WITH clause, together with the environment in which it was defined.
type withTable struct {
	query *sql.Alias
	outer environment
}

func (a *analyzer) table(q *sql.Table, env environment) (*relation, error) {
	definition, env, err := env.lookup(a.ctx, q)
	if err == nil && q.AsOf != nil {
		definition, err = asOf(q, definition)
	}
	if err != nil {
		return nil, err
	}
	var r *relation
	if source, ok := definition.(*sql.Source); ok {
		r, err = a.scan(source, q.Streaming || source.Streaming, q.Pos())
	} else {
		defer a.useDefinition()()
		r, err = a.query(definition, env)
	}
	if err != nil {
		return nil, err
	}
	if q.Streaming && !IsStreaming(r.node) {
		return nil, fault.Invalid(q.Pos(), "", "%q is a view that reads no stream", q.Ident().Name).
			WithHint("put STREAM(...) around the table in the view's definition")
	}
	return r.namedAfter(q.Name)
}

// lookup returns a table's definition, and the environment in which to resolve that definition.
func (env environment) lookup(ctx context.Context, q *sql.Table) (sql.Query, environment, error) {
	name := strings.Join(q.Name, ".")
	var known []string
	for with := env.with; with != nil; with = with.outer.with {
		if len(q.Name) == 1 && strings.EqualFold(with.query.Name, name) {
			return with.query, with.outer, nil
		}
		known = append(known, with.query.Name)
	}
	if env.catalog != nil {
		if definition, err := env.catalog.Lookup(ctx, q); definition != nil || err != nil {
			return definition, environment{catalog: env.catalog}, err
		}
		known = append(known, env.catalog.Names()...)
	}
	hint := "declare it with CREATE TABLE, or read files directly, as in json.`path`"
	if len(known) > 0 {
		hint = fault.Suggest(name, known)
	}
	return nil, env, fault.Invalid(q.Pos(), "TABLE_OR_VIEW_NOT_FOUND", "there is no table or view %q", name).WithHint("%s", hint)
}

func (a *analyzer) scan(q *sql.Source, streaming bool, at fault.Position) (*relation, error) {
	if q.Source == nil {
		return nil, fault.Invalid(at, "", "the source is nil").WithHint("pass a connector, such as a files.Source")
	}
	description, ok := a.described[q]
	if !ok {
		var err error
		if description, err = a.describe(q.Source); err != nil {
			return nil, err
		}
		a.described[q] = description
	}
	if description.Schema == nil {
		return nil, fault.Invalid(at, "UNABLE_TO_INFER_SCHEMA", "the source %s has no schema", description.Name).WithHint("declare its columns")
	}
	schema, err := types.FromSchema(arrow.NewSchema(slices.Concat(description.Schema.Fields(), description.Hidden), nil))
	if err != nil {
		return nil, fault.Invalid(at, "UNSUPPORTED_ARROWTYPE", "%s: %w", description.Name, err).
			WithHint("convert the column, or leave it out of the schema")
	}
	scan := &Scan{Source: q.Source, Description: description, Streaming: streaming, Position: at}
	for i, field := range schema.Fields {
		scan.Columns = append(scan.Columns, &expr.Column{Name: field.Name, T: field.Type})
		scan.Fields = append(scan.Fields, i)
	}
	r := relationOf(scan)
	for i := description.Schema.NumFields(); i < len(r.scope); i++ {
		r.scope[i].hidden = true
	}
	return r, nil
}

// A Versioned source supports time travel: it can be read as of an earlier version or timestamp.
type Versioned interface {
	AsOf(sql.Option) (sources.Source, error)
}

func asOf(q *sql.Table, definition sql.Query) (sql.Query, error) {
	if source, ok := definition.(*sql.Source); ok {
		if versioned, ok := source.Source.(Versioned); ok {
			past, err := versioned.AsOf(*q.AsOf)
			return &sql.Source{At: source.At, Source: past}, err
		}
	}
	return nil, fault.Invalid(q.AsOf.Pos(), "UNSUPPORTED_FEATURE.TIME_TRAVEL", "%q is a view, which has no versions", q.Ident().Name).
		WithHint("put AS OF after the Delta table that it reads")
}

func oneRow() *relation { return relationOf(&Values{Rows: [][]expr.Expr{nil}}) }

func (a *analyzer) values(q *sql.Values) (*relation, error) {
	values := &Values{}
	b := a.binder("VALUES", nil)
	for i, row := range q.Rows {
		if len(row) != len(q.Rows[0]) {
			at := q.Pos()
			if len(row) > 0 {
				at = row[0].Pos()
			}
			return nil, fault.Invalid(at, "INVALID_INLINE_TABLE.NUM_COLUMNS_MISMATCH",
				"row %d has %s, but the first has %d", i+1, count(len(row), "value"), len(q.Rows[0])).WithHint("fill a gap with NULL")
		}
		bound, err := b.bindAll(row)
		if err != nil {
			return nil, err
		}
		values.Rows = append(values.Rows, bound)
	}
	for i := 0; len(q.Rows) > 0 && i < len(q.Rows[0]); i++ {
		name := fmt.Sprint("col", i+1)
		if as, ok := q.Rows[0][i].(*sql.As); ok {
			name = as.Names[0]
		}
		t := types.Null
		for r, row := range values.Rows {
			at := q.Rows[r][i].Pos()
			wider, ok := a.functions(at).CommonType(t, row[i].Type())
			if !ok || mixesText(t, row[i].Type()) {
				return nil, fault.Invalid(at, "INVALID_INLINE_TABLE.INCOMPATIBLE_TYPES_IN_INLINE_TABLE",
					"this value is %s, but those above it are %s", row[i].Type(), t).WithHint("CAST it")
			}
			t = wider
		}
		for r, row := range values.Rows {
			var err error
			if row[i], err = a.functions(q.Rows[r][i].Pos()).Cast(row[i], t); err != nil {
				return nil, err
			}
		}
		values.Columns = append(values.Columns, &expr.Column{Name: name, T: t})
	}
	return relationOf(values), nil
}

// mixesText reports whether one type is a string and the other is neither a string nor
// NULL. Unlike UNION, VALUES does not convert between them.
func mixesText(t, u *types.Type) bool {
	return t.Kind != types.KindNull && u.Kind != types.KindNull && (t.Kind == types.KindString) != (u.Kind == types.KindString)
}

// constant evaluates an expression that must not read any column.
func (a *analyzer) constant(e sql.Expr, clause, condition string) (*expr.Literal, error) {
	bound, err := a.binder(clause, nil).bind(e)
	if err == nil && expr.IsConstant(bound) {
		return expr.Evaluate(bound)
	}
	// A name that is not a variable is most likely a column, for which "not a constant" is the better message.
	if failure, ok := fault.Copy(err); err != nil && (!is[*sql.Name](e) || !ok || !strings.HasPrefix(failure.Condition, "UNRESOLVED_COLUMN")) {
		return nil, err
	}
	return nil, fault.Invalid(e.Pos(), condition, "%s needs a constant", clause).WithHint("write the value out, or take it from a ${variable}")
}

func checkArity(call *sql.Call, minArgs, maxArgs int, usage string) error {
	if n := len(call.Args); n < minArgs || n > maxArgs {
		return fault.Invalid(call.Pos(), "WRONG_NUM_ARGS.WITHOUT_SUGGESTION", "%s cannot take %s", call.Name, count(n, "argument")).
			WithHint("write %s", usage)
	}
	return nil
}

func (a *analyzer) describe(source sources.Source) (sources.Description, error) {
	if a.describer != nil {
		return a.describer.DescribeSource(a.ctx, source)
	}
	return source.Describe(a.ctx)
}
