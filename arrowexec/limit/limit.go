// Package limit holds the operators of LIMIT and OFFSET.
package limit

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/dense"
	"github.com/arrowstream/arrowstream/state"
)

// A Limit passes on a range of the rows of each micro-batch. All rows must go to one instance.
type Limit struct {
	arena      *kernels.Arena
	first, end int64
	seen       int64
}

// New returns a limit that skips the rows before first and from end on.
func New(env arrowexec.Env, first, end int64) *Limit {
	return &Limit{arena: env.NewArena(), first: first, end: end}
}

// Push emits the part of in that lies in the range.
func (l *Limit) Push(in arrowexec.Batch, emit arrowexec.Emit) error {
	defer l.arena.Reset()
	from, to := max(l.first-l.seen, 0), min(l.end-l.seen, int64(in.Rows))
	l.seen += int64(in.Rows)
	if from >= to {
		return nil
	}
	return emit(in.Slice(l.arena, int(from), int(to)))
}

// Full reports whether all further rows of this micro-batch would be dropped.
func (l *Limit) Full() bool { return l.seen >= l.end }

// EndBatch starts the count again.
func (l *Limit) EndBatch(arrowexec.Watermark, arrowexec.Emit) error {
	l.seen = 0
	return nil
}

// NewStream returns an operator that passes on the first count rows of all micro-batches together.
func NewStream(env arrowexec.Env, count int64) arrowexec.Stateful {
	l := &streamLimit{arena: env.NewArena(), count: count}
	l.table = env.NewTable(state.Spec{NewValues: func() dense.Store {
		l.passed = dense.NewCount()
		return l.passed
	}})
	return l
}

// A streamLimit keeps its count as the one entry of a table without keys, which is added with the first row.
type streamLimit struct {
	arena  *kernels.Arena
	count  int64
	passed dense.Accumulator
	table  *state.Table
}

func (l *streamLimit) Push(in arrowexec.Batch, emit arrowexec.Emit) error {
	if l.count == 0 || in.Rows == 0 {
		return nil
	}
	a := l.arena
	defer a.Reset()
	ids, _, err := l.table.Insert(a, nil, 1)
	if err != nil {
		return err
	}
	rows := min(l.count-column.Values[int64](l.passed.State(a, ids)[0])[0], int64(in.Rows))
	if rows <= 0 {
		return nil
	}
	values, more := column.NewFixed[int64](a, arrow.PrimitiveTypes.Int64, 1, nil)
	values[0] = rows
	l.table.Touch(ids)
	if err := l.passed.Merge(a, ids, []arrow.Array{more}); err != nil {
		return err
	}
	return emit(in.Slice(a, 0, int(rows)))
}

func (*streamLimit) EndBatch(arrowexec.Watermark, arrowexec.Emit) error { return nil }

func (l *streamLimit) Tables() []*state.Table { return []*state.Table{l.table} }
