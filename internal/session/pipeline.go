package session

import (
	"cmp"
	"context"
	"slices"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/stream"
	"github.com/arrowstream/arrowstream/progress"
	"github.com/arrowstream/arrowstream/sinks"
)

// A Pipeline is a whole script that is ready to run. It is a value, and may be started any number of times.
//
// The statements above the last definition of a dataset or flow run first, one after another. The datasets
// come next, in the order in which they read each other, and then the remaining statements.
type Pipeline struct {
	// OnProgress, if set, is called after each micro-batch of any stream and each refresh of a view, one call at a time.
	OnProgress func(progress.Report)
	// Refresh names the datasets that get a full refresh. RefreshAll gives one to all that allow it.
	Refresh    []string
	RefreshAll bool

	session *Session
	// before and after are the statements on either side of the last definition.
	before, after []QuerySpec
	datasets      []*dataset
	checkpoint    string
	// onlyUse means that the script is one USE statement, whose work is to check that the database exists.
	onlyUse bool
	// trigger is the one given to WithTrigger, or else scriptTrigger, which the script has left in arrowstream.trigger.
	trigger, scriptTrigger stream.Trigger
}

// Pipeline is like Script, but also accepts streaming tables, materialized views and flows.
// If it fails, the catalog is left as it was.
func (s *Session) Pipeline(name, text string, results sinks.Sink) (p Pipeline, err error) {
	defer s.redact(&err, nil, nil)
	s.mu.Lock()
	defer s.mu.Unlock()
	statements, err := s.parse(name, text)
	if err != nil {
		return Pipeline{}, err
	}
	original, database := s.catalog, s.settings.Database
	if p, err = s.buildPipeline(statements, results); err != nil {
		s.catalog = original // It would otherwise have datasets that are declared but not defined.
		s.settings.Database = database
	}
	return p, err
}

func (s *Session) buildPipeline(statements []sql.Statement, results sinks.Sink) (Pipeline, error) {
	defined := &definitions{session: s}
	if err := defined.declareAll(statements); err != nil {
		return Pipeline{}, err
	}
	var queries []QuerySpec
	beforeLastDefinition := 0
	for _, written := range statements {
		statement, err := s.fill(written)
		if dataset, ok := statement.(*sql.CreateDataset); ok && err == nil && statement != written {
			err = defined.declare(dataset, s.catalog.database) // Its name was not known above.
		}
		if err != nil {
			return Pipeline{}, err
		}
		var more []QuerySpec
		switch statement := statement.(type) {
		case *sql.CreateDataset:
			beforeLastDefinition = len(queries)
			err = defined.defineDataset(statement)
		case *sql.CreateFlow:
			beforeLastDefinition = len(queries)
			err = defined.defineFlow(statement)
		default:
			more, err = s.execute(statement, results)
		}
		if err != nil {
			return Pipeline{}, err
		}
		queries = append(queries, more...)
	}
	if err := defined.attachFlows(); err != nil {
		return Pipeline{}, err
	}
	defined.chooseLasting()
	return Pipeline{
		session:       s,
		before:        queries[:beforeLastDefinition],
		after:         queries[beforeLastDefinition:],
		datasets:      defined.datasets,
		onlyUse:       isOnlyUse(statements),
		trigger:       s.settings.Trigger,
		scriptTrigger: s.settings.Trigger,
	}, nil
}

func isOnlyUse(statements []sql.Statement) bool {
	if len(statements) != 1 {
		return false
	}
	_, isUse := statements[0].(*sql.Use)
	return isUse
}

// IsEmpty reports whether the script had only declarations and settings.
func (p Pipeline) IsEmpty() bool { return len(p.datasets) == 0 && len(p.after) == 0 && !p.onlyUse }

// WithOutputMode sets the output mode of the statements that are no INSERT.
func (p Pipeline) WithOutputMode(mode sinks.Mode) Pipeline {
	return p.mapStatements(func(q QuerySpec) QuerySpec { return q.WithOutputMode(mode) })
}

// WithCheckpoint names one folder for the checkpoints of all statements and flows.
func (p Pipeline) WithCheckpoint(address string) Pipeline {
	p.checkpoint = address
	return p.mapStatements(func(q QuerySpec) QuerySpec { return q.WithCheckpoint(address) })
}

// WithTrigger sets the trigger of all streaming queries. The zero Trigger restores the script's own.
func (p Pipeline) WithTrigger(trigger stream.Trigger) Pipeline {
	p.trigger = cmp.Or(trigger, p.scriptTrigger)
	return p
}

