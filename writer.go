package arrowstream

import (
	"cmp"
	"context"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/session"
	"github.com/arrowstream/arrowstream/internal/sql/dsl"
	"github.com/arrowstream/arrowstream/internal/stream"
	"github.com/arrowstream/arrowstream/progress"
	"github.com/arrowstream/arrowstream/sinks"
)

// A Writer is a query that is ready to start: a DataFrame, a sink and how to run them. It is immutable.
type Writer struct {
	session *Session
	spec    session.QuerySpec
}

func init() {
	session.SpecOf = func(writer any) *session.QuerySpec { return &writer.(*Writer).spec }
}

// WriteStream returns the writer that sends df's rows to a sink.
func (df DataFrame) WriteStream(sink sinks.Sink) Writer { return df.writer(sink, dsl.Caller().Pos()) }

func (df DataFrame) writer(sink sinks.Sink, at Position) Writer {
	df = df.withError(df.frame.Check(at))
	return Writer{session: df.session, spec: session.QuerySpec{Frame: df.frame, Target: stream.Target{Sink: sink}, Position: at}}
}

// Write sends the rows of a DataFrame that reads no stream to a sink, and returns when all are written.
func (df DataFrame) Write(ctx context.Context, sink sinks.Sink) error {
	spec := df.WriteStream(sink).spec
	streaming, err := spec.IsStreaming(ctx)
	if err != nil {
		return err
	}
	if streaming {
		return fault.Invalid(spec.Position, "WRITE_STREAM_NOT_ALLOWED", "Write would never return for a stream").WithHint("use WriteStream")
	}
	_, err = spec.RunBatch(ctx)
	return err
}

// OutputMode says which rows each micro-batch gives. The default is sinks.Append.
// An INSERT takes its mode from its table, and logs a warning if it is given another.
func (w Writer) OutputMode(mode sinks.Mode) Writer {
	w.spec = w.spec.WithOutputMode(mode)
	return w
}

// And adds the outputs of other writers, all of which must read streams. They then run as one query, with w's
// checkpoint, trigger and name, and a source that several of them read is read once. Each keeps its own
// output mode, watermark and state, and so gives the same rows as it would alone.
func (w Writer) And(others ...Writer) Writer {
	for _, other := range others {
		w.spec = w.spec.And(other.spec)
	}
	return w
}

// LateRows sends the rows that are behind the watermark to a sink, instead of dropping them.
// They have all the columns with which they reach a stateful operator, and then _source and _watermark.
func (w Writer) LateRows(sink sinks.Sink) Writer {
	w.spec.Late = stream.Target{Sink: sink}
	return w
}

// FailedRows sends the rows on which an expression fails to a sink, instead of stopping the query.
// Its columns are the strings source, place, condition, cause and record, which holds the row as JSON.
func (w Writer) FailedRows(sink sinks.Sink) Writer {
	w.spec.Failed = stream.Target{Sink: sink}
	return w
}

// Checkpoint names the folder in which the query records its progress and state,
// and from which it resumes. Without one, a sink whose output is durable is refused.
func (w Writer) Checkpoint(address string) Writer {
	w.spec = w.spec.WithCheckpoint(address)
	return w
}

// Trigger says when micro-batches run. With the zero Trigger, the setting arrowstream.trigger decides.
func (w Writer) Trigger(trigger Trigger) Writer {
	w.spec.Trigger = trigger.trigger
	return w
}

// QueryName names the query in its progress reports. No two active queries of a session can share a name.
func (w Writer) QueryName(name string) Writer {
	w.spec.Name = name
	return w
}

// AsyncProgressTracking is Spark's asyncProgressTrackingEnabled. Micro-batches do not wait for
// the checkpoint, which is written once in each interval, so a crash repeats up to that much
// output. It is for a query without state, into a sink that takes rows at least once.
// An interval of zero or less means a second.
func (w Writer) AsyncProgressTracking(interval time.Duration) Writer {
	w.spec.ProgressInterval = cmp.Or(max(interval, 0), session.DefaultProgressInterval)
	return w
}

// OnProgress sets a function that is called after each micro-batch is published, in order.
// The next micro-batch does not commit until it has returned.
func (w Writer) OnProgress(report func(progress.Report)) Writer {
	w.spec.OnProgress = report
	return w
}

// Position is the place of the writer's statement in its script, or of the Go call that made it.
func (w Writer) Position() Position { return w.spec.Position }

// IsStreaming reports whether the query reads a stream.
func (w Writer) IsStreaming(ctx context.Context) (bool, error) { return w.spec.IsStreaming(ctx) }

// Explain returns the plan that Start would run, and says when each operator's state expires.
func (w Writer) Explain(ctx context.Context) (text string, err error) {
	return w.spec.Explain(ctx, session.LogicalPlan)
}

// ExplainPhysical returns the operators that Start would run, with the exchanges that move rows between workers.
// The text is for people to read, and may change in any release.
func (w Writer) ExplainPhysical(ctx context.Context) (text string, err error) {
	return w.spec.Explain(ctx, session.PhysicalPlan)
}

// Start checks the query, recovers what its checkpoint holds, and runs it in the background.
// Ending ctx abandons the current micro-batch, which a restart runs again.
// A query that reads no stream runs once, and ignores its checkpoint and trigger.
func (w Writer) Start(ctx context.Context) (_ *Query, err error) {
	if w.session == nil {
		return nil, w.spec.Frame.Check(dsl.Caller().Pos())
	}
	return w.session.streams.start(ctx, w.spec)
}

// CheckCheckpoint is a dry run of Start on the writer's checkpoint. It returns a line
// for each thing that would be kept, start empty or be dropped, or else the error with
// which Start would refuse the state. It writes nothing, and disturbs no running query.
func (w Writer) CheckCheckpoint(ctx context.Context) (notes []string, err error) {
	return w.spec.CheckCheckpoint(ctx)
}
