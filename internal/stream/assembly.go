package stream

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/io/origin"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/state"
)

// An assembly is the programs of a query's outputs, and all that they share.
type assembly struct {
	env      arrowexec.Env
	workers  int
	warnings *warnings
	run      expr.Run
	// malformed counts the values that functions could not read, in the micro-batch in hand.
	malformed atomic.Int64

	programs []*program
	// outputs, scans and operators are those of all programs, in the order in which they were built.
	outputs   []*output
	scans     []*scan
	operators []*operator
	// scanOrder is an order of the scans that agrees with the one in which each program reads its own.
	scanOrder    []*scan
	observations map[string]*observation
	meters       map[plan.Node]*meter

	// notes say what becomes of the checkpoint's state, and drops that some of it has no heir.
	notes []note
	drops bool
	// commitSoon asks for a micro-batch even without input, which records what the user has accepted.
	commitSoon atomic.Bool

	// checkpoint is the address of the query's, if it has one, and origins are what its streams read, by their names.
	checkpoint string
	origins    map[string]origin.Origin
}

func newAssembly(job Job) *assembly {
	settings := job.settings()
	a := &assembly{workers: settings.Workers, warnings: newWarnings(job.Logger), env: arrowexec.Env{
		Allocator: cmp.Or[memory.Allocator](job.Allocator, &column.Pool{}), BatchRows: settings.BatchRows, State: newStore(settings),
	}}
	if job.Checkpoint != nil {
		a.checkpoint = job.Checkpoint.Locate("")
	}
	a.observations, a.meters = map[string]*observation{}, map[plan.Node]*meter{}
	a.run = expr.Run{Moment: expr.Moment{Clock: job.Clock().UnixMicro(), Query: newID()}, Malformed: func(count int64, first error) {
		a.malformed.Add(count)
		a.warnings.warn("a function gave NULLs for malformed values", "values", count, "first", first)
	}}
	return a
}

func newStore(s Settings) *state.Store {
	return state.NewStore(state.Options{MemoryLimit: s.Memory, Sharers: s.MemorySharers, SpillDir: s.SpillDir, Workers: s.Workers})
}

// assemble builds the programs of a prepared job.
func (a *assembly) assemble(ctx context.Context, job Job) error {
	for i, o := range job.Outputs {
		p := &program{assembly: a, at: o.Position, settings: o.Settings, mode: o.Mode, conditions: conditionsOnTables(o.Plan)}
		if i > 0 {
			p.key = a.freeKey(o.Description.Name, nil)
		}
		if job.IsStreaming() {
			p.reads = digest(strings.Join(append(sourcesOf(o.Plan), filterOf(o.Plan)), "\n"))
			p.fields = inputFields(o.Plan)
		}
		a.programs, p.output = append(a.programs, p), p.newOutput(&o.Target, resultRole)
		if o.Late != nil {
			p.late = p.newLateRows(o.Late)
		}
		if o.Failed != nil {
			p.failed = p.newFailedRows(o.Failed)
		}
		rows, err := p.build(ctx, o.Plan, demand{columns: o.Plan.Output()})
		if err != nil {
			return err
		}
		rows = p.arrange(rows, o.Plan.Output())
		if o.Description.Parallel {
			p.flow = rows.flow
		} else {
			p.flow = rows.single()
		}
		p.flow = p.output.meter.claim(p.flow)
		a.noteReadings(o.Plan)
	}
	a.resolveOrigins()
	return a.checkCleaning(job)
}

// freeKey returns a key for an output that is not the first. It comes from the
// sink's name, so that a sink which is taken out and put back finds its own marks.
func (a *assembly) freeKey(sink string, stored []commitlog.Output) string {
	return unique(digest(sink), func(key string) bool {
		return slices.ContainsFunc(a.programs, func(p *program) bool { return p.key == key }) ||
			slices.ContainsFunc(stored, func(o commitlog.Output) bool { return o.Key == key })
	})
}

// describeOutputs starts the outputs of a commit, in the order of the programs.
func (a *assembly) describeOutputs() []commitlog.Output {
	described := make([]commitlog.Output, len(a.programs))
	for i, p := range a.programs {
		described[i] = commitlog.Output{Key: p.key, Reads: p.reads}
		if len(p.steps) > 0 {
			described[i].Fields = p.fields
		}
		for _, o := range p.allOutputs() {
			o.role.delivery(&described[i]).Sink = o.description.Name
		}
	}
	return described
}

// isStaged reports whether nobody sees any output of a batch until it is published.
func (a *assembly) isStaged() bool {
	return !slices.ContainsFunc(a.outputs, func(o *output) bool { return !o.description.Staged })
}

// write runs one micro-batch into the sinks, for the caller to stage or abort.
func (a *assembly) write(ctx context.Context, batchID int64) (written drafts, err error) {
	err = guard(func() error {
		for _, o := range a.outputs {
			if err := o.begin(ctx, batchID); err != nil {
				return err
			}
			written = append(written, o.draft)
		}
		return a.runPrograms(ctx)
	})
	if err != nil {
		written.abort()
		return nil, err
	}
	return written, nil
}

// runPrograms pushes the current micro-batch through all programs, and then writes the rows that they have set aside as failed.
func (a *assembly) runPrograms(ctx context.Context) error {
	var failed []*failedRows
	for _, p := range a.programs {
		if p.failed != nil {
			p.failed.start(ctx)
			failed = append(failed, p.failed)
		}
	}
	err := each(ctx, len(a.programs), func(ctx context.Context, i int) error {
		return a.programs[i].flow(ctx, a.programs[i].output.lanes(ctx))
	})
	if err != nil {
		return locateFailure(ctx, err)
	}
	for _, f := range failed {
		if err := f.finish(ctx); err != nil {
			return err
		}
	}
	return nil
}
