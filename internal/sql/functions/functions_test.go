package functions

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/column/columntest"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/text"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format/render"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/kernels"
)

// An example calls a function. Each argument is a column written "type: values",
// with the values in arrow-go's JSON, or a constant if it starts with "=". The
// outcome is the result's type and values as JSON, or the condition of an error.
type example struct {
	call    string
	args    []string
	outcome string
}

func of(args ...string) []string { return args }

func mustParseType(t testing.TB, ddl string) *types.Type {
	t.Helper()
	typ, err := types.Parse(ddl)
	if err != nil {
		t.Fatal(err)
	}
	return typ
}

func parseColumn(t testing.TB, spec string) (*types.Type, arrow.Array) {
	t.Helper()
	ddl, values, _ := strings.Cut(strings.TrimPrefix(spec, "="), ": ")
	typ := mustParseType(t, ddl)
	return typ, columntest.Parse(t, typ.Arrow(), "["+values+"]")
}

// bindExample also takes "cast TYPE", "try_cast TYPE", "store TYPE", ".field" and "[]" as calls.
func bindExample(t testing.TB, b Binder, call string, args []expr.Expr) (expr.Expr, error) {
	switch verb, ddl, _ := strings.Cut(call, " "); {
	case verb == "cast":
		return b.Cast(args[0], mustParseType(t, ddl))
	case verb == "try_cast":
		return b.TryCast(args[0], mustParseType(t, ddl))
	case verb == "store":
		return b.Store(args[0], mustParseType(t, ddl))
	case verb == "[]":
		return b.Index(args[0], args[1])
	case verb[0] == '.':
		return b.Field(args[0], verb[1:])
	}
	return b.Call(call, args...)
}

func outcomeOf(typ *types.Type, values arrow.Array, err error) string {
	if e, ok := errors.AsType[*fault.Error](err); ok {
		return e.Condition
	}
	show, shown := render.JSON(values, typ, render.JSONOptions{KeepNulls: true, Exact: true}), make([]string, values.Len())
	for row := range shown {
		shown[row] = string(show(nil, row))
	}
	return typ.String() + ": " + strings.Join(shown, ", ")
}

// checkExamples runs each example on whole arrays, on slices of longer ones, and on no rows.
func checkExamples(t *testing.T, settings Settings, examples []example) {
	b := Binder{Settings: settings, Position: fault.Position{Line: 7}}
	for _, x := range examples {
		t.Run(x.call, func(t *testing.T) {
			a := columntest.Arena(t)
			var args []expr.Expr
			var input []*expr.Column
			var whole, sliced, empty column.Batch
			for _, spec := range x.args {
				typ, values := parseColumn(t, spec)
				if spec[0] == '=' {
					args = append(args, &expr.Literal{T: typ, Value: values})
					continue
				}
				rows, c := values.Len(), &expr.Column{T: typ}
				args = append(args, c)
				input = append(input, c)
				whole = column.Batch{Columns: append(whole.Columns, values), Rows: rows}
				thrice := kernels.Concat(a, typ.Arrow(), values, values, values)
				sliced = column.Batch{Columns: append(sliced.Columns, column.Slice(a, thrice, rows, 2*rows)), Rows: rows}
				empty.Columns = append(empty.Columns, column.Slice(a, values, 0, 0))
			}
			e, err := bindExample(t, b, x.call, args)
			if err != nil {
				if got := outcomeOf(nil, nil, err); got != x.outcome || !fault.IsInvalid(err) || !strings.HasPrefix(err.Error(), "7: ") {
					t.Fatalf("on %v: %v, want %s", x.args, err, x.outcome)
				}
				return
			}
			compiled := expr.Compile(e, input, nil)
			for _, in := range []column.Batch{whole, sliced} {
				if values, err := compiled.Eval(a, in); outcomeOf(e.Type(), values, err) != x.outcome {
					t.Errorf("on %v\n got %s\nwant %s", x.args, outcomeOf(e.Type(), values, err), x.outcome)
				}
			}
			if values, err := compiled.Eval(a, empty); err != nil || values.Len() != 0 {
				t.Errorf("on no rows: %v, %v", values, err)
			}
		})
	}
}

var ansiMode = Settings{ANSI: true}

