package commitlog

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/sources"
)

// Journal returns the journal of the source with the given name. All readings of the source share it.
func (l *Log) Journal(source string) sources.Journal {
	return journal{l, source, folderIn(journalsFolder, source)}
}

// A journal is a source's write-ahead log. An entry is created only if its name is free, so all runs agree on its content.
type journal struct {
	log            *Log
	source, folder string
}

func (j journal) Recover(ctx context.Context) (entries []sources.Entry, next int64, err error) {
	l := j.log
	entries, uploads, err := listJournal(ctx, l.store, j.folder)
	if err != nil {
		return nil, 0, unreadable(err)
	}
	next = j.planned()
	_, entries = cutEntries(entries, l.Last.entriesRead()[j.folder]-1)
	if len(entries) > 0 {
		latest := entries[len(entries)-1].Number
		next, err = max(next, latest+1), l.rewriteDurably(ctx, entryName(j.folder, latest))
	}
	// If this is still the latest run, any later run will find all the entries that this one found.
	if err := cmp.Or(err, l.checkEpoch(ctx)); err != nil {
		return nil, 0, l.failed(err)
	}
	return entries, next, l.failed(l.delete(ctx, uploads))
}

// planned returns the highest count of entries in any stored offset. Those entry numbers are never reused, even if the entries
// are lost.
func (j journal) planned() (entries int64) {
	offsets := j.log.Pending
	if offsets == nil && j.log.Last != nil {
		offsets = &j.log.Last.Offsets
	}
	if offsets == nil {
		return 0
	}
	for name, offset := range offsets.Sources {
		if name == j.source || strings.HasPrefix(name, j.source+"#") {
			entries = max(entries, offset.Entries)
		}
	}
	return entries
}

func (j journal) Append(ctx context.Context, number int64, write func(io.Writer) error) error {
	err := j.create(ctx, entryName(j.folder, number), write)
	if errors.Is(err, fs.ErrExist) {
		err = errEntryTaken{}
	} else if err != nil {
		return j.log.failed(err)
	}
	// If no later run has claimed the checkpoint by now, any that does will find this entry.
	return j.log.failed(cmp.Or(j.log.checkEpoch(ctx), err))
}

// errEntryTaken is a transient error: a restart recovers the entry, which was never acknowledged.
type errEntryTaken struct{}

func (errEntryTaken) Error() string   { return "a superseded run has added an entry to a journal" }
func (errEntryTaken) Temporary() bool { return true }

// create writes a new entry. It calls write twice, for the checksum and then for the content, since an entry may be too large
// to buffer.
func (j journal) create(ctx context.Context, name string, write func(io.Writer) error) error {
	sum := crc32.New(castagnoli)
	if err := write(sum); err != nil {
		return err
	}
	upload, err := j.log.store.Create(ctx, name)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(upload, 16<<10)
	_, _ = out.Write(firstLine(sum.Sum32())) // Flush reports a failure
	if err := cmp.Or(write(out), out.Flush()); err != nil {
		upload.Abort()
		return err
	}
	return upload.CommitNew()
}

func (j journal) Read(ctx context.Context, number int64) ([]byte, error) {
	return getChecked(ctx, j.log.store, entryName(j.folder, number))
}

func entryName(folder string, number int64) string { return fmt.Sprintf("%s/%012d", folder, number) }

func entryNames(folder string, entries []sources.Entry) (names []string) {
	for _, e := range entries {
		names = append(names, entryName(folder, e.Number))
	}
	return names
}

// cutEntries returns the entries before a number, and the rest.
func cutEntries(entries []sources.Entry, number int64) (before, rest []sources.Entry) {
	at, _ := slices.BinarySearchFunc(entries, number, func(e sources.Entry, number int64) int { return cmp.Compare(e.Number, number) })
	return entries[:at], entries[at:]
}

// entriesRead returns, for each journal's folder, how many entries every reading of its source has consumed. The commit may be nil.
func (c *Commit) entriesRead() map[string]int64 {
	if c == nil {
		return nil
	}
	read := map[string]int64{}
	for source, readings := range c.Readings {
		least := c.Sources[source].Entries
		for n := 2; n <= len(readings); n++ {
			least = min(least, c.Sources[fmt.Sprintf("%s#%d", source, n)].Entries)
		}
		read[folderIn(journalsFolder, source)] = least
	}
	return read
}

// listJournal returns a journal's entries in order, and its unfinished files.
func listJournal(ctx context.Context, store objstore.Store, folder string) (entries []sources.Entry, uploads []string, err error) {
	files, err := store.List(ctx, folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, nil
	}
	for _, file := range files {
		if number, err := strconv.ParseInt(file.Name, 10, 64); err == nil {
			entries = append(entries, sources.Entry{Number: number, Size: file.Size})
		} else if objstore.IsUpload(file.Name) {
			uploads = append(uploads, folder+"/"+file.Name)
		}
	}
	return entries, uploads, err
}

// journals has the entries of each journal, by its folder.
type journals map[string][]sources.Entry

func listJournals(ctx context.Context, store objstore.Store) (journals, error) {
	folders, err := store.List(ctx, journalsFolder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, unreadable(err)
	}
	all := journals{}
	for _, f := range folders {
		if f.Folder {
			folder := journalsFolder + "/" + f.Name
			if all[folder], _, err = listJournal(ctx, store, folder); err != nil {
				return nil, unreadable(err)
			}
		}
	}
	return all, nil
}

// neededAfter returns the entries that a restart from a commit, which may be nil, must find: the last that was read, and all
// after it. For a gap in the numbers, it includes the first missing entry.
func (all journals) neededAfter(last *Commit) (names []string) {
	read := last.entriesRead()
	for folder, entries := range all {
		_, entries = cutEntries(entries, read[folder]-1)
		for i, e := range entries {
			names = append(names, entryName(folder, e.Number))
			if i+1 < len(entries) && entries[i+1].Number > e.Number+1 {
				names = append(names, entryName(folder, e.Number+1))
			}
		}
	}
	for folder, count := range read {
		if count > 0 {
			names = append(names, entryName(folder, count-1))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
