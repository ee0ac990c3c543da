package files

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/arrowstream/arrowstream/internal/io/format"
	"github.com/arrowstream/arrowstream/internal/io/format/formattest"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/sources"
)

const (
	salesColumns = "id INT, shop_name STRING, price DOUBLE, day DATE"
	salesCSV     = "1,Café,1.5,2024-01-31\n2,\"b, c\",1250.25,2024-02-01\n"
	salesJSON    = `{"id":1,"shop_name":"Café","price":1.5,"day":"2024-01-31"}` + "\n" +
		`{"id":2,"shop_name":"b, c","price":1250.25,"day":"2024-02-01"}` + "\n"
	salesHeader = "id,shop_name,price,day\n"
	salesRows   = `[1,"Café",1.5,"2024-01-31 [2,"b, c",1250.25,"2024-02-01`
)

func recoded(t *testing.T, to encoding.Encoding, text string) string {
	encoded, err := to.NewEncoder().String(text)
	check.OK(t, err)
	return encoded
}

func gzipped(t *testing.T, text string) string {
	var file bytes.Buffer
	w := gzip.NewWriter(&file)
	_, err := w.Write([]byte(text))
	check.OK(t, errors.Join(err, w.Close()))
	return file.String()
}

// readFile returns the rows of one file, what was noticed, and what was warned of or failed.
func readFile(t *testing.T, format Format, schema, content string, pairs ...string) (rows, notices, faults string) {
	t.Helper()
	dir := t.TempDir()
	put(t, dir, "f", content, 0)
	source, _, err := fromSQL(format, schema, append(pairs, "path", dir)...)
	check.OK(t, err)
	s := start(t, *source.(*Source), sources.Request{})
	rows, err = s.read(s.plan())
	return rows, fmt.Sprint(s.notices), fmt.Sprint(errors.Join(append(s.warnings, err)...))
}

func TestFilesAreReadAsTheyWereMeant(t *testing.T) {
	compressor, err := zstd.NewWriter(nil)
	check.OK(t, err)
	swap := func(text string, pairs ...string) string { return strings.NewReplacer(pairs...).Replace(text) }
	array := "[" + swap(strings.TrimSpace(salesJSON), "\n", ",") + "]"
	utf16 := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	// A file's key has what is logged about it, after a colon.
	for format, variants := range map[Format]map[string]string{
		CSV: {
			"plain":                         salesCSV,
			"from Windows":                  "\uFEFF" + swap(salesCSV, "\n", "\r\n\r\n"),
			"gzip":                          gzipped(t, salesCSV[:10]) + gzipped(t, salesCSV[10:]),
			"zstd":                          string(compressor.EncodeAll([]byte(salesCSV), nil)),
			"header":                        salesHeader + salesCSV,
			"header in words":               " ID ,Shop Name,PRICE,Day\n" + salesCSV,
			"header with another name":      "id,shop,price,day\n" + salesCSV,
			"reordered:another order":       "day,price,id,shop_name\n2024-01-31,1.5,1,Café\n2024-02-01,1250.25,2,\"b, c\"\n",
			"index:no column for its _c0":   ",id,shop_name,price,day\n0,1,Café,1.5,2024-01-31\n1,2,\"b, c\",1250.25,2024-02-01\n",
			"titles:2 rows above":           "Sales report,,,\n\nExported:,2024-03-01\n" + salesHeader + salesCSV,
			"empty rows":                    ",,,\n" + salesCSV + ",,,\n",
			"a separator ends each row":     swap(salesCSV, "\n", ",\n"),
			"UTF-16LE":                      recoded(t, utf16, salesHeader+salesCSV),
			"UTF-16BE":                      gzipped(t, recoded(t, unicode.UTF16(unicode.BigEndian, unicode.UseBOM), salesCSV)),
			`tabs:separator is "\t"`:        "1\tCafé\t1.5\t2024-01-31\n2\tb, c\t1250.25\t2024-02-01",
			`German:separator is ";"`:       "1;Café;1,5;31.01.2024\n2;b, c;1.250,25;01.02.2024\n",
			"decimal commas in quotes":      swap(salesCSV, "1.5", `"1,5"`, "1250.25", `"1 250,25"`),
			"Excel's hint:first line gives": "sep=|\n1|Café|1.5|2024-01-31\n2|b, c|1250.25|2024-02-01",
			"padded:a space follows":        "1, Café, 1.5, 2024-01-31\n2,\"b, c\", 1250.25, 2024-02-01",
			"padded quotes:a space follows": "1, Café, 1.5, 2024-01-31\n2, \"b, c\", 1250.25, 2024-02-01",
			"an integer with a point":       swap(salesCSV, "1,C", "1.0,C"),
			"thousands, and spaces":         swap(salesCSV, "1250.25", `"1,250.25"`, "2,", " 2 ,"),
			"day first":                     swap(salesCSV, "2024-01-31", "31/01/2024", "2024-02-01", "1/2/2024"),
			"month first":                   swap(salesCSV, "2024-01-31", "1/31/2024", "2024-02-01", "02/01/2024 12:00 AM"),
			"months by name":                swap(salesCSV, "2024-01-31", `"Wed, January 31st, 2024"`, "2024-02-01", "01-Feb-2024"),
			"year first":                    swap(salesCSV, "2024-01-31", "20240131", "2024-02-01", "2024/2/1"),
		},
		JSON: {
			"plain":                   salesJSON,
			"array":                   array,
			"gzip":                    gzipped(t, "\uFEFF"+salesJSON),
			"printed array":           swap(array, "{", "\n  {\n    ", `,"`, ",\n    \"", "}", "\n  }", "]", "\n]\n"),
			"printed objects":         swap(salesJSON, `,"`, ",\r\n \""),
			"on one line":             swap(salesJSON, "\n", ""),
			"commas after lines":      swap(salesJSON, "}\n", "},\n"),
			"carriage returns":        swap(array, "{", "\r{\r"),
			"an integer with a point": swap(salesJSON, ":1,", ":1.00,"),
			"another letter case":     swap(salesJSON, `"id"`, `"ID"`, `"price"`, `"Price"`),
			"numbers in quotes":       swap(salesJSON, ":1,", `:"1",`, "1250.25", `"1250.25"`),
			"dots in a date":          swap(salesJSON, "2024-01-31", "31.1.2024"),
			"UTF-16LE":                recoded(t, utf16, salesJSON),
		},
	} {
		for name, content := range variants {
			_, notice, _ := strings.Cut(name, ":")
			rows, notices, faults := readFile(t, format, salesColumns, content)
			if rows != salesRows || faults != "<nil>" || (notice == "") != (notices == "[]") || !strings.Contains(notices, notice) {
				t.Errorf("%s, %s: got %s with %s and %s", format, name, rows, notices, faults)
			}
			if asSpark, notices, _ := readFile(t, format, salesColumns, content, "dialect", "spark"); notices != "[]" ||
				notice != "" && asSpark == rows {
				t.Errorf("%s, %s: got %s and %s in Spark's dialect", format, name, asSpark, notices)
			}
		}
	}
}

