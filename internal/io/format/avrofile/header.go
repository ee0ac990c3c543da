// Package avrofile reads Avro object container files as Arrow arrays, and writes them.
//
// A file is a header followed by blocks of records, and each of them ends with the file's random sync marker. The file is divided into
// byte ranges of equal size, and a split reads the blocks whose preceding marker starts in its range. Package avro decodes the
// records.
//
// Each block is read by exactly one split. A damaged marker is an error, and never hides a block.
package avrofile

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/avro"
	"github.com/arrowstream/arrowstream/internal/io/format"
)

const (
	magic       = "Obj\x01"
	markerBytes = 16

	maxHeaderBytes = 64 << 20
	// maxBlockBytes bounds both the stored and the decompressed size of a block.
	maxBlockBytes = 256 << 20

	readAhead = 64 << 10
)

var errTruncated = errors.New("the file ends too soon")

// A header says how to read a file's blocks.
type header struct {
	schema *avro.Schema
	codec  codec
	marker []byte
	// firstMarker is where the header's own marker starts.
	firstMarker int64
}

// InferSchema returns a struct of a file's columns, with the types that Spark gives them.
func InferSchema(ctx context.Context, file format.File) (*types.Type, error) {
	if file.Size == 0 {
		return types.Struct(), nil
	}
	h, err := readHeader(ctx, file)
	if err != nil {
		return nil, err
	}
	schema, err := h.schema.Type(avro.Naming{})
	if err != nil {
		return nil, file.Unmatched(fault.Failed("", "%w", err).WithHint("declare the table's columns, and leave this one out"))
	}
	return schema, nil
}

func readHeader(ctx context.Context, file format.File) (h header, err error) {
	err = file.With(ctx, func(content io.ReaderAt) error {
		if h, err = parseHeader(newCursor(content, 0, min(file.Size, maxHeaderBytes))); err != nil {
			return file.Damaged(fmt.Errorf("cannot read the Avro header: %w", err))
		}
		return nil
	})
	return h, err
}

func parseHeader(c *cursor) (h header, err error) {
	if start := c.take(nil, min(int64(len(magic)), c.end)); c.err == nil && string(start) != magic {
		return h, fault.Failed("", "the file is not an Avro container file").WithHint("keep other files out of the folder, or set pathGlobFilter")
	}
	schema, codec := c.metadata()
	h.firstMarker = c.at
	h.marker = c.take(nil, markerBytes)
	if c.err != nil {
		return h, c.err
	}
	h.codec = codecs[codec]
	if h.codec == nil {
		return h, fault.Failed("", "the codec %.40q is not supported", codec).WithHint("write the file with deflate, snappy, zstandard or bzip2")
	}
	if h.schema, err = avro.Parse(schema); err != nil {
		return h, fault.Failed("", "the file's schema cannot be used: %w", err).WithHint("replace or remove the file")
	}
	if !h.schema.IsRecord() {
		return h, fault.Failed("", "the file holds values of %.200s, and rows must be records", h.schema).
			WithHint("write each value as a field of a record")
	}
	return h, nil
}

// A cursor reads a file from at to end. It keeps its first error, and returns zeros after it.
type cursor struct {
	r       *bufio.Reader
	at, end int64
	err     error
}

func newCursor(content io.ReaderAt, at, end int64) *cursor {
	return &cursor{r: bufio.NewReaderSize(io.NewSectionReader(content, at, end-at), int(min(end-at, readAhead))), at: at, end: end}
}

func (c *cursor) fail(err error) {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errTruncated
	}
	if c.err == nil {
		c.err = err
	}
}

// ReadByte implements io.ByteReader for binary.ReadVarint.
func (c *cursor) ReadByte() (byte, error) {
	c.at++
	return c.r.ReadByte()
}

func (c *cursor) long() int64 {
	n, err := binary.ReadVarint(c)
	c.fail(err)
	if c.err != nil {
		return 0
	}
	return n
}

// take returns the next n bytes, reusing buf.
func (c *cursor) take(buf []byte, n int64) []byte {
	if n < 0 || n > c.end-c.at {
		c.fail(errTruncated)
	}
	if c.err != nil {
		return nil
	}
	buf, c.at = slices.Grow(buf[:0], int(n))[:n], c.at+n
	_, err := io.ReadFull(c.r, buf)
	c.fail(err)
	return buf
}

// metadata reads the header's metadata map, and returns its schema and codec.
func (c *cursor) metadata() (schema, codec string) {
	codec = "null"
	for count := c.long(); count != 0; count = c.long() {
		if count < 0 {
			count = -count
			c.long() // the size of these entries
		}
		for ; count > 0 && c.err == nil; count-- {
			switch key, value := c.take(nil, c.long()), c.take(nil, c.long()); string(key) {
			case "avro.schema":
				schema = string(value)
			case "avro.codec":
				codec = string(value)
			}
		}
	}
	return schema, codec
}
