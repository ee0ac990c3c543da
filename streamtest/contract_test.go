package streamtest_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/console"
	"github.com/arrowstream/arrowstream/sinks/delta"
	"github.com/arrowstream/arrowstream/sinks/foreach"
	"github.com/arrowstream/arrowstream/sinks/memtable"
	"github.com/arrowstream/arrowstream/sinks/noop"
	"github.com/arrowstream/arrowstream/sinks/parquet"
	"github.com/arrowstream/arrowstream/sinks/textfile"
	"github.com/arrowstream/arrowstream/sources"
	deltasource "github.com/arrowstream/arrowstream/sources/delta"
	"github.com/arrowstream/arrowstream/sources/files"
	"github.com/arrowstream/arrowstream/sources/memory"
	"github.com/arrowstream/arrowstream/sources/rate"
	"github.com/arrowstream/arrowstream/streamtest"
)

func folderOf(t *testing.T, contents ...string) string {
	dir := t.TempDir()
	for i, content := range contents {
		check.OK(t, os.WriteFile(filepath.Join(dir, fmt.Sprint(i)), []byte(content), 0o666))
	}
	return dir
}

// slowSource lets a second pass before each micro-batch.
type slowSource struct {
	sources.Source
	sources.Reader
}

func (w slowSource) Open(ctx context.Context, request sources.Request) (_ sources.Reader, err error) {
	w.Reader, err = w.Source.Open(ctx, request)
	return w, err
}

func (w slowSource) Next(ctx context.Context, from sources.Offset) (sources.Offset, error) {
	time.Sleep(time.Second)
	return w.Reader.Next(ctx, from)
}

func TestOurSources(t *testing.T) {
	session, written, table := arrowstream.NewSession(arrowstream.Options{}), t.TempDir(), t.TempDir()
	for i := range int64(3) {
		ids := session.Range(10*i, 10*i+8)
		check.OK(t, ids.SelectExpr("id", "string(id % 2) AS parity").Write(t.Context(), parquet.Sink{Path: written}))
		partitioned := delta.Sink{Path: table, PartitionBy: []string{"parity"}}
		check.OK(t, ids.SelectExpr("string(id % 2) AS parity", "id").Write(t.Context(), partitioned))
	}
	csv := folderOf(t, "1,a\n2,b\n3,c\n4,d\n", "", "5,e\n")
	objects := folderOf(t, `{"n": 1, "s": ["a"]}`, `{"n": 2}`)
	for name, source := range map[string]sources.Source{
		"csv":              files.Source{Format: files.CSV, Path: csv, Schema: "n INT, s STRING", MaxFilesPerTrigger: 1},
		"json":             files.Source{Format: files.JSON, Path: objects, MaxFilesPerTrigger: 1},
		"text":             files.Source{Format: files.Text, Path: folderOf(t, "a\nb", "c"), MaxFilesPerTrigger: 1},
		"parquet":          files.Source{Format: files.Parquet, Path: written, MaxFilesPerTrigger: 2},
		"delta":            deltasource.Source{Path: table, MaxFilesPerTrigger: 2},
		"delta by version": deltasource.Source{Path: table, MaxBytesPerTrigger: 1, StartingVersion: "1"},
		"memory":           memory.Of("a", "b", "c", "d"),
		"rate-micro-batch": rate.MicroBatch{RowsPerBatch: 7},
	} {
		t.Run(name, func(t *testing.T) { streamtest.CheckSource(t, source) })
	}
	synctest.Test(t, func(t *testing.T) { streamtest.CheckSource(t, slowSource{Source: rate.Source{RowsPerSecond: 5}}) })
}

