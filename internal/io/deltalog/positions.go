package deltalog

import (
	"context"
	"math"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format"
	"github.com/arrowstream/arrowstream/internal/io/format/parquet"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/gather"
)

// A StoredFile is a data file with all the rows that are stored in it, deleted or not. A row's position counts from 0 within it.
type StoredFile struct {
	// Deleted holds the positions in the file's deletion vector. It is empty if there is none.
	Deleted *roaring.Bitmap
	// Groups are the file's row groups, which can be read concurrently.
	Groups []StoredGroup
	// Rows is the number of stored rows.
	Rows int64
}

// A StoredGroup is a row group, with the scanner's columns.
type StoredGroup struct {
	parquet.RowGroup
	scanner *Scanner
}

// OpenStored reads a file's footer and its deletion vector.
func (s *Scanner) OpenStored(ctx context.Context, add *Add) (*StoredFile, error) {
	groups, deleted, err := s.storedGroups(ctx, add, nil)
	if err != nil {
		return nil, err
	}
	file := &StoredFile{Deleted: deleted}
	if deleted == nil {
		file.Deleted = roaring.New()
	}
	for _, group := range groups {
		file.Groups = append(file.Groups, StoredGroup{group, s})
		file.Rows += group.Rows
	}
	if file.Rows > math.MaxUint32 {
		return nil, s.log.Unreadable("", "the rows of %s cannot be changed, since it has more than 4 billion", add.Path)
	}
	return file, nil
}

// Each lends each batch of the group to visit, with the position of its first row. The arena is reset after each call.
func (g StoredGroup) Each(ctx context.Context, visit func(a *column.Arena, rows column.Batch, first uint32) error) error {
	a := column.NewArena(g.scanner.scan.Allocator)
	next := uint32(g.First)
	return g.Read(ctx, func(rows arrow.RecordBatch) error {
		defer a.Reset()
		first := next
		next += uint32(rows.NumRows())
		return visit(a, column.BatchOf(rows), first)
	})
}

// NumberedSplits is like Splits, but each batch ends with a BIGINT column: the row's position plus base.
func (s *Scanner) NumberedSplits(ctx context.Context, add *Add, base int64) ([]format.Split, error) {
	schema := arrow.NewSchema(append(s.schema.Fields(), arrow.Field{Name: "position", Type: types.Long.Arrow()}), nil)
	open := func(ctx context.Context) (splits []format.Split, err error) {
		file, err := s.OpenStored(ctx, add)
		if err != nil {
			return nil, err
		}
		for _, group := range file.Groups {
			splits = append(splits, func(ctx context.Context, emit format.Emit) error {
				return group.Each(ctx, func(a *column.Arena, rows column.Batch, first uint32) error {
					numbers, numbered := column.NewFixed[int64](a, types.Long.Arrow(), rows.Rows, nil)
					for i := range numbers {
						numbers[i] = base + int64(first) + int64(i)
					}
					return emit(column.Record(a, schema, Without(a, rows.With(numbered), first, file.Deleted)))
				})
			})
		}
		return splits, nil
	}
	if add.Size > singleSplitBytes {
		return open(ctx)
	}
	return []format.Split{format.Lazy(open)}, nil
}

// Only returns those rows of a batch that are at the given positions. Its first row is at the position first.
func Only(a *column.Arena, rows column.Batch, first uint32, positions *roaring.Bitmap) column.Batch {
	return keepRows(a, rows, marked(a, positions, first, rows.Rows))
}

// Without is the opposite of Only.
func Without(a *column.Arena, rows column.Batch, first uint32, positions *roaring.Bitmap) column.Batch {
	if !positions.IntersectsWithInterval(uint64(first), uint64(first)+uint64(rows.Rows)) {
		return rows
	}
	return keepRows(a, rows, column.Invert(a, marked(a, positions, first, rows.Rows), rows.Rows))
}

func keepRows(a *column.Arena, rows column.Batch, kept column.Bitmap) column.Batch {
	return gather.Selected(a, rows, kernels.SelectBits(a, kept, rows.Rows))
}

// marked returns a bit for each of n rows that start at a position, which is set if the row is among the given positions.
func marked(a *column.Arena, positions *roaring.Bitmap, first uint32, n int) column.Bitmap {
	bits := column.NewBitmap(a, n)
	each := positions.Iterator()
	each.AdvanceIfNeeded(first)
	for each.HasNext() && each.PeekNext()-first < uint32(n) {
		bits.Set(int(each.Next() - first))
	}
	return bits
}
