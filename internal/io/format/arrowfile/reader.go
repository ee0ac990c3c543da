package arrowfile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/arrowipc"
	"github.com/arrowstream/arrowstream/internal/io/format"
)

const (
	// splitBytes is large enough that a split's setup cost is negligible, and small enough that all cores finish at about the same time.
	splitBytes = 4 << 20
	// maxBatchBytes bounds the wanted columns of a record batch, which are decoded at once.
	maxBatchBytes = 1 << 30
)

// InferSchema returns a struct of a file's columns.
func InferSchema(ctx context.Context, file format.File) (*types.Type, error) {
	if file.Size == 0 {
		return types.Struct(), nil
	}
	x, err := readIndex(ctx, file)
	if err != nil {
		return nil, err
	}
	schema, err := x.schema.Type()
	if err != nil {
		return nil, file.Unmatched(err)
	}
	return schema, nil
}

// A Reader reads the wanted columns of Arrow files. Columns match by name, ignoring letter case.
// A column that a file lacks is NULL, and one of a narrower type is widened.
type Reader struct {
	scan    format.Scan
	options arrowipc.Options
}

// NewReader returns a reader for one scan.
func NewReader(scan format.Scan) *Reader {
	options := arrowipc.Options{Row: scan.Output(), MaxBytes: maxBatchBytes, AllowMissing: true, IgnoreUnknown: true, Accept: onlyWiden}
	return &Reader{scan, options}
}

func onlyWiden(path string, stored, declared *types.Type) error {
	if !stored.WidensTo(declared) {
		return format.Mismatch(path, stored, declared)
	}
	return nil
}

// Splits returns a split for each run of record batches.
func (r *Reader) Splits(ctx context.Context, file format.File) (splits []format.Split, err error) {
	if file.Size == 0 {
		return nil, nil
	}
	x, err := readIndex(ctx, file)
	if err != nil {
		return nil, err
	}
	if _, err := x.schema.NewDecoder(r.options); err != nil {
		return nil, file.Unmatched(err)
	}
	for _, run := range divide(x.messages) {
		splits = append(splits, func(ctx context.Context, emit format.Emit) error {
			return file.With(ctx, func(content io.ReaderAt) error { return r.read(ctx, file, content, index{x.schema, run}, emit) })
		})
	}
	return splits, nil
}

// divide cuts messages into runs. Each run starts with the dictionaries that apply at that point. It holds splitBytes
// of batches plus as much as those dictionaries take, so that reading them again for each run at most doubles the work.
func divide(messages []message) (runs [][]message) {
	inForce := map[int64][]message{}
	for len(messages) > 0 {
		run, room := slices.Concat(slices.Collect(maps.Values(inForce))...), int64(splitBytes)
		for _, m := range run {
			room += m.End() - m.At
		}
		for ; len(messages) > 0 && room > 0; messages = messages[1:] {
			m := messages[0]
			run = append(run, m)
			switch {
			case !m.isDictionary:
				room -= m.End() - m.At
			case m.replaces:
				inForce[m.id] = []message{m}
			default:
				inForce[m.id] = append(inForce[m.id], m)
			}
		}
		runs = append(runs, run)
	}
	return runs
}

func (r *Reader) read(ctx context.Context, file format.File, content io.ReaderAt, x index, emit format.Emit) error {
	decoder, err := x.schema.NewDecoder(r.options)
	if err != nil {
		return file.Damaged(err)
	}
	a := column.NewArena(r.scan.Allocator)
	defer a.Reset()
	for _, m := range x.messages {
		if err := ctx.Err(); err != nil {
			return err
		}
		rows, err := input{content, file.Size}.decode(a, decoder, m)
		switch {
		case errors.Is(err, arrowipc.ErrTooLarge):
			return file.Unreadable("the wanted columns of the message at byte %d take more than %d MiB", m.At, maxBatchBytes>>20).
				WithHint("write the file in smaller record batches, or read fewer columns")
		case err != nil:
			return file.Damaged(fmt.Errorf("cannot read the message at byte %d: %w", m.At, err))
		case rows != nil:
			if err := r.emitCopies(ctx, a, rows, emit); err != nil {
				return err
			}
		}
		a.Reset()
	}
	return nil
}

// decode returns rows that are valid until the arena is reset, or nil for a dictionary.
func (in input) decode(a *column.Arena, decoder *arrowipc.Decoder, m message) (arrow.RecordBatch, error) {
	metadata, header, err := in.messageAt(m.At)
	if err != nil {
		return nil, err
	}
	if len(metadata) == 0 || header.IsDictionary != m.isDictionary || header.BodySize != m.BodySize ||
		prefixBytes+int64(len(metadata)) != m.MetadataSize {
		return nil, errors.New("the footer does not agree with it")
	}
	if m.isDictionary {
		a = column.Heap() // the decoder keeps it
	}
	readAt := func(buffer []byte, at int64) error { return format.ReadAt(in.content, buffer, m.At+m.MetadataSize+at) }
	batch, err := decoder.DecodeFrom(header, arrowipc.Body{Size: m.BodySize, ReadAt: readAt, Arena: a})
	return batch.Rows, err
}

// emitCopies gives each batch memory of its own, so that one that is kept does not pin all of rows.
func (r *Reader) emitCopies(ctx context.Context, a *column.Arena, rows arrow.RecordBatch, emit format.Emit) error {
	all, mark := column.BatchOf(rows), a.Mark()
	batch := column.Batch{Columns: make([]arrow.Array, len(all.Columns))}
	for from := 0; from < all.Rows; from += batch.Rows {
		if err := ctx.Err(); err != nil {
			return err
		}
		batch.Rows = min(all.Rows-from, r.scan.BatchRows)
		for i, col := range all.Columns {
			b := column.NewBuilder(a, col.DataType(), batch.Rows)
			b.AppendRows(col, from, from+batch.Rows)
			batch.Columns[i] = b.Finish()
		}
		if err := emit(column.Record(a, rows.Schema(), batch)); err != nil {
			return err
		}
		a.Rewind(mark)
	}
	return nil
}
