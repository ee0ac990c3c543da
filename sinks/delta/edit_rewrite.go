package delta

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/parallel"
	"github.com/arrowstream/arrowstream/internal/io/deltalog"
	"github.com/arrowstream/arrowstream/sinks/internal/fanout"
)

// This file ends an edit: it takes the removed rows out of their files.

// A remainder is what is left of a file that has lost rows. If nothing is, it has neither copies nor a bitmap.
type remainder struct {
	// copies are new files with the remaining rows.
	copies []fanout.File
	// deleted is the file's new deletion vector, and storedRows is how many rows it stores.
	deleted    *roaring.Bitmap
	storedRows int64
}

// finish completes the edit's files, and returns the actions that add and remove them.
// fedRows means that the change feed, if there is one, has been given new rows. It must then be given all the removed ones too.
func (e *edit) finish(ctx context.Context, fedRows bool) (actions []deltalog.Action, err error) {
	changed := e.changed()
	if len(changed) > 0 {
		if err := e.tx.checkRemovable(); err != nil {
			return nil, err
		}
	}
	// Readers of the change feed take a file that is removed for its deleted rows, so dropping whole files needs no reading at all.
	remainders := make([]remainder, len(changed))
	if fedRows && e.feed != nil || slices.ContainsFunc(changed, (*scannedFile).mustBeRead) {
		scanner := e.tx.table.log.NewScanner(e.fitting.definition(), e.wholeScan())
		err := inParallel(ctx, e.options.Workers, len(changed), func(ctx context.Context, lane, i int) (err error) {
			remainders[i], err = e.rewrite(ctx, lane, scanner, changed[i])
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	vectors, err := e.writeVectors(ctx, remainders)
	if err != nil {
		return nil, err
	}
	added, err := e.added.Finish()
	if err != nil {
		return nil, err
	}
	for i, file := range changed {
		actions = append(actions, file.Removal(true))
		added = append(added, remainders[i].copies...)
		if remainders[i].deleted != nil {
			actions = append(actions, file.WithDeletions(vectors[0], remainders[i].storedRows))
			vectors = vectors[1:]
		}
	}
	for _, file := range added {
		actions = append(actions, deltalog.Action{Add: e.files.addition(file)})
	}
	changes, err := e.feed.finish()
	return append(actions, changes...), err
}

// changed returns the files that have lost rows.
func (e *edit) changed() []*scannedFile {
	return slices.DeleteFunc(slices.Clone(e.scanned), func(f *scannedFile) bool { return f.deleted.IsEmpty() && f.updated.IsEmpty() })
}

// mustBeRead is false if the log shows that the edit deletes every row that the file stores.
func (f *scannedFile) mustBeRead() bool {
	rows := f.Statistics().Records
	return rows == nil || *rows != int64(f.deleted.GetCardinality())
}

// rewrite returns what is left of a file, and writes its removed rows to the change feed.
func (e *edit) rewrite(ctx context.Context, lane int, scanner *deltalog.Scanner, file *scannedFile) (left remainder, err error) {
	stored, err := scanner.OpenStored(ctx, file.Add)
	if err != nil {
		return left, err
	}
	removed := roaring.Or(&file.deleted, &file.updated)
	gone := roaring.Or(removed, stored.Deleted)
	var copies *fanout.Batch
	switch {
	case int64(gone.GetCardinality()) == stored.Rows:
	case e.tx.snapshot.WritesDeletionVectors():
		left = remainder{deleted: gone, storedRows: stored.Rows}
	default:
		// Each file is copied to one of its own, which keeps its statistics as narrow as they were.
		copies = e.files.begin(e.ctx, "")
		defer func() {
			copies.Abort()
			e.noteWritten(copies.Written()...)
		}()
	}
	schema := e.wholeScan().Table.Schema()
	for _, group := range stored.Groups {
		feeds := e.feed != nil && removed.IntersectsWithInterval(uint64(group.First), uint64(group.First+group.Rows))
		if copies == nil && !feeds {
			continue
		}
		err := group.Each(ctx, func(a *column.Arena, rows column.Batch, first uint32) error {
			if feeds {
				if err := e.feed.write(lane, deltalog.Only(a, rows, first, &file.deleted), deletion); err != nil {
					return err
				}
				if err := e.feed.write(lane, deltalog.Only(a, rows, first, &file.updated), updatePreimage); err != nil {
					return err
				}
			}
			if copies == nil {
				return nil
			}
			return copies.Write(0, column.Record(a, schema, deltalog.Without(a, rows, first, gone)))
		})
		if err != nil {
			return left, err
		}
	}
	if copies != nil {
		left.copies, err = copies.Finish()
	}
	return left, err
}

func (e *edit) noteWritten(files ...fanout.File) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.written = append(e.written, files...)
}

// writeVectors stores the deletion vectors of the remainders that have one, and returns them in order.
func (e *edit) writeVectors(ctx context.Context, remainders []remainder) ([]*deltalog.DeletionVector, error) {
	var bitmaps []*roaring.Bitmap
	for _, left := range remainders {
		if left.deleted != nil {
			bitmaps = append(bitmaps, left.deleted)
		}
	}
	if bitmaps == nil {
		return nil, nil
	}
	log := e.tx.table.log
	vectors, name, err := log.WriteVectors(ctx, bitmaps)
	if err == nil {
		e.noteWritten(fanout.File{Name: name})
	}
	return vectors, fanout.Failed(log.Store, err)
}

// inParallel calls do for each of some tasks, on at most the given number of goroutines. Each goroutine has a lane of its own.
func inParallel(ctx context.Context, lanes, tasks int, do func(ctx context.Context, lane, task int) error) error {
	var taken atomic.Int64
	return parallel.Each(ctx, min(lanes, tasks), func(ctx context.Context, lane int) error {
		for task := int(taken.Add(1)) - 1; task < tasks; task = int(taken.Add(1)) - 1 {
			if err := do(ctx, lane, task); err != nil {
				return err
			}
		}
		return nil
	})
}
