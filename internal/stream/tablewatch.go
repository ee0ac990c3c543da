package stream

import (
	"context"
	"errors"
	"log/slog"

	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/sources"
)

// A TableWatch tells when the tables that a batch query reads have changed. One goroutine uses it.
type TableWatch struct {
	// ReadsClock means that the query uses current_timestamp, so that its result may change although no table does.
	ReadsClock bool
	tables     []*scan
}

// WatchTables returns a watch over those of a plan's tables that can change, and that wanted chooses.
func WatchTables(root plan.Node, settings Settings, logger *slog.Logger, wanted func(sources.Source) bool) *TableWatch {
	w, p := &TableWatch{}, &program{assembly: &assembly{warnings: newWarnings(logger)}, settings: settings}
	walk(root, func(n plan.Node) {
		w.ReadsClock = w.ReadsClock || readsClock(n)
		if table, ok := n.(*plan.Scan); ok && table.Description.Changes && wanted(table.Source) {
			w.tables = append(w.tables, &scan{node: table, owner: p})
		}
	})
	return w
}

// Changed reports whether any table is at another version than at the last call. The first call finds them all changed.
func (w *TableWatch) Changed(ctx context.Context) (changed bool, err error) {
	versions := make([]sources.Offset, len(w.tables))
	for i, s := range w.tables {
		if versions[i], err = s.latestVersion(ctx); err != nil {
			return false, err
		}
	}
	for i, s := range w.tables {
		changed = changed || !samePlace(s.version, versions[i])
		s.version = versions[i]
	}
	return changed, nil
}

// Close ends the reading of the tables.
func (w *TableWatch) Close() (err error) {
	for _, s := range w.tables {
		if s.reader != nil {
			err = errors.Join(err, s.reader.Close())
		}
	}
	return err
}
