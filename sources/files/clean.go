package files

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/options"
	"github.com/arrowstream/arrowstream/internal/io/format"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/sources"
	"github.com/arrowstream/arrowstream/sources/internal/arrival"
)

const (
	// cleanableNote lists the files that have been read in full and not yet removed. No other file is ever removed.
	cleanableNote = "cleanable"
	// quietTime is how long a file must be unchanged before it is removed, on storage
	// that cannot tell whether it is being written.
	quietTime = time.Minute
	// cleaningPause is the time between attempts to remove a file that may still have a writer.
	cleaningPause = time.Second
)

// A cleaner implements the option cleanSource: it deletes or archives files once their batch is committed.
type cleaner struct {
	*rows
	// archive is nil if files are deleted without being archived.
	archive objstore.Store
	// warn is the request's original Warn function, which does not mark a file as flawed.
	warn func(error)
	// isStarted means that the note of an earlier run has been loaded or replaced.
	isStarted bool
	// committed is the last batch of files that was committed, or -1.
	committed int64
	// nextTry is when to retry the files that could not be removed yet.
	nextTry time.Time

	// mu guards the fields below, which splits also use.
	mu        sync.Mutex
	cleanable []cleanableFile
	// flawed holds the paths of the current batch's files that had content which did not become a row.
	flawed map[string]bool
}

// A cleanableFile may be removed once its batch is committed.
type cleanableFile struct {
	entry
	Batch int64 `json:"batch"`
}

func (s Source) cleaner(ctx context.Context, f *folder) (*cleaner, error) {
	mode, err := choice("cleanSource", s.CleanSource, "off", "delete", "archive")
	if err != nil || mode == "off" {
		return nil, err
	}
	c := &cleaner{committed: -1, flawed: map[string]bool{}}
	switch {
	case mode == "delete":
		return c, nil
	case s.SourceArchiveDir == "":
		return nil, options.Blame("cleanSource", invalid("there is no folder to archive files in").WithHint("add the option sourceArchiveDir"))
	}
	if c.archive, err = objstore.At(ctx, s.SourceArchiveDir); err != nil {
		return nil, options.Fault("sourceArchiveDir", err)
	}
	return c, f.checkOutside("sourceArchiveDir", s.SourceArchiveDir)
}

// attach intercepts the stream's reports of unreadable input, so that the only copy of such input is never
// deleted. That is not needed when files are archived, nor for malformed records when badRecordsPath keeps them.
func (c *cleaner) attach(r *rows) {
	c.rows, c.warn = r, r.request.Warn
	if c.archive != nil {
		return
	}
	r.request.Warn = c.marking(r.request.Warn)
	if r.BadRecordsPath == "" {
		r.request.Malformed = c.marking(r.request.Malformed)
	}
}

// marking wraps a report function so that it also marks the file that the error names as flawed.
func (c *cleaner) marking(next func(error)) func(error) {
	return func(cause error) {
		path := ""
		if placed, ok := errors.AsType[*fault.Error](cause); ok {
			path = placed.Position.File
		}
		c.mu.Lock()
		c.flawed[path] = true
		c.mu.Unlock()
		if next != nil {
			next(cause)
		}
	}
}

// begin starts a batch, clearing the marks of earlier ones.
func (c *cleaner) begin() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.isStarted = true
	clear(c.flawed)
}

// follow wraps a batch's splits so that the last one to finish records which files are cleanable. That happens
// before the batch is committed, so if the run is killed just after the commit, the next run removes the files.
func (c *cleaner) follow(ctx context.Context, h history, splits []sources.Split) ([]sources.Split, error) {
	if len(splits) == 0 {
		return nil, c.record(ctx, h)
	}
	var left atomic.Int64
	left.Store(int64(len(splits)))
	for i, split := range splits {
		splits[i] = func(ctx context.Context, emit format.Emit) error {
			if err := split(ctx, emit); err != nil || left.Add(-1) != 0 {
				return err
			}
			return c.record(ctx, h)
		}
	}
	return splits, nil
}

// record adds the batch's fully read files to the cleanable note, and warns of the others.
func (c *cleaner) record(ctx context.Context, h history) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cleanable = slices.DeleteFunc(c.cleanable, func(file cleanableFile) bool { return file.Batch >= h.last })
	// An error that names none of the batch's files could concern any of them.
	unplaced := maps.Clone(c.flawed)
	for _, e := range h.Batch {
		delete(unplaced, c.folder.file(e).Path)
	}
	for _, e := range h.Batch {
		path := c.folder.file(e).Path
		if !c.flawed[path] && len(unplaced) == 0 {
			c.cleanable = append(c.cleanable, cleanableFile{e, h.last})
			continue
		}
		kept := fault.Failed("", "cleanSource keeps the file, since it has the only copy of something that could not be read")
		kept = kept.WithHint("remove it yourself; or in future set badRecordsPath, or archive the files")
		c.warn(fault.At(fault.Position{File: path}, kept))
	}
	note, err := json.Marshal(c.cleanable)
	if err != nil {
		return err
	}
	return c.request.Notes.Put(ctx, cleanableNote, note)
}

