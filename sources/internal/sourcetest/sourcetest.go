// Package sourcetest drives sources in unit tests, without the engine.
package sourcetest

import (
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/column/columntest"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format/formattest"
	"github.com/arrowstream/arrowstream/sources"
)

// Column makes a record batch for a struct type of one field, from a JSON list.
func Column(t testing.TB, row *types.Type, list string) arrow.RecordBatch {
	t.Helper()
	values := columntest.Parse(t, row.Fields[0].Type.Arrow(), list)
	return column.Record(column.Heap(), row.Schema(), column.Batch{Columns: []arrow.Array{values}, Rows: values.Len()})
}

// Read returns the rows between two offsets, each as a JSON list.
func Read(t testing.TB, r sources.Reader, from, to sources.Offset) string {
	t.Helper()
	splits, err := r.Splits(t.Context(), from, to)
	if err != nil {
		t.Fatal(err)
	}
	var rows []string
	for _, split := range splits {
		if err := split(t.Context(), formattest.Collect(&rows)); err != nil {
			t.Fatal(err)
		}
	}
	return strings.Join(rows, "")
}

// WantNext checks the rows of the micro-batch that starts at an offset, and returns its end.
func WantNext(t testing.TB, r sources.Reader, from sources.Offset, want string) sources.Offset {
	t.Helper()
	to, err := r.Next(t.Context(), from)
	if err != nil {
		t.Fatal(err)
	}
	if got := Read(t, r, from, to); got != want {
		t.Errorf("from %s to %s: got %s, want %s", from.Position, to.Position, got, want)
	}
	return to
}
