package arrowstream

import (
	"cmp"
	"context"
	"slices"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/progress"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sources"
)

// A Pipeline is a whole script that is ready to run, as the command runs it. It is immutable.
//
// Statements that read no stream run one after another. Streaming tables and materialized views run
// where the last of them is defined, in the order in which they read each other. Other statements that
// read streams come last, and those that have the same checkpoint run as one query: see Writer.And.
type Pipeline struct {
	session *Session
	// before and after are the statements on either side of the last definition.
	before, after []Writer
	datasets      []*dataset

	checkpoint string
	// trigger is setTrigger, which the script has left in arrowstream.trigger, unless another is given.
	trigger, setTrigger Trigger
	onProgress          func(progress.Report)
	refresh             []string
	refreshAll          bool
}

// Pipeline carries out a script's declarations and settings, and returns the rest of it. An INSERT writes
// to its table, and a query to results. Name is the script's in errors. Streaming tables and
// materialized views need the delta connectors among both the session's Sources and its Sinks.
func (s *Session) Pipeline(name, text string, results sinks.Sink) (p Pipeline, err error) {
	defer s.hide(&err, nil, nil)
	s.mu.Lock()
	defer s.mu.Unlock()
	statements, err := s.parse(name, text)
	if err != nil {
		return p, err
	}
	defined, was := &definitions{session: s}, s.catalog
	defer func() {
		if err != nil {
			s.catalog = was // or it would have datasets that are announced and not defined
		}
	}()
	for _, statement := range statements {
		if dataset, ok := statement.(*sql.CreateDataset); ok && err == nil {
			err = defined.announce(dataset)
		}
	}
	for i := 0; i < len(statements) && err == nil; i++ {
		var isDefinition bool
		isDefinition, err = defined.define(statements[i])
		if isDefinition {
			p.before, p.after = append(p.before, p.after...), nil
			continue
		}
		var writers []Writer
		writers, err = s.carryOut(statements[i:i+1], results)
		p.after = append(p.after, writers...)
	}
	if err == nil {
		err = defined.connect()
	}
	if err != nil {
		return Pipeline{}, err
	}
	p.session, p.datasets, p.setTrigger = s, defined.datasets, Trigger{s.settings.Trigger}
	return p.Trigger(Trigger{}), nil
}

// IsEmpty reports whether the script had only declarations and settings.
func (p Pipeline) IsEmpty() bool { return p.datasets == nil && p.after == nil }

// each returns the pipeline with a change made to all its statements.
func (p Pipeline) each(change func(Writer) Writer) Pipeline {
	p.before, p.after = slices.Clone(p.before), slices.Clone(p.after)
	for _, writers := range [][]Writer{p.before, p.after} {
		for i, w := range writers {
			writers[i] = change(w)
		}
	}
	return p
}

// OutputMode is that of the queries that are no INSERT.
func (p Pipeline) OutputMode(mode sinks.Mode) Pipeline {
	return p.each(func(w Writer) Writer { return w.OutputMode(mode) })
}

// Checkpoint names one folder for all that the pipeline records, in place of any table's
// checkpointLocation. Without one, a streaming table keeps its checkpoints in its own folder.
func (p Pipeline) Checkpoint(address string) Pipeline {
	p.checkpoint = address
	return p.each(func(w Writer) Writer { return w.Checkpoint(address) })
}

// Trigger says when each streaming query's micro-batches run. If it is one that ends, a dataset starts
// when those that it reads have ended. Otherwise all run at once, and views follow the datasets they read.
func (p Pipeline) Trigger(trigger Trigger) Pipeline {
	p.trigger = cmp.Or(trigger, p.setTrigger)
	return p
}

// OnProgress has report called after each micro-batch of any stream and each refresh of a view, one call at a time.
func (p Pipeline) OnProgress(report func(progress.Report)) Pipeline {
	p.onProgress = report
	return p
}

// FullRefresh has a run first empty some streaming tables, or with no names all that allow it, and
// read their sources again from the start. So it does with all that read them as streams.
func (p Pipeline) FullRefresh(tables ...string) Pipeline {
	p.refresh, p.refreshAll = slices.Clone(tables), len(tables) == 0
	return p
}

// Explain returns the plan of each query, in the order in which they start.
func (p Pipeline) Explain(ctx context.Context) (text string, err error) {
	defer p.session.hide(&err, &text, nil)
	defer fault.Recover(&err)
	g, err := p.survey(ctx)
	if err != nil {
		return "", err
	}
	flows, err := g.explain(ctx)
	for i, w := range slices.Concat(p.before, p.after) {
		if i == len(p.before) {
			text, flows = text+flows, ""
		}
		if err == nil {
			var plan string
			plan, err = w.Trigger(p.trigger).Explain(g.planning(ctx))
			text += plan
		}
	}
	return text + flows, err
}

