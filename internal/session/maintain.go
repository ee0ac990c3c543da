package session

import (
	"context"
	"encoding/json"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/typed"
	"github.com/arrowstream/arrowstream/internal/io/format"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sources"
)

// maintain returns the query for OPTIMIZE or VACUUM. Its source does the work when it is opened, and its rows say what was done.
func (s *Session) maintain(name *sql.Table, results sinks.Sink, work func(sinks.Maintainer) sources.Source) (QuerySpec, error) {
	t, err := s.catalog.storedTable(name)
	if err != nil {
		return QuerySpec{}, err
	}
	if t != nil {
		if maintainer, ok := t.sink.(sinks.Maintainer); ok {
			return s.queryFor(&sql.Select{At: name.At, Query: &sql.Source{At: name.At, Source: work(maintainer)}}, results)
		}
	}
	return QuerySpec{}, fault.Invalid(name.Pos(), "DELTA_ONLY_OPERATION", "only a Delta table can be optimized or vacuumed").
		WithHint("name one that is declared USING delta, or write delta.`path`")
}

// storedTable returns the table behind a name or a format.`path`. For a view, it returns nil.
func (c Catalog) storedTable(name *sql.Table) (*table, error) {
	r, err := c.resolveTable(name)
	if err != nil {
		return nil, err
	}
	return r.data(), nil
}

func optimize(m sinks.Maintainer) sources.Source {
	return command[sinks.Optimized](func(ctx context.Context) ([]sinks.Optimized, error) {
		done, err := m.Optimize(ctx)
		return []sinks.Optimized{done}, err
	})
}

func (s *Session) vacuum(statement *sql.Vacuum) func(sinks.Maintainer) sources.Source {
	type deleted struct {
		Path string `sql:"path"`
	}
	vacuumOptions := sinks.VacuumOptions{Retain: statement.Retain, DryRun: statement.DryRun, Force: s.forceVacuum}
	return func(m sinks.Maintainer) sources.Source {
		return command[deleted](func(ctx context.Context) (rows []deleted, err error) {
			paths, err := m.Vacuum(ctx, vacuumOptions)
			for _, path := range paths {
				rows = append(rows, deleted{path})
			}
			return rows, err
		})
	}
}

// A command is a source that calls a function when it is opened, and gives the rows that the function returns.
type command[Row any] func(context.Context) ([]Row, error)

func (c command[Row]) Describe(context.Context) (sources.Description, error) {
	shape, err := typed.For[Row]()
	if err != nil {
		return sources.Description{}, err
	}
	return sources.Description{Name: "maintenance", Schema: shape.SQL.Schema()}, nil
}

func (c command[Row]) Open(ctx context.Context, request sources.Request) (sources.Reader, error) {
	shape, err := typed.For[Row]()
	if err != nil {
		return nil, err
	}
	rows, err := c(ctx)
	heap := column.Heap()
	scan := format.Scan{Table: shape.SQL, Columns: request.Columns}
	columns := shape.EncodeRows(heap, typed.Each(rows)).Pick(request.Columns)
	return commandResult{column.Record(heap, scan.Output().Schema(), columns)}, err
}

// A commandResult reads the one batch that a command has returned, if there is one.
type commandResult struct{ rows arrow.RecordBatch }

func (commandResult) Next(context.Context, sources.Offset) (sources.Offset, error) {
	return sources.Offset{Position: json.RawMessage("1")}, nil
}

func (o commandResult) Splits(context.Context, sources.Offset, sources.Offset) ([]sources.Split, error) {
	if o.rows == nil {
		return nil, nil
	}
	return []sources.Split{func(_ context.Context, emit func(arrow.RecordBatch) error) error { return emit(o.rows) }}, nil
}

func (commandResult) Commit(context.Context, sources.Offset) error { return nil }
func (commandResult) Close() error                                 { return nil }
