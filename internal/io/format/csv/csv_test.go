package csv

import (
	"bytes"
	standard "encoding/csv"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format"
	"github.com/arrowstream/arrowstream/internal/io/format/formattest"
	"github.com/arrowstream/arrowstream/internal/io/format/lines"
)

func optionsWith(change func(*Options)) Options {
	o := Options{Dialect: Dialect{Separator: ",", Quote: '"'}}
	if change != nil {
		change(&o)
	}
	return o
}

// read also returns the places of the problems reported.
func read(t *testing.T, o Options, mode string, data string, table *types.Type, columns ...int) (rows []string, places string) {
	t.Helper()
	scan := formattest.Scan(t, table, columns...)
	scan.Malformed = func(err error) { places += strings.Fields(err.Error())[0] }
	scan.Warn = scan.Malformed
	rows, err := formattest.Read(lines.NewReader(scan, o.Chooser(table), lines.Options{Mode: mode, SplitBytes: 7}), formattest.File(data))
	if err != nil {
		t.Fatal(err)
	}
	return rows, places
}

func TestFields(t *testing.T) {
	backslash := func(o *Options) { o.Escape = '\\' }
	for _, c := range []struct {
		data, want, places string
		change             func(*Options)
	}{
		{`"",""` + "\n,", `[null,null] [null,null]`, "", nil},
		{"a\na,b,c", `["a",null] ["a","b"]`, "f:1:2:f:2:5:", nil},
		{"a,b\n  \n\r\n#c,d", `["a","b"] ["#c","d"]`, "", nil},
		{` "a" , b `, `[" \"a\" "," b "]`, "", nil},
		{` " a" , b `, `[" a","b"]`, "", func(o *Options) { o.TrimLeading, o.TrimTrailing = true, true }},
		{`"a,\"b\\","a\nb"`, `["a,\"b\\","a\\nb"]`, "", nil},
		{`"a"b,c\"d`, `["\"a\"b","c\\\"d"]`, "", nil},
		{`"a""b",""""`, `["a\"b","\""]`, "", nil},
		{`"a""b",c`, `["\"a\"\"b\"","c"]`, "", backslash},
		{`"a\","b"""`, `["a\\","b\""]`, "", func(o *Options) { o.Escape = '"' }},
		{`"a,b`, `["a,b",null]`, "f:1:5:", nil},
		{`"a,b"`, `["\"a","b\""]`, "", func(o *Options) { o.Quote = 0 }},
		{`NA,"NA"` + "\n" + `,""`, `[null,null] [null,""]`, "", func(o *Options) { o.Null = "NA" }},
		{"\nB,a\n1,2", `["1","2"]`, "f:2:", func(o *Options) { o.Header = true }},
		{`"a"||b|c`, `["a","b|c"]`, "", func(o *Options) { o.Separator = "||" }},
		{"\t\"b\"", `[null,"b"]`, "", func(o *Options) { o.Separator, o.TrimLeading = "\t", true }},
		{"\uFEFF#note\n\nx,y\r\na,b\n#c\nd", `["a","b"] ["d",null]`, "f:6:2:", func(o *Options) { o.Header, o.Comment = true, '#' }},
		{"\"x\ny\",z\n\"a\r\n\n,\"\"\",\"b\nc\"\nd", `["a\r\n\n,\"","b\nc"] ["d",null]`, "f:7:2:",
			func(o *Options) { o.Header, o.MultiLine = true, true }},
	} {
		rows, places := read(t, optionsWith(c.change), lines.Permissive, c.data, formattest.Schema(t, "a STRING, b STRING"))
		if got := strings.Join(rows, " "); got != c.want || places != c.places {
			t.Errorf("%q: got %s with problems at %q; want %s at %q", c.data, got, places, c.want, c.places)
		}
	}
}

func TestValues(t *testing.T) {
	for typeName, cases := range map[string][][2]string{
		"INT":     {{`+1`, `1`}, {` 1`, ""}, {`1.0`, ""}, {`3000000000`, ""}},
		"DOUBLE":  {{` 1.5`, `1.5`}, {`1d`, `1.0`}, {`-Inf`, `"-Infinity"`}, {`NaN`, `"NaN"`}, {`inf`, ""}, {`-`, ""}},
		"BOOLEAN": {{`TRUE`, `true`}, {`t`, ""}},
		"DECIMAL(9,2)": {
			{`"1,000.5"`, `1000.50`}, {`"12,34,567"`, `1234567.00`}, {`1e1`, `10.00`},
			{`"1,5"`, ""}, {`"1,50"`, ""}, {`"1.000,500"`, ""},
		},
		"DATE":      {{` 2024-1-1`, `"2024-01-01"`}, {`x`, ""}},
		"TIMESTAMP": {{`2024-01-01T01:02`, `"2024-01-01T01:02:00.000Z"`}, {`1`, ""}},
	} {
		for _, c := range cases {
			rows, _ := read(t, optionsWith(nil), lines.DropMalformed, c[0], formattest.Schema(t, "v "+typeName))
			if got := strings.Trim(strings.Join(rows, ""), "[]"); got != c[1] {
				t.Errorf("%s as %s: got %q, want %q", c[0], typeName, got, c[1])
			}
		}
	}
}

