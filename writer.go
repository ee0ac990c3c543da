package arrowstream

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
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/sql/dsl"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/internal/stream"
	"github.com/arrowstream/arrowstream/progress"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sources"
)

// A Writer is a query that is ready to start: a DataFrame, a sink and how to run them. It is immutable.
type Writer struct {
	frame DataFrame
	// late takes the late rows, and failed those that fail an expression, if they have a sink.
	target, late, failed stream.Target
	// declared is set if the sink is a table.
	declared bool
	// others are the query's further outputs.
	others []Writer
	// peers are the checkpoints of the queries that its script runs beside it.
	peers []string
	// explains is set for EXPLAIN of a bare query, whose answer depends on the mode.
	explains         bool
	mode             sinks.Mode
	name             string
	checkpoint       string
	trigger          Trigger
	progressInterval time.Duration
	onProgress       func(progress.Report)
	at               Position
}

// WriteStream returns the writer that sends df's rows to a sink.
func (df DataFrame) WriteStream(sink sinks.Sink) Writer {
	return Writer{frame: df, target: stream.Target{Sink: sink}, at: dsl.Caller().Pos()}
}

// Write sends the rows of a DataFrame that reads no stream to a sink, and returns when it has.
func (df DataFrame) Write(ctx context.Context, sink sinks.Sink) error {
	w := df.WriteStream(sink)
	if streaming, err := w.IsStreaming(ctx); err != nil || streaming {
		return cmp.Or(err, error(fault.Invalid(w.at, "WRITE_STREAM_NOT_ALLOWED", "Write would never return for a stream").WithHint("use WriteStream")))
	}
	return w.run(ctx)
}

// run is Start and Await, for a query that ends by itself or with ctx.
func (w Writer) run(ctx context.Context) error {
	query, err := w.Start(ctx)
	if err != nil {
		return err
	}
	return query.Await(context.WithoutCancel(ctx))
}

// OutputMode says which rows each micro-batch gives. The default is sinks.Append.
// An INSERT takes its mode from its table, and warns that it ignores another.
func (w Writer) OutputMode(mode sinks.Mode) Writer {
	if !w.declared {
		w.mode = mode
	} else if mode != "" && mode != w.outputMode() {
		w.frame.session.options.Logger.Warn(fault.Invalid(w.at, "", "%s mode is ignored: an INSERT takes its table's %s option", mode, outputModeOption).Error())
	}
	if w.explains {
		w.frame.about = explain(w.outputMode(), w.frame.settings.Secrets)
	}
	return w
}

// And adds the outputs of other writers, all of which must read streams. They then run as one query, with w's
// checkpoint, trigger and name, and a source that several of them read is read once. Each keeps its own
// output mode, watermark and state, and so gives the rows that it would alone.
func (w Writer) And(others ...Writer) Writer {
	for _, other := range others {
		w.others = slices.Concat(w.others, other.outputs())
	}
	return w
}

func (w Writer) outputs() []Writer { return append([]Writer{w}, w.others...) }

// LateRows sends the rows that come after the watermark to a sink, where they would otherwise be dropped.
// They have all the columns with which they reach a stateful step, and then _source and _watermark.
func (w Writer) LateRows(sink sinks.Sink) Writer {
	w.late = stream.Target{Sink: sink}
	return w
}

// FailedRows sends the rows that fail an expression to a sink, where they would otherwise stop the query.
// Its columns are the strings source, place, condition, cause and record, which holds the row as JSON.
func (w Writer) FailedRows(sink sinks.Sink) Writer {
	w.failed = stream.Target{Sink: sink}
	return w
}

// Checkpoint names the folder in which the query records its progress and state,
// and from which it resumes. Without one, a sink whose output is durable is refused.
func (w Writer) Checkpoint(address string) Writer {
	w.checkpoint, w.others = address, slices.Clone(w.others)
	for i := range w.others {
		w.others[i].checkpoint = address
	}
	return w
}

// Trigger says when micro-batches run. The zero Trigger leaves that to the setting arrowstream.trigger.
func (w Writer) Trigger(trigger Trigger) Writer {
	w.trigger = trigger
	return w
}

// QueryName names the query in its progress reports. No two active queries of a session have one name.
func (w Writer) QueryName(name string) Writer {
	w.name = name
	return w
}

// AsyncProgressTracking is Spark's asyncProgressTrackingEnabled: batches do not
// wait for the checkpoint, which is written once in an interval, so a crash repeats
// up to that much output. It is for a query without state, into a sink that takes
// rows at least once. An interval of zero or less means a second.
func (w Writer) AsyncProgressTracking(interval time.Duration) Writer {
	w.progressInterval = cmp.Or(max(interval, 0), time.Second)
	return w
}

// OnProgress has report called after each micro-batch is published, in order. The next one's commit waits for it.
func (w Writer) OnProgress(report func(progress.Report)) Writer {
	w.onProgress = report
	return w
}

// Position is the place of the writer's statement in its script, or of the Go call that made it.
func (w Writer) Position() Position { return w.at }

// IsStreaming reports whether the query reads a stream.
func (w Writer) IsStreaming(ctx context.Context) (bool, error) {
	n, err := w.frame.analyze(w.prepare(ctx))
	return err == nil && plan.IsStreaming(n), err
}

