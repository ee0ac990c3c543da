//go:build interop

package parquet

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/io/format/formattest"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/kernels"
)

// peers runs testdata/peers.py, which needs pyarrow and duckdb.
func peers(t *testing.T, args ...string) {
	t.Helper()
	command := exec.CommandContext(t.Context(), "python3", append([]string{"testdata/peers.py"}, args...)...)
	if out, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

// arrowStream holds batches in Arrow's own format, which involves none of the code under test.
type arrowStream struct {
	bytes.Buffer
	writer *ipc.Writer
}

func (s *arrowStream) save(t *testing.T, path string) {
	check.OK(t, s.writer.Close())
	check.OK(t, os.WriteFile(path, s.Bytes(), 0o666))
}

func newArrowStream(schema *arrow.Schema) *arrowStream {
	s := &arrowStream{}
	s.writer = ipc.NewWriter(s, ipc.WithSchema(schema))
	return s
}

func TestPeersReadOurFiles(t *testing.T) {
	table, folder := formattest.Schema(t, everyType), t.TempDir()
	batches := []arrow.RecordBatch{
		newSample(1, 0, 5).batch(table, 33_000), newSample(2, 0.2, 1<<30).batch(table, 70_000), newSample(3, 1, 1).batch(table, 100),
	}
	for codec, batches := range map[Codec][]arrow.RecordBatch{
		Snappy: batches, Zstd: {batches[0].NewSlice(0, 999)}, Gzip: {batches[1].NewSlice(0, 999)}, Uncompressed: batches[2:],
	} {
		path, want := filepath.Join(folder, codec.String()), newArrowStream(table.Schema())
		for _, batch := range batches {
			check.OK(t, want.writer.Write(batch))
		}
		want.save(t, path+".arrows")
		check.OK(t, os.WriteFile(path+".parquet", write(t, codec, batches...), 0o666))
	}
	peers(t, "compare", folder, "pyarrow", "duckdb")
}

func TestWeReadPeersFiles(t *testing.T) {
	folder := t.TempDir()
	peers(t, "write", folder)
	for path, data := range foreignFiles(t) {
		check.OK(t, os.WriteFile(filepath.Join(folder, filepath.Base(path)), data, 0o666))
	}
	for path, data := range filesIn(t, folder) {
		table, err := InferSchema(t.Context(), formattest.File(data))
		if err != nil {
			t.Fatalf("%s: %v", path, err)
		}
		scan, got := formattest.Scan(t, table), newArrowStream(table.Schema())
		scan.BatchRows = 333
		err = formattest.Run(NewReader(scan), formattest.File(data), func(batch arrow.RecordBatch) error {
			a := column.NewArena(scan.Allocator)
			defer a.Reset()
			plain := column.Batch{Rows: int(batch.NumRows())}
			for _, col := range batch.Columns() {
				plain.Columns = append(plain.Columns, kernels.Decode(a, col))
			}
			return got.writer.Write(column.Record(a, table.Schema(), plain))
		})
		if err != nil {
			t.Fatalf("%s: %v", path, err)
		}
		got.save(t, strings.TrimSuffix(path, ".parquet")+".arrows")
	}
	peers(t, "compare", folder, "pyarrow")
}
