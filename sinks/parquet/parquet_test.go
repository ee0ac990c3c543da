package parquet

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format/formattest"
	"github.com/arrowstream/arrowstream/internal/io/format/parquet"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/internal/sinktest"
)

var table = types.Struct(types.Field{Name: "n", Type: types.Int})

func TestEachCompressionIsInTheFileNameAndCanBeRead(t *testing.T) {
	for compression, suffix := range map[string]string{"": ".snappy.parquet", "ZSTD": ".zstd.parquet", "gzip": ".gz.parquet"} {
		dir := t.TempDir()
		w, err := Sink{Path: dir, Compression: compression}.Open(t.Context(), sinks.Request{Schema: table.Schema(), RunID: "run", Lanes: 1})
		check.OK(t, err)
		batch, err := w.Begin(t.Context(), 0)
		check.OK(t, err)
		check.OK(t, batch.Write(t.Context(), 0, sinktest.Rows(t, table, "[1,null]")))
		receipt, err := batch.Stage(t.Context())
		check.OK(t, errors.Join(err, w.Publish(t.Context(), 0, receipt), w.Close()))

		data, err := os.ReadFile(filepath.Join(dir, "part-0000000000-000-run"+suffix))
		check.OK(t, err)
		rows, err := formattest.Read(parquet.NewReader(formattest.Scan(t, table)), formattest.File(data))
		if err != nil || !slices.Equal(rows, []string{"[1]", "[null]"}) {
			t.Errorf("%s: read %v, %v", suffix, rows, err)
		}
	}
}

func TestDescribeRefuses(t *testing.T) {
	void := types.Struct(types.Field{Name: "v", Type: types.Null})
	for want, c := range map[string]struct {
		sink  Sink
		table *types.Type
	}{
		"needs a path":         {Sink{}, table},
		`did you mean "zstd"?`: {Sink{Path: "out", Compression: "ztsd"}, table},
		`"v" of type void`:     {Sink{Path: "out"}, void},
	} {
		if _, err := c.sink.Describe(t.Context(), c.table.Schema()); !fault.IsInvalid(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
