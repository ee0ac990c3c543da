// Package arrowipc reads Arrow IPC messages that nobody vouches for, as rows of a table.
//
// arrow-go's reader allocates whatever a message asks for, and leaves offsets and dictionary codes
// to be found wrong by whoever uses them. This one checks all that it reads, within a budget, and
// converts each column to the table's type as it goes. A column that has that type is not copied.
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

// ErrTooLarge is the cause of the error for a batch, or for dictionaries, past Options.MostBytes.
var ErrTooLarge = errors.New("the batch is too large")

// Options say what a Decoder accepts.
type Options struct {
	// Row is a struct of the table's columns.
	Row *types.Type
	// MostBytes bounds a batch as it is decompressed and as it is decoded, and all dictionaries together. It is below 2 GiB.
	MostBytes int64
	// AllowMissing makes NULL a column or a field that the stream lacks, and IgnoreUnknown skips one that the table lacks.
	AllowMissing, IgnoreUnknown bool
	// NaiveIsUTC lets a timestamp without a zone into a TIMESTAMP.
	NaiveIsUTC bool
	// Accept, if set, may refuse to convert a column or a part of one, given the SQL type that is inferred for it.
	Accept func(path string, stored, to *types.Type) error
}

// A Decoder reads the messages of one stream, in order. After an error it is spent.
type Decoder struct {
	options      Options
	schema       *arrow.Schema
	root         *field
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
	// Size is about the memory that they keep alive.
	Size int64
}

// The members of MessageHeader in Message.fbs, and the versions of the format since Arrow 0.8.
const (
	headerSchema = iota + 1
	headerDictionary
	headerBatch

	oldestVersion, newestVersion = 3, 4
)

// Decode reads one message. The batch has no Rows if that was the schema or a dictionary. It may keep data.
func (d *Decoder) Decode(metadata, data []byte) (Batch, error) {
	return d.DecodeFrom(metadata, Body{int64(len(data)), func(at, size int64) ([]byte, error) { return data[at : at+size], nil }})
}

// A Body is the data of a message, of which only the buffers of the table's columns are read.
type Body struct {
	Size int64
	// Read returns a part, which the decoder may keep.
	Read func(at, size int64) ([]byte, error)
}

// DecodeFrom is Decode for a body that need not be in memory.
func (d *Decoder) DecodeFrom(metadata []byte, data Body) (batch Batch, err error) {
	buffer := &flatbuffer{data: metadata}
	message := buffer.follow(0)
	version, kind, header := message.scalar(0, 2, 0), message.scalar(1, 1, 0), message.child(2)
	switch {
	case version < oldestVersion || version > newestVersion || !header.exists():
		buffer.broken = true
	case (kind == headerSchema) != (d.root == nil):
		err = errors.New("a stream must start with its schema, and have only one")
	case kind == headerSchema:
		err = d.readSchema(header)
	case kind == headerDictionary:
		err = d.readDictionary(header, data)
	case kind == headerBatch:
		batch, err = d.readBatch(header, data)
	default:
		err = errors.New("the message is neither a record batch nor a dictionary")
	}
	if buffer.broken {
		return Batch{}, errHeader
	}
	return batch, err
}

var errHeader = errors.New("the message's header is not Arrow IPC of version 4 or 5")

func (d *Decoder) readSchema(header table) (err error) {
	if d.root, err = readSchema(header); err == nil {
		d.convert, err = d.bind(d.root, d.options.Row, "")
	}
	return err
}

func (d *Decoder) readBatch(header table, data Body) (Batch, error) {
	b := newBody(header, data, d.options.MostBytes)
	columns, err := b.load(d.root.children)
	if err != nil {
		return Batch{}, err
	}
	rows := header.scalar(0, 8, 0)
	for _, n := range columns {
		if int64(n.rows) != rows {
			return Batch{}, errLayout
		}
	}
	if rows < 0 || rows > b.spendable {
		return Batch{}, ErrTooLarge
	}
	all, err := d.convert(b, &node{rows: int(rows), children: columns})
	if err != nil {
		return Batch{}, err
	}
	size := max(data.Size, d.options.MostBytes-b.spendable, d.options.MostBytes-b.inflatable)
	return Batch{array.NewRecordBatch(d.schema, column.Fields(all), rows), size}, nil
}

// A dictionary is the values of one column's codes, already in the table's type.
type dictionary struct {
	field   *field
	convert converter
	values  arrow.Array
	size    int64
}

func (d *Decoder) readDictionary(header table, data Body) error {
	id := header.scalar(0, 8, 0)
	if !d.root.usesDictionary(id) {
		return fmt.Errorf("no column has the dictionary %d", id)
	}
	dict := d.dictionaries[id]
	if dict == nil { // its column is skipped
		return nil
	}
	isDelta := header.scalar(2, 1, 0) != 0 && dict.values != nil
	if !isDelta {
		dict.size = 0
	}
	left := d.options.MostBytes
	for _, held := range d.dictionaries {
		left -= held.size
	}
	b := newBody(header.child(1), data, left)
	nodes, err := b.load([]*field{dict.field})
	if err != nil {
		return err
	}
	values, err := dict.convert(b, nodes[0])
	if err != nil {
		return err
	}
	if isDelta {
		values = kernels.Concat(b.arena, values.DataType(), dict.values, values)
	}
	dict.values, dict.size = values, dict.size+max(data.Size, left-b.spendable, left-b.inflatable)
	return nil
}

// bindDictionary gives plain columns, since a log's batches must each stand alone.
func (d *Decoder) bindDictionary(f *field, to *types.Type, path string) (converter, error) {
	if d.dictionaries[f.dictionary] != nil {
		return nil, fmt.Errorf("column %q shares its dictionary with another", path)
	}
	dict := &dictionary{field: &field{name: f.name, dt: f.dt}}
	d.dictionaries[f.dictionary] = dict
	var err error
	if dict.convert, err = d.bind(dict.field, to, path); err != nil {
		return nil, err
	}
	readCodes, dt := integers(f.index, types.Int), to.Arrow()
	return placed(path, func(b *body, n *node) (arrow.Array, error) {
		codes, err := readCodes(b, n)
		if err != nil {
			return nil, err
		}
		values := cmp.Or(dict.values, column.NewNulls(b.arena, dt, 0))
		rows, valid := column.Scratch[int32](b.arena, n.rows), column.Valid(codes)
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

// spendOnCopies accounts for some rows of values, which may repeat. A NULL is copied as the first value.
func (b *body) spendOnCopies(values arrow.Array, rows []int32) error {
	size := 0
	if column.LayoutOf(values.DataType()) == column.LayoutBytes && values.Len() > 0 {
		strings := column.StringsOf(values)
		for _, row := range rows {
			size += len(strings.Bytes(int(max(row, 0))))
		}
	}
	return cmp.Or(b.spend(size, 1), b.spend(len(rows), nullSize(values.DataType())))
}
