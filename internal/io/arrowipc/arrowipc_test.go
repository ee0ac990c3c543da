package arrowipc

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	flatbuffers "github.com/google/flatbuffers/go"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/column/columntest"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/testing/check"
)

// streamOf makes a batch of each array, in a column named c.
func streamOf(t testing.TB, arrays []arrow.Array, options ...ipc.Option) []byte {
	var out bytes.Buffer
	schema := arrow.NewSchema([]arrow.Field{{Name: "c", Type: arrays[0].DataType(), Nullable: true}}, nil)
	w := ipc.NewWriter(&out, append(options, ipc.WithSchema(schema))...)
	for _, arr := range arrays {
		check.OK(t, w.Write(array.NewRecordBatch(schema, []arrow.Array{arr}, int64(arr.Len()))))
	}
	check.OK(t, w.Close())
	return out.Bytes()
}

func optionsFor(t testing.TB, sqlType string) Options {
	row, err := types.ParseSchema("c " + sqlType)
	check.OK(t, err)
	return Options{Row: row, MaxBytes: 1 << 20}
}

// decoded returns the column as JSON, or the error's text.
func decoded(t testing.TB, stream []byte, options Options) string {
	batches, err := ReadStream(stream, options)
	if err != nil {
		return err.Error()
	}
	var all string
	for _, rows := range batches {
		all += columntest.JSON(t, rows.Column(0))
	}
	return all
}

func dictionaryOf(index, value arrow.DataType) arrow.DataType {
	return &arrow.DictionaryType{IndexType: index, ValueType: value}
}

func fieldsOf(names ...string) arrow.DataType {
	var fields []arrow.Field
	for _, name := range names {
		fields = append(fields, arrow.Field{Name: name, Type: arrow.PrimitiveTypes.Int8, Nullable: true})
	}
	return arrow.StructOf(fields...)
}

var (
	number, fixedWidth, text = arrow.PrimitiveTypes, arrow.FixedWidthTypes, arrow.BinaryTypes

	words = `["é",null,"","more than twelve bytes","é"]`
)

// A conversion with nothing wanted keeps its values. Otherwise want is part of the result or of the error.
var conversions = []struct {
	from             arrow.DataType
	values, to, want string
}{
	{fixedWidth.Boolean, `[true,null,false]`, "BOOLEAN", ""},
	{number.Int8, `[-128,null,127]`, "BIGINT", ""},
	{number.Uint32, `[4294967295]`, "BIGINT", ""},
	{number.Int64, `[-7,null]`, "TINYINT", ""},
	{number.Int64, `[1,128]`, "TINYINT", `column "c": the value in row 1 does not fit`},
	{number.Uint8, `[200]`, "TINYINT", "does not fit"},
	{number.Int32, `[3]`, "DOUBLE", ""},
	{number.Int64, `[18014398509481984]`, "DOUBLE", "does not fit"},
	{number.Float32, `[1.5,null]`, "DOUBLE", ""},
	{number.Float64, `[1.5]`, "FLOAT", "cannot take Arrow's float64"},
	{number.Float64, `[1]`, "BIGINT", "cannot take"},
	{number.Int64, `[1]`, "TIMESTAMP", "cannot take"},
	{arrow.Null, `[null,null]`, "STRUCT<a: ARRAY<INT>>", ""},
	{text.String, words, "STRING", ""},
	{text.LargeString, words, "STRING", ""},
	{text.StringView, words, "STRING", ""},
	{dictionaryOf(number.Uint8, text.String), words, "STRING", ""},
	{dictionaryOf(number.Int64, number.Int16), `[5,null,6,5]`, "INT", ""},
	{text.Binary, `["/w=="]`, "STRING", "cannot take"},
	{text.BinaryView, `["/w==",null]`, "BINARY", ""},
	{&arrow.FixedSizeBinaryType{ByteWidth: 1}, `["/w==",null]`, "BINARY", ""},
	{fixedWidth.Date64, `["1969-12-31",null]`, "DATE", ""},
	{fixedWidth.Timestamp_s, `["2024-01-02T03:04:05Z",null]`, "TIMESTAMP", ""},
	{fixedWidth.Timestamp_s, `[10000000000000000]`, "TIMESTAMP", "does not fit"},
	{fixedWidth.Timestamp_ns, `[-1]`, "TIMESTAMP", "23:59:59.999999Z"},
	{fixedWidth.Timestamp_ms, `[0]`, "TIMESTAMP_NTZ", "without one"},
	{&arrow.TimestampType{Unit: arrow.Millisecond}, `[1]`, "TIMESTAMP_NTZ", "00:00:00.001"},
	{&arrow.TimestampType{Unit: arrow.Millisecond}, `[1]`, "TIMESTAMP", "with a time zone"},
	{fixedWidth.Duration_ms, `[2]`, "INTERVAL DAY TO SECOND", "2000us"},
	{&arrow.Decimal64Type{Precision: 4, Scale: 1}, `["-999.9",null]`, "DECIMAL(5,2)", ""},
	{&arrow.Decimal128Type{Precision: 9, Scale: 1}, `["1000"]`, "DECIMAL(5,2)", "does not fit"},
	{&arrow.Decimal128Type{Precision: 4, Scale: 3}, `["1"]`, "DECIMAL(5,2)", "cannot take"},
	{arrow.LargeListOf(text.StringView), `[["a",null],null,[]]`, "ARRAY<STRING>", ""},
	{arrow.FixedSizeListOf(2, number.Int8), `[[1,2],null,[3,null]]`, "ARRAY<INT>", ""},
	{arrow.ListOf(number.Int32), `[[1000]]`, "ARRAY<TINYINT>", `column "c[]"`},
	{arrow.MapOf(text.String, number.Int8), `[[{"key":"k","value":1}],null]`, "MAP<STRING, INT>", ""},
	{fieldsOf("B", "a"), `[{"B":1,"a":2},null]`, "STRUCT<a: INT, b: INT>", `[{"a":2,"b":1},null]`},
	{fieldsOf("a"), `[]`, "STRUCT<a: INT, b: INT>", `column "c.b" is missing`},
	{fieldsOf("prise"), `[]`, "STRUCT<price: INT>", `did you mean "price"?`},
	{fieldsOf("a", "A"), `[]`, "STRUCT<a: INT>", "two columns"},
	{arrow.ListViewOf(number.Int8), `[[1]]`, "ARRAY<INT>", "a list view"},
}

