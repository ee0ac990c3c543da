// Package arrowexec runs relational operators over Arrow batches.
//
// A query is a chain of operators for each worker. Batches are pushed down a chain as they are decoded. They are only
// lent, so an operator that keeps one must retain it. When a micro-batch ends, each Blocking operator is told in turn,
// and then the tables of each Stateful operator are saved or settled. Packages window and join have further operators.
//
// This is the layer below package arrowstream, for a program that drives operators itself. Columns are named by
// their index, and have the types that package kernels takes. No planner checks them here, so a column that does
// not exist, or has another type than the options say, may cause a panic.
//
// Later releases keep the names that this package's example uses. The others change with the engine.
package arrowexec

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/state"
)

// A Batch is an Arrow record batch without its schema: it has Columns, each with the same number of Rows.
// A string or binary column may be dictionary-encoded in one batch and plain in the next.
// Its methods are Retain and Release, Pick to choose columns, With to add columns, and Slice to choose rows.
type Batch = column.Batch

// Emit lends a batch, which has at least one row, to the next operator.
type Emit func(Batch) error

// An Operator transforms one partition of a stream. One goroutine drives it.
type Operator interface {
	// Push borrows in until it returns, and may call emit any number of times.
	Push(in Batch, emit Emit) error
}

// A Blocking operator holds some of its output back until a micro-batch ends.
type Blocking interface {
	Operator
	// EndBatch closes a micro-batch, emitting what has become final.
	EndBatch(watermark Watermark, emit Emit) error
}

// A Stateful operator keeps state from one micro-batch to the next.
type Stateful interface {
	Blocking
	// Tables hold all the operator's state, for its driver to save and restore.
	Tables() []*state.Table
}

// A Watermark is the progress of event time at one operator in one
// micro-batch, in microseconds since 1970.
type Watermark struct {
	// Late is the previous batch's Current. Input that ends at or before it is dropped.
	Late int64
	// Current is the time up to which state is evicted, once the input is applied.
	Current int64
}

// NoTime is before every event: the watermark of a query that has none.
const NoTime = math.MinInt64

// Env is what every operator needs. The zero value works.
type Env struct {
	// Allocator backs the batches. Nil means the Go heap.
	Allocator memory.Allocator
	// BatchRows is the most rows in a batch that an operator makes. Zero means a size that suits the processor's cache.
	BatchRows int
	// State is the store that tables are made in. Nil means that each table has a store of its own, and never spills.
	State *state.Store
}

// NewArena returns an arena for one operator.
func (e Env) NewArena() *kernels.Arena {
	if e.Allocator == nil {
		return column.Heap()
	}
	return kernels.NewArena(e.Allocator)
}

// NewTable returns an empty table in State. Its visits use Allocator and have at most BatchRows entries.
func (e Env) NewTable(spec state.Spec) *state.Table {
	spec.Allocator, spec.VisitRows = e.Allocator, e.BatchRows
	if e.State == nil {
		return state.NewStore(state.Options{MemoryLimit: math.MaxInt64}).NewTable(spec)
	}
	return e.State.NewTable(spec)
}

// Rows returns BatchRows or its default.
func (e Env) Rows() int {
	if e.BatchRows <= 0 {
		return column.DefaultBatchRows
	}
	return e.BatchRows
}

// Chunks splits n rows into runs of at most BatchRows, and calls do for each. After each call it frees what that allocated in a.
func (e Env) Chunks(a *kernels.Arena, n int, do func(from, to int) error) error {
	size := e.Rows()
	for from := 0; from < n; from += size {
		mark := a.Mark()
		err := do(from, min(from+size, n))
		a.Rewind(mark)
		if err != nil {
			return err
		}
	}
	return nil
}
