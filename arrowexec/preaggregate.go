package arrowexec

import (
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/dense"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

const (
	// preGroups is how many groups a pre-aggregation gathers before it passes
	// them on: what stays in cache. See `go run ./bench aggregate`.
	preGroups = 1 << 15
	// A pre-aggregation that does not shrink its input by a third steps aside for
	// this many times the rows that it tried.
	restFactor = 16
)

// NewPreAggregate returns an operator that shrinks one worker's rows before an
// exchange. It emits keys and states, for an aggregation whose Partial is set.
func NewPreAggregate(env Env, options AggregateOptions) Blocking {
	return &preAggregate{
		env: env, arena: env.NewArena(), keys: len(options.Keys),
		groups: dense.NewKeyTable(options.Keys), measures: dense.NewMeasures(options.Measures),
	}
}

type preAggregate struct {
	env      Env
	arena    *kernels.Arena
	keys     int
	groups   *dense.KeyTable
	measures *dense.Measures
	// folded counts the rows in groups, and resting the rows still to pass through ungrouped.
	folded, resting int
}

func (p *preAggregate) Push(in Batch, emit Emit) error {
	a, keys := p.arena, in.Columns[:p.keys:p.keys]
	defer a.Reset()
	if p.resting > 0 {
		p.resting -= in.Rows
		ids := vector.Sequence(a, 0, in.Rows)
		p.measures.Grow(in.Rows)
		defer p.measures.Reset(ids)
		if err := p.measures.Update(a, ids, in); err != nil {
			return err
		}
		return emit(Batch{Columns: append(keys, p.measures.State(a, ids)...), Rows: in.Rows})
	}
	ids, _ := p.groups.Insert(a, keys, in.Rows)
	p.measures.Grow(p.groups.Span())
	if err := p.measures.Update(a, ids, in); err != nil {
		return err
	}
	// The bound on bytes is for states that grow with their rows, as a set of distinct values does.
	const mostBytes = 8 << 20
	p.folded += in.Rows
	if p.groups.Len() < preGroups && p.measures.Bytes() < mostBytes {
		return nil
	}
	if 2*p.folded < 3*p.groups.Len() {
		p.resting = restFactor * p.folded
	}
	return p.EndBatch(Watermark{}, emit)
}

func (p *preAggregate) EndBatch(_ Watermark, emit Emit) error {
	a := p.arena
	defer a.Rewind(a.Mark())
	ids := p.groups.IDs(a)
	err := p.env.Chunks(a, len(ids), func(from, to int) error {
		return emit(Batch{Columns: append(p.groups.Keys(a, ids[from:to]), p.measures.State(a, ids[from:to])...), Rows: to - from})
	})
	p.groups.Remove(ids)
	p.measures.Reset(ids)
	p.folded = 0
	return err
}
