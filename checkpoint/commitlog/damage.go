package commitlog

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
)

// A damage is the cause of the error for a file that is not as it was written.
type damage struct {
	name, why string
	// advised means that the error's hint already names a batch to roll back to.
	advised bool
}

const (
	whyMissing  = "it is missing"
	whyMisnamed = "it is not the record that its name says"
)

func (d *damage) Error() string { return d.why }

// Is lets a source tell that a note does not exist.
func (d *damage) Is(target error) bool { return target == fs.ErrNotExist && d.why == whyMissing }

func damaged(store objstore.Store, name, why string) error {
	return fault.At(fault.Position{File: store.Locate(name)},
		fault.Failed("CANNOT_LOAD_STATE_STORE", "this checkpoint file is damaged: %w", &damage{name: name, why: why}).
			WithHint("to see what is whole, run: arrowstream checkpoint verify %s", fault.ShellWord(store.Locate(""))))
}

func missing(store objstore.Store, name string) error { return damaged(store, name, whyMissing) }

// orMissing returns an error of a store, or the damage if that says the file does not exist.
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

// advise has the error for a damaged file offer the latest batch that is whole. That takes a reading of the whole checkpoint.
func advise(ctx context.Context, store objstore.Store, err error) error {
	d, isDamage := errors.AsType[*damage](err)
	if !isDamage || d.advised {
		return err
	}
	s, surveyErr := takeSurvey(ctx, store, true)
	shown, ok := fault.Copy(err)
	if surveyErr != nil || !ok {
		return err
	}
	d.advised = true
	return shown.WithHint("%s", s.remedy())
}

// remedy says what to do about the damage that a survey found.
func (s *survey) remedy() string {
	if s.QueryID == "" {
		return "restore a backup, or start again with " + fault.FreshStart
	}
	command := fmt.Sprintf("arrowstream checkpoint rollback %s --to", fault.ShellWord(s.store.Locate("")))
	if len(s.whole) == 0 {
		return fmt.Sprintf("no batch is whole; restore a backup, or read all input again, with: %s -1", command)
	}
	return fmt.Sprintf("restore a backup, or go back to the latest batch that is whole, with: %s %d", command, s.whole[len(s.whole)-1].Last)
}

// mostRereads bounds a reader's race with a query that trims what it is reading.
const mostRereads = 50

// reread repeats a read that misses a file, as long as each attempt misses another: a running query is then removing them.
func reread(read func() error) error {
	err := read()
	for range mostRereads {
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
