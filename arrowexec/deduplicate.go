package arrowexec

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/gather"
	"github.com/arrowstream/arrowstream/state"
)

// DeduplicateOptions describe dropDuplicates. Its input starts with the key's columns.
type DeduplicateOptions struct {
	Keys []arrow.DataType
	// Expires means that a key is forgotten once the watermark reaches the Time
	// column of its first row plus Lifetime microseconds.
	Expires  bool
	Time     int
	Lifetime int64
	// Keep are the columns to emit.
	Keep []int
}

// NewDeduplicate returns an operator that passes on the first row of each key.
func NewDeduplicate(env Env, options DeduplicateOptions) Stateful {
	spec := state.Spec{Keys: options.Keys, PartitionKeys: len(options.Keys)}
	if options.Expires {
		spec.ExpiryBucket = state.DefaultExpiryBucket
	}
	return &deduplicate{options, env.NewArena(), env.NewTable(spec)}
}

type deduplicate struct {
	DeduplicateOptions
	arena *kernels.Arena
	seen  *state.Table
}

func (d *deduplicate) Push(in Batch, emit Emit) error {
	defer d.arena.Reset()
	ids, first, err := d.seen.Insert(d.arena, in.Columns[:len(d.Keys)], in.Rows)
	if err != nil || len(first) == 0 {
		return err
	}
	if d.Expires {
		d.seen.ScheduleRows(ids, first, in.Columns[d.Time], d.Lifetime)
	}
	return emit(gather.Selected(d.arena, in.Pick(d.Keep), first))
}

func (d *deduplicate) EndBatch(watermark Watermark, _ Emit) error {
	return d.seen.Expire(watermark.Current, nil)
}

func (d *deduplicate) Tables() []*state.Table { return []*state.Table{d.seen} }
