package files

import (
	"bytes"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/sources"
)

// locate reads a batch, and returns the places of some rows of its last split.
func locate(t *testing.T, source Source, request sources.Request, rows ...int64) string {
	s := start(t, source, request)
	to := s.plan()
	splits, err := s.reader.Splits(t.Context(), s.at, to)
	check.OK(t, err)
	warnings := len(s.warnings)
	places, err := s.reader.(sources.Locator).Locate(t.Context(), len(splits)-1, rows)
	check.OK(t, err)
	if len(s.warnings) > warnings {
		t.Errorf("locating has reported %v", s.warnings[warnings:])
	}
	return strings.ReplaceAll(strings.Join(places, " "), source.Path+string(filepath.Separator), "")
}

func TestRowsAreLocatedByLine(t *testing.T) {
	for _, c := range []struct {
		format                Format
		schema, content, want string
	}{
		{Text, "", "a\n\nb\r\nc", "b:1 b:3 b:4"},
		{CSV, "n INT, s STRING", "n,s\n1,\"two\nlines\"\n\nbad,x\n2,x\n3,x\n4,x", "b:2 b:7 b:8"},
		{JSON, "n INT", "{\"n\":1}\nbad\n[{\"n\":2},{\"n\":3}]\n\n{\n\"n\":4\n}", "b:1 b:3 b:5"},
		{JSON, "n INT", gzipped(t, "[\n"+strings.Repeat("{\"n\":1},\n", 9)+"{}]"), "b:2 b:4 b:5"},
	} {
		dir := t.TempDir()
		put(t, dir, "a", "\n", 0)
		put(t, dir, "b", c.content, 1)
		for _, request := range []sources.Request{{}, streaming} {
			if got := locate(t, Source{Format: c.format, Path: dir, Schema: c.schema, Mode: "DROPMALFORMED"}, request, 0, 2, 3); got != c.want {
				t.Errorf("%q: got %s, want %s", c.content, got, c.want)
			}
		}
	}
}

func TestRowsAreLocatedInALaterSplit(t *testing.T) {
	const lineBytes, splitLines = 1 << 10, 4 << 10
	dir := t.TempDir()
	put(t, dir, "f", strings.Repeat(strings.Repeat("x", lineBytes-1)+"\n", splitLines+10), 0)
	// A split starts after the line in which its range does.
	want := fmt.Sprintf("f:%d f:%d", splitLines+2, splitLines+7)
	if got := locate(t, Source{Format: Text, Path: dir}, streaming, 0, 5); got != want {
		t.Errorf("got %s, want %s", got, want)
	}

	type row struct{ Padding []byte }
	rows := make([]row, 8)
	for i := range rows {
		rows[i].Padding = make([]byte, wholeBytes/4)
	}
	put(t, dir, "f", parquetFile(t, rows...), 0)
	if got := locate(t, Source{Format: Parquet, Path: dir}, sources.Request{}, 0, 1); got != "f, row 7 f, row 8" {
		t.Errorf("got %s", got)
	}
}

// parquetFile has three rows to a row group.
func parquetFile[Row any](t *testing.T, rows ...Row) string {
	var file bytes.Buffer
	check.OK(t, parquet.Write(&file, rows, parquet.MaxRowsPerRowGroup(3)))
	return file.String()
}
