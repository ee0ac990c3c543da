package session

import (
	"context"
	"strconv"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/text"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sources"
)

// This file has the statements about a table's versions. Each is a query whose source does the work when it is opened.

func (s *Session) describeHistory(statement *sql.DescribeHistory, results sinks.Sink) (QuerySpec, error) {
	versioned, err := s.versionsOf(statement.Table)
	if err != nil {
		return QuerySpec{}, err
	}
	return s.queryOfCommand(statement.At, results, command[sinks.Version](func(ctx context.Context) ([]sinks.Version, error) {
		return versioned.History(ctx, statement.Limit)
	}))
}

func (s *Session) describeDetail(statement *sql.DescribeDetail, results sinks.Sink) (QuerySpec, error) {
	versioned, err := s.versionsOf(statement.Table)
	if err != nil {
		return QuerySpec{}, err
	}
	return s.queryOfCommand(statement.At, results, command[sinks.Detail](func(ctx context.Context) ([]sinks.Detail, error) {
		detail, err := versioned.Detail(ctx)
		return []sinks.Detail{detail}, err
	}))
}

func (s *Session) restore(statement *sql.Restore, results sinks.Sink) (QuerySpec, error) {
	versioned, err := s.versionsOf(statement.Table)
	if err != nil {
		return QuerySpec{}, err
	}
	if s.catalog.isDataset(statement.Table) {
		return QuerySpec{}, fault.Invalid(statement.Table.Pos(), "UNSUPPORTED_FEATURE.TABLE_OPERATION",
			"RESTORE cannot change a pipeline's table, which only its own queries write").WithHint("ask for a full refresh instead")
	}
	point, err := restorePoint(statement.AsOf, s.settings.TimeZone)
	if err != nil {
		return QuerySpec{}, err
	}
	t, err := s.catalog.storedTable(statement.Table)
	if err != nil {
		return QuerySpec{}, err
	}
	query, err := s.queryOfCommand(statement.At, results, command[sinks.Restored](func(ctx context.Context) ([]sinks.Restored, error) {
		restored, err := versioned.Restore(ctx, point)
		return []sinks.Restored{restored}, err
	}))
	query.empties = t.path()
	return query, err
}

func (s *Session) queryOfCommand(at sql.At, results sinks.Sink, work sources.Source) (QuerySpec, error) {
	return s.queryFor(&sql.Select{At: at, Query: &sql.Source{At: at, Source: work}}, results)
}

// versionsOf returns the versions of the table of that name, or an error if it has none.
func (s *Session) versionsOf(name *sql.Table) (sinks.Versioned, error) {
	t, err := s.catalog.storedTable(name)
	if err == nil && t != nil {
		t, err = s.withWriteSettings(t)
	}
	if err != nil {
		return nil, err
	}
	if t != nil {
		if versioned, ok := t.sink.(sinks.Versioned); ok {
			return versioned, nil
		}
	}
	return nil, fault.Invalid(name.Pos(), "DELTA_ONLY_OPERATION", "only a Delta table has versions").
		WithHint("name one that is declared USING delta, or write delta.`path`")
}

// restorePoint parses the AS OF clause of RESTORE. A time without a zone is in the given one.
func restorePoint(asOf sql.Option, zone *time.Location) (sinks.RestorePoint, error) {
	if asOf.Name == "versionAsOf" {
		version, err := strconv.ParseInt(asOf.Value, 10, 64)
		if err != nil {
			return sinks.RestorePoint{}, fault.Invalid(asOf.Pos(), "", "%q is not a version", asOf.Value).WithHint("give a whole number")
		}
		return sinks.RestorePoint{Version: &version}, nil
	}
	micros, ok := text.ParseTimestamp(text.Trim(asOf.Value), zone)
	if !ok {
		return sinks.RestorePoint{}, fault.Invalid(asOf.Pos(), "", "%q is not a timestamp", asOf.Value).
			WithHint("give one such as '2024-01-31 12:00:00'")
	}
	return sinks.RestorePoint{Timestamp: time.UnixMicro(micros).In(zone)}, nil
}
