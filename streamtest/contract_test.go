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

// waiting is a source before each of whose batches a second passes.
type waiting struct {
	sources.Source
	sources.Reader
}

func (w waiting) Open(ctx context.Context, request sources.Request) (_ sources.Reader, err error) {
	w.Reader, err = w.Source.Open(ctx, request)
	return w, err
}

func (w waiting) Next(ctx context.Context, from sources.Offset) (sources.Offset, error) {
	time.Sleep(time.Second)
	return w.Reader.Next(ctx, from)
}

func TestOurSources(t *testing.T) {
	session, written, table := arrowstream.NewSession(arrowstream.Options{}), t.TempDir(), t.TempDir()
	for i := range int64(3) {
		check.OK(t, session.Range(10*i, 10*i+8).SelectExpr("id", "string(id % 2) AS parity").Write(t.Context(), parquet.Sink{Path: written}))
		check.OK(t, session.Range(10*i, 10*i+8).SelectExpr("string(id % 2) AS parity", "id").Write(t.Context(), delta.Sink{Path: table, PartitionBy: []string{"parity"}}))
	}
	for name, source := range map[string]sources.Source{
		"csv":              files.Source{Format: files.CSV, Path: folderOf(t, "1,a\n2,b\n3,c\n4,d\n", "", "5,e\n"), Schema: "n INT, s STRING", MaxFilesPerTrigger: 1},
		"json":             files.Source{Format: files.JSON, Path: folderOf(t, `{"n": 1, "s": ["a"]}`, `{"n": 2}`), MaxFilesPerTrigger: 1},
		"text":             files.Source{Format: files.Text, Path: folderOf(t, "a\nb", "c"), MaxFilesPerTrigger: 1},
		"parquet":          files.Source{Format: files.Parquet, Path: written, MaxFilesPerTrigger: 2},
		"delta":            deltasource.Source{Path: table, MaxFilesPerTrigger: 2},
		"delta by version": deltasource.Source{Path: table, MaxBytesPerTrigger: 1, StartingVersion: "1"},
		"memory":           memory.Of("a", "b", "c", "d"),
		"rate-micro-batch": rate.MicroBatch{RowsPerBatch: 7},
	} {
		t.Run(name, func(t *testing.T) { streamtest.CheckSource(t, source) })
	}
	synctest.Test(t, func(t *testing.T) { streamtest.CheckSource(t, waiting{Source: rate.Source{RowsPerSecond: 5}}) })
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
		"json":    {textfile.Sink{Format: textfile.JSON, Path: zipped, Compression: "zstd", MaxRecordsPerFile: 1}, idsOf(files.Source{Format: files.JSON, Path: zipped})},
		"delta":   {delta.Sink{Path: lake}, idsOf(deltasource.Source{Path: lake})},
		"console": {console.Sink{Output: printed, Format: console.CSV}, func() (ids []int64) {
			for _, line := range strings.Fields(printed.String())[1:] {
				id, _ := strconv.ParseInt(line, 10, 64)
				ids = append(ids, id)
			}
			return ids
		}},
		"memory":  {table, func() []int64 { return table.Rows().Column(0).(*array.Int64).Int64Values() }},
		"foreach": {foreach.Row[int64](func(_ context.Context, id int64) error { each = append(each, id); return nil }), func() []int64 { return each }},
		"foreachBatch": {
			foreach.Rows[int64](func(_ context.Context, _ int64, ids []int64) error { batches = append(batches, ids...); return nil }),
			func() []int64 { return batches },
		},
	} {
		t.Run(name, func(t *testing.T) { streamtest.CheckSink(t, c.sink, c.visible) })
	}
}

// A critic notes what a check finds wrong.
type critic struct {
	testing.TB
	found strings.Builder
}

func (c *critic) Errorf(format string, args ...any) { fmt.Fprintf(&c.found, format+"\n", args...) }

// forgetful gives other rows each time that it is opened.
type forgetful struct {
	sources.Source
	opened *int
}

func (f forgetful) Open(ctx context.Context, request sources.Request) (sources.Reader, error) {
	*f.opened++
	return memory.Of(*f.opened).Open(ctx, request)
}

// hasty claims to stage its rows, and shows them at once.
type hasty struct {
	sinks.Direct
	shown *[]int64
}

func (hasty) Describe(context.Context, *arrow.Schema) (sinks.Description, error) {
	return sinks.Description{Name: "hasty", Staged: true, Durable: true}, nil
}
func (h hasty) Open(context.Context, sinks.Request) (sinks.Writer, error) { return h, nil }
func (h hasty) Begin(context.Context, int64) (sinks.Batch, error)         { return h, nil }
func (hasty) Stage(context.Context) (json.RawMessage, error)              { return nil, nil }

func (h hasty) Write(_ context.Context, _ int, rows arrow.RecordBatch) error {
	*h.shown = append(*h.shown, rows.Column(0).(*array.Int64).Int64Values()...)
	return nil
}

func TestTheChecksFindFaults(t *testing.T) {
	c, shown := &critic{TB: t}, new([]int64)
	streamtest.CheckSource(c, forgetful{memory.Of(0), new(int)})
	streamtest.CheckSink(c, hasty{shown: shown}, func() []int64 { return *shown })
	h := streamtest.New[int](c)
	in := streamtest.NewInput[int](h)
	h.Start(in.DataFrame, sinks.Append)
	in.Add(1, 1)
	h.Expect(1)
	for _, want := range []string{"and after a restart", "after staging, a reader sees", "a checkpoint that is behind it", "the query gave\n\t1\n\t1\n"} {
		if !strings.Contains(c.found.String(), want) {
			t.Errorf("nothing says %q in:\n%s", want, &c.found)
		}
	}
}
