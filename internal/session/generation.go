package session

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"slices"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/stream"
	"github.com/arrowstream/arrowstream/sinks/noop"
)

// generationFile ties a streaming table to its checkpoints. Both folders hold one, with the same random value, which is
// replaced whenever the table is filled from the start. Checkpoints that have another value belong to rows that are gone.
const generationFile = ".filling"

// listCheckpoints returns the folder of a dataset's checkpoints, and the names of the checkpoints and of any refreshMarker in it.
func (n *node) listCheckpoints(ctx context.Context) (store objstore.Store, names []string, err error) {
	if store, err = objstore.At(n.connectorContext(ctx), n.checkpoint); err != nil {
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

func (n *node) connectorContext(ctx context.Context) context.Context {
	return n.flows[0].Frame.connectorContext(ctx)
}

// checkTableMatchesCheckpoints refuses a streaming table that would repeat or miss rows: one that has lost its checkpoints,
// one that is missing although it has checkpoints, and one whose checkpoints are of another generation.
func (n *node) checkTableMatchesCheckpoints(ctx context.Context, hasCheckpoints bool) error {
	mismatch := func(remedy, message string) error {
		return fault.Invalid(n.Table.Pos(), "", message, n.location, n.checkpoint).
			WithHint("%s; or, to compute it anew, ask for a full refresh: --full-refresh %s", remedy, n.name())
	}
	_, err := n.table.Describe(n.connectorContext(ctx))
	if missing, ok := errors.AsType[*fault.Error](err); ok && missing.Condition == "DELTA_MISSING_DELTA_TABLE" {
		if !hasCheckpoints {
			return nil
		}
		return mismatch("put the table back", "there is no table at %s, so the rows that the checkpoints in %s count as written would be missing")
	}
	if err != nil {
		return err
	}
	if hasCheckpoints {
		generations, err := n.readGenerations(ctx)
		if err != nil || len(slices.Compact(generations)) < 2 {
			return fault.At(n.Pos(), err)
		}
		return mismatch("run with those other checkpoints",
			"the table at %s was filled anew under other checkpoints than those in %s, which would repeat or miss rows")
	}
	if hasRows, err := n.hasRows(ctx); err != nil || !hasRows {
		return err
	}
	return mismatch("run with the checkpoint that wrote them",
		"the table at %s has rows and there is no checkpoint in %s, so they would be written again")
}

// hasRows runs SELECT 1 FROM table LIMIT 1.
func (n *node) hasRows(ctx context.Context) (bool, error) {
	ones := &sql.Project{At: n.At, Input: &sql.Source{At: n.At, Source: n.table}, Items: []sql.Expr{&sql.Number{At: n.At, Text: "1"}}}
	query := QuerySpec{Frame: n.frame(limit(n.At, ones, 1)), Target: stream.Target{Sink: noop.Sink{}}, Position: n.Pos()}
	report, err := query.RunBatch(ctx)
	return report.Sink.NumOutputRows > 0, err
}

// readGenerations returns the generation of the table and that of its checkpoints, leaving out any that is missing.
func (n *node) readGenerations(ctx context.Context) (generations []string, err error) {
	ctx = n.connectorContext(ctx)
	for _, folder := range []string{n.location, n.checkpoint} {
		store, err := objstore.At(ctx, folder)
		if err != nil {
			return nil, err
		}
		generation, err := objstore.Get(ctx, store, generationFile)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		generations = append(generations, string(generation))
	}
	return generations, nil
}

// writeGeneration starts a new generation. It is called only while no flow has a checkpoint.
// After a crash between its two writes that still holds, so the next run calls it again.
func (n *node) writeGeneration(ctx context.Context) error {
	generation := rand.Text()
	for _, folder := range []string{n.location, n.checkpoint} {
		store, err := objstore.At(n.connectorContext(ctx), folder)
		if err == nil {
			err = objstore.Put(ctx, store, generationFile, []byte(generation))
		}
		if err != nil {
			return fault.At(n.Pos(), err)
		}
	}
	return nil
}