func TestArithmetic(t *testing.T) {
	checkExamples(t, ansiMode, []example{
		{"+", of(`int: 1, null`, `bigint: 2, 9223372036854775807`), `bigint: 3, null`},
		{"+", of(`int: 2147483647`, `=int: 1`), "ARITHMETIC_OVERFLOW"},
		{"-", of(`tinyint: -128`, `tinyint: 1`), "BINARY_ARITHMETIC_OVERFLOW"},
		{"+", of(`string: "1", null`, `=int: 1`), `bigint: 2, null`},
		{"+", of(`int: 1`, `array<int>: [1]`), "DATATYPE_MISMATCH.BINARY_OP_DIFF_TYPES"},
		{"try_multiply", of(`int: 65536, 2, null`, `=int: 32768`), `int: null, 65536, null`},
		{"/", of(`int: 7, null`, `int: 2, 0`), `double: 3.5, null`},
		{"/", of(`int: 7`, `=int: 0`), "DIVIDE_BY_ZERO"},
		{"div", of(`bigint: -9223372036854775808`, `=int: -1`), "ARITHMETIC_OVERFLOW"},
		{"%", of(`bigint: 247, -247, null`, `=int: 123`), `bigint: 1, -1, null`},
		{"pmod", of(`int: -7`, `int: 0`), "REMAINDER_BY_ZERO"},
		{"abs", of(`int: -2147483648`), "ARITHMETIC_OVERFLOW"},
		{"bit_count", of(`bigint: -1, 5, null`), `int: 64, 2, null`},
		{">>>", of(`int: -1, null`, `=int: 33`), `int: 2147483647, null`},
		{"-", of(`decimal(5,2): "-999.99", null`, `=decimal(4,3): "9.999"`), `decimal(7,3): -1009.989, null`},
		{"/", of(`decimal(4,2): "19.99"`, `=int: 3`), `decimal(8,6): 6.663333`},
		{"*", of(`decimal(38,10): "1.0000005"`, `decimal(38,10): "1"`), `decimal(38,6): 1.000001`},
		{"*", of(`decimal(38,0): "99999999999999999999999999999999999999"`, `=int: 2`), outOfRange},
		{"+", of(`=interval month: {"months": 1}`, `date: "2024-01-31", null`), `date: "2024-02-29", null`},
		{"-", of(`date: "2024-01-01"`, `=interval hour: "1h"`), `timestamp: "2023-12-31T23:00:00.000Z"`},
		{"-", of(`date: "2024-03-01"`, `date: "2024-02-01"`), `interval day: "INTERVAL '29' DAY"`},
		{"/", of(`=interval hour: "1h"`, `int: 7, null`), `interval day to second: "INTERVAL '0 00:08:34.285714' DAY TO SECOND", null`},
		{"round", of(`double: 1.005, -0.125, 1e20, null`, `=int: 2`), `double: 1.01, -0.13, 1.0E20, null`},
		{"bround", of(`int: 25, 35`, `=int: -1`), `int: 20, 40`},
		{"ceil", of(`decimal(5,3): "99.995", "-0.125"`), `decimal(3,0): 100, 0`},
		{"log", of(`=int: 2`, `int: 32, 0`), `double: 5.0, null`},
	})
	checkExamples(t, Settings{}, []example{
		{"+", of(`int: 2147483647`, `=int: 1`), `int: -2147483648`},
		{"div", of(`bigint: 7, -9223372036854775808`, `int: 0, -1`), `bigint: null, -9223372036854775808`},
		{"+", of(`string: "1.5", "x"`, `=int: 1`), `double: 2.5, null`},
	})
}

