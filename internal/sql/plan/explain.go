package plan

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/sinks"
)

// Explain prints a plan as an indented tree, with the root on top. Under each node that keeps state between micro-batches, it says
// when that state expires. Different columns with the same name are printed as k, k#2 and so on. Times are in UTC.
func Explain(n Node, mode sinks.Mode) string {
	p := newPrinter(n, mode)
	var text strings.Builder
	var write func(n Node, indent string)
	write = func(n Node, indent string) {
		text.WriteString(indent + n.explain(p) + "\n")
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

// ExplainNodes visits each node of a plan after its inputs. It passes the node's line of Explain, split into the first word and the rest.
func ExplainNodes(root Node, mode sinks.Mode, visit func(n Node, name, detail string)) {
	p := newPrinter(root, mode)
	walk(root, func(n Node) {
		name, detail := p.summary(n)
		visit(n, name, detail)
	})
}

// A printer formats the nodes and expressions of one plan.
type printer struct {
	mode sinks.Mode
	// names holds the label of each column, and uses counts the labels that have been made from each name.
	names map[*expr.Column]string
	uses  map[string]int
}

func newPrinter(n Node, mode sinks.Mode) printer {
	p := printer{mode: mode, names: map[*expr.Column]string{}, uses: map[string]int{}}
	walk(n, p.nameColumns)
	return p
}

// summary splits a node's line into the name of its kind and the details.
func (p printer) summary(n Node) (name, detail string) {
	name, detail, _ = strings.Cut(n.explain(p), " ")
	return strings.TrimRight(name, ":,"), detail
}

// A columnCopier is a node that outputs new columns in place of input columns with the same values.
// Explain prints such a copy under the label of its original, unless it has been renamed.
type columnCopier interface {
	// originals maps each copy to the input column that it replaces.
	originals() map[*expr.Column]*expr.Column
}

// nameColumns labels the columns that n produces. The inputs of n have been labelled already.
func (p printer) nameColumns(n Node) {
	var originals map[*expr.Column]*expr.Column
	if copier, ok := n.(columnCopier); ok {
		originals = copier.originals()
	}
	for _, c := range n.Output() {
		switch original := originals[c]; {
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

// as appends AS and a column's name to its definition, unless the two are the same.
func (p printer) as(definition string, c *expr.Column) string {
	if definition == p.names[c] {
		return definition
	}
	return definition + " AS " + p.names[c]
}

// top formats a whole expression, leaving out the parentheses around it and around its conjuncts.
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
	text := literalText(l, time.UTC)
	if l.T.Kind == types.KindString && !l.IsNull() {
		return "'" + strings.NewReplacer(`\`, `\\`, "'", `\'`, "\n", `\n`).Replace(text) + "'"
	}
	return text
}

// durationText formats a number of microseconds in the largest unit that divides it evenly.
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
