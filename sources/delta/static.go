package delta

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/arrowstream/arrowstream/internal/io/deltalog"
	"github.com/arrowstream/arrowstream/sources"
)

// static reads a table that is not a stream, one whole version at a time.
type static struct {
	*table
	// loaded is the last version asked for, with its files.
	loaded *deltalog.Snapshot
}

// A version is the offset of a static read.
type version struct {
	Table   string `json:"table"`
	Version int64  `json:"version"`
}

func (r *static) Next(ctx context.Context, _ sources.Offset) (sources.Offset, error) {
	var err error
	loaded := r.loaded
	if loaded == nil {
		loaded, err = r.Load(ctx, r.snapshot.Version, deltalog.WithFiles)
	}
	if err == nil && !r.isTimeTravel() {
		loaded, err = r.Update(ctx, loaded)
	}
	if err == nil && loaded.Version < 0 {
		err = r.Unreadable("DELTA_MISSING_DELTA_TABLE", "it has been deleted").WithHint("write it again, and restart the query")
	}
	if err != nil {
		return sources.Offset{}, err
	}
	r.loaded = loaded
	at, err := json.Marshal(version{loaded.Metadata.ID, loaded.Version})
	return sources.Offset{Position: at}, err
}

func (r *static) Splits(ctx context.Context, _, to sources.Offset) ([]sources.Split, error) {
	var wanted version
	if err := json.Unmarshal(to.Position, &wanted); err != nil {
		return nil, errForeignOffset(to)
	}
	if r.loaded == nil || r.loaded.Version != wanted.Version {
		loaded, err := r.Load(ctx, wanted.Version, deltalog.WithFiles)
		if err != nil {
			return nil, err
		}
		r.loaded = loaded
	}
	if r.loaded.Metadata.ID != wanted.Table {
		return nil, r.errReplaced()
	}
	if err := r.checkColumns(r.loaded, r.scan.Output()); err != nil {
		return nil, err
	}
	files := slices.DeleteFunc(r.loaded.Ordered(), func(file *deltalog.Add) bool { return r.isUnwanted(r.loaded, file) })
	return r.splitsOf(ctx, r.newScanner(r.loaded), insertions(files))
}

func (*static) Commit(context.Context, sources.Offset) error { return nil }
func (*static) Close() error                                 { return nil }
