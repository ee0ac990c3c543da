// Package plantest plans queries over tables in memory, for the tests of the packages that take a logical plan.
package plantest

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/functions"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/sources"
)

// A Table is a source whose every micro-batch has the same rows.
type Table struct {
	Name string
	// Columns is a schema in SQL, such as "k STRING, v INT".
	Columns string
	// Splits each hold a JSON array of objects.
	Splits []string
	// Opened counts the calls of Open.
	Opened atomic.Int64
}

// Describe implements sources.Source.
func (t *Table) Describe(context.Context) (sources.Description, error) {
	row, err := types.ParseSchema(t.Columns)
	if err != nil {
		return sources.Description{}, err
	}
	return sources.Description{Name: t.Name, Schema: row.Schema()}, nil
}

// Open implements sources.Source.
func (t *Table) Open(_ context.Context, request sources.Request) (sources.Reader, error) {
	t.Opened.Add(1)
	return reader{t, request}, nil
}

type reader struct {
	table   *Table
	request sources.Request
}

func (reader) Next(_ context.Context, from sources.Offset) (sources.Offset, error) {
	return sources.Offset{Position: append(slices.Clip(from.Position), '1')}, nil
}

func (r reader) Splits(context.Context, sources.Offset, sources.Offset) (splits []sources.Split, err error) {
	var fields []arrow.Field
	for _, field := range r.request.Columns {
		fields = append(fields, r.request.Schema.Field(field))
	}
	for _, text := range r.table.Splits {
		rows, _, err := array.RecordFromJSON(memory.DefaultAllocator, r.request.Schema, strings.NewReader(text))
		if err != nil {
			return nil, err
		}
		splits = append(splits, func(_ context.Context, emit func(arrow.RecordBatch) error) error {
			wanted := column.BatchOf(rows).Pick(r.request.Columns)
			for from := 0; from < wanted.Rows; from += r.request.BatchRows {
				batch := wanted.Slice(column.Heap(), from, min(from+r.request.BatchRows, wanted.Rows))
				if err := emit(array.NewRecordBatch(arrow.NewSchema(fields, nil), batch.Columns, int64(batch.Rows))); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return splits, nil
}

func (reader) Commit(context.Context, sources.Offset) error { return nil }

func (reader) Close() error { return nil }

type catalog []*Table

func (c catalog) Lookup(_ context.Context, name *sql.Table) (sql.Query, error) {
	for _, table := range c {
		if table.Name == name.Ident().Name {
			return &sql.Source{Source: table}, nil
		}
	}
	return nil, nil
}

func (catalog) Names() []string { return nil }

// Analyze returns the logical plan of a query, before it is optimized.
func Analyze(t testing.TB, query string, tables ...*Table) plan.Node {
	t.Helper()
	statements, err := sql.Parse("", query, nil)
	check.OK(t, err)
	settings := functions.Settings{ANSI: true, TimeZone: time.UTC}
	analyzed, err := plan.Analyze(t.Context(), statements[0].(*sql.Select).Query, catalog(tables), settings)
	check.OK(t, err)
	return analyzed
}

// Optimize returns the optimized logical plan of a query.
func Optimize(t testing.TB, query string, tables ...*Table) plan.Node {
	t.Helper()
	return plan.Optimize(Analyze(t, query, tables...))
}
