package session

import (
	"context"
	"slices"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/sources"
)

// validate finds every mistake that can be found before any dataset is written.
func (g *graph) validate(ctx context.Context) error {
	if _, err := g.explain(ctx, LogicalPlan); err != nil {
		return err
	}
	p := g.pipeline
	p.after = slices.DeleteFunc(slices.Clone(p.after), QuerySpec.isDeclaration)
	for _, check := range []func(context.Context) error{
		p.checkStreamsComeLast,
		g.checkStreamingReaders,
		g.checkCleanSource,
		p.checkCheckpointUsed,
		p.checkStatementsCanStart,
	} {
		if err := check(ctx); err != nil {
			return err
		}
	}
	return nil
}

// checkStreamsComeLast refuses a batch statement after a streaming one, since it would wait for the stream to end.
func (p Pipeline) checkStreamsComeLast(ctx context.Context) error {
	for i := 1; i < len(p.after); i++ {
		previous := p.after[i-1]
		if !previous.isKnownStream(ctx) {
			continue
		}
		if streaming, err := p.after[i].IsStreaming(ctx); err == nil && !streaming {
			return fault.Invalid(previous.Position, "", "a streaming query must be the script's last, or be followed only by others").
				WithHint("put the queries that read no stream first, or in a file of their own")
		}
	}
	return nil
}

// checkCheckpointUsed refuses a checkpoint for a script that reads no stream, which would write all its rows again at each run.
// A statement that cannot be analyzed yet, because it reads what an earlier one writes, may turn out to read a stream.
func (p Pipeline) checkCheckpointUsed(ctx context.Context) error {
	i := slices.IndexFunc(p.after, func(q QuerySpec) bool { return q.checkpoint != "" && !q.inheritsCheckpoint })
	if i < 0 || p.datasets != nil {
		return nil
	}
	mayStream := slices.ContainsFunc(p.after, func(q QuerySpec) bool {
		streaming, err := q.IsStreaming(ctx)
		return streaming || err != nil
	})
	if mayStream {
		return nil
	}
	return fault.Invalid(p.after[i].Position, "",
		"%w, so its checkpoint would record nothing, and each run would give all the rows again", fault.ErrNoStream).
		WithHint("to take each row once, read the table as STREAM(name); or leave the checkpoint out")
}

// checkStatementsCanStart refuses a batch statement after streaming tables that run until they are stopped.
func (p Pipeline) checkStatementsCanStart(ctx context.Context) error {
	if p.trigger.Bounded || len(p.after) == 0 || !p.hasStreamingTable() {
		return nil
	}
	if streaming, err := p.after[0].IsStreaming(ctx); err != nil || streaming {
		return err
	}
	return fault.Invalid(p.after[0].Position, "", "this statement would wait for streaming tables that never end").
		WithHint("run the pipeline with the trigger available-now, or put the statement in a file of its own")
}

// checkRefreshNames refuses a full refresh of datasets that the script does not define.
func (p Pipeline) checkRefreshNames() error {
	if p.datasets == nil && (p.RefreshAll || p.Refresh != nil) {
		return fault.Invalid(fault.Position{}, "", "a full refresh is of streaming tables, and the script defines none").
			WithHint("to run an INSERT from the start, give it a new checkpoint and a new output")
	}
	var defined []string
	for _, d := range p.datasets {
		defined = append(defined, d.name())
	}
	for _, name := range p.Refresh {
		if findDataset(p.datasets, name) == nil {
			return fault.Invalid(fault.Position{}, "TABLE_OR_VIEW_NOT_FOUND", "the script defines no table %q to refresh", name).
				WithHint("%s", fault.Suggest(name, defined))
		}
	}
	return nil
}

// forbidDatasets is the describer for statements that run before the datasets do, and so cannot read one.
func (p Pipeline) forbidDatasets(ctx context.Context, d *dataset) (sources.Description, error) {
	if !slices.Contains(p.datasets, d) {
		return d.table.Describe(ctx)
	}
	err := fault.Invalid(fault.Position{}, "", "the %s %q is not yet up to date when this statement runs", d.kind(), d.name()).
		WithHint("move the statement below the last streaming table, materialized view and flow")
	return sources.Description{}, err
}
