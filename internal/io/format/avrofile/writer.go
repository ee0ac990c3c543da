package avrofile

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"hash/crc32"
	"io"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/avro"
	"github.com/arrowstream/arrowstream/kernels"
)

// A block ends with the first record that takes it to blockBytes, which is the size at which Java's writer ends one.
const blockBytes = 64_000

// A Layout is what the files of one table have in common. Goroutines may share it.
type Layout struct {
	table  *types.Type
	schema string
	encode avro.Encoder
	codec  string
}

// NewLayout returns the layout of files that hold the fields of a struct, as records of the given full name.
// The codec is null, deflate, snappy or zstandard.
func NewLayout(table *types.Type, recordName, codec string) (l Layout, err error) {
	l = Layout{table: table, codec: codec}
	var schema *avro.Schema
	if l.schema, err = avro.RecordSchema(table, recordName); err == nil {
		schema, err = avro.Parse(l.schema)
	}
	if err == nil {
		l.encode, err = avro.NewEncoder(table, schema)
	}
	if err != nil {
		return l, fault.Invalid(fault.Position{}, "UNSUPPORTED_DATA_TYPE_FOR_DATASOURCE", "Avro cannot hold these columns: %w", err).
			WithHint("rename a column with AS, or CAST it to another type")
	}
	return l, nil
}

// A Writer writes container files one after another, and reuses its buffers for all of them.
type Writer struct {
	Layout
	arena    *column.Arena
	deflater *flate.Writer

	file   io.Writer
	marker [markerBytes]byte
	// plain holds the encoded records of the current block, of which there are count.
	plain []byte
	count int64
	// stored and framed are the block after compression, and with its sizes and marker.
	stored, framed []byte
}

// NewWriter returns a writer of files with the layout. Call Begin next.
func (l Layout) NewWriter() *Writer {
	return &Writer{Layout: l, arena: column.NewArena(new(column.Pool))}
}

// Begin starts a file, and forgets any that was not ended.
func (w *Writer) Begin(file io.Writer) error {
	w.file, w.plain, w.count = file, w.plain[:0], 0
	_, _ = rand.Read(w.marker[:]) // It never fails.
	metadata := []string{"avro.schema", w.schema, "avro.codec", w.codec}
	header := binary.AppendVarint([]byte(magic), int64(len(metadata)/2))
	for _, text := range metadata {
		header = append(binary.AppendVarint(header, int64(len(text))), text...)
	}
	header = append(header, 0)
	_, err := file.Write(append(header, w.marker[:]...))
	return err
}

// Write adds rows, which it borrows. A string or binary column may be a dictionary.
func (w *Writer) Write(rows arrow.RecordBatch) (err error) {
	defer w.arena.Reset()
	n, columns := int(rows.NumRows()), make([]arrow.Array, rows.NumCols())
	for i, values := range rows.Columns() {
		columns[i] = kernels.Decode(w.arena, values)
	}
	appendRow := w.encode(column.NewStruct(w.arena, w.table.Arrow(), n, columns, nil))
	for row := range n {
		if w.plain, err = appendRow(w.plain, row); err != nil {
			return err
		}
		w.count++
		if len(w.plain) >= blockBytes {
			if err := w.endBlock(); err != nil {
				return err
			}
		}
	}
	return nil
}

// End completes the file. It does not close it.
func (w *Writer) End() error { return w.endBlock() }

func (w *Writer) endBlock() error {
	if w.count == 0 {
		return nil
	}
	stored, err := w.compress()
	if err != nil {
		return err
	}
	if max(len(w.plain), len(stored)) > maxBlockBytes {
		return fault.Failed("", "a row takes more than the %d MiB that a block of an Avro file may", maxBlockBytes>>20).
			WithHint("divide its values over several rows, or write Parquet")
	}
	w.framed = binary.AppendVarint(binary.AppendVarint(w.framed[:0], w.count), int64(len(stored)))
	w.framed = append(append(w.framed, stored...), w.marker[:]...)
	w.plain, w.count = w.plain[:0], 0
	_, err = w.file.Write(w.framed)
	return err
}

// The encoder is costly to make and safe to share.
var zstdEncoder = sync.OnceValues(func() (*zstd.Encoder, error) { return zstd.NewWriter(nil) })

// compress returns the current block as it is stored.
func (w *Writer) compress() (_ []byte, err error) {
	switch w.codec {
	case "snappy":
		w.stored = binary.BigEndian.AppendUint32(s2.EncodeSnappy(w.stored[:cap(w.stored)], w.plain), crc32.ChecksumIEEE(w.plain))
		return w.stored, nil
	case "zstandard":
		encoder, err := zstdEncoder()
		if err != nil {
			return nil, err
		}
		w.stored = encoder.EncodeAll(w.plain, w.stored[:0])
		return w.stored, nil
	case "deflate":
		return w.deflate()
	}
	return w.plain, nil
}

func (w *Writer) deflate() (_ []byte, err error) {
	if w.deflater == nil {
		if w.deflater, err = flate.NewWriter(nil, flate.DefaultCompression); err != nil {
			return nil, err
		}
	}
	out := bytes.NewBuffer(w.stored[:0])
	w.deflater.Reset(out)
	if _, err := w.deflater.Write(w.plain); err != nil {
		return nil, err
	}
	err = w.deflater.Close()
	w.stored = out.Bytes()
	return w.stored, err
}
