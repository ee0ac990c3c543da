package arrowipc

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	flatbuffers "github.com/google/flatbuffers/go"

	"github.com/arrowstream/arrowstream/internal/base/column"
)

var errLayout = errors.New("the batch's lengths and buffers do not fit its schema or its body")

// A batchReader has arrow-go decode and validate the wanted columns of record batches.
type batchReader struct {
	fields    []*field
	reader    *ipc.Reader
	allocator cappedAllocator
}

func newBatchReader(fields []*field) (*batchReader, error) {
	r := &batchReader{fields: fields}
	err := catch(errSchema, func() (err error) {
		schema := EncodeSchema(arrow.NewSchema(physicalFields(fields), nil))
		r.reader, err = ipc.NewReaderFromMessageReader(&oneMessage{metadata: schema}, ipc.WithAllocator(&r.allocator))
		return err
	})
	return r, err
}

// physicalFields returns the fields that are not skipped, with their physical types.
func physicalFields(fields []*field) (physical []arrow.Field) {
	for _, f := range fields {
		if !f.skipped {
			physical = append(physical, arrow.Field{Name: f.name, Type: f.physicalType(), Nullable: true})
		}
	}
	return physical
}

// physicalType returns the type as which arrow-go reads a field. Its buffers are those of the field's own type.
//
// A dictionary column is read as its indices, because arrow-go would validate the whole dictionary again for every batch.
// Strings are read as binary, because arrow-go's UTF-8 check refuses the arbitrary bytes that a NULL may cover,
// and takes unbounded time on views that all point to one long value. The null type is read as a struct
// without fields, because arrow-go's validation refuses the null arrays that its own reader makes.
func (f *field) physicalType() arrow.DataType {
	if f.index != nil {
		return f.index
	}
	children := physicalFields(f.children)
	switch dt := f.dt.(type) {
	case *arrow.StringType:
		return arrow.BinaryTypes.Binary
	case *arrow.LargeStringType:
		return arrow.BinaryTypes.LargeBinary
	case *arrow.StringViewType:
		return arrow.BinaryTypes.BinaryView
	case *arrow.StructType, *arrow.NullType:
		return arrow.StructOf(children...)
	case *arrow.ListType, *arrow.MapType:
		return arrow.ListOfField(children[0])
	case *arrow.LargeListType:
		return arrow.LargeListOfField(children[0])
	case *arrow.FixedSizeListType:
		return arrow.FixedSizeListOfField(dt.Len(), children[0])
	}
	return f.dt
}

// read returns the wanted columns of a RecordBatch table as a valid struct array, and the bytes that it decompressed.
// Limit bounds the stored size of those columns, and also their decompressed size.
func (r *batchReader) read(batch table, body Body, limit int64) (columns arrow.Array, decompressed int64, err error) {
	p := projection{bodySize: body.Size, limit: limit}
	if err := catch(errHeader, func() error { return p.project(batch, r.fields) }); err != nil {
		return nil, 0, err
	}
	data, err := p.gather(body)
	if err != nil {
		return nil, 0, err
	}
	r.allocator.remaining = limit
	err = catch(errLayout, func() error {
		if err := r.reader.ContinueFromMessageReader(&oneMessage{metadata: p.metadata(), body: data}); err != nil {
			return err
		}
		record, err := r.reader.Read()
		if errors.Is(err, ErrTooLarge) {
			return ErrTooLarge
		}
		if err == nil {
			err = array.ValidateRecordFull(record)
		}
		if err != nil {
			return fmt.Errorf("%w: %w", errLayout, err)
		}
		// This reference is never released: the garbage collector frees the columns.
		columns = array.RecordToStructArray(record)
		// Drop the reader's own reference, so that an idle stream does not keep its last batch alive.
		return r.reader.ContinueFromMessageReader(&oneMessage{})
	})
	return columns, limit - r.allocator.remaining, err
}

