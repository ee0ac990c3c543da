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
	// A checksum adds up the hashes of a file's blocks, so that several goroutines can share one file.
	blockBytes = 256 << 10
	// emptySum is the checksum of no blocks. None is zero, which stands for an unknown one.
	emptySum = 1
	// A local file of more than summedBytes is known by its ends and its time, since reading it twice would slow every query.
	summedBytes = 8 << 20
	// timeBits are those of such a checksum that come from the time.
	timeBits = 1<<32 - 1
)

var blockBuffers = sync.Pool{New: func() any { return new([blockBytes]byte) }}

// isKnownByEnds reports whether a file's checksum leaves out all but its first and last block.
// Nearly every remote file's does, since all of it would double what a query downloads.
func (t *table) isKnownByEnds(size int64) bool {
	return size > summedBytes || isRemote(t.folder.path) && size > 2*blockBytes
}

// checksum reads a file on up to so many goroutines.
func (t *table) checksum(ctx context.Context, content io.ReaderAt, e entry, workers int) (uint64, error) {
	blocks := (e.Size + blockBytes - 1) / blockBytes
	if !t.isKnownByEnds(e.Size) {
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

// addBlocks adds up the hashes of so many blocks, which are step blocks apart.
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
	if otherErr := group.Wait(); err == nil {
		err = otherErr
	}
	return sum.Load() | emptySum, err
}
