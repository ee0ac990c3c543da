// Package formattest runs file readers for tests, and shows their rows as JSON.
package formattest

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/column/columntest"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format"
	"github.com/arrowstream/arrowstream/internal/io/format/render"
)

// Main runs a package's tests with a fixed seed for property tests, unless RAPID_SEED or a flag gives another.
func Main(m *testing.M) {
	if seed := flag.Lookup("rapid.seed"); seed != nil && seed.Value.String() == "0" {
		_ = seed.Value.Set("1") // a valid number
	}
	m.Run()
}

// File returns a file named "f" that holds data.
func File[T string | []byte](data T) format.File {
	return format.File{Path: "f"}.WithContent([]byte(data))
}

// OutsideData returns a path in the folder of public data files, and skips the test if there is none.
func OutsideData(t testing.TB, name string) string {
	folder := os.Getenv("ARROWSTREAM_OUTSIDE_DATA")
	if folder == "" {
		t.Skip("ARROWSTREAM_OUTSIDE_DATA is not set")
	}
	return filepath.Join(folder, name)
}

// Schema parses declared columns.
func Schema(t testing.TB, ddl string) *types.Type {
	t.Helper()
	table, err := types.ParseSchema(ddl)
	if err != nil {
		t.Fatal(err)
	}
	return table
}

// Scan returns a scan of the given columns, or of all if there are none. It uses tiny batches and an allocator that detects leaks.
func Scan(t testing.TB, table *types.Type, columns ...int) format.Scan {
	if columns == nil {
		for i := range table.Fields {
			columns = append(columns, i)
		}
	}
	return format.Scan{Table: table, Columns: columns, BatchRows: 3, Allocator: columntest.Allocator(t)}
}

// Run gives emit every batch of a file, in order.
func Run(reader format.Reader, file format.File, emit format.Emit) error {
	splits, err := reader.Splits(context.Background(), file)
	for i := 0; i < len(splits) && err == nil; i++ {
		err = splits[i](context.Background(), emit)
	}
	return err
}

// Read returns the rows of a file, as far as they can be read.
func Read(reader format.Reader, file format.File) (rows []string, err error) {
	err = Run(reader, file, Collect(&rows))
	return rows, err
}

// Collect appends each row to rows as a JSON list of its values.
func Collect(rows *[]string) format.Emit {
	return func(batch arrow.RecordBatch) error {
		table, err := types.FromSchema(batch.Schema())
		if err != nil {
			return err
		}
		columns := make([]render.Appender, batch.NumCols())
		for i, f := range table.Fields {
			columns[i] = render.JSON(batch.Column(i), f.Type, render.JSONOptions{KeepNulls: true, Exact: true})
		}
		for row := range int(batch.NumRows()) {
			values := make([][]byte, len(columns))
			for i, appendValue := range columns {
				values[i] = appendValue(nil, row)
			}
			*rows = append(*rows, "["+string(bytes.Join(values, []byte{','}))+"]")
		}
		return nil
	}
}

// Benchmark reads the given columns of a file over and over, on one core, as a query would.
func Benchmark(b *testing.B, file format.File, table *types.Type, columns []int, open func(format.Scan) format.Reader) {
	reader := open(format.Scan{Table: table, Columns: columns, BatchRows: 8192, Allocator: new(column.Pool)})
	var rows int64
	b.SetBytes(file.Size)
	b.ReportAllocs()
	for b.Loop() {
		err := Run(reader, file, func(batch arrow.RecordBatch) error {
			rows += batch.NumRows()
			return nil
		})
		if err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(rows), "ns/row")
}

// Unreadable fails the test unless err names the file "f" and has a hint.
func Unreadable(t testing.TB, err error) {
	t.Helper()
	if reported, ok := errors.AsType[*fault.Error](err); !ok || reported.Position.File != "f" || reported.Hint == "" {
		t.Fatalf("want an error with the file and a remedy, got %v", err)
	}
}

// Fuzzed reads the first batches of arbitrary bytes with their inferred schema, and checks that they are either valid or refused.
func Fuzzed(
	t *testing.T, data []byte, infer func(context.Context, format.File) (*types.Type, error),
	open func(format.Scan) format.Reader,
) {
	table, err := infer(t.Context(), File(data))
	if err != nil {
		Unreadable(t, err)
		return
	}
	enough, batches := errors.New("enough"), 0
	err = Run(open(Scan(t, table)), File(data), func(batch arrow.RecordBatch) error {
		for _, col := range batch.Columns() {
			if err := array.Validate(col); err != nil || int64(col.Len()) != batch.NumRows() {
				t.Fatalf("a column of %d rows, in a batch of %d: %v", col.Len(), batch.NumRows(), err)
			}
		}
		batches++
		if batches > 100 {
			return enough
		}
		return nil
	})
	if err != nil && !errors.Is(err, enough) {
		Unreadable(t, err)
	}
}
