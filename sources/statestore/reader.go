package statestore

import (
	"cmp"
	"context"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/sources"
	"github.com/arrowstream/arrowstream/state"
)

// keyMemory limits the memory for the keys that have been seen, which are kept in
// order to skip their older entries. Keys beyond it spill to a temporary folder.
const keyMemory = 128 << 20

type reader struct {
	address  string
	log      *commitlog.Log
	commit   *commitlog.Commit
	operator commitlog.Operator
	tables   []int
	view     *view
	request  sources.Request
}

func (*reader) Next(_ context.Context, from sources.Offset) (sources.Offset, error) { return from, nil }
func (*reader) Commit(context.Context, sources.Offset) error                        { return nil }
func (*reader) Close() error                                                        { return nil }

func (r *reader) Splits(context.Context, sources.Offset, sources.Offset) ([]sources.Split, error) {
	return []sources.Split{r.read}, nil
}

func (r *reader) read(ctx context.Context, emit func(arrow.RecordBatch) error) (err error) {
	store := state.NewStore(state.Options{MemoryLimit: keyMemory})
	defer func() { err = cmp.Or(err, store.Close()) }()
	mergers := map[string]*state.Merger{}
	for _, t := range r.tables {
		table := r.operator.Tables[t]
		layout, err := table.Layout()
		if err != nil {
			return err
		}
		mem := cmp.Or[memory.Allocator](r.request.Allocator, memory.DefaultAllocator)
		mergers[r.operator.BlockName(t)] = store.NewReader(layout, mem, func(a *kernels.Arena, entries column.Batch) error {
			if entries.Rows == 0 {
				return nil
			}
			return r.emit(a, r.view.rows(a, entries, len(table.Keys)), emit)
		})
	}
	if err = r.log.ReadBackwards(ctx, r.commit, state.Mergers{Context: ctx, ByTable: mergers}); err != nil && ctx.Err() == nil {
		// A running query may have deleted the batch meanwhile. That is not corruption, so report it instead.
		_, gone := r.log.CommitAt(ctx, r.commit.Batch)
		return cmp.Or(gone, err)
	}
	return err
}

// emit gives the requested columns, in batches of the requested size.
func (r *reader) emit(a *kernels.Arena, rows column.Batch, emit func(arrow.RecordBatch) error) error {
	var fields []arrow.Field
	for _, c := range r.request.Columns {
		fields = append(fields, r.view.schema.Field(c))
	}
	schema := arrow.NewSchema(fields, nil)
	size := cmp.Or(r.request.BatchRows, rows.Rows)
	rows = rows.Pick(r.request.Columns)
	for from := 0; from < rows.Rows; from += size {
		if err := emit(column.Record(a, schema, rows.Slice(a, from, min(from+size, rows.Rows)))); err != nil {
			return err
		}
	}
	return nil
}
