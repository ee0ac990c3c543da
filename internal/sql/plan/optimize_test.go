package plan

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/sinks"
)

// TestOptimizeKeepsRows runs random queries a row at a time, as analyzed and as optimized.
// Each division in them is guarded, so neither plan may fail.
func TestOptimizeKeepsRows(t *testing.T) {
	c := catalog{"t": &sql.Source{Source: table{name: "t", columns: "a INT, b INT, ts TIMESTAMP"}}}
	for seed := range uint64(800) {
		script := generator{rand.New(rand.NewPCG(seed, 0))}.query(3)
		statements, err := sql.Parse("", script, nil)
		if err != nil {
			t.Fatalf("%s\n%v", script, err)
		}
		n, err := Analyze(t.Context(), statements[0].(*sql.Select).Query, c, ansi)
		if err != nil {
			t.Fatalf("%s\n%v", script, err)
		}
		optimized, run := optimize(t, n), interpreter{t, script}
		if want, got := run.texts(n), run.texts(optimized); !slices.Equal(got, want) {
			t.Fatalf("%s\n%sgot  %v\nwant %v", script, Explain(optimized, sinks.Append), got, want)
		}
	}
}

// A generator writes queries whose columns are the integers a and b.
type generator struct{ *rand.Rand }

func (g generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g generator) query(depth int) string {
	if depth == 0 {
		return "SELECT a, b FROM " + g.pick("t", "STREAM(t)", "STREAM(t) WATERMARK ts DELAY OF INTERVAL 1 SECOND")
	}
	input := func() string { return "(" + g.query(g.IntN(depth)) + ")" }
	one, both := []string{"l.a", "l.b"}, []string{"l.a", "l.b", "r.a", "r.b"}
	block := func(columns []string, from string) string {
		return fmt.Sprintf("SELECT %s%s AS a, %s AS b FROM %s WHERE %s",
			g.pick("", "", "DISTINCT "), g.value(columns), g.value(columns), from, g.pick("true", g.condition(columns, 2)))
	}
	on := " r ON " + g.pick("l.a = r.a AND ", "r.b <=> l.a AND ", "") + g.condition(both, 1)
	static := "(SELECT a, b FROM t) r WHERE " + g.pick("r.a = l.a", "r.b <=> l.b + 1", "true")
	switch g.IntN(10) {
	case 6:
		return "(SELECT a, b FROM t WHERE " + g.condition([]string{"a", "b"}, 1) + ") " +
			g.pick("INTERSECT", "EXCEPT") + g.pick("", " ALL") + " SELECT b, a FROM t"
	case 7:
		return block(one, "(SELECT a, count(*) OVER (PARTITION BY "+g.pick("a", "b")+") AS b FROM "+input()+") l")
	case 8:
		return block(one, "(SELECT a, b FROM "+input()+" GROUP BY "+g.pick("ROLLUP", "CUBE")+" (a, b)) l")
	case 9:
		test := g.pick("EXISTS (SELECT 1", "l.b IN (SELECT r.b", "l.b = (SELECT count(r.b)")
		return "SELECT a, b FROM " + input() + " l WHERE " + g.condition(one, 0) + g.pick(" AND ", " OR ") +
			g.pick("", "NOT ") + test + " FROM " + static + ")"
	case 0:
		return input() + " UNION ALL " + input()
	case 1:
		return block(one, input()+" l")
	case 2:
		return block(one, input()+" l "+g.pick("SEMI", "ANTI")+" JOIN "+input()+on)
	}
	return block(both, input()+" l "+g.pick("INNER", "LEFT", "RIGHT", "FULL")+" JOIN "+input()+on)
}

func (g generator) value(columns []string) string {
	x, y := g.pick(columns...), g.pick(columns...)
	return g.pick(x, x, x, "1", x+" + "+y, "coalesce("+x+", 0)", "if("+x+" > 1, NULL, "+y+")")
}

func (g generator) condition(columns []string, depth int) string {
	x, y := g.pick(columns...), g.value(columns)
	if depth == 0 || g.IntN(3) == 0 {
		return g.pick(x+g.pick(" = ", " < ", " >= ", " != ", " <=> ")+y, x+" > 0", x+" IS NULL", x+" IS NOT NULL", x+" IN (0, 2)",
			"("+x+" != 0 AND 2 / "+x+" > 1)", g.pick("true", "false", "1 = NULL"))
	}
	p, q, r := g.condition(columns, depth-1), g.condition(columns, depth-1), g.condition(columns, depth-1)
	return "(" + g.pick(p+" AND "+q, p+" AND "+q, p+" OR "+q, "NOT "+p, p+" AND "+q+" OR "+r+" AND "+p) + ")"
}

// An interpreter runs a plan in the plainest way. A row gives each column a constant.
type interpreter struct {
	t      *testing.T
	script string
}

func (in interpreter) texts(n Node) []string {
	return slices.Sorted(slices.Values(collect(in.rows(n), func(row substitution) string { return rowText(row, n.Output()) })))
}

func rowText(row substitution, columns []*expr.Column) string {
	return strings.Join(collect(columns, func(c *expr.Column) string { return explainLiteral(row[c].(*expr.Literal)) }), " ")
}

