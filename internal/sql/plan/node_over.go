package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/arrowexec/over"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/functions"
	"github.com/arrowstream/arrowstream/sinks"
)

// An Over adds to each row the results of window functions that share a partition and an order.
type Over struct {
	Unary
	Partition []expr.Expr
	Order     []SortKey
	Calls     []OverCall
	Position  fault.Position
}

// An OverCall is a window function, its frame, and the column that holds its result.
type OverCall struct {
	functions.Analytic
	Column     *expr.Column
	Start, End FrameBound
}

// A FrameBound is one end of a window frame. It is like over.Bound, but holds expressions in place of column indexes.
type FrameBound struct {
	Kind       over.BoundKind
	Offset     int64
	Key, Limit expr.Expr
}

// Output returns the input's columns and then the results.
func (o *Over) Output() []*expr.Column { return slices.Concat(o.Input.Output(), o.results()) }

func (o *Over) results() []*expr.Column {
	return collect(o.Calls, func(call OverCall) *expr.Column { return call.Column })
}

// numbered returns n with an extra column that numbers the rows of each partition from 1.
func numbered(n Node, partition []expr.Expr, order []SortKey, at fault.Position) (*Over, *expr.Column) {
	number := &expr.Column{Name: "row_number", T: types.Int}
	call := OverCall{Analytic: functions.Analytic{Name: "row_number", T: types.Int, Function: over.RowNumber}, Column: number}
	return &Over{Unary{n}, partition, order, []OverCall{call}, at}, number
}

// absorbs reports whether o can also compute the calls of next, which would otherwise be a separate node above it.
func (o *Over) absorbs(next *Over) bool {
	sameKey := func(a, b SortKey) bool {
		return a.Descending == b.Descending && a.NullsFirst == b.NullsFirst && expr.Equal(a.Expr, b.Expr)
	}
	return slices.EqualFunc(o.Partition, next.Partition, expr.Equal) && slices.EqualFunc(o.Order, next.Order, sameKey) &&
		!slices.ContainsFunc(reads(next), setOf(o.results()).has)
}

func (o *Over) rewrite(r rewriter) {
	o.Partition = r.exprs(o.Partition)
	o.Order = collect(o.Order, r.sortKey)
	o.Calls = collect(o.Calls, func(call OverCall) OverCall {
		call.Column = r.column(call.Column)
		call.Args = r.exprs(call.Args)
		for _, bound := range []*FrameBound{&call.Start, &call.End} {
			if bound.Kind == over.ByValue {
				bound.Key, bound.Limit = r.expr(bound.Key), r.expr(bound.Limit)
			}
		}
		return call
	})
}

func (o *Over) explain(p printer) string {
	text := "Over"
	if len(o.Partition) > 0 {
		text += " each " + columnList(collect(o.Partition, p.top))
	}
	if len(o.Order) > 0 {
		text += " by " + columnList(collect(o.Order, p.sortKey))
	}
	return text + ": " + columnList(collect(o.Calls, func(call OverCall) string {
		text := call.Name + "(" + strings.Join(collect(call.Args, p.top), ", ") + ")"
		return p.as(text+p.bound(" from ", call.Start)+p.bound(" to ", call.End), call.Column)
	}))
}

func (p printer) bound(word string, b FrameBound) string {
	switch b.Kind {
	case over.ByRows:
		return fmt.Sprintf("%srow %+d", word, b.Offset)
	case over.ByPeers:
		return word + "peers"
	case over.ByValue:
		return word + p.expr(b.Limit)
	}
	return ""
}

func (o *Over) checkStream(sinks.Mode) error {
	return fault.Invalid(o.Position, "NON_TIME_WINDOW_NOT_SUPPORTED_IN_STREAMING",
		"a stream never ends, so %s cannot see all the rows of its window", o.Calls[0].Name).
		WithHint("aggregate with GROUP BY window(time, length) instead of OVER")
}

// pruneColumns drops the unused calls, and the whole node if none remains.
func (o *Over) pruneColumns(needed columnSet) Node {
	o.Calls = keep(o.Calls, func(call OverCall) bool { return needed[call.Column] })
	if len(o.Calls) == 0 {
		return pruneWithin(o.Input, needed)
	}
	return pruneInputs(o, needed)
}

func (o *Over) decorrelate(d *decorrelator) (Node, []expr.Expr) {
	pulled, keys, conditions := pullThroughKeyed(d, o)
	pulled.Partition = append(pulled.Partition, asExprs(keys)...)
	return pulled, conditions
}
