// Package arrowipc reads untrusted Arrow IPC messages as rows of a table.
//
// arrow-go parses the schema, loads and decompresses the buffers, and validates the arrays. This package
// selects the columns that the table wants, keeps the dictionaries, and converts each column to the table's
// type. A column that already has that type is not copied.
//
// Malformed, truncated or oversized input gets an error, in time and memory that the size limit in Options bounds.
// Where arrow-go would allocate by an unchecked count, schemaGuard and projection check the count first.
package arrowipc

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/kernels"
)

// ErrTooLarge is the cause of the error for a batch, or for dictionaries, past the size limit in Options.
var ErrTooLarge = errors.New("the batch is too large")

// Options say what a Decoder accepts.
type Options struct {
	// Row is a struct of the table's columns.
	Row *types.Type
	// MaxBytes bounds a batch as it is decompressed and as it is decoded, and all dictionaries together. It is below 2 GiB.
	MaxBytes int64
	// AllowMissing fills a column or a field that the stream lacks with NULLs. IgnoreUnknown skips one that the table lacks.
	AllowMissing, IgnoreUnknown bool
	// NaiveIsUTC lets a timestamp without a zone into a TIMESTAMP.
	NaiveIsUTC bool
	// Accept, if set, may refuse to convert a column or a part of one, given the SQL type that is inferred for it.
	Accept func(path string, stored, to *types.Type) error
}

// A Decoder reads the messages of one stream, in order. It must not be used after an error.
type Decoder struct {
	options      Options
	schema       *arrow.Schema
	root         *field
	reader       *batchReader
	convert      converter
	dictionaries map[int64]*dictionary
}

// NewDecoder returns a decoder that expects a stream's schema.
func NewDecoder(options Options) *Decoder {
	return &Decoder{options: options, schema: options.Row.Schema(), dictionaries: map[int64]*dictionary{}}
}

// A Batch is rows of the table, in plain columns on the Go heap.
type Batch struct {
	Rows arrow.RecordBatch
	// Size estimates the bytes of memory that the rows keep alive.
	Size int64
}

// Decode reads one message. The batch has no Rows if the message was the schema or a dictionary. It may refer to data.
func (d *Decoder) Decode(metadata, data []byte) (Batch, error) {
	header, err := ReadHeader(metadata)
	if err != nil {
		return Batch{}, err
	}
	readAt := func(buffer []byte, at int64) error {
		copy(buffer, data[at:])
		return nil
	}
	return d.DecodeFrom(header, Body{Size: int64(len(data)), ReadAt: readAt, Arena: column.Heap(), data: data})
}

// A Body is the data of a message. Only the buffers of the table's columns are read from it.
type Body struct {
	Size int64
	// ReadAt fills buffer from an offset in the body.
	ReadAt func(buffer []byte, at int64) error
	// Arena holds the buffers that are read. It must outlive the batch or, for a dictionary, the decoder.
	Arena *column.Arena

	// data is the whole body, if it is in memory.
	data []byte
}

// DecodeFrom is Decode for a body that need not be in memory.
func (d *Decoder) DecodeFrom(header Header, body Body) (Batch, error) {
	switch {
	case (header.Schema != nil) != (d.root == nil):
		return Batch{}, errors.New("a stream must start with its schema, and have only one")
	case header.Schema != nil:
		return Batch{}, d.readSchema(*header.Schema)
	case header.IsDictionary:
		return Batch{}, d.readDictionary(header, body)
	}
	return d.readBatch(header, body)
}

func (d *Decoder) readSchema(schema Schema) (err error) {
	if d.root, err = schema.decode(); err != nil {
		return err
	}
	if d.convert, err = d.bind(d.root, d.options.Row, ""); err != nil {
		return err
	}
	d.reader, err = newBatchReader(d.root.children)
	return err
}

