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
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/names"
	"github.com/arrowstream/arrowstream/internal/base/parallel"
	"github.com/arrowstream/arrowstream/internal/io/origin"
	"github.com/arrowstream/arrowstream/internal/physical"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/internal/sql/signature"
	"github.com/arrowstream/arrowstream/internal/stream/evolve"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sources"
	"github.com/arrowstream/arrowstream/state"
)

// An execution is the operators and sinks of one run of a job, with all that they share.
type execution struct {
	*physical.Runtime
	warnings *warnings
	// malformed counts the values that functions could not parse in the current micro-batch.
	malformed atomic.Int64

	// programs has one for each of the job's outputs, and destinations has the sinks of all of them.
	programs     []*program
	destinations []*destination

	// checkpoint is the address of the query's checkpoint, if it has one.
	checkpoint string
	// origins says what each stream reads, and readings has a digest of each reading of it. Both are keyed by the stream's name.
	origins  map[string]origin.Origin
	readings map[string][]string

	// notes say what becomes of the checkpoint's contents in this run.
	notes []evolve.Note
	// migrations say how each operator restores its stored state.
	migrations map[*physical.StatefulOperator]evolve.Migration
	// dropsOutput means that the checkpoint has the state of an output which the query no longer has.
	dropsOutput bool
	// commitSoon asks for a micro-batch even without input, whose commit records what the user has accepted.
	commitSoon atomic.Bool
}

// A program runs one output of a job.
type program struct {
	*physical.Program
	exec *execution
	// at is the place of the statement.
	at       fault.Position
	settings Settings
	mode     sinks.Mode

	// key names the output in the checkpoint. Reads is a digest of its sources and filters, which tells it from others with the same sink.
	key, reads string
	// fields are the paths of the fields that its input has, or has had.
	fields  []string
	clauses []*clause
	// renamings are the generated names that it stores, and that the first release generated differently.
	renamings []expr.Renaming
	// late is nil unless late rows are kept, and failed is nil unless the rows that fail an expression are.
	result, late, failed *destination
}

func newExecution(job Job) *execution {
	settings := job.settings()
	newStore := func() *state.Store {
		return state.NewStore(state.Options{
			MemoryLimit: settings.Memory,
			Sharers:     settings.MemorySharers,
			SpillDir:    settings.SpillDir,
			Workers:     settings.Workers,
		})
	}
	e := &execution{warnings: newWarnings(job.Logger), migrations: map[*physical.StatefulOperator]evolve.Migration{}}
	e.Runtime = physical.NewRuntime(physical.Config{
		Env: arrowexec.Env{
			Allocator: cmp.Or[memory.Allocator](job.Allocator, &column.Pool{}),
			BatchRows: settings.BatchRows,
			State:     newStore(),
		},
		Workers:  settings.Workers,
		NewStore: newStore,
		Warn:     e.warnings.warn,
	})
	if job.Checkpoint != nil {
		e.checkpoint = job.Checkpoint.Locate("")
	}
	e.Run.BatchInfo = expr.BatchInfo{Clock: job.Clock().UnixMicro(), Query: newID()}
	e.Run.Malformed = func(count int64, first error) {
		e.malformed.Add(count)
		e.warnings.warn("a function gave NULLs for malformed values", "values", count, "first", first)
	}
	return e
}

// build makes the programs of a prepared job. It reads no rows and opens no sink.
func (e *execution) build(job Job) error {
	for _, o := range job.Outputs {
		if err := e.addProgram(o); err != nil {
			return err
		}
	}
	e.resolveOrigins()
	e.digestReadings()
	return e.checkCleaning(job)
}

func (e *execution) addProgram(o *Output) error {
	planned, err := o.PhysicalPlan()
	if err != nil {
		return err
	}
	p := &program{exec: e, at: o.Position, settings: o.Settings, mode: o.Mode, renamings: o.renamings}
	p.result = p.newDestination(&o.Target, resultRole)
	bindings := physical.Bindings{Position: o.Position, Request: sourceRequest(e.Env, o.Settings, e.warnings), Result: p.result}
	if o.Late != nil {
		p.late = p.newDestination(o.Late, lateRole)
		bindings.Late = p.late
	}
	if o.Failed != nil {
		p.failed = p.newDestination(o.Failed, failedRole)
		bindings.Failed = p.failed
	}
	p.Program = e.Add(planned, bindings)

	if len(e.programs) > 0 {
		p.setKey(e.freeKey(o.Description.Name, nil))
	}
	if plan.IsStreaming(o.Plan) {
		p.reads = names.Digest(strings.Join(append(signature.Sources(o.Plan), signature.Filters(o.Plan)), "\n"))
		p.fields = signature.InputFields(o.Plan)
	}
	e.programs = append(e.programs, p)
	return p.addClauses()
}

// sourceRequest returns the part of a request that is the same for all the sources of an output.
func sourceRequest(env arrowexec.Env, settings Settings, w *warnings) sources.Request {
	return sources.Request{
		BatchRows: env.Rows(),
		Allocator: env.Allocator,
		TimeZone:  settings.TimeZone,
		Retain:    settings.Retain,
		Workers:   settings.Workers,
		Warn:      func(cause error) { w.warn("the input may not be read as it was meant", "cause", cause) },
		Notice:    func(cause error) { w.warn("the input is not in the default dialect", "cause", cause) },
		Malformed: func(cause error) { w.warn("a record is malformed", "cause", cause) },

		TimeParserPolicy: settings.TimeParser.String(),
		Accepted: func(cause error) error {
			refusal, explained := fault.Copy(cause)
			if !explained {
				refusal = fault.Failed("", "%w", cause)
			}
			return refuseUnless(settings.Accepted, refusal)
		},
	}
}

// setKey sets the name under which the checkpoint knows the output.
func (p *program) setKey(key string) {
	p.key = key
	for _, op := range p.Operators {
		op.Output = key
	}
}

// freeKey returns a key for an output that is not the first. It is derived from the sink's
// name, so that an output which is removed and later put back finds its own marks in the sink.
func (e *execution) freeKey(sink string, stored []commitlog.Output) string {
	return names.Unique(names.Digest(sink), func(key string) bool {
		return slices.ContainsFunc(e.programs, func(p *program) bool { return p.key == key }) ||
			slices.ContainsFunc(stored, func(o commitlog.Output) bool { return o.Key == key })
	})
}

// describeOutputs returns the outputs of a new commit, in the order of the programs.
func (e *execution) describeOutputs() []commitlog.Output {
	described := make([]commitlog.Output, len(e.programs))
	for i, p := range e.programs {
		described[i] = commitlog.Output{Key: p.key, Reads: p.reads}
		if len(p.Operators) > 0 {
			described[i].Fields = p.fields
		}
		for _, d := range p.destinations() {
			d.role.delivery(&described[i]).Sink = d.description.Name
		}
	}
	return described
}

// isStaged reports whether all sinks hide the output of a micro-batch until it is published.
func (e *execution) isStaged() bool {
	return !slices.ContainsFunc(e.destinations, func(d *destination) bool { return !d.description.Staged })
}

// write runs one micro-batch into the sinks. The caller stages or aborts the result.
func (e *execution) write(ctx context.Context, batchID int64) (written sinkBatches, err error) {
	err = parallel.Guard(func() error {
		for _, d := range e.destinations {
			if err := d.begin(ctx, batchID); err != nil {
				return err
			}
			written = append(written, d.current)
		}
		return e.RunBatch(ctx)
	})
	if err != nil {
		written.abort()
		return nil, err
	}
	return written, nil
}
