package stream

import (
	"context"
	"errors"
	"log/slog"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/physical"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/sources"
)

// A TableWatch tells when the tables that a batch query reads have changed. One goroutine uses it.
type TableWatch struct {
	// ReadsClock means that the query uses current_timestamp, so that its result may change although no table does.
	ReadsClock bool
	tables     []*physical.Source
}

// WatchTables returns a watch over those of a plan's tables that can change, and for which wanted is true.
func WatchTables(root plan.Node, settings Settings, logger *slog.Logger, wanted func(sources.Source) bool) *TableWatch {
	w := &TableWatch{ReadsClock: plan.ReadsClock(root)}
	request := sourceRequest(arrowexec.Env{}, settings, newWarnings(logger))
	for table := range plan.Scans(root) {
		if table.Description.Changes && wanted(table.Source) {
			w.tables = append(w.tables, physical.NewSource(table, request))
		}
	}
	return w
}

// Changed reports whether any table is at another version than at the last call. The first call finds them all changed.
func (w *TableWatch) Changed(ctx context.Context) (changed bool, err error) {
	versions := make([]sources.Offset, len(w.tables))
	for i, table := range w.tables {
		if versions[i], err = table.LatestVersion(ctx); err != nil {
			return false, err
		}
	}
	for i, table := range w.tables {
		changed = changed || !physical.SamePosition(table.Version, versions[i])
		table.Version = versions[i]
	}
	return changed, nil
}

// Close closes the tables' readers.
func (w *TableWatch) Close() (err error) {
	for _, table := range w.tables {
		if table.Reader != nil {
			err = errors.Join(err, table.Reader.Close())
		}
	}
	return err
}
