package parquet

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	meta "github.com/parquet-go/parquet-go/format"
	"pgregory.net/rapid"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/column/columntest"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format/formattest"
	"github.com/arrowstream/arrowstream/internal/testing/check"
)

func TestMain(m *testing.M) { formattest.Main(m) }

const everyType = `b BOOLEAN, i8 TINYINT, i16 SMALLINT, i32 INT, i64 BIGINT, f FLOAT, d DOUBLE, small DECIMAL(9,2), medium DECIMAL(18,0),
	large DECIMAL(38,10), s STRING, bin BINARY, day DATE, ts TIMESTAMP, ntz TIMESTAMP_NTZ,
	list ARRAY<ARRAY<INT>>, m MAP<STRING, ARRAY<STRUCT<x: DOUBLE, y: STRING>>>, st STRUCT<a: BOOLEAN, inner: STRUCT<z: DECIMAL(20,1)>>`

// A sample is a source of values, whose share of NULLs and number of distinct values can be set.
type sample struct {
	*rand.Rand
	nulls    float64
	distinct int64
}

func newSample(seed uint64, nulls float64, distinct int64) sample {
	return sample{rand.New(rand.NewPCG(seed, 0)), nulls, distinct}
}

func (s sample) batch(table *types.Type, rows int) arrow.RecordBatch {
	b := column.NewBuilder(column.Heap(), table.Arrow(), rows)
	for range rows {
		s.present(b, table)
	}
	return column.Record(column.Heap(), table.Schema(), column.Batch{Columns: column.Fields(b.Finish()), Rows: rows})
}

func (s sample) value(b *column.Builder, t *types.Type) {
	if s.Float64() < s.nulls {
		b.AppendNull()
	} else {
		s.present(b, t)
	}
}

func (s sample) present(b *column.Builder, t *types.Type) {
	n := s.Int64N(s.distinct) - s.distinct/2
	switch t.Kind {
	case types.KindBoolean:
		b.AppendBool(n&1 == 0)
	case types.KindByte:
		column.Append(b, int8(n))
	case types.KindShort:
		column.Append(b, int16(n))
	case types.KindInt, types.KindDate, types.KindYearMonth:
		column.Append(b, int32(n%100_000))
	case types.KindFloat:
		column.Append(b, float32(n)/4)
	case types.KindDouble:
		column.Append(b, float64(n)/8)
	case types.KindDecimal:
		column.Append(b, decimal128.FromI64(n%1e8).IncreaseScaleBy(t.Precision-9))
	case types.KindString, types.KindBinary:
		b.AppendString(strings.Repeat(fmt.Sprint("é", n), int(n&3)))
	case types.KindArray:
		for range s.IntN(4) {
			s.value(b.Child(0), t.Elem)
		}
		b.EndList()
	case types.KindMap:
		for range s.IntN(2) {
			s.present(b.Child(0).Child(0), t.Key)
			s.value(b.Child(0).Child(1), t.Elem)
			b.Child(0).EndStruct()
		}
		b.EndList()
	case types.KindStruct:
		for i, f := range t.Fields {
			s.value(b.Child(i), f.Type)
		}
		b.EndStruct()
	default:
		column.Append(b, n*1001)
	}
}

func write(t testing.TB, codec Codec, batches ...arrow.RecordBatch) []byte {
	t.Helper()
	table, err := types.FromSchema(batches[0].Schema())
	check.OK(t, err)
	w, err := NewWriter(table, codec)
	check.OK(t, err)
	var file bytes.Buffer
	check.OK(t, w.Begin(&file))
	for _, batch := range batches {
		check.OK(t, w.Write(batch))
	}
	check.OK(t, w.End())
	return file.Bytes()
}

func rowsOf(t testing.TB, batches ...arrow.RecordBatch) (rows []string) {
	for _, batch := range batches {
		check.OK(t, formattest.Collect(&rows)(batch))
	}
	return rows
}

func read(t testing.TB, data []byte, table *types.Type, batchRows int) ([]string, error) {
	scan := formattest.Scan(t, table)
	scan.BatchRows = batchRows
	return formattest.Read(NewReader(scan), formattest.File(data))
}

func sameRows(t interface{ Fatalf(string, ...any) }, got, want []string) {
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("row %d is\n%s, want\n%s", i, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Fatalf("got %d rows, want %d", len(got), len(want))
	}
}

