package lines

import (
	"compress/bzip2"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

const (
	// maxWindow bounds the memory that a zstd file can ask for.
	maxWindow = 512 << 20
	// maxBlockBytes bounds a block in Hadoop's framing, which has 256 KiB by default.
	maxBlockBytes = 64 << 20
)

// A decompressor returns a file's content. None starts a goroutine, so none has to be closed.
type decompressor func(file io.Reader) (io.Reader, error)

// decompressorOf recognizes a codec by a file's magic number, or by its name for Hadoop's codecs,
// which have none. It returns nil for a file that is not compressed.
func decompressorOf(head, name string) decompressor {
	switch {
	case strings.HasPrefix(head, "\x1f\x8b"):
		return func(file io.Reader) (io.Reader, error) { return gzip.NewReader(file) }
	case strings.HasPrefix(head, "\x28\xb5\x2f\xfd"), len(head) > 4 && head[0]&0xF0 == 0x50 && head[1:4] == "\x2a\x4d\x18":
		return func(file io.Reader) (io.Reader, error) {
			return zstd.NewReader(file, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
		}
	case len(head) >= 10 && head[:3] == "BZh" && (head[4:10] == "1AY&SY" || head[4:10] == "\x17rE8P\x90"): // a block, or the end
		return func(file io.Reader) (io.Reader, error) { return bzip2.NewReader(file), nil }
	case strings.HasPrefix(head, "\x04\x22\x4d\x18"):
		return func(file io.Reader) (io.Reader, error) { return lz4.NewReader(file), nil }
	case strings.HasPrefix(head, "\xff\x06\x00\x00sNaPpY"):
		return func(file io.Reader) (io.Reader, error) { return s2.NewReader(file), nil }
	case strings.HasSuffix(name, ".deflate"):
		return func(file io.Reader) (io.Reader, error) { return zlib.NewReader(file) }
	case strings.HasSuffix(name, ".snappy"):
		return func(file io.Reader) (io.Reader, error) { return &hadoopBlocks{file: file, decode: decodeSnappy}, nil }
	case strings.HasSuffix(name, ".lz4"):
		return func(file io.Reader) (io.Reader, error) {
			return &hadoopBlocks{file: file, decode: lz4.UncompressBlock}, nil
		}
	}
	return nil
}

var errBadBlock = errors.New("the compressed data is damaged, or is not in the blocks that Spark and Hadoop write")

// hadoopBlocks reads Hadoop's block framing. A block is its uncompressed length
// followed by chunks, each prefixed by its compressed length.
type hadoopBlocks struct {
	file                  io.Reader
	decode                func(packed, plain []byte) (int, error)
	packed, plain, unread []byte
	// left is the number of uncompressed bytes of the current block that are still to be decoded.
	left int
}

func (h *hadoopBlocks) Read(buf []byte) (int, error) {
	for len(h.unread) == 0 {
		err := h.advance()
		if err == io.EOF && h.left > 0 { //nolint:errorlint // io.Reader ends with the bare value
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			return 0, err
		}
	}
	n := copy(buf, h.unread)
	h.unread = h.unread[n:]
	return n, nil
}

// advance reads the length of a block, or decodes one of its chunks.
func (h *hadoopBlocks) advance() error {
	var length uint32
	if err := binary.Read(h.file, binary.BigEndian, &length); err != nil {
		return err
	}
	if length > maxBlockBytes {
		return errBadBlock
	}
	if h.left == 0 {
		h.left = int(length)
		return nil
	}
	h.packed = slices.Grow(h.packed[:0], int(length))[:length]
	if _, err := io.ReadFull(h.file, h.packed); err != nil {
		return err
	}
	h.plain = slices.Grow(h.plain[:0], h.left)[:h.left]
	n, err := h.decode(h.packed, h.plain)
	if err != nil {
		return errBadBlock
	}
	h.unread, h.left = h.plain[:n], h.left-n
	return nil
}

func decodeSnappy(packed, plain []byte) (int, error) {
	n, err := s2.DecodedLen(packed)
	if err != nil || n > len(plain) {
		return 0, errBadBlock
	}
	_, err = s2.Decode(plain, packed)
	return n, err
}

// detectBinary recognizes the start of a file that is not text. It returns empty strings for text.
func detectBinary(head string) (what, remedy string) {
	controls := 0
	for _, b := range head {
		if b < '\t' || '\r' < b && b < ' ' {
			controls++
		}
	}
	switch {
	case decompressorOf(head, "") != nil:
		return "compressed twice", "decompress it once"
	case strings.HasPrefix(head, "\xfd7zXZ"):
		return "compressed with xz", "decompress it, or compress it with gzip, zstd or bzip2"
	case strings.HasPrefix(head, "PK\x03\x04"), strings.HasPrefix(head, "\xd0\xcf\x11\xe0"):
		return "a zip archive or a spreadsheet", "unpack it, or export it as CSV"
	case strings.HasPrefix(head, "PAR1\x15"):
		return "Parquet", "read it with USING parquet"
	case strings.HasPrefix(head, "Obj\x01"):
		return "Avro", "read it with USING avro"
	case strings.HasPrefix(head, "ARROW1\x00"):
		return "an Arrow file", "read it with USING arrow"
	// Text may have control characters, as separators or padding, but not together
	// with invalid bytes. The head may end inside a character.
	case 32*controls > len(head) && !utf8.ValidString(strings.TrimRight(head, "\uFFFD")),
		len(head) >= 4 && (3*strings.Count(head, "\x00") > len(head) || strings.HasPrefix(head, "\x00\x00")):
		return "binary, or UTF-16 without a byte-order mark", "leave it out with pathGlobFilter; if it is text, set the option encoding"
	}
	return "", ""
}