// A projection is the metadata of a record batch, cut down to the wanted columns.
//
// arrow-go cannot skip columns, so it is given this in place of the original. That also keeps from it
// the two counts by which it allocates without a check: those of custom metadata and of a view's data buffers.
type projection struct {
	bodySize, limit int64
	rows            int64
	compressed      bool
	codec           int8
	// rest is what the original lists after the fields visited so far, and kept is what it lists for the wanted ones.
	rest, kept  layout
	storedBytes int64
}

// A layout holds the three vectors of a RecordBatch table, which describe its arrays in depth-first order.
type layout struct {
	nodes    []int64 // the length and the null count of each array
	buffers  []int64 // the offset and the size of each buffer
	variadic []int64 // the number of data buffers of each view array
}

const codecLZ4, codecZstd = 0, 1

func (p *projection) project(batch table, fields []*field) error {
	p.rows = batch.GetInt64Slot(slot(batchRows), 0)
	p.rest = layout{batch.int64s(batchNodes, 2), batch.int64s(batchBuffers, 2), batch.int64s(batchVariadic, 1)}
	p.compressed = batch.has(batchCompression)
	if p.compressed {
		compression := batch.child(batchCompression)
		p.codec = compression.GetInt8Slot(slot(compressionCodec), codecLZ4)
	}
	if p.codec != codecLZ4 && p.codec != codecZstd {
		return errors.New("the batch's codec is neither LZ4 nor zstd")
	}
	for _, f := range fields {
		if len(p.rest.nodes) == 0 || p.rest.nodes[0] != p.rows {
			return errLayout
		}
		if err := p.visit(f, f.skipped); err != nil {
			return err
		}
	}
	switch {
	case p.rows < 0 || len(p.rest.nodes)+len(p.rest.buffers) > 0:
		return errLayout
	case p.rows > p.limit || p.storedBytes > p.limit:
		return ErrTooLarge
	}
	return nil
}

// visit takes the entries of a field and its children from p.rest, and adds them to p.kept unless they are skipped.
func (p *projection) visit(f *field, skipped bool) error {
	count := int64(f.bufferCount())
	if _, isView := f.dt.(arrow.BinaryViewDataType); isView && f.index == nil {
		if len(p.rest.variadic) == 0 || p.rest.variadic[0] < 0 || p.rest.variadic[0] > int64(len(p.rest.buffers)) {
			return errLayout
		}
		count += p.rest.variadic[0]
		if !skipped {
			p.kept.variadic = append(p.kept.variadic, p.rest.variadic[0])
		}
		p.rest.variadic = p.rest.variadic[1:]
	}
	if len(p.rest.nodes) == 0 || int64(len(p.rest.buffers)) < 2*count {
		return errLayout
	}
	rows, nulls, buffers := p.rest.nodes[0], p.rest.nodes[1], p.rest.buffers[:2*count]
	p.rest.nodes, p.rest.buffers = p.rest.nodes[2:], p.rest.buffers[2*count:]
	if nulls < 0 || nulls > rows {
		return errLayout
	}
	if rows > p.limit {
		return ErrTooLarge
	}
	for buffer := range slices.Chunk(buffers, 2) {
		at, size := buffer[0], buffer[1]
		if at < 0 || size < 0 || size > p.bodySize-at {
			return errLayout
		}
		if !skipped {
			p.storedBytes += min(size, p.limit+1)
		}
	}
	if f.dt.ID() == arrow.NULL && f.index == nil {
		nulls, buffers = 0, []int64{0, 0} // the struct that replaces it has an empty validity buffer
	}
	if !skipped {
		p.kept.nodes = append(p.kept.nodes, rows, nulls)
		p.kept.buffers = append(p.kept.buffers, buffers...)
	}
	for _, child := range f.children {
		if err := p.visit(child, skipped || child.skipped); err != nil {
			return err
		}
	}
	return nil
}