func anyType(t *rapid.T, flat []*types.Type, depth int) *types.Type {
	switch choice := rapid.IntRange(0, 5).Draw(t, "shape"); {
	case depth == 0 || choice < 3:
		return rapid.SampledFrom(flat).Draw(t, "type")
	case choice == 3:
		return types.Array(anyType(t, flat, depth-1))
	case choice == 4:
		return types.Map(anyType(t, flat, depth-1), anyType(t, flat, depth-1))
	}
	return anyStruct(t, flat, depth-1)
}

func anyStruct(t *rapid.T, flat []*types.Type, depth int) *types.Type {
	s := types.Struct()
	for i := range rapid.IntRange(1, 3).Draw(t, "fields") {
		s.Fields = append(s.Fields, types.Field{Name: fmt.Sprint("c", i), Type: anyType(t, flat, depth)})
	}
	return s
}

func TestRoundTrip(t *testing.T) {
	var flat []*types.Type
	for _, f := range formattest.Schema(t, everyType+", ym INTERVAL YEAR TO MONTH, dt INTERVAL DAY TO SECOND").Fields {
		if !f.Type.IsNested() {
			flat = append(flat, f.Type)
		}
	}
	rapid.Check(t, func(r *rapid.T) {
		table := anyStruct(r, flat, 3)
		var batches []arrow.RecordBatch
		for range rapid.IntRange(1, 3).Draw(r, "batches") {
			s := newSample(rapid.Uint64().Draw(r, "seed"), rapid.SampledFrom([]float64{0, 0.02, 0.5, 1}).Draw(r, "nulls"),
				rapid.SampledFrom([]int64{1, 5, 1 << 30}).Draw(r, "distinct"))
			rows := rapid.IntRange(0, 200).Draw(r, "rows")
			batches = append(batches, s.batch(table, rows).NewSlice(int64(rows/7), int64(rows)))
		}
		data := write(t, rapid.SampledFrom([]Codec{Uncompressed, Snappy, Gzip, Zstd}).Draw(r, "codec"), batches...)
		got, err := read(t, data, table, rapid.IntRange(1, 300).Draw(r, "batchRows"))
		if err != nil {
			r.Fatal(err)
		}
		sameRows(r, got, rowsOf(t, batches...))
	})
}

func TestSchemaComesFromFooter(t *testing.T) {
	table := formattest.Schema(t, everyType)
	got, err := InferSchema(t.Context(), formattest.File(write(t, Snappy, newSample(1, 0, 5).batch(table, 0))))
	if err != nil || !got.Equal(table) {
		t.Fatalf("got %v, %v", got, err)
	}
}

func TestChunkLeavesItsDictionary(t *testing.T) {
	table := formattest.Schema(t, "s STRING, n BIGINT, list ARRAY<STRING>")
	batches := []arrow.RecordBatch{newSample(1, 0.1, 5).batch(table, 33_000), newSample(2, 0.1, 1<<40).batch(table, 110_000)}
	data := write(t, Snappy, batches...)

	scan := formattest.Scan(t, table)
	scan.BatchRows = 5000
	var got []string
	dictionaries, plain := map[arrow.ArrayData]int{}, 0
	check.OK(t, formattest.Run(NewReader(scan), formattest.File(data), func(batch arrow.RecordBatch) error {
		if dict, ok := column.DictOf(batch.Column(0)); ok {
			dictionaries[dict.ID]++
		} else {
			plain++
		}
		return formattest.Collect(&got)(batch)
	}))
	sameRows(t, got, rowsOf(t, batches...))
	if len(dictionaries) != 1 || plain == 0 {
		t.Errorf("got %d dictionaries and %d plain batches, want one that is shared and then left", len(dictionaries), plain)
	}
}

