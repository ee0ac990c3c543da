package arrowstream

import (
	"context"
	"slices"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/session"
	"github.com/arrowstream/arrowstream/progress"
	"github.com/arrowstream/arrowstream/sinks"
)

// A Pipeline is a whole script that is ready to run, as the command runs it. It is immutable.
//
// Statements that read no stream run one after another. Streaming tables and materialized views run
// where the last of them is defined, in the order in which they read each other. Other statements that
// read streams come last, and those that have the same checkpoint run as one query: see Writer.And.
type Pipeline struct {
	session *Session
	script  session.Pipeline
}

// Pipeline executes a script's declarations and settings, and returns the rest of it. An INSERT writes
// to its table, and a query to results. Errors refer to the script by name. Streaming tables and
// materialized views need the delta connectors among both the session's Sources and its Sinks.
func (s *Session) Pipeline(name, text string, results sinks.Sink) (p Pipeline, err error) {
	script, err := s.inner.Pipeline(name, text, results)
	if err != nil {
		return Pipeline{}, err
	}
	return Pipeline{session: s, script: script}, nil
}

// IsEmpty reports whether the script had only declarations and settings.
func (p Pipeline) IsEmpty() bool { return p.script.IsEmpty() }

// OutputMode sets the output mode of the script's queries. An INSERT takes its mode from its table instead.
func (p Pipeline) OutputMode(mode sinks.Mode) Pipeline {
	p.script = p.script.WithOutputMode(mode)
	return p
}

// Checkpoint names one folder for all of the pipeline's checkpoints, in place of any table's
// checkpointLocation. Without one, a streaming table keeps its checkpoints in its own folder.
func (p Pipeline) Checkpoint(address string) Pipeline {
	p.script = p.script.WithCheckpoint(address)
	return p
}

// Trigger says when each streaming query's micro-batches run. With a trigger that ends, such as AvailableNow,
// a streaming table or materialized view starts when those that it reads have ended. With any other,
// all run at once, and a view is refreshed when what it reads has changed.
func (p Pipeline) Trigger(trigger Trigger) Pipeline {
	p.script = p.script.WithTrigger(trigger.trigger)
	return p
}

// OnProgress sets a function that is called after each micro-batch of any stream and each refresh of a view, one call at a time.
func (p Pipeline) OnProgress(report func(progress.Report)) Pipeline {
	p.script.OnProgress = report
	return p
}

// FullRefresh makes a run first empty the named streaming tables, and read their sources again from the start.
// With no names, it does so for all that allow it. Tables that read them as streams get a full refresh too.
func (p Pipeline) FullRefresh(tables ...string) Pipeline {
	p.script.Refresh = slices.Clone(tables)
	p.script.RefreshAll = len(tables) == 0
	return p
}

// Explain returns the plan of each query, in the order in which they start.
func (p Pipeline) Explain(ctx context.Context) (text string, err error) {
	return p.script.Explain(ctx, session.LogicalPlan)
}

// ExplainPhysical is Writer.ExplainPhysical for each query, in the order in which they start.
func (p Pipeline) ExplainPhysical(ctx context.Context) (text string, err error) {
	return p.script.Explain(ctx, session.PhysicalPlan)
}

// CheckCheckpoint is Writer.CheckCheckpoint for each streaming query.
func (p Pipeline) CheckCheckpoint(ctx context.Context) (notes []string, err error) {
	return p.script.CheckCheckpoint(ctx)
}

// Start runs the pipeline in the background. A statement is checked in its turn, since it may read what an earlier
// one wrote, so most errors come from Await. Ending ctx abandons the current micro-batches, which a restart runs again.
func (p Pipeline) Start(ctx context.Context) (*PipelineRun, error) {
	if p.session == nil {
		return nil, fault.Invalid(Position{}, "", "the pipeline has no script").WithHint("make it with Session.Pipeline")
	}
	run, err := p.script.Start(ctx, p.session.streams.launch)
	if err != nil {
		return nil, err
	}
	return &PipelineRun{run}, nil
}

// A PipelineRun is a running pipeline. The first of its queries to fail stops the others. It is safe for concurrent use.
type PipelineRun struct{ run *session.Run }

// Await waits for the whole pipeline to end, and returns what made it fail, if anything.
// If ctx ends first, it returns that error and the pipeline runs on.
func (r *PipelineRun) Await(ctx context.Context) error { return r.run.Await(ctx) }

// Stop lets each stream finish its current micro-batch, starts nothing more, and then waits as Await does.
// A statement that reads no stream is cancelled. That is a failure, since no later run would resume it.
func (r *PipelineRun) Stop(ctx context.Context) error {
	r.run.RequestStop()
	return r.run.Await(ctx)
}
