package avro_test

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math/big"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	peer "github.com/twmb/avro"
	"pgregory.net/rapid"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/column/columntest"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/avro"
	"github.com/arrowstream/arrowstream/internal/io/format/render"
	"github.com/arrowstream/arrowstream/internal/testing/check"
)

// schema lets JSON be written with single quotes.
func schema(text string) string { return strings.ReplaceAll(text, "'", `"`) }

func record(fields ...string) string {
	return schema(`{'type': 'record', 'name': 'R', 'fields': [{` + strings.Join(fields, "}, {") + `}]}`)
}

// decode reads records in one schema as another, and stops at the first error.
func decode(a *column.Arena, writer, reader string, records ...[]byte) (arrow.Array, *types.Type, error) {
	from, err := avro.Parse(writer)
	if err != nil {
		return nil, nil, err
	}
	to, err := avro.Parse(reader)
	if err != nil {
		return nil, nil, err
	}
	t, err := to.Type(avro.Naming{})
	if err != nil {
		return nil, nil, err
	}
	program, err := avro.Compile(from, to)
	b := column.NewBuilder(a, t.Arrow(), 0)
	for i := 0; err == nil && i < len(records); i++ {
		err = program.Decode(records[i], b)
	}
	return b.Finish(), t, err
}

func encode(values arrow.Array, t *types.Type, text string, row int) ([]byte, error) {
	s, err := avro.Parse(text)
	if err != nil {
		return nil, err
	}
	encoder, err := avro.NewEncoder(t, s)
	if err != nil {
		return nil, err
	}
	return encoder(values)(nil, row)
}

func show(values arrow.Array, t *types.Type, row int) string {
	return string(render.JSON(values, t, render.JSONOptions{KeepNulls: true, Exact: true})(nil, row))
}

// The library twmb/avro writes each value. We must read it as Spark would, and write the same bytes again.
func TestTypesAgreeWithThePeer(t *testing.T) {
	moment := time.Date(1969, 12, 31, 23, 59, 58, 123456000, time.UTC)
	largest, _ := new(big.Rat).SetString("-" + strings.Repeat("9", 38))
	for _, c := range []struct {
		schema string
		value  any
		want   string
	}{
		{`'null'`, nil, "void null"},
		{`'boolean'`, true, "boolean true"},
		{`'int'`, -1 << 31, "int -2147483648"},
		{`{'type': 'long', 'logicalType': 'unheard-of'}`, int64(1<<63 - 1), "bigint 9223372036854775807"},
		{`'float'`, float32(0.1), "float 0.1"},
		{`'double'`, -2.5, "double -2.5"},
		{`'string'`, "é", `string "é"`},
		{`'bytes'`, []byte{0xFF}, `binary "/w=="`},
		{`{'type': 'fixed', 'name': 'F', 'size': 2}`, []byte{0, 1}, `binary "AAE="`},
		{`{'type': 'enum', 'name': 'E', 'symbols': ['A', 'B']}`, "B", `string "B"`},
		{`{'type': 'int', 'logicalType': 'date'}`, moment, `date "1969-12-31"`},
		{`{'type': 'long', 'logicalType': 'timestamp-millis'}`, moment, `timestamp "1969-12-31T23:59:58.123Z"`},
		{`{'type': 'long', 'logicalType': 'local-timestamp-micros'}`, moment, `timestamp_ntz "1969-12-31T23:59:58.123456"`},
		{`{'type': 'int', 'spark.sql.catalyst.type': 'interval month'}`, 3, `interval month "INTERVAL '3' MONTH"`},
		{`{'type': 'bytes', 'logicalType': 'decimal', 'precision': 3, 'scale': 2}`, big.NewRat(128, 100), "decimal(3,2) 1.28"},
		{`{'type': 'bytes', 'logicalType': 'decimal', 'precision': 38}`, largest, "decimal(38,0) " + largest.RatString()},
		{`{'type': 'fixed', 'name': 'F', 'size': 20, 'logicalType': 'decimal', 'precision': 5, 'scale': 1}`,
			big.NewRat(-129, 10), "decimal(5,1) -12.9"},
		{`{'type': 'map', 'values': {'type': 'array', 'items': ['int', 'null']}}`, map[string]any{"k": []any{1, nil}},
			`map<string,array<int>> {"k":[1,null]}`},
		{`['null', 'long', 'int']`, int64(1 << 40), "bigint 1099511627776"},
		{`['float', 'double']`, 0.1, "double 0.1"},
		{`['int', 'null', 'string']`, "a", `struct<member0:int,member1:string> {"member0":null,"member1":"a"}`},
		{
			record(`'name': 'a', 'type': {'type': 'enum', 'name': 'n.E', 'symbols': ['X']}`, `'name': 'b', 'type': ['null', 'n.E']`),
			map[string]any{"a": "X", "b": "X"}, `struct<a:string,b:string> {"a":"X","b":"X"}`,
		},
	} {
		text := schema(c.schema)
		var decoded any
		theirs := peer.MustParse(text)
		data, err := theirs.Encode(c.value)
		check.OK(t, err)
		values, typ, err := decode(columntest.Arena(t), text, text, data)
		check.OK(t, err)
		if typ.String()+" "+show(values, typ, 0) != c.want {
			t.Errorf("%s gives %s %s, want %s", text, typ, show(values, typ, 0), c.want)
		}
		again, err := encode(values, typ, text, 0)
		check.OK(t, err)
		if rest, err := theirs.Decode(again, &decoded); err != nil || len(rest) > 0 ||
			!bytes.Equal(again, data) && text != `["float", "double"]` {
			t.Errorf("%s is written as %x, and by the peer as %x (%v)", text, again, data, err)
		}
	}
}