func TestOnlyWantedColumnsMakeARecordMalformed(t *testing.T) {
	rows, places := read(t, optionsWith(nil), lines.DropMalformed, "x,1\n2,y\n3,4,5", formattest.Schema(t, "a INT, b INT"), 1)
	if got := strings.Join(rows, " "); got != "[1] [4]" || places != "f:2:3:f:3:5:" {
		t.Errorf("got %s with problems at %s", got, places)
	}
}

func TestInferSchema(t *testing.T) {
	const header = "a,A,,d,e,f,g,h\n"
	files := []format.File{
		formattest.File(header + "1,3000000000,1.5,true,2024-01-01,2024-01-01 00:00:00,,1"),
		formattest.File(header + "2,1,1,false,2024-01-02,2024-01-01,,x"),
	}
	got, err := optionsWith(func(o *Options) { o.Header = true }).InferSchema(t.Context(), files, lines.Options{}, nil, true)
	if err != nil || got.String() != "struct<a0:int,A1:bigint,_c2:double,d:boolean,e:date,f:timestamp,g:string,h:string>" {
		t.Errorf("got %v, %v", got, err)
	}
	got, err = optionsWith(nil).InferSchema(t.Context(), []format.File{formattest.File("\n1,2")}, lines.Options{}, nil, false)
	if err != nil || got.String() != "struct<_c0:string,_c1:string>" {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestCSVSpectrum(t *testing.T) {
	folder := formattest.OutsideData(t, "csv")
	paths, err := filepath.Glob(filepath.Join(folder, "csvs", "*.csv"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("no cases: %v", err)
	}
	o := optionsWith(func(o *Options) { o.Header, o.MultiLine = true, true })
	for _, path := range paths {
		data, _ := os.ReadFile(path)
		answer, _ := os.ReadFile(filepath.Join(folder, "json", strings.TrimSuffix(filepath.Base(path), ".csv")+".json"))
		var got, want []map[string]string
		if err := json.Unmarshal(answer, &want); err != nil {
			t.Fatalf("%s: %v", path, err)
		}
		table, err := o.InferSchema(t.Context(), []format.File{formattest.File(data)}, lines.Options{}, nil, false)
		if err != nil {
			t.Fatal(err)
		}
		rows, _ := read(t, o, lines.FailFast, string(data), table)
		for _, row := range rows {
			values, record := []string{}, map[string]string{}
			if err := json.Unmarshal([]byte(row), &values); err != nil {
				t.Fatal(err)
			}
			for i, f := range table.Fields {
				record[f.Name] = values[i]
			}
			got = append(got, record)
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %q, want %q", path, got, want)
		}
	}
}

func FuzzAgainstStandardLibrary(f *testing.F) {
	for _, seed := range []string{"a,b\n1,\"2\"\"\n,3\"\n", `"",,"\"`, "a\"b,\"c", "\"\n\"\"\n\",\"\n\"\nx"} {
		f.Add(seed)
	}
	o := optionsWith(func(o *Options) { o.Escape, o.MultiLine = '"', true })
	f.Fuzz(func(t *testing.T, data string) {
		var got [][]string
		c := tokenizer{Dialect: o.Dialect}
		text, err := lines.Open(t.Context(), formattest.File(data), lines.Options{})
		if err != nil {
			return // not text
		}
		err = text.Each(&lines.Pass{Context: t.Context()}, (&layout{Options: o}).syntax(), func(s *lines.Scanner) bool {
			got = append(got, c.fields(s.Record()))
			return true
		})
		reader := standard.NewReader(strings.NewReader(data))
		reader.FieldsPerRecord = -1
		want, invalid := reader.ReadAll()
		if err != nil || invalid != nil || strings.ContainsAny(data, "\r\uFEFF") {
			return // not text, not RFC 4180, or with what the standard library treats otherwise
		}
		empty := func(fields []string) bool { return len(fields) == 1 && fields[0] == "" }
		got, want = slices.DeleteFunc(got, empty), slices.DeleteFunc(want, empty)
		if !slices.EqualFunc(got, want, slices.Equal) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func BenchmarkDecode(b *testing.B) {
	var data bytes.Buffer
	for i := range 50_000 {
		fmt.Fprintf(&data, "%d,\"name, %d\",%d.%02d,2024-01-01 00:00:%02d,true\n", i*7919, i%1000, i%500, i%100, i%60)
	}
	table := formattest.Schema(b, "id BIGINT, name STRING, price DOUBLE, ts TIMESTAMP, paid BOOLEAN")
	formattest.Benchmark(b, formattest.File(data.Bytes()), table, []int{0, 1, 2, 3, 4}, func(scan format.Scan) format.Reader {
		return lines.NewReader(scan, optionsWith(nil).Chooser(table), lines.Options{Mode: lines.FailFast})
	})
}
