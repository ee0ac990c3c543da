package deltalog

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"

	"github.com/zeebo/xxh3"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/format"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
)

// LogFolder is the name of the folder, in a table's, that holds its log.
const LogFolder = folder

const folder = "_delta_log"

// A Log is that of the table at the root of a store.
type Log struct{ Store objstore.Store }

// A Place is a version of one table. It also knows that version from the same one of a table that has taken its folder.
type Place struct {
	Version int64
	// print is of the commit's file, or zero if there is none.
	print uint64
}

// A Commit is the actions that make a version.
type Commit struct {
	Place
	Actions []Action
}

// printBytes of a commit hold its time or the names of its files.
const printBytes = 4 << 10

func commitName(version int64) string { return fmt.Sprintf("%s/%020d.json", folder, version) }

func printOf(commit []byte) uint64 { return xxh3.Hash(commit[:min(len(commit), printBytes)]) | 1 }

// Folder returns the address of the folder that holds the commits.
func (l Log) Folder() string { return l.Store.Locate(folder) }

// Unreadable reports a fault in the table. The format may wrap with %w.
func (l Log) Unreadable(condition, format string, args ...any) *fault.Error {
	return fault.Failed(condition, "cannot read the Delta table %s: %w", l.Store.Locate(""), fmt.Errorf(format, args...))
}

// Missing reports a version that the log should have.
func (l Log) Missing(version int64) *fault.Error {
	return l.Unreadable("DELTA_VERSIONS_NOT_CONTIGUOUS", "version %d is missing from its log", version).
		WithHint("put %s back; if it was cleaned up for its age, read a later version, and raise delta.logRetentionDuration", l.Store.Locate(commitName(version)))
}

// Read returns a version's commit, or nil if the log has none.
func (l Log) Read(ctx context.Context, version int64) (*Commit, error) {
	data, err := objstore.Get(ctx, l.Store, commitName(version))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, l.Unreadable("", "%w", err)
	}
	actions, err := l.parse(commitName(version), data)
	return &Commit{Place{version, printOf(data)}, actions}, err
}

func (l Log) parse(name string, data []byte) (actions []Action, err error) {
	damaged := func(line int, cause error) error {
		return fault.At(fault.Position{File: l.Store.Locate(name), Line: line},
			fault.Failed("", "the Delta log is damaged: %w", cause).WithHint("restore the file from a backup, or read a version before it"))
	}
	number := 0
	for line := range bytes.Lines(data) {
		number++
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		var a Action
		if err := json.Unmarshal(line, &a); err != nil {
			return nil, damaged(number, err)
		}
		if a.Add != nil && (a.Add.Path == "" || a.Add.Size <= 0) || a.Remove != nil && a.Remove.Path == "" {
			return nil, damaged(number, errors.New("a file lacks its path or size"))
		}
		actions = append(actions, a)
	}
	if len(data) == 0 {
		return nil, damaged(0, errors.New("the file is empty"))
	}
	return actions, nil
}

// Write makes a version, or fails with fs.ErrExist if another writer has.
func (l Log) Write(ctx context.Context, version int64, actions []Action) (*Commit, error) {
	var data bytes.Buffer
	lines := json.NewEncoder(&data)
	lines.SetEscapeHTML(false)
	for _, a := range actions {
		if err := lines.Encode(a); err != nil {
			return nil, err
		}
	}
	return &Commit{Place{version, printOf(data.Bytes())}, actions}, objstore.PutNew(ctx, l.Store, commitName(version), data.Bytes())
}

// Locate returns the place of a version as the log now has it.
func (l Log) Locate(ctx context.Context, version int64) (Place, error) {
	if version < 0 {
		return Place{Version: version}, nil
	}
	file, err := l.Store.Open(ctx, commitName(version))
	if errors.Is(err, fs.ErrNotExist) {
		return Place{Version: version}, nil
	}
	if err != nil {
		return Place{}, l.Unreadable("", "%w", err)
	}
	start := make([]byte, min(file.Size(), printBytes))
	if err := errors.Join(format.ReadAt(file, start, 0), file.Close()); err != nil {
		return Place{}, l.Unreadable("", "%w", err)
	}
	return Place{version, printOf(start)}, nil
}

// Continues reports whether whatever follows a place will be the next version. It is not so
// once the table is replaced, nor once old commits are cleaned up, which frees their names.
func (l Log) Continues(ctx context.Context, from Place) (bool, error) {
	now, err := l.Locate(ctx, from.Version)
	return now == from && from.print != 0, err
}
