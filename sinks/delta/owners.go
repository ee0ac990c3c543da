package delta

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/arrowstream/arrowstream/internal/io/deltalog"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/internal/fanout"
	"github.com/arrowstream/arrowstream/sinks/internal/ledger"
)

// This file determines whose rows a table holds, so that a stream does not repeat them and a view does not replace them.

// recordsFolder holds a ledger.Record for each stream that writes the table. Readers and VACUUM skip hidden folders.
const recordsFolder = "_arrowstream"

func recordName(query string) string { return recordsFolder + "/" + query + ".json" }

// marks returns the progress of the latest incarnation of each query, from the table's transaction identifiers.
func marks(s *deltalog.Snapshot) map[string]ledger.Mark {
	latest := map[string]ledger.Mark{}
	for id, txn := range s.Txns {
		query, number, _ := strings.Cut(id, ".")
		incarnation, _ := strconv.ParseInt(number, 10, 64) // The first incarnation has no number.
		if m := (ledger.Mark{Incarnation: incarnation, Next: txn.Version + 1}); m.Covers(latest[query]) {
			latest[query] = m
		}
	}
	return latest
}

// isQueryID reports whether an application ID is a UUID, as the IDs of Spark's streams and of ours are.
func isQueryID(id string) bool {
	return len(id) == 36 && strings.Count(id, "-") == 4 && strings.Trim(id, "0123456789abcdef-") == ""
}

// admit refuses a stream that would repeat rows of the table, and otherwise stores its record.
func (w *writer) admit(ctx context.Context) (err error) {
	contents := ledger.Contents{
		Marks:   map[string]ledger.Mark{},
		Records: map[string]ledger.Record{},
		Empty:   len(w.snapshot.Files) == 0,
		Shared:  w.Shared || w.key != nil, // An upsert repeats no row.
	}
	for query, mark := range marks(w.snapshot) {
		if isQueryID(query) {
			contents.Marks[query] = mark
		}
	}
	if contents.Records, err = ledger.ListRecords(ctx, w.log.Store, recordsFolder); err != nil {
		return fanout.Failed(w.log.Store, err)
	}
	record, err := ledger.Admit(ctx, w.request, contents)
	if err != nil {
		return err
	}
	return fanout.Failed(w.log.Store, objstore.Put(ctx, w.log.Store, recordName(w.request.QueryID), record.Encode()))
}

// ForView returns the sink that refreshes a materialized view. It records the view's name in each version that it commits.
func (s Sink) ForView(name string, takeOver bool) sinks.Sink {
	s.view, s.takeOver = strings.ToLower(name), takeOver
	return s
}

// viewParameter is the commit parameter that names the view which overwrote the table. It is empty if another query did.
const viewParameter = "materializedView"

// checkView refuses to replace rows that the view has not written.
func (t *table) checkView(ctx context.Context) error {
	if t.view == "" || t.takeOver || t.snapshot.Version < 0 {
		return nil
	}
	info, err := t.lastChange(ctx)
	if err != nil || t.isRefresh(info) {
		return err
	}
	latest, err := t.log.Latest(ctx, deltalog.WithFiles)
	if err != nil || len(latest.Files) == 0 {
		return err
	}
	return invalid("", "the table at %s holds rows that the materialized view %q has not written, and would replace", t.Path, t.view).
		WithHint("give the view another name or LOCATION; or, to give those rows up, ask for a full refresh: --full-refresh %s", t.view)
}

// lastChange returns the commit info of the latest version that added or removed rows, or nil if the log has none.
func (t *table) lastChange(ctx context.Context) (*deltalog.Info, error) {
	for version := t.snapshot.Version; version >= 0; version-- {
		commit, err := t.log.Read(ctx, version)
		if err != nil || commit == nil {
			return nil, err
		}
		if !slices.ContainsFunc(commit.Actions, changesRows) {
			continue
		}
		if at := slices.IndexFunc(commit.Actions, func(a deltalog.Action) bool { return a.Info != nil }); at >= 0 {
			return commit.Actions[at].Info, nil
		}
		break
	}
	return nil, nil
}

func changesRows(a deltalog.Action) bool {
	return a.Add != nil && a.Add.DataChange || a.Remove != nil && a.Remove.DataChange
}

// isRefresh reports whether this view wrote a version. Versions written by the
// first release do not name a view, and count as its own.
func (t *table) isRefresh(info *deltalog.Info) bool {
	if info == nil || info.Engine != engineName || info.Operation != "WRITE" {
		return false
	}
	parameters, _ := info.Parameters.(map[string]any)
	view, named := parameters[viewParameter]
	return parameters["mode"] == "Overwrite" && (!named || view == t.view)
}