// CheckCheckpoint is Writer.CheckCheckpoint for each streaming query.
func (p Pipeline) CheckCheckpoint(ctx context.Context) (notes []string, err error) {
	defer p.session.hide(&err, nil, &notes)
	defer fault.Recover(&err)
	g, err := p.survey(ctx)
	if err != nil {
		return nil, err
	}
	ctx = g.planning(ctx)
	for _, n := range g.nodes {
		for _, w := range n.writers {
			flow, err := n.checkFlow(ctx, w)
			if err != nil {
				return nil, n.remedied(err)
			}
			for _, note := range flow {
				notes = append(notes, "Flow "+w.name+": "+note)
			}
		}
	}
	first := slices.IndexFunc(p.after, func(w Writer) bool { return w.isKnownStream(ctx) })
	if first < 0 && p.datasets != nil {
		return notes, nil
	}
	if first < 0 {
		first = max(len(p.after)-1, 0) // which then says what is wrong
	}
	for _, w := range byCheckpoint(p.after[first:]) {
		more, err := w.CheckCheckpoint(ctx)
		notes = append(notes, more...)
		if err != nil {
			return nil, err
		}
	}
	return notes, nil
}

func (n *node) checkFlow(ctx context.Context, w Writer) ([]string, error) {
	_, kept, err := n.checkpoints(ctx)
	switch {
	case err != nil || !n.Streaming:
		return nil, err
	case n.refreshed || !slices.Contains(kept, catalogKey(w.name)):
		return []string{"It reads its sources from the start."}, nil
	}
	return w.CheckCheckpoint(ctx)
}

// byCheckpoint makes one query of the writers that share a checkpoint.
func byCheckpoint(writers []Writer) (queries []Writer) {
	for _, w := range writers {
		if at := slices.IndexFunc(queries, func(q Writer) bool { return isSameFolder(q.checkpoint, w.checkpoint) }); at >= 0 {
			queries[at] = queries[at].And(w.Checkpoint(queries[at].checkpoint))
		} else {
			queries = append(queries, w)
		}
	}
	return queries
}

func isSameFolder(a, b string) bool {
	return a == b || a != "" && b != "" && canonicalFolder(a) == canonicalFolder(b)
}

// isKnownStream is false for a query that reads an earlier one's output, and so cannot be planned until its turn.
func (w Writer) isKnownStream(ctx context.Context) bool {
	streaming, _ := w.IsStreaming(ctx)
	return streaming
}

// checkOrder refuses a statement that would wait for a stream to end.
func checkOrder(ctx context.Context, writers []Writer) error {
	for i := 1; i < len(writers); i++ {
		if !writers[i-1].isKnownStream(ctx) {
			continue
		}
		if streaming, err := writers[i].IsStreaming(ctx); err == nil && !streaming {
			return fault.Invalid(writers[i-1].at, "", "a streaming query must be the script's last, or be followed only by others").
				WithHint("put the queries that read no stream first, or in a file of their own")
		}
	}
	return nil
}

// tooEarly returns a context for the statements that run before the datasets do.
func (p Pipeline) tooEarly(ctx context.Context) context.Context {
	return describer(func(ctx context.Context, d *dataset) (sources.Description, error) {
		if !slices.Contains(p.datasets, d) {
			return d.table.Describe(ctx)
		}
		return sources.Description{}, fault.Invalid(Position{}, "", "the %s %q is not yet up to date when this statement runs", d.kind(), d.name()).
			WithHint("move the statement below the last streaming table, materialized view and flow")
	}).in(ctx)
}

func (p Pipeline) checkRefresh() error {
	defined := definitions{datasets: p.datasets}
	if p.datasets == nil && (p.refreshAll || p.refresh != nil) {
		return fault.Invalid(Position{}, "", "a full refresh is of streaming tables, and the script defines none").
			WithHint("to run an INSERT from the start, give it a new checkpoint and a new output")
	}
	for _, name := range p.refresh {
		if defined.named(name) == nil {
			return fault.Invalid(Position{}, "TABLE_OR_VIEW_NOT_FOUND", "the script defines no table %q to refresh", name).WithHint("%s", fault.Suggest(name, defined.names()))
		}
	}
	return nil
}
