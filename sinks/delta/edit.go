package delta

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/deltalog"
	"github.com/arrowstream/arrowstream/internal/io/format"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/internal/fanout"
	"github.com/arrowstream/arrowstream/sinks/rowedit"
)

// An edit removes and adds rows in one transaction. MERGE, UPDATE, DELETE, upserts and replaceWhere all go through it.
//
// New rows go straight to new files. A removed row is only a bit in its file's bitmap until the edit
// ends, when each such file is rewritten or given a deletion vector. No row of the table is held in memory.
type edit struct {
	tx      *transaction
	options rowedit.Options
	// ctx lasts as long as the edit, which its uploads require.
	ctx context.Context
	// before has the columns that Scan reads, and fitting is the table as the edit leaves it.
	before  *types.Type
	fitting fitting
	rules   *rules

	// files writes data files, and added takes the new rows. feed is nil unless the table records its changes.
	files    *files
	added    *fanout.Batch
	feed     *changeFeed
	inserted atomic.Int64

	mu sync.Mutex
	// scanned has the files that have been scanned. A row's ID is its file's index in it, followed by its position in 32 bits.
	scanned []*scannedFile
	indexes map[*deltalog.Add]int
	// written has the files that the edit has made apart from those of added and feed.
	written []fanout.File
}

// A scannedFile is a data file, with the positions of the rows that the edit removes from it.
type scannedFile struct {
	*deltalog.Add
	deleted, updated roaring.Bitmap
}

const positionBits = 32

func init() {
	type editable interface {
		openEdit(context.Context, rowedit.Options) (rowedit.Edit, error)
	}
	rowedit.OpenerOf = func(sink sinks.Sink) rowedit.Opener {
		if table, ok := sink.(editable); ok {
			return table.openEdit
		}
		return nil
	}
}

// openEdit lets the engine carry out a MERGE, an UPDATE or a DELETE.
func (s Sink) openEdit(ctx context.Context, options rowedit.Options) (rowedit.Edit, error) {
	s.MergeSchema, s.OverwriteSchema = true, false // The statement decides which columns are added.
	t, err := s.openExisting(ctx, deltalog.WithFiles)
	if err != nil {
		return nil, err
	}
	if t.isRepeated(t.snapshot) {
		t.logRepeated(options.Logger)
		return nil, rowedit.ErrRepeated
	}
	tx := t.begin()
	if t.TxnAppID != "" {
		tx.readTxn(t.TxnAppID)
	}
	return newEdit(ctx, tx, options), nil
}

func newEdit(ctx context.Context, tx *transaction, options rowedit.Options) *edit {
	return &edit{tx: tx, options: options, ctx: ctx, before: scanAll(tx.snapshot).Table, indexes: map[*deltalog.Add]int{}}
}

// newSinkEdit starts the edit that makes room for the rows which a sink has staged. It reads the
// table with the columns that the fitting gives it, so one that the staged rows add is NULL in the old rows.
func newSinkEdit(ctx context.Context, tx *transaction, f fitting, options rowedit.Options) (*edit, error) {
	tx.snapshot.Metadata, tx.snapshot.Schema = f.metadata, f.schema
	e := newEdit(ctx, tx, options)
	return e, e.openWriters(f)
}

// wholeScan returns a scan of all the columns that the table has after the edit.
func (e *edit) wholeScan() format.Scan {
	scan := scanAll(e.fitting.definition())
	scan.TimeZone = e.options.TimeZone
	return scan
}

// A visitor borrows rows, and an arena that is reset when it returns.
type visitor = func(*column.Arena, column.Batch) error