func TestCasts(t *testing.T) {
	checkExamples(t, ansiMode, []example{
		{"cast int", of(`string: " -7 ", null`), `int: -7, null`},
		{"try_cast int", of(`string: "7", "12345678", "", "1/", "1:", "é", "007", "123456789", "5"`),
			`int: 7, 12345678, null, null, null, null, 7, 123456789, 5`},
		{"try_cast tinyint", of(`string: "127", "128", "256", "0000000001"`), `tinyint: 127, null, null, 1`},
		{"cast int", of(`string: "1.9"`), "CAST_INVALID_INPUT"},
		{"cast int", of(`bigint: 2147483648`), "CAST_OVERFLOW"},
		{"cast int", of(`date: 0`), "DATATYPE_MISMATCH.CAST_WITH_FUNC_SUGGESTION"},
		{"try_cast smallint", of(`double: 32767.9, 32768, "NaN"`), `smallint: 32767, null, null`},
		{"cast decimal(10,2)", of(`double: 2.675, "NaN"`), `decimal(10,2): 2.68, null`},
		{"cast date", of(`timestamp: -1, null, 0`), `date: "1969-12-31", null, "1970-01-01"`},
		{"cast bigint", of(`timestamp: -500000`), `bigint: -1`},
		{"cast interval hour", of(`int: 30`), `interval hour: "INTERVAL '30' HOUR"`},
		{"cast interval", of(`string: "1 year 90 minutes"`), `interval: "1 years 1 hours 30 minutes"`},
		{"cast string", of(`array<double>: [1, null], null`), `string: "[1.0, null]", null`},
		{"cast map<string,struct<n:int>>", of(`map<int,struct<s:string>>: [{"key": 1, "value": {"s": "2"}}], null`),
			`map<string,struct<n:int>>: {"1":{"n":2}}, null`},
		{"store tinyint", of(`int: 300`), "CAST_OVERFLOW_IN_TABLE_INSERT"},
		{"store int", of(`string: "1"`), "INCOMPATIBLE_DATA_FOR_TABLE.CANNOT_SAFELY_CAST"},
	})
	checkExamples(t, Settings{}, []example{
		{"cast tinyint", of(`string: "1.9", "300", "x"`), `tinyint: 1, null, null`},
		{"cast tinyint", of(`bigint: 300`), `tinyint: 44`},
		{"cast int", of(`double: 1e10, "NaN"`), `int: 2147483647, 0`},
	})
}

func TestCastsIgnoreWhatLiesUnderNulls(t *testing.T) {
	a := columntest.Arena(t)
	for spec, want := range map[string]string{
		`array<string>: ["x"], ["1"]`:              `array<int>: null, [1]`,
		`struct<a:string>: {"a": "x"}, {"a": "1"}`: `struct<a:int>: null, {"a":1}`,
	} {
		from, values := parseColumn(t, spec)
		ddl, _, _ := strings.Cut(want, ": ")
		in := &expr.Column{T: from}
		e, err := Binder{Settings: ansiMode}.Cast(in, mustParseType(t, ddl))
		if err != nil {
			t.Fatal(err)
		}
		batch := column.Batch{Columns: []arrow.Array{withNulls(a, values, []int32{0})}, Rows: 2}
		if got, err := expr.Compile(e, []*expr.Column{in}, nil).Eval(a, batch); outcomeOf(e.Type(), got, err) != want {
			t.Errorf("got %s, want %s", outcomeOf(e.Type(), got, err), want)
		}
	}
}

func TestComparisonsAndConditionals(t *testing.T) {
	long := of(`string: "a", "z", null`, `=void: null`)
	for c := range minSetSize {
		long = append(long, fmt.Sprintf(`=string: "%c"`, 'a'+c))
	}
	checkExamples(t, ansiMode, []example{
		{"<", of(`=bigint: 1`, `int: 1, 2, null`), `boolean: false, true, null`},
		{"<", of(`tinyint: 127`, `=int: 300`), `boolean: true`},
		{">=", of(`date: "2024-03-01", "2024-02-29"`, `=string: "2024-03-01"`), `boolean: true, false`},
		{"=", of(`map<int,int>: []`, `map<int,int>: []`), "DATATYPE_MISMATCH.INVALID_ORDERING_TYPE"},
		{"<=>", of(`int: 1, null, null, 1`, `int: 1, null, 1, 2`), `boolean: true, true, false, false`},
		{"in", of(`int: 1, 1, 1, null`, `int: 1, 2, 2, 1`, `int: null, null, 3, 1`), `boolean: true, null, false, null`},
		{"in", of(`int: 1, 2, null`, `=int: 1`, `=bigint: 3`), `boolean: true, false, null`},
		{"in", long, `boolean: true, null, null`},
		{"not", of(`boolean: true, false, null`), `boolean: false, true, null`},
		{"isnotnull", of(`string: "", null`), `boolean: true, false`},
		{"if", of(`boolean: true, null`, `=int: 1`, `=decimal(1,1): "0.5"`), `decimal(11,1): 1.0, 0.5`},
		{"coalesce", of(`int: 1`, `boolean: true`), "DATATYPE_MISMATCH.DATA_DIFF_TYPES"},
		{"nullif", of(`int: 1, 2, 3`, `double: 1, 2.5, null`), `int: null, 2, 3`},
		{"greatest", of(`int: 1, null, null`, `int: 2, -1, null`), `int: 2, -1, null`},
		{"uper", of(`string: "a"`), "UNRESOLVED_ROUTINE"},
		{"upper", of(`string: "a"`, `string: "a"`), "WRONG_NUM_ARGS.WITHOUT_SUGGESTION"},
	})
}