func TestWritesDictionaryArrays(t *testing.T) {
	table, a := formattest.Schema(t, "s STRING"), columntest.Arena(t)
	values := columntest.Parse(t, arrow.BinaryTypes.String, `["unused", "x", "y", "x"]`)
	var batches []arrow.RecordBatch
	for _, wanted := range [][]int32{{1, 2, 3, 1, 2, 2}, {3}} {
		valid := column.AllValid(a, len(wanted))
		valid.SetNull(4)
		codes, arr := column.NewDict(a, values.Data(), len(wanted), valid)
		copy(codes, wanted)
		batches = append(batches, column.Record(a, table.Schema(), column.Batch{Columns: []arrow.Array{arr}, Rows: len(wanted)}))
	}
	got, err := read(t, write(t, Snappy, batches...), table, 10)
	check.OK(t, err)
	sameRows(t, got, []string{`["x"]`, `["y"]`, `["x"]`, `["x"]`, `[null]`, `["y"]`, `["x"]`})
}

func batchOf(t testing.TB, ddl string, columns ...string) arrow.RecordBatch {
	schema := formattest.Schema(t, ddl).Schema()
	var b column.Batch
	for i, list := range columns {
		b.Columns = append(b.Columns, columntest.Parse(t, schema.Field(i).Type, list))
		b.Rows = b.Columns[i].Len()
	}
	return column.Record(column.Heap(), schema, b)
}

func rowGroupsOf(t testing.TB, data []byte) []storedGroup {
	footer, err := readFooter(t.Context(), formattest.File(data))
	check.OK(t, err)
	return footer.rowGroups
}

func TestStatistics(t *testing.T) {
	data := write(t, Snappy, batchOf(t, "n INT, zero DOUBLE, nan DOUBLE, s STRING, big DECIMAL(20,0), none INT",
		`[5, null, -2]`, `[0, 0, 0]`, `[1, "NaN", 3]`, `["é", "", "z"]`, `["1", "-1", "0"]`, `[null, null, null]`))
	want := []meta.Statistics{
		{NullCount: 1, MinValue: column.Cast[byte]([]int32{-2}), MaxValue: column.Cast[byte]([]int32{5})},
		{MinValue: column.Cast[byte]([]float64{math.Copysign(0, -1)}), MaxValue: make([]byte, 8)},
		{},
		{MaxValue: []byte("é")},
		{MinValue: bytes.Repeat([]byte{0xFF}, 16), MaxValue: append(make([]byte, 15), 1)},
		{NullCount: 3},
	}
	for i, chunk := range rowGroupsOf(t, data)[0].Columns {
		if got := chunk.MetaData.Statistics; fmt.Sprint(got) != fmt.Sprint(want[i]) {
			t.Errorf("column %d: got %v, want %v", i, got, want[i])
		}
	}
}

func TestRowGroupsAreBounded(t *testing.T) {
	table := formattest.Schema(t, "n TINYINT")
	data := write(t, Uncompressed, slices.Repeat([]arrow.RecordBatch{newSample(1, 0, 5).batch(table, rowGroupRows/8)}, 9)...)
	groups := rowGroupsOf(t, data)
	if len(groups) != 2 || groups[0].NumRows != rowGroupRows || groups[1].NumRows != rowGroupRows/8 {
		t.Errorf("got %d row groups, the first of %d rows", len(groups), groups[0].NumRows)
	}
}

func TestUnwritableSchemas(t *testing.T) {
	for _, ddl := range []string{"a VOID", "a ARRAY<INTERVAL>", "a STRUCT<>", "a INT, A INT", "a ARRAY<STRUCT<x: INT, X: INT>>"} {
		table, err := types.ParseSchema(ddl)
		if err == nil && CheckSchema(table) == nil {
			t.Errorf("%s is accepted", ddl)
		}
	}
}

func TestPlainAndDictionaryArraysShareAPage(t *testing.T) {
	table, a := formattest.Schema(t, "s STRING"), columntest.Arena(t)
	plain := columntest.Parse(t, arrow.BinaryTypes.String, `["x", "", "x", null, "y", "x"]`)
	codes, encoded := column.NewDict(a, columntest.Parse(t, arrow.BinaryTypes.String, `["z", "x"]`).Data(), 3, nil)
	copy(codes, []int32{1, 0, 1})
	var batches []arrow.RecordBatch
	for _, arr := range []arrow.Array{plain, encoded, plain} {
		batches = append(batches, column.Record(a, table.Schema(), column.Batch{Columns: []arrow.Array{arr}, Rows: arr.Len()}))
	}
	got, err := read(t, write(t, Snappy, batches...), table, 10)
	check.OK(t, err)
	sameRows(t, got, rowsOf(t, batches...))
}
