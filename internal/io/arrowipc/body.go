package arrowipc

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/arrowstream/arrowstream/internal/base/column"
)

// A node is one array of a batch as it came. Its buffers lie in the body, and nothing else is checked yet.
type node struct {
	rows, nulls int
	validity    []byte
	buffers     [][]byte
	children    []*node
}

// A body is a record batch that is being read.
type body struct {
	data                   Body
	nodes, buffers, counts numbers
	compression            table
	// The budgets are the bytes that may still be read, those that may be decompressed, and those that columns may take.
	readable, inflatable, spendable int64
	arena                           *column.Arena
}

func newBody(batch table, data Body, limit int64) *body {
	return &body{
		data: data, nodes: batch.numbers(1, 2), buffers: batch.numbers(2, 2), compression: batch.child(3), counts: batch.numbers(4, 1),
		readable: limit, inflatable: limit, spendable: limit, arena: column.Heap(),
	}
}

// spend accounts for the memory of a column, before that is allocated.
func (b *body) spend(rows, width int) error {
	b.spendable -= int64(rows) * int64(width)
	if b.spendable < 0 {
		return ErrTooLarge
	}
	return nil
}

var errLayout = errors.New("the batch's lengths and buffers do not fit its schema or its body")

// load finds the arrays of some fields, which must be all that the batch has.
func (b *body) load(fields []*field) ([]*node, error) {
	nodes, err := b.loadAll(fields, false)
	if err == nil && len(b.nodes)+len(b.buffers) > 0 {
		err = errLayout
	}
	return nodes, err
}

func (b *body) loadAll(fields []*field, skipped bool) (nodes []*node, err error) {
	nodes = make([]*node, len(fields))
	for i, f := range fields {
		if nodes[i], err = b.loadOne(f, skipped || f.skipped); err != nil {
			return nil, err
		}
	}
	return nodes, nil
}

func (b *body) loadOne(f *field, skipped bool) (n *node, err error) {
	rows, nulls := b.nodes.next(), b.nodes.next()
	if rows < 0 || nulls < 0 || nulls > rows {
		return nil, errLayout
	}
	if rows > b.spendable {
		return nil, ErrTooLarge
	}
	n = &node{rows: int(rows), nulls: int(nulls)}
	count := b.countBuffers(f)
	if count < 0 {
		return nil, errLayout
	}
	for i := range count {
		at, size := b.buffers.next(), b.buffers.next()
		if at < 0 || size < 0 || size > b.data.Size-at {
			return nil, errLayout
		}
		if skipped {
			continue
		}
		b.readable -= size
		if b.readable < 0 {
			return nil, ErrTooLarge
		}
		switch buffer, err := b.data.Read(at, size); {
		case err != nil:
			return nil, err
		case i == 0:
			n.validity = buffer
		default:
			n.buffers = append(n.buffers, buffer)
		}
	}
	n.children, err = b.loadAll(f.children, skipped)
	return n, err
}

// countBuffers includes the validity. It is negative if the batch does not say.
func (b *body) countBuffers(f *field) int64 {
	if f.index != nil {
		return 2
	}
	switch f.dt.ID() {
	case arrow.NULL:
		return 0
	case arrow.STRUCT, arrow.FIXED_SIZE_LIST:
		return 1
	case arrow.STRING, arrow.BINARY, arrow.LARGE_STRING, arrow.LARGE_BINARY:
		return 3
	case arrow.STRING_VIEW, arrow.BINARY_VIEW:
		if count := b.counts.next(); count >= 0 {
			return 2 + count
		}
		return -1
	}
	return 2
}

// valuesOf returns the first n values in a buffer.
func valuesOf[T any](b *body, buffer []byte, n int) ([]T, error) {
	var one T
	data, err := b.inflate(buffer)
	if err != nil {
		return nil, err
	}
	if len(data)/int(unsafe.Sizeof(one)) < n {
		return nil, fmt.Errorf("a buffer of %d bytes is too short for its rows", len(data))
	}
	data = data[:n*int(unsafe.Sizeof(one))]
	if uintptr(unsafe.Pointer(unsafe.SliceData(data)))%unsafe.Alignof(one) == 0 {
		return column.Cast[T](data), nil
	}
	aligned := make([]T, n)
	copy(column.Cast[byte](aligned), data)
	return aligned, nil
}

func (b *body) validity(n *node) (column.Validity, error) {
	if n.nulls == 0 {
		return nil, nil
	}
	valid, err := valuesOf[byte](b, n.validity, (n.rows+7)/8)
	if err == nil && column.Validity(valid).Nulls(n.rows) != n.nulls {
		err = errors.New("the count of NULLs is wrong")
	}
	return valid, err
}

// The members of CompressionType in Message.fbs.
const (
	codecLZ4 = iota
	codecZstd
)

// bestRatio is that of zstd, in which four bytes can stand for 128 KiB.
const bestRatio = 32 << 10

// inflate returns what a buffer holds. It never makes more than the buffer has declared.
func (b *body) inflate(buffer []byte) (plain []byte, err error) {
	if !b.compression.exists() || len(buffer) == 0 {
		return buffer, nil
	}
	if len(buffer) < 8 {
		return nil, errLayout
	}
	size, packed := int64(binary.LittleEndian.Uint64(buffer)), buffer[8:]
	switch {
	case size == -1:
		return packed, nil
	case size == 0:
		return nil, nil
	case size < 0 || size > b.inflatable:
		return nil, ErrTooLarge
	case size > bestRatio*int64(len(packed)):
		return nil, fmt.Errorf("a buffer cannot be decompressed: %w", errInflatedSize)
	}
	b.inflatable -= size
	switch plain = make([]byte, size); b.compression.scalar(0, 1, codecLZ4) {
	case codecLZ4:
		err = inflateLZ4(plain, packed)
	case codecZstd:
		err = inflateZstd(plain, packed)
	default:
		err = errors.New("its codec is neither LZ4 nor zstd")
	}
	if err != nil {
		return nil, fmt.Errorf("a buffer cannot be decompressed: %w", err)
	}
	return plain, nil
}

var errInflatedSize = errors.New("it does not have the size that it declares")

func inflateLZ4(plain, packed []byte) error {
	r := lz4.NewReader(bytes.NewReader(packed))
	if _, err := io.ReadFull(r, plain); err != nil {
		return errInflatedSize
	}
	if n, err := r.Read(make([]byte, 1)); n > 0 || !errors.Is(err, io.EOF) {
		return errInflatedSize
	}
	return nil
}

func inflateZstd(plain, packed []byte) error {
	r, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true))
	if err != nil {
		return err
	}
	defer r.Close()
	out, err := r.DecodeAll(packed, plain[:0])
	if err == nil && len(out) != len(plain) {
		return errInflatedSize
	}
	return err
}
