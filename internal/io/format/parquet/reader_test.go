package parquet

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/parquet-go/parquet-go/encoding/delta"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	meta "github.com/parquet-go/parquet-go/format"
	"pgregory.net/rapid"

	"github.com/arrowstream/arrowstream/internal/io/format"
	"github.com/arrowstream/arrowstream/internal/io/format/formattest"
	"github.com/arrowstream/arrowstream/internal/testing/check"
)

func TestColumnsMatchByName(t *testing.T) {
	data := write(t, Snappy, batchOf(t, "Id INT, f FLOAT, price DECIMAL(4,1), day DATE, s STRUCT<a: TINYINT, b: STRING>",
		`[1, null]`, `[1.5, 2]`, `["-12.5", null]`, `["2024-01-02", null]`, `[{"a": 7, "b": "x"}, null]`))
	for ddl, want := range map[string]string{
		"missing STRING, ID BIGINT":                  `[null,1] [null,null]`,
		"id DOUBLE, f DOUBLE":                        `[1.0,1.5] [null,2.0]`,
		"id DECIMAL(12,2), price DECIMAL(20,3)":      `[1.00,-12.500] [null,null]`,
		"day TIMESTAMP_NTZ":                          `["2024-01-02T00:00:00.000"] [null]`,
		"s STRUCT<B: STRING, c: INT, a: BIGINT>":     `[{"B":"x","c":null,"a":7}] [null]`,
		"s STRUCT<c: INT>, gone ARRAY<INT>, f FLOAT": `[{"c":null},null,1.5] [null,null,2.0]`,
		"id SMALLINT": `f: [FAILED_READ_FILE.PARQUET_COLUMN_DATA_TYPE_MISMATCH] ` +
			`the column "id" is declared as smallint, but the file holds int`,
		"price DECIMAL(4,2)": `the column "price" is declared as decimal(4,2), but the file holds decimal(4,1)`,
		"s STRUCT<b: INT>":   `the column "s.b" is declared as int, but the file holds string`,
		"s ARRAY<INT>":       `but the file holds struct<a:tinyint,b:string>`,
		"day INT":            `but the file holds date`,
	} {
		rows, err := read(t, data, formattest.Schema(t, ddl), 10)
		if got := strings.Join(rows, " "); err == nil && got != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %s, %v\nwant %s", ddl, got, err, want)
		}
	}
}

func TestCountsRowsWithoutColumns(t *testing.T) {
	table := formattest.Schema(t, "n INT")
	scan := formattest.Scan(t, table)
	scan.Columns = nil
	rows, err := formattest.Read(NewReader(scan), formattest.File(write(t, Snappy, newSample(1, 0, 5).batch(table, 10))))
	if err != nil || len(rows) != 10 {
		t.Errorf("got %d rows, %v", len(rows), err)
	}
}

func TestLegacyListForms(t *testing.T) {
	node := func(name string, repetition meta.FieldRepetitionType, children int32, logical meta.LogicalTypeValue) meta.SchemaElement {
		return meta.SchemaElement{
			Name: name, RepetitionType: thrift.New(repetition), NumChildren: thrift.New(children),
			Type: thrift.Null[meta.Type]{V: meta.Int32, Valid: children == 0}, LogicalType: meta.LogicalType{Value: logical},
		}
	}
	list, x := node("a", meta.Optional, 1, &meta.ListType{}), node("x", meta.Required, 0, nil)
	repeated := func(name string, children int32) meta.SchemaElement { return node(name, meta.Repeated, children, nil) }
	for _, c := range []struct {
		want     string
		elements []meta.SchemaElement
	}{
		{"array<int>", []meta.SchemaElement{repeated("a", 0)}},
		{"array<struct<x:int>>", []meta.SchemaElement{repeated("a", 1), x}},
		{"array<int>", []meta.SchemaElement{list, repeated("element", 0)}},
		{"array<int>", []meta.SchemaElement{list, repeated("bag", 1), x}},
		{"array<struct<x:int>>", []meta.SchemaElement{list, repeated("array", 1), x}},
		{"array<struct<x:int>>", []meta.SchemaElement{list, repeated("a_tuple", 1), x}},
		{"array<struct<x:int,x:int>>", []meta.SchemaElement{list, repeated("element", 2), x, x}},
		{"array<array<int>>", []meta.SchemaElement{list, node("array", meta.Repeated, 1, &meta.ListType{}), repeated("array", 0)}},
	} {
		root, _, err := parseSchema(append([]meta.SchemaElement{node("root", meta.Required, 1, nil)}, c.elements...))
		check.OK(t, err)
		if got, err := root.children[0].sqlType(); err != nil || got.String() != c.want {
			t.Errorf("got %v, %v; want %s", got, err, c.want)
		}
	}
}

func TestHybridRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		width := rapid.IntRange(1, 31).Draw(t, "width")
		var want []int32
		for _, v := range rapid.SliceOf(rapid.Int32Range(0, 1<<width-1)).Draw(t, "values") {
			want = append(want, slices.Repeat([]int32{v}, rapid.IntRange(1, 40).Draw(t, "repeats"))...)
		}
		var h hybrid
		h.reset(slices.Grow(appendHybrid(nil, want, width), padding), width)
		got := make([]int32, len(want))
		for part := range slices.Chunk(got, rapid.IntRange(1, 50).Draw(t, "step")) {
			if err := h.read(part); err != nil {
				t.Fatal(err)
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("got %v", got)
		}
	})
}

func TestDeltasAgreeWithParquetGo(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOfN(rapid.Int64(), 0, 400).Draw(t, "values")
		page, err := new(delta.BinaryPackedEncoding).EncodeInt64(nil, want)
		if err != nil {
			t.Fatal(err)
		}
		got, rest, err := appendDeltas(nil, slices.Grow(append(page, "rest"...), padding), len(want))
		if err != nil || !slices.Equal(got, want) || string(rest) != "rest" {
			t.Fatalf("got %v, %q, %v", got, rest, err)
		}
	})
}

// readAnything reads whatever columns data claims to have. Only an error that names the file may stop it.
func readAnything(t *testing.T, data []byte) error {
	table, err := InferSchema(t.Context(), formattest.File(data))
	if err == nil && len(table.Fields) > 0 {
		scan := formattest.Scan(t, table)
		scan.BatchRows = 16
		batches := 0
		err = formattest.Run(NewReader(scan), formattest.File(data), func(arrow.RecordBatch) error {
			batches++
			if batches > 100 {
				return formattest.File(data).Unreadable("enough")
			}
			return nil
		})
	}
	if err != nil && !strings.HasPrefix(err.Error(), "f: [FAILED_READ_FILE.") {
		t.Fatalf("the error does not name the file: %v", err)
	}
	return err
}

func TestTruncatedFileIsAnError(t *testing.T) {
	data := write(t, Snappy, newSample(1, 0.2, 5).batch(formattest.Schema(t, "a INT, s STRING"), 20))
	for size := range len(data) {
		if readAnything(t, data[:size]) == nil {
			t.Errorf("the first %d of %d bytes are read without complaint", size, len(data))
		}
	}
}

func TestDamagedPageIsNeverMisread(t *testing.T) {
	table := formattest.Schema(t, "a BIGINT, list ARRAY<STRING>")
	batch := newSample(1, 0.2, 5).batch(table, 30)
	data, want := write(t, Uncompressed, batch), rowsOf(t, batch)
	pages := len(data) - trailerBytes - int(binary.LittleEndian.Uint32(data[len(data)-trailerBytes:]))
	for at := range data {
		damaged := bytes.Clone(data)
		damaged[at] ^= 0xFF
		if readAnything(t, damaged) == nil && at < pages {
			got, err := read(t, damaged, table, 7)
			check.OK(t, err)
			sameRows(t, got, want)
		}
	}
}

func FuzzReader(f *testing.F) {
	f.Add(write(f, Uncompressed, newSample(1, 0.2, 5).batch(formattest.Schema(f, everyType), 9)))
	for _, data := range foreignFiles(f) {
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) { _ = readAnything(t, data) })
}

func BenchmarkReader(b *testing.B) {
	for _, c := range benchmarkColumns {
		b.Run(c.name, func(b *testing.B) {
			table := formattest.Schema(b, c.ddl)
			file := formattest.File(write(b, Snappy, newSample(1, c.nulls, c.distinct).batch(table, 1<<18)))
			formattest.Benchmark(b, file, table, []int{0}, func(scan format.Scan) format.Reader { return NewReader(scan) })
		})
	}
}

func BenchmarkWriter(b *testing.B) {
	for _, c := range benchmarkColumns {
		b.Run(c.name, func(b *testing.B) {
			table := formattest.Schema(b, c.ddl)
			batch := newSample(1, c.nulls, c.distinct).batch(table, 1<<18)
			w, err := NewWriter(table, Snappy)
			check.OK(b, err)
			var file bytes.Buffer
			for b.Loop() {
				file.Reset()
				check.OK(b, w.Begin(&file))
				check.OK(b, w.Write(batch))
				check.OK(b, w.End())
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(int64(b.N)*batch.NumRows()), "ns/row")
		})
	}
}

var benchmarkColumns = []struct {
	name, ddl string
	nulls     float64
	distinct  int64
}{
	{"plain bigint", "v BIGINT", 0, 1 << 24},
	{"dictionary bigint", "v BIGINT", 0, 5000},
	{"bigint with nulls", "v BIGINT", 0.1, 5000},
	{"plain string", "v STRING", 0, 1 << 24},
	{"dictionary string", "v STRING", 0, 1000},
	{"list", "v ARRAY<INT>", 0.1, 1000},
}
