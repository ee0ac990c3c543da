package stream

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/physical"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/progress"
	"github.com/arrowstream/arrowstream/sinks"
)

// A Job is everything that a query is started with.
type Job struct {
	// Outputs has at least one. If there are more, each reads a stream.
	Outputs []*Output
	Name    string
	Trigger Trigger
	// Checkpoint may be nil, for a query that is never resumed.
	Checkpoint objstore.Store
	// ProgressInterval, if set, is the least time between commits, which then do not hold batches up.
	ProgressInterval time.Duration
	// Allocator may be nil, for a pool of the query's own.
	Allocator  memory.Allocator
	Clock      func() time.Time
	Logger     *slog.Logger
	OnProgress func(progress.Report)
	// Watcher may be nil, and is told nothing of a job that reads no stream.
	Watcher Watcher
	// Peers are the checkpoints of the other queries of its script, which are meant to write where it does.
	Peers []string
	// Group is the id of the group that the query is a task of, if it is one.
	Group string
	// Review, if set, is given the job each time that it has been prepared. It may refuse the job, or change its settings.
	Review func(context.Context, *Job) error
	// Replan makes the job anew, for when a source has gained columns or has another name in the checkpoint.
	Replan func(context.Context) (Job, error)
}

// An Output is one result of a query, and where it goes.
type Output struct {
	Target
	Mode     sinks.Mode
	Settings Settings
	// Position is the place of the statement, for errors that concern all of it.
	Position fault.Position
	// Late, if set, takes the rows that come after the watermark, and Failed those that fail an expression. Prepare makes their plans.
	Late, Failed *Target

	lateTable *physical.LateTable
	renamings []expr.Renaming
}

// targets returns the output's own target, and those of the rows that it sets aside.
func (o *Output) targets() []*Target {
	return slices.DeleteFunc([]*Target{&o.Target, o.Late, o.Failed}, func(t *Target) bool { return t == nil })
}

// A Target is a sink and its rows.
type Target struct {
	// Plan is analyzed. Prepare checks it, fits it to the sink and optimizes it.
	Plan plan.Node
	Sink sinks.Sink
	// Columns, if set, are those that the sink's table declares.
	Columns []types.Field
	// Arrangement says which of the plan's columns are matched to the table's by name.
	Arrangement plan.Arrangement
	// Description is set by Prepare.
	Description sinks.Description
}

// settings returns those of the first output, which hold for all that the outputs share.
func (job *Job) settings() Settings { return job.Outputs[0].Settings }

func (job *Job) position() fault.Position { return job.Outputs[0].Position }

// IsStreaming reports whether the job reads a stream.
func (job *Job) IsStreaming() bool { return plan.IsStreaming(job.Outputs[0].Plan) }

// SchemaOf returns the columns of a plan as a struct type.
func SchemaOf(n plan.Node) *types.Type { return physical.SchemaOf(n.Output()) }

// Prepare refuses a job that could not run, and otherwise makes its plans ready to build. It writes nothing.
func (job *Job) Prepare(ctx context.Context) error {
	for _, o := range job.Outputs {
		if len(job.Outputs) > 1 && !plan.IsStreaming(o.Plan) {
			return fault.Invalid(o.Position, "", "this output reads no stream, so it cannot run with others under one checkpoint").
				WithHint("read a table with STREAM(name), or run it by itself")
		}
		job.unstage(o)
		if err := o.prepare(ctx); err != nil {
			return fault.At(o.Position, err)
		}
		if err := job.checkProgressInterval(o); err != nil {
			return err
		}
	}
	if err := cmp.Or(job.checkObservations(), job.checkReplacements(), job.checkLoops()); err != nil {
		return err
	}
	if job.Review == nil {
		return nil
	}
	return job.Review(ctx, job)
}

// checkReplacements refuses an output that replaces all the rows of a table to which another writes too.
func (job *Job) checkReplacements() error {
	for _, o := range job.Outputs {
		if o.Mode != sinks.Complete || !o.Description.Durable {
			continue
		}
		isSameTable := func(t *Target) bool { return t != &o.Target && t.Description.Name == o.Description.Name }
		if slices.ContainsFunc(job.Outputs, func(other *Output) bool { return slices.ContainsFunc(other.targets(), isSameTable) }) {
			return fault.Invalid(o.Position, "",
				"this output replaces all the rows of %s at each batch, and so would remove those of another output", o.Description.Name).
				WithHint("give each output in complete mode a table of its own")
		}
	}
	return nil
}

