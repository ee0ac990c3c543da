package jsonl

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/column/columntest"
	"github.com/arrowstream/arrowstream/internal/io/format"
	"github.com/arrowstream/arrowstream/internal/io/format/formattest"
	"github.com/arrowstream/arrowstream/internal/io/format/lines"
)

func read(t *testing.T, ddl, data string, mode string) (rows string, problems []string, err error) {
	scan := formattest.Scan(t, formattest.Schema(t, ddl))
	scan.Malformed = func(err error) { problems = append(problems, err.Error()) }
	scan.Warn = scan.Malformed
	options := lines.Options{Mode: mode, CorruptColumn: "bad", SplitBytes: 40, ReplaceInvalid: true}
	got, err := formattest.Read(lines.NewReader(scan, Options{}.Chooser(scan.Table), options), formattest.File(data))
	return strings.Join(got, " "), problems, err
}

// The answers in this test and the next two are Spark 4.1's.
func TestValues(t *testing.T) {
	const misfit, broken = "misfit", "broken"
	for typeName, cases := range map[string][][2]string{
		"INT": {
			{`-0`, `0`}, {`12345678`, `12345678`}, {`-123456789`, `-123456789`}, {`1.0`, misfit}, {`"1"`, misfit}, {`""`, misfit},
			{`1e2`, misfit}, {`true`, misfit}, {`3000000000`, misfit}, {`[1]`, misfit}, {`01`, broken}, {`+1`, broken},
		},
		"TINYINT": {{`127`, `127`}, {`256`, misfit}},
		"DOUBLE": {
			{`1`, `1.0`}, {`"1.5"`, misfit}, {`"NaN"`, `"NaN"`}, {`NaN`, `"NaN"`}, {`"+INF"`, `"Infinity"`}, {`-INF`, `"-Infinity"`},
			{`"INF"`, misfit}, {`1e999`, `"Infinity"`}, {`""`, misfit}, {`1.`, broken}, {`.5`, broken},
		},
		"STRING": {
			{`1.50`, `"1.50"`}, {`{"a": [1, 2]}`, `"{\"a\": [1, 2]}"`}, {`true`, `"true"`}, {`'x'`, `"x"`},
			{`"\ud800"`, `"?"`}, {`"\ud83d\ude00\n"`, `"😀\n"`}, {`"\q"`, broken}, {"\"a\tb\"", broken},
		},
		"BOOLEAN":      {{`false`, `false`}, {`"true"`, misfit}, {`1`, misfit}, {`tru`, broken}},
		"DECIMAL(5,2)": {{`"1.555"`, `1.56`}, {`1.555`, `1.56`}, {`1e1`, `10.00`}, {`1000`, misfit}},
		"TIMESTAMP": {
			{`1`, `"1970-01-01T00:00:01.000Z"`}, {`"2024-1-1 1:2:3"`, `"2024-01-01T01:02:03.000Z"`}, {`1.5`, misfit}, {`"1"`, misfit},
		},
		"TIMESTAMP_NTZ": {{`"2024-01-01 01:02:03"`, `"2024-01-01T01:02:03.000"`}, {`"2024-01-01T00:00:00Z"`, misfit}, {`1`, misfit}},
		"DATE":          {{`"2024-01-01T10:00:00"`, `"2024-01-01"`}, {`1`, misfit}},
		"BINARY":        {{`"YQ=="`, `"YQ=="`}, {`"YQ"`, misfit}},
		"ARRAY<INT>":    {{`[]`, `[]`}, {`[null, 2]`, `[null,2]`}, {`[1,"x",3]`, misfit}, {`1`, misfit}, {`[1,]`, broken}},
		"STRUCT<a:INT>": {{`{"b":{"a":2}}`, `{"a":null}`}, {`[]`, misfit}, {`[{"a":1}]`, misfit}},

		"MAP<STRING,INT>": {{`{"a":1,"a":2}`, `{"a":1,"a":2}`}, {`{"a":"x","b":2}`, misfit}},
	} {
		for _, c := range cases {
			want, wantProblems := "["+c[1]+",1]", 0
			if faulty, ok := map[string]string{misfit: "[null,1]", broken: "[null,null]"}[c[1]]; ok {
				want, wantProblems = faulty, 2
			}
			// The second line is decoded with its keys predicted.
			got, problems, err := read(t, "v "+typeName+", z INT", strings.Repeat(`{"v":`+c[0]+`,"z":1}`+"\n", 2), lines.Permissive)
			if err != nil || got != want+" "+want || len(problems) != wantProblems {
				t.Errorf("%s as %s: got %s, %q, %v; want %s", c[0], typeName, got, problems, err, want)
			}
		}
	}
}

