package filesink_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/column/columntest"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format/formattest"
	parquetformat "github.com/arrowstream/arrowstream/internal/io/format/parquet"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/parquet"
)

// These tests drive the package through the Parquet sink, which adds only the format.

var table = types.Struct(types.Field{Name: "n", Type: types.Int})

func request(query string, epoch int64, next int) sinks.Request {
	return sinks.Request{
		Schema: table.Schema(), Streaming: true, QueryID: query, RunID: fmt.Sprint("run", epoch), Epoch: epoch, NextBatch: int64(next),
		Lanes: 3, Logger: slog.New(slog.DiscardHandler),
	}
}

func open(t *testing.T, dir, query string, epoch int64, next int) sinks.Writer {
	w, err := parquet.Sink{Path: dir}.Open(t.Context(), request(query, epoch, next))
	check.OK(t, err)
	return w
}

// stage writes the rows 10*batch and 10*batch+1, one to each of the given lanes.
func stage(t *testing.T, w sinks.Writer, batch int, lanes ...int) (json.RawMessage, error) {
	b, err := w.Begin(t.Context(), int64(batch))
	if err != nil {
		return nil, err
	}
	for i, lane := range lanes {
		values := columntest.Parse(t, arrow.PrimitiveTypes.Int32, fmt.Sprintf("[%d]", 10*batch+i))
		rows := column.Record(column.Heap(), table.Schema(), column.Batch{Columns: []arrow.Array{values}, Rows: 1})
		if err := b.Write(t.Context(), lane, rows); err != nil {
			return nil, err
		}
	}
	return b.Stage(t.Context())
}

// visible returns the rows of every *.parquet file at any depth, hidden or not, and the names of all but markers in the folder itself.
func visible(t *testing.T, dir string) (rows, others []string) {
	check.OK(t, filepath.WalkDir(dir, func(path string, _ os.DirEntry, err error) error {
		if !strings.HasSuffix(path, ".parquet") {
			if filepath.Dir(path) == dir && !strings.Contains(path, ".arrowstream-") {
				others = append(others, filepath.Base(path))
			}
			return err
		}
		data, err := os.ReadFile(path)
		check.OK(t, err)
		found, err := formattest.Read(parquetformat.NewReader(formattest.Scan(t, table)), formattest.File(data))
		rows = append(rows, found...)
		return err
	}))
	slices.Sort(rows)
	return rows, others
}

func publish(t *testing.T, w sinks.Writer, batch int, lanes ...int) json.RawMessage {
	receipt, err := stage(t, w, batch, lanes...)
	check.OK(t, errors.Join(err, w.Publish(t.Context(), int64(batch), receipt)))
	return receipt
}

func wantRows(t *testing.T, dir string, want ...string) {
	t.Helper()
	if rows, others := visible(t, dir); !slices.Equal(rows, want) || others != nil {
		t.Errorf("the folder has %v and %v, want %v", rows, others, want)
	}
}

func removeFiles(t *testing.T, dir, pattern string) {
	paths, err := filepath.Glob(filepath.Join(dir, pattern))
	for _, path := range paths {
		err = errors.Join(err, os.RemoveAll(path))
	}
	check.OK(t, err)
}

func TestNoRowsNoFiles(t *testing.T) {
	dir := t.TempDir()
	w := open(t, dir, "q", 1, 0)
	receipt, err := stage(t, w, 0)
	check.OK(t, errors.Join(err, w.Close()))
	if receipt != nil {
		t.Errorf("got the receipt %s", receipt)
	}
	wantRows(t, dir)
}

func TestStagedFilesSurviveCloseOtherQueriesAndOlderRuns(t *testing.T) {
	dir := t.TempDir()
	w := open(t, dir, "q", 1, 1)
	receipt, err := stage(t, w, 1, 0, 2)
	check.OK(t, errors.Join(err, w.Close()))
	for _, other := range []sinks.Writer{open(t, dir, "q2", 9, 0), open(t, dir, "q", 0, 1)} {
		_, err := other.Begin(t.Context(), 1)
		check.OK(t, errors.Join(err, other.Close()))
	}
	w = open(t, dir, "q", 2, 2)
	check.OK(t, errors.Join(w.Publish(t.Context(), 1, receipt), w.Publish(t.Context(), 1, receipt), w.Close()))
	wantRows(t, dir, "[10]", "[11]")
}

func TestAConsumedFileIsDistinguishedFromALostOne(t *testing.T) {
	dir := t.TempDir()
	w := open(t, dir, "q", 1, 0)
	consumed := publish(t, w, 0, 0)
	lost, err := stage(t, w, 1, 0)
	check.OK(t, err)
	removeFiles(t, dir, "*.parquet")
	removeFiles(t, dir, ".staging-*")
	check.Error(t, w.Publish(t.Context(), 1, lost), "removed before it could be published")
	check.OK(t, open(t, dir, "q", 2, 1).Publish(t.Context(), 0, consumed))
	check.Error(t, open(t, dir, "q", 3, 2).Publish(t.Context(), 1, lost), "removed before it could be published")
}

func TestAStaleCheckpointIsRefusedUnlessItWasRolledBack(t *testing.T) {
	dir, logged := t.TempDir(), &strings.Builder{}
	w := open(t, dir, "q", 1, 5)
	publish(t, w, 5, 0)
	check.OK(t, w.Close())
	stale := request("q", 2, 5)
	_, err := parquet.Sink{Path: dir}.Open(t.Context(), stale)
	check.Error(t, err, "older than the output")

	stale.Incarnation, stale.Logger = 7, slog.New(slog.NewTextHandler(logged, nil))
	w, err = parquet.Sink{Path: dir}.Open(t.Context(), stale)
	check.OK(t, err)
	publish(t, w, 5, 0)
	check.OK(t, w.Close())
	wantRows(t, dir, "[50]", "[50]")
	check.Error(t, errors.New(logged.String()), "batches 5 to 5 are written")

	removeFiles(t, dir, "*.parquet")
	_, err = parquet.Sink{Path: dir}.Open(t.Context(), request("q", 9, 100))
	check.Error(t, err, "older than the output")
}

func TestANewCheckpointIsRefusedOverAnothersOutput(t *testing.T) {
	dir, logged := t.TempDir(), &strings.Builder{}
	publish(t, open(t, dir, "old", 1, 0), 0, 0)
	_, err := parquet.Sink{Path: dir}.Open(t.Context(), request("new", 1, 0))
	check.Error(t, err, "set the sink's option shared")
	_, err = parquet.Sink{Path: dir, Shared: true}.Open(t.Context(), request("second", 1, 0))
	check.OK(t, err)
	open(t, dir, "old", 2, 1)

	removeFiles(t, dir, "*.parquet")
	fresh := request("new", 1, 0)
	fresh.Logger = slog.New(slog.NewTextHandler(logged, nil))
	_, err = parquet.Sink{Path: dir}.Open(t.Context(), fresh)
	check.OK(t, err)
	check.Error(t, errors.New(logged.String()), "may get the same rows again")
}

func TestARunIsFencedByALaterOne(t *testing.T) {
	dir := t.TempDir()
	earlier := open(t, dir, "q", 1, 0)
	receipt, err := stage(t, earlier, 0, 0)
	check.OK(t, err)
	later := open(t, dir, "q", 2, 0)
	check.Error(t, earlier.Publish(t.Context(), 0, receipt), "another run of this query has taken over")
	publish(t, later, 0, 1)
	check.OK(t, later.Close())
	wantRows(t, dir, "[0]")
}
