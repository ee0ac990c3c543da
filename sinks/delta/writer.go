package delta

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/deltalog"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/internal/fanout"
	"github.com/arrowstream/arrowstream/sinks/internal/ledger"
)

// A writer stages a batch as data files, and publishes it as one version of the table.
type writer struct {
	*table
	request     sinks.Request
	ledger      *ledger.Ledger
	maintenance *maintenance
	files       *files
	fitting     fitting
	rules       *rules
	// key has the indexes of the primary key's columns among the written ones, if the writer upserts.
	key []int
	// blank is the receipt of a batch without rows, and the template for all others.
	blank receipt
	// needsSchema is set until the table has the query's columns. Until then, even a
	// batch without rows is committed, to add them.
	needsSchema atomic.Bool
}

// A receipt has everything that a commit needs, since the query may be edited between staging and publishing.
type receipt struct {
	// Columns and PartitionBy describe the files. Physical has the columns' physical names, if the table maps its columns.
	Columns     string   `json:"columns"`
	PartitionBy []string `json:"partitionBy"`
	Physical    []string `json:"physical,omitempty"`
	// NotNull lists the columns that were checked for NULLs, and Constraints the conditions that are known to hold.
	NotNull     []string        `json:"notNull,omitempty"`
	Constraints []string        `json:"constraints,omitempty"`
	Files       []*deltalog.Add `json:"files"`
	Replace     bool            `json:"replace,omitempty"`
	// PrimaryKey is set if the files' rows replace those that have their keys.
	PrimaryKey []string `json:"primaryKey,omitempty"`
	ledger.Stamp
}

func newWriter(ctx context.Context, t *table, request sinks.Request) (*writer, error) {
	w := &writer{table: t, request: request}
	given, err := types.FromSchema(request.Schema)
	if err != nil {
		return nil, err
	}
	if w.fitting, err = t.fit(t.snapshot, given, t.PartitionBy); err != nil {
		return nil, err
	}
	if w.rules, err = newRules(w.fitting, request.Compiler, request.Lanes); err != nil {
		return nil, err
	}
	w.blank = receipt{
		Columns:     w.fitting.written.DDL(),
		PartitionBy: w.fitting.partitionBy,
		Physical:    w.fitting.schema.PhysicalNames(w.fitting.written),
		NotNull:     w.rules.notNull,
		Constraints: w.rules.conditions,
		Replace:     request.Mode == sinks.Complete || t.Overwrite,
	}
	if len(t.PrimaryKey) > 0 && !w.blank.Replace {
		w.blank.PrimaryKey = t.PrimaryKey
		if w.key, err = t.keyOf(w.fitting, t.PrimaryKey); err != nil {
			return nil, err
		}
	}
	if !w.fitting.rows.Equal(given) {
		return nil, w.errColumnsChanged(given)
	}
	if _, err := w.reshape(ctx, t.snapshot, w.blank); err != nil {
		return nil, err
	}
	w.needsSchema.Store(w.fitting.changes != nil)
	if w.files, err = t.newFiles(ctx, w.fitting.schema, w.fitting.written, w.fitting.partitionBy, request.Lanes); err != nil {
		return nil, err
	}
	if w.ledger, err = ledger.Open(t.name(), w.mark(t.snapshot), request); err != nil {
		return nil, err
	}
	if request.Streaming {
		if err := w.admit(ctx); err != nil {
			return nil, err
		}
	}
	w.maintenance = startMaintenance(ctx, t, t.compacts() && !w.blank.Replace, request.Logger)
	return w, nil
}

// appID is the application ID in the table's transaction identifiers. As in Spark, it is the
// query's ID. After a rollback it also has the incarnation, since batch IDs are then used again.
func (w *writer) appID() string {
	if w.request.Incarnation == 0 {
		return w.request.QueryID
	}
	return fmt.Sprint(w.request.QueryID, ".", w.request.Incarnation)
}

