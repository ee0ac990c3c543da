package delta

import (
	"cmp"
	"context"
	"math"
	"strconv"
	"strings"

	"github.com/arrowstream/arrowstream/internal/io/deltalog"
	"github.com/arrowstream/arrowstream/progress"
	"github.com/arrowstream/arrowstream/sources"
	"github.com/arrowstream/arrowstream/sources/internal/arrival"
)

const defaultFiles = 1000

// A stream reads the files that successive versions add. Its first offset stores
// the starting position in Memo, so that the first micro-batch can be replayed.
type stream struct {
	*table
	scanner  scanner
	backlog  *backlog
	maxFiles int
	// last is the version at which a bounded stream ends.
	last  int64
	watch *arrival.Folders
}

func newStream(t *table) (*stream, error) {
	s := &stream{table: t, scanner: t.newScanner(t.snapshot), maxFiles: t.MaxFilesPerTrigger, last: math.MaxInt64}
	if t.request.Bounded {
		s.last = t.snapshot.Version
	}
	if t.request.Unlimited {
		s.maxFiles, s.maxBytes = 0, 0
	} else if s.maxFiles == 0 && s.maxBytes == 0 && !t.request.Watermarked {
		s.maxFiles = defaultFiles
	}
	return s, t.checkColumns(t.snapshot, t.ownColumns())
}

// start returns the position at which a new stream begins.
func (s *stream) start(ctx context.Context) (position, error) {
	latest := position{Table: s.snapshot.Metadata.ID, Version: s.snapshot.Version, Index: -1, Whole: true}
	switch {
	case strings.EqualFold(s.StartingVersion, "latest"):
		return latest.startOf(latest.Version + 1), nil
	case s.StartingVersion != "":
		version, err := s.startingVersion(latest.Version + 1)
		return latest.startOf(version), err
	case !s.StartingTimestamp.IsZero():
		version, err := s.firstSince(ctx)
		return latest.startOf(version), err
	}
	return latest, nil
}

func (s *stream) Next(ctx context.Context, from sources.Offset) (to sources.Offset, err error) {
	var at position
	if from.Position != nil {
		at, err = parsePosition(from, from.Position)
	} else if at, err = s.start(ctx); err == nil {
		to.Memo = at.encode()
	}
	if err == nil {
		err = s.seek(ctx, at)
	}
	if err != nil {
		return from, err
	}
	// The rows before a version that cannot be read are delivered first.
	if err := s.backlog.extend(ctx, s.last); err != nil && s.backlog.end == at {
		return from, err
	}
	end, size := s.backlog.end, int64(0)
	for i, f := range s.backlog.files {
		isFull := s.maxFiles > 0 && i >= s.maxFiles || s.maxBytes > 0 && size >= s.maxBytes
		if i > 0 && isFull && s.mayEndAt(s.backlog.files[i-1].after) {
			end = s.backlog.files[i-1].after
			break
		}
		size += f.Size
	}
	if end == at && from.Position != nil {
		return from, nil
	}
	to.Position = end.encode()
	return to, nil
}

// mayEndAt reports whether a micro-batch may end at a position. The changes of a version are
// never divided, so that a row's old and new values arrive together.
func (s *stream) mayEndAt(at position) bool { return !s.ReadChangeFeed || at.Whole || at.Index < 0 }

// seek makes the backlog start at a position.
func (s *stream) seek(ctx context.Context, at position) (err error) {
	if at.Table != s.snapshot.Metadata.ID {
		return s.errReplaced()
	}
	if !s.mayEndAt(at) {
		return s.Unreadable("", "the query has read a part of version %d without readChangeFeed", at.Version).
			WithHint("let it finish that version first, or start the query with a new checkpoint")
	}
	if b := s.backlog; b != nil && b.start.compare(at) <= 0 && at.compare(b.end) <= 0 {
		b.dropTo(at)
		return nil
	}
	s.backlog, err = newBacklog(ctx, s.table, at)
	return err
}

func (s *stream) Splits(ctx context.Context, from, to sources.Offset) ([]sources.Split, error) {
	if from.Position == nil {
		from.Position = to.Memo
	}
	start, err := parsePosition(from, from.Position)
	if err != nil {
		return nil, err
	}
	end, err := parsePosition(to, to.Position)
	if err == nil {
		err = s.seek(ctx, start)
	}
	if err != nil {
		return nil, err
	}
	if s.backlog.end.compare(end) < 0 {
		// The batch is being replayed, so the log has not been read this far.
		err := s.backlog.extend(ctx, end.Version)
		if s.backlog.end.compare(end) < 0 {
			return nil, cmp.Or[error](err, s.Missing(s.backlog.end.Version))
		}
	}
	var files []deltalog.FileChange
	for _, f := range s.backlog.files[:s.backlog.countTo(end)] {
		files = append(files, f.FileChange)
	}
	return s.splitsOf(ctx, s.scanner, files)
}

// Report returns the backlog, with the metric names that Delta Lake uses.
func (s *stream) Report(end sources.Offset) sources.Status {
	at, err := parsePosition(end, end.Position)
	if err != nil || s.backlog == nil {
		return sources.Status{}
	}
	taken := s.backlog.countTo(at)
	size := s.backlog.size - sizeOf(s.backlog.files[:taken])
	backlog := &progress.Backlog{Waiting: taken < len(s.backlog.files), Bytes: size}
	return sources.Status{Latest: s.backlog.end.encode(), Backlog: backlog, Metrics: map[string]string{
		"numFilesOutstanding": strconv.Itoa(len(s.backlog.files) - taken), "numBytesOutstanding": strconv.FormatInt(size, 10),
	}}
}

func (s *stream) Ration(bytes int64) {
	if s.MaxFilesPerTrigger == 0 && s.MaxBytesPerTrigger == 0 {
		s.maxBytes = bytes
	}
}

func (s *stream) Arrivals() <-chan struct{} {
	if log := s.Folder(); !strings.Contains(log, "://") {
		s.watch = arrival.WatchFolders()
		s.watch.Add(log)
	}
	return s.watch.Signal()
}

func (*stream) Commit(context.Context, sources.Offset) error { return nil }
func (s *stream) Close() error                               { return s.watch.Close() }
