package plan

import (
	"cmp"
	"slices"

	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// KeepLateRows returns an analyzed plan in which each step that may find a row late
// gets a copy of all the row's columns, which LateColumns finds once it is optimized.
// They are copies because a step acts on an event time that it would otherwise not be given.
func KeepLateRows(n Node) Node {
	output := n.Output()
	n = rewrite(n, unchanged[expr.Expr])
	n.replaceInputs(func(input Node) Node {
		input = KeepLateRows(input)
		if !dropsLateRows(n) || !mayBeLate(input) || len(eventTimes(input.Output())) == 0 {
			return input
		}
		return extend(input, collect(withoutHidden(input), func(c *expr.Column) Named {
			return Named{&expr.Column{Name: cmp.Or(c.Name, "column"), T: c.T, Late: true}, c}
		})...)
	})
	return only(n, output)
}

// withoutHidden returns the columns of n but for those, such as _metadata, that * leaves out.
func withoutHidden(n Node) []*expr.Column {
	hidden := columnSet{}
	find(n, func(n Node) bool {
		if scan, ok := n.(*Scan); ok {
			hidden.add(scan.Columns[scan.Description.Schema.NumFields():]...)
		}
		return false
	})
	return keep(n.Output(), func(c *expr.Column) bool { return !hidden[c] })
}

// LateColumns returns the columns that a step is given only for its late rows.
func LateColumns(n Node) (columns []*expr.Column) {
	if !dropsLateRows(n) {
		return nil
	}
	for _, input := range n.Inputs() {
		columns = append(columns, keep(input.Output(), func(c *expr.Column) bool { return c.Late })...)
	}
	return columns
}

// A lateRowDropper is a node that may drop rows whose event time is behind the watermark.
type lateRowDropper interface {
	dropsLateRows() bool
}

func dropsLateRows(n Node) bool {
	dropper, ok := n.(lateRowDropper)
	return ok && dropper.dropsLateRows()
}

// mayBeLate reports whether n gives event times that no step has judged. What a step gives is in time for the next.
func mayBeLate(n Node) bool {
	return isWatermark(n) || is[*Process](n) || !dropsLateRows(n) && slices.ContainsFunc(n.Inputs(), mayBeLate)
}