// mark returns how far the query's latest incarnation has come.
func (w *writer) mark(s *deltalog.Snapshot) ledger.Mark {
	if !w.request.Streaming {
		return ledger.Mark{}
	}
	return marks(s)[w.request.QueryID]
}

func (w *writer) Begin(ctx context.Context, _ int64) (sinks.Batch, error) {
	b := &batch{w, w.files.begin(ctx, "")}
	if w.key != nil {
		return &keyedBatch{batch: b, keys: newKeyTable(w.fitting.written, w.key)}, nil
	}
	return b, nil
}

type batch struct {
	*writer
	written *fanout.Batch
}

func (b *batch) Write(_ context.Context, lane int, rows arrow.RecordBatch) error {
	return b.rules.apply(lane, rows, func(rows arrow.RecordBatch) error { return b.written.Write(lane, rows) })
}

func (b *batch) Stage(context.Context) (json.RawMessage, error) {
	written, err := b.written.Finish()
	if err != nil {
		b.Abort()
		return nil, err
	}
	staged := b.blank
	staged.Stamp = b.ledger.Stamp()
	for _, file := range written {
		staged.Files = append(staged.Files, b.files.addition(file))
	}
	if staged.Files == nil && !staged.Replace && !b.needsSchema.Load() && b.TxnAppID == "" {
		return b.ledger.EmptyReceipt()
	}
	return json.Marshal(staged)
}

func (b *batch) Abort() {
	b.written.Abort()
	b.discard(b.written.Written())
}

func (w *writer) parseReceipt(batchID int64, data json.RawMessage) (staged receipt, err error) {
	if err := json.Unmarshal(data, &staged); err != nil || staged.Columns == "" && !staged.Empty {
		return staged, fault.Failed("", "the checkpoint's receipt for batch %d is not one of %s", batchID, w.name())
	}
	return staged, nil
}

func (w *writer) Publish(ctx context.Context, batchID int64, data json.RawMessage) error {
	staged, err := w.parseReceipt(batchID, data)
	if err != nil {
		return err
	}
	return w.ledger.Publish(batchID, staged.Stamp, func(mark ledger.Mark) error {
		if batchID < w.request.NextBatch {
			// An earlier run staged the batch, perhaps so long ago that VACUUM has deleted its files.
			if err := w.checkPresent(ctx, batchID, staged.Files); err != nil {
				return err
			}
		}
		replaced := &upsert{writer: w, staged: staged}
		err := w.commit(ctx, strconv.FormatInt(batchID, 10), w.info(batchID, staged), func(s *deltalog.Snapshot) ([]deltalog.Action, error) {
			found := w.mark(s)
			if err := w.ledger.CheckOwnership(batchID, found); err != nil || found.Covers(mark) {
				return nil, err
			}
			if w.isRepeated(s) { // Another process has made the same write meanwhile. VACUUM removes this one's files.
				w.logRepeated(w.request.Logger)
				return nil, nil
			}
			actions, err := w.actions(ctx, s, batchID, staged)
			if err != nil {
				return nil, err
			}
			removals, err := replaced.actionsAt(ctx, s)
			return append(actions, removals...), err
		})
		if err == nil {
			w.needsSchema.Store(w.needsSchema.Load() && staged.Columns != w.blank.Columns)
			w.maintenance.wake()
		}
		return err
	})
}

func (w *writer) checkPresent(ctx context.Context, batchID int64, files []*deltalog.Add) error {
	for _, add := range files {
		err := objstore.Probe(ctx, w.log.Store, deltalog.Unescape(add.Path))
		if errors.Is(err, fs.ErrNotExist) {
			return fault.Failed("", "a file of batch %d was removed before it could be published, perhaps by VACUUM: %w", batchID, err).
				WithHint("to compute the batch again, run: %s", fault.RollbackCommand(w.request.Checkpoint, batchID-1))
		}
		if err != nil {
			return fanout.Failed(w.log.Store, err)
		}
	}
	return nil
}

