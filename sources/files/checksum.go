package files

import (
	"context"
	"io"
	"sync"
	"sync/atomic"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"github.com/arrowstream/arrowstream/internal/format"
)

const (
	// A checksum adds up the hashes of a file's blocks, so that several goroutines can share one file.
	blockBytes = 256 << 10
	// emptySum is the checksum of no blocks. None is zero, which stands for an unknown one.
	emptySum = 1
	// A Parquet file of more than wholeParquetBytes is known by its ends: its footer has the size and the range of every column chunk.
	wholeParquetBytes = 8 << 20
)

var blockBuffers = sync.Pool{New: func() any { return new([blockBytes]byte) }}

// checksum reads the first size bytes of a file, on up to so many goroutines. Of a remote file
// it reads only the first and the last block, since all would double what a query downloads.
func (t *table) checksum(ctx context.Context, content io.ReaderAt, size int64, workers int) (uint64, error) {
	blocks, step := (size+blockBytes-1)/blockBytes, int64(1)
	onlyEnds := isRemote(t.folder.path) || t.Format == Parquet && size > wholeParquetBytes
	if onlyEnds && blocks > 2 {
		blocks, step = 2, blocks-1
	}
	var next atomic.Int64
	var sum atomic.Uint64
	addBlocks := func() error {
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
		group.Go(addBlocks)
	}
	err := addBlocks()
	if otherErr := group.Wait(); err == nil {
		err = otherErr
	}
	return sum.Load() | emptySum, err
}
