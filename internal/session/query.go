package session

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/shared"
	"github.com/arrowstream/arrowstream/internal/base/task"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/internal/stream"
	"github.com/arrowstream/arrowstream/progress"
	"github.com/arrowstream/arrowstream/sinks"
)

// A QuerySpec describes a query that is ready to start: a frame, its sinks and how to run it.
// It is a value, and may be copied, changed and started any number of times.
type QuerySpec struct {
	Frame  Frame
	Target stream.Target
	// Late takes the late rows, and Failed the rows that fail an expression. Each is used only if it has a sink.
	Late, Failed stream.Target
	Name         string
	// Trigger, if zero, is taken from the frame's settings.
	Trigger stream.Trigger
	// ProgressInterval, if set, turns on asynchronous progress tracking, and is the time between commits.
	ProgressInterval time.Duration
	OnProgress       func(progress.Report)
	// Position is the place of the statement, or of the Go call, that made the query.
	Position fault.Position
	// Task and Review are for the commands that run a pipeline on more than one machine. See stream.Job for Review.
	Task   *task.Task
	Review func(context.Context, *stream.Job) error

	mode       sinks.Mode
	checkpoint string
	// isInsert means that the target is a table, whose options decide the output mode.
	isInsert bool
	// explainsQuery is set for EXPLAIN of a query that is no INSERT. Its text depends on the output mode.
	explainsQuery bool
	// changer is set for a MERGE, an UPDATE or a DELETE, which runs queries of its own.
	changer *changer
	// others are further outputs that run as part of this query.
	others []QuerySpec
	// peers are the checkpoints of the queries that a pipeline runs beside this one.
	peers []string
	// ddl is set if the query changes the catalog or a table's definition.
	ddl *ddl
	// empties is the folder of the table or database whose rows the statement discards, if any.
	empties string
	// inheritsCheckpoint means that checkpoint is an option of a table in the warehouse, which the script has not asked for.
	inheritsCheckpoint bool
	// positional, if set, is the table whose columns the query's are matched to by position, once those are known.
	positional *table
}

// SpecOf takes a pointer to a Writer of the Go API, and returns the spec inside it. The root package sets it.
// It lets the command's packages set the fields that the Go API does not offer.
var SpecOf func(writer any) *QuerySpec

// A Launcher starts a job. It is stream.Start, or a function that calls it and keeps track of the active queries.
type Launcher func(context.Context, stream.Job) (*stream.Query, error)

// WithOutputMode sets the output mode. An INSERT keeps its table's mode, and warns if the given one differs.
func (q QuerySpec) WithOutputMode(mode sinks.Mode) QuerySpec {
	if !q.isInsert {
		q.mode = mode
	} else if mode != "" && mode != q.outputMode() {
		q.Frame.session.warn(fault.Invalid(q.Position, "", "%s mode is ignored: an INSERT takes its table's %s option", mode, outputModeOption))
	}
	if q.explainsQuery {
		q.Frame.inspect = explainPlan(q.outputMode(), q.Frame.settings.Secrets)
	}
	return q
}

// WithCheckpoint sets the checkpoint of all the query's outputs.
func (q QuerySpec) WithCheckpoint(address string) QuerySpec {
	q.checkpoint, q.inheritsCheckpoint = address, false
	q.others = slices.Clone(q.others)
	for i := range q.others {
		q.others[i].checkpoint = address
	}
	return q
}

// And adds the outputs of another query, which then run with q's checkpoint, trigger and name.
func (q QuerySpec) And(other QuerySpec) QuerySpec {
	q.others = slices.Concat(q.others, other.outputs())
	return q
}

func (q QuerySpec) outputs() []QuerySpec { return append([]QuerySpec{q}, q.others...) }

func (q QuerySpec) outputMode() sinks.Mode { return cmp.Or(q.mode, sinks.Append) }