// bufferCount returns how many buffers a message lists for a field, apart from a view's data buffers.
func (f *field) bufferCount() int {
	switch {
	case f.index != nil:
		return 2
	case f.dt.ID() == arrow.NULL:
		return 0
	}
	return len(f.dt.Layout().Buffers)
}

const alignment = 8

// gather returns a body that holds the kept buffers, each aligned. If it has to copy them, it updates their offsets.
func (p *projection) gather(body Body) ([]byte, error) {
	addressBits := int64(uintptr(unsafe.Pointer(unsafe.SliceData(body.data))))
	for buffer := range slices.Chunk(p.kept.buffers, 2) {
		addressBits |= buffer[0]
	}
	if body.data != nil && addressBits%alignment == 0 {
		return body.data, nil
	}
	data := column.Scratch[byte](body.Arena, int(p.storedBytes)+alignment*len(p.kept.buffers)/2)
	var end int64
	for buffer := range slices.Chunk(p.kept.buffers, 2) {
		at, size := buffer[0], buffer[1]
		if err := body.ReadAt(data[end:end+size], at); err != nil {
			return nil, err
		}
		buffer[0] = end
		end += (size + alignment - 1) / alignment * alignment
	}
	return data, nil
}

// metadata encodes the projection as a record batch message.
func (p *projection) metadata() []byte {
	b := flatbuffers.NewBuilder(8*(len(p.kept.nodes)+len(p.kept.buffers)+len(p.kept.variadic)) + 160)
	vector := func(words []int64, wordsEach int) flatbuffers.UOffsetT {
		b.StartVector(8*wordsEach, len(words)/wordsEach, 8)
		for _, word := range slices.Backward(words) {
			b.PrependInt64(word)
		}
		return b.EndVector(len(words) / wordsEach)
	}
	nodes, buffers, variadic := vector(p.kept.nodes, 2), vector(p.kept.buffers, 2), vector(p.kept.variadic, 1)
	var compression flatbuffers.UOffsetT
	if p.compressed {
		b.StartObject(compressionCodec + 1)
		b.PrependInt8Slot(compressionCodec, p.codec, codecLZ4)
		compression = b.EndObject()
	}
	b.StartObject(batchVariadic + 1)
	b.PrependInt64Slot(batchRows, p.rows, 0)
	b.PrependUOffsetTSlot(batchNodes, nodes, 0)
	b.PrependUOffsetTSlot(batchBuffers, buffers, 0)
	b.PrependUOffsetTSlot(batchCompression, compression, 0)
	b.PrependUOffsetTSlot(batchVariadic, variadic, 0)
	return finishMessage(b, ipc.MessageRecordBatch, b.EndObject())
}

// A oneMessage is an ipc.MessageReader of a single message in memory.
type oneMessage struct{ metadata, body []byte }

func (m *oneMessage) Message() (*ipc.Message, error) {
	if m.metadata == nil {
		return nil, io.EOF
	}
	message := ipc.NewMessage(memory.NewBufferBytes(m.metadata), memory.NewBufferBytes(slices.Clip(m.body)))
	*m = oneMessage{}
	return message, nil
}

func (*oneMessage) Retain()  {}
func (*oneMessage) Release() {}

// A cappedAllocator bounds what arrow-go allocates for decompressed buffers. An Allocator cannot
// return an error, so it panics with ErrTooLarge, which ipc.Reader recovers and returns.
type cappedAllocator struct{ remaining int64 }

func (a *cappedAllocator) Allocate(size int) []byte {
	if size < 0 || int64(size) > a.remaining {
		panic(ErrTooLarge)
	}
	a.remaining -= int64(size)
	return make([]byte, size)
}

func (a *cappedAllocator) Reallocate(size int, old []byte) []byte {
	resized := a.Allocate(size)
	copy(resized, old)
	return resized
}

func (*cappedAllocator) Free([]byte) {}