func TestOurSinks(t *testing.T) {
	dir, printed, table := t.TempDir(), &strings.Builder{}, &memtable.Sink{}
	zipped, lake := t.TempDir(), t.TempDir()
	idsOf := func(source sources.Source) func() []int64 {
		return func() []int64 {
			ids, err := arrowstream.Collect[int64](t.Context(), arrowstream.NewSession(arrowstream.Options{}).Read(source))
			check.OK(t, err)
			return ids
		}
	}
	var each, batches []int64
	for name, c := range map[string]struct {
		sink    sinks.Sink
		visible func() []int64
	}{
		"noop":    {noop.Sink{}, nil},
		"parquet": {parquet.Sink{Path: dir}, idsOf(files.Source{Format: files.Parquet, Path: dir})},
		"json": {
			textfile.Sink{Format: textfile.JSON, Path: zipped, Compression: "zstd", MaxRecordsPerFile: 1},
			idsOf(files.Source{Format: files.JSON, Path: zipped}),
		},
		"delta": {delta.Sink{Path: lake}, idsOf(deltasource.Source{Path: lake})},
		"console": {console.Sink{Output: printed, Format: console.CSV}, func() (ids []int64) {
			for _, line := range strings.Fields(printed.String())[1:] {
				id, _ := strconv.ParseInt(line, 10, 64)
				ids = append(ids, id)
			}
			return ids
		}},
		"memory": {table, func() []int64 { return table.Rows().Column(0).(*array.Int64).Int64Values() }},
		"foreach": {
			foreach.Row[int64](func(_ context.Context, id int64) error {
				each = append(each, id)
				return nil
			}),
			func() []int64 { return each },
		},
		"foreachBatch": {
			foreach.Rows[int64](func(_ context.Context, _ int64, ids []int64) error {
				batches = append(batches, ids...)
				return nil
			}),
			func() []int64 { return batches },
		},
	} {
		t.Run(name, func(t *testing.T) { streamtest.CheckSink(t, c.sink, c.visible) })
	}
}

// An errorRecorder records the errors that a check reports, instead of failing the test.
type errorRecorder struct {
	testing.TB
	found strings.Builder
}

func (c *errorRecorder) Errorf(format string, args ...any) {
	fmt.Fprintf(&c.found, format+"\n", args...)
}

// unrepeatableSource gives different rows each time that it is opened.
type unrepeatableSource struct {
	sources.Source
	opened *int
}

func (f unrepeatableSource) Open(ctx context.Context, request sources.Request) (sources.Reader, error) {
	*f.opened++
	return memory.Of(*f.opened).Open(ctx, request)
}

// eagerSink claims to stage its rows, but makes them visible at once.
type eagerSink struct {
	sinks.Direct
	shown *[]int64
}

func (eagerSink) Describe(context.Context, *arrow.Schema) (sinks.Description, error) {
	return sinks.Description{Name: "hasty", Staged: true, Durable: true}, nil
}
func (h eagerSink) Open(context.Context, sinks.Request) (sinks.Writer, error) { return h, nil }
func (h eagerSink) Begin(context.Context, int64) (sinks.Batch, error)         { return h, nil }
func (eagerSink) Stage(context.Context) (json.RawMessage, error)              { return nil, nil }

func (h eagerSink) Write(_ context.Context, _ int, rows arrow.RecordBatch) error {
	*h.shown = append(*h.shown, rows.Column(0).(*array.Int64).Int64Values()...)
	return nil
}

func TestTheChecksFindBrokenConnectors(t *testing.T) {
	c, shown := &errorRecorder{TB: t}, new([]int64)
	streamtest.CheckSource(c, unrepeatableSource{memory.Of(0), new(int)})
	streamtest.CheckSink(c, eagerSink{shown: shown}, func() []int64 { return *shown })
	h := streamtest.New[int](c)
	in := streamtest.NewInput[int](h)
	h.Start(in.DataFrame, sinks.Append)
	in.Add(1, 1)
	h.Expect(1)
	for _, want := range []string{
		"and after a restart",
		"after staging, a reader sees",
		"a checkpoint that is behind it",
		"the query gave\n\t1\n\t1\n",
	} {
		if !strings.Contains(c.found.String(), want) {
			t.Errorf("nothing says %q in:\n%s", want, &c.found)
		}
	}
}
