package filesink

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/io/format/partition"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/sinks/internal/ledger"
)

// recordName returns the file name of a query's ledger.Record, which also says which of its runs may publish.
func recordName(query string) string { return markerPrefix + "record-" + query }

// admit refuses a stream that would repeat rows already in the folder. Otherwise
// it stores the record, which makes this run the folder's owner.
func (w *writer) admit(ctx context.Context, markers []marker, entries []objstore.Entry) (err error) {
	contents := ledger.Contents{Marks: map[string]ledger.Mark{}, Records: map[string]ledger.Record{}, Shared: w.Shared}
	for _, m := range markers {
		if m.query != w.request.QueryID && !mayHoldFilesOf(entries, m.query) {
			if m.next > 0 && w.request.NextBatch == 0 && !w.Shared {
				w.request.Logger.Warn("a stream with another checkpoint once wrote to " + w.Store.Locate("") +
					"; whoever read its files may get the same rows again")
			}
			continue
		}
		contents.Marks[m.query] = ledger.Mark{Incarnation: m.incarnation, Next: m.next}
		if contents.Records[m.query], err = ledger.GetRecord(ctx, w.Store, recordName(m.query)); err != nil {
			return w.failed(err)
		}
	}
	if w.record, err = ledger.Admit(ctx, w.request, contents); err != nil {
		return err
	}
	return w.storeRecord(ctx)
}

func (w *writer) storeRecord(ctx context.Context) error {
	return w.failed(objstore.Put(ctx, w.Store, recordName(w.request.QueryID), w.record.Encode()))
}

// mayHoldFilesOf reports whether a folder may hold a query's files. It assumes that any partition folder does.
func mayHoldFilesOf(entries []objstore.Entry, query string) bool {
	return slices.ContainsFunc(entries, func(e objstore.Entry) bool {
		_, _, isPartition := partition.Parse(e.Name)
		return e.Folder && isPartition || strings.HasPrefix(e.Name, "part-") && strings.Contains(e.Name, query)
	})
}

// checkOwnership returns an error if a run on a copy of the checkpoint has taken
// the folder over, or if the folder has been removed.
func (w *writer) checkOwnership(ctx context.Context) error {
	found, err := ledger.GetRecord(ctx, w.Store, recordName(w.request.QueryID))
	if err != nil || found.Run == w.record.Run {
		return w.failed(err)
	}
	holder := ledger.Mark{Incarnation: found.Incarnation, Next: found.Epoch}
	ours := ledger.Mark{Incarnation: w.record.Incarnation, Next: w.record.Epoch}
	if holder.Covers(ours) {
		return ledger.Fenced(w.Store.Locate(""))
	}
	// Either the record is gone, or an older run was slow to store its own. Our marker
	// shows whether anything else has happened.
	err = objstore.Probe(ctx, w.Store, w.marker.name())
	switch {
	case errors.Is(err, fs.ErrNotExist) && found.Run != "":
		return ledger.Fenced(w.Store.Locate(""))
	case errors.Is(err, fs.ErrNotExist):
		err = ledger.AcceptLoss(w.request)
	default:
		err = w.failed(err)
	}
	if err != nil {
		return err
	}
	return w.storeRecord(ctx)
}
