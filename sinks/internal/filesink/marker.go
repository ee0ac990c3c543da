package filesink

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/sinks/internal/ledger"
)

// A marker is an empty file whose name says that an incarnation of a query has published no batch from next on.
type marker struct {
	query             string
	incarnation, next int64
}

// A marker's name starts with markerFamily, and then the version of its format.
const (
	markerVersion = 1
	markerFamily  = ".arrowstream-"
	markerPrefix  = markerFamily + "1."
)

func (m marker) name() string {
	return fmt.Sprintf("%s%s.%d.%d", markerPrefix, m.query, m.incarnation, m.next)
}

func parseMarker(name string) (m marker, ok bool) {
	rest, ok := strings.CutPrefix(name, markerPrefix)
	_, err := fmt.Sscanf(strings.ReplaceAll(rest, ".", " "), "%s %d %d", &m.query, &m.incarnation, &m.next)
	return m, ok && err == nil && m.name() == name
}

func compareMarkers(x, y marker) int {
	return cmp.Or(cmp.Compare(x.incarnation, y.incarnation), cmp.Compare(x.next, y.next))
}

// mark creates the next marker, and then deletes the writer's current one if it still exists.
func (w *writer) mark(ctx context.Context, next marker) error {
	if !w.request.Streaming {
		return nil
	}
	if err := objstore.Put(ctx, w.Store, next.name(), nil); err != nil || next == w.marker {
		return err
	}
	return w.Store.Delete(ctx, w.marker.name())
}

// takeOver checks the folder against the checkpoint, and leaves the query with a single marker, which is this incarnation's.
func (w *writer) takeOver(ctx context.Context, entries []objstore.Entry) error {
	var all []marker
	for _, entry := range entries {
		var version int
		if _, err := fmt.Sscanf(entry.Name, markerFamily+"%d.", &version); err == nil && version > markerVersion {
			return fault.CheckFormat("the marker "+w.Store.Locate(entry.Name), version, markerVersion)
		}
		if m, ok := parseMarker(entry.Name); ok {
			all = append(all, m)
		}
	}
	slices.SortFunc(all, compareMarkers)
	ours := slices.DeleteFunc(slices.Clone(all), func(m marker) bool { return m.query != w.request.QueryID })
	if err := w.check(ours); err != nil {
		return err
	}
	if err := w.admit(ctx, all, entries); err != nil {
		return err
	}
	if last := len(ours) - 1; last >= 0 && ours[last].incarnation == w.request.Incarnation {
		w.marker, ours = ours[last], ours[:last]
	} else {
		w.marker = marker{w.request.QueryID, w.request.Incarnation, w.request.NextBatch}
		if last >= 0 {
			// The last batch may be committed and not yet published.
			w.marker.next = min(w.marker.next, ours[last].next)
		}
		if err := w.mark(ctx, w.marker); err != nil {
			return w.failed(err)
		}
	}
	for _, stale := range ours {
		if err := w.Store.Delete(ctx, stale.name()); err != nil {
			return w.failed(err)
		}
	}
	return nil
}

// check compares the query's own markers with its checkpoint.
func (w *writer) check(ours []marker) error {
	folder, next := w.Store.Locate(""), w.request.NextBatch
	if len(ours) == 0 && next > 0 {
		return ledger.AcceptLoss(w.request)
	}
	if len(ours) == 0 {
		return nil
	}
	switch latest := ours[len(ours)-1]; {
	case latest.incarnation > w.request.Incarnation, latest.incarnation == w.request.Incarnation && latest.next > next:
		return fault.Failed("", "the checkpoint is older than the output in %s, so going on from batch %d would write rows twice", folder, next).
			WithHint("use the latest checkpoint; or accept that, with: %s", w.rollback(next-1))
	case latest.next > next:
		w.request.Logger.Warn(fmt.Sprintf("the checkpoint was rolled back, so the rows of batches %d to %d are written to %s again; "+
			"their earlier files are not removed",
			next, latest.next-1, folder))
	}
	return nil
}

// rollback returns the command that rolls the checkpoint back to a batch.
func (w *writer) rollback(batch int64) string {
	return fault.RollbackCommand(w.request.Checkpoint, batch)
}
