package avro_test

// These are the tests of internal/io/format/avrofile, which here need no binary of their own.

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	peer "github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/io/format"
	"github.com/arrowstream/arrowstream/internal/io/format/avrofile"
	"github.com/arrowstream/arrowstream/internal/io/format/formattest"
	"github.com/arrowstream/arrowstream/internal/testing/check"
)

const syncMarker = "0123456789abcdef"

// container has twmb/avro write a file.
func container(t testing.TB, text string, rows []map[string]any, options ...ocf.WriterOpt) []byte {
	s, err := peer.Parse(text)
	check.OK(t, err)
	var out bytes.Buffer
	w, err := ocf.NewWriter(&out, s, append(options, ocf.WithSyncMarker([16]byte([]byte(syncMarker))))...)
	check.OK(t, err)
	for _, row := range rows {
		check.OK(t, w.Encode(row))
	}
	check.OK(t, w.Close())
	return out.Bytes()
}

// handMade returns a file of one block, for what twmb/avro does not write.
func handMade(text, codec string, records int64, block string) []byte {
	data := []byte("Obj\x01\x04")
	for _, s := range []string{"avro.schema", text, "avro.codec", codec} {
		data = append(binary.AppendVarint(data, int64(len(s))), s...)
	}
	data = binary.AppendVarint(append(data, "\x00"+syncMarker...), records)
	return append(binary.AppendVarint(data, int64(len(block))), block+syncMarker...)
}

func readFile(t testing.TB, data []byte, columns string) (string, error) {
	rows, err := formattest.Read(avrofile.NewReader(formattest.Scan(t, formattest.Schema(t, columns))), formattest.File(data))
	return strings.Join(rows, ""), err
}

var oneLong = record(`'name': 'n', 'type': 'long'`)

func everyTypeFiles(t testing.TB) (files [][]byte) {
	text := record(`'name': 'id', 'type': 'int'`, `'name': 'ok', 'type': 'boolean'`, `'name': 'f', 'type': 'float'`,
		`'name': 's', 'type': ['null', 'string']`, `'name': 'e', 'type': {'type': 'enum', 'name': 'E', 'symbols': ['A', 'B']}`,
		`'name': 'x', 'type': {'type': 'fixed', 'name': 'X', 'size': 1}`, `'name': 'day', 'type': {'type': 'int', 'logicalType': 'date'}`,
		`'name': 'at', 'type': {'type': 'long', 'logicalType': 'timestamp-millis'}`,
		`'name': 'd', 'type': {'type': 'bytes', 'logicalType': 'decimal', 'precision': 5, 'scale': 2}`,
		`'name': 'a', 'type': {'type': 'array', 'items': `+
			`{'type': 'record', 'name': 'P', 'fields': [{'name': 'p', 'type': 'int'}, {'name': 'q', 'type': 'string'}]}}`,
		`'name': 'm', 'type': {'type': 'map', 'values': 'int'}`, `'name': 'u', 'type': ['null', 'boolean', 'string']`,
		`'name': 'w', 'type': ['int', 'long']`)
	at := time.Date(2024, 1, 2, 0, 0, 0, 0, time.UTC)
	row := func(id int32, s, u, w any) map[string]any {
		return map[string]any{
			"id": id, "ok": true, "f": float32(1.5), "s": s, "e": "B", "x": []byte{255}, "day": at, "at": at, "d": big.NewRat(-5, 4),
			"a": []any{map[string]any{"p": id, "q": "z"}}, "m": map[string]any{"k": id}, "u": u, "w": w,
		}
	}
	rows := []map[string]any{
		row(1, "é", true, int32(1)), row(2, nil, "v", int64(1<<40)), row(3, "", nil, int32(3)), row(4, "t", false, int32(4)),
	}
	files = [][]byte{container(t, text, rows, ocf.WithBlockCount(2))}
	for _, codec := range []ocf.Codec{ocf.DeflateCodec(6), ocf.SnappyCodec(), ocf.MustZstdCodec(nil, nil)} {
		files = append(files, container(t, text, rows, ocf.WithBlockCount(2), ocf.WithCodec(codec)))
	}
	return files
}