// A shape is a random schema, a later version of it, and a way to make values of the first.
type shape struct {
	writer, reader any
	value          func() any
}

func drawShape(t *rapid.T, depth int, names *int) shape {
	*names++
	name, count := fmt.Sprint("N", *names), rapid.IntRange(0, 3)
	readAs := func(choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "read as") }
	switch rapid.IntRange(0, 4+min(depth, 1)*5).Draw(t, "kind") {
	case 0:
		return shape{"int", readAs("int", "long", "float", "double"), func() any { return rapid.Int32().Draw(t, "int") }}
	case 1:
		return shape{"long", readAs("long", "double"), func() any { return rapid.Int64().Draw(t, "long") }}
	case 2:
		return shape{"float", readAs("float", "double"), func() any { return rapid.Float32().Draw(t, "float") }}
	case 3:
		return shape{"string", readAs("string", "bytes"), func() any { return rapid.String().Draw(t, "string") }}
	case 4:
		return shape{
			map[string]any{"type": "enum", "name": name, "symbols": []string{"A", "B", "C"}},
			map[string]any{"type": "enum", "name": name, "symbols": []string{"D", "C", "A"}, "default": "D"},
			func() any { return readAs("A", "B", "C") },
		}
	case 5:
		item := drawShape(t, depth-1, names)
		return shape{map[string]any{"type": "array", "items": item.writer}, map[string]any{"type": "array", "items": item.reader}, func() any {
			items := make([]any, count.Draw(t, "items"))
			for i := range items {
				items[i] = item.value()
			}
			return items
		}}
	case 6:
		item := drawShape(t, depth-1, names)
		return shape{map[string]any{"type": "map", "values": item.writer}, map[string]any{"type": "map", "values": item.reader}, func() any {
			return map[string]any{"a": item.value(), readAs("a", "b", ""): item.value()}
		}}
	case 7:
		inner := drawShape(t, 0, names)
		return shape{[]any{"null", inner.writer, "boolean"}, []any{"boolean", inner.reader, "null"}, func() any {
			return []any{nil, true, inner.value(), inner.value()}[count.Draw(t, "branch")]
		}}
	}
	kept, renamed, dropped := drawShape(t, depth-1, names), drawShape(t, depth-1, names), drawShape(t, depth-1, names)
	return shape{
		map[string]any{"type": "record", "name": name, "fields": []map[string]any{
			{"name": "dropped", "type": dropped.writer}, {"name": "kept", "type": kept.writer}, {"name": "old", "type": renamed.writer},
		}},
		map[string]any{"type": "record", "name": name, "fields": []map[string]any{
			{"name": "new", "aliases": []string{"old"}, "type": renamed.reader},
			{"name": "added", "type": map[string]any{"type": "array", "items": "double"}, "default": []int{1, 2}},
			{"name": "kept", "type": kept.reader},
		}},
		func() any {
			return map[string]any{"dropped": dropped.value(), "kept": kept.value(), "old": renamed.value()}
		},
	}
}

