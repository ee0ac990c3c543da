package files

import (
	"context"
	"encoding/binary"
	"io"
	"os"
	"sync"
	"sync/atomic"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"github.com/arrowstream/arrowstream/internal/io/format"
)

const (
	// A checksum is the sum of the hashes of a file's blocks, so that several goroutines can hash one file.
	blockBytes = 256 << 10
	// emptySum is the checksum of an empty file. Every checksum has this bit set, because zero means an unknown checksum.
	emptySum = 1
	// fullChecksumBytes is the size up to which a local file is hashed in full. The checksum of a larger file covers
	// only its first block, its last block and its modification time, since reading it twice would slow every query.
	fullChecksumBytes = 8 << 20
	// timeBits masks the bits of such a partial checksum that come from the modification time.
	timeBits = 1<<32 - 1
)

var blockBuffers = sync.Pool{New: func() any { return new([blockBytes]byte) }}

// hasPartialChecksum reports whether a file's checksum covers only its first and last blocks. That holds
// for all but the smallest remote files, since hashing them in full would double what a query downloads.
func (t *table) hasPartialChecksum(size int64) bool {
	return size > fullChecksumBytes || isRemote(t.folder.path) && size > 2*blockBytes
}

// checksum computes a file's checksum, on at most the given number of goroutines.
func (t *table) checksum(ctx context.Context, content io.ReaderAt, e entry, workers int) (uint64, error) {
	blocks := (e.Size + blockBytes - 1) / blockBytes
	if !t.hasPartialChecksum(e.Size) {
		return addBlocks(ctx, content, e.Size, blocks, 1, workers)
	}
	ends, err := addBlocks(ctx, content, e.Size, 2, blocks-1, workers)
	modified := xxh3.Hash(binary.LittleEndian.AppendUint64(nil, uint64(t.folder.modified(e))))
	return ends&^timeBits | modified&timeBits | emptySum, err
}

// modified returns a file's time in microseconds. A local one may have been written to since it was listed.
func (f *folder) modified(e entry) int64 {
	if !isRemote(f.path) {
		if info, err := os.Stat(f.store.Locate(string(e.Name))); err == nil {
			return info.ModTime().UnixMicro()
		}
	}
	return e.Modified
}

// addBlocks sums the hashes of the given number of blocks, which are step blocks apart.
func addBlocks(ctx context.Context, content io.ReaderAt, size, blocks, step int64, workers int) (uint64, error) {
	var next atomic.Int64
	var sum atomic.Uint64
	work := func() error {
		buffer := blockBuffers.Get().(*[blockBytes]byte)
		defer blockBuffers.Put(buffer)
		for i := next.Add(1) - 1; i < blocks && ctx.Err() == nil; i = next.Add(1) - 1 {
			// The last block overlaps the one before it, so that it is never short.
			offset := max(min(i*step*blockBytes, size-blockBytes), 0)
			block := buffer[:min(size, blockBytes)]
			if err := format.ReadAt(content, block, offset); err != nil {
				return err
			}
			sum.Add(xxh3.HashSeed(block, uint64(offset)))
		}
		return ctx.Err()
	}
	var group errgroup.Group
	for range min(int64(workers), blocks) - 1 {
		group.Go(work)
	}
	err := work()
	otherErr := group.Wait()
	if err == nil {
		err = otherErr
	}
	return sum.Load() | emptySum, err
}
