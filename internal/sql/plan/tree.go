package plan

import (
	"slices"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sources"
)

type columnSet map[*expr.Column]bool

func setOf(columns []*expr.Column) columnSet {
	set := make(columnSet, len(columns))
	set.add(columns...)
	return set
}

func (s columnSet) add(columns ...*expr.Column) {
	for _, c := range columns {
		s[c] = true
	}
}

func (s columnSet) has(c *expr.Column) bool { return s[c] }

// covers reports whether e reads only columns of the set.
func (s columnSet) covers(e expr.Expr) bool {
	return !expr.Any(e, func(part expr.Expr) bool { c, ok := part.(*expr.Column); return ok && !s[c] })
}

// touches reports whether e reads some column of the set.
func (s columnSet) touches(e expr.Expr) bool {
	return expr.Any(e, func(part expr.Expr) bool { c, ok := part.(*expr.Column); return ok && s[c] })
}

// A substitution says what stands for some columns.
type substitution map[*expr.Column]expr.Expr

func definitions(items []Named) substitution {
	s := make(substitution, len(items))
	for _, item := range items {
		s[item.Column] = item.Expr
	}
	return s
}

func (s substitution) apply(e expr.Expr) expr.Expr {
	return expr.Replace(e, func(part expr.Expr) expr.Expr {
		c, _ := part.(*expr.Column)
		return s[c]
	})
}

// size counts the nodes of e.
func size(e expr.Expr) int {
	n := 0
	expr.Any(e, func(expr.Expr) bool { n++; return false })
	return n
}

func (n Named) passesThrough() bool { return n.Expr == expr.Expr(n.Column) }

func passing(columns []*expr.Column) []Named {
	return collect(columns, func(c *expr.Column) Named { return Named{c, c} })
}

// only returns a node with exactly these of n's columns, in this order.
func only(n Node, columns []*expr.Column) Node {
	if slices.Equal(n.Output(), columns) {
		return n
	}
	return &Project{Unary{n}, passing(columns)}
}

// extend returns n with more columns.
func extend(n Node, items ...Named) *Project {
	return &Project{Unary{n}, append(passing(n.Output()), items...)}
}

// find returns the first node, n or one under it, that passes a test, or nil.
func find(n Node, test func(Node) bool) Node {
	if test(n) {
		return n
	}
	for _, input := range n.Inputs() {
		if found := find(input, test); found != nil {
			return found
		}
	}
	return nil
}

// StreamOf returns the place at which a plan reads a source as a stream, if it does.
func StreamOf(n Node, source sources.Source) (at fault.Position, found bool) {
	return scanOf(n, source, true)
}

// ReadsTable reports whether a plan reads a source as a table, and not as a stream.
func ReadsTable(n Node, source sources.Source) bool {
	_, found := scanOf(n, source, false)
	return found
}

// WatermarksStream reports whether a watermark in a plan follows the rows of a source.
func WatermarksStream(n Node, source sources.Source) bool {
	return find(n, func(n Node) bool {
		if _, isWatermark := n.(*Watermark); !isWatermark {
			return false
		}
		_, found := scanOf(n, source, true)
		return found
	}) != nil
}

func scanOf(n Node, source sources.Source, streaming bool) (at fault.Position, found bool) {
	scan, found := find(n, func(n Node) bool {
		scan, ok := n.(*Scan)
		return ok && scan.Streaming == streaming && scan.Source == source
	}).(*Scan)
	if found {
		at = scan.Position
	}
	return at, found
}

func is[T any](value any) bool {
	_, ok := value.(T)
	return ok
}

func (u *Unary) inputSlot() *Node { return &u.Input }

// replaceInputs sets each input of n to f of it.
func replaceInputs(n Node, f func(Node) Node) {
	switch n := n.(type) {
	case *Join:
		n.Left, n.Right = f(n.Left), f(n.Right)
	case *Union:
		n.Parts = collect(n.Parts, f)
	case interface{ inputSlot() *Node }:
		*n.inputSlot() = f(*n.inputSlot())
	}
}

// rewrite returns a copy of the node n, over the same inputs, with f applied to each of its expressions.
func rewrite(n Node, f func(expr.Expr) expr.Expr) Node {
	optional := func(e expr.Expr) expr.Expr {
		if e == nil {
			return nil
		}
		return f(e)
	}
	named := func(item Named) Named { return Named{item.Column, f(item.Expr)} }
	switch n := n.(type) {
	case *Scan:
		return new(*n)
	case *Range:
		return new(*n)
	case *Watermark:
		return new(*n)
	case *Deduplicate:
		return new(*n)
	case *Process:
		p := *n
		p.Keys, p.Row = collect(p.Keys, named), collect(p.Row, f)
		p.EventTime = optional(p.EventTime)
		return &p
	case *Union:
		return new(*n)
	case *Limit:
		return new(*n)
	case *Values:
		return &Values{n.Leaf, collect(n.Rows, func(row []expr.Expr) []expr.Expr { return collect(row, f) })}
	case *Project:
		return &Project{n.Unary, collect(n.Items, named)}
	case *Filter:
		return &Filter{n.Unary, f(n.Condition)}
	case *Window:
		w := *n
		w.Time = f(w.Time)
		return &w
	case *Generate:
		g := *n
		g.Collection = f(g.Collection)
		return &g
	case *Over:
		return n.rewritten(f)
	case *Observe:
		return n.rewritten(f)
	case *Sort:
		s := *n
		s.Keys = collect(s.Keys, func(key SortKey) SortKey { key.Expr = f(key.Expr); return key })
		return &s
	case *Join:
		j := *n
		j.Keys = collect(j.Keys, func(key JoinKey) JoinKey { return JoinKey{f(key.Left), f(key.Right), key.NullSafe} })
		j.Condition = optional(j.Condition)
		return &j
	case *Aggregate:
		a := *n
		if a.Window != nil {
			a.Window = new(*a.Window)
			a.Window.Time = f(a.Window.Time)
		}
		if s := a.Session; s != nil {
			a.Session = &SessionWindow{s.Column, f(s.Time), f(s.End)}
		}
		a.Keys = collect(a.Keys, named)
		a.Measures = collect(a.Measures, func(m Measure) Measure {
			m.Aggregate = new(*m.Aggregate)
			m.Aggregate.Args, m.Aggregate.Filter = collect(m.Aggregate.Args, f), optional(m.Aggregate.Filter)
			return m
		})
		return &a
	}
	panic("plan: a node that rewrite does not know")
}

// reads returns the columns that the expressions of n read.
func reads(n Node) []*expr.Column {
	var exprs []expr.Expr
	rewrite(n, func(e expr.Expr) expr.Expr { exprs = append(exprs, e); return e })
	return expr.Columns(exprs...)
}

// AnyExpr reports whether a test holds for an expression of n itself, or for any part of one.
func AnyExpr(n Node, test func(expr.Expr) bool) (found bool) {
	rewrite(n, func(e expr.Expr) expr.Expr {
		found = found || expr.Any(e, test)
		return e
	})
	return found
}

// IsVolatile reports whether n itself draws random values.
func IsVolatile(n Node) bool {
	return AnyExpr(n, func(e expr.Expr) bool {
		call, ok := e.(*expr.Call)
		return ok && call.Volatile
	})
}

// CountsAcrossBatches reports whether a limit applies to all of a stream's
// micro-batches together. Over an aggregation in complete mode, each stands alone.
func (l *Limit) CountsAcrossBatches(mode sinks.Mode) bool {
	return IsStreaming(l) && (mode != sinks.Complete || find(l, aggregatesStream) == nil)
}