var codecs = [][]ipc.Option{nil, {ipc.WithLZ4()}, {ipc.WithZstd()}}

func TestConversions(t *testing.T) {
	for _, c := range conversions {
		for _, codec := range codecs {
			got := decoded(t, streamOf(t, []arrow.Array{columntest.Parse(t, c.from, c.values)}, codec...), optionsFor(t, c.to))
			if c.want == "" && got != c.values || !strings.Contains(got, c.want) {
				t.Errorf("%s of %s as %s gave %s", c.values, c.from, c.to, got)
			}
		}
	}
}

func TestEveryTypeIsStoredAsItIs(t *testing.T) {
	const all = `STRUCT<n: VOID, b: BOOLEAN, t: TINYINT, s: SMALLINT, i: INT, l: BIGINT, x: DECIMAL(38,3), y: BINARY, d: DATE,
		ym: INTERVAL YEAR, dt: INTERVAL DAY, ts: TIMESTAMP, ntz: TIMESTAMP_NTZ, f: FLOAT, g: DOUBLE, m: ARRAY<STRUCT<a: STRING>>>`
	options, random := optionsFor(t, all), rand.New(rand.NewPCG(1, 1))
	for _, rows := range []int{0, 1, 300} {
		whole := columntest.Random(column.Heap(), random, options.Row.Fields[0].Type, rows, 50)
		want := column.Slice(column.Heap(), whole, rows/7, rows)
		batches, err := ReadStream(streamOf(t, []arrow.Array{want}), options)
		check.OK(t, err)
		for row := range want.Len() {
			if columntest.Key(batches[0].Column(0), row) != columntest.Key(want, row) {
				t.Fatalf("row %d of %d came back changed", row, rows)
			}
		}
	}
}

func TestDictionariesGrowAndAreReplaced(t *testing.T) {
	dt := dictionaryOf(number.Int8, text.String)
	lists := []string{`["a"]`, `["a","b",null]`, `["c"]`}
	var arrays []arrow.Array
	for _, list := range lists {
		arrays = append(arrays, columntest.Parse(t, dt, list))
	}
	if got := decoded(t, streamOf(t, arrays, ipc.WithDictionaryDeltas(true)), optionsFor(t, "STRING")); got != strings.Join(lists, "") {
		t.Errorf("got %s", got)
	}
}

func int32s(values ...int32) []byte { return column.Cast[byte](values) }

