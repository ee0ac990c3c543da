package commitlog

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
)

// A damage is the cause of the error for a file that is missing or corrupt.
type damage struct {
	name, why string
	// hasRollbackHint means that the error's hint already names a batch to roll back to.
	hasRollbackHint bool
}

const (
	whyMissing  = "it is missing"
	whyMisnamed = "it is not the record that its name says"
)

func (d *damage) Error() string { return d.why }

// Is matches fs.ErrNotExist for a missing file, so that a source can tell that a note does not exist.
func (d *damage) Is(target error) bool { return target == fs.ErrNotExist && d.why == whyMissing }

func damaged(store objstore.Store, name, why string) error {
	return fault.At(fault.Position{File: store.Locate(name)},
		fault.Failed("CANNOT_LOAD_STATE_STORE", "this checkpoint file is damaged: %w", &damage{name: name, why: why}).
			WithHint("to see what is whole, run: arrowstream checkpoint verify %s", fault.ShellWord(store.Locate(""))))
}

func missing(store objstore.Store, name string) error { return damaged(store, name, whyMissing) }

// orMissing turns a store's "does not exist" error into damage, and returns any other error as it is.
func orMissing(store objstore.Store, name string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return missing(store, name)
	}
	return err
}

func isMissing(err error) bool {
	d, ok := errors.AsType[*damage](err)
	return ok && d.why == whyMissing
}

func tooNew(store objstore.Store, name string, version int) error {
	return fault.At(fault.Position{File: store.Locate(name)}, fault.CheckFormat("the checkpoint", version, Version))
}

// withRollbackHint gives the error for a damaged file a hint that names the latest restorable batch. Finding that batch reads
// the whole checkpoint.
func withRollbackHint(ctx context.Context, store objstore.Store, err error) error {
	d, isDamage := errors.AsType[*damage](err)
	if !isDamage || d.hasRollbackHint {
		return err
	}
	s, auditErr := runAudit(ctx, store, true)
	shown, ok := fault.Copy(err)
	if auditErr != nil || !ok {
		return err
	}
	d.hasRollbackHint = true
	return shown.WithHint("%s", s.remedy())
}

// remedy says what to do about the damage that an audit found.
func (s *audit) remedy() string {
	if s.QueryID == "" {
		return "restore a backup, or start again with " + fault.FreshStart
	}
	command := fmt.Sprintf("arrowstream checkpoint rollback %s --to", fault.ShellWord(s.store.Locate("")))
	if len(s.restorable) == 0 {
		return fmt.Sprintf("no batch is whole; restore a backup, or read all input again, with: %s -1", command)
	}
	latest := s.restorable[len(s.restorable)-1].Last
	return fmt.Sprintf("restore a backup, or go back to the latest batch that is whole, with: %s %d", command, latest)
}

// maxRereads limits the retries of a reader that races with a query that is trimming the checkpoint.
const maxRereads = 50

// retryWhileTrimmed repeats a read that finds a file missing, as long as each attempt misses a different file. That means that
// a running query is trimming them.
func retryWhileTrimmed(read func() error) error {
	err := read()
	for range maxRereads {
		if !isMissing(err) {
			break
		}
		before := err.Error()
		if err = read(); err != nil && err.Error() == before {
			break
		}
	}
	return err
}
