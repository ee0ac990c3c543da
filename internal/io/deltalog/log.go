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

// LogFolder is the name of the log's folder within a table's folder.
const LogFolder = folder

const folder = "_delta_log"

// A Log is the log of the table at the root of a store.
type Log struct{ Store objstore.Store }

// A Place identifies a version of one particular table. Its fingerprint distinguishes it from the same
// version number of another table that was later created in the same folder.
type Place struct {
	Version int64
	// fingerprint is a hash of the start of the commit's file, or zero if there is no such file.
	fingerprint uint64
}

// A Commit is the actions that make a version.
type Commit struct {
	Place
	Actions []Action
}

// fingerprintBytes is how much of a commit is hashed. That is enough to cover its timestamp or the names of its files.
const fingerprintBytes = 4 << 10

func commitName(version int64) string { return fmt.Sprintf("%s/%020d.json", folder, version) }

func fingerprintOf(commit []byte) uint64 {
	return xxh3.Hash(commit[:min(len(commit), fingerprintBytes)]) | 1
}

// Folder returns the address of the folder that holds the commits.
func (l Log) Folder() string { return l.Store.Locate(folder) }

// Unreadable returns the error for a table that cannot be read. The format may wrap with %w.
func (l Log) Unreadable(condition, format string, args ...any) *fault.Error {
	return fault.Failed(condition, "cannot read the Delta table %s: %w", l.Store.Locate(""), fmt.Errorf(format, args...))
}

// Missing returns the error for a version that the log should have but does not.
func (l Log) Missing(version int64) *fault.Error {
	return l.Unreadable("DELTA_VERSIONS_NOT_CONTIGUOUS", "version %d is missing from its log", version).
		WithHint("put %s back; if it was cleaned up for its age, read a later version, and raise delta.logRetentionDuration",
			l.Store.Locate(commitName(version)))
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
	return &Commit{Place{version, fingerprintOf(data)}, actions}, err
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

// Write commits a version. It fails with fs.ErrExist if another writer has already committed that version.
func (l Log) Write(ctx context.Context, version int64, actions []Action) (*Commit, error) {
	var data bytes.Buffer
	lines := json.NewEncoder(&data)
	lines.SetEscapeHTML(false)
	for _, a := range actions {
		if err := lines.Encode(a); err != nil {
			return nil, err
		}
	}
	return &Commit{Place{version, fingerprintOf(data.Bytes())}, actions}, objstore.PutNew(ctx, l.Store, commitName(version), data.Bytes())
}

// Locate returns the Place of a version, with the fingerprint that its commit has now.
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
	start := make([]byte, min(file.Size(), fingerprintBytes))
	if err := errors.Join(format.ReadAt(file, start, 0), file.Close()); err != nil {
		return Place{}, l.Unreadable("", "%w", err)
	}
	return Place{version, fingerprintOf(start)}, nil
}

// Continues reports whether the commit after from can be applied to it. That is false once the table has been replaced, and
// once from's commit has been cleaned up, since the names of cleaned-up commits can be taken again.
func (l Log) Continues(ctx context.Context, from Place) (bool, error) {
	now, err := l.Locate(ctx, from.Version)
	return now == from && from.fingerprint != 0, err
}
