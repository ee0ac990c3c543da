package plan

import (
	"cmp"
	"slices"

	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// KeepLateRows rewrites an analyzed plan so that each node which may drop a late row also receives a copy
// of all the row's columns. After optimization, LateColumns finds those copies.
// Copies are needed because a node reacts to any event-time column in its input, so keeping the originals could change the result.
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
	return selectColumns(n, output)
}

// withoutHidden returns the columns of n except those that * leaves out, such as _metadata.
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

// LateColumns returns the input columns that a node receives only so that it can report its late rows.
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

// mayBeLate reports whether n outputs event times that have not yet been checked against the watermark. The output of a
// node that drops late rows is never late for the next one, unless user code has produced it.
func mayBeLate(n Node) bool {
	return isWatermark(n) || is[*Process](n) || !dropsLateRows(n) && slices.ContainsFunc(n.Inputs(), mayBeLate)
}
