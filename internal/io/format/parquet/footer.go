// Package parquet reads and writes Parquet files as Arrow arrays.
//
// The metadata structs and their Thrift encoding come from parquet-go. Pages are encoded and decoded here, so that values move
// between a page and an Arrow buffer in bulk, and so that every size in a file is checked before it is used.
//
// Reading parses the footer into a tree of fields (schema.go), and matches that with the wanted types (match.go). Each leaf
// then decodes levels and values from its pages (chunk.go), from which the arrays are assembled (assemble.go). Writing
// shreds arrays into levels and values (shred.go), and encodes each leaf (encode.go).
package parquet

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	meta "github.com/parquet-go/parquet-go/format"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/format"
)

const (
	magic          = "PAR1"
	encryptedMagic = "PARE"
	trailerBytes   = 8 // the footer's length and the magic

	maxFooterBytes = 256 << 20
	maxPageBytes   = 1 << 30
	maxDepth       = 200 // of groups in a schema, and of Thrift values
)

var errTruncated = errors.New("the data ends too soon")

// A footer is a file's metadata, with its schema as a tree.
type footer struct {
	root      *field
	rowGroups []storedGroup
	calendar  calendar
}

// fileMetadata and its parts are the fields of Parquet's FileMetaData that reading needs. The structs
// of parquet-go would refuse a key without a value, which the format allows.
type fileMetadata struct {
	Schema     []meta.SchemaElement     `thrift:"2,required"`
	RowGroups  []storedGroup            `thrift:"4,required"`
	KeyValues  []keyValue               `thrift:"5,optional"`
	Encryption meta.EncryptionAlgorithm `thrift:"8,optional"`
}

type keyValue struct {
	Key   string `thrift:"1,required"`
	Value string `thrift:"2,optional"`
}

type storedGroup struct {
	Columns []storedChunk `thrift:"1,required"`
	NumRows int64         `thrift:"3,required"`
}

type storedChunk struct {
	FilePath string        `thrift:"1,optional"`
	MetaData chunkMetadata `thrift:"3,optional"`
}

type chunkMetadata struct {
	Codec                 Codec           `thrift:"4,required"`
	NumValues             int64           `thrift:"5,required"`
	TotalUncompressedSize int64           `thrift:"6,required"`
	TotalCompressedSize   int64           `thrift:"7,required"`
	DataPageOffset        int64           `thrift:"9,required"`
	DictionaryPageOffset  int64           `thrift:"11,optional"`
	Statistics            meta.Statistics `thrift:"12,optional"`
}

func readFooter(ctx context.Context, file format.File) (f footer, err error) {
	err = file.With(ctx, func(content io.ReaderAt) error {
		if f, err = parseFooter(content, file.Size); err != nil {
			damaged := fault.Failed("FAILED_READ_FILE.CANNOT_READ_FILE_FOOTER", "cannot read the Parquet footer: %w", err).
				WithHint("if another program is still writing the file, have it write elsewhere and then move the file in")
			return fault.At(fault.Position{File: file.Path}, damaged)
		}
		return nil
	})
	return f, err
}

func parseFooter(content io.ReaderAt, size int64) (footer, error) {
	if size < int64(len(magic))+trailerBytes {
		return footer{}, fmt.Errorf("the file has only %d bytes", size)
	}
	var trailer [trailerBytes]byte
	if err := format.ReadAt(content, trailer[:], size-trailerBytes); err != nil {
		return footer{}, err
	}
	length := int64(binary.LittleEndian.Uint32(trailer[:]))
	switch end := string(trailer[4:]); {
	case end == encryptedMagic:
		return footer{}, errors.New("encrypted files are not supported")
	case end != magic:
		return footer{}, errors.New("the file does not end in PAR1, so it is cut short or is not Parquet")
	case length > min(size-trailerBytes, maxFooterBytes):
		return footer{}, fmt.Errorf("it claims a length of %d bytes", length)
	}
	data := make([]byte, length)
	if err := format.ReadAt(content, data, size-trailerBytes-length); err != nil {
		return footer{}, err
	}
	var metadata fileMetadata
	if _, err := unmarshal(data, &metadata); err != nil {
		return footer{}, err
	}
	if metadata.Encryption.Value != nil {
		return footer{}, errors.New("encrypted files are not supported")
	}
	root, leaves, err := parseSchema(metadata.Schema)
	if err != nil {
		return footer{}, err
	}
	for i, group := range metadata.RowGroups {
		if len(group.Columns) != len(leaves) || group.NumRows < 0 {
			return footer{}, fmt.Errorf("row group %d does not agree with the schema", i)
		}
		for j, chunk := range group.Columns {
			if chunk.MetaData.Statistics.NullCount != chunk.MetaData.NumValues {
				leaves[j].hasValues = true
			}
		}
	}
	return footer{root, metadata.RowGroups, calendarOf(metadata.KeyValues)}, nil
}

// unmarshal decodes the Thrift struct at the start of data, and returns its length. It validates the bytes first,
// because the decoder allocates whatever length a list claims, and recurses without limit.
func unmarshal(data []byte, into any) (int, error) {
	walk := cursor{data: data}
	walk.skipThrift(thrift.STRUCT, 0)
	if walk.err != nil {
		return 0, walk.err
	}
	length := len(data) - len(walk.data)
	return length, thrift.Unmarshal(&thrift.CompactProtocol{}, data[:length], into)
}

func marshal(value any) ([]byte, error) { return thrift.Marshal(&thrift.CompactProtocol{}, value) }

// A cursor reads a byte slice. It keeps its first error, and returns zeros after it.
type cursor struct {
	data []byte
	err  error
}

func (c *cursor) fail(err error) {
	c.data = nil
	if c.err == nil {
		c.err = err
	}
}

func (c *cursor) take(n uint64) (taken []byte) {
	if n > uint64(len(c.data)) {
		c.fail(errTruncated)
		return nil
	}
	taken, c.data = c.data[:n], c.data[n:]
	return taken
}

func (c *cursor) byte() byte {
	if b := c.take(1); b != nil {
		return b[0]
	}
	return 0
}

func (c *cursor) varint() uint64 {
	v, n := binary.Uvarint(c.data)
	if n <= 0 {
		c.fail(errTruncated)
		return 0
	}
	c.data = c.data[n:]
	return v
}

// skipThrift steps over a value of the compact protocol.
func (c *cursor) skipThrift(kind thrift.Type, depth int) {
	if depth > maxDepth {
		c.fail(errors.New("the metadata is nested too deeply"))
		return
	}
	switch kind {
	case thrift.TRUE, thrift.FALSE, thrift.I8:
		c.take(1)
	case thrift.I16, thrift.I32, thrift.I64:
		c.varint()
	case thrift.DOUBLE:
		c.take(8)
	case thrift.BINARY:
		c.take(c.varint())
	case thrift.LIST, thrift.SET:
		header := c.byte()
		count := uint64(header >> 4)
		if count == 15 {
			count = c.varint()
		}
		for ; count > 0 && c.err == nil; count-- {
			c.skipThrift(thrift.Type(header&15), depth+1)
		}
	case thrift.STRUCT:
		for header := c.byte(); header != 0; header = c.byte() {
			if header>>4 == 0 {
				c.varint() // the field's id, if it is not encoded as a delta
			}
			// A boolean field has no payload: its value is encoded in its type.
			if kind := thrift.Type(header & 15); kind != thrift.TRUE && kind != thrift.FALSE {
				c.skipThrift(kind, depth+1)
			}
		}
	default:
		c.fail(errors.New("the metadata is damaged"))
	}
}
