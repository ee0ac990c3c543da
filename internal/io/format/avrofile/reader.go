package avrofile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/avro"
	"github.com/arrowstream/arrowstream/internal/io/format"
)

const (
	// splitBytes is large enough that a split's setup cost is negligible, and small enough that all cores finish at about the same time.
	splitBytes = 4 << 20
	// batchBytes ends a batch of large rows early.
	batchBytes = 64 << 20
)

// A Reader reads the wanted columns of Avro files. Columns match by name, ignoring letter case. A
// column that a file lacks is NULL, and one of a narrower type is widened.
type Reader struct {
	scan    format.Scan
	output  *types.Type
	schema  *arrow.Schema
	buffers sync.Pool
}

// NewReader returns a reader for one scan.
func NewReader(scan format.Scan) *Reader {
	output := scan.Output()
	return &Reader{scan: scan, output: output, schema: output.Schema(), buffers: sync.Pool{New: func() any { return new(buffers) }}}
}

// A container is a file whose header has been matched with the scan.
type container struct {
	format.File
	header
	projection *avro.Projection
}

// Splits returns a split for each range of the file.
func (r *Reader) Splits(ctx context.Context, file format.File) (splits []format.Split, err error) {
	if file.Size == 0 {
		return nil, nil
	}
	f := &container{File: file}
	if f.header, err = readHeader(ctx, file); err != nil {
		return nil, err
	}
	if f.projection, err = avro.Project(f.schema, r.output); err != nil {
		return nil, file.Unmatched(err)
	}
	for from := f.firstMarker; from < file.Size-markerBytes; from += splitBytes {
		splits = append(splits, func(ctx context.Context, emit format.Emit) error {
			return file.With(ctx, func(content io.ReaderAt) error { return r.read(ctx, f, content, from, emit) })
		})
	}
	return splits, nil
}

func (r *Reader) read(ctx context.Context, f *container, content io.ReaderAt, from int64, emit format.Emit) error {
	to := min(from+splitBytes, f.Size-markerBytes)
	first, err := f.findMarker(content, from, to)
	if err != nil {
		return f.Damaged(err)
	}
	if first == to {
		return nil // the range lies within one block
	}
	s := split{container: f, cursor: newCursor(content, first+markerBytes, f.Size), to: to, buffers: r.buffers.Get().(*buffers)}
	defer r.buffers.Put(s.buffers)
	a := column.NewArena(r.scan.Allocator)
	defer a.Reset()
	for ; !s.done(); a.Reset() {
		if err := ctx.Err(); err != nil {
			return err
		}
		rows := column.NewBuilder(a, r.output.Arrow(), r.scan.BatchRows)
		if err := s.fill(rows, r.scan.BatchRows); err != nil {
			return f.Damaged(fmt.Errorf("cannot read the block at byte %d: %w", s.blockAt, err))
		}
		if batch := (column.Batch{Rows: rows.Len(), Columns: column.Fields(rows.Finish())}); batch.Rows > 0 {
			if err := emit(column.Record(a, r.schema, batch)); err != nil {
				return err
			}
		}
	}
	// If the marker's bytes occurred inside the last block, a later split would mistake them for the start of a block.
	last := s.cursor.at - markerBytes
	found, err := f.findMarker(content, to, last)
	if err == nil && found != last {
		err = fault.Failed("", "the file's sync marker also occurs within a block, at byte %d", found).
			WithHint("write the file with a random marker")
	}
	if err != nil {
		return f.Damaged(err)
	}
	return nil
}

// findMarker returns the offset of the first sync marker that starts in [from, to), or to if there is none.
func (f *container) findMarker(content io.ReaderAt, from, to int64) (int64, error) {
	buf := make([]byte, min(to-from, readAhead)+markerBytes-1)
	for at := from; at < to; at += readAhead {
		window := buf[:min(to-at, readAhead)+markerBytes-1]
		if err := format.ReadAt(content, window, at); err != nil {
			return 0, err
		}
		if i := bytes.Index(window, f.marker); i >= 0 {
			return at + int64(i), nil
		}
	}
	return to, nil
}

// A split reads blocks until it has passed a marker that starts at or after to. It checks the marker after each
// block, so a damaged marker fails this split and cannot hide a block from the next one.
type split struct {
	*container
	cursor  *cursor
	to      int64
	buffers *buffers
	block   avro.Block
	blockAt int64
}

func (s *split) done() bool { return s.block.Done() && s.cursor.at-markerBytes >= s.to }

func (s *split) fill(b *column.Builder, rows int) (err error) {
	for room := int64(batchBytes); err == nil && room > 0 && b.Len() < rows && !s.done(); {
		if s.block.Done() {
			err = s.nextBlock()
		} else {
			room, err = s.projection.Decode(&s.block, b, rows, room)
		}
	}
	return err
}

func (s *split) nextBlock() error {
	c := s.cursor
	s.blockAt = c.at
	records, size := c.long(), c.long()
	if size > maxBlockBytes && size <= c.end-c.at {
		return errLargeBlock
	}
	s.buffers.stored = c.take(s.buffers.stored, size)
	switch marker := c.take(nil, markerBytes); {
	case c.err != nil:
		return c.err
	case !bytes.Equal(marker, s.marker):
		return errors.New("the file's sync marker does not follow it")
	}
	data, err := s.codec(s.buffers)
	if err == nil {
		s.block, err = avro.NewBlock(data, records)
	}
	return err
}
