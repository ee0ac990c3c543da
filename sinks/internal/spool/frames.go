package spool

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/klauspost/compress/s2"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
)

// A part is what one lane wrote: frames that are either inline in the receipt, or in a file of the given size.
type part struct {
	Frames []byte `json:"frames,omitempty"`
	File   string `json:"file,omitempty"`
	Size   int64  `json:"size,omitempty"`
}

// A frame is a version byte, the size and CRC-32C of a block, and the block, which is one chunk compressed with Snappy.
const (
	version    = 1
	headerSize = 1 + 4 + 4
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	errDamaged = errors.New("it is damaged")
)

func appendFrame(frames, chunk []byte) ([]byte, error) {
	maxSize := s2.MaxEncodedLen(len(chunk))
	if maxSize < 0 {
		return frames, fmt.Errorf("an Arrow batch takes %d bytes, and the limit is 4 GiB", len(chunk))
	}
	frames = slices.Grow(frames, headerSize+maxSize)
	frame := frames[len(frames) : len(frames)+headerSize+maxSize]
	block := s2.EncodeSnappy(frame[headerSize:], chunk)
	frame[0] = version
	binary.LittleEndian.PutUint32(frame[1:], uint32(len(block)))
	binary.LittleEndian.PutUint32(frame[5:], crc32.Checksum(block, castagnoli))
	return frames[:len(frames)+headerSize+len(block)], nil
}

// read lends each chunk to take, until take returns false.
func (p part) read(ctx context.Context, store objstore.Store, take func(chunk []byte) bool) (more bool, err error) {
	if p.File == "" {
		return readFrames(bytes.NewReader(p.Frames), int64(len(p.Frames)), take)
	}
	object, err := store.Open(ctx, p.File)
	if err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, object.Close()) }()
	if object.Size() != p.Size {
		return false, errDamaged
	}
	return readFrames(io.NewSectionReader(object, 0, p.Size), p.Size, take)
}

// readFrames verifies and decompresses the frames in the next left bytes, until take returns false.
func readFrames(from io.Reader, left int64, take func(chunk []byte) bool) (more bool, err error) {
	var header [headerSize]byte
	var block, chunk []byte
	for more = true; more && left > 0; more = take(chunk) {
		if _, err := io.ReadFull(from, header[:]); err != nil {
			return false, err
		}
		size := int64(binary.LittleEndian.Uint32(header[1:]))
		left -= headerSize + size
		if header[0] > version {
			return false, fault.CheckFormat("the spool", int(header[0]), version)
		} else if left < 0 || header[0] != version {
			return false, errDamaged
		}
		block = slices.Grow(block[:0], int(size))[:size]
		if _, err := io.ReadFull(from, block); err != nil {
			return false, err
		}
		if crc32.Checksum(block, castagnoli) != binary.LittleEndian.Uint32(header[5:]) {
			return false, errDamaged
		}
		if chunk, err = s2.Decode(chunk, block); err != nil {
			return false, errDamaged
		}
	}
	return more, nil
}
