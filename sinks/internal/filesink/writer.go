// Package filesink writes batches to a folder of files exactly once, whatever their format.
//
// A run stages its files in a hidden folder of its own, and publishes them by renaming. A
// stream also keeps one empty marker file, whose name says how far it has published. The
// marker reveals a stale checkpoint even after a consumer has removed the data files.
package filesink

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format/partition"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/io/origin"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/internal/fanout"
	"github.com/arrowstream/arrowstream/sinks/internal/ledger"
)

// A Folder is where files go, and their format.
type Folder struct {
	fanout.Options
	Extension string
	// Shared lets a new stream write to a folder that holds rows which another stream has read from the same sources.
	Shared bool
}

// A writer is one run's use of a folder.
type writer struct {
	Folder
	request sinks.Request
	// owner is the suffix of this query's file names, and staging is this run's staging folder.
	owner, staging string
	// marker is the one that was last seen or written. Only Publish uses it.
	marker marker
	// record is the one that this run has stored.
	record ledger.Record
	// leftovers are the staging folders of earlier runs, until the first Begin.
	leftovers []string
	// staged and published are one more than the ID of the last batch with files that this run has staged, and published.
	staged, published atomic.Int64
	files             *fanout.Fanout
}

// Describe returns the description that all file sinks share.
func Describe(format, path string, folder Folder) sinks.Description {
	description := sinks.Description{
		Name:     objstore.Title(format, path),
		Modes:    []sinks.Mode{sinks.Append},
		Durable:  true,
		Parallel: true,
		Staged:   true,
	}
	description.Folder, description.Patterns = path, []string{"part-*" + folder.Extension}
	if keys := folder.Layout.Keys; keys != nil && len(keys.Fields) > 0 {
		description.Patterns = []string{keys.Fields[0].Name + "=*/" + origin.AtAnyDepth(description.Patterns[0])}
	}
	return description
}

// Open starts a run. It refuses a stream whose checkpoint does not fit what the folder holds.
func Open(ctx context.Context, folder Folder, request sinks.Request) (sinks.Writer, error) {
	folder.FormatValue = func(value arrow.Array, t *types.Type) *string {
		return partition.FormatValue(value, t, request.TimeZone)
	}
	w := &writer{Folder: folder, request: request, owner: request.QueryID, files: fanout.New(folder.Options, request.Lanes)}
	if !request.Streaming {
		w.owner = request.RunID // Each run of a batch query appends new files.
	}
	w.staging = fmt.Sprintf("%s%d.%s", w.stagingPrefix(), request.Epoch, request.RunID)
	if request.Incarnation != 0 {
		w.owner += fmt.Sprint("-", request.Incarnation)
	}
	// A writer may lack permission to list, so an error is ignored.
	if log, _ := w.Store.List(ctx, "_delta_log"); len(log) > 0 {
		return nil, fault.Failed("DELTA_INVALID_FORMAT",
			"%s is a Delta table, which would not show plain files, and whose VACUUM would delete them", w.Store.Locate("")).
			WithHint("write with the format delta, or to another folder")
	}
	if !request.Streaming {
		return w, nil
	}
	entries, err := w.Store.List(ctx, "")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, w.failed(err)
	}
	for _, entry := range entries {
		if w.supersedes(entry.Name) {
			w.leftovers = append(w.leftovers, entry.Name)
		}
	}
	if err := w.takeOver(ctx, entries); err != nil {
		return nil, err
	}
	return w, nil
}

func (w *writer) stagingPrefix() string { return ".staging-" + w.request.QueryID + "." }

// supersedes reports whether a folder is the staging folder of an earlier run of the query.
func (w *writer) supersedes(folder string) bool {
	run, ours := strings.CutPrefix(folder, w.stagingPrefix())
	number, _, _ := strings.Cut(run, ".")
	epoch, err := strconv.ParseInt(number, 10, 64)
	return ours && err == nil && epoch < w.request.Epoch
}

func (w *writer) failed(err error) error {
	return fanout.Failed(w.Store, err)
}

func (w *writer) Begin(ctx context.Context, batchID int64) (sinks.Batch, error) {
	for ; len(w.leftovers) > 0; w.leftovers = w.leftovers[1:] {
		if err := w.Store.Delete(ctx, w.leftovers[0]); err != nil {
			return nil, w.failed(err)
		}
	}
	b := &batch{writer: w, id: batchID}
	b.files = w.files.Begin(ctx, b.stagedName)
	return b, nil
}

// A receipt lists the renames that publish a batch.
type receipt struct {
	Files []stagedFile `json:"files"`
}

type stagedFile struct {
	From string `json:"from"`
	To   string `json:"to"`
}

func (w *writer) Publish(ctx context.Context, batchID int64, data json.RawMessage) error {
	var staged receipt
	if err := json.Unmarshal(data, &staged); err != nil || len(staged.Files) == 0 {
		return fault.Failed("", "the checkpoint's receipt for batch %d is not a file sink's", batchID)
	}
	if w.request.Streaming && batchID >= w.request.NextBatch {
		if err := w.checkOwnership(ctx); err != nil {
			return err
		}
	}
	var moves []objstore.Move
	for _, file := range staged.Files {
		moves = append(moves, objstore.Move(file))
	}
	// Usually all files are moved at once. After a crash, or alongside a stale run, some may have been moved already.
	ours := path.Dir(staged.Files[0].From) == w.staging
	err := fs.ErrNotExist
	next := marker{w.marker.query, w.marker.incarnation, max(w.marker.next, batchID+1)}
	if ours && next != w.marker {
		all := moves
		if w.request.Streaming {
			all = append(all, objstore.Move{From: w.marker.name(), To: next.name()})
		}
		err = w.Store.Move(ctx, all...)
	}
	if errors.Is(err, fs.ErrNotExist) {
		if err := w.finishMoves(ctx, batchID, moves); err != nil {
			return err
		}
		err = w.mark(ctx, next)
	}
	if err == nil {
		w.marker = next
	}
	if err == nil && ours {
		w.published.Store(batchID + 1)
	}
	return w.failed(err)
}

// finishMoves publishes a batch of which some files may have been moved already. If a file is in
// neither place and the marker is past the batch, a consumer has removed it. Otherwise it is lost.
func (w *writer) finishMoves(ctx context.Context, batchID int64, moves []objstore.Move) error {
	for _, move := range moves {
		err := w.Store.Move(ctx, move)
		if errors.Is(err, fs.ErrNotExist) && batchID < w.marker.next {
			continue
		}
		if errors.Is(err, fs.ErrNotExist) {
			err = objstore.Probe(ctx, w.Store, move.To)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return fault.Failed("", "%s was removed before it could be published, so rows of batch %d are missing",
				w.Store.Locate(move.From), batchID).
				WithHint("keep clean-up jobs away from hidden folders; to compute the batch again, run: %s", w.rollback(batchID-1))
		}
		if err != nil {
			return w.failed(err)
		}
	}
	return nil
}

// Close keeps a staging folder if a batch in it may have been committed.
func (w *writer) Close() error {
	ctx, cancel := objstore.Cleanup()
	defer cancel()
	// If this run only finished publishing an earlier run's batch, it has left that run's folder empty.
	for _, folder := range w.leftovers {
		if left, err := w.Store.List(ctx, folder); err == nil && len(left) == 0 {
			_ = w.Store.Delete(ctx, folder) // The next run tries again.
		}
	}
	if w.staged.Load() > w.published.Load() {
		return nil
	}
	return w.failed(w.Store.Delete(ctx, w.staging))
}
