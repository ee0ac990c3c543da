package delta_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/arrowstream/arrowstream/internal/io/deltalog"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/sources"
	deltasource "github.com/arrowstream/arrowstream/sources/delta"
)

// locate returns the places, within a file, of some rows of the table's first split.
func (l *lake) locate(file string, rows ...int64) []string {
	source := deltasource.Source{Path: l.table}
	description, err := source.Describe(l.Context())
	check.OK(l, err)
	reader, err := source.Open(l.Context(), sources.Request{Schema: description.Schema})
	check.OK(l, err)
	to, err := reader.Next(l.Context(), sources.Offset{})
	check.OK(l, err)
	_, err = reader.Splits(l.Context(), sources.Offset{}, to)
	check.OK(l, err)
	places, err := reader.(sources.Locator).Locate(l.Context(), 0, rows)
	check.OK(l, err)
	for i, place := range places {
		places[i] = strings.TrimPrefix(place, filepath.Join(l.table, file)+", ")
	}
	return places
}

func TestCompactionRebasesTheDatesOfSpark2(t *testing.T) {
	type row struct {
		ID  int32 `parquet:"id"`
		Day int32 `parquet:"day,date"`
	}
	const firstJulianDay = -719_164
	l := newLake(t)
	l.insert(1)
	l.setColumns(field("id", `"integer"`, ""), field("day", `"date"`, ""))
	var file bytes.Buffer
	check.OK(t, parquet.Write(&file, []row{{2, firstJulianDay}}, parquet.KeyValueMetadata("org.apache.spark.version", "2.4.8")))
	check.OK(t, os.WriteFile(filepath.Join(l.table, "old.parquet"), file.Bytes(), 0o666))
	l.commit(deltalog.Action{Add: &deltalog.Add{Path: "old.parquet", Size: int64(file.Len()), DataChange: true}})
	const query, want = "SELECT day FROM t WHERE id = 2", `["0001-01-01"]`
	l.want("", query, want)
	l.want("", "OPTIMIZE t; "+query, "[2,1]"+want)
}