func (p Pipeline) mapStatements(change func(QuerySpec) QuerySpec) Pipeline {
	p.before, p.after = slices.Clone(p.before), slices.Clone(p.after)
	for _, queries := range [][]QuerySpec{p.before, p.after} {
		for i, q := range queries {
			queries[i] = change(q)
		}
	}
	return p
}

func (p Pipeline) hasStreamingTable() bool {
	return slices.ContainsFunc(p.datasets, func(d *dataset) bool { return d.Streaming })
}

// Explain returns the plan of each query, in the order in which they start.
func (p Pipeline) Explain(ctx context.Context, printPlan PlanPrinter) (text string, err error) {
	defer p.session.redact(&err, &text, nil)
	defer fault.Recover(&err)
	g, err := p.buildGraph(ctx)
	if err != nil {
		return "", err
	}
	flows, err := g.explain(ctx, printPlan)
	if err != nil {
		return "", err
	}
	before, err := p.explainStatements(ctx, g.pipeline.before, printPlan)
	if err != nil {
		return before + flows, err
	}
	after, err := p.explainStatements(ctx, g.pipeline.after, printPlan)
	return before + flows + after, err
}

// explainStatements returns the plans of the statements, up to the first that has an error.
func (p Pipeline) explainStatements(ctx context.Context, statements []QuerySpec, printPlan PlanPrinter) (text string, err error) {
	for _, q := range statements {
		q.Trigger = p.trigger
		explained, err := q.Explain(ctx, printPlan)
		if err != nil {
			return text, err
		}
		text += explained
	}
	return text, nil
}

// CheckCheckpoint calls QuerySpec.CheckCheckpoint for each streaming query, and returns all the notes.
func (p Pipeline) CheckCheckpoint(ctx context.Context) (notes []string, err error) {
	defer p.session.redact(&err, nil, &notes)
	defer fault.Recover(&err)
	g, err := p.buildGraph(ctx)
	if err != nil {
		return nil, err
	}
	p = g.pipeline
	p.after = slices.DeleteFunc(p.after, QuerySpec.isDeclaration)
	for _, n := range g.nodes {
		for _, flow := range n.queries {
			flowNotes, err := n.checkFlowCheckpoint(ctx, flow)
			if err != nil {
				return nil, n.withRefreshHint(err)
			}
			for _, note := range flowNotes {
				notes = append(notes, "Flow "+flow.Name+": "+note)
			}
		}
	}
	first := slices.IndexFunc(p.after, func(q QuerySpec) bool { return q.isKnownStream(ctx) })
	if first < 0 && p.datasets != nil {
		return notes, nil
	}
	if first < 0 {
		first = max(len(p.after)-1, 0) // Nothing streams. Checking the last statement gives the error that says why.
	}
	for _, q := range groupByCheckpoint(p.after[first:]) {
		more, err := q.CheckCheckpoint(ctx)
		if err != nil {
			return nil, err
		}
		notes = append(notes, more...)
	}
	return notes, nil
}

func (n *node) checkFlowCheckpoint(ctx context.Context, flow QuerySpec) ([]string, error) {
	_, existing, err := n.listCheckpoints(ctx)
	switch {
	case err != nil || !n.Streaming:
		return nil, err
	case n.fullRefresh || !slices.Contains(existing, catalogKey(flow.Name)):
		return []string{"It reads its sources from the start."}, nil
	}
	return flow.describedBy(n.describeInput).CheckCheckpoint(ctx)
}

// groupByCheckpoint merges the statements that share a checkpoint into one query with several outputs.
func groupByCheckpoint(statements []QuerySpec) (queries []QuerySpec) {
	for _, statement := range statements {
		i := slices.IndexFunc(queries, func(q QuerySpec) bool { return isSameFolder(q.checkpoint, statement.checkpoint) })
		if i < 0 {
			queries = append(queries, statement)
			continue
		}
		queries[i] = queries[i].And(statement.WithCheckpoint(queries[i].checkpoint))
	}
	return queries
}

// isKnownStream is like IsStreaming, but false for a query that cannot be analyzed.
// A statement that reads an earlier one's output cannot be, until its turn comes.
func (q QuerySpec) isKnownStream(ctx context.Context) bool {
	streaming, _ := q.IsStreaming(ctx)
	return streaming
}
