package stream

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/arrowexec/userstate"
	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/progress"
	"github.com/arrowstream/arrowstream/state"
	"github.com/arrowstream/arrowstream/window"
)

// An operator is a stateful step, with a part for each worker that shares its state.
type operator struct {
	// Operator describes it in each commit, but for the Steps of its inputs, which are upstream.
	commitlog.Operator
	upstream [][]*operator
	node     plan.Node
	at       fault.Position
	// sparkName is the step's in progress reports.
	sparkName string
	// empty holds a new aggregate's state for each value of its table, and edits how to restore each table after an edit.
	empty []arrow.Array
	edits []*state.Edit
	// sideKeys are the meanings of a join's keys on each side.
	sideKeys [2][]commitlog.Meaning
	// drops means that the checkpoint has a table of its that is no longer wanted.
	drops bool

	parts   []arrowexec.Stateful
	filters []*window.LateFilter
	// lateSink is the name of the sink that takes its late rows, if there is one.
	lateSink string

	// watches means that it has a watermark, which input derives from the query's.
	watches   bool
	input     func(query int64) int64
	watermark arrowexec.Watermark
	// idles means that a later watermark calls for a batch even without rows. As
	// in Spark, that may be so although the step has nothing to evict.
	idles bool
	// timed are its parts, if they have timers that go by the clock.
	timed []userstate.Operator
}

// stateful registers n as a step that keeps state about the rows of in.
func (p *program) stateful(n plan.Node, at fault.Position, kind, sparkName string, in stream) *operator {
	op := &operator{node: n, at: at, sparkName: sparkName, input: in.watermark, watermark: unmarked}
	op.Kind, op.Name, op.Output = kind, unique(kind, p.hasOperator), p.key
	for _, input := range n.Inputs() {
		op.Inputs = append(op.Inputs, commitlog.Input{Sources: sourcesOf(input), Filter: filterOf(input)})
		op.upstream = append(op.upstream, p.lastSteps(input))
	}
	p.operators, p.steps = append(p.operators, op), append(p.steps, op)
	return op
}

func (a *assembly) hasOperator(name string) bool {
	return slices.ContainsFunc(a.operators, func(op *operator) bool { return op.Name == name })
}

// lastSteps returns the stateful steps that the rows of n have passed last.
func (p *program) lastSteps(n plan.Node) (steps []*operator) {
	if at := slices.IndexFunc(p.steps, func(op *operator) bool { return op.node == n }); at >= 0 {
		return []*operator{p.steps[at]}
	}
	for _, input := range n.Inputs() {
		steps = append(steps, p.lastSteps(input)...)
	}
	return steps
}

// tables returns the tables of all parts.
func (op *operator) tables() (all []*state.Table) {
	for _, part := range op.parts {
		all = append(all, part.Tables()...)
	}
	return all
}

func (op *operator) share(part int) state.Share { return state.Share{Part: part, Parts: len(op.parts)} }

// description names the steps upstream only now, as a checkpoint may have renamed them.
func (op *operator) description() commitlog.Operator {
	described := op.Operator
	described.Inputs = slices.Clone(op.Inputs)
	for i, steps := range op.upstream {
		for _, step := range steps {
			described.Inputs[i].Steps = append(described.Inputs[i].Steps, step.Name)
		}
		slices.Sort(described.Inputs[i].Steps)
	}
	return described
}

func (a *assembly) descriptions() (descriptions []commitlog.Operator) {
	for _, op := range a.operators {
		descriptions = append(descriptions, op.description())
	}
	return descriptions
}

// isEdited reports whether any table's blocks are now laid out otherwise than in the checkpoint.
func (a *assembly) isEdited() bool {
	return a.drops || slices.ContainsFunc(a.operators, func(op *operator) bool {
		return op.drops || slices.ContainsFunc(op.edits, func(edit *state.Edit) bool { return edit != nil })
	})
}

func (op *operator) restore(part, table int, block []byte) error {
	if edit := op.edits[table]; edit != nil {
		return op.parts[part].Tables()[table].RestoreEdited(op.share(part), block, edit)
	}
	return op.parts[part].Tables()[table].RestoreShare(op.share(part), block)
}

// restore loads the last commit's state, each worker taking its own keys from every block.
func (a *assembly) restore(ctx context.Context, log *commitlog.Log) error {
	if log.Last == nil {
		return nil
	}
	type block struct {
		op    *operator
		table int
		data  []byte
	}
	owners := map[string]block{}
	for _, op := range a.operators {
		for table := range op.parts[0].Tables() {
			owners[op.BlockName(table)] = block{op: op, table: table}
		}
	}
	queues := times(a.workers, func() chan block { return make(chan block, 2*a.workers) })
	return each(ctx, len(queues)+1, func(ctx context.Context, worker int) error {
		if worker < len(queues) {
			for b := range queues[worker] {
				if err := b.op.restore(worker, b.table, b.data); err != nil {
					return fmt.Errorf("restoring the state of %s: %w", b.op.Name, err)
				}
			}
			return nil
		}
		for _, queue := range queues {
			defer close(queue)
		}
		return log.ReadState(ctx, log.Last, func(name string, data []byte) error {
			b, wanted := owners[name]
			b.data = data
			if !wanted {
				return nil
			}
			for _, queue := range queues[:len(b.op.parts)] {
				select {
				case queue <- b:
				case <-ctx.Done():
					return context.Cause(ctx)
				}
			}
			return nil
		})
	})
}

// save writes each worker's state, and notes in the reports the time that took and the memory then held.
func (a *assembly) save(ctx context.Context, to *commitlog.StateWriter, snapshot bool, reports []progress.StateOperator) error {
	for i, op := range a.operators {
		var spent atomic.Int64
		err := each(ctx, len(op.parts), func(_ context.Context, part int) error {
			defer func(began time.Time) { spent.Add(int64(time.Since(began))) }(time.Now())
			for t, table := range op.parts[part].Tables() {
				var err error
				if to == nil {
					err = table.Settle()
				} else {
					err = table.SaveShare(op.share(part), snapshot, func(block []byte) error { return to.Write(op.BlockName(t), block) })
				}
				if err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
		a.meterFor(op.node).nanos.Add(spent.Load())
		reports[i].CommitTimeMs = time.Duration(spent.Load()).Milliseconds()
		for _, table := range op.tables() {
			reports[i].MemoryUsedBytes += table.Bytes()
		}
	}
	return nil
}