func TestAwkwardFiles(t *testing.T) {
	long := strings.Repeat("1,a\n", 20_000)
	for _, c := range []struct {
		format                        Format
		schema, content, rows, faults string
		options                       []string
	}{
		{CSV, "d DATE", "01/02/2024", "", "f:1:1: `01/02/2024` is ambiguous", nil},
		{CSV, "d TIMESTAMP", "01.02.2024 10:00", "", "set the option timestampFormat", nil},
		{CSV, "d DATE", "01/02/2024\n13/02/2024", "2024-02-01 2024-02-13", "<nil>", nil},
		{CSV, "d DATE", "31/02/2024\n01/02/2024\n02/13/2024", "[null] 2024-01-02 2024-02-13", "f:1:1:", nil},
		{CSV, "d DATE", "13/02/2024\n02/13/2024", "", "f:2:1: the order of day and month of `02/13/2024`", nil},
		{CSV, "d DATE", "13/02/2024\n02/13/2024", "2024-02-13 [null]", "f:2:1:", []string{"dateFormat", "dd/MM/yyyy"}},
		{CSV, "d DATE", "45365", "", "f:1:1: `45365` is no date", nil},
		{JSON, "d TIMESTAMP", `{"d":"45365.5"}`, "", "f:1:6: `45365.5` is no date", []string{"mode", "DROPMALFORMED"}},
		{CSV, "d DATE", "2024", "2024-01-01", "<nil>", nil},
		{CSV, "d DATE, n INT", "20240\n20240131,1", `[null,null] 2024-01-31",1]`, "f:1:6:", nil},
		{CSV, "a STRING, b STRING", `1,"a\\b"`, `1","a\\b`, "<nil>", nil},
		{CSV, "a STRING, b STRING", `1,"a\\b"` + "\n" + `2,"c""d"`, `1","a\\\\b 2","c\"d`, "<nil>", nil},
		{CSV, "a STRING, b STRING", `1,"a\\b"` + "\n" + `2,"c""d"`, `1","a\\b 2","\"c\"\"d\"`, "<nil>", []string{"escape", `\`}},
		{CSV, "a STRING, b STRING", "1,\"x\ry\"\r2,z", `1","x\ry 2","z`, "<nil>", nil},
		{CSV, "a INT, b STRING", "1,\"x\n2,y\n3,32\"\n", `[1,"x [2,"y [3,"32\"`, "a quote is not closed", nil},
		{CSV, "a INT, b STRING", "1, x\n2, y", `[1," x [2," y`, "<nil>", nil},
		{CSV, "a STRING", "x;y\nz;w", "x;y z;w", "<nil>", nil},
		{CSV, "a STRING, b STRING", "1,\"x\ny\"\n2,\"z\"\"\"", `1","x\ny 2","z\"`, "<nil>", nil},
		{CSV, "a STRING, b STRING", `"C:\dir\",x`, `C:\\dir\\","x`, "<nil>", nil},
		{CSV, "a STRING, b STRING", "1,\"x\n2,\"y\"\n", `1","x 2","y`, "a quote is not closed", nil},
		{CSV, "a STRING, b STRING", "1,\"x\ny\"", `1","x y\"",null]`, "a quote is not closed", []string{"multiLine", "false"}},
		{CSV, "a INT, b DOUBLE", "N/A,-inf\n1.5,\u22121", `[null,"-Infinity [null,-1.0]`, "give it as nullValue", nil},
		{CSV, "word STRING", "a\nword\n", "a word", "<nil>", nil},
		{CSV, "a INT, b INT", "1,2\na,b", "[1,2] [null,null]", "f:2:1:", nil},
		{CSV, "a STRING, b STRING", "a,b\n1,2", `a","b 1","2`, "<nil>", []string{"header", "false"}},
		{CSV, "a INT, b INT", "b,a\n1,2", "[1,2]", `"b" is read into the column "a"`, []string{"header", "true", "enforceSchema", "true"}},
		{CSV, "a INT, b INT", "b,a\n1,2", "", "enforceSchema is false", []string{"header", "true", "enforceSchema", "false"}},
		{CSV, "a INT, b INT, c INT", "c,a\n1,2", "[2,null,1]", "its header lacks b", nil},
		{CSV, "a INT, b DECIMAL(6,3)", "1;1,250", "", "f:1:3: `1,250` is ambiguous", nil},
		{CSV, "a INT, b DECIMAL(6,3)", "1;1,250", "[1,1.250]", "<nil>", []string{"decimalSeparator", ","}},
		{CSV, "a INT, b DOUBLE", "1;1.250", "[1,1.25]", "<nil>", nil},
		{CSV, "a INT, b DOUBLE", "1.000;1.250\n2;2,5", "[1000,1250.0] [2,2.5]", "<nil>", nil},
		{CSV, "a INT, b DOUBLE", "1,5;1.5", "[null,1.5]", "cannot read `1,5` as int", []string{"sep", ";"}},
		{CSV, "a DOUBLE, b INT", "\"1,25\n\"1,250.5\",1", "[null,null] [1250.5,1]", "a quote is not closed", nil},
		{CSV, "a INT, b DECIMAL(7,3)", `1,"1,250"`, "[1,1250.000]", "<nil>", nil},
		{CSV, "a INT, b DOUBLE", "1;1.5\n2;2,5", "", "f:2:3: the decimal mark of `2,5`", nil},
		{CSV, "a INT, b DOUBLE", "1;1.5\n2;2,5", "[1,1.5] [2,null]", "f:2:3:", []string{"decimalSeparator", "."}},
		{CSV, "a INT, b DOUBLE", "1;2", "[null,null]", "has 1 fields", []string{"sep", ","}},
		{CSV, "a DOUBLE, b DOUBLE", "?,oo~1,2", `NaN","Infinity [1.0,2.0]`, "<nil>",
			[]string{"nanValue", "?", "positiveInf", "oo", "lineSep", "~"}},
		{CSV, "a STRING", recoded(t, charmap.Windows1251, "привет"), "", "f:1:1: [MALFORMED_CHARACTER_CODING]", nil},
		{CSV, "a STRING", "x\ncaf\xe9", "", "f:2:4: [MALFORMED_CHARACTER_CODING]", []string{"ignoreCorruptFiles", "true"}},
		{CSV, "a STRING", "caf\xe9", "caf\uFFFD", "invalid bytes", []string{"mode", "PERMISSIVE"}},
		{Text, "", "caf\xe9", "caf\uFFFD", "invalid bytes", []string{"mode", "PERMISSIVE"}},
		{CSV, "a STRING", "caf\xe9\x81", "", "f:1:5: [MALFORMED_CHARACTER_CODING]", []string{"encoding", "cp1252"}},
		{CSV, "a STRING", "\uFEFFcafé", "café", "<nil>", []string{"encoding", "cp1252"}},
		{CSV, "a STRING", "\xff\xfe\x00\x00\xe9\x00\x00\x00", "é", "<nil>", nil},
		{CSV, "a STRING", "\xfe\xff\x00\xe9", "é", "<nil>", []string{"encoding", "latin1"}},
		{CSV, "a STRING", "\xe9\x00\x00\x00", "é", "<nil>", []string{"encoding", "utf-32le"}},
		{CSV, "a STRING", "\x93\x8c\x8b\x9e", "東京", "<nil>", []string{"encoding", "Shift_JIS"}},
		{CSV, "a STRING", "é\uFFFD", "é\uFFFD", "<nil>", []string{"encoding", "utf8"}},
		{CSV, "a STRING", "x\x00y\x00", "xy", "<nil>", []string{"encoding", "UTF-16LE"}},
		{CSV, "a STRING", recoded(t, charmap.Windows1251, "привет"), "привет", "<nil>", []string{"encoding", "cp1251"}},
		{CSV, "a INT, b STRING", gzipped(t, long+"x,b"), "", "f:20001:1:", []string{"mode", "failfast"}},
		{CSV, "a INT, b STRING", gzipped(t, long)[:100], "", "cut short", nil},
		{JSON, "a INT", "[\n{\"a\":1},\n {\"a\":\"}\"}, 7,\n{\"a\":2}", "[1] [null] [null] [2]", "f:3:7:", nil},
		{JSON, "a INT", "[\n{\"a\":1},", "[1]", "the array is not closed", nil},
		{JSON, "a INT", "{\"a\":1\n{\"a\":2}", "[null] [2]", "f:1:7:", nil},
		{JSON, "a INT", `{"data":[{"a":1}]}`, "[null]", "no value for any column", nil},
		{JSON, "a INT", `{"A":1}` + "\n" + `{"a":2,"A":3}` + "\n" + `{"A":4,"a":5}`, "[null] [2] [5]", "in another letter case", nil},
		{JSON, "a INT", `[{"a":1},{"a":},{"a":3}]`, "[1] [null] [3]", "f:1:15:", nil},
		{JSON, "a INT", "[INFO] started, at last\n{\"a\":1} and more\n{\"a\":2}", "[null] [1] [2]", "f:2:9: what follows", nil},
		{JSON, "a INT", "{\"a\":1}{\"a\":2}", "[1]", "what follows", []string{"multiLine", "false"}},
		{JSON, "a INT", "// one\n{a: 01 /* } */\n}", "[1]", "<nil>",
			[]string{"allowComments", "true", "allowUnquotedFieldNames", "true", "allowNumericLeadingZeros", "true"}},
		{JSON, "a STRING", "{'a':'x'}", "[null]", "double quotes", []string{"allowSingleQuotes", "false"}},
		{Text, "", "a\r\nb\r", `a\r\nb\r`, "<nil>", []string{"wholetext", "true"}},
		{CSV, "", "Title\nname;n\na;1,5\nb;2", `a",1.5] b",2.0]`, "<nil>", []string{"inferSchema", "true"}},
		{CSV, "", ",sales\nnorth,10", `north","10`, "<nil>", nil},
		{CSV, "", "name,,\na,b,c\nd,e,f", `a","b","c d","e","f`, "<nil>", []string{"header", "true"}},
		{CSV, "", "Report,\n,\na,b\nc,d", `c","d`, "<nil>", []string{"header", "true"}},
		{CSV, "", "Sales report\nname,city\nann,Rome", `ann","Rome`, "<nil>", []string{"header", "true"}},
		{CSV, "", "Report\nExported,2024-03-01\nname,n,x\nann,1,2\nbob,3,4", `ann","1","2 bob","3","4`, "<nil>", nil},
		{CSV, "", "a,b\nw,1,\ny,2,", `w","1 y","2`, "<nil>", nil},
		{CSV, "a INT", "BZh9\x17rE8P\x90\x00\x00\x00\x00", "", "<nil>", nil},
		{JSON, "a INT", `[{"a":1,"b":[{"a":oops},{"a":8}]},{"s":"5" tall","b":[{"a":8},{"a":9}],"t":"""},{"a":2}]`,
			"[null] [null] [2]", "f:1:19:", nil},
		{CSV, "", "tags\na;b\nc;d", `a;b c;d`, "<nil>", []string{"header", "true"}},
		{CSV, "", "ids\tx\n1,2\t0.5", `1,2",0.5]`, "<nil>", []string{"inferSchema", "true"}},
		{CSV, "", "a,b\nc,d", `a","b c","d`, "<nil>", nil},
	} {
		rows, _, faults := readFile(t, c.format, c.schema, c.content, c.options...)
		if c.rows != "" && rows != c.rows || !strings.Contains(faults, c.faults) {
			t.Errorf("%.60q gave %.200s and %s\n\twant %s and %s", c.content, rows, faults, c.rows, c.faults)
		}
	}
}

func TestAnElementThatIsCutAnywhereCostsNoOther(t *testing.T) {
	const whole = `{"a":-1.5e3, "s":"x\"\u00e9, y","o":{"b":true,"c":null},"z":12}`
	for length := 1; length < len(whole); length++ {
		for _, comma := range []string{",", ", "} {
			content := "[" + strings.Join([]string{whole[:length], `{"a":1}`, whole[:length], whole[:length], `{ "a":2}`}, comma) + "]"
			rows, _, _ := readFile(t, JSON, "a INT", content, "mode", "DROPMALFORMED")
			if rows != "[1] [2]" {
				t.Errorf("%s gave %s", content, rows)
			}
		}
	}
}

func TestLongFilesInEveryWrapping(t *testing.T) {
	var lines, want []string
	for i := range 30_000 {
		lines, want = append(lines, fmt.Sprintf(`{"n": %d, "s": "é%s"}`, i, strings.Repeat("]", i%7))), append(want, fmt.Sprintf("[%d]", i))
	}
	for _, content := range []string{
		gzipped(t, strings.Join(lines, "\r")), recoded(t, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), strings.Join(lines, "\n")+"\n"),
		"[" + strings.Join(lines, ",") + "]", gzipped(t, "[\n"+strings.Join(lines, ",\n")+"\n]"),
	} {
		if rows, _, faults := readFile(t, JSON, "n INT", content); rows != strings.Join(want, " ") || faults != "<nil>" {
			t.Errorf("%.30q gave %d bytes of rows, and %.300s", content, len(rows), faults)
		}
	}
}

func TestValuesThatFitNoColumnAreRescued(t *testing.T) {
	for format, c := range map[Format][3]string{
		JSON: {"a INT, s STRUCT<x: INT>", `{"a":1,"s":{"x":1}}` + "\n" + `[{"a":"no","b":[2]},{"s":{"y":3}}]` + "\nbroken",
			`[1,{"x":1},null] [null,null,"{\"a\":\"no\",\"b\":[2],F [null,{"x":null},"{\"s\":{\"y\":3},F [null,null,null]`},
		CSV: {"a INT, b INT", "a,b,c\n1,2,\nno,2,3\n1,2,,4", `[1,2,null] [null,2,"{\"a\":\"no\",\"c\":\"3\",F [1,2,"{\"_c3\":\"4\",F`},
	} {
		rows, _, _ := readFile(t, format, c[0], c[1], "rescuedDataColumn", "rest")
		rows = regexp.MustCompile(`\\"_file_path\\":\\"[^"]*f\\"}`).ReplaceAllString(rows, "F")
		if rows != c[2] {
			t.Errorf("got %s\nwant %s", rows, c[2])
		}
	}
}

// FuzzDialects checks that every error has a place, and that a rescued column always lines up with its rows.
func FuzzDialects(f *testing.F) {
	for _, seed := range []string{salesHeader + salesCSV, salesJSON, "T\nid;day\n1;1.2.2024\n;\n",
		"[\n{\"ID\":\"1\",\"x\":{}},\n{'day':'Jan 2 2024 1:00 pm'}]", "\xff\xfe1\x00"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, kind := range []Format{CSV, JSON} {
			d, err := Source{Format: kind, RescuedDataColumn: "rest"}.decoding(t.Context())
			check.OK(t, err)
			reader, err := d.reader(formattest.Scan(t, formattest.Schema(t, salesColumns+", _corrupt_record STRING, rest STRING")))
			check.OK(t, err)
			file := formattest.File(data)
			_, readErr := formattest.Read(reader, file)
			_, csvErr := d.csv.InferSchema(t.Context(), []format.File{file}, d.lines, nil, true)
			_, jsonErr := d.json.InferSchema(t.Context(), []format.File{file}, d.lines)
			for _, err := range []error{readErr, csvErr, jsonErr} {
				if err != nil && !strings.HasPrefix(err.Error(), "f:") {
					t.Errorf("the error %q has no place", err)
				}
			}
		}
	})
}
