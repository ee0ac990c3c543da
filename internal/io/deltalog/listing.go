package deltalog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"time"

	"github.com/arrowstream/arrowstream/internal/io/objstore"
)

// A Listing is the content of the log's folder at one moment.
type Listing struct {
	Log
	entries []objstore.Entry
	// commits and checkpoints are in ascending order of version. A multi-part checkpoint is listed only if it is complete.
	commits     []commitFile
	checkpoints []checkpoint
	// isRecent means that the listing starts at the last checkpoint. Earliest, FirstFrom and Clean need a listing of the whole log.
	isRecent bool
	// relisted holds the commits that TimeOf has last listed.
	relisted []commitFile
}

type commitFile struct {
	version int64
	written time.Time
}

type checkpoint struct {
	version int64
	files   []objstore.Entry
}

// checkpointName matches what follows the version in a classic, a multi-part and a UUID-named checkpoint.
var checkpointName = regexp.MustCompile(`^\.checkpoint\.(?:parquet|\d{10}\.(\d{10})\.parquet|[0-9a-fA-F-]{36}\.(?:json|parquet))$`)

func cutVersion(name string) (version int64, rest string, ok bool) {
	const digits = 20
	if len(name) <= digits {
		return 0, "", false
	}
	number, err := strconv.ParseUint(name[:digits], 10, 63)
	return int64(number), name[digits:], err == nil
}

// List lists the whole log. The listing is empty if there is no table.
func (l Log) List(ctx context.Context) (*Listing, error) {
	entries, err := l.Store.List(ctx, folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, l.Unreadable("", "%w", err)
	}
	return l.listingOf(entries), nil
}

// ListRecent lists the log from the version that _last_checkpoint names, so that its cost does not grow with the table's age. That
// file is only a hint: if it is missing, is damaged or names no complete checkpoint, the whole log is listed.
func (l Log) ListRecent(ctx context.Context) (*Listing, error) {
	var last struct{ Version int64 }
	hint, err := objstore.Get(ctx, l.Store, folder+"/_last_checkpoint")
	if err == nil {
		err = json.Unmarshal(hint, &last)
	}
	var entries []objstore.Entry
	if err == nil {
		entries, err = objstore.ListAfter(ctx, l.Store, folder, fmt.Sprintf("%020d", last.Version))
	}
	if objstore.IsTransient(err) {
		return nil, l.Unreadable("", "%w", err)
	}
	listing := l.listingOf(entries)
	if err != nil || len(listing.checkpoints) == 0 {
		return l.List(ctx)
	}
	listing.isRecent = true
	return listing, nil
}

// loadFromWholeLog loads a version that a recent listing does not cover.
func (l *Listing) loadFromWholeLog(ctx context.Context, version int64, detail Detail) (*Snapshot, error) {
	whole, err := l.List(ctx)
	if err != nil {
		return nil, err
	}
	return whole.Load(ctx, version, detail)
}

func (l Log) listingOf(entries []objstore.Entry) *Listing {
	listing := &Listing{Log: l, entries: entries}
	parts := map[[2]int64][]objstore.Entry{}
	for _, e := range entries {
		version, rest, ok := cutVersion(e.Name)
		if ok && rest == ".json" {
			listing.commits = append(listing.commits, commitFile{version, e.Modified})
		} else if match := checkpointName.FindStringSubmatch(rest); match != nil && ok && e.Size > 0 {
			files := []objstore.Entry{e}
			if count, err := strconv.ParseInt(match[1], 10, 64); err == nil {
				key := [2]int64{version, count}
				parts[key] = append(parts[key], e)
				if int64(len(parts[key])) != count {
					continue
				}
				files = parts[key]
			}
			listing.checkpoints = append(listing.checkpoints, checkpoint{version, files})
		}
	}
	return listing
}

// Latest returns the newest version, or -1.
func (l *Listing) Latest() int64 {
	latest := int64(-1)
	if n := len(l.commits); n > 0 {
		latest = l.commits[n-1].version
	}
	if n := len(l.checkpoints); n > 0 {
		latest = max(latest, l.checkpoints[n-1].version)
	}
	return latest
}

// Earliest returns the oldest version that still has its commit.
func (l *Listing) Earliest() int64 {
	if len(l.commits) == 0 {
		return l.Latest() + 1
	}
	return l.commits[0].version
}

// FirstFrom returns the first version that was committed at or after a time, or the latest version plus one if there is none. A
// commit's time is its in-commit timestamp if the table has those, and otherwise its file's modification time.
func (l *Listing) FirstFrom(ctx context.Context, from time.Time, table *Metadata) (version int64, err error) {
	late := func(c commitFile) bool { return !c.written.Truncate(time.Millisecond).Before(from) }
	firstInCommit := len(l.commits) // the first commit that has an in-commit timestamp
	if table.hasInCommitTimestamps() {
		since, _ := strconv.ParseInt(table.Configuration[timestampsSinceVersion], 10, 64) // unset, it is 0
		firstInCommit = sort.Search(len(l.commits), func(i int) bool { return l.commits[i].version >= since })
	}
	first := firstInCommit + sort.Search(len(l.commits)-firstInCommit, func(i int) bool {
		c := l.commits[firstInCommit+i]
		commit, readErr := l.Read(ctx, c.version)
		err = errors.Join(err, readErr)
		if commit != nil && !commit.inCommitTime().IsZero() {
			c.written = commit.inCommitTime()
		}
		return late(c)
	})
	// File times are used only for the commits from before in-commit timestamps were enabled, since copying a table changes them.
	if earlier := slices.IndexFunc(l.commits[:firstInCommit], late); first == firstInCommit && earlier >= 0 {
		first = earlier
	}
	if first == len(l.commits) {
		return l.Latest() + 1, err
	}
	return l.commits[first].version, err
}

// Clean deletes the commits and checkpoints that only versions older than the table's retention need, oldest first.
func (l *Listing) Clean(ctx context.Context, table *Metadata) error {
	retention, err := table.duration("delta.logRetentionDuration", 30*24*time.Hour)
	if err != nil || table.Is("delta.enableExpiredLogCleanup", "false") {
		return err
	}
	expiry, expired, kept := time.Now().Add(-retention), int64(-1), int64(0)
	for i := 0; i < len(l.commits) && l.commits[i].written.Before(expiry); i++ {
		expired = l.commits[i].version
	}
	for _, c := range l.checkpoints {
		if c.version <= expired {
			kept = c.version
		}
	}
	for _, e := range l.entries {
		version, _, ok := cutVersion(e.Name)
		if abandoned := objstore.IsUpload(e.Name) && time.Since(e.Modified) > 24*time.Hour; abandoned || ok && version < kept {
			if err := l.Store.Delete(ctx, folder+"/"+e.Name); err != nil {
				return err
			}
		}
	}
	return nil
}
