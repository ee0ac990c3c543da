package avrofile

import (
	"bytes"
	"compress/bzip2"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"

	"github.com/arrowstream/arrowstream/internal/base/fault"
)

// A codec decompresses the block in buffers.stored. Its result is valid until the buffers are used again.
type codec func(*buffers) ([]byte, error)

var codecs = map[string]codec{
	"null":      func(b *buffers) ([]byte, error) { return b.stored, nil },
	"deflate":   (*buffers).deflate,
	"snappy":    (*buffers).snappy,
	"zstandard": (*buffers).zstandard,
	"bzip2":     func(b *buffers) ([]byte, error) { return b.readAll(bzip2.NewReader(bytes.NewReader(b.stored))) },
}

var errLargeBlock = fault.Failed("", "a block takes more than %d MiB", maxBlockBytes>>20).WithHint("write the file in smaller blocks")

// buffers hold one block at a time, as stored and decompressed.
type buffers struct {
	stored, plain []byte
	inflater      io.Reader
}

func (b *buffers) readAll(stream io.Reader) ([]byte, error) {
	out := bytes.NewBuffer(b.plain[:0])
	size, err := out.ReadFrom(io.LimitReader(stream, maxBlockBytes+1))
	if size > maxBlockBytes {
		return nil, errLargeBlock
	}
	b.plain = out.Bytes()
	return b.plain, err
}

func (b *buffers) deflate() ([]byte, error) {
	stored := bytes.NewReader(b.stored)
	if b.inflater == nil {
		b.inflater = flate.NewReader(stored)
	} else if err := b.inflater.(flate.Resetter).Reset(stored, nil); err != nil {
		return nil, err
	}
	return b.readAll(b.inflater)
}

// snappy decompresses a Snappy block, which ends in a checksum of the decompressed bytes.
func (b *buffers) snappy() ([]byte, error) {
	const maxRatio = 22 // in Snappy, three bytes expand to at most 64
	end := max(len(b.stored)-crc32.Size, 0)
	size, err := s2.DecodedLen(b.stored[:end])
	switch {
	case err != nil || size > maxRatio*end:
		return nil, errors.New("its snappy data is corrupt")
	case size > maxBlockBytes:
		return nil, errLargeBlock
	}
	if b.plain, err = s2.Decode(slices.Grow(b.plain[:0], size)[:size], b.stored[:end]); err != nil {
		return nil, err
	}
	if crc32.ChecksumIEEE(b.plain) != binary.BigEndian.Uint32(b.stored[end:]) {
		return nil, errors.New("its checksum is wrong")
	}
	return b.plain, nil
}

// The decoder is costly to make and safe to share.
var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecoderMaxMemory(maxBlockBytes))
})

func (b *buffers) zstandard() ([]byte, error) {
	decoder, err := zstdDecoder()
	if err != nil {
		return nil, err
	}
	if b.plain, err = decoder.DecodeAll(b.stored, b.plain[:0]); errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		return nil, errLargeBlock
	}
	return b.plain, err
}