// IsStreaming reports whether the query reads a stream.
func (q QuerySpec) IsStreaming(ctx context.Context) (bool, error) {
	analyzed, err := q.analyze(ctx)
	return err == nil && plan.IsStreaming(analyzed), err
}

// A PlanPrinter returns the text of one plan of a prepared output.
type PlanPrinter func(*stream.Output) (string, error)

// LogicalPlan prints the optimized logical plan, and when each operator's state expires.
func LogicalPlan(output *stream.Output) (string, error) {
	return plan.Explain(output.Plan, output.Mode), nil
}

// PhysicalPlan prints the operators that would run, and the exchanges between them.
func PhysicalPlan(output *stream.Output) (string, error) {
	planned, err := output.PhysicalPlan()
	if err != nil {
		return "", err
	}
	return planned.Explain(), nil
}

// Explain returns the plan of each output, or the error with which Start would refuse the query.
func (q QuerySpec) Explain(ctx context.Context, printPlan PlanPrinter) (text string, err error) {
	defer q.Frame.session.redact(&err, &text, nil)
	defer fault.Recover(&err)
	if q.ddl != nil {
		return q.explainDDL(ctx, printPlan)
	}
	ctx = q.connectorContext(ctx)
	job, err := q.job(ctx)
	if err != nil {
		return "", err
	}
	if err := job.Prepare(ctx); err != nil {
		return "", err
	}
	for _, output := range job.Outputs {
		text += "Write to " + output.Description.Name
		if job.IsStreaming() {
			text += fmt.Sprintf(" in %s mode", output.Mode)
		}
		if output.Late != nil {
			text += ", and late rows to " + output.Late.Description.Name
		}
		if output.Failed != nil {
			text += ", and failed rows to " + output.Failed.Description.Name
		}
		printed, err := printPlan(output)
		if err != nil {
			return "", err
		}
		text += "\n" + printed
	}
	return text, nil
}

// Start analyzes the query, and has launch run it in the background.
func (q QuerySpec) Start(ctx context.Context, launch Launcher) (_ *stream.Query, err error) {
	defer q.Frame.session.redact(&err, nil, nil)
	ctx = q.connectorContext(ctx)
	job, err := q.job(ctx)
	if err != nil {
		return nil, err
	}
	query, err := launch(ctx, job)
	if err == nil {
		q.publishMemoryTable()
	}
	return query, err
}

// RunBatch runs a query that reads no stream to its end, and returns its only progress report.
// If ctx ends first, RunBatch still waits until the query has cleaned up.
func (q QuerySpec) RunBatch(ctx context.Context) (report progress.Report, err error) {
	query, err := q.Start(ctx, stream.Start)
	if err != nil {
		return report, err
	}
	err = query.Await(context.WithoutCancel(ctx))
	if recent := query.Recent(); len(recent) > 0 {
		report = recent[len(recent)-1]
	}
	return report, err
}

// CheckCheckpoint is a dry run of Start. It returns notes on the state that would be kept, start empty or be dropped.
func (q QuerySpec) CheckCheckpoint(ctx context.Context) (notes []string, err error) {
	defer q.Frame.session.redact(&err, nil, &notes)
	ctx = q.connectorContext(ctx)
	job, err := q.job(ctx)
	if err != nil {
		return nil, err
	}
	return stream.Check(ctx, job)
}

func (q QuerySpec) analyze(ctx context.Context) (plan.Node, error) {
	return q.Frame.analyze(q.connectorContext(ctx))
}

// connectorContext returns a context with the query's environment. That has the notes which
// sources have kept in the checkpoint, such as inferred columns.
func (q QuerySpec) connectorContext(ctx context.Context) context.Context {
	env := q.Frame.environment()
	env.Task = q.Task
	if q.checkpoint != "" {
		// If this fails, the method job meets the same error, and reports it.
		if store, err := objstore.At(shared.With(ctx, env), q.checkpoint); err == nil {
			env.NotesOf = func(source string) shared.Notes { return commitlog.ReadNotes(store, source) }
		}
	}
	return shared.With(ctx, env)
}

