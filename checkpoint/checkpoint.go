// Package checkpoint inspects, verifies, backs up, restores and rolls back the checkpoints of queries, as `arrowstream
// checkpoint` does. None of these needs the query's definition, and the query may be running meanwhile.
//
// A checkpoint records how far a query has come, and its state at that point. If two runs use one checkpoint, only the later
// run can publish output. docs/checkpoints.md has the guarantees, and docs/format.md the format.
package checkpoint

import (
	"context"
	"path"

	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/stores"
)

// ErrFenced is the cause of the error with which a query stops once a later run, a
// rollback or a restore has taken over its checkpoint.
var ErrFenced = commitlog.ErrFenced

// Options say how to reach a checkpoint. The zero value works.
type Options struct {
	// Stores serve remote addresses, such as s3://. Without any, every address is a local path.
	Stores []stores.Driver
}

// A Checkpoint is a folder that holds a checkpoint, or will hold one. It is safe for concurrent use.
type Checkpoint struct{ store objstore.Store }

// At returns the checkpoint at an address. It reads and creates nothing.
func At(ctx context.Context, address string, options Options) (*Checkpoint, error) {
	store, err := objstore.At(objstore.WithDrivers(ctx, options.Stores...), address)
	if err != nil {
		return nil, err
	}
	return &Checkpoint{store}, nil
}

// String returns the address.
func (c *Checkpoint) String() string { return c.store.Locate("") }

// Flows returns the addresses of the checkpoints that a pipeline's streaming tables keep below the folder. The other methods
// ignore those. Only reports whether the folder holds nothing else.
func (c *Checkpoint) Flows(ctx context.Context) (addresses []string, only bool) {
	folders := func(in string) (names []string) {
		entries, _ := c.store.List(ctx, in) // the other methods report a folder that cannot be read
		for _, entry := range entries {
			if entry.Folder {
				names = append(names, path.Join(in, entry.Name))
			}
		}
		return names
	}
	for _, table := range folders("tables") {
		for _, flow := range folders(table) {
			addresses = append(addresses, c.store.Locate(flow))
		}
	}
	return addresses, addresses != nil && len(folders("")) == 1
}

// Inspect reads the commits, and checks that the files they refer to exist. Damage is listed in the report and is not returned
// as an error.
func (c *Checkpoint) Inspect(ctx context.Context) (*Report, error) {
	return newReport(commitlog.Inspect(ctx, c.store))
}

// Verify is like Inspect, but also checks the version and the checksums of those files.
func (c *Checkpoint) Verify(ctx context.Context) (*Report, error) {
	return newReport(commitlog.Verify(ctx, c.store))
}

// Backup copies the last batch, and every file that it depends on, to an empty folder. It returns the batch's number, or -1 if
// there is none.
func (c *Checkpoint) Backup(ctx context.Context, to *Checkpoint) (batch int64, err error) {
	return commitlog.Backup(ctx, c.store, to.store)
}

// Restore makes c a copy of a backup, and returns its last batch or -1. It stops a query that is running
// on c, and refuses to replace another query's batches. The next run writes the output of later batches again.
func (c *Checkpoint) Restore(ctx context.Context, from *Checkpoint) (batch int64, err error) {
	return commitlog.Restore(ctx, from.store, c.store)
}

// Rollback makes a batch the last one, or goes back to the start if batch is -1. It returns the previous last batch, as far as
// the files show it. It stops a running query, and permanently removes later batches and damaged files. The next run writes
// the output of the later batches again.
func (c *Checkpoint) Rollback(ctx context.Context, batch int64) (was int64, err error) {
	return commitlog.Rollback(ctx, c.store, batch)
}
