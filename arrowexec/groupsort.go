package arrowexec

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/dense"
	"github.com/arrowstream/arrowstream/kernels/gather"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

// GroupSortOptions describe a sort within groups. Its input starts with the key's columns.
type GroupSortOptions struct {
	Keys  []arrow.DataType
	Order []SortKey
	// FirstOnly keeps only the first row of each group. That needs no sorting, and memory only for about two rows a group.
	FirstOnly bool
}

// NewGroupSort returns an operator that emits each micro-batch with the rows of each key in order.
// The keys themselves come in no particular order, so each worker can run one over the keys that it owns.
func NewGroupSort(env Env, options GroupSortOptions) Blocking {
	return &groupSort{options: options, env: env, arena: env.NewArena()}
}

type groupSort struct {
	options GroupSortOptions
	env     Env
	arena   *kernels.Arena

	// keys numbers the groups from 0. It is nil until a micro-batch has rows.
	keys *dense.KeyTable
	held *column.Buffer
	// groupOf has the group of each held row.
	groupOf []int32
}

func (s *groupSort) Push(in Batch, _ Emit) error {
	defer s.arena.Reset()
	if s.keys == nil {
		s.keys = dense.NewKeyTable(s.options.Keys)
		s.held = &column.Buffer{}
	}
	groups, _ := s.keys.Insert(s.arena, in.Columns[:len(s.options.Keys)], in.Rows)
	s.groupOf = append(s.groupOf, groups...)
	s.held.Append(in)
	if s.options.FirstOnly && s.held.Len()/2 > s.keys.Len()+s.env.Rows() {
		s.keepFirstRows()
	}
	return nil
}

// keepFirstRows drops the held rows that are not the first of their group.
func (s *groupSort) keepFirstRows() {
	all := s.held.Finish()
	first := s.firstRows(all)
	s.groupOf = append(s.groupOf[:0], vector.Pick(s.arena, s.groupOf, first)...)
	s.held = &column.Buffer{}
	s.held.Append(gather.Rows(s.arena, all, first))
}

func (s *groupSort) EndBatch(_ Watermark, emit Emit) error {
	if s.keys == nil {
		return nil
	}
	defer s.arena.Reset()
	all := s.held.Finish()
	var order []int32
	if s.options.FirstOnly {
		order = s.firstRows(all)
	} else {
		order = s.sortedRows(all)
	}
	s.keys, s.held, s.groupOf = nil, nil, nil
	return s.env.Chunks(s.arena, len(order), func(from, to int) error {
		return emit(gather.Rows(s.arena, all, order[from:to]))
	})
}

// firstRows returns the least row of each group.
func (s *groupSort) firstRows(all Batch) []int32 {
	const none = -1
	compare := rowComparator(all, s.options.Order)
	first := column.Scratch[int32](s.arena, s.keys.Span())
	vector.Fill(first, none)
	for row, group := range s.groupOf {
		if first[group] == none || compare(int32(row), first[group]) < 0 {
			first[group] = int32(row)
		}
	}
	return slices.DeleteFunc(first, func(row int32) bool { return row == none })
}

// sortedRows brings the rows of each group together by a counting sort, and then sorts each group.
func (s *groupSort) sortedRows(all Batch) []int32 {
	next := column.Scratch[int32](s.arena, s.keys.Span()+1)
	clear(next)
	for _, group := range s.groupOf {
		next[group+1]++
	}
	for group := 1; group < len(next); group++ {
		next[group] += next[group-1]
	}
	order := column.Scratch[int32](s.arena, all.Rows)
	for row, group := range s.groupOf {
		order[next[group]] = int32(row)
		next[group]++
	}
	compare := rowComparator(all, s.options.Order)
	start := int32(0)
	for _, end := range next {
		slices.SortFunc(order[start:end], compare)
		start = end
	}
	return order
}
