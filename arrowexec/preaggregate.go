package arrowexec

import (
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/dense"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

const (
	// maxPartialGroups is how many groups a pre-aggregation gathers before it emits
	// them, which is what stays in the cache. See `go run ./bench aggregate`.
	maxPartialGroups = 1 << 15
	// maxPartialBytes bounds the states that grow with their rows, as a set of distinct values does.
	maxPartialBytes = 8 << 20
	// A pre-aggregation that does not shrink its input by a third stops grouping for this many times the rows that it tried.
	bypassFactor = 16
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
	// folded counts the rows in groups, and bypassed the rows that are still to pass through ungrouped.
	folded, bypassed int
}

func (p *preAggregate) Push(in Batch, emit Emit) error {
	a, keys := p.arena, in.Columns[:p.keys:p.keys]
	defer a.Reset()
	if p.bypassed > 0 {
		p.bypassed -= in.Rows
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
	p.folded += in.Rows
	if p.groups.Len() < maxPartialGroups && p.measures.Bytes() < maxPartialBytes {
		return nil
	}
	if 2*p.folded < 3*p.groups.Len() {
		p.bypassed = bypassFactor * p.folded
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
