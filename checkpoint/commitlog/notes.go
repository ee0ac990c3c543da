package commitlog

import (
	"context"
	"errors"
	"slices"

	"github.com/arrowstream/arrowstream/internal/base/secret"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/sources"
)

// Notes returns the storage in which the named source keeps its own small files.
func (l *Log) Notes(source string) sources.Notes { return notes{l, l.notesOf(source)} }

// ReadNotes returns a source's notes in a checkpoint that need not be open, or even exist. They cannot be changed.
func ReadNotes(store objstore.Store, source string) sources.Notes {
	return readOnly{notes{&Log{store: store}, folderOfNotes(source)}}
}

type readOnly struct{ notes }

func (readOnly) Put(context.Context, string, []byte) error { return errors.ErrUnsupported }
func (readOnly) Delete(context.Context, string) error      { return errors.ErrUnsupported }

func folderOfNotes(source string) string { return folderIn(notesFolder, source) + "/" }

func folderIn(parent, source string) string {
	// The name is hashed, since it may contain a path or any other characters.
	return parent + "/" + secret.Digest(source)
}

// notes returns the files that the sources need to resume from these offsets.
func (o *Offsets) notes() (names []string) {
	for source, offset := range o.Sources {
		for _, name := range offset.Notes {
			names = append(names, o.notesOf(source)+name)
		}
	}
	return names
}

// neededNotes returns the notes that a restart reads.
func (l *Log) neededNotes() (names []string) {
	if l.Last != nil {
		names = l.Last.notes()
	}
	if l.Pending != nil {
		names = append(names, l.Pending.notes()...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

type notes struct {
	log    *Log
	folder string
}

func (n notes) Put(ctx context.Context, name string, data []byte) error {
	if err := n.log.checkEpoch(ctx); err != nil {
		return err
	}
	return objstore.Put(ctx, n.log.store, n.folder+name, withChecksum(data))
}

func (n notes) Get(ctx context.Context, name string) ([]byte, error) {
	return getChecked(ctx, n.log.store, n.folder+name)
}

func (n notes) Delete(ctx context.Context, name string) error {
	if err := n.log.checkEpoch(ctx); err != nil {
		return err
	}
	return n.log.store.Delete(ctx, n.folder+name)
}
