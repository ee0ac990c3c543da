package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// pivot computes each aggregate once for each pivot value, filtered to the rows that have that value.
func (a *analyzer) pivot(q *sql.Pivot, in *relation) (*relation, error) {
	in = in.sealed()
	s := a.newSelection(in, q.Pos())
	s.clause, s.require = "PIVOT", nil
	g := s.grouping
	columns, err := s.bindAll(q.Columns)
	if err != nil {
		return nil, err
	}
	results, err := s.bindAll(q.Aggregates)
	if err != nil {
		return nil, err
	}
	templates := g.node.Measures
	for i, result := range results {
		if len(expr.Columns(result)) == 0 || !setOf(g.node.Output()).covers(result) {
			return nil, fault.Invalid(q.Aggregates[i].Pos(), "", "PIVOT can use a column only inside an aggregate").
				WithHint("write first(column) if there is one row for each value")
		}
	}
	used := setOf(slices.Concat(reads(g.node), expr.Columns(columns...)))
	var out scope = keep(in.scope.visible(), func(b binding) bool { return !used[b.column] })
	g.node.Keys, g.node.Measures = passThrough(out.columns()), nil
	items := passThrough(out.columns())
	for _, value := range q.Values {
		label, matches, err := a.pivotValue(value, columns)
		if err == nil {
			err = a.countTerms(len(results)+len(templates), value.Pos())
		}
		if err != nil {
			return nil, err
		}
		rows, filtered := countMeasure(), substitution{}
		rows.Aggregate.Filter = matches
		g.node.Measures = append(g.node.Measures, rows)
		for _, m := range templates {
			aggregate, c := *m.Aggregate, new(*m.Column)
			aggregate.Filter = expr.Conjoin(append(expr.Conjuncts(matches), expr.Conjuncts(aggregate.Filter)...))
			g.node.Measures = append(g.node.Measures, Measure{c, &aggregate})
			filtered[m.Column] = c
		}
		// If all the results are numbers or booleans, Spark gives NULL where no row has the value, even for a count.
		plain := !slices.ContainsFunc(results, func(e expr.Expr) bool { return !e.Type().IsNumeric() && e.Type().Kind != types.KindBoolean })
		for i, result := range results {
			c := &expr.Column{Name: label, T: result.Type()}
			if len(results) > 1 {
				c.Name += "_" + s.sparkName(q.Aggregates[i])
				noteRenaming(c, c.Name, label+"_"+s.defaultName(q.Aggregates[i]))
			}
			result = filtered.apply(result)
			if plain {
				result = when(exceeds(rows.Column, 0), result, expr.Null(c.T))
			}
			items = append(items, Named{c, result})
			out = append(out, binding{name: c.Name, column: c})
		}
	}
	if g.windows.scope() != nil {
		return nil, sql.Unsupported(q.Pos(), "a time window in PIVOT", "select it in a subquery first")
	}
	return &relation{node: &Project{Unary{g.node}, items}, scope: out}, nil
}

// pivotValue returns the column name for a pivot value, and the condition that selects its rows.
func (a *analyzer) pivotValue(e sql.Expr, columns []expr.Expr) (label string, matches expr.Expr, err error) {
	if as, ok := e.(*sql.As); ok {
		e, label = as.Expr, as.Names[0]
	}
	parts := []sql.Expr{e}
	if tuple, ok := e.(*sql.Call); ok && tuple.Name == "struct" && len(columns) > 1 {
		parts = tuple.Args
	}
	if len(parts) != len(columns) {
		return "", nil, fault.Invalid(e.Pos(), "PIVOT_VALUE_DATA_TYPE_MISMATCH",
			"this has %s, but FOR has %s", count(len(parts), "value"), count(len(columns), "column")).
			WithHint("give one for each, in brackets")
	}
	var texts []string
	var equalities []expr.Expr
	for i, part := range parts {
		value, err := a.constant(part, "PIVOT", "NON_LITERAL_PIVOT_VALUES")
		if err != nil {
			return "", nil, err
		}
		equal, err := a.functions(part.Pos()).Call("<=>", columns[i], value)
		if err != nil {
			return "", nil, err
		}
		text := literalText(value, a.settings.TimeZone)
		if _, quoted, ok := strings.Cut(text, "'"); ok && value.T.Kind != types.KindString {
			text = strings.TrimSuffix(quoted, "'")
		}
		texts = append(texts, either(value.IsNull(), "null", text))
		equalities = append(equalities, equal)
	}
	return cmp.Or(label, either(len(texts) > 1, "{"+strings.Join(texts, ", ")+"}", texts[0])), expr.Conjoin(equalities), nil
}

// unpivot builds an array with a struct for each output row, and explodes it.
func (a *analyzer) unpivot(q *sql.Unpivot, in *relation) (*relation, error) {
	b, used := a.binder("UNPIVOT", in.scope), columnSet{}
	var rows []expr.Expr
	for _, row := range q.Rows {
		if len(row.Columns) != len(q.Values) {
			return nil, fault.Invalid(row.Columns[0].Pos(), "UNPIVOT_VALUE_SIZE_MISMATCH",
				"this has %s, but UNPIVOT names %s", count(len(row.Columns), "column"), count(len(q.Values), "value")).
				WithHint("give one for each, in brackets")
		}
		values, err := b.bindAll(row.Columns)
		if err != nil {
			return nil, err
		}
		used.add(expr.Columns(values...)...)
		label := cmp.Or(row.Label, strings.Join(collect(row.Columns, b.defaultName), "_"))
		fields := []output{{name: q.Label, value: expr.String(label)}}
		for i, value := range values {
			fields = append(fields, output{name: q.Values[i], value: value})
			if len(rows) > 0 && mixesText(rows[0].Type().Fields[i+1].Type, value.Type()) {
				return nil, unpivotMismatch(q)
			}
		}
		packed, err := b.structOf(fields, q.Pos())
		if err != nil {
			return nil, err
		}
		rows = append(rows, packed)
	}
	all, err := a.functions(q.Pos()).Call("array", rows...)
	if err != nil {
		return nil, unpivotMismatch(q)
	}
	generate := &Generate{Unary: Unary{in.node}, Collection: all, Element: &expr.Column{Name: "row", T: all.Type().Elem}}
	fields, err := structFields(generate.Element, q.Pos())
	items := collect(fields, func(f output) Named { return Named{&expr.Column{Name: f.name, T: f.value.Type()}, f.value} })
	var n Node = extend(generate, items...)
	if !q.IncludeNulls {
		var present expr.Expr = expr.Bool(false)
		for _, item := range items[1:] {
			present = &expr.Or{Left: present, Right: operator("isnotnull", item.Column)}
		}
		n = &Filter{Unary{n}, present}
	}
	kept := keep(in.scope.visible(), func(b binding) bool { return !used[b.column] })
	return &relation{node: n, scope: append(kept, scopeOf(columnsOf(items))...)}, err
}

func unpivotMismatch(q *sql.Unpivot) error {
	return fault.Invalid(q.Pos(), "UNPIVOT_VALUE_DATA_TYPE_MISMATCH", "the columns that UNPIVOT puts together have no common type").
		WithHint("CAST them in a subquery first")
}
