package plan

import (
	"fmt"
)

// A Range counts up or down from Start to End, which is excluded. It has one column, or none if that has been pruned.
type Range struct {
	Leaf
	Start, End, Step int64
}

func (r *Range) explain(p printer) string {
	return fmt.Sprintf("Range from %d to %d by %d: %s", r.Start, r.End, r.Step, p.columns(r.Columns))
}

func (r *Range) pruneColumns(needed columnSet) Node {
	r.Columns = keep(r.Columns, needed.has)
	return r
}