func TestStrings(t *testing.T) {
	checkExamples(t, ansiMode, []example{
		{"upper", of(`string: "@az[{ longer than a word", null, ""`), `string: "@AZ[{ LONGER THAN A WORD", null, ""`},
		{"upper", of(`string: "straße", null, "a"`), `string: "STRASSE", null, "A"`},
		{"lower", of(`string: "İΑΣ", "A"`), `string: "i̇ας", "a"`},
		{"upper", of(`string: "ΐ"`), "string: \"\u0399\u0308\u0301\""},
		{"url_encode", of(`string: "a b/é*~"`), `string: "a+b%2F%C3%A9*%7E"`},
		{"url_decode", of(`string: "a+b%2f", null`), `string: "a b/", null`},
		{"url_decode", of(`string: "100%"`), "CANNOT_DECODE_URL"},
		{"length", of(`string: "世界😀", null`), `int: 3, null`},
		{"concat", of(`string: "a", null`, `=int: 1`), `string: "a1", null`},
		{"concat_ws", of(`string: "-", "-", null`, `array<string>: ["", null, "y"], null, []`, `=string: "z"`), `string: "-y-z", "z", null`},
		{"substring", of(`=string: "pipéline"`, `int: 0, -10, 4, null`, `=int: 4`), `string: "pipé", "pi", "élin", null`},
		{"split_part", of(`string: "10.20.30", "10", null, "10."`, `=string: "."`, `=int: 2`), `string: "20", "", null, ""`},
		{"split_part", of(`=string: "a→b"`, `=string: "→"`, `int: -1, -3, 2`), `string: "b", "", "b"`},
		{"split_part", of(`string: "a"`, `=string: ","`, `=int: 0`), "INVALID_INDEX_OF_ZERO"},
		{"lpad", of(`string: "é", "hello"`, `=int: 4`, `=string: "xy"`), `string: "xyxé", "hell"`},
		{"ltrim", of(`=string: "0"`, `string: "00100"`), `string: "100"`},
		{"locate", of(`=string: "."`, `=string: "é.é."`, `int: 3, null`), `int: 4, 0`},
		{"like", of(`string: "aba", "abba", "5%", "é"`, `string: "ab%ba", "ab%ba", "5\\%", "_"`), `boolean: false, true, true, true`},
		{"like", of(`string: "a"`, `=string: "a\\"`), "INVALID_FORMAT.ESC_AT_THE_END"},
		{"rlike", of(`string: "12\n", "x"`, `=string: "^\\p{Digit}+$"`), `boolean: true, false`},
		{"rlike", of(`string: "a"`, `=string: "[a-z&&[^b]]"`), `boolean: true`},
		{"regexp_replace", of(`string: "baac", null`, `=string: "(a*)"`, `=string: "<$1>"`), `string: "<>b<aa><>c<>", null`},
		{"regexp_extract", of(`string: "a"`, `=string: "(a)"`, `=int: 2`), "INVALID_PARAMETER_VALUE.REGEX_GROUP_INDEX"},
		{"split", of(`string: null, ",a,", null, "a ;b", "ab"`, `string: ",", ",", ",", "\\s*;", ""`),
			`array<string>: null, ["","a",""], null, ["a","b"], ["a","b"]`},
		{"unhex", of(`string: "F", "zz"`), `binary: "Dw==", null`},
	})
}