func TestFilesOfThePeerAreRead(t *testing.T) {
	const inferred = "id INT, ok BOOLEAN, f FLOAT, s STRING, e STRING, x BINARY, day DATE, at TIMESTAMP, d DECIMAL(5,2), " +
		"a ARRAY<STRUCT<p: INT, q: STRING>>, m MAP<STRING, INT>, u STRUCT<member0: BOOLEAN, member1: STRING>, w BIGINT"
	for _, data := range everyTypeFiles(t) {
		if table, err := avrofile.InferSchema(t.Context(), formattest.File(data)); err != nil || !table.Equal(formattest.Schema(t, inferred)) {
			t.Fatalf("inferred %v, %v", table, err)
		}
		for columns, want := range map[string]string{
			inferred: `[2,true,1.5,null,"B","/w==","2024-01-02","2024-01-02T00:00:00.000Z",-1.25,` +
				`[{"p":2,"q":"z"}],{"k":2},{"member0":null,"member1":"v"},1099511627776]`,
			"gone DATE, S STRING, ID BIGINT":                   `[null,"é",1][null,null,2][null,"",3][null,"t",4]`,
			"id DOUBLE, f DOUBLE, d DECIMAL(9,3), e BINARY":    `[4.0,1.5,-1.250,"Qg=="]`,
			"a ARRAY<STRUCT<r: INT, P: BIGINT>>":               `[[{"r":null,"P":4}]]`,
			"u STRUCT<member1: STRING>, m MAP<STRING, BIGINT>": `[{"member1":null},{"k":1}][{"member1":"v"},{"k":2}][null,{"k":3}]`,
			"id SMALLINT":              `f: the column "id" is declared as smallint, but the file holds int`,
			"w DOUBLE":                 `"w" is declared as double, but the file holds bigint`,
			"at BIGINT":                "holds timestamp",
			"d DECIMAL(5,3)":           "holds decimal(5,2)",
			"u STRING":                 "holds struct",
			"a ARRAY<STRUCT<q: DATE>>": `"a.element.q"`,
		} {
			if got, err := readFile(t, data, columns); !strings.Contains(fmt.Sprint(got, err), want) {
				t.Errorf("%s: got %s, %v", columns, got, err)
			}
		}
	}
}

func TestOddFiles(t *testing.T) {
	bzipped, err := hex.DecodeString("425a68393141592653591488b7ea0000004000150020002198198461772453850901488b7ea0") // by the bzip2 program
	check.OK(t, err)
	badChecksum := container(t, oneLong, []map[string]any{{"n": 1}}, ocf.WithCodec(ocf.SnappyCodec()))
	badChecksum[len(badChecksum)-len(syncMarker)-1]++
	for _, c := range []struct {
		data          []byte
		rows, problem string
	}{
		{data: nil},
		{data: container(t, oneLong, nil)},
		{data: handMade(oneLong, "null", 0, "")},
		{data: handMade(oneLong, "bzip2", 3, string(bzipped)), rows: "[1][2][3]"},
		{data: []byte("n\n1\n"), problem: "not an Avro container file"},
		{data: badChecksum, problem: "checksum"},
		{data: handMade(oneLong, "xz", 0, ""), problem: `the codec "xz"`},
		{data: handMade(`"long"`, "null", 0, ""), problem: "must be records"},
		{data: handMade(oneLong, "null", 1, "\x02\x04"), problem: "more bytes than its records"},
		{data: handMade(oneLong, "null", 0, "\x02"), problem: "more bytes than its records"},
		{data: handMade(oneLong, "null", 2, "\x02"), problem: "ends too soon"},
		{data: handMade(record(`'name': 'n', 'type': 'null'`), "null", 1<<60, ""), problem: "claims"},
		{data: handMade(oneLong, "snappy", 1, "\xff\xff\xff\x7f....."), problem: "corrupt"},
		{data: handMade(oneLong, "zstandard", 1, "\x28\xb5\x2f\xfd\x80\x00\x00\x00\x00\x7f\x01\x00\x00"), problem: "256 MiB"},
		{data: handMade(record(`'name': 'n', 'type': 'long'`, `'name': 'N', 'type': 'long'`), "null", 0, ""), problem: "matches both"},
	} {
		rows, err := readFile(t, c.data, "n BIGINT")
		if rows != c.rows || (err == nil) != (c.problem == "") || !strings.Contains(fmt.Sprint(err), c.problem) {
			t.Errorf("%q: got %s, %v", c.data, rows, err)
		}
	}
}

