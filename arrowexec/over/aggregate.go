package over

import (
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/dense"
	"github.com/arrowstream/arrowstream/kernels/gather"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

const (
	// maxVisits is how often a row may be folded, on average, before a segment tree is built instead.
	maxVisits = 8
	// maxFramesAtOnce bounds the groups that an accumulator holds.
	maxFramesAtOnce = 1024
)

// Aggregate folds each frame, in the order of its rows. Frames that overlap
// much are merged from a segment tree, so that each costs the logarithm of its length.
func Aggregate(create func() dense.Accumulator) Function {
	return func(a *kernels.Arena, rows Rows, args []arrow.Array) (arrow.Array, error) {
		in := arrowexec.Batch{Columns: args, Rows: len(rows.Frames)}
		frames, frameOf, visits := distinct(rows.Frames)
		fold := func(into dense.Accumulator, frames []Span) error { return foldRows(a, into, frames, in) }
		if visits > maxVisits*int64(in.Rows) {
			t, err := newTree(a, create, frames, in)
			if err != nil {
				return nil, err
			}
			fold = t.fold
		}
		var results []arrow.Array
		for len(frames) > 0 {
			n, groups := min(len(frames), maxFramesAtOnce), create()
			groups.Grow(n)
			if err := fold(groups, frames[:n]); err != nil {
				return nil, err
			}
			result, err := groups.Result(a, vector.Sequence(a, 0, n))
			if err != nil {
				return nil, err
			}
			results = append(results, result)
			frames = frames[n:]
		}
		return kernels.Take(a, kernels.Concat(a, results[0].DataType(), results...), frameOf), nil
	}
}

// distinct drops the frames that repeat the one before. It also returns each row's frame, and the frames' total length.
func distinct(all []Span) (frames []Span, frameOf []int32, visits int64) {
	frameOf = make([]int32, len(all))
	for row, frame := range all {
		if row == 0 || frame != all[row-1] {
			frames = append(frames, frame)
			visits += int64(frame.size())
		}
		frameOf[row] = int32(len(frames) - 1)
	}
	return frames, frameOf, visits
}

func foldRows(a *kernels.Arena, into dense.Accumulator, frames []Span, in arrowexec.Batch) error {
	var ids, rows []int32
	for id, frame := range frames {
		for row := frame.Start; row < frame.End; row++ {
			ids = append(ids, int32(id))
			rows = append(rows, row)
		}
	}
	if len(ids) == 0 {
		return nil
	}
	defer a.Rewind(a.Mark())
	return into.Update(a, ids, gather.Rows(a, in, rows).Columns)
}

// A tree is a segment tree of partial aggregates: group i of level k holds the block of 2^k rows that starts at row i * 2^k.
type tree struct {
	arena  *kernels.Arena
	levels []dense.Accumulator
}

// newTree fills only the blocks that lie within a frame, since the sum of any other could overflow for no reason.
func newTree(a *kernels.Arena, create func() dense.Accumulator, frames []Span, in arrowexec.Batch) (*tree, error) {
	// For each row, reach is the furthest end of any frame that starts at or before it.
	reach, maxSize := make([]int32, in.Rows+1), int32(0)
	for _, frame := range frames {
		reach[frame.Start] = max(reach[frame.Start], frame.End)
		maxSize = max(maxSize, frame.size())
	}
	for row := range in.Rows {
		reach[row+1] = max(reach[row+1], reach[row])
	}
	t := &tree{arena: a, levels: make([]dense.Accumulator, bits.Len32(uint32(maxSize)))}
	for k := range t.levels {
		t.levels[k] = create()
		t.levels[k].Grow(in.Rows >> k)
	}
	if err := t.levels[0].Update(a, vector.Sequence(a, 0, in.Rows), in.Columns); err != nil {
		return nil, err
	}
	for k := 1; k < len(t.levels); k++ {
		var halves merges
		for block := range int32(in.Rows >> k) {
			if reach[block<<k] >= (block+1)<<k {
				halves.add(block, 2*block)
				halves.add(block, 2*block+1)
			}
		}
		if err := halves.apply(a, t.levels[k], t.levels[k-1]); err != nil {
			return nil, err
		}
	}
	return t, nil
}

// fold covers each frame from left to right: with ever larger blocks, and then with ever smaller ones.
func (t *tree) fold(into dense.Accumulator, frames []Span) error {
	rest := append([]Span(nil), frames...)
	var blocks merges
	for pass := range 2 * len(t.levels) {
		k, rising := min(pass, 2*len(t.levels)-1-pass), pass < len(t.levels)
		blocks.ids, blocks.sources = blocks.ids[:0], blocks.sources[:0]
		for id, frame := range rest {
			if block := frame.Start >> k; frame.size() >= 1<<k && (!rising || block&1 == 1) {
				blocks.add(int32(id), block)
				rest[id].Start += 1 << k
			}
		}
		if err := blocks.apply(t.arena, into, t.levels[k]); err != nil {
			return err
		}
	}
	return nil
}

// merges lists groups of one accumulator, each with a group of another that is to be merged into it.
type merges struct{ ids, sources []int32 }

func (m *merges) add(id, source int32) {
	m.ids = append(m.ids, id)
	m.sources = append(m.sources, source)
}

func (m *merges) apply(a *kernels.Arena, into, from dense.Accumulator) error {
	if len(m.ids) == 0 {
		return nil
	}
	defer a.Rewind(a.Mark())
	return into.Merge(a, m.ids, from.State(a, m.sources))
}