func TestResolutionAgreesWithThePeer(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := drawShape(t, 3, new(int))
		writer, _ := json.Marshal(s.writer)
		reader, _ := json.Marshal(s.reader)
		from, to := peer.MustParse(string(writer)), peer.MustParse(string(reader))
		resolved, err := peer.Resolve(from, to)
		check.OK(t, err)
		records := make([][]byte, 4)
		for i := range records {
			records[i], err = from.Encode(s.value())
			check.OK(t, err)
		}
		values, typ, err := decode(column.Heap(), string(writer), string(reader), records...)
		check.OK(t, err)
		for i := 1; i < len(records); i++ {
			again, err := encode(column.Slice(column.Heap(), values, 1, len(records)), typ, string(reader), i-1)
			check.OK(t, err)
			var got, want any
			_, err = resolved.Decode(records[i], &want)
			check.OK(t, err)
			if _, err = to.Decode(again, &got); err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("%s as %s\n got %#v (%v)\nwant %#v", writer, reader, got, err, want)
			}
		}
	})
}

const (
	nulls    = `{'type': 'array', 'items': 'null'}`
	cents    = `{'type': 'bytes', 'logicalType': 'decimal', 'precision': 3, 'scale': 2}`
	millis   = `{'type': 'long', 'logicalType': 'timestamp-millis'}`
	twoKinds = `{'type': 'enum', 'name': 'E', 'symbols': ['A', 'B']}`
)

