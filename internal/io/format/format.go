// Package format defines what all file formats share.
//
// A format turns a Scan into a Reader, which divides each File into Splits. Splits can run concurrently
// and in any order, and together they hold each of the file's rows exactly once.
package format

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
)

// A File is an input whose first Size bytes are to be read.
type File struct {
	// Path names the file in messages.
	Path     string
	Size     int64
	Modified time.Time
	// Open is called by each split when it runs, so a split that never runs holds no resources.
	Open func(ctx context.Context) (Content, error)
}

// Content is an open file.
type Content interface {
	io.ReaderAt
	io.Closer
}

// With opens the file, calls read with its content, and closes it.
func (f File) With(ctx context.Context, read func(io.ReaderAt) error) error {
	content, err := f.Open(ctx)
	if err != nil {
		return err
	}
	defer content.Close() //nolint:errcheck // nothing was written
	return read(content)
}

// WithContent returns a copy of the file whose content is data, in memory.
func (f File) WithContent(data []byte) File {
	f.Size = int64(len(data))
	f.Open = func(context.Context) (Content, error) { return inMemory{bytes.NewReader(data)}, nil }
	return f
}

type inMemory struct{ *bytes.Reader }

func (inMemory) Close() error { return nil }

// Unreadable returns an error about the file as a whole. The format may wrap with %w.
func (f File) Unreadable(format string, args ...any) *fault.Error {
	err := fault.Failed("FAILED_READ_FILE.NO_HINT", format, args...)
	err.Position.File = f.Path
	return err
}

// RowPlace describes the position of a row in a file that has no lines. The argument counts from 0, and the text from 1.
func RowPlace(path string, row int64) string { return fmt.Sprintf("%s, row %d", path, row+1) }

// ReadAt fills buf from an offset. Reaching the end of the content is an error only if buf is not full.
func ReadAt(content io.ReaderAt, buf []byte, offset int64) error {
	n, err := content.ReadAt(buf, offset)
	if n == len(buf) {
		return nil
	}
	return err
}

// A Scan is what a query wants from each file of a table.
type Scan struct {
	// Table is a struct of all the table's columns.
	Table *types.Type
	// Columns are the wanted ones, in ascending order. There may be none.
	Columns   []int
	BatchRows int
	Allocator memory.Allocator
	TimeZone  *time.Location
	// Malformed is called for each record that Spark would count as malformed, Warn for anything else that
	// may be misread, and Notice for a file that is read differently from Spark.
	Malformed, Warn, Notice func(error)
}

// Output returns a struct of the wanted columns.
func (s Scan) Output() *types.Type {
	fields := make([]types.Field, len(s.Columns))
	for i, col := range s.Columns {
		fields[i] = s.Table.Fields[col]
	}
	return types.Struct(fields...)
}

// A Reader serves one Scan.
type Reader interface {
	// Splits divides a file into parts that hold its rows in order.
	Splits(ctx context.Context, file File) ([]Split, error)
}

// A Split decodes part of a file and lends each batch to emit.
type Split = func(ctx context.Context, emit Emit) error

// Emit borrows a batch until it returns.
type Emit = func(arrow.RecordBatch) error

// Lazy returns a single split that calls find and then runs all the splits that it
// returns. A small file then need not be opened during planning.
func Lazy(find func(context.Context) ([]Split, error)) Split {
	return func(ctx context.Context, emit Emit) error {
		splits, err := find(ctx)
		for i := 0; i < len(splits) && err == nil; i++ {
			err = splits[i](ctx, emit)
		}
		return err
	}
}

// Map returns a split that passes each batch through change. Change must allocate its arrays in the arena that it is given.
func Map(split Split, mem memory.Allocator, schema *arrow.Schema, change func(*column.Arena, column.Batch) column.Batch) Split {
	return func(ctx context.Context, emit Emit) error {
		a := column.NewArena(mem)
		return split(ctx, func(rows arrow.RecordBatch) error {
			defer a.Reset()
			return emit(column.Record(a, schema, change(a, column.BatchOf(rows))))
		})
	}
}