// commit removes the files up to a batch. It only warns of a failure, as in Spark: a file that stays is not read again.
func (c *cleaner) commit(ctx context.Context, h history) {
	if h.last <= c.committed {
		return
	}
	c.committed = h.last
	if !c.isStarted {
		c.isStarted = true
		if err := c.takeOver(ctx, h); err != nil {
			c.warn(fmt.Errorf("cannot clean the source of the files that an earlier run has read: %w", err))
		}
	}
	c.sweep(ctx)
}

// takeOver finds the files that an earlier run committed but did not remove. It compares
// their digests and stamps, since a different file may have arrived under the same name.
func (c *cleaner) takeOver(ctx context.Context, h history) error {
	note, err := c.request.Notes.Get(ctx, cleanableNote)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var recorded []cleanableFile
	if err == nil {
		err = json.Unmarshal(note, &recorded)
	}
	if err != nil {
		return err
	}
	committed, err := h.seen(ctx, c.request.Notes, nil)
	if err != nil {
		return err
	}
	left := map[name]cleanableFile{}
	for _, file := range recorded {
		if taken, _ := committed.find(file.entry); file.Batch <= h.last && taken == digestOf(file.entry) {
			left[file.Name] = file
		}
	}
	present, err := c.folder.list(ctx, func(e entry) bool {
		file, isLeft := left[e.Name]
		return isLeft && file.Stamp == e.Stamp
	})
	for _, e := range present {
		c.cleanable = append(c.cleanable, left[e.Name])
	}
	return err
}

// retry sweeps again if cleaningPause has passed.
func (c *cleaner) retry(ctx context.Context) {
	if time.Now().After(c.nextTry) {
		c.sweep(ctx)
	}
}

// sweep removes the cleanable files of committed batches. It is never called while splits are running, so it takes no lock.
func (c *cleaner) sweep(ctx context.Context) {
	c.nextTry = time.Now().Add(cleaningPause)
	c.cleanable = slices.DeleteFunc(c.cleanable, func(file cleanableFile) bool {
		if file.Batch > c.committed {
			return false
		}
		if c.folder.spark != nil {
			c.warn(errors.New("cleanSource is ignored for a folder that Spark writes"))
			return true
		}
		if c.mayBeWritten(file.entry) {
			return false
		}
		if err := c.remove(ctx, file.entry); err != nil && !errors.Is(err, fs.ErrNotExist) {
			c.warn(fmt.Errorf("cannot clean %s from the source: %w", c.folder.file(file.entry).Path, err))
		}
		return true
	})
}

func (c *cleaner) mayBeWritten(e entry) bool {
	use := c.folder.use(e)
	return use == arrival.OpenForWriting || use == arrival.Unknown && time.Since(time.UnixMicro(e.Modified)) < quietTime
}

// remove archives and deletes a file, unless it has changed. Copying may take long, so the
// content is checked before the copy, and the size and writers are checked again after it.
func (c *cleaner) remove(ctx context.Context, e entry) error {
	changed := errors.New("it has changed since it was read")
	now, err := c.inspect(ctx, e, max(c.request.Workers, 1))
	switch {
	case err != nil || now.isGone:
		return err
	case now.isBusy || now.Size != e.Size || e.Sum != 0 && now.Sum != e.Sum:
		return changed
	}
	if c.archive != nil {
		err := c.folder.file(e).With(ctx, func(content io.ReaderAt) error { return c.copy(ctx, content, e) })
		if err != nil {
			return err
		}
	}
	isBusy := c.folder.use(e) == arrival.OpenForWriting
	size, err := c.folder.size(ctx, e.Name)
	if err != nil {
		return err
	}
	if isBusy || size != e.Size {
		return changed
	}
	return c.folder.store.Delete(ctx, string(e.Name))
}

// warnOfDuplicate warns of a file that was touched or delivered again after it was
// read. The file is kept, since it may have been meant as new input.
func (c *cleaner) warnOfDuplicate(e entry) {
	if slices.ContainsFunc(c.cleanable, func(file cleanableFile) bool { return file.Name == e.Name }) {
		return
	}
	known := fault.Failed("", "a file of this name and content has been read, so this one is neither read nor cleaned away")
	c.warn(fault.At(fault.Position{File: c.folder.file(e).Path}, known.WithHint("rename it to have it read again")))
}

// copy archives a file under its whole path, as Spark does.
func (c *cleaner) copy(ctx context.Context, file io.ReaderAt, e entry) error {
	parts := strings.Split(absolute(c.folder.file(e).Path), "/")
	if isRemote(c.folder.path) {
		parts = parts[2:] // Drop the scheme and the bucket.
	}
	parts = slices.DeleteFunc(parts, func(part string) bool { return part == "" || part == filepath.VolumeName(part) })
	upload, err := c.archive.Create(ctx, strings.Join(parts, "/"))
	if err != nil {
		return err
	}
	if _, err := io.Copy(upload, io.NewSectionReader(file, 0, e.Size)); err != nil {
		upload.Abort()
		return err
	}
	return upload.Commit()
}