func TestMalformedValuesAreRefused(t *testing.T) {
	const valid = `["abc","défg","abc"]`
	for _, c := range []struct {
		dt        arrow.DataType
		good, bad []byte
		want      string
	}{
		{text.String, int32s(0, 3, 8, 11), int32s(0, 9, 8, 11), "offsets"},
		{text.String, int32s(0, 3, 8, 11), int32s(0, 3, 8, 99), "offsets"},
		{text.String, int32s(0, 3, 8, 11), int32s(-1, 3, 8, 11), "offset at index 0 is negative"},
		{text.String, int32s(0, 3, 8, 11), int32s(0, 5, 8, 11), "row 0 is not UTF-8"},
		{text.String, []byte("fg"), []byte("f\xff"), "row 1 is not UTF-8"},
		{text.StringView, []byte("\x05\x00\x00\x00d"), []byte("\x55\x00\x00\x00d"), "view at slot 1"},
		{dictionaryOf(number.Int32, text.String), int32s(0, 1, 0), int32s(0, 2, 0), "the code 2"},
		{dictionaryOf(number.Int32, text.String), int32s(0, 1, 0), int32s(0, -1, 0), "the code -1"},
	} {
		stream := streamOf(t, []arrow.Array{columntest.Parse(t, c.dt, valid)})
		copy(stream[bytes.LastIndex(stream, c.good):], c.bad)
		if got := decoded(t, stream, optionsFor(t, "STRING")); !strings.Contains(got, c.want) {
			t.Errorf("%s with %v gave %s", c.dt, c.bad, got)
		}
	}
}