func TestTimes(t *testing.T) {
	zone, err := text.ParseZone("America/New_York")
	if err != nil {
		t.Fatal(err)
	}
	const instants = `timestamp: "2024-03-10T03:00:00Z", "2024-11-03T06:30:00Z", null`
	checkExamples(t, Settings{ANSI: true, TimeZone: zone}, []example{
		{"to_date", of(instants), `date: "2024-03-09", "2024-11-03", null`},
		{"hour", of(instants), `int: 22, 1, null`},
		{"+", of(instants, `=interval day: "24h"`), `timestamp: "2024-03-11T02:00:00.000Z", "2024-11-04T06:30:00.000Z", null`},
		{"date_trunc", of(`=string: "HOUR"`, instants), `timestamp: "2024-03-10T03:00:00.000Z", "2024-11-03T06:00:00.000Z", null`},
		{"date_format", of(instants, `string: "HH z", "MMM d", "y"`), `string: "22 EST", "Nov 3", null`},
		{"to_date", of(`string: "30/02/2024"`, `=string: "dd/MM/yyyy"`), "CANNOT_PARSE_TIMESTAMP"},
		{"try_to_timestamp", of(`string: "1970 01", "x"`, `=string: "yyyy HH"`), `timestamp: "1970-01-01T06:00:00.000Z", null`},
		{"make_timestamp", of(`=int: 2024`, `=int: 2`, `int: 29, null`, `=int: 23`, `=int: 59`, `=int: 60`),
			`timestamp: "2024-03-01T05:00:00.000Z", null`},
		{"make_timestamp", of(`=int: 2024`, `=int: 1`, `=int: 1`, `=int: 9`, `=int: 0`, `=double: 0.5`, `string: "+09:00"`),
			`timestamp: "2024-01-01T00:00:00.500Z"`},
		{"timestamp_millis", of(`bigint: -1, null`), `timestamp: "1969-12-31T23:59:59.999Z", null`},
		{"timestamp_millis", of(`bigint: 9223372036854775807`), "DATETIME_OVERFLOW"},
		{"extract", of(`=string: "YEAROFWEEK"`, `date: "2021-01-03"`), `int: 2020`},
		{"from_utc_timestamp", of(instants, `=string: "Mars/Olympus"`), "INVALID_TIMEZONE"},
	})
}

func TestCollections(t *testing.T) {
	const lists, entries = `array<int>: [3, null, 3, 1], [], null`, `map<string,int>: [{"key": "a", "value": 1}], [], null`
	checkExamples(t, ansiMode, []example{
		{"array", of(`int: 1, null`, `=bigint: 2`), `array<bigint>: [1,2], [null,2]`},
		{"named_struct", of(`=string: "a"`, `string: "x", null`), `struct<a:string>: {"a":"x"}, {"a":null}`},
		{"map", of(`string: "a", "b"`, `int: 1, null`, `=string: "z"`, `=int: 0`), `map<string,int>: {"a":1,"z":0}, {"b":null,"z":0}`},
		{"map", of(`string: "z"`, `=int: 1`, `=string: "z"`, `=int: 0`), "DUPLICATED_MAP_KEY"},
		{"map", of(`string: null`, `=int: 1`), "NULL_MAP_KEY"},
		{".B", of(`array<struct<a:int,b:int>>: [{"b": 1}, null], null`), `array<int>: [1,null], null`},
		{".c", of(`struct<a:int>: {}`), "FIELD_NOT_FOUND"},
		{".a", of(entries), `int: 1, null, null`},
		{"[]", of(lists, `=int: 0`), "INVALID_ARRAY_INDEX"},
		{"try_element_at", of(lists, `=int: -1`), `int: 1, null, null`},
		{"size", of(lists), `int: 4, 0, null`},
		{"array_contains", of(lists, `=int: 2`), `boolean: null, false, null`},
		{"sort_array", of(lists, `=boolean: false`), `array<int>: [3,3,1,null], [], null`},
		{"array_distinct", of(lists), `array<int>: [3,null,1], [], null`},
		{"array_except", of(lists, `=array<int>: [2, 1]`), `array<int>: [3,null], [], null`},
		{"array_intersect", of(lists, `array<bigint>: [null, 3], [1], []`), `array<bigint>: [3,null], [], null`},
		{"str_to_map", of(`string: "a:1:2,b", null, ""`), `map<string,string>: {"a":"1:2","b":null}, null, {"":null}`},
		{"map_concat", of(entries, `=map<string,bigint>: [{"key": "z", "value": 9}]`), `map<string,bigint>: {"a":1,"z":9}, {"z":9}, null`},
		{"map_from_entries", of(`array<struct<k:int,v:int>>: [null], [{"k": 1}]`), `map<int,int>: null, {"1":null}`},
		{"sequence", of(`tinyint: 125, 2, null`, `tinyint: 127, 1, 1`), `array<tinyint>: [125,126,127], [2,1], null`},
		{"sequence", of(`date: "2024-01-31"`, `=date: "2024-04-01"`, `=interval month: {"months": 1}`),
			`array<date>: ["2024-01-31","2024-02-29","2024-03-31"]`},
		{"sequence", of(`int: 1`, `=int: 2`, `=int: 0`), ""},
		{"sequence", of(`bigint: -9223372036854775808`, `=bigint: 9223372036854775807`), "COLLECTION_SIZE_LIMIT_EXCEEDED"},
		{"concat", of(lists, `=array<int>: [0]`), `array<int>: [3,null,3,1,0], [0], null`},
		{"map_entries", of(entries), `array<struct<key:string,value:int>>: [{"key":"a","value":1}], [], null`},
		{"to_json", of(`struct<a:int,b:int>: {"b": 1}, null`), `string: "{\"b\":1}", null`},
	})
}

