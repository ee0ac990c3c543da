package delta_test

import (
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/io/format/formattest"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/delta"
)

func TestABatchStagedAfterARollbackIsPublishedAfterACrash(t *testing.T) {
	l := newLake(t)
	script := l.input(1, 2) + "INSERT INTO t SELECT * FROM STREAM(src)"
	l.want("", script, "")
	folders, err := filepath.Glob(filepath.Join(l.dir, "checkpoint-*"))
	check.OK(t, err)
	_, err = commitlog.Rollback(t.Context(), objstore.Local(folders[0]), 0)
	check.OK(t, errors.Join(err, os.Remove(filepath.Join(l.dir, "in", "000002"))))
	l.input(3)
	l.setHook(func(call, name string) error {
		if call == "commit" && strings.HasSuffix(name, ".json") {
			return errors.New("the disk is unwell")
		}
		return nil
	})
	l.refuses("", script, "unwell")
	l.setHook(nil)
	l.want("", script, "")
	l.want("", script, "")
	l.want("", "SELECT * FROM t ORDER BY id", "[1][2][3]")
}

func TestALossIsNoticedAlsoAfterABatchWithoutRows(t *testing.T) {
	l := newLake(t)
	script := l.input(1, 2, 3) + "INSERT INTO t SELECT * FROM STREAM(src) WHERE id <> 3"
	l.want("", script, "")
	l.want("", script, "")
	if l.warnings.Len() > 0 {
		t.Errorf("a whole table is warned of: %s", &l.warnings)
	}
	check.OK(t, os.Remove(l.logFile(1)))
	l.refuses("", script, "has no record of the batches from 1 on")
	check.OK(t, os.RemoveAll(filepath.Join(l.dir, "t")))
	l.input(4)
	l.refuses("", script, "does not hold the batches that this query has written")
}

func TestACommitThatSucceedsAndReturnsAnErrorIsNotRepeated(t *testing.T) {
	for _, fault := range []error{fs.ErrExist, errors.New("the answer was lost")} {
		l := newLake(t)
		l.setHook(func(call, _ string) error {
			if call == "created" && l.snapshot().Version%2 == 0 {
				return fault
			}
			return nil
		})
		ctx := objstore.WithDrivers(t.Context(), l.driver())
		schema := formattest.Schema(t, "id INT").Schema()
		w, err := delta.Sink{Path: "lake://here/t"}.Open(ctx, sinks.Request{Schema: schema, Mode: sinks.Append, Lanes: 1, Logger: slog.Default()})
		check.OK(t, err)
		batch, err := w.Begin(ctx, 0)
		check.OK(t, err)
		rows, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, strings.NewReader(`[{"id":1}]`))
		check.OK(t, errors.Join(err, batch.Write(ctx, 0, rows)))
		receipt, err := batch.Stage(ctx)
		check.OK(t, err)
		_ = w.Publish(ctx, 0, receipt)
		check.OK(t, errors.Join(w.Publish(ctx, 0, receipt), w.Close()))
		if version := l.snapshot().Version; version != 0 {
			t.Errorf("after %q the table is at version %d", fault, version)
		}
		l.insert(2)
		_, _ = l.try("", "OPTIMIZE t")
		l.want("", "SELECT * FROM t ORDER BY id", "[1][2]")
	}
}
