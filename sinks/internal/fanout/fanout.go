// Package fanout writes a batch's rows to files: for each lane and partition one, or more if their size is limited.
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

// finishers is how many files are ended at a time, so that their syncs overlap.
const finishers = 8

// A Fanout serves all the batches of a run, and keeps its encoders, and so their buffers, between them.
type Fanout struct {
	Options
	lanes  int
	schema *arrow.Schema
	memory column.Pool

	mu   sync.Mutex
	idle []Encoder
}

// New returns a fanout to which so many goroutines write.
func New(options Options, lanes int) *Fanout {
	return &Fanout{Options: options, lanes: lanes, schema: options.Layout.Stored.Schema()}
}

// A File is one that a batch writes.
type File struct {
	// Number counts a lane's files in a batch, from 0.
	Lane, Number int
	// Folder is the partition's, and Values are its own.
	Folder string
	Values []*string
	// Name is the file's in the store.
	Name       string
	Rows, Size int64
	Summary    string
}

// A Batch takes the rows of one micro-batch. It ends with Finish or Abort.
type Batch struct {
	*Fanout
	// ctx lasts as long as the batch, as an upload's must.
	ctx   context.Context
	name  func(File) string
	lanes []*lane
}

// Begin starts a batch, whose files are given their names by a function.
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

// parts yields every lane's.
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

// Abort drops the files that are not complete. The others are the caller's to remove.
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