func TestLiterals(t *testing.T) {
	var b Binder
	check := func(want string) func(*expr.Literal, error) {
		return func(l *expr.Literal, err error) {
			t.Helper()
			l = cmp.Or(l, &expr.Literal{})
			if outcomeOf(l.T, l.Value, err) != want {
				t.Errorf("got %s, want %s", outcomeOf(l.T, l.Value, err), want)
			}
		}
	}
	check(`int: -2147483648`)(b.Number("-2147483648"))
	check(`decimal(19,0): 9223372036854775808`)(b.Number("9223372036854775808"))
	check(`decimal(3,3): 0.007`)(b.Number("0.007"))
	check(`double: 250.0`)(b.Number("2.5e2"))
	check("INVALID_NUMERIC_LITERAL_RANGE")(b.Number("128y"))
	check("INVALID_TYPED_LITERAL")(b.Typed(types.Date, "2023-02-29"))
	check(`interval day to hour: "INTERVAL '0 22' DAY TO HOUR"`)(b.Interval("1 day -2 hours"))
	check("INVALID_INTERVAL_FORMAT")(b.Interval("1 month 1 day"))
	check(`interval year to month: "INTERVAL '-1-2' YEAR TO MONTH"`)(b.IntervalRange("-1-2", types.Year, types.Month))
}

func BenchmarkFunctions(b *testing.B) {
	const rows = 8192
	for _, x := range []struct {
		call      string
		ddl       string
		value     func() string
		constants []string
	}{
		{"%", "bigint", func() string { return fmt.Sprint(rand.IntN(1e7)) }, of(`=int: 123`)},
		{"div", "bigint", func() string { return fmt.Sprint(rand.IntN(1e7)) }, of(`=int: 123`)},
		{"*", "decimal(12,2)", func() string { return fmt.Sprintf(`"%d.25"`, rand.IntN(1e7)) }, of(`=decimal(3,3): "0.908"`)},
		{"to_date", "timestamp", func() string { return fmt.Sprint(rand.Int64N(2e15)) }, nil},
		{"upper", "string", func() string { return []string{`"banner"`, `"mail"`, `"sponsored-search"`}[rand.IntN(3)] }, nil},
		{"split_part", "string", func() string { return fmt.Sprintf(`"10.%d.%d.1"`, rand.IntN(256), rand.IntN(256)) },
			of(`=string: "."`, `=int: 2`)},
		{"int", "string", func() string { return fmt.Sprintf(`"%d"`, rand.IntN(256)) }, nil},
	} {
		b.Run(x.call, func(b *testing.B) {
			values := make([]string, rows)
			for i := range values {
				values[i] = x.value()
			}
			typ, arr := parseColumn(b, x.ddl+": "+strings.Join(values, ","))
			in := &expr.Column{T: typ}
			args := []expr.Expr{in}
			for _, spec := range x.constants {
				typ, value := parseColumn(b, spec)
				args = append(args, &expr.Literal{T: typ, Value: value})
			}
			e, err := Binder{Settings: ansiMode}.Call(x.call, args...)
			if err != nil {
				b.Fatal(err)
			}
			compiled, a := expr.Compile(e, []*expr.Column{in}, nil), column.NewArena(new(column.Pool))
			for b.Loop() {
				if _, err := compiled.Eval(a, column.Batch{Columns: []arrow.Array{arr}, Rows: rows}); err != nil {
					b.Fatal(err)
				}
				a.Reset()
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*rows), "ns/row")
		})
	}
}