// checkObservations refuses two observations of one name. One observation may be used twice.
func (job *Job) checkObservations() error {
	byName := map[string]*plan.Observe{}
	for _, o := range job.Outputs {
		for n := range plan.Nodes(o.Plan) {
			observe, ok := n.(*plan.Observe)
			if !ok {
				continue
			}
			if other := byName[observe.Name]; other != nil && other.Origin != observe.Origin {
				return fault.Invalid(observe.Origin.Pos(), "DUPLICATED_METRICS_NAME", "two observations are named %q", observe.Name).
					WithHint("rename one")
			}
			byName[observe.Name] = observe
		}
	}
	return nil
}

func (o *Output) prepare(ctx context.Context) error {
	if err := plan.Check(o.Plan, o.Mode); err != nil {
		return err
	}
	if err := o.fit(ctx, &o.Target, o.Mode); err != nil {
		return err
	}
	o.renamings = o.storedRenamings()
	if !plan.IsStreaming(o.Plan) {
		o.Late = nil // No row of a table is late.
	}
	if o.Late != nil {
		o.Plan = plan.KeepLateRows(o.Plan)
	}
	o.Plan = plan.Optimize(o.Plan)
	if err := plan.CheckJoins(o.Plan); err != nil {
		return err
	}
	if o.Late != nil {
		if err := o.prepareLate(ctx); err != nil {
			return err
		}
	}
	if o.Failed == nil {
		return nil
	}
	o.Failed.Plan = physical.FailedTable()
	return o.fit(ctx, o.Failed, sinks.Append)
}

// prepareLate makes the plan of the late rows, from the output's optimized plan.
func (o *Output) prepareLate(ctx context.Context) error {
	o.lateTable = physical.NewLateTable(o.Plan)
	if o.lateTable == nil {
		return fault.Invalid(o.Position, "", "no row of this query can be late, so there are none to keep").
			WithHint("late rows need a watermark, and then an aggregation, a deduplication, a join of two streams or a function with state")
	}
	o.Late.Plan = o.lateTable.Plan
	err := o.fit(ctx, o.Late, sinks.Append)
	o.lateTable.Plan = o.Late.Plan
	return err
}

// PhysicalPlan plans an output of a job that has been prepared. It does no I/O.
func (o *Output) PhysicalPlan() (*physical.Plan, error) {
	query := physical.Query{
		Logical:  o.Plan,
		Mode:     o.Mode,
		Workers:  o.Settings.Workers,
		Parallel: o.Description.Parallel,
		Late:     o.lateTable,
		Secrets:  o.Settings.Secrets,
	}
	if o.Failed != nil {
		query.Failed = o.Failed.Plan
	}
	return physical.NewPlan(query)
}

// fit converts a target's rows to the columns that its table declares, and then to those that its sink has.
func (o *Output) fit(ctx context.Context, t *Target, mode sinks.Mode) (err error) {
	if err := o.arrange(ctx, t); err != nil {
		return err
	}
	if t.Columns != nil {
		if t.Plan, err = plan.Store(t.Plan, t.Columns, o.Settings.Settings, o.Position); err != nil {
			return err
		}
	}
	if t.Description, err = t.Sink.Describe(ctx, SchemaOf(t.Plan).Schema()); err != nil {
		return err
	}
	if modes := t.Description.Modes; plan.IsStreaming(o.Plan) && modes != nil && !slices.Contains(modes, mode) {
		return fault.Invalid(o.Position, "STREAMING_OUTPUT_MODE.UNSUPPORTED_DATASOURCE",
			"%s cannot take %s mode", t.Description.Name, mode).
			WithHint("use %s mode, or another sink", modes[0])
	}
	if t.Description.Schema == nil {
		return nil
	}
	wanted, err := types.FromSchema(t.Description.Schema)
	if err == nil && !wanted.Equal(SchemaOf(t.Plan)) {
		t.Plan, err = plan.Store(t.Plan, wanted.Fields, o.Settings.Settings, o.Position)
	}
	return err
}

// checkDurable refuses a stream without a checkpoint whose output outlives the process.
func (job *Job) checkDurable() error {
	for _, o := range job.Outputs {
		for _, t := range o.targets() {
			if job.IsStreaming() && t.Description.Durable && job.Checkpoint == nil {
				return fault.Invalid(o.Position, "",
					"a stream into %s needs a checkpoint, or a restart would write its rows again", t.Description.Name).
					WithHint("give it a folder of its own: --checkpoint DIR for the command, Checkpoint(dir) in Go")
			}
		}
	}
	return nil
}
