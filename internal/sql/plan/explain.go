package plan

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/sinks"
)

// Explain prints a plan as an indented tree, with the result on top. Under each
// step that keeps state between micro-batches it says when that state expires.
// Different columns of one name are told apart as k, k#2 and so on. Times are in UTC.
func Explain(n Node, mode sinks.Mode) string {
	p := newPrinter(n, mode)
	var text strings.Builder
	var write func(n Node, indent string)
	write = func(n Node, indent string) {
		text.WriteString(indent + p.node(n) + "\n")
		if state := p.state(n).text; state != "" {
			text.WriteString(indent + "| state: " + state + "\n")
		}
		for _, input := range n.Inputs() {
			write(input, indent+"  ")
		}
	}
	write(n, "")
	return text.String()
}

type printer struct {
	mode  sinks.Mode
	names map[*expr.Column]string
	uses  map[string]int
}

func newPrinter(n Node, mode sinks.Mode) printer {
	p := printer{mode: mode, names: map[*expr.Column]string{}, uses: map[string]int{}}
	p.nameColumns(n)
	return p
}

// nameColumns numbers the columns in the order in which rows meet them.
func (p printer) nameColumns(n Node) {
	for _, input := range n.Inputs() {
		p.nameColumns(input)
	}
	// A copy that takes its original's place, as a watermark's or a union's column does, keeps the label.
	output, heirs := n.Output(), map[*expr.Column]*expr.Column{}
	switch n := n.(type) {
	case *Project:
		for _, item := range n.Items {
			if c, ok := item.Expr.(*expr.Column); ok && !slices.Contains(output, c) {
				heirs[item.Column] = c
			}
		}
	case *Union:
		for i, c := range n.Parts[0].Output() {
			heirs[output[i]] = c
		}
	}
	for _, c := range output {
		switch original := heirs[c]; {
		case p.names[c] != "":
		case original != nil && original.Name == c.Name:
			p.names[c] = p.names[original]
		default:
			p.uses[c.Name]++
			p.names[c] = c.Name
			if p.uses[c.Name] > 1 {
				p.names[c] += fmt.Sprint("#", p.uses[c.Name])
			}
		}
	}
}

func (p printer) node(n Node) string {
	switch n := n.(type) {
	case *Scan:
		if n.Streaming {
			return "Stream " + n.Description.Name + ": " + p.columns(n.Columns)
		}
		return "Scan " + n.Description.Name + ": " + p.columns(n.Columns)
	case *Values:
		return "Values, " + count(len(n.Rows), "row") + ": " + p.columns(n.Columns)
	case *Range:
		return fmt.Sprintf("Range from %d to %d by %d: %s", n.Start, n.End, n.Step, p.columns(n.Columns))
	case *Project:
		return "Project " + columnList(collect(n.Items, p.named))
	case *Filter:
		return "Filter " + p.top(n.Condition)
	case *Watermark:
		return fmt.Sprintf("Watermark %d on %s, delay %s", n.Clause, p.names[n.Column], durationText(n.Column.EventTime.Delay))
	case *Window:
		return "Window " + p.window(&n.TimeWindow)
	case *Aggregate:
		return p.aggregate(n)
	case *Deduplicate:
		if n.WithinWatermark {
			return "Deduplicate within the watermark on " + p.columns(n.Keys)
		}
		return "Deduplicate on " + p.columns(n.Keys)
	case *Generate:
		text := "Generate " + p.columns(n.Output()[len(n.Input.Output()):]) + " from " + p.top(n.Collection)
		if n.Outer {
			return text + ", outer"
		}
		return text
	case *Join:
		return p.join(n)
	case *Process:
		return n.Step.Name + " by " + columnList(collect(n.Keys, p.named)) + ": " + p.columns(n.Columns)
	case *Union:
		return "Union " + p.columns(n.Columns)
	case *Over:
		return p.over(n)
	case *Observe:
		return p.observe(n)
	case *Sort:
		return "Sort by " + columnList(collect(n.Keys, p.sortKey))
	case *Limit:
		text := "Limit all"
		if n.Count >= 0 {
			text = fmt.Sprint("Limit ", n.Count)
		}
		if n.Offset > 0 {
			text += fmt.Sprint(" after ", n.Offset)
		}
		return text
	}
	return fmt.Sprintf("%T", n)
}

func columnList(items []string) string {
	if len(items) == 0 {
		return "no columns"
	}
	return strings.Join(items, ", ")
}

func (p printer) columns(columns []*expr.Column) string {
	return columnList(collect(columns, func(c *expr.Column) string { return p.names[c] }))
}

func (p printer) named(item Named) string { return p.as(p.expr(item.Expr), item.Column) }

// as adds a column's name to its definition, unless that would repeat it.
func (p printer) as(definition string, c *expr.Column) string {
	if definition == p.names[c] {
		return definition
	}
	return definition + " AS " + p.names[c]
}

func (p printer) window(w *TimeWindow) string {
	args := []string{p.top(w.Time), durationText(w.Size)}
	if w.Slide != w.Size {
		args = append(args, "every "+durationText(w.Slide))
	}
	if w.Offset != 0 {
		args = append(args, "offset "+durationText(w.Offset))
	}
	return p.as(callText("window", args), w.Column)
}