func TestFromJSONPrintsAValueThatIsReadAsAString(t *testing.T) {
	table := formattest.Schema(t, "a STRING")
	for value, want := range map[string]string{
		`{"x": "\u00e9\/😀\n","y":-0,"w":1.50}`: `{"x":"é/\uD83D\uDE00\n","y":0,"w":1.5}`,
		`[NaN,1e999,-Infinity]`:                `["NaN","Infinity","-Infinity"]`,
		`{'q':'x'}`:                            `{"q":"x"}`,
	} {
		rows := column.NewBuilder(columntest.Arena(t), table.Arrow(), 1)
		problem := NewDecoder(table, lines.Times{}).DecodeValue([]byte(`{"a":`+value+`}`), rows)
		if got := column.Fields(rows.Finish())[0].ValueStr(0); problem != nil || got != want {
			t.Errorf("%s: got %s, %v; want %s", value, got, problem, want)
		}
	}
}

func TestRecords(t *testing.T) {
	for _, c := range []struct {
		line, want string
		problems   int
	}{
		{`{"a":1,"a":2}`, `[2,null]`, 0},
		{`{"A":1}`, `[null,null]`, 1},
		{`{"A":1,"a":2}`, `[2,null]`, 0},
		{` { "\u0061" : 1 } `, `[1,null]`, 0},
		{`[{"a":1},{"a":2},{"a":3},{"a":4}]`, `[1,null] [2,null] [3,null] [4,null]`, 0},
		{`[]`, ``, 0},
		{`  `, ``, 0},
		{`{"a":1}{"a":2}`, `[1,null]`, 1},
		{`{"a":1,"s":[{"x":"?","y":2}]}`, `[1,[{"x":null,"y":2}]]`, 1},
		{`null`, `[null,null]`, 1},
		{`[{"a":5},null]`, `[null,null]`, 1},
		{`{"a":1,}`, `[null,null]`, 1},
		{`{"a":1,"unwanted":tru}`, `[null,null]`, 1},
		{`{a:1}`, `[null,null]`, 1},
		{"{\"a\":1,\"unwanted\":\"\xe9\"}", `[null,null]`, 1},
		{`{"a":1,"deep":` + strings.Repeat("[", MaxDepth) + strings.Repeat("]", MaxDepth) + `}`, `[null,null]`, 1},
	} {
		got, problems, err := read(t, "a INT, s ARRAY<STRUCT<x: INT, y: INT>>", c.line, lines.Permissive)
		if err != nil || got != c.want || len(problems) != c.problems {
			t.Errorf("%.40s: got %s, %q, %v; want %s", c.line, got, problems, err, c.want)
		}
	}
}

func TestModes(t *testing.T) {
	const data = `{"k":"a","v":1}` + "\n\n" + `{"k":"b","v":2} ignored` + "\n" + `{"k":"é","v":"many"}` + "\n" + `{"k":"d"` + "\n" + `{"v":5}`
	wantProblems := []string{
		"f:3:17: what follows the record's first value is ignored",
		"f:4:14: [MALFORMED_RECORD_IN_PARSING.WITHOUT_SUGGESTION] cannot read `\"many\"` as int for \"v\"",
		"f:5:9: [MALFORMED_RECORD_IN_PARSING.WITHOUT_SUGGESTION] expected a comma or } but found the end of the record",
	}
	for mode, want := range map[string]string{
		lines.Permissive:    `["a",null,1] ["b",null,2] ["é","{\"k\":\"é\",\"v\":\"many\"}",null] [null,"{\"k\":\"d\"",null] [null,null,5]`,
		lines.DropMalformed: `["a",null,1] ["b",null,2] [null,null,5]`,
	} {
		got, problems, err := read(t, "k STRING, bad STRING, v INT", data, mode)
		if err != nil || got != want || !reflect.DeepEqual(problems, wantProblems) {
			t.Errorf("mode %s: got %s, %q, %v", mode, got, problems, err)
		}
	}
	_, _, err := read(t, "k STRING, v INT", data, lines.FailFast)
	if err == nil || !strings.HasPrefix(err.Error(), "f:4:14: [FAILED_READ_FILE.NO_HINT] malformed record: cannot read") {
		t.Errorf("got %v", err)
	}
}

func TestKeysBeyondThoseRemembered(t *testing.T) {
	var data, want []string
	for i := range 2 * maxMembers {
		data = append(data, fmt.Sprintf(`{"k%d":0,"a":%d,%s"b":1}`, i, i, strings.Repeat(" ", i%200)))
		want = append(want, fmt.Sprintf("[%d,1]", i))
	}
	if got, _, err := read(t, "a INT, b INT", strings.Join(data, "\n"), lines.FailFast); err != nil || got != strings.Join(want, " ") {
		t.Errorf("got %.200s, %v", got, err)
	}
}

