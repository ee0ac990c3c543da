package delta

import (
	"context"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/deltalog"
	"github.com/arrowstream/arrowstream/internal/io/format"
	"github.com/arrowstream/arrowstream/kernels/dense"
	"github.com/arrowstream/arrowstream/kernels/gather"
	"github.com/arrowstream/arrowstream/sinks/rowedit"
)

// An upsert finds the rows that a staged batch replaces, for each attempt at its commit.
type upsert struct {
	*writer
	staged receipt
	// edit and removals are the result of the last attempt. They are used again unless another writer's commit conflicts with them.
	edit     *edit
	removals []deltalog.Action
}

func (w *writer) upsertInfo(batchID int64, staged receipt) deltalog.Info {
	parameters := map[string]string{deltalog.PrimaryKeyParameter: strings.Join(staged.PrimaryKey, ",")}
	info := deltalog.Info{Operation: "MERGE", Parameters: parameters, Metrics: writeMetrics(staged.Files), IsBlindAppend: false}
	if w.request.Streaming {
		info.Operation = "STREAMING UPDATE"
		parameters["outputMode"] = "Update"
		parameters["queryId"] = w.request.QueryID
		parameters["epochId"] = strconv.FormatInt(batchID, 10)
	}
	return info
}

// actionsAt returns the actions that remove the replaced rows from a version of the table, and record the changes.
func (u *upsert) actionsAt(ctx context.Context, s *deltalog.Snapshot) ([]deltalog.Action, error) {
	if u.staged.PrimaryKey == nil || u.staged.Files == nil || s.Version < 0 {
		return nil, nil
	}
	if u.edit != nil {
		err := u.edit.tx.checkUpTo(ctx, s.Version, serializable)
		if !isConflict(err) {
			return u.removals, err
		}
		u.edit.Close() // The other writer has taken the version that these files were meant for.
	}
	u.edit = nil
	written, err := types.ParseSchema(u.staged.Columns)
	if err != nil {
		return nil, err
	}
	f, err := u.fit(s, written, nil)
	if err != nil {
		return nil, err
	}
	e, err := newSinkEdit(ctx, u.beginAt(s), f, rowedit.Options{Workers: runtime.GOMAXPROCS(0), TimeZone: u.request.TimeZone})
	if err != nil {
		return nil, err
	}
	if u.removals, err = u.replace(ctx, e); err != nil {
		e.Close()
		return nil, err
	}
	u.edit = e
	return u.removals, nil
}

// replace removes the rows that have the staged keys.
func (u *upsert) replace(ctx context.Context, e *edit) ([]deltalog.Action, error) {
	all := e.wholeScan()
	keyScan := all
	keyScan.Columns = slices.DeleteFunc(slices.Clone(all.Columns), func(c int) bool {
		return !slices.ContainsFunc(u.staged.PrimaryKey, func(name string) bool { return all.Table.Index(name) == c })
	})

	m := &keyMatcher{edit: e, columns: keyScan.Columns, keys: newKeyTable(all.Table, keyScan.Columns)}
	err := e.readStaged(ctx, u.staged.Files, keyScan, func(a *column.Arena, rows column.Batch) error {
		m.keys.Insert(a, rows.Columns, rows.Rows)
		return nil
	})
	if err == nil {
		err = m.removeMatches(ctx, all)
	}
	if err != nil || e.counts() == (rowedit.Counts{}) {
		return nil, err
	}
	if e.feed != nil {
		if err := e.readStaged(ctx, u.staged.Files, all, m.recordNewRows); err != nil {
			return nil, err
		}
	}
	return e.finish(ctx, true)
}

// A keyMatcher removes the rows of a table that have one of some keys. A NULL matches a NULL, as it does in GROUP BY.
type keyMatcher struct {
	edit *edit
	// columns are the key's, in the table's order.
	columns []int
	keys    *dense.KeyTable

	mu sync.Mutex
	// found has a bit for the ID of each key that the table has.
	found column.Bitmap
}

func (m *keyMatcher) removeMatches(ctx context.Context, all format.Scan) error {
	heap := column.Heap()
	m.found = column.NewBitmap(heap, m.keys.Span())
	scan := rowedit.Scan{Columns: m.columns, BatchRows: all.BatchRows, Allocator: all.Allocator}
	for i, values := range m.keys.Keys(heap, m.keys.IDs(heap)) {
		scan.Keys = append(scan.Keys, rowedit.Key{Column: m.columns[i], Values: values, NullSafe: true})
	}
	splits, err := m.edit.Scan(ctx, scan)
	if err != nil {
		return err
	}
	return inParallel(ctx, m.edit.options.Workers, len(splits), func(ctx context.Context, _, i int) error {
		keys, a := m.keys.Share(), column.NewArena(all.Allocator)
		return splits[i](ctx, func(rows arrow.RecordBatch) error {
			defer a.Reset()
			columns := rows.Columns()
			m.remove(a, keys.Find(a, columns[:len(m.columns)], int(rows.NumRows())), column.Values[int64](columns[len(m.columns)]))
			return nil
		})
	})
}

// remove removes the rows whose keys have IDs. If the table has a key several times, one row counts as updated and the others as deleted.
func (m *keyMatcher) remove(a *column.Arena, keyIDs []int32, rowIDs []int64) {
	updated, deleted := column.Scratch[int64](a, len(rowIDs))[:0], column.Scratch[int64](a, len(rowIDs))[:0]
	m.mu.Lock()
	defer m.mu.Unlock()
	for row, key := range keyIDs {
		switch {
		case key == dense.NoID:
		case m.found.Get(int(key)):
			deleted = append(deleted, rowIDs[row])
		default:
			m.found.Set(int(key))
			updated = append(updated, rowIDs[row])
		}
	}
	m.edit.Remove(updated, rowedit.Updated)
	m.edit.Remove(deleted, rowedit.Deleted)
}

// recordNewRows writes staged rows to the change feed, as updates or insertions.
func (m *keyMatcher) recordNewRows(a *column.Arena, rows column.Batch) error {
	updated, inserted := column.Scratch[int32](a, rows.Rows)[:0], column.Scratch[int32](a, rows.Rows)[:0]
	for row, key := range m.keys.Find(a, rows.Pick(m.columns).Columns, rows.Rows) {
		if m.found.Get(int(key)) {
			updated = append(updated, int32(row))
		} else {
			inserted = append(inserted, int32(row))
		}
	}
	if err := m.edit.feed.write(0, gather.Selected(a, rows, updated), updatePostimage); err != nil {
		return err
	}
	return m.edit.feed.write(0, gather.Selected(a, rows, inserted), insertion)
}
