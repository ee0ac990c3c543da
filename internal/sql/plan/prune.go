package plan

import (
	"slices"

	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// pruneExactly returns a plan that gives these of n's columns, in this order, and computes no others.
func pruneExactly(n Node, columns []*expr.Column) Node {
	n = prune(n, setOf(columns))
	if p, ok := n.(*Project); ok {
		defined := definitions(p.Items)
		p.Items = collect(columns, func(c *expr.Column) Named { return Named{c, defined[c]} })
		return p
	}
	return only(n, columns)
}

// prune returns a plan that gives the needed columns of n, in any order, and no others.
// Where a node has to give more, a projection of plain columns right above it drops them.
func prune(n Node, needed columnSet) Node {
	n = pruneWithin(n, needed)
	return only(n, keep(n.Output(), needed.has))
}

func pruneWithin(n Node, needed columnSet) Node {
	wanted := columnSet{} // of the inputs
	switch n := n.(type) {
	case *Scan:
		n.Columns, n.Fields = neededOf(n.Columns, n.Columns, needed), neededOf(n.Fields, n.Columns, needed)
	case *Values:
		n.Rows = collect(n.Rows, func(row []expr.Expr) []expr.Expr { return neededOf(row, n.Columns, needed) })
		n.Columns = keep(n.Columns, needed.has)
	case *Range:
		n.Columns = keep(n.Columns, needed.has)
	case *Union:
		replaceInputs(n, func(part Node) Node { return pruneExactly(part, neededOf(part.Output(), n.Columns, needed)) })
		n.Columns = keep(n.Columns, needed.has)
		return n
	case *Project:
		return pruneProject(n, needed)
	case *Aggregate:
		n.Measures = keep(n.Measures, func(m Measure) bool { return needed[m.Column] })
		n.Input = prune(n.Input, setOf(slices.Concat(reads(n), LateColumns(n))))
		return n
	case *Over:
		n.Calls = keep(n.Calls, func(call OverCall) bool { return needed[call.Column] })
		if len(n.Calls) == 0 {
			return pruneWithin(n.Input, needed)
		}
	case *Process:
		n.Input = prune(n.Input, setOf(slices.Concat(reads(n), LateColumns(n))))
		return n
	case *Generate:
		if !needed[n.Index] {
			n.Index = nil
		}
	case *Watermark:
		wanted.add(n.Column)
	case *Deduplicate:
		wanted.add(n.Keys...)
		if n.WithinWatermark {
			wanted.add(eventTimes(n.Output())...)
		}
	}
	if len(n.Inputs()) > 0 {
		wanted.add(slices.Concat(reads(n), LateColumns(n))...)
		wanted.add(keep(n.Output(), needed.has)...)
		replaceInputs(n, func(input Node) Node { return prune(input, wanted) })
	}
	return n
}

func pruneProject(p *Project, needed columnSet) Node {
	p.Items = keep(p.Items, func(item Named) bool { return needed[item.Column] })
	if !slices.ContainsFunc(p.Items, func(item Named) bool { return !item.passesThrough() }) {
		return pruneWithin(p.Input, setOf(p.Output()))
	}
	read := setOf(reads(p))
	switch p.Input = pruneWithin(p.Input, read); p.Input.(type) {
	case *Filter, *Join, *Watermark, *Window, *Generate:
		// These gather each column that they give, unless a projection of plain columns tells them otherwise.
		p.Input = only(p.Input, keep(p.Input.Output(), read.has))
	}
	return p
}

// neededOf returns the items that stand where columns has a needed one.
func neededOf[T any](items []T, columns []*expr.Column, needed columnSet) []T {
	var kept []T
	for i, c := range columns {
		if needed[c] {
			kept = append(kept, items[i])
		}
	}
	return kept
}
