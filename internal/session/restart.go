package session

import (
	"context"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/stream"
)

// checkStreamsKeepTheirRows refuses a script that would empty a table, and then resume a stream that has written to it.
// The stream would not write those rows again, so each restart would lose them.
func (p Pipeline) checkStreamsKeepTheirRows(ctx context.Context) error {
	statements := slices.Concat(p.before, p.after)
	for i, emptying := range statements {
		if emptying.empties == "" {
			continue
		}
		for _, writing := range statements[i+1:] {
			if writing.checkpoint == "" || !writing.writesWithin(emptying.empties) || !writing.isKnownStream(ctx) {
				continue
			}
			resumes, err := writing.resumes(ctx)
			if err != nil {
				return fault.At(writing.Position, err)
			}
			if resumes {
				return fault.Invalid(emptying.Position, "",
					"this statement would remove the rows that a stream below it has written to %s, and the stream would not write them again",
					emptying.empties).
					WithHint("take it out of the script, and use CREATE TABLE IF NOT EXISTS; or, to start over, give the stream a new checkpoint")
			}
		}
	}
	return nil
}

// writesWithin reports whether the query writes a table that is the given folder, or lies in it.
func (q QuerySpec) writesWithin(folder string) bool {
	return slices.ContainsFunc([]stream.Target{q.Target, q.Late, q.Failed}, func(target stream.Target) bool {
		sink, ok := target.Sink.(tableSink)
		return ok && sink.table.path() != "" && strings.HasPrefix(canonicalFolder(sink.table.path()), canonicalFolder(folder))
	})
}

// resumes reports whether the query's checkpoint has a committed micro-batch.
func (q QuerySpec) resumes(ctx context.Context) (bool, error) {
	ctx = q.connectorContext(ctx)
	store, err := objstore.At(ctx, q.checkpoint)
	if err != nil {
		return false, err
	}
	return commitlog.HasCommit(ctx, store)
}

// overwritesAll reports whether an INSERT replaces all of a table's rows each time that it runs.
func overwritesAll(statement *sql.Insert, t *table) bool {
	isPartial := statement.ReplaceWhere != "" || statement.Partition != nil ||
		t.option("replaceWhere") != "" || strings.EqualFold(t.option("partitionOverwriteMode"), "dynamic")
	return statement.Overwrite && !isPartial && !t.skipsRepeats()
}

// skipsRepeats reports whether the table skips a write that an earlier run has made.
func (t *table) skipsRepeats() bool { return t.option("txnAppId") != "" }
