package arrowstream

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"slices"

	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/sinks"
)

// refreshMarker is among a table's checkpoints from before a full refresh
// removes anything until it has removed all, so that a later run can finish it.
const refreshMarker = ".refreshing"

// fillingMark is in a streaming table's folder and among its checkpoints. It has a new
// value whenever the table is filled from the start, which outdates any other checkpoints.
const fillingMark = ".filling"

// chooseRefresh marks a table that was asked for, or left half refreshed.
func (n *node) chooseRefresh(ctx context.Context, p Pipeline) error {
	_, kept, err := n.checkpoints(ctx)
	n.refreshed = n.isAmong(p.refresh) || p.refreshAll && !n.precious || slices.Contains(kept, refreshMarker)
	n.takesOver = n.isAmong(p.refresh) || n.refreshed && len(kept) > 0
	return err
}

func (n *node) isAmong(names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return catalogKey(name) == catalogKey(n.name()) })
}

func (n *node) isDownstreamOfRefresh() bool {
	return slices.ContainsFunc(n.streams, func(input *node) bool { return input.refreshed })
}

// checkRefreshes refuses to empty a table that forbids it, and to go on with one that needs it.
func (g *graph) checkRefreshes(ctx context.Context) error {
	for _, n := range g.nodes {
		_, kept, err := n.checkpoints(ctx)
		switch {
		case err != nil:
		case n.precious && n.Streaming && (n.isAmong(g.pipeline.refresh) || n.isDownstreamOfRefresh()):
			err = fault.Invalid(n.Table.Pos(), "TABLE_NOT_RESETTABLE", "the full refresh would empty %q, which has %s = false", n.name(), resetProperty).
				WithHint("refresh neither it nor any table that it streams from, or remove the property")
		case n.refreshed:
		case n.Streaming:
			err = n.checkInStep(ctx, len(kept) > 0)
		case len(kept) > 0:
			err = fault.Invalid(n.Table.Pos(), "", "the table at %s is a streaming table, whose rows the materialized view would replace", n.location).
				WithHint("give the view another name or LOCATION; or, to give those rows up, ask for a full refresh: --full-refresh %s", n.name())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkReaders refuses to empty a table under a stream that is no flow, as that could neither go on nor start anew.
func (g *graph) checkReaders(ctx context.Context) error {
	p := g.pipeline
	if p.refresh == nil && !p.refreshAll {
		return nil
	}
	for _, w := range p.after {
		ctx := w.prepare(ctx)
		analyzed, err := w.frame.analyze(ctx)
		if err != nil || !w.hasCommitted(ctx) {
			continue // it is checked in its turn
		}
		for _, n := range g.nodes {
			if at, found := plan.StreamOf(analyzed, n.dataset); found && n.refreshed {
				return fault.Invalid(at, "", "the full refresh would empty %q under this stream, which has read some of it", n.name()).
					WithHint("make the statement a streaming table, which is then refreshed too, or give it %s", fault.FreshStart)
			}
		}
	}
	return nil
}

func (w Writer) hasCommitted(ctx context.Context) bool {
	store, err := objstore.At(ctx, w.checkpoint)
	if err != nil || w.checkpoint == "" {
		return false
	}
	log, err := commitlog.Look(ctx, store)
	return err == nil && log.Last != nil
}

// checkpoints returns the folder of a table's checkpoints, and the names in it.
func (n *node) checkpoints(ctx context.Context) (store objstore.Store, names []string, err error) {
	if store, err = objstore.At(n.flows[0].frame.withSession(ctx), n.checkpoint); err != nil {
		return nil, nil, fault.At(n.Pos(), err)
	}
	entries, err := store.List(ctx, "")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, nil, fault.At(n.Pos(), err)
	}
	for _, entry := range entries {
		if entry.Folder || entry.Name == refreshMarker {
			names = append(names, entry.Name)
		}
	}
	return store, names, nil
}

// checkInStep refuses a table that has lost its checkpoints, and checkpoints that have lost their table.
func (n *node) checkInStep(ctx context.Context, resumable bool) error {
	const remedy = "%s; or, to compute it anew, ask for a full refresh: --full-refresh %s"
	rows := n.flows[0].frame
	rows.query = &sql.Source{At: n.At, Source: n.table}
	_, err := n.table.Describe(rows.withSession(ctx))
	if missing, ok := errors.AsType[*Error](err); ok && missing.Condition == "DELTA_MISSING_DELTA_TABLE" {
		if !resumable {
			return nil
		}
		return fault.Invalid(n.Table.Pos(), "", "there is no table at %s, so the rows that the checkpoints in %s count as written would be missing", n.location, n.checkpoint).
			WithHint(remedy, "put the table back", n.name())
	}
	if err != nil {
		return err
	}
	if resumable {
		marks, err := n.readMarks(rows.withSession(ctx))
		if err != nil || len(slices.Compact(marks)) < 2 {
			return fault.At(n.Pos(), err)
		}
		return fault.Invalid(n.Table.Pos(), "", "the table at %s was filled anew under other checkpoints than those in %s, which would repeat or miss rows", n.location, n.checkpoint).
			WithHint(remedy, "run with those other checkpoints", n.name())
	}
	if count, err := rows.Limit(1).Count(ctx); err != nil || count == 0 {
		return err
	}
	return fault.Invalid(n.Table.Pos(), "", "the table at %s has rows and there is no checkpoint in %s, so they would be written again", n.location, n.checkpoint).
		WithHint(remedy, "run with the checkpoint that wrote them", n.name())
}

// readMarks returns those of the table's and its checkpoints' filling marks that exist.
func (n *node) readMarks(ctx context.Context) (marks []string, err error) {
	for _, folder := range []string{n.location, n.checkpoint} {
		store, err := objstore.At(ctx, folder)
		if err != nil {
			return nil, err
		}
		if mark, err := objstore.Get(ctx, store, fillingMark); err == nil {
			marks = append(marks, string(mark))
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return marks, nil
}

// writeMarks is for when no flow has a checkpoint. If it is cut short none has yet, and so it is done again.
func (n *node) writeMarks(ctx context.Context) error {
	mark := rand.Text()
	for _, folder := range []string{n.location, n.checkpoint} {
		store, err := objstore.At(n.flows[0].frame.withSession(ctx), folder)
		if err == nil {
			err = objstore.Put(ctx, store, fillingMark, []byte(mark))
		}
		if err != nil {
			return fault.At(n.Pos(), err)
		}
	}
	return nil
}

// markRefreshes is the point after which a full refresh will happen. A table's mark stands for those after it too.
func (g *graph) markRefreshes(ctx context.Context) error {
	for _, n := range g.nodes {
		if !n.refreshed {
			continue
		}
		store, kept, err := n.checkpoints(ctx)
		if err == nil && (n.Streaming || len(kept) > 0) {
			err = objstore.Put(ctx, store, refreshMarker, nil)
		}
		if err != nil {
			return fault.At(n.Pos(), err)
		}
	}
	return nil
}

// shape makes a streaming table exist with all its columns, so that others can read it, and empties it if it is to be refreshed.
func (n *node) shape(ctx context.Context) error {
	_, kept, err := n.checkpoints(ctx)
	if err != nil || !n.Streaming {
		return err
	}
	if n.refreshed {
		return n.startOver(ctx, func() error { return n.writeNoRows(ctx, n.replacement, sinks.Complete) })
	}
	if err := n.writeNoRows(ctx, n.table, sinks.Append); err != nil || len(kept) > 0 {
		return err
	}
	return n.writeMarks(ctx)
}

// replaceFlows forgets the flows of a streaming table whose rows a materialized view has just replaced.
func (n *node) replaceFlows(ctx context.Context) error {
	_, kept, err := n.checkpoints(ctx)
	if err != nil || len(kept) == 0 {
		return err
	}
	return n.startOver(ctx, func() error { return nil })
}

// startOver removes a table's checkpoints and has it emptied. It removes the marker of the full refresh last, so that a later run finishes the work.
func (n *node) startOver(ctx context.Context, empty func() error) error {
	store, kept, err := n.checkpoints(ctx)
	for _, name := range kept {
		if err == nil && name != refreshMarker {
			err = store.Delete(ctx, name)
		}
	}
	if err == nil {
		err = empty()
	}
	if err == nil {
		err = n.writeMarks(ctx)
	}
	if err == nil {
		err = store.Delete(ctx, refreshMarker)
	}
	return fault.At(n.Pos(), err)
}

func (n *node) writeNoRows(ctx context.Context, t *table, mode sinks.Mode) error {
	nulls := &sql.Project{At: n.At, Input: &sql.OneRow{At: n.At}}
	for _, column := range n.columns {
		nulls.Items = append(nulls.Items, nullColumn(n.At, column))
	}
	frame := n.flows[0].frame
	frame.query = nulls
	return Writer{frame: frame.Limit(0), target: t.target(), mode: mode, at: n.Pos()}.run(ctx)
}
