package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	meta "github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"
)

// A Codec is a compression that files can be written with.
type Codec = meta.CompressionCodec

// The codecs for writing. Reading also takes Brotli and LZ4.
const (
	Uncompressed = meta.Uncompressed
	Snappy       = meta.Snappy
	Gzip         = meta.Gzip
	Zstd         = meta.Zstd
)

var errWrongSize = errors.New("a page does not decompress to its stated size")

// The zstd coders are costly to make and safe to share.
var (
	zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
		return zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecodeAllCapLimit(true))
	})
	zstdEncoder = sync.OnceValues(func() (*zstd.Encoder, error) {
		return zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false))
	})
)

// decompress decompresses src into dst, and fails unless the result has exactly the length of dst.
func decompress(codec Codec, dst, src []byte) error {
	if len(dst) == 0 {
		return nil
	}
	switch codec {
	case meta.Snappy:
		if n, err := s2.DecodedLen(src); err != nil || n != len(dst) {
			return errWrongSize
		}
		_, err := s2.Decode(dst, src)
		return err
	case meta.Zstd:
		decoder, err := zstdDecoder()
		if err != nil {
			return err
		}
		out, err := decoder.DecodeAll(src, dst[:0])
		if err == nil && len(out) != len(dst) {
			return errWrongSize
		}
		return err
	case meta.Gzip:
		stream, err := gzip.NewReader(bytes.NewReader(src))
		if err != nil {
			return err
		}
		return readExactly(stream, dst)
	case meta.Brotli:
		return readExactly(brotli.NewReader(bytes.NewReader(src)), dst)
	case meta.Lz4:
		// This codec's writers disagree on whether blocks have Hadoop's framing.
		if decompressHadoop(dst, src) {
			return nil
		}
		return decompressLZ4(dst, src)
	case meta.Lz4Raw:
		return decompressLZ4(dst, src)
	}
	return fmt.Errorf("the compression %s is not supported", codec)
}

// readExactly also reads the end of the stream, where its checksum is.
func readExactly(stream io.Reader, dst []byte) error {
	if _, err := io.ReadFull(stream, dst); err != nil {
		return err
	}
	if extra, err := io.Copy(io.Discard, io.LimitReader(stream, 1)); extra == 0 {
		return err
	}
	return errWrongSize
}

func decompressLZ4(dst, src []byte) error {
	n, err := lz4.UncompressBlock(src, dst)
	if err == nil && n != len(dst) {
		return errWrongSize
	}
	return err
}

func decompressHadoop(dst, src []byte) bool {
	for len(src) >= 8 {
		plain, packed := int64(binary.BigEndian.Uint32(src)), int64(binary.BigEndian.Uint32(src[4:]))
		src = src[8:]
		if plain > int64(len(dst)) || packed > int64(len(src)) || decompressLZ4(dst[:plain], src[:packed]) != nil {
			return false
		}
		dst, src = dst[plain:], src[packed:]
	}
	return len(dst) == 0 && len(src) == 0
}

// A compressor compresses one page at a time.
type compressor struct {
	codec Codec
	buf   []byte
	gzip  *gzip.Writer
}

// compress returns bytes that are valid until the next call.
func (c *compressor) compress(page []byte) ([]byte, error) {
	switch c.codec {
	case Snappy:
		c.buf = s2.EncodeSnappy(c.buf[:cap(c.buf)], page)
	case Zstd:
		encoder, err := zstdEncoder()
		if err != nil {
			return nil, err
		}
		c.buf = encoder.EncodeAll(page, c.buf[:0])
	case Gzip:
		out := bytes.NewBuffer(c.buf[:0])
		if c.gzip == nil {
			c.gzip = gzip.NewWriter(out)
		}
		c.gzip.Reset(out)
		_, err := c.gzip.Write(page)
		err = errors.Join(err, c.gzip.Close())
		c.buf = out.Bytes()
		return c.buf, err
	default:
		return page, nil
	}
	return c.buf, nil
}