// readStaged lends the rows of a sink's staged files to visit. They are read back since an earlier process may have written them.
func (e *edit) readStaged(ctx context.Context, files []*deltalog.Add, scan format.Scan, visit visitor) error {
	scanner, a := e.tx.table.log.NewScanner(e.fitting.definition(), scan), column.NewArena(scan.Allocator)
	for _, file := range files {
		err := scanner.Read(ctx, file, func(rows arrow.RecordBatch) error {
			defer a.Reset()
			return visit(a, column.BatchOf(rows))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (e *edit) Folder() string { return e.tx.table.Path }

func (e *edit) Columns() (columns []rowedit.Column) {
	for _, field := range e.before.Fields {
		columns = append(columns, rowedit.Column{Field: field, Generation: e.tx.snapshot.Schema.Part(field.Name).Generation()})
	}
	return columns
}

func (e *edit) Begin(columns *types.Type) error {
	f, err := e.tx.table.fit(e.tx.snapshot, columns, nil)
	if err != nil {
		return err
	}
	if e.rules, err = newRules(f, e.options.Compiler, e.options.Workers); err != nil {
		return err
	}
	return e.openWriters(f)
}

// openWriters prepares to write all the columns of the table that a fitting describes, in the table's order.
func (e *edit) openWriters(f fitting) (err error) {
	e.fitting = f
	columns := scanAll(f.definition()).Table
	if e.files, err = e.tx.table.newFiles(e.ctx, f.schema, columns, f.partitionBy, e.options.Workers); err != nil {
		return err
	}
	e.added = e.files.begin(e.ctx, "")
	if f.metadata.RecordsChanges() {
		e.feed, err = e.tx.table.newChangeFeed(e.ctx, f, columns, e.options.Workers)
	}
	return err
}

func (e *edit) Scan(ctx context.Context, scan rowedit.Scan) (splits []format.Split, err error) {
	snapshot := e.tx.snapshot
	var keys []keyFilter
	for _, key := range scan.Keys {
		keys = append(keys, newKeyFilter(key))
	}
	files := e.tx.readFiles(func(file *deltalog.Add) bool {
		ranges := snapshot.Ranges(file, e.before, e.options.TimeZone)
		for _, key := range keys {
			if !key.overlaps(ranges(key.column)) {
				return false
			}
		}
		return scan.Wanted == nil || scan.Wanted(func(column int) sinks.Range { return sinks.Range(ranges(column)) })
	})
	scanner := e.tx.table.log.NewScanner(snapshot, format.Scan{
		Table: e.before, Columns: scan.Columns, BatchRows: scan.BatchRows, Allocator: scan.Allocator, TimeZone: e.options.TimeZone,
	})
	for _, file := range files {
		more, err := scanner.NumberedSplits(ctx, file, int64(e.indexOf(file))<<positionBits)
		if err != nil {
			return nil, err
		}
		splits = append(splits, more...)
	}
	return splits, nil
}

// indexOf returns a file's index in scanned, to which it adds the file the first time.
func (e *edit) indexOf(file *deltalog.Add) int {
	e.mu.Lock()
	defer e.mu.Unlock()
	index, known := e.indexes[file]
	if !known {
		index = len(e.scanned)
		e.indexes[file] = index
		e.scanned = append(e.scanned, &scannedFile{Add: file})
	}
	return index
}

func (e *edit) Remove(ids []int64, reason rowedit.Reason) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, id := range ids {
		file := e.scanned[id>>positionBits]
		if reason == rowedit.Updated {
			file.updated.Add(uint32(id))
		} else {
			file.deleted.Add(uint32(id))
		}
	}
}

func (e *edit) Add(lane int, rows arrow.RecordBatch, reason rowedit.Reason) error {
	change := updatePostimage
	if reason == rowedit.Inserted {
		change = insertion
		e.inserted.Add(rows.NumRows())
	}
	return e.rules.apply(lane, rows, func(rows arrow.RecordBatch) error {
		if err := e.feed.write(lane, column.BatchOf(rows), change); err != nil {
			return err
		}
		return e.added.Write(lane, rows)
	})
}

func (e *edit) counts() rowedit.Counts {
	counts := rowedit.Counts{Inserted: e.inserted.Load()}
	for _, file := range e.scanned {
		counts.Updated += int64(file.updated.GetCardinality())
		counts.Deleted += int64(file.deleted.GetCardinality())
	}
	return counts
}

func (e *edit) Commit(ctx context.Context, operation rowedit.Operation) (rowedit.Counts, error) {
	counts, t := e.counts(), e.tx.table
	if operation.ReadsTable {
		e.tx.readFiles(nil)
	}
	actions, err := e.finish(ctx, counts.Inserted > 0)
	if err != nil {
		return counts, err
	}
	actions = slices.Concat(e.fitting.changes, t.txnActions(), actions)
	info := deltalog.Info{Operation: operation.Verb, Parameters: map[string]string{}, Metrics: metricsOf(operation.Verb, counts, actions)}
	err = objstore.Policy{Attempts: 5}.Do(ctx, func() error { return e.tx.commit(ctx, info, actions) })
	if err != nil && e.tx.mayHaveCommitted {
		// The error must not be transient: a caller that ran the statement again might apply it twice.
		return counts, fault.Failed("", "it is not known whether the %s of %s was committed: %w", operation.Verb, t.Path, err).
			WithHint("look for it with DESCRIBE HISTORY before you run it again").Transient(false)
	}
	if err == nil && len(actions) > 0 {
		upkeep := startMaintenance(ctx, t, false, e.options.Logger)
		upkeep.wake()
		upkeep.stop()
	}
	return counts, err
}

// metricsOf returns a statement's operationMetrics, under the names that Delta gives them.
func metricsOf(verb string, counts rowedit.Counts, actions []deltalog.Action) map[string]string {
	var added, removed int64
	for _, a := range actions {
		if a.Add != nil {
			added++
		} else if a.Remove != nil {
			removed++
		}
	}
	numbers := map[string]int64{"numAddedFiles": added, "numRemovedFiles": removed}
	switch verb {
	case "DELETE":
		numbers["numDeletedRows"] = counts.Deleted
	case "UPDATE":
		numbers["numUpdatedRows"] = counts.Updated
	default:
		numbers = map[string]int64{
			"numTargetFilesAdded": added, "numTargetFilesRemoved": removed,
			"numTargetRowsInserted": counts.Inserted, "numTargetRowsUpdated": counts.Updated, "numTargetRowsDeleted": counts.Deleted,
		}
	}
	metrics := map[string]string{}
	for name, number := range numbers {
		metrics[name] = strconv.FormatInt(number, 10)
	}
	return metrics
}

func (e *edit) Close() {
	if e.tx.mayHaveCommitted {
		return
	}
	if e.added != nil {
		e.added.Abort()
		e.tx.table.discard(e.added.Written())
	}
	if e.feed != nil {
		e.feed.written.Abort()
		e.tx.table.discard(e.feed.written.Written())
	}
	e.tx.table.discard(e.written)
}