// job analyzes all the query's outputs, and returns what package stream needs to run them.
func (q QuerySpec) job(ctx context.Context) (stream.Job, error) {
	var outputs []*stream.Output
	for _, each := range q.outputs() {
		output, err := each.output(ctx)
		if err != nil {
			return stream.Job{}, err
		}
		if err := q.checkCompatible(each); err != nil {
			return stream.Job{}, err
		}
		outputs = append(outputs, output)
	}
	config := q.Frame.session.config
	job := stream.Job{
		Outputs:          outputs,
		Name:             q.Name,
		Trigger:          cmp.Or(q.Trigger, q.Frame.settings.Trigger),
		ProgressInterval: q.ProgressInterval,
		Allocator:        config.Allocator,
		Clock:            config.Clock,
		Logger:           config.Logger,
		OnProgress:       q.OnProgress,
		Peers:            q.peers,
		Review:           q.Review,
		Replan:           q.job,
	}
	if q.Task != nil {
		job.Group = q.Task.Group
	}
	var err error
	if q.checkpoint != "" {
		job.Checkpoint, err = objstore.At(ctx, q.checkpoint)
	}
	return job, fault.At(q.Position, err)
}

func (q QuerySpec) output(ctx context.Context) (*stream.Output, error) {
	if q.ddl != nil {
		q.Frame = q.ddl.asSource(q.Frame, q.Position)
	}
	analyzed, err := q.Frame.analyze(ctx)
	if err == nil && q.positional != nil {
		q.Target.Columns, err = q.positional.currentColumns(ctx)
	}
	if err != nil {
		return nil, err
	}
	if q.Target.Sink == nil {
		return nil, fault.Invalid(q.Position, "", "the query has no sink for its rows")
	}
	mode, invalid := parseMode(q.outputMode())
	if invalid != nil {
		return nil, fault.At(q.Position, invalid)
	}
	output := &stream.Output{Target: q.Target, Mode: mode, Settings: q.Frame.settings, Position: q.Position}
	output.Plan = analyzed
	if q.Late.Sink != nil {
		output.Late = &q.Late
	}
	if q.Failed.Sink != nil {
		output.Failed = &q.Failed
	}
	return output, nil
}

// checkCompatible refuses a further output that was set up to run differently from q.
func (q QuerySpec) checkCompatible(other QuerySpec) error {
	switch {
	case other.ddl != nil && len(q.others) > 0:
		return fault.Invalid(other.Position, "", "a statement that changes the catalog cannot run as part of a streaming query").
			WithHint("run it by itself beforehand")
	case other.Frame.session != q.Frame.session:
		return fault.Invalid(other.Position, "", "the outputs of a query must be of one session").
			WithHint("make their DataFrames from the same Session")
	case other.checkpoint != "" && other.checkpoint != q.checkpoint:
		return fault.Invalid(other.Position, "", "this output has another checkpoint than the query that it is part of").
			WithHint("name the checkpoint once, for them all")
	case other.Trigger != stream.Trigger{} && other.Trigger != q.Trigger:
		return fault.Invalid(other.Position, "", "this output has another trigger than the query that it is part of").
			WithHint("give the trigger once, for them all")
	}
	return nil
}

func parseMode(given sinks.Mode) (sinks.Mode, *fault.Error) {
	text := string(given)
	modes := []string{string(sinks.Append), string(sinks.Update), string(sinks.Complete)}
	if mode := strings.ToLower(text); slices.Contains(modes, mode) {
		return sinks.Mode(mode), nil
	}
	return "", fault.Invalid(fault.Position{}, "STREAMING_OUTPUT_MODE.INVALID", "there is no output mode %q", text).
		WithHint("%s", fault.Suggest(text, modes))
}