func (d *Decoder) readBatch(header Header, body Body) (Batch, error) {
	limit := d.options.MaxBytes
	columns, decompressed, err := d.reader.read(header.batch, body, limit)
	if err != nil {
		return Batch{}, err
	}
	b := &budget{remaining: limit, arena: column.Heap()}
	converted, err := d.convert(b, columns)
	if err != nil {
		return Batch{}, err
	}
	rows := array.NewRecordBatch(d.schema, column.Fields(converted), int64(columns.Len()))
	return Batch{Rows: rows, Size: max(body.Size, decompressed, limit-b.remaining)}, nil
}

// A budget bounds the memory that the converted columns of one message take.
type budget struct {
	remaining int64
	arena     *column.Arena
}

// spend accounts for the memory of a column before it is allocated.
func (b *budget) spend(rows, width int) error {
	b.remaining -= int64(rows) * int64(width)
	if b.remaining < 0 {
		return ErrTooLarge
	}
	return nil
}

// A dictionary holds the values of one dictionary-encoded column, already in the table's type.
type dictionary struct {
	reader  *batchReader
	convert converter
	values  arrow.Array
	size    int64
}

func (d *Decoder) readDictionary(header Header, body Body) error {
	id := header.DictionaryID
	if !d.root.usesDictionary(id) {
		return fmt.Errorf("no column has the dictionary %d", id)
	}
	dict := d.dictionaries[id]
	if dict == nil { // its column is skipped
		return nil
	}
	isDelta := header.IsDelta && dict.values != nil
	if !isDelta {
		dict.size = 0
	}
	left := d.options.MaxBytes
	for _, held := range d.dictionaries {
		left -= held.size
	}
	columns, decompressed, err := dict.reader.read(header.batch, body, left)
	if err != nil {
		return err
	}
	b := &budget{remaining: left, arena: column.Heap()}
	values, err := dict.convert(b, column.Fields(columns)[0])
	if err != nil {
		return err
	}
	if isDelta {
		values = kernels.Concat(b.arena, values.DataType(), dict.values, values)
	}
	dict.values = values
	dict.size += max(body.Size, decompressed, left-b.remaining)
	return nil
}

// bindDictionary returns a converter that expands a dictionary-encoded column, since each stored batch must stand alone.
func (d *Decoder) bindDictionary(f *field, to *types.Type, path string) (converter, error) {
	if d.dictionaries[f.dictionary] != nil {
		return nil, fmt.Errorf("column %q shares its dictionary with another", path)
	}
	dict, valueField := new(dictionary), &field{name: f.name, dt: f.dt}
	d.dictionaries[f.dictionary] = dict
	var err error
	if dict.convert, err = d.bind(valueField, to, path); err != nil {
		return nil, err
	}
	if dict.reader, err = newBatchReader([]*field{valueField}); err != nil {
		return nil, err
	}
	readCodes, dt := integers(f.index, types.Int), to.Arrow()
	return withPath(path, func(b *budget, in arrow.Array) (arrow.Array, error) {
		codes, err := readCodes(b, in)
		if err != nil {
			return nil, err
		}
		values := cmp.Or(dict.values, column.NewNulls(b.arena, dt, 0))
		rows, valid := column.Scratch[int32](b.arena, in.Len()), column.Valid(codes)
		for row, code := range column.Values[int32](codes) {
			if valid.Null(row) {
				code = -1
			} else if code < 0 || int(code) >= values.Len() {
				return nil, fmt.Errorf("row %d has the code %d, in a dictionary of %d values", row, code, values.Len())
			}
			rows[row] = code
		}
		if err := b.spendOnCopies(values, rows); err != nil {
			return nil, err
		}
		return kernels.TakeOrNull(b.arena, values, rows), nil
	}), nil
}

// spendOnCopies accounts for copying the given rows of values, which may repeat. A NULL costs as much as the first value.
func (b *budget) spendOnCopies(values arrow.Array, rows []int32) error {
	size := 0
	if column.LayoutOf(values.DataType()) == column.LayoutBytes && values.Len() > 0 {
		strings := column.StringsOf(values)
		for _, row := range rows {
			size += len(strings.Bytes(int(max(row, 0))))
		}
	}
	return cmp.Or(b.spend(size, 1), b.spend(len(rows), nullSize(values.DataType())))
}