// Explain returns the plan that Start would run, and says when each step's state expires.
func (w Writer) Explain(ctx context.Context) (text string, err error) {
	defer w.frame.session.hide(&err, &text, nil)
	defer fault.Recover(&err)
	ctx = w.prepare(ctx)
	job, err := w.job(ctx)
	if err != nil {
		return "", err
	}
	if err := job.Prepare(ctx); err != nil {
		return "", err
	}
	for _, o := range job.Outputs {
		text += "Write to " + o.Description.Name
		if job.IsStreaming() {
			text += fmt.Sprintf(" in %s mode", o.Mode)
		}
		if o.Late != nil {
			text += ", and late rows to " + o.Late.Description.Name
		}
		if o.Failed != nil {
			text += ", and failed rows to " + o.Failed.Description.Name
		}
		text += "\n" + plan.Explain(o.Plan, o.Mode)
	}
	return text, nil
}

// Start checks the query, recovers what its checkpoint holds, and runs it in
// the background. Ending ctx abandons the micro-batch in hand, which a restart
// runs again. A query that reads no stream runs once, and ignores its checkpoint and trigger.
func (w Writer) Start(ctx context.Context) (_ *Query, err error) {
	defer w.frame.session.hide(&err, nil, nil)
	ctx = w.prepare(ctx)
	job, err := w.job(ctx)
	if err != nil {
		return nil, err
	}
	return w.frame.session.streams.start(ctx, job)
}

// CheckCheckpoint is a dry run of Start on the writer's checkpoint. It returns a line
// for each thing that would be kept, start empty or be dropped, or else the error with
// which Start would refuse the state. It writes nothing, and disturbs no running query.
func (w Writer) CheckCheckpoint(ctx context.Context) (notes []string, err error) {
	defer w.frame.session.hide(&err, nil, &notes)
	ctx = w.prepare(ctx)
	job, err := w.job(ctx)
	if err != nil {
		return nil, err
	}
	return stream.Check(ctx, job)
}

// prepare lets the sources reach the session's stores, and what they have kept in the checkpoint.
func (w Writer) prepare(ctx context.Context) context.Context {
	ctx = w.frame.withSession(ctx)
	if w.checkpoint == "" {
		return ctx
	}
	store, err := objstore.At(ctx, w.checkpoint)
	if err != nil {
		return ctx // job reports it
	}
	return context.WithValue(ctx, shared.NotesKey{}, func(source string) sources.Notes { return commitlog.ReadNotes(store, source) })
}

func (w Writer) job(ctx context.Context) (job stream.Job, err error) {
	for _, each := range w.outputs() {
		output, err := each.output(ctx)
		if err != nil {
			return job, err
		}
		if err := w.checkCompanion(each); err != nil {
			return job, err
		}
		job.Outputs = append(job.Outputs, output)
	}
	options := w.frame.session.options
	job.Name, job.Trigger, job.OnProgress, job.ProgressInterval = w.name, cmp.Or(w.trigger.trigger, w.frame.settings.Trigger), w.onProgress, w.progressInterval
	job.Clock, job.Allocator, job.Logger, job.Replan, job.Peers = options.Clock, options.Allocator, options.Logger, w.job, w.peers
	if w.checkpoint != "" {
		job.Checkpoint, err = objstore.At(ctx, w.checkpoint)
	}
	return job, fault.At(w.at, err)
}

func (w Writer) output(ctx context.Context) (*stream.Output, error) {
	o := &stream.Output{Target: w.target, Settings: w.frame.settings, Position: w.at}
	var err error
	if o.Plan, err = w.frame.analyze(ctx); err != nil {
		return nil, err
	}
	if o.Sink == nil {
		return nil, fault.Invalid(w.at, "", "the query has no sink for its rows")
	}
	if w.late.Sink != nil {
		o.Late = &w.late
	}
	if w.failed.Sink != nil {
		o.Failed = &w.failed
	}
	mode, refusal := parseMode(w.outputMode())
	o.Mode = mode
	if refusal != nil {
		return nil, fault.At(w.at, refusal)
	}
	return o, nil
}

// checkCompanion refuses a further output that was meant to run in another way than w does.
func (w Writer) checkCompanion(other Writer) error {
	switch {
	case other.frame.session != w.frame.session:
		return fault.Invalid(other.at, "", "the outputs of a query must be of one session").WithHint("make their DataFrames from the same Session")
	case other.checkpoint != "" && other.checkpoint != w.checkpoint:
		return fault.Invalid(other.at, "", "this output has another checkpoint than the query that it is part of").WithHint("name the checkpoint once, for them all")
	case other.trigger != Trigger{} && other.trigger != w.trigger:
		return fault.Invalid(other.at, "", "this output has another trigger than the query that it is part of").WithHint("give the trigger once, for them all")
	}
	return nil
}

func (w Writer) outputMode() sinks.Mode { return cmp.Or(w.mode, sinks.Append) }

func parseMode(given sinks.Mode) (sinks.Mode, *fault.Error) {
	text := string(given)
	modes := []string{string(sinks.Append), string(sinks.Update), string(sinks.Complete)}
	if mode := strings.ToLower(text); slices.Contains(modes, mode) {
		return sinks.Mode(mode), nil
	}
	return "", fault.Invalid(fault.Position{}, "STREAMING_OUTPUT_MODE.INVALID", "there is no output mode %q", text).
		WithHint("%s", fault.Suggest(text, modes))
}