func TestACutOrDamagedFileLosesNoRowsSilently(t *testing.T) {
	for _, data := range everyTypeFiles(t) {
		reader := avrofile.NewReader(formattest.Scan(t, formattest.Schema(t, "id INT")))
		for at := bytes.Index(data, []byte(syncMarker)); at < len(data); at++ {
			// The format cannot distinguish a file that was truncated after a block from a complete one.
			_, err := formattest.Read(reader, formattest.File(data[:at]))
			if !bytes.HasSuffix(data[:at], []byte(syncMarker)) {
				formattest.Unreadable(t, err)
			}
			damaged := slices.Clone(data)
			damaged[at] ^= 2
			if rows, err := formattest.Read(reader, formattest.File(damaged)); err != nil || len(rows) != 4 {
				formattest.Unreadable(t, err)
			}
		}
	}
}

func TestSplitsHoldEachRowOnce(t *testing.T) {
	const splitBytes, edge = 4 << 20, 4<<20 - 2*len(syncMarker)
	text := record(`'name': 'n', 'type': 'long'`, `'name': 'pad', 'type': 'string'`)
	file := func(pads ...string) []byte {
		var rows []map[string]any
		for n, pad := range pads {
			rows = append(rows, map[string]any{"n": n, "pad": pad})
		}
		return container(t, text, rows, ocf.WithBlockCount(1))
	}
	long := strings.Repeat(".", 2*splitBytes+100)
	// The first block's marker starts before, at and after the end of the first range, or two ranges later.
	for _, size := range []int{edge - 10, edge, edge + 5, edge + 6, edge + 7, len(long)} {
		data := file(long[:size], "a", long[:100], "b")
		scan, got := formattest.Scan(t, formattest.Schema(t, "n BIGINT")), []int64{}
		splits, err := avrofile.NewReader(scan).Splits(t.Context(), formattest.File(data))
		check.OK(t, err)
		for _, split := range splits {
			check.OK(t, split(t.Context(), func(batch arrow.RecordBatch) error {
				got = append(got, column.Values[int64](batch.Column(0))...)
				if batch.NumRows() > int64(scan.BatchRows) {
					t.Errorf("a batch of %d rows", batch.NumRows())
				}
				return nil
			}))
		}
		if len(splits) < 2 || !slices.Equal(got, []int64{0, 1, 2, 3}) {
			t.Errorf("%d: %d splits gave %v", size, len(splits), got)
		}
	}
	if _, err := readFile(t, file(long[:splitBytes]+syncMarker, "a"), "n BIGINT"); !strings.Contains(fmt.Sprint(err), "also occurs") {
		t.Errorf("a marker within a block gave %v", err)
	}
}

func TestRowsOfAFileAreCountedWithoutColumns(t *testing.T) {
	scan := formattest.Scan(t, formattest.Schema(t, "id INT"), []int{}...)
	if rows, err := formattest.Read(avrofile.NewReader(scan), formattest.File(everyTypeFiles(t)[0])); err != nil || len(rows) != 4 {
		t.Errorf("got %v, %v", rows, err)
	}
}

func FuzzFile(f *testing.F) {
	for _, data := range everyTypeFiles(f) {
		f.Add(data)
	}
	f.Add(handMade(oneLong, "null", 2, "\x02\x04"))
	f.Fuzz(func(t *testing.T, data []byte) {
		formattest.Fuzzed(t, data, avrofile.InferSchema, func(scan format.Scan) format.Reader { return avrofile.NewReader(scan) })
	})
}