// readings holds a writer's schema, the reader's if that differs, data in hexadecimal, and the value or a part of the error.
var readings = [][4]string{
	{`{'type': 'array', 'items': 'int'}`, "", "03040204020600", "[1,2,3]"},
	{`'int'`, "", "02ff", "1"},
	{millis, `{'type': 'long', 'logicalType': 'timestamp-micros'}`, "d00f", `"1970-01-01T00:00:01.000Z"`},
	{cents, `{'type': 'bytes', 'logicalType': 'decimal', 'precision': 9, 'scale': 3}`, "0205", "0.050"},
	{`'int'`, `['null', 'string', 'double', 'long']`, "02", `{"member0":null,"member1":1.0,"member2":null}`},
	{record(`'name': 'a', 'type': 'null'`), record(
		`'name': 'b', 'type': 'bytes', 'default': '\u00ff'`, `'name': 'c', 'type': ['null', 'int'], 'default': 7`,
		`'name': 'd', 'default': {'k': {}}, 'type': {'type': 'map', 'values': `+
			`{'type': 'record', 'name': 'S', 'fields': [{'name': 'e', 'type': `+twoKinds+`, 'default': 'B'}]}}`,
	), "", `{"b":"/w==","c":7,"d":{"k":{"e":"B"}}}`},

	{`'long'`, "", "", "at byte 0, it ends too soon"},
	{`'long'`, "", "ffffffffffffffffffff01", "out of range"},
	{`'int'`, "", "8080808010", "out of range"},
	{`'boolean'`, "", "02", "neither 0 nor 1"},
	{`'string'`, "", "feffffffffffffffff01", "ends too soon"},
	{`'string'`, "", "01", "ends too soon"},
	{`['null', 'int']`, "", "04", "out of range"},
	{millis, "", "feffffffffffffffff01", "out of range"},
	{cents, "", "0403e8", "out of range"},
	{cents, "", "2201" + strings.Repeat("00", 16), "out of range"},
	{nulls, "", "feffffff0f00", "too many values"},
	{nulls, "", "ffffffffffffffffff0100", "too many values"},
	{record(`'name': 'a', 'type': ` + nulls), record(`'name': 'b', 'type': 'int', 'default': 0`), "feffffff0f00", "too many values"},
	{twoKinds, `{'type': 'enum', 'name': 'E', 'symbols': ['A']}`, "02", "no symbol B"},
	{`['null', 'int']`, `'int'`, "00", "null was written, which cannot be read as int"},
	{`'long'`, `'int'`, "00", "long was written, which cannot be read as int"},
	{record(`'name': 'a', 'type': 'int'`), record(`'name': 'b', 'type': 'int'`), "00", "in the field b, nothing was written"},
	{record(`'name': 'a', 'type': 'int'`), record(`'name': 'b', 'type': 'int', 'default': null`), "00", "default is not of the field's type"},

	{record(`'name': 'a', 'type': 'int', 'default': null, 'order': 'any'`), "", "02", `{"a":1}`},
	{record(`'name': 'a-b', 'type': 'int', 'logicalType': 'date'`), "", "02", `{"a-b":1}`},
	{`{'type': 'bytes', 'logicalType': 'decimal', 'precision': 2, 'scale': 3}`, "", "0201", `"AQ=="`},
	{`{'type': 'fixed', 'name': 'F', 'size': 1, 'logicalType': 'decimal', 'precision': 9}`, "", "01", `"AQ=="`},
	{`{'type': 'bytes', 'logicalType': 'decimal'}`, "", "0201", `"AQ=="`},
	{`{'type': 'string', 'logicalType': 'date'}`, "", "0261", `"a"`},
	{`{'type': {'type': 'array', 'items': {'type': 'int'}}}`, "", "020200", "[1]"},

	{record(`'name': 'next', 'type': ['null', 'R']`), "", "00", "in the field next, the record R contains itself"},
	{`{'type': 'bytes', 'logicalType': 'decimal', 'precision': 39}`, "", "", "38 digits"},
	{`['int', 'int']`, "", "", `duplicate union type "int"`},
	{`'integer'`, "", "", `unknown primitive "integer"`},
	{`int`, "", "", "not JSON"},
	{strings.Repeat(`{'type': 'array', 'items': `, 100) + "'int'" + strings.Repeat("}", 100), "", "", "more than 100 deep"},
	{doubling(30), "", "", "more than 100000 types"},
}

// doubling returns a short schema that stands for 2^n types.
func doubling(n int) string {
	s := `{'type': 'fixed', 'name': 'T0', 'size': 1}`
	for i := range n {
		s = fmt.Sprintf(`{'type': 'record', 'name': 'T%d', 'fields': [{'name': 'a', 'type': %s}, {'name': 'b', 'type': 'T%d'}]}`, i+1, s, i)
	}
	return s
}

func reading(t testing.TB, c [4]string) (writer, reader string, data []byte) {
	data, err := hex.DecodeString(c[2])
	check.OK(t, err)
	return schema(c[0]), schema(cmp.Or(c[1], c[0])), data
}

func TestReadings(t *testing.T) {
	for _, c := range readings {
		writer, reader, data := reading(t, c)
		values, typ, err := decode(columntest.Arena(t), writer, reader, data)
		if err != nil && !strings.Contains(err.Error(), c[3]) || err == nil && show(values, typ, 0) != c[3] {
			t.Errorf("%s in %.200s as %.200s gives %v (%v), want %s", c[2], writer, reader, values, err, c[3])
		}
	}
}

func TestALongArrayOfALargeEnumIsRead(t *testing.T) {
	symbols := make([]string, 20_000)
	for i := range symbols {
		symbols[i] = fmt.Sprint("S", i)
	}
	text := schema(`{'type': 'array', 'items': {'type': 'enum', 'name': 'E', 'symbols': ['` + strings.Join(symbols, "', '") + `']}}`)
	data, err := peer.MustParse(text).Encode(symbols)
	check.OK(t, err)
	values, _, err := decode(columntest.Arena(t), text, text, data)
	check.OK(t, err)
	if values.(*array.List).ListValues().Len() != len(symbols) {
		t.Errorf("got %.100v", values)
	}
}