func TestWhatExpandsIsRefused(t *testing.T) {
	long := columntest.Parse(t, text.String, fmt.Sprintf("[%q]", strings.Repeat("x", 1<<16)))
	codes := columntest.Parse(t, number.Int8, "[0"+strings.Repeat(",0", 1000)+"]")
	views := make([]byte, 16*1000)
	for row := range 1000 {
		binary.LittleEndian.PutUint32(views[16*row:], 1<<16)
		copy(views[16*row+4:], "xxxx")
	}
	zeros, _ := column.NewFixed[int64](column.Heap(), number.Int64, 1<<18, nil)
	buffers := []*memory.Buffer{nil, memory.NewBufferBytes(column.Cast[byte](zeros))}
	large := array.MakeFromData(array.NewData(number.Int64, len(zeros), buffers, nil, 0, 0))
	for name, c := range map[string]struct {
		arr   arrow.Array
		to    string
		codec []ipc.Option
	}{
		"lz4":        {large, "BIGINT", codecs[1]},
		"zstd":       {large, "BIGINT", codecs[2]},
		"nulls":      {array.NewNull(1 << 19), "BIGINT", nil},
		"rows":       {array.NewNull(1 << 30), "VOID", nil},
		"dictionary": {array.NewDictionaryArray(dictionaryOf(number.Int8, text.String), codes, long), "STRING", nil},
		"views": {array.MakeFromData(array.NewData(text.StringView, 1000,
			[]*memory.Buffer{nil, memory.NewBufferBytes(views), long.Data().Buffers()[2]}, nil, 0, 0)), "STRING", nil},
	} {
		if _, err := ReadStream(streamOf(t, []arrow.Array{c.arr}, c.codec...), optionsFor(t, c.to)); !errors.Is(err, ErrTooLarge) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestDeepAndWideSchemasAreRefused(t *testing.T) {
	deep := number.Int8
	for range 1000 {
		deep = arrow.ListOf(deep)
	}
	for _, dt := range []arrow.DataType{deep, fieldsOf(make([]string, maxFields)...)} {
		_, err := NewDecoder(optionsFor(t, "INT")).Decode(EncodeSchema(arrow.NewSchema([]arrow.Field{{Name: "c", Type: dt}}, nil)), nil)
		if err == nil || !strings.Contains(err.Error(), "more than 32 deep") {
			t.Errorf("got %v", err)
		}
	}
}

// checkValid fails unless whatever is accepted is valid Arrow, and comes back from storage as it was.
func checkValid(t *testing.T, stream []byte, options Options) {
	batches, err := ReadStream(stream, options)
	if err != nil {
		return
	}
	var stored bytes.Buffer
	check.OK(t, WriteStream(&stored, options.Row.Schema(), batches))
	options.MaxBytes = 1 << 30
	again, err := ReadStream(stored.Bytes(), options)
	check.OK(t, err)
	for i, rows := range batches {
		check.OK(t, array.ValidateFull(rows.Column(0)))
		for row := range min(int(rows.NumRows()), 100) {
			if columntest.Key(rows.Column(0), row) != columntest.Key(again[i].Column(0), row) {
				t.Fatalf("row %d came back changed", row)
			}
		}
	}
}

func TestCorruptingAnyByteIsSafe(t *testing.T) {
	for i, c := range conversions {
		if c.want != "" || testing.Short() && i%4 != 0 {
			continue
		}
		stream, options := streamOf(t, []arrow.Array{columntest.Parse(t, c.from, c.values)}), optionsFor(t, c.to)
		for at, good := range stream {
			for _, stream[at] = range []byte{0, good + 1, good - 4, 0x7F, 0xFF} {
				checkValid(t, stream, options)
			}
			stream[at] = good
		}
	}
}

func FuzzReadStream(f *testing.F) {
	for i, c := range conversions {
		f.Add(streamOf(f, []arrow.Array{columntest.Parse(f, c.from, c.values)}, codecs[i%3]...), uint8(i))
	}
	f.Fuzz(func(t *testing.T, stream []byte, which uint8) {
		options := optionsFor(t, conversions[int(which)%len(conversions)].to)
		options.AllowMissing, options.IgnoreUnknown = true, true
		checkValid(t, stream, options)
	})
}

func TestBytesUnderANullNeedNotBeUTF8(t *testing.T) {
	buffers := []*memory.Buffer{
		memory.NewBufferBytes([]byte{0b10}), memory.NewBufferBytes(int32s(0, 1, 2)), memory.NewBufferBytes([]byte("\xffa")),
	}
	arr := array.MakeFromData(array.NewData(text.String, 2, buffers, nil, 1, 0))
	if got := decoded(t, streamOf(t, []arrow.Array{arr}), optionsFor(t, "STRING")); got != `[null,"a"]` {
		t.Errorf("got %s", got)
	}
}

// A gradeType is an extension type such as a program that embeds the library may register.
type gradeType struct{ arrow.ExtensionBase }

type gradeArray struct{ array.ExtensionArrayBase }

func (*gradeType) ArrayType() reflect.Type                                           { return reflect.TypeFor[gradeArray]() }
func (*gradeType) ExtensionName() string                                             { return "grade" }
func (*gradeType) ExtensionEquals(arrow.ExtensionType) bool                          { return true }
func (*gradeType) Serialize() string                                                 { return "" }
func (g *gradeType) Deserialize(arrow.DataType, string) (arrow.ExtensionType, error) { return g, nil }

func TestAnExtensionTypeIsReadAsItsStorage(t *testing.T) {
	grade := &gradeType{arrow.ExtensionBase{Storage: number.Int8}}
	check.OK(t, arrow.RegisterExtensionType(grade))
	t.Cleanup(func() { check.OK(t, arrow.UnregisterExtensionType(grade.ExtensionName())) })
	arr := array.NewExtensionArrayWithStorage(grade, columntest.Parse(t, number.Int8, `[1,null]`))
	if got := decoded(t, streamOf(t, []arrow.Array{arr}), optionsFor(t, "INT")); got != `[1,null]` {
		t.Errorf("got %s", got)
	}
}

func TestAnUnalignedBodyIsRead(t *testing.T) {
	stream := streamOf(t, []arrow.Array{columntest.Parse(t, number.Int64, `[1,null,3]`)})
	batches, err := ReadStream(append([]byte{0}, stream...)[1:], optionsFor(t, "BIGINT"))
	check.OK(t, err)
	got := batches[0].Column(0)
	if address := reflect.ValueOf(column.Raw(got)).Pointer(); address%8 != 0 || columntest.JSON(t, got) != `[1,null,3]` {
		t.Errorf("got %v at %#x", got, address)
	}
}

func TestSchemaMetadataThatExpandsIsRefused(t *testing.T) {
	b := flatbuffers.NewBuilder(0)
	value := b.CreateString(strings.Repeat("x", 1<<16))
	b.StartObject(metadataValue + 1)
	b.PrependUOffsetTSlot(metadataValue, value, 0)
	entry := b.EndObject()
	entries := b.CreateVectorOfTables(slices.Repeat([]flatbuffers.UOffsetT{entry}, 1000))
	b.StartObject(schemaMetadata + 1)
	b.PrependUOffsetTSlot(schemaMetadata, entries, 0)
	_, err := NewDecoder(optionsFor(t, "INT")).Decode(finishMessage(b, ipc.MessageSchema, b.EndObject()), nil)
	if err == nil || !strings.Contains(err.Error(), "custom metadata expands") {
		t.Errorf("got %v", err)
	}
}
