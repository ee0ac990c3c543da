package session

import (
	"context"
	"slices"
	"strconv"

	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/sinks"
)

// A full refresh empties a streaming table and deletes its flows' checkpoints. That takes many writes, so it first puts
// refreshMarker among the checkpoints, and deletes that last. A run that finds the marker finishes the refresh.
const refreshMarker = ".refreshing"

// chooseFullRefresh marks a dataset for a full refresh if one was asked for, or was left unfinished.
func (n *node) chooseFullRefresh(ctx context.Context, p Pipeline) error {
	_, existing, err := n.listCheckpoints(ctx)
	isNamed := n.isAmong(p.Refresh)
	n.fullRefresh = isNamed || p.RefreshAll && !n.resetForbidden || slices.Contains(existing, refreshMarker)
	n.takesOver = isNamed || n.fullRefresh && len(existing) > 0
	return err
}

func (n *node) isAmong(names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return catalogKey(name) == catalogKey(n.name()) })
}

// streamsFromFullRefresh reports whether the dataset reads a stream that is about to be emptied. It then needs a full refresh too.
func (n *node) streamsFromFullRefresh() bool {
	return slices.ContainsFunc(n.streamInputs, func(input *node) bool { return input.fullRefresh })
}

// checkFullRefreshes refuses to empty a table that forbids it, and to resume one that cannot go on without a full refresh.
func (g *graph) checkFullRefreshes(ctx context.Context) error {
	for _, n := range g.nodes {
		_, existing, err := n.listCheckpoints(ctx)
		switch {
		case err != nil:
		case n.resetForbidden && n.Streaming && (n.isAmong(g.pipeline.Refresh) || n.streamsFromFullRefresh()):
			err = fault.Invalid(n.Table.Pos(), "TABLE_NOT_RESETTABLE",
				"the full refresh would empty %q, which has %s = false", n.name(), resetProperty).
				WithHint("refresh neither it nor any table that it streams from, or remove the property")
		case n.fullRefresh:
		case n.Streaming:
			err = n.checkTableMatchesCheckpoints(ctx, len(existing) > 0)
		case len(existing) > 0:
			err = fault.Invalid(n.Table.Pos(), "",
				"the table at %s is a streaming table, whose rows the materialized view would replace", n.location).
				WithHint("give the view another name or LOCATION; or, to give those rows up, ask for a full refresh: --full-refresh %s", n.name())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkStreamingReaders refuses to empty a table that a streaming statement has begun to read.
// Unlike a flow, the statement is not refreshed with the table, so it could neither resume nor start again.
func (g *graph) checkStreamingReaders(ctx context.Context) error {
	p := g.pipeline
	if p.Refresh == nil && !p.RefreshAll {
		return nil
	}
	for _, statement := range p.after {
		analyzed, err := statement.analyze(ctx)
		if err != nil || !statement.hasCommitted(ctx) {
			continue // Any error is reported when the statement starts.
		}
		for _, n := range g.nodes {
			if at, found := plan.StreamOf(analyzed, n.dataset); found && n.fullRefresh {
				return fault.Invalid(at, "", "the full refresh would empty %q under this stream, which has read some of it", n.name()).
					WithHint("make the statement a streaming table, which is then refreshed too, or give it %s", fault.FreshStart)
			}
		}
	}
	return nil
}

// hasCommitted reports whether the query's checkpoint holds a committed micro-batch.
func (q QuerySpec) hasCommitted(ctx context.Context) bool {
	if q.checkpoint == "" {
		return false
	}
	ctx = q.connectorContext(ctx)
	store, err := objstore.At(ctx, q.checkpoint)
	if err != nil {
		return false
	}
	log, err := commitlog.OpenReadOnly(ctx, store)
	return err == nil && log.Last != nil
}

// markFullRefreshes writes the markers, in topological order. Once a table has its marker, the refresh is certain to happen,
// and so is that of every table that streams from it, marked or not.
func (g *graph) markFullRefreshes(ctx context.Context) error {
	for _, n := range g.nodes {
		if !n.fullRefresh {
			continue
		}
		store, existing, err := n.listCheckpoints(ctx)
		if err == nil && (n.Streaming || len(existing) > 0) {
			err = objstore.Put(ctx, store, refreshMarker, nil)
		}
		if err != nil {
			return fault.At(n.Pos(), err)
		}
	}
	return nil
}

// prepareTable makes a streaming table exist with all its columns, so that others can read it before it has rows.
// If the table gets a full refresh, it is emptied here.
func (n *node) prepareTable(ctx context.Context) error {
	_, existing, err := n.listCheckpoints(ctx)
	if err != nil || !n.Streaming {
		return err
	}
	if n.fullRefresh {
		return n.reset(ctx, func() error { return n.writeNoRows(ctx, n.replacement, sinks.Complete) })
	}
	if err := n.writeNoRows(ctx, n.table, sinks.Append); err != nil || len(existing) > 0 {
		return err
	}
	return n.writeGeneration(ctx)
}

// dropOldFlows deletes the checkpoints of a former streaming table, once a materialized view has replaced its rows.
func (n *node) dropOldFlows(ctx context.Context) error {
	_, existing, err := n.listCheckpoints(ctx)
	if err != nil || len(existing) == 0 {
		return err
	}
	return n.reset(ctx, func() error { return nil })
}

// reset deletes a table's checkpoints, calls emptyTable and starts a new generation. It deletes refreshMarker last.
func (n *node) reset(ctx context.Context, emptyTable func() error) error {
	store, existing, err := n.listCheckpoints(ctx)
	for _, name := range existing {
		if err == nil && name != refreshMarker {
			err = store.Delete(ctx, name)
		}
	}
	if err == nil {
		err = emptyTable()
	}
	if err == nil {
		err = n.writeGeneration(ctx)
	}
	if err == nil {
		err = store.Delete(ctx, refreshMarker)
	}
	return fault.At(n.Pos(), err)
}

// writeNoRows commits the dataset's columns to its table. In complete mode, that also removes all rows.
func (n *node) writeNoRows(ctx context.Context, t *table, mode sinks.Mode) error {
	query := QuerySpec{Frame: n.frame(noRows(n.At, n.columns)), Target: t.target(), Position: n.Pos(), mode: mode}
	_, err := query.RunBatch(ctx)
	return err
}

// frame returns a query under the settings of the dataset's first flow.
func (n *node) frame(query sql.Query) Frame {
	frame := n.flows[0].Frame
	frame.Query = query
	return frame
}

// noRows returns an empty table with the given columns.
func noRows(at sql.At, columns []types.Field) sql.Query {
	nulls := &sql.Project{At: at, Input: &sql.OneRow{At: at}}
	for _, field := range columns {
		nulls.Items = append(nulls.Items, nullColumn(at, field))
	}
	return limit(at, nulls, 0)
}

func limit(at sql.At, input sql.Query, rows int) sql.Query {
	return &sql.Limit{At: at, Input: input, Count: &sql.Number{At: at, Text: strconv.Itoa(rows)}}
}
