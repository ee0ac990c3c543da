package physical

import (
	"slices"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
)

// An Order says what defines the order of a node's rows within a micro-batch. Deduplication, first, collect_list,
// LIMIT and users' state functions depend on it, and must give the same result with any number of workers.
//
// Order costs nothing until an operator needs it. Rows leave a source ByArrival. Before they cross an exchange, a Sequence
// node writes their split and position into a column, and the exchange merges on that. Aggregations and stream joins
// give rows in no order. If one is required of them, it is that of the rows' values, and is applied within each key.
type Order struct {
	Kind OrderKind
	// Columns is the sequence column for BySequence, and the columns to compare for ByValue. Nodes carry these along.
	Columns []*expr.Column
	// HasTies means that rows with one sequence number have been multiplied, as by explode.
	// Their order is known only while they stay in one partition.
	HasTies bool
	// IsPartial means that a join with an unordered table has given the matches of each row in no particular order.
	// That happens only where no order is required. A sort must then not rely on this order to break ties.
	IsPartial bool
}

// An OrderKind is a way to define the order of rows.
type OrderKind uint8

const (
	// Unordered rows come as the workers happen to run.
	Unordered OrderKind = iota
	// ByArrival rows come in order, either in a single partition or one split at a time on each worker.
	ByArrival
	// BySequence rows have a sequence column, in which each partition ascends.
	BySequence
	// ByValue rows come in any order, and count as if they were sorted by some columns.
	ByValue
)

// multiplied returns the order after an operator that may give several rows for one. TieBreakers tell those rows apart.
func (o Order) multiplied(tieBreakers ...*expr.Column) Order {
	switch o.Kind {
	case BySequence:
		o.HasTies = true
	case ByValue:
		o.Columns = slices.Concat(o.Columns, tieBreakers)
	}
	return o
}

func (o Order) describe(n plan.Notation) string {
	switch o.Kind {
	case ByArrival:
		return "ordered by arrival"
	case BySequence:
		return "ordered by " + n.Columns(o.Columns)
	case ByValue:
		return "ordered by the values of " + n.Columns(o.Columns)
	}
	return "unordered"
}

// ascending returns sort keys for some columns of a node.
func ascending(in Node, columns []*expr.Column) []arrowexec.SortKey {
	return mapped(indexesIn(in.Props().Columns, columns), func(at int) arrowexec.SortKey {
		return arrowexec.SortKey{Column: at, NullsFirst: true}
	})
}

// gather brings all rows to one worker, in their order if they have one.
func (p *planner) gather(in Node) Node {
	props := in.Props()
	switch {
	case props.Order.Kind == ByValue:
		return p.sort(in, nil, 0)
	case props.Partitioning == Single:
		return in
	case props.Order.Kind == Unordered:
		return p.exchange(in, nil)
	case p.Workers == 1:
		gathered := p.exchange(in, nil)
		gathered.Order = props.Order
		return gathered
	}
	merged := p.merge(p.sequenced(in), nil)
	merged.Order = Order{Kind: ByArrival}
	return p.pick(merged, props.Columns)
}

// A keyOrder asks for the rows of each key to reach one worker, in order.
type keyOrder struct {
	// partitionBy are the columns that choose the worker. Without any, one worker gets all rows.
	partitionBy []*expr.Column
	// keys is the number of leading columns that make up the key.
	keys int
	// firstOnly means that rows other than the first of each key may be left out.
	firstOnly bool
	// keepOrder means that the order of all rows must still be known afterwards, and not only that within each key.
	keepOrder bool
}

// orderByKey plans a keyOrder over an input that has an order. The result may have further columns after those of the input.
func (p *planner) orderByKey(in Node, wanted keyOrder) Node {
	props := in.Props()
	switch {
	case props.Order.Kind == ByValue:
		return p.sortGroups(p.exchange(in, wanted.partitionBy), wanted)
	case p.Workers == 1, len(wanted.partitionBy) == 0, wanted.keepOrder && props.Order.HasTies:
		return p.gather(in)
	case props.Partitioning == Single && !wanted.keepOrder: // One sender's rows stay in order anyway.
		return p.exchange(in, wanted.partitionBy)
	}
	merged := p.merge(p.sequenced(in), wanted.partitionBy)
	if !wanted.keepOrder {
		merged.Order = Order{}
	}
	return merged
}
