// Package fanout distributes a batch's rows over files: one for each lane and partition, or more if their size is limited.
//
// The caller chooses the format and the names. When Finish returns, every row is in a complete, durable file.
// Memory stays bounded however many partitions there are, since each lane keeps only a few files open.
package fanout

import (
	"context"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/errgroup"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
)

// finishers is the number of files that are finished concurrently, so that their syncs overlap.
const finishers = 8

// A Fanout serves all the batches of a run, and reuses encoders and their buffers between them.
type Fanout struct {
	Options
	lanes  int
	schema *arrow.Schema
	memory column.Pool

	mu   sync.Mutex
	idle []Encoder
}

// New returns a Fanout with the given number of lanes, each of which one goroutine writes to.
func New(options Options, lanes int) *Fanout {
	return &Fanout{Options: options, lanes: lanes, schema: options.Layout.Stored.Schema()}
}

// A File describes a file that a batch writes.
type File struct {
	// Number counts a lane's files in a batch, from 0.
	Lane, Number int
	// Folder is the partition's folder, and Values are the partition's values.
	Folder string
	Values []*string
	// Name is the file's name in the store.
	Name       string
	Rows, Size int64
	Summary    string
}

// A Batch takes the rows of one micro-batch. It ends with Finish or Abort.
type Batch struct {
	*Fanout
	// ctx lasts as long as the batch, which its uploads require.
	ctx   context.Context
	name  func(File) string
	lanes []*lane
}

// Begin starts a batch. name is called to name each of its files.
func (f *Fanout) Begin(ctx context.Context, name func(File) string) *Batch {
	return &Batch{Fanout: f, ctx: ctx, name: name, lanes: make([]*lane, f.lanes)}
}

// Write borrows rows. One goroutine at a time writes to a lane.
func (b *Batch) Write(index int, rows arrow.RecordBatch) error {
	if rows.NumRows() == 0 {
		return nil
	}
	if b.lanes[index] == nil {
		b.lanes[index] = &lane{Batch: b, index: index, arena: column.NewArena(&b.memory), splitter: b.Layout.NewSplitter()}
	}
	l := b.lanes[index]
	defer l.arena.Reset()
	return Failed(b.Store, l.splitter.Split(l.arena, column.BatchOf(rows), l.take))
}

// parts iterates over the parts of every lane.
func (b *Batch) parts(yield func(*lane, *part) bool) {
	for _, l := range b.lanes {
		for i := 0; l != nil && i < len(l.parts); i++ {
			if l.parts[i] != nil && !yield(l, l.parts[i]) {
				return
			}
		}
	}
}

// Finish makes the files durable, and returns them.
func (b *Batch) Finish() ([]File, error) {
	defer b.Abort()
	var group errgroup.Group
	group.SetLimit(finishers)
	for l, p := range b.parts {
		group.Go(func() (err error) {
			defer fault.Recover(&err)
			return l.finish(p)
		})
	}
	if err := group.Wait(); err != nil {
		return nil, Failed(b.Store, err)
	}
	return b.Written(), nil
}

// Abort drops the incomplete files. The caller must remove the complete ones.
func (b *Batch) Abort() {
	for _, p := range b.parts {
		if p.open != nil {
			p.open.upload.Abort()
			p.open = nil
		}
	}
}

// Written returns the files that are complete.
func (b *Batch) Written() (files []File) {
	for _, p := range b.parts {
		files = append(files, p.written...)
	}
	return files
}

// An openFile is being written.
type openFile struct {
	File
	encoder Encoder
	upload  objstore.Upload
}

func (f *openFile) Write(data []byte) (int, error) {
	f.Size += int64(len(data))
	return f.upload.Write(data)
}

func (f *Fanout) takeEncoder() (Encoder, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	last := len(f.idle) - 1
	if last < 0 {
		return f.NewEncoder()
	}
	encoder := f.idle[last]
	f.idle = f.idle[:last]
	return encoder, nil
}

func (f *Fanout) returnEncoder(encoder Encoder) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.idle = append(f.idle, encoder)
}
