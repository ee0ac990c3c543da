package render

import (
	"cmp"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/column/columntest"
	"github.com/arrowstream/arrowstream/internal/base/types"
)

func TestRendering(t *testing.T) {
	zone := time.FixedZone("", -5*3600)
	for _, c := range []struct{ ddl, value, text, display, json string }{
		{"int", `null`, "NULL", "NULL", "null"},
		{"array<boolean>", `[true, null]`, "[true, null]", "[true, NULL]", "[true,null]"},
		{"array<double>", `[1, 1e21, "NaN"]`, "[1.0, 1.0E21, NaN]", "", `[1.0,1.0E21,"NaN"]`},
		{"decimal(9,8)", `"0"`, "0.00000000", "", "0E-8"},
		{"string", `"é\"\\\n\u001f/"`, "é\"\\\n\x1f/", "", `"é\"\\\n\u001F/"`},
		{"binary", `"aGk="`, "hi", "[68 69]", `"aGk="`},
		{"timestamp", `1001`, "1969-12-31 19:00:00.001001", "", `"1969-12-31T19:00:00.001-05:00"`},
		{"timestamp_ntz", `0`, "1970-01-01 00:00:00", "", `"1970-01-01T00:00:00.000"`},
		{"interval hour", `"-2h"`, "INTERVAL '-02' HOUR", "", `"INTERVAL '-02' HOUR"`},
		{"map<date,tinyint>", `[{"key": "1970-01-02", "value": 1}]`, "{1970-01-02 -> 1}", "", `{"1":1}`},
		{"struct<a:int,`\"`:date,c:float>", `{"\"": "2024-02-29", "c": 0.1}`, "{null, 2024-02-29, 0.1}", "{NULL, 2024-02-29, 0.1}",
			`{"\"":"2024-02-29","c":0.1}`},
	} {
		typ, err := types.Parse(c.ddl)
		if err != nil {
			t.Fatal(err)
		}
		arr := column.Slice(columntest.Arena(t), columntest.Parse(t, typ.Arrow(), "["+c.value+", null, "+c.value+"]"), 1, 3)
		wants := []string{c.text, cmp.Or(c.display, c.text), c.json}
		for i, add := range []Appender{Text(arr, typ, zone), Display(arr, typ, zone), JSON(arr, typ, JSONOptions{TimeZone: zone})} {
			if got := string(add([]byte(">"), 1)); got != ">"+wants[i] {
				t.Errorf("%s prints as %s, want >%s", c.ddl, got, wants[i])
			}
		}
	}
}

func TestJSONOptions(t *testing.T) {
	typ := types.Struct(types.Field{Name: "at", Type: types.Timestamp}, types.Field{Name: "none", Type: types.Null})
	got := JSON(columntest.Parse(t, typ.Arrow(), `[{"at": 1}]`), typ, JSONOptions{KeepNulls: true, Exact: true})(nil, 0)
	if want := `{"at":"1970-01-01T00:00:00.000001Z","none":null}`; string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestJSONOfADictionaryWithBrokenUTF8(t *testing.T) {
	a := columntest.Arena(t)
	values := column.NewBuilder(a, arrow.BinaryTypes.String, 2)
	values.AppendString("unused")
	values.AppendString("a\xffb")
	codes, arr := column.NewDict(a, values.Finish().Data(), 1, nil)
	codes[0] = 1
	if got := string(JSON(arr, types.String, JSONOptions{})(nil, 0)); got != "\"a\uFFFDb\"" {
		t.Errorf("got %q", got)
	}
}
