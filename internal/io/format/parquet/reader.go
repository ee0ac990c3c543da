package parquet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format"
)

var errNullKey = errors.New("a map has a NULL key")

// A Reader reads the wanted columns of Parquet files. Columns match by name, ignoring letter case. A
// column that a file lacks is NULL, and one of a narrower type is widened.
type Reader struct {
	// Mapping, if set, finds the columns under other names.
	Mapping *Mapping

	scan   format.Scan
	output *types.Type
	schema *arrow.Schema
	chunks sync.Pool
}

// NewReader returns a reader for one scan.
func NewReader(scan format.Scan) *Reader {
	output := scan.Output()
	return &Reader{scan: scan, output: output, schema: output.Schema(), chunks: sync.Pool{New: func() any { return new(chunk) }}}
}

// A rowGroup holds the parts of the footer that one split needs.
type rowGroup struct {
	file format.File
	*projection
	extents []extent
	rows    int64
}

// Splits returns a split for each row group.
func (r *Reader) Splits(ctx context.Context, file format.File) (splits []format.Split, err error) {
	groups, err := r.RowGroups(ctx, file)
	for _, group := range groups {
		splits = append(splits, group.Read)
	}
	return splits, err
}

// A RowGroup is the split for one row group. First is the number of its first row in the file.
type RowGroup struct {
	First, Rows int64
	Read        format.Split
}

// RowGroups returns a file's row groups, without the empty ones.
func (r *Reader) RowGroups(ctx context.Context, file format.File) ([]RowGroup, error) {
	if file.Size == 0 {
		return nil, nil // Spark also skips empty files
	}
	footer, err := readFooter(ctx, file)
	if err != nil {
		return nil, err
	}
	if r.Mapping != nil {
		footer.root.rename(r.Mapping)
	}
	wanted, err := project(footer, r.output)
	if err != nil {
		return nil, fault.At(fault.Position{File: file.Path}, err)
	}
	var groups []RowGroup
	var first int64
	for _, stored := range footer.rowGroups {
		if stored.NumRows == 0 {
			continue
		}
		group := rowGroup{file, wanted, make([]extent, len(wanted.leaves)), stored.NumRows}
		for i, l := range wanted.leaves {
			if group.extents[i], err = extentOf(&stored.Columns[l.index], file.Size); err != nil {
				return nil, file.Unreadable("%w", l.wrapError(err))
			}
		}
		groups = append(groups, RowGroup{first, stored.NumRows, func(ctx context.Context, emit format.Emit) error {
			return file.With(ctx, func(content io.ReaderAt) error { return r.read(ctx, group, content, emit) })
		}})
		first += stored.NumRows
	}
	return groups, nil
}

func (l *leaf) wrapError(err error) error {
	return fmt.Errorf("cannot read the column %q: %w", l.path, err)
}

// wrapError distinguishes a value that does not fit its column from corruption, which ignoreCorruptFiles may skip.
func (g rowGroup) wrapError(err error) error {
	if !errors.Is(err, errInexact) {
		return g.file.Unreadable("%w", err)
	}
	inexact := fault.Failed(typeMismatch, "%w", err).
		WithHint("declare the column with the type that this file has, or name that in schemaHints")
	return fault.At(fault.Position{File: g.file.Path}, inexact)
}

func (r *Reader) read(ctx context.Context, group rowGroup, content io.ReaderAt, emit format.Emit) error {
	a := assembler{batch: column.NewArena(r.scan.Allocator), shared: column.NewArena(r.scan.Allocator)}
	defer a.shared.Reset()
	defer a.batch.Reset()
	for i, l := range group.leaves {
		c := r.chunks.Get().(*chunk)
		defer r.chunks.Put(c)
		c.open(l, content, group.extents[i])
		a.chunks = append(a.chunks, c)
	}
	batch := column.Batch{Columns: make([]arrow.Array, len(group.columns))}
	for left := group.rows; left > 0; left -= int64(batch.Rows) {
		err := ctx.Err()
		if err != nil {
			return err
		}
		batch.Rows = int(min(left, int64(r.scan.BatchRows)))
		for i, n := range group.columns {
			end := len(a.chunks)
			if i+1 < len(group.columns) {
				end = group.columns[i+1].chunk
			}
			if batch.Columns[i], err = a.column(n, end, batch.Rows); err != nil {
				return group.wrapError(err)
			}
		}
		if err := emit(column.Record(a.batch, r.schema, batch)); err != nil {
			return err
		}
		a.batch.Reset()
	}
	for _, c := range a.chunks {
		if !c.exhausted() {
			return group.file.Unreadable("%w", c.wrapError(errBadLevels))
		}
	}
	return nil
}
