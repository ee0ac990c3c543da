package window

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/dense"
	"github.com/arrowstream/arrowstream/kernels/vector"
	"github.com/arrowstream/arrowstream/state"
)

// SessionOptions describe an aggregation by session window. Each row has an interval, and the intervals of one key that
// overlap or touch form a session.
//
// The input starts with the key columns and then the interval's start and end, which must not be NULL. The output is the
// session, the key and the measures.
type SessionOptions struct {
	// Bounds is the type of a session: a struct of start and end.
	Bounds   *arrow.StructType
	Keys     []arrow.DataType
	Measures []arrowexec.Measure
	// Ordered means that a measure depends on the order of its rows. As in Spark, the rows of a micro-batch and the sessions
	// from earlier ones are then aggregated in order of their starts. For equal starts, an existing session comes first, and
	// rows are ordered by their ends and then by arrival.
	Ordered bool
	// Complete means that every micro-batch emits all sessions. Otherwise each is
	// emitted once, and evicted, when the watermark reaches its end.
	Complete bool
	// Scratch means that the sessions are never saved.
	Scratch bool
}

// NewSessions returns an aggregation by session over the keys that one worker owns.
func NewSessions(env arrowexec.Env, options SessionOptions) arrowexec.Stateful {
	s := &sessions{SessionOptions: options, env: env, arena: env.NewArena()}
	s.table = env.NewTable(state.Spec{
		Keys: options.Keys, PartitionKeys: len(options.Keys), ExpiryBucket: state.DefaultExpiryBucket, Scratch: options.Scratch,
		NewValues: func() dense.Store {
			s.lists = newSessionLists(options.Measures, options.Ordered)
			return s.lists
		},
	})
	return s
}

// needsMerge is the expiry given to a key whose sessions may overlap or be out of order. It is before every watermark, so that
// Expire finds these keys, even on disk.
const needsMerge = arrowexec.NoTime + 1

// sessions is the operator that NewSessions returns. A key that needs no merge expires no later than its first session ends.
// Extending a session does not update the expiry, which is corrected when it falls due.
type sessions struct {
	SessionOptions
	env   arrowexec.Env
	arena *kernels.Arena
	table *state.Table
	lists *sessionLists // the table's values

	updated, removed int64
}

func (s *sessions) Push(in arrowexec.Batch, _ arrowexec.Emit) error {
	return state.InChunks(s.arena, in, s.fold, s.table)
}

func (s *sessions) fold(in arrowexec.Batch) error {
	a, width := s.arena, len(s.Keys)
	keys, _, err := s.table.Insert(a, in.Columns[:width], in.Rows)
	if err != nil {
		return err
	}
	s.table.Touch(keys)
	starts, ends := column.Values[int64](in.Columns[width]), column.Values[int64](in.Columns[width+1])
	ids, doubled := column.Scratch[int32](a, in.Rows), column.Scratch[int32](a, in.Rows)[:0]
	for row, key := range keys {
		if row%vector.Stride == 0 {
			s.prefetch(keys[row:])
		}
		id, outcome := s.lists.place(key, starts[row], ends[row])
		ids[row] = id
		switch {
		case outcome == extended:
			continue
		case outcome == outOfOrder:
			s.table.Schedule(key, needsMerge)
		case !s.Complete && ends[row] < s.table.Expiry(key):
			s.table.Schedule(key, ends[row])
		}
		if s.lists.hasDoubled(key) {
			doubled = append(doubled, key)
		}
	}
	s.lists.measures.Grow(len(s.lists.all))
	if err := s.lists.measures.Update(a, ids, in); err != nil {
		return err
	}
	// A list can double more than once in a batch, and merging it twice would count its rows twice.
	slices.Sort(doubled)
	return s.lists.sortAndMerge(a, slices.Compact(doubled))
}

// prefetch loads what the next vector.Stride keys need into the CPU cache, and starts to load the list heads of the keys after those.
func (s *sessions) prefetch(keys []int32) {
	now := min(vector.Stride, len(keys))
	s.lists.prefetch(keys[:now])
	s.table.PrefetchExpiries(keys[:now])
	vector.Prefetch(s.lists.byKey, keys[now:min(2*now, len(keys))])
}

func (s *sessions) EndBatch(watermark arrowexec.Watermark, emit arrowexec.Emit) error {
	if err := s.table.Expire(needsMerge, s.sortAndMerge); err != nil {
		return err
	}
	if !s.Scratch {
		if err := s.table.Changed(s.countUpdated); err != nil {
			return err
		}
	}
	if s.Complete {
		return s.table.All(func(a *kernels.Arena, keys []int32) error {
			ids, owners := s.lists.sessionsOf(a, keys)
			return s.emit(a, ids, owners, emit)
		})
	}
	return s.table.Expire(watermark.Current, func(a *kernels.Arena, keys []int32) error {
		ids, owners := s.lists.cut(a, keys, watermark.Current)
		if err := s.emit(a, ids, owners, emit); err != nil {
			return err
		}
		s.removed += int64(len(ids))
		s.lists.release(ids)
		s.reschedule(keys)
		return nil
	})
}

func (s *sessions) sortAndMerge(a *kernels.Arena, keys []int32) error {
	err := s.lists.sortAndMerge(a, keys)
	s.reschedule(keys)
	return err
}

// reschedule sets the next expiry of the keys that still have sessions, which keeps them in the table. Their lists must just
// have been merged or cut.
func (s *sessions) reschedule(keys []int32) {
	for i, key := range keys {
		if s.lists.byKey[key].length == 0 {
			continue
		}
		due := int64(state.Never)
		if !s.Complete {
			due = s.lists.all[s.lists.byKey[key].oldest].end
		}
		s.table.Touch(keys[i : i+1])
		s.table.Schedule(key, due)
	}
}

// countUpdated counts all sessions of each key that received rows, since all of them are saved again.
func (s *sessions) countUpdated(_ *kernels.Arena, keys []int32) error {
	s.updated += int64(s.lists.count(keys))
	return nil
}

func (s *sessions) emit(a *kernels.Arena, ids, owners []int32, emit arrowexec.Emit) error {
	return s.env.Chunks(a, len(ids), func(from, to int) error {
		results, err := s.lists.measures.Results(a, ids[from:to])
		if err != nil {
			return err
		}
		bounds := column.NewStruct(a, s.Bounds, to-from, s.lists.bounds(a, s.Bounds.Field(0).Type, ids[from:to]), nil)
		out := arrowexec.Batch{Columns: []arrow.Array{bounds}, Rows: to - from}
		return emit(out.With(s.table.Keys(a, owners[from:to])...).With(results...))
	})
}

func (s *sessions) Tables() []*state.Table { return []*state.Table{s.table} }

// TakeCounts returns the sessions written and those evicted since the last call.
func (s *sessions) TakeCounts() (updated, removed int64) {
	updated, removed = s.updated, s.removed
	s.updated, s.removed = 0, 0
	return updated, removed
}