func TestWhatASchemaCannotHoldIsRefused(t *testing.T) {
	for _, c := range [][4]string{
		{"bigint", "1", `'int'`, "bigint cannot be written as Avro's int"},
		{"timestamp_ntz", "1", millis, "cannot be written"},
		{"decimal(9,2)", `"10.00"`, cents, "too large for a decimal(3,2)"},
		{"string", `"C"`, twoKinds, `no symbol "C"`},
		{"binary", `"AA=="`, `{'type': 'fixed', 'name': 'F', 'size': 2}`, "takes 2 bytes, not 1"},
		{"struct<A:array<int>>", `{"A": [null]}`, record(`'name': 'a', 'type': {'type': 'array', 'items': 'int'}`),
			"in the field a, the value is NULL"},
		{"struct<a:int,b:int>", `{}`, record(`'name': 'a', 'type': 'int'`), "has no field b"},
		{"struct<a:int>", `{}`, record(`'name': 'a', 'type': 'int'`, `'name': 'b', 'type': 'int'`), "in the field b, the struct has no value"},
		{"struct<member0:int,member1:string>", `{}`, `['int', 'string']`, "the value is NULL"},
	} {
		typ, err := types.Parse(c[0])
		check.OK(t, err)
		if _, err := encode(columntest.Parse(t, typ.Arrow(), "["+c[1]+"]"), typ, schema(c[2]), 0); !strings.Contains(fmt.Sprint(err), c[3]) {
			t.Errorf("%s as %s: %v, want %s", c[0], c[2], err, c[3])
		}
	}
}

// FuzzDecode checks that any schemas and any bytes give a valid array, whose value survives being written and read again.
func FuzzDecode(f *testing.F) {
	for _, c := range readings {
		writer, reader, data := reading(f, c)
		f.Add(writer, reader, data)
	}
	f.Fuzz(func(t *testing.T, writer, reader string, data []byte) {
		a := columntest.Arena(t)
		values, typ, err := decode(a, writer, reader, data, data)
		if values == nil {
			return
		}
		// ValidateFull would also want strings to be UTF-8, which Spark does not.
		check.OK(t, array.Validate(values))
		if (err == nil) != (values.Len() == 2) || values.Len() == 1 {
			t.Fatalf("there are %d rows after the error %v", values.Len(), err)
		}
		if err != nil {
			return
		}
		again, err := encode(values, typ, reader, 1)
		if err != nil {
			return // some unions are read as a type that no one branch holds
		}
		back, _, err := decode(a, reader, reader, again)
		check.OK(t, err)
		if show(back, typ, 0) != show(values, typ, 0) {
			t.Errorf("%s came back as %s", show(values, typ, 0), show(back, typ, 0))
		}
	})
}

func BenchmarkDecode(b *testing.B) {
	text := record(`'name': 'id', 'type': 'long'`, `'name': 'user', 'type': 'string'`, `'name': 'page', 'type': ['null', 'string']`,
		`'name': 'price', 'type': 'double'`, `'name': 'ts', 'type': `+millis)
	records, theirs := make([][]byte, 8192), peer.MustParse(text)
	for i := range records {
		var err error
		records[i], err = theirs.Encode(map[string]any{
			"id": i, "user": fmt.Sprint("user", i), "page": "/items/42", "price": 1.5, "ts": time.Unix(1.7e9, 0),
		})
		check.OK(b, err)
	}
	a := column.NewArena(&column.Pool{})
	for b.Loop() {
		_, _, err := decode(a, text, text, records...)
		check.OK(b, err)
		a.Reset()
	}
	b.ReportMetric(float64(len(records)*b.N)/b.Elapsed().Seconds(), "rows/s")
}
