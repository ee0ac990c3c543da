// Package over computes window functions: those that SQL calls with OVER.
//
// The rows come sorted by partition and then by the window's order. Each row's
// partition, peers and frame are then runs of row numbers, and a function makes
// its whole column from those.
package over

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

// A Span is the rows from Start up to but not including End.
type Span struct{ Start, End int32 }

func (s Span) size() int32 { return s.End - s.Start }

// Rows holds three spans for each row. A row's peers are those that tie with it in the window's order.
type Rows struct{ Partitions, Peers, Frames []Span }

// A Function computes a value for each row. No argument is a dictionary.
type Function func(a *kernels.Arena, rows Rows, args []arrow.Array) (arrow.Array, error)

// A Call is a function of some columns, over a frame.
type Call struct {
	Function Function
	Args     []int
	Frame    Frame
}

// Options describe calls that share a window.
type Options struct {
	Partition []int
	Order     []arrowexec.SortKey
	Calls     []Call
}

// New returns an operator that adds a column for each call to its sorted input. All rows must go to one instance.
func New(env arrowexec.Env, options Options) arrowexec.Blocking {
	return &operator{Options: options, env: env}
}

type operator struct {
	Options
	env  arrowexec.Env
	held *column.Buffer
}

func (o *operator) Push(in arrowexec.Batch, _ arrowexec.Emit) error {
	if o.held == nil {
		o.held = &column.Buffer{}
	}
	o.held.Append(in)
	return nil
}

func (o *operator) EndBatch(_ arrowexec.Watermark, emit arrowexec.Emit) error {
	if o.held == nil {
		return nil
	}
	all := o.held.Finish()
	o.held = nil
	keys := slices.Clone(o.Partition)
	for _, key := range o.Order {
		keys = append(keys, key.Column)
	}
	rows := Rows{Partitions: runs(all.Pick(o.Partition)), Peers: runs(all.Pick(keys))}
	for _, call := range o.Calls {
		rows.Frames = call.Frame.spans(all, rows, o.Order)
		result, err := call.Function(column.Heap(), rows, all.Pick(call.Args).Columns)
		if err != nil {
			return err
		}
		all = all.With(result)
	}
	a := o.env.NewArena()
	return o.env.Chunks(a, all.Rows, func(from, to int) error {
		return emit(all.Slice(a, from, to))
	})
}

// runs returns, for each row, the run of equal rows that it is in.
func runs(keys arrowexec.Batch) []Span {
	begins := make([]bool, keys.Rows)
	for _, key := range keys.Columns {
		compare := vector.Comparator(key, key)
		for row := 1; row < keys.Rows; row++ {
			begins[row] = begins[row] || compare(row-1, row) != 0
		}
	}
	spans, start := make([]Span, keys.Rows), 0
	for end := 1; end <= keys.Rows; end++ {
		if end == keys.Rows || begins[end] {
			for row := start; row < end; row++ {
				spans[row] = Span{int32(start), int32(end)}
			}
			start = end
		}
	}
	return spans
}
