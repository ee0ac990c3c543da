package state

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/klauspost/compress/zstd"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/kernels"
)

// A codec compresses blocks of state. Many goroutines may share one.
//
// A block is a header and then zstd data that holds a row count and the columns. Numbers are stored as byte planes:
// all first bytes, then all second bytes, and so on. That gives the compressor long runs of the bytes that rarely change.
type codec struct {
	encoder *zstd.Encoder
	decoder *zstd.Decoder
}

// newCodec returns a codec that the given number of goroutines can use at once.
func newCodec(workers int) (*codec, error) {
	// In BenchmarkSave, a higher level or a smaller window saves at most 6% of the bytes, and costs more time.
	// Entropy coding saves 4 to 21% of the standard workloads' checkpoints, and costs them up to a tenth of their time.
	// The checkpoint has checksums of its own.
	encoder, err := zstd.NewWriter(nil,
		zstd.WithEncoderLevel(zstd.SpeedFastest),
		zstd.WithWindowSize(1<<17),
		zstd.WithEncoderCRC(false),
		zstd.WithNoEntropyCompression(true),
		zstd.WithEncoderConcurrency(workers),
		zstd.WithLowerEncoderMem(true),
	)
	if err != nil {
		return nil, err
	}
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(workers))
	return &codec{encoder, decoder}, err
}

// A blockHeader precedes the compressed entries of a block.
type blockHeader struct {
	// The block covers the key groups from firstGroup up to, but not including, endGroup.
	firstGroup, endGroup int
	// expired is the time through which the table had expired when the block was saved.
	expired int64
	// tombstones means that the block holds only the keys of entries to remove.
	tombstones bool
}

const headerSize = 13

var errShortBlock = errors.New("a block of state ends early")

func readHeader(block []byte) (blockHeader, []byte, error) {
	if len(block) < headerSize {
		return blockHeader{}, nil, errShortBlock
	}
	return blockHeader{
		firstGroup: int(binary.LittleEndian.Uint16(block)),
		endGroup:   int(binary.LittleEndian.Uint16(block[2:])),
		expired:    int64(binary.LittleEndian.Uint64(block[4:])),
		tombstones: block[12] != 0,
	}, block[headerSize:], nil
}

func (h blockHeader) append(block []byte) []byte {
	block = binary.LittleEndian.AppendUint16(block, uint16(h.firstGroup))
	block = binary.LittleEndian.AppendUint16(block, uint16(h.endGroup))
	block = binary.LittleEndian.AppendUint64(block, uint64(h.expired))
	if h.tombstones {
		return append(block, 1)
	}
	return append(block, 0)
}

// encode returns the body of a block, which follows its header.
func (c *codec) encode(a *kernels.Arena, entries column.Batch) []byte {
	size := 4
	for _, col := range entries.Columns {
		size += storedSize(col)
	}
	plain := binary.LittleEndian.AppendUint32(column.Scratch[byte](a, size)[:0], uint32(entries.Rows))
	for _, col := range entries.Columns {
		plain = appendColumn(a, plain, col)
	}
	return c.encoder.EncodeAll(plain, column.Scratch[byte](a, c.encoder.MaxEncodedSize(size))[:0])
}

// decode is the inverse of encode. The checkpoint has already verified the checksum, so a mismatch here means that the block
// was saved with other column types.
func (c *codec) decode(a *kernels.Arena, compressed []byte, types []arrow.DataType) (column.Batch, error) {
	// The size only chooses the buffer, which DecodeAll grows if need be. DecodeAll also reports a bad header.
	var header zstd.Header
	_ = header.Decode(compressed)
	buffer := column.Scratch[byte](a, int(min(header.FrameContentSize, 1<<24)))
	body, err := c.decoder.DecodeAll(compressed, buffer[:0])
	if err != nil {
		return column.Batch{}, fmt.Errorf("a block of state cannot be decompressed: %w", err)
	}
	r := &columnReader{arena: a, rest: body}
	count := r.take(4)
	if r.short {
		return column.Batch{}, errShortBlock
	}
	entries := column.Batch{Rows: int(binary.LittleEndian.Uint32(count))}
	for _, dt := range types {
		entries.Columns = append(entries.Columns, r.column(dt, entries.Rows))
		if r.short {
			return column.Batch{}, errShortBlock
		}
	}
	if len(r.rest) > 0 {
		return column.Batch{}, errors.New("a block of state has more columns than its operator")
	}
	return entries, nil
}
