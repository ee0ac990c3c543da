package arrowstream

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

// retentionCheck is Delta's setting that, when false, lets VACUUM keep less than a table asks for.
const retentionCheck = "spark.databricks.delta.retentionDurationCheck.enabled"

// maintain returns the writer of OPTIMIZE or VACUUM: a query whose source does the work when it is read.
func (s *Session) maintain(name *sql.Table, results sinks.Sink, work func(sinks.Maintainer) sources.Source) (Writer, error) {
	var t *table
	if len(name.Name) == 2 {
		direct, err := s.catalog.directTable(name.Name[0], name.Name[1])
		t = direct
		if err != nil {
			return Writer{}, fault.At(name.Pos(), err)
		}
	} else {
		r, err := s.relation(sql.Ident{At: name.At, Name: name.Name[0]})
		if err != nil {
			return Writer{}, err
		}
		t = r.table
		if r.dataset != nil {
			t = r.dataset.table
		}
	}
	if t != nil {
		if maintainer, ok := t.sink.(sinks.Maintainer); ok {
			return s.writer(&sql.Select{At: name.At, Query: &sql.Source{At: name.At, Source: work(maintainer)}}, results)
		}
	}
	return Writer{}, fault.Invalid(name.Pos(), "DELTA_ONLY_OPERATION", "only a Delta table can be optimized or vacuumed").
		WithHint("name one that is declared USING delta, or write delta.`path`")
}

func optimize(m sinks.Maintainer) sources.Source {
	return chore[sinks.Optimized](func(ctx context.Context) ([]sinks.Optimized, error) {
		done, err := m.Optimize(ctx)
		return []sinks.Optimized{done}, err
	})
}

func (s *Session) vacuum(statement *sql.Vacuum) func(sinks.Maintainer) sources.Source {
	type deleted struct {
		Path string `sql:"path"`
	}
	options := sinks.VacuumOptions{Retain: statement.Retain, DryRun: statement.DryRun, Force: s.forceVacuum}
	return func(m sinks.Maintainer) sources.Source {
		return chore[deleted](func(ctx context.Context) (rows []deleted, err error) {
			paths, err := m.Vacuum(ctx, options)
			for _, path := range paths {
				rows = append(rows, deleted{path})
			}
			return rows, err
		})
	}
}

// A chore is a table whose rows tell what was done to get them.
type chore[Row any] func(context.Context) ([]Row, error)

func (c chore[Row]) Describe(context.Context) (sources.Description, error) {
	shape, err := typed.For[Row]()
	if err != nil {
		return sources.Description{}, err
	}
	return sources.Description{Name: "maintenance", Schema: shape.SQL.Schema()}, nil
}

func (c chore[Row]) Open(ctx context.Context, request sources.Request) (sources.Reader, error) {
	shape, err := typed.For[Row]()
	if err != nil {
		return nil, err
	}
	rows, err := c(ctx)
	a, wanted := column.Heap(), format.Scan{Table: shape.SQL, Columns: request.Columns}
	return outcome{column.Record(a, wanted.Output().Schema(), shape.EncodeRows(a, typed.Each(rows)).Pick(request.Columns))}, err
}

type outcome struct{ rows arrow.RecordBatch }

func (outcome) Next(context.Context, sources.Offset) (sources.Offset, error) {
	return sources.Offset{Position: json.RawMessage("1")}, nil
}

func (o outcome) Splits(context.Context, sources.Offset, sources.Offset) ([]sources.Split, error) {
	return []sources.Split{func(_ context.Context, emit func(arrow.RecordBatch) error) error { return emit(o.rows) }}, nil
}

func (outcome) Commit(context.Context, sources.Offset) error { return nil }
func (outcome) Close() error                                 { return nil }
