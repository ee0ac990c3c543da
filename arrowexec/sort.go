package arrowexec

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/gather"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

// A SortKey orders rows by one column.
type SortKey struct {
	Column                 int
	Descending, NullsFirst bool
}

// NewSort returns an operator that emits each micro-batch in order. Rows that tie stay in the order in which they came.
// If top is not zero, it emits only that many rows, and holds about twice as many. All rows must go to one instance.
func NewSort(env Env, keys []SortKey, top int) Blocking {
	return &sorter{env: env, arena: env.NewArena(), keys: keys, top: top}
}

type sorter struct {
	env   Env
	arena *kernels.Arena
	keys  []SortKey
	top   int
	held  *column.Buffer
}

func (s *sorter) Push(in Batch, _ Emit) error {
	if s.held == nil {
		s.held = &column.Buffer{}
	}
	s.held.Append(in)
	if s.top > 0 && s.held.Len()/2 > s.top+s.env.Rows() {
		defer s.arena.Reset()
		all, order := s.sorted()
		s.held = &column.Buffer{}
		s.held.Append(gather.Rows(s.arena, all, order))
	}
	return nil
}

func (s *sorter) EndBatch(_ Watermark, emit Emit) error {
	if s.held == nil {
		return nil
	}
	defer s.arena.Reset()
	all, order := s.sorted()
	s.held = nil
	return s.env.Chunks(s.arena, len(order), func(from, to int) error {
		return emit(gather.Rows(s.arena, all, order[from:to]))
	})
}

// sorted returns the held rows, and the order of those that are wanted.
func (s *sorter) sorted() (Batch, []int32) {
	all := s.held.Finish()
	order := vector.Sequence(s.arena, 0, all.Rows)
	slices.SortFunc(order, rowComparator(all, s.keys))
	if s.top > 0 {
		order = order[:min(s.top, len(order))]
	}
	return all, order
}

// rowComparator returns a function that compares two rows of a plain batch by some keys, and then by their positions.
func rowComparator(rows Batch, keys []SortKey) func(i, j int32) int {
	comparators := make([]func(i, j int) int, len(keys))
	for k, key := range keys {
		comparators[k] = key.comparator(rows.Columns[key.Column])
	}
	return func(i, j int32) int {
		for _, compare := range comparators {
			if c := compare(int(i), int(j)); c != 0 {
				return c
			}
		}
		return int(i - j)
	}
}

func (k SortKey) comparator(col arrow.Array) func(i, j int) int {
	ascending, valid := vector.Comparator(col, col), column.Valid(col)
	return func(i, j int) int {
		reversed := k.Descending
		if valid.Null(i) || valid.Null(j) {
			reversed = !k.NullsFirst
		}
		if reversed {
			return ascending(j, i)
		}
		return ascending(i, j)
	}
}
