package sources

import (
	"context"
	"io"

	"github.com/arrowstream/arrowstream/internal/base/shared"
)

// Notes is a folder in the query's checkpoint, for what does not fit in an offset.
type Notes interface {
	// Put stores data durably and whole, in place of any note of that name.
	Put(ctx context.Context, name string, data []byte) error
	// Get returns a note, or an error that matches fs.ErrNotExist.
	Get(ctx context.Context, name string) ([]byte, error)
	Delete(ctx context.Context, name string) error
}

// NotesOf gives Describe access to the notes that earlier runs of the query stored,
// such as an inferred schema. It returns nil if the query has no checkpoint.
func NotesOf(ctx context.Context, source string) Notes {
	if notesOf := shared.From(ctx).NotesOf; notesOf != nil {
		return notesOf(source)
	}
	return nil
}

// A Journal is a write-ahead log in the query's checkpoint, for rows that the source cannot replay.
// Its entries are numbered from 0 and never change. The checkpoint verifies them and backs them up. It
// removes the entries that precede the oldest retained batch, but always keeps the latest entry.
type Journal interface {
	// Recover returns, in order, the entries from the last committed one on, and the number for
	// the next. An entry that is lost leaves a gap. A run calls it once, before any Append.
	Recover(ctx context.Context) (entries []Entry, next int64, err error)
	// Append stores the next entry. If it succeeds, the entry is durable and every later run
	// recovers it. If it fails, the entry may exist or not, and the run must append no more.
	// It may call write more than once, and that must give the same bytes each time.
	Append(ctx context.Context, number int64, write func(io.Writer) error) error
	// Read returns an entry, or an error that matches fs.ErrNotExist. Any goroutine may call it.
	Read(ctx context.Context, number int64) ([]byte, error)
}

// An Entry gives the number of a Journal entry and its size in bytes.
type Entry struct{ Number, Size int64 }