func (in interpreter) eval(e expr.Expr, row substitution) *expr.Literal {
	value, err := expr.Evaluate(row.apply(e))
	if err != nil {
		in.t.Fatalf("%s\n%v", in.script, err)
	}
	return value
}

func (in interpreter) project(items []Named, rows []substitution) []substitution {
	return collect(rows, func(row substitution) substitution {
		return definitions(collect(items, func(item Named) Named { return Named{item.Column, in.eval(item.Expr, row)} }))
	})
}

func (in interpreter) rows(n Node) (rows []substitution) {
	switch n := n.(type) {
	case *Scan:
		null, number := expr.Null(types.Int), func(n int32) expr.Expr { return expr.Fixed(types.Int, n) }
		for _, values := range [][]expr.Expr{{number(0), number(1)}, {number(1), number(1)}, {number(2), null}, {null, number(0)}} {
			values = append(values, expr.Null(types.Timestamp))
			row := substitution{}
			for i, c := range n.Columns {
				row[c] = values[n.Fields[i]]
			}
			rows = append(rows, row)
		}
	case *Watermark:
		return in.rows(n.Input)
	case *Project:
		return in.project(n.Items, in.rows(n.Input))
	case *Filter:
		return keep(in.rows(n.Input), func(row substitution) bool { return in.eval(n.Condition, row).IsTrue() })
	case *Aggregate:
		return in.aggregate(n)
	case *Over:
		return in.over(n)
	case *Generate:
		for _, row := range in.rows(n.Input) {
			offsets, elements := column.Elements(in.eval(n.Collection, row).Value)
			for i := offsets[0]; i < offsets[1]; i++ {
				row = maps.Clone(row)
				row[n.Element] = &expr.Literal{T: n.Element.T, Value: kernels.Take(column.Heap(), elements, []int32{i})}
				rows = append(rows, row)
			}
		}
	case *Union:
		for _, part := range n.Parts {
			items := passThrough(part.Output())
			for i := range items {
				items[i].Column = n.Columns[i]
			}
			rows = append(rows, in.project(items, in.rows(part))...)
		}
	case *Join:
		return in.join(n)
	default:
		in.t.Fatalf("cannot run a %T", n)
	}
	return rows
}

func (in interpreter) join(j *Join) (rows []substitution) {
	conjuncts := collect(j.Keys, func(key JoinKey) expr.Expr {
		return operator(map[bool]string{false: "=", true: "<=>"}[key.NullSafe], key.Left, key.Right)
	})
	condition := expr.Conjoin(slices.Concat([]expr.Expr{expr.Bool(true)}, conjuncts, expr.Conjuncts(j.Condition)))
	pair := func(left, right substitution) substitution {
		row := definitions(collect(j.Output(), func(c *expr.Column) Named { return Named{c, expr.Null(c.T)} }))
		maps.Copy(row, left)
		maps.Copy(row, right)
		return row
	}
	rights := in.rows(j.Right)
	rightMatched := make([]bool, len(rights))
	for _, left := range in.rows(j.Left) {
		matched := false
		for i, right := range rights {
			if row := pair(left, right); in.eval(condition, row).IsTrue() {
				matched, rightMatched[i] = true, true
				if !j.onlyFilters() {
					rows = append(rows, row)
				}
			}
		}
		if matched && j.Kind == LeftSemi || !matched && (j.Kind == LeftOuter || j.Kind == FullOuter || j.Kind == LeftAnti) {
			rows = append(rows, pair(left, nil))
		}
	}
	for i, right := range rights {
		if !rightMatched[i] && (j.Kind == RightOuter || j.Kind == FullOuter) {
			rows = append(rows, pair(nil, right))
		}
	}
	return rows
}

// aggregate takes every measure for a count.
func (in interpreter) aggregate(a *Aggregate) (rows []substitution) {
	groups := map[string][]substitution{}
	if len(a.Keys) == 0 {
		groups[""] = nil
	}
	for _, row := range in.rows(a.Input) {
		key := rowText(in.project(a.Keys, []substitution{row})[0], columnsOf(a.Keys))
		groups[key] = append(groups[key], row)
	}
	for _, group := range groups {
		row := in.project(a.Keys, append(group, nil)[:1])[0]
		for _, m := range a.Measures {
			counted := keep(group, func(row substitution) bool {
				return len(m.Aggregate.Args) == 0 || !in.eval(m.Aggregate.Args[0], row).IsNull()
			})
			row[m.Column] = expr.Fixed(types.Long, int64(len(counted)))
		}
		rows = append(rows, row)
	}
	return rows
}

// over knows row_number, and a count of the whole partition.
func (in interpreter) over(o *Over) []substitution {
	key := func(row substitution) string {
		return fmt.Sprint(collect(o.Partition, func(e expr.Expr) string { return explainLiteral(in.eval(e, row)) }))
	}
	rows, sizes, seen := in.rows(o.Input), map[string]int64{}, map[string]int32{}
	for _, row := range rows {
		sizes[key(row)]++
	}
	for _, row := range rows {
		seen[key(row)]++
		for _, call := range o.Calls {
			row[call.Column] = either(call.Name == "count", expr.Fixed(types.Long, sizes[key(row)]), expr.Fixed(types.Int, seen[key(row)]))
		}
	}
	return rows
}
