package commitlog

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/arrowstream/arrowstream/internal/io/objstore"
)

const (
	logFolder      = "log"
	epochFolder    = "epochs"
	notesFolder    = "sources"
	journalsFolder = "journals"
)

// These are the kinds of file. A run writes one claim and one start record, and the other kinds as each batch needs them.
const (
	claimKind    = "claim"
	startKind    = "start"
	offsetsKind  = "offsets"
	stateKind    = "state"
	commitKind   = "commit"
	snapshotKind = "snapshot"
)

// An entry is a file that one run wrote.
type entry struct {
	batch, epoch int64
	kind         string
}

func (e entry) name() string {
	if e.kind == claimKind || e.kind == startKind {
		return fmt.Sprintf("%s/%06d.%s", epochFolder, e.epoch, e.kind)
	}
	return fmt.Sprintf("%s/%012d.%06d.%s", logFolder, e.batch, e.epoch, e.kind)
}

func parseEntry(name string) (entry, bool) {
	parts := strings.Split(name, ".")
	if len(parts) == 2 {
		parts = append([]string{"0"}, parts...)
	}
	if len(parts) != 3 {
		return entry{}, false
	}
	batch, batchErr := strconv.ParseInt(parts[0], 10, 64)
	epoch, epochErr := strconv.ParseInt(parts[1], 10, 64)
	return entry{batch, epoch, parts[2]}, batchErr == nil && epochErr == nil
}

// A listing is one folder of the checkpoint at one moment.
type listing struct {
	entries []entry
	// uploads are unfinished files, such as a run that was killed leaves.
	uploads []string
	// bytes is the size of the entries, by kind.
	bytes map[string]int64
}

// list lists a folder of the checkpoint. A missing folder counts as empty.
func list(ctx context.Context, store objstore.Store, folder string) (listing, error) {
	found, err := store.List(ctx, folder)
	if errors.Is(err, fs.ErrNotExist) {
		return listing{}, nil
	}
	l := listing{bytes: map[string]int64{}}
	for _, file := range found {
		if e, ok := parseEntry(file.Name); ok {
			l.entries = append(l.entries, e)
			l.bytes[e.kind] += file.Size
		} else if objstore.IsUpload(file.Name) {
			l.uploads = append(l.uploads, folder+"/"+file.Name)
		}
	}
	return l, err
}

// listAll lists the log before the epochs, so that the listing has the start record of every run whose files it has.
func listAll(ctx context.Context, store objstore.Store) (listing, error) {
	log, err := list(ctx, store, logFolder)
	if err != nil {
		return log, unreadable(err)
	}
	epochs, err := list(ctx, store, epochFolder)
	if err != nil {
		return log, unreadable(err)
	}
	return listing{slices.Concat(epochs.entries, log.entries), slices.Concat(epochs.uploads, log.uploads), log.bytes}, nil
}

// latestEpoch returns the greatest epoch that has an entry of any of the given kinds, or 0.
func (l listing) latestEpoch(kinds ...string) (latest int64) {
	for _, e := range l.entries {
		if slices.Contains(kinds, e.kind) {
			latest = max(latest, e.epoch)
		}
	}
	return latest
}

func (l listing) lastEpoch() int64 {
	return l.latestEpoch(claimKind, startKind, offsetsKind, stateKind, commitKind, snapshotKind)
}