func TestInferSchema(t *testing.T) {
	files := []format.File{
		formattest.File(`{"b":1,"a":1,"c":null,"d":[],"e":{},"f":12345678901234567890123,"g":[{"x":1}],"h":{"x":1}}`),
		formattest.File(`[{"a":1.5,"b":"x","g":[{"y":true}],"h":2}]` + "\n" + `{"lost":1`),
	}
	const want = "struct<a:double,b:string,bad:string,c:string,d:array<string>,f:decimal(23,0),g:array<struct<x:bigint,y:boolean>>,h:string>"
	if got, err := (Options{}).InferSchema(t.Context(), files, lines.Options{CorruptColumn: "bad"}); err != nil || got.String() != want {
		t.Errorf("got %v, %v", got, err)
	}
}

func FuzzAgainstStandardLibrary(f *testing.F) {
	for _, seed := range []string{
		`{"s":"a\u00e9\\","n":-12,"f":1.5e3,"other":[{"x":null},true]}`, `{"n":12345678,"s":"plain and quite long"}`,
		`{"s":1,"n":"x"}`, `{"n":1,"n":null}`, `{"s":"a`, `{"n":0123}`, `{"f":1e}`, ` { } `,
	} {
		f.Add([]byte(`{"s":"a","n":1,"f":2}`), []byte(seed))
	}
	table := formattest.Schema(f, "s STRING, n BIGINT, f DOUBLE")
	f.Fuzz(func(t *testing.T, earlier, line []byte) {
		d, rows := NewDecoder(table, lines.Times{}), column.NewBuilder(columntest.Arena(t), table.Arrow(), 1)
		d.Decode(earlier, rows) // leaves predictions behind
		rows.Truncate(0)
		problem := d.Decode(append(bytes.Clone(line), `"}"}"}"}"}"}"}"}`...)[:len(line)], rows)
		got := column.Fields(rows.Finish())

		var object map[string]json.RawMessage
		err := json.Unmarshal(line, &object)
		switch trimmed := bytes.TrimSpace(line); {
		case !utf8.Valid(line) || !bytes.HasPrefix(trimmed, []byte("{")) || bytes.ContainsAny(line, "'NI") || len(line) > MaxDepth:
			return // here Spark and JSON differ
		case err != nil && (problem == nil || problem != &d.syntax && d.skip(d.space(0), 0) == broken):
			t.Fatalf("accepted, but: %v", err)
		case err != nil:
			return
		case problem == &d.syntax:
			t.Fatalf("refused: %s", problem.Cause)
		}
		var s string
		if raw := object["s"]; raw == nil || string(raw) == "null" {
			s = "(null)"
		} else if json.Unmarshal(raw, &s) != nil {
			s = string(raw)
		}
		if got := got[0].ValueStr(0); got != s && !strings.ContainsRune(s, utf8.RuneError) {
			t.Errorf("s is %q, want %q", got, s)
		}
		n, err := strconv.ParseInt(string(object["n"]), 10, 64)
		if (err != nil) != got[1].IsNull(0) || err == nil && n != column.Values[int64](got[1])[0] {
			t.Errorf("n is %v, want %s", got[1], object["n"])
		}
		if x, err := strconv.ParseFloat(string(object["f"]), 64); err == nil && (got[2].IsNull(0) || x != column.Values[float64](got[2])[0]) {
			t.Errorf("f is %v, want %s", got[2], object["f"])
		}
	})
}

func BenchmarkDecode(b *testing.B) {
	var data []byte
	r, words := rand.New(rand.NewPCG(1, 2)), []string{"banner", "modal", "sponsored-search", "mail", "view", "purchase"}
	for range 20_000 {
		data = fmt.Appendf(data, `{"user_id":%d,"page_id":%d,"ad_id":"%018x%018x","ad_type":%q,"event_type":%q,`+
			`"event_time":"2024-01-01T00:00:%02d.%03dZ","ip_address":"10.%d.%d.%d"}`+"\n",
			r.IntN(1e7), r.IntN(1e5), r.Uint64(), r.Uint64(), words[r.IntN(6)], words[r.IntN(6)],
			r.IntN(60), r.IntN(1000), r.IntN(256), r.IntN(256), r.IntN(256))
	}
	table := formattest.Schema(b,
		"user_id BIGINT, page_id BIGINT, ad_id STRING, ad_type STRING, event_type STRING, event_time TIMESTAMP, ip_address STRING")
	for _, columns := range [][]int{{}, {2, 4, 5}, {0, 1, 2, 3, 4, 5, 6}} {
		b.Run(fmt.Sprint(len(columns), " of 7 fields"), func(b *testing.B) {
			formattest.Benchmark(b, formattest.File(data), table, columns, func(scan format.Scan) format.Reader {
				return lines.NewReader(scan, Options{}.Chooser(scan.Table), lines.Options{Mode: lines.FailFast})
			})
		})
	}
}