func (w *writer) info(batchID int64, staged receipt) deltalog.Info {
	if staged.PrimaryKey != nil {
		return w.upsertInfo(batchID, staged)
	}
	metrics := writeMetrics(staged.Files)
	mode, outputMode := "Append", "Append"
	if staged.Replace {
		mode, outputMode = "Overwrite", "Complete"
	}
	if !w.request.Streaming {
		parameters := map[string]string{"mode": mode}
		if staged.Replace {
			parameters[viewParameter] = w.view
		}
		operation := "WRITE"
		if w.creation != nil {
			operation = w.creation.operation()
		}
		return deltalog.Info{Operation: operation, Parameters: parameters, Metrics: metrics, IsBlindAppend: !staged.Replace}
	}
	parameters := map[string]string{"outputMode": outputMode, "queryId": w.request.QueryID, "epochId": strconv.FormatInt(batchID, 10)}
	return deltalog.Info{Operation: "STREAMING UPDATE", Parameters: parameters, Metrics: metrics, IsBlindAppend: !staged.Replace}
}

func (w *writer) actions(ctx context.Context, s *deltalog.Snapshot, batchID int64, staged receipt) ([]deltalog.Action, error) {
	actions, err := w.reshape(ctx, s, staged)
	if err != nil && w.request.Streaming {
		return nil, fmt.Errorf("%w\n\tbatch %d is staged for the table as it was; to compute it again, run: %s",
			err, batchID, fault.RollbackCommand(w.request.Checkpoint, batchID-1))
	}
	if err != nil {
		return nil, err
	}
	actions = append(actions, w.txnActions()...)
	if w.request.Streaming {
		actions = append(actions, deltalog.Action{Txn: &deltalog.Txn{
			AppID:       w.appID(),
			Version:     batchID,
			LastUpdated: new(time.Now().UnixMilli()),
		}})
	}
	if staged.Replace {
		for _, add := range s.Files {
			actions = append(actions, add.Removal(true))
		}
	}
	for _, add := range staged.Files {
		actions = append(actions, deltalog.Action{Add: add})
	}
	return actions, nil
}

// reshape returns the actions that let a version of the table accept a batch's files, or an error if none can.
func (w *writer) reshape(ctx context.Context, s *deltalog.Snapshot, staged receipt) ([]deltalog.Action, error) {
	written, err := types.ParseSchema(staged.Columns)
	if err != nil {
		return nil, err
	}
	f, err := w.fit(s, written, append([]string{}, staged.PartitionBy...))
	isUnchecked := func(name string) bool { return !slices.Contains(staged.NotNull, name) }
	switch {
	case err != nil:
		return nil, err
	case !f.written.Equal(written) || !slices.Equal(f.schema.PhysicalNames(written), staged.Physical),
		slices.ContainsFunc(required(f.schema, written), isUnchecked):
		return nil, w.errColumnsChanged(written)
	case staged.Replace && s.Version >= 0 && s.Metadata.Is("delta.appendOnly", "true"):
		return nil, invalid("DELTA_CANNOT_MODIFY_APPEND_ONLY",
			"the Delta table %s is appendOnly, and the query would replace its rows", w.Path).
			WithHint("only append to it, or use another table")
	}
	if _, err := w.keyOf(f, staged.PrimaryKey); err != nil {
		return nil, err
	}
	constraints, err := f.definition().Constraints()
	isNew := func(c deltalog.Constraint) bool { return !slices.Contains(staged.Constraints, c.Condition) }
	if err == nil && slices.ContainsFunc(constraints, isNew) {
		// A constraint was added after the rows had been checked, so they are read back.
		err = w.verify(ctx, f.definition(), staged.Files, w.request.Compiler)
	}
	return f.changes, err
}

func (t *table) errColumnsChanged(written *types.Type) error {
	return fault.Failed("DELTA_METADATA_CHANGED",
		"the columns of the Delta table %s were changed while rows of %s were being written", t.Path, written).
		WithHint("run the query again")
}

func (w *writer) Close() error {
	w.maintenance.stop()
	return nil
}
