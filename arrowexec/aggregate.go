package arrowexec

import (
	"cmp"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/dense"
	"github.com/arrowstream/arrowstream/state"
)

// An Output says which groups an aggregation emits when a micro-batch ends.
type Output uint8

// The outputs of Spark's complete, update and append modes.
const (
	AllGroups Output = iota
	ChangedGroups
	ExpiredGroups
)

// AggregateOptions describe an aggregation. Its input starts with the key's columns,
// and its output is those and then a column for each measure.
type AggregateOptions struct {
	Keys []arrow.DataType
	// PartitionKeys is how many leading keys decide which worker owns a group. With a single worker it may be zero.
	PartitionKeys int
	Measures      []Measure
	// Output can be ExpiredGroups only if Expires is set. A group counts as changed until its table is saved or settled.
	Output Output
	// Partial means that the input comes from NewPreAggregate, and holds states in place of arguments.
	Partial bool
	// Expires means that the last key is a time, and that a group is evicted
	// once the watermark reaches that time plus Lifetime microseconds.
	Expires  bool
	Lifetime int64
	// ExpiryBucket is the interval between the times, in microseconds, if they are evenly spaced.
	ExpiryBucket int64
	// Scratch means that the groups are never saved or settled, as in a batch query. It cannot be used with ChangedGroups.
	Scratch bool
}

type aggregate struct {
	options  AggregateOptions
	arena    *kernels.Arena
	measures *dense.Measures
	table    *state.Table
}

// NewAggregate returns a hash aggregation over the keys that one worker owns.
func NewAggregate(env Env, options AggregateOptions) Stateful {
	g := &aggregate{options: options, arena: env.NewArena()}
	spec := state.Spec{Keys: options.Keys, PartitionKeys: options.PartitionKeys, Scratch: options.Scratch}
	spec.NewValues = func() dense.Store {
		g.measures = dense.NewMeasures(options.Measures)
		return g.measures
	}
	if options.Expires {
		spec.ExpiryBucket = cmp.Or(options.ExpiryBucket, state.DefaultExpiryBucket)
	}
	g.table = env.NewTable(spec)
	return g
}

// Push folds a batch into its groups.
func (g *aggregate) Push(in Batch, _ Emit) error {
	return state.InChunks(g.arena, in, g.fold, g.table)
}

func (g *aggregate) fold(in Batch) error {
	a, keys := g.arena, in.Columns[:len(g.options.Keys)]
	ids, added, err := g.table.Insert(a, keys, in.Rows)
	if err != nil {
		return err
	}
	g.table.Touch(ids)
	if g.options.Expires {
		g.table.ScheduleRows(ids, added, keys[len(keys)-1], g.options.Lifetime)
	}
	if g.options.Partial {
		return g.measures.Merge(a, ids, in.Columns[len(keys):])
	}
	return g.measures.Update(a, ids, in)
}

// EndBatch emits the groups that the output asks for, and evicts those that the watermark has reached.
func (g *aggregate) EndBatch(watermark Watermark, emit Emit) error {
	results := func(a *kernels.Arena, ids []int32) error {
		values, err := g.measures.Results(a, ids)
		if err != nil {
			return err
		}
		return emit(Batch{Columns: append(g.table.Keys(a, ids), values...), Rows: len(ids)})
	}
	if len(g.options.Keys) == 0 {
		// Without keys there is one group, which is emitted even for no rows.
		defer g.arena.Reset()
		if _, _, err := g.table.Insert(g.arena, nil, 1); err != nil {
			return err
		}
		return g.table.All(results)
	}
	switch g.options.Output {
	case ExpiredGroups:
		return g.table.Expire(watermark.Current, results)
	case ChangedGroups:
		if err := g.table.Changed(results); err != nil {
			return err
		}
		return g.table.Expire(watermark.Current, nil)
	}
	return g.table.All(results)
}

func (g *aggregate) Tables() []*state.Table { return []*state.Table{g.table} }
