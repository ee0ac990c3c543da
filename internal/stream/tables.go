package stream

import (
	"context"
	"maps"
	"slices"

	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/origin"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sources"
)

// pinTables gives a micro-batch the current version of each changing table that the program joins.
// A version that the micro-batch already has, because it is replayed or from another output, is kept.
func (p *program) pinTables(ctx context.Context, batch *commitlog.Offsets) error {
	versions := map[string]sources.Offset{}
	maps.Copy(versions, batch.Tables)
	for _, table := range p.Tables {
		var err error
		if _, isPinned := batch.Tables[table.Name]; isPinned {
			err = table.Follow(ctx)
		} else {
			versions[table.Name], err = table.LatestVersion(ctx)
		}
		if err != nil {
			return err
		}
	}
	batch.Tables = versions
	return nil
}

// checkJoinedOutputs refuses to start a query in which one output joins the table that another writes. All outputs
// take a micro-batch together, so the first would join the whole backlog with a table that has none of it yet.
func (e *execution) checkJoinedOutputs() error {
	for _, reader := range e.programs {
		for _, table := range reader.Tables {
			read := table.Scan.Description
			writesIt := func(writer *program) bool { return writer != reader && isSameTable(read, writer.result.description) }
			if !slices.ContainsFunc(e.programs, writesIt) {
				continue
			}
			refusal := fault.Invalid(table.Scan.Position, "",
				"another output of this query writes %s, so the join would miss the rows that it gets in the same micro-batch", read.Name)
			refusal = refusal.WithHint("make both streaming tables, so that the join waits for its table; or join the two streams")
			if err := e.unlessAccepted(refusal); err != nil {
				return err
			}
		}
	}
	return nil
}

func isSameTable(read sources.Description, written sinks.Description) bool {
	if written.Folder == "" || read.Folder == "" {
		return written.Name == read.Name
	}
	return originOf(read, "").Overlaps(origin.OfFolder(written.Folder, written.Patterns, ""))
}
