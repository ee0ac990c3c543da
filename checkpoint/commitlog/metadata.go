package commitlog

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/state"
)

const (
	metadataName = "metadata"
	// metadataCopyName is a copy of the metadata inside the log folder. It distinguishes a log that was removed from one that
	// is still empty.
	metadataCopyName = logFolder + "/" + metadataName
	// unfinishedName is the name of the metadata until a backup or a restore has copied everything else.
	unfinishedName = "unfinished"
)

// metadata is fixed when a checkpoint is created.
type metadata struct {
	QueryID   string `json:"id"`
	KeyGroups int    `json:"keyGroups"`
	Hash      string `json:"hash"`
}

func newMetadata(queryID string) metadata {
	return metadata{QueryID: queryID, KeyGroups: state.KeyGroups, Hash: kernels.HashName}
}

var errUnfinishedCopy = errors.New("a backup or a restore to this folder was cut short, or is still going on")

// checkFolder refuses a folder that has another use, such as the query's input. Used reports whether a run has opened it before.
func checkFolder(ctx context.Context, store objstore.Store) (used bool, err error) {
	entries, err := store.List(ctx, "")
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, unreadable(err)
	}
	has := func(name string) bool {
		return slices.ContainsFunc(entries, func(e objstore.Entry) bool { return e.Name == name })
	}
	at := fault.Position{File: store.Locate("")}
	switch {
	case has(unfinishedName) && !has(metadataName):
		return false, fault.At(at, fault.Failed("", "%w", errUnfinishedCopy).
			WithHint("run the restore again, or make the backup again in a new folder"))
	case has("offsets") && has(metadataName) && !has(epochFolder):
		return false, fault.Invalid(at, "", "this is a checkpoint of Spark's, which has another format").WithHint("give the query a new folder")
	case has("group") && has("tasks"):
		return false, fault.Invalid(at, "", "this is the checkpoint of a group").
			WithHint("run the pipeline with --group; each task's own checkpoint is a folder under tasks")
	case has(metadataName) || has(epochFolder):
		return true, nil
	}
	for _, e := range entries {
		if !e.Folder && !strings.HasPrefix(e.Name, ".") {
			return false, fault.Invalid(at, "", "this is not a checkpoint, and holds other files, such as %s", e.Name).
				WithHint("give the checkpoint a folder of its own")
		}
	}
	return has(logFolder) && objstore.Probe(ctx, store, metadataCopyName) == nil, nil
}

// identify reads the metadata. If the checkpoint is new, it writes the metadata first.
func (l *Log) identify(ctx context.Context, queryID string) error {
	if l.lineage != nil {
		return l.readIdentity(ctx)
	}
	if err := putRecord(ctx, l.store, metadataName, newMetadata(queryID)); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if err := l.readMetadata(ctx, metadataName); err != nil {
		return err
	}
	return l.writeMetadata(ctx, metadataCopyName)
}

// readIdentity reads the metadata, and also its copy if a run has started.
func (l *Log) readIdentity(ctx context.Context) error {
	if l.lineage != nil {
		if err := l.readMetadata(ctx, metadataCopyName); err != nil {
			return err
		}
	}
	return l.readMetadata(ctx, metadataName)
}

func (l *Log) readMetadata(ctx context.Context, name string) error {
	var stored metadata
	if err := getRecord(ctx, l.store, name, &stored); err != nil {
		return err
	}
	if stored != newMetadata(stored.QueryID) {
		return damaged(l.store, name, fmt.Sprintf("it has %d key groups under the hash %q", stored.KeyGroups, stored.Hash))
	}
	l.QueryID = stored.QueryID
	return nil
}

func (l *Log) writeMetadata(ctx context.Context, name string) error {
	data, err := encodeRecord(newMetadata(l.QueryID))
	if err != nil {
		return err
	}
	return objstore.Put(ctx, l.store, name, data)
}
