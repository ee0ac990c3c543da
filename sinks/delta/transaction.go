package delta

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/deltalog"
)

// A transaction is a change that depends on what it has read from one version of the table.
//
// It takes no lock. When it commits, it checks each version that other writers have added since, by the rules of
// Delta's optimistic concurrency control, and fails if one of them could have changed its outcome.
type transaction struct {
	table *table
	// snapshot is the version that the transaction reads. Later commits do not change it.
	snapshot *deltalog.Snapshot
	// name identifies the commit, so that it can be repeated after an error from the store.
	name string

	// predicates tell which files the transaction would have read, had they existed.
	predicates []func(*deltalog.Add) bool
	// paths are the files that it has read or is removing, and appIDs are the transaction identifiers that it has read.
	paths  map[string]bool
	appIDs []string
	// checked is the last version that is known not to conflict.
	checked int64
	// mayHaveCommitted is set once a version may refer to the transaction's files, which must then not be deleted.
	mayHaveCommitted bool
}

// begin starts a transaction on the latest version that t has loaded.
func (t *table) begin() *transaction {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.beginAt(t.snapshot)
}

// beginAt starts a transaction on a version that does not change during the call.
func (t *table) beginAt(version *deltalog.Snapshot) *transaction {
	snapshot := *version
	snapshot.Files = maps.Clone(snapshot.Files)
	snapshot.Txns = maps.Clone(snapshot.Txns)
	return &transaction{table: t, snapshot: &snapshot, name: newID(), paths: map[string]bool{}, checked: snapshot.Version}
}

// readFiles returns the files that may match, oldest first, and records the read. With a nil test, it reads the whole table.
func (tx *transaction) readFiles(mayMatch func(*deltalog.Add) bool) []*deltalog.Add {
	if mayMatch == nil {
		mayMatch = func(*deltalog.Add) bool { return true }
	}
	tx.predicates = append(tx.predicates, mayMatch)
	var files []*deltalog.Add
	for _, file := range tx.snapshot.Files {
		if mayMatch(file) {
			files = append(files, file)
			tx.paths[deltalog.Unescape(file.Path)] = true
		}
	}
	slices.SortFunc(files, deltalog.OldestFirst)
	return files
}

// readTxn returns an application's transaction identifier, or nil, and records the read.
func (tx *transaction) readTxn(appID string) *deltalog.Txn {
	tx.appIDs = append(tx.appIDs, appID)
	return tx.snapshot.Txns[appID]
}

// commit writes the actions as the next version, unless there are none. It may be called again after a transient error.
func (tx *transaction) commit(ctx context.Context, info deltalog.Info, actions []deltalog.Action) error {
	if len(actions) == 0 {
		return nil
	}
	for _, a := range actions {
		if a.Remove != nil {
			tx.paths[deltalog.Unescape(a.Remove.Path)] = true
		}
	}
	if slices.ContainsFunc(actions, func(a deltalog.Action) bool { return a.Remove != nil && a.Remove.DataChange }) {
		if err := tx.checkRemovable(); err != nil {
			return err
		}
	}
	level := serializable
	changesMetadata := slices.ContainsFunc(actions, func(a deltalog.Action) bool { return a.Metadata != nil })
	if tx.snapshot.Version >= 0 {
		info.ReadVersion = tx.snapshot.Version
		if tx.snapshot.Metadata.Is("delta.isolationLevel", writeSerializable) && !changesMetadata {
			level = writeSerializable
		}
	}
	info.IsolationLevel = level
	info.IsBlindAppend = len(tx.predicates) == 0 && len(tx.paths) == 0
	return tx.table.commit(ctx, tx.name, info, func(latest *deltalog.Snapshot) ([]deltalog.Action, error) {
		err := tx.checkUpTo(ctx, latest.Version, level)
		// If an earlier attempt may still be applied, its version is free, so there was nothing new to check.
		tx.mayHaveCommitted = err == nil
		return actions, err
	})
}

// checkRemovable refuses to delete or update the rows of an append-only table.
func (tx *transaction) checkRemovable() error {
	if !tx.snapshot.Metadata.Is("delta.appendOnly", "true") {
		return nil
	}
	return invalid("DELTA_CANNOT_MODIFY_APPEND_ONLY", "the Delta table %s is appendOnly, so its rows cannot be changed", tx.table.Path).
		WithHint("set the table's property delta.appendOnly to false")
}

// The isolation levels. They differ in that writeSerializable lets a blind append count as if it came after the transaction.
const (
	serializable      = "Serializable"
	writeSerializable = "WriteSerializable"
)

// checkUpTo checks the versions that have been committed since the last check.
func (tx *transaction) checkUpTo(ctx context.Context, latest int64, level string) error {
	for ; tx.checked < latest; tx.checked++ {
		winner, err := tx.table.log.Read(ctx, tx.checked+1)
		if err != nil {
			return err
		}
		if winner == nil {
			return tx.table.log.Missing(tx.checked + 1)
		}
		if condition, cause := tx.conflictWith(winner, level); condition != "" {
			return fault.Failed(condition, "%w: version %d of the Delta table %s %s", errConflict, winner.Version, tx.table.Path, cause).
				WithHint("nothing was changed; run the statement again")
		}
	}
	return nil
}

// conflictWith returns Delta's error condition for a conflict with another writer's commit, and its cause. It returns "" if there is none.
func (tx *transaction) conflictWith(winner *deltalog.Commit, level string) (condition, cause string) {
	has := func(test func(deltalog.Action) bool) bool { return slices.ContainsFunc(winner.Actions, test) }
	isBlindAppend := has(func(a deltalog.Action) bool { return a.Info != nil && a.Info.IsBlindAppend == true })
	switch {
	case has(func(a deltalog.Action) bool { return a.Protocol != nil }):
		return "DELTA_PROTOCOL_CHANGED", "has changed its protocol"
	case has(func(a deltalog.Action) bool { return a.Metadata != nil }):
		return "DELTA_METADATA_CHANGED", "has changed its columns or properties"
	case has(func(a deltalog.Action) bool { return a.Txn != nil && slices.Contains(tx.appIDs, a.Txn.AppID) }):
		return "DELTA_CONCURRENT_TRANSACTION", "was written under the same application ID"
	case (level == serializable || !isBlindAppend) && has(tx.wouldHaveRead):
		return "DELTA_CONCURRENT_APPEND", "has added rows that this change might have read"
	}
	for _, a := range winner.Actions {
		if a.Remove != nil && tx.paths[deltalog.Unescape(a.Remove.Path)] {
			return "DELTA_CONCURRENT_DELETE_READ", fmt.Sprintf("has removed the file %s, on which this change depends", a.Remove.Path)
		}
	}
	return "", ""
}

// wouldHaveRead reports whether an action adds rows that the transaction would have read.
// A compaction adds none: if its rows matter, then so do the files that it removes.
func (tx *transaction) wouldHaveRead(a deltalog.Action) bool {
	if a.Add == nil || !a.Add.DataChange {
		return false
	}
	return slices.ContainsFunc(tx.predicates, func(mayMatch func(*deltalog.Add) bool) bool { return mayMatch(a.Add) })
}

var errConflict = errors.New("another writer committed first")

// isConflict reports whether a transaction failed because of another writer's commit. It has then changed nothing.
func isConflict(err error) bool { return errors.Is(err, errConflict) }
