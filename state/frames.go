package state

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/klauspost/compress/huff0"
	"github.com/klauspost/compress/zstd"
)

// This file compresses a block as a series of zstd frames (RFC 8878), which any decoder reads as one.
// A search for matches is slow on noise and finds nothing, and most planes of numbers are noise or one
// byte over and over. So those get frames that are spelled here, without a search; see BenchmarkSave.

const (
	// framedPlane is the least length of a plane that repays a frame of its own.
	framedPlane = 4 << 10
	// mostFramed keeps a frame to one zstd block.
	mostFramed = 64 << 10
	// frameOverhead is more than a frame adds to its content.
	frameOverhead = 64

	// literalsOverhead is what a block adds to Huffman-coded bytes. With it, a block must still be smaller than its content.
	literalsOverhead = 6

	frameMagic = 0xFD2FB528
	// sizeMagic starts a frame that decoders skip, and that holds the size of all the others' content.
	sizeMagic = 0x184D2A50
	sizeFrame = 12
)

// The types of a zstd block.
const (
	rawBlock = iota
	repeatBlock
	compressedBlock
)

// A spelling is a block before compression.
type spelling struct {
	bytes []byte
	// planes are where the long byte planes lie, in order.
	planes []extent
}

type extent struct{ start, end int }

// compress appends the frames of a spelling.
func (c *codec) compress(out []byte, s *spelling) []byte {
	if len(s.planes) == 0 {
		return c.encoder.EncodeAll(s.bytes, out)
	}
	for _, word := range []uint32{sizeMagic, 4, uint32(len(s.bytes))} {
		out = binary.LittleEndian.AppendUint32(out, word)
	}
	huffman := c.huffmans.Get().(*huff0.Scratch)
	defer c.huffmans.Put(huffman)
	done := 0
	for _, plane := range s.planes {
		if done < plane.start {
			out = c.encoder.EncodeAll(s.bytes[done:plane.start], out)
		}
		for part := range slices.Chunk(s.bytes[plane.start:plane.end], mostFramed) {
			out = c.compressPlane(out, part, huffman)
		}
		done = plane.end
	}
	if done < len(s.bytes) {
		out = c.encoder.EncodeAll(s.bytes[done:], out)
	}
	return out
}

func (c *codec) compressPlane(out, plane []byte, huffman *huff0.Scratch) []byte {
	if bytes.Equal(plane[1:], plane[:len(plane)-1]) {
		return append(appendFrameHeader(out, len(plane), repeatBlock, len(plane)), plane[0])
	}
	if len(plane) < framedPlane {
		return c.encoder.EncodeAll(plane, out)
	}
	predictable, skewed := sample(plane)
	if predictable {
		return c.encoder.EncodeAll(plane, out)
	}
	if skewed {
		if coded, _, err := huff0.Compress4X(plane, huffman); err == nil && len(coded)+literalsOverhead < len(plane) {
			return appendLiterals(out, len(plane), coded)
		}
	}
	return append(appendFrameHeader(out, len(plane), rawBlock, len(plane)), plane...)
}

// sample tells whether most bytes of a plane take the same step as the last, as runs and
// counters do, and whether some values are common enough for a Huffman code to save an eighth.
func sample(plane []byte) (predictable, skewed bool) {
	const places, length = 8, 48
	var counts [256]int
	steady, equalPairs := 0, 0
	for place := range places {
		some := plane[place*(len(plane)/places):][:length+2]
		for i, b := range some[2:] {
			if b-some[i+1] == some[i+1]-some[i] {
				steady++
			}
			equalPairs += counts[b]
			counts[b]++
		}
	}
	const n = places * length
	return steady > n*2/3, equalPairs > n*(n-1)/2/128
}

// appendFrameHeader starts a frame of one block.
func appendFrameHeader(out []byte, contentSize, blockType, blockSize int) []byte {
	const singleSegmentOfFourByteSize, lastBlock = 0xA0, 1
	out = append(binary.LittleEndian.AppendUint32(out, frameMagic), singleSegmentOfFourByteSize)
	out = binary.LittleEndian.AppendUint32(out, uint32(contentSize))
	return binary.LittleEndian.AppendUint32(out, uint32(lastBlock|blockType<<1|blockSize<<3))[:len(out)+3]
}

// appendLiterals adds a frame of Huffman-coded literals, and no matches.
func appendLiterals(out []byte, size int, coded []byte) []byte {
	const fourStreamsOfLongSizes, headerBytes, noSequences = 0b1110, literalsOverhead - 1, 0
	out = appendFrameHeader(out, size, compressedBlock, len(coded)+literalsOverhead)
	out = binary.LittleEndian.AppendUint64(out, fourStreamsOfLongSizes|uint64(size)<<4|uint64(len(coded))<<22)[:len(out)+headerBytes]
	return append(append(out, coded...), noSequences)
}

// contentSize returns how large frames say that they are when decompressed.
func contentSize(frames []byte) (uint64, error) {
	if len(frames) >= sizeFrame && binary.LittleEndian.Uint32(frames) == sizeMagic {
		return uint64(binary.LittleEndian.Uint32(frames[8:])), nil
	}
	var header zstd.Header
	err := header.Decode(frames)
	return header.FrameContentSize, err
}