func (p printer) aggregate(a *Aggregate) string {
	var keys []string
	if a.Window != nil {
		keys = append(keys, p.window(a.Window))
	}
	if s := a.Session; s != nil {
		keys = append(keys, p.as("session from "+p.top(s.Time)+" to "+p.top(s.End), s.Column))
	}
	text := "Aggregate"
	keys = append(keys, collect(a.Keys, p.named)...)
	if len(keys) > 0 {
		text += " by " + columnList(keys)
	}
	if len(a.Measures) > 0 {
		text += ": " + columnList(collect(a.Measures, p.measure))
	}
	return text
}

func (p printer) measure(m Measure) string {
	args := strings.Join(collect(m.Aggregate.Args, p.top), ", ")
	switch {
	case m.Aggregate.Distinct:
		args = "DISTINCT " + args
	case args == "":
		args = "1"
	}
	text := m.Aggregate.Name + "(" + args + ")"
	if m.Aggregate.Filter != nil {
		text += " FILTER (WHERE " + p.expr(m.Aggregate.Filter) + ")"
	}
	return p.as(text, m.Column)
}

func (p printer) join(j *Join) string {
	text := "Join " + j.Kind.String()
	if len(j.Keys) > 0 {
		text += " on " + columnList(collect(j.Keys, func(key JoinKey) string {
			if key.NullSafe {
				return p.expr(key.Left) + " <=> " + p.expr(key.Right)
			}
			return p.expr(key.Left) + " = " + p.expr(key.Right)
		}))
	}
	if j.Condition != nil {
		text += " where " + p.top(j.Condition)
	}
	return text
}

func (p printer) sortKey(key SortKey) string {
	text := p.top(key.Expr)
	if key.Descending {
		text += " DESC"
	}
	switch {
	case key.NullsFirst && key.Descending:
		text += " NULLS FIRST"
	case !key.NullsFirst && !key.Descending:
		text += " NULLS LAST"
	}
	return text
}

// top writes an expression that stands alone, and so needs no brackets around it or its conjuncts.
func (p printer) top(e expr.Expr) string {
	conjuncts := expr.Conjuncts(e)
	return strings.Join(collect(conjuncts, func(e expr.Expr) string {
		text := p.expr(e)
		call, isCall := e.(*expr.Call)
		if isCall && call.Name != "field" && strings.HasPrefix(text, "(") || is[*expr.Or](e) && len(conjuncts) == 1 {
			return text[1 : len(text)-1]
		}
		return text
	}), " AND ")
}

func (p printer) expr(e expr.Expr) string {
	args := collect(expr.Children(e), p.expr)
	switch e := e.(type) {
	case *expr.Column:
		return p.names[e]
	case *expr.Literal:
		return explainLiteral(e)
	case *expr.And:
		return callText("and", args)
	case *expr.Or:
		return callText("or", args)
	case *expr.Variable:
		return e.Name
	case *expr.Lambda:
		return "(" + strings.Join(collect(e.Params, func(v *expr.Variable) string { return v.Name }), ", ") + ") -> " + args[0]
	case *expr.Coalesce:
		return callText("coalesce", args)
	case *expr.Case:
		text, n := "CASE", len(e.When)
		for i := range n {
			text += " WHEN " + args[i] + " THEN " + args[n+i]
		}
		return text + " ELSE " + args[2*n] + " END"
	case *expr.Call:
		if e.Name == "cast" || e.Name == "try_cast" {
			return fmt.Sprintf("%s(%s AS %s)", strings.ToUpper(e.Name), args[0], e.T)
		}
		if i, err := strconv.Atoi(e.Detail); err == nil && e.Name == "field" && i < len(e.Args[0].Type().Fields) {
			return args[0] + "." + e.Args[0].Type().Fields[i].Name
		}
		if e.Name == "in" && len(args) == 1 { // a list of constants is part of the kernel
			args = append(args, e.Detail)
		}
		return callText(e.Name, args)
	}
	return "current_timestamp()"
}

func explainLiteral(l *expr.Literal) string {
	text := spellLiteral(l, time.UTC)
	if l.T.Kind == types.KindString && !l.IsNull() {
		return "'" + strings.NewReplacer(`\`, `\\`, "'", `\'`, "\n", `\n`).Replace(text) + "'"
	}
	return text
}

// durationText words a number of microseconds in the largest unit that divides it.
func durationText(micros int64) string {
	if micros > 1e6 && micros%1e6 != 0 {
		return strconv.FormatFloat(float64(micros)/1e6, 'f', -1, 64) + " seconds"
	}
	amount, unit := micros, "microsecond"
	for _, larger := range []struct {
		factor int64
		unit   string
	}{{1000, "millisecond"}, {1000, "second"}, {60, "minute"}, {60, "hour"}, {24, "day"}} {
		if amount%larger.factor != 0 || amount == 0 && unit == "second" {
			break
		}
		amount, unit = amount/larger.factor, larger.unit
	}
	return count(amount, unit)
}
