package arrowfile_test

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/arrowstream/arrowstream/internal/base/column/columntest"
	"github.com/arrowstream/arrowstream/internal/io/format"
	"github.com/arrowstream/arrowstream/internal/io/format/arrowfile"
	"github.com/arrowstream/arrowstream/internal/io/format/formattest"
	"github.com/arrowstream/arrowstream/internal/testing/check"
)

// written has arrow-go write batches as a file or as a stream.
func written(t testing.TB, asFile bool, batches []arrow.RecordBatch, options ...ipc.Option) []byte {
	var out bytes.Buffer
	options = append(options, ipc.WithSchema(batches[0].Schema()))
	var w interface {
		Write(arrow.RecordBatch) error
		Close() error
	} = ipc.NewWriter(&out, options...)
	if asFile {
		var err error
		w, err = ipc.NewFileWriter(&out, options...)
		check.OK(t, err)
	}
	for _, batch := range batches {
		check.OK(t, w.Write(batch))
	}
	check.OK(t, w.Close())
	return out.Bytes()
}

// batchOf names its columns a, b, c and so on.
func batchOf(columns ...arrow.Array) arrow.RecordBatch {
	var fields []arrow.Field
	for i, col := range columns {
		fields = append(fields, arrow.Field{Name: string(rune('a' + i)), Type: col.DataType(), Nullable: true})
	}
	return array.NewRecordBatch(arrow.NewSchema(fields, nil), columns, int64(columns[0].Len()))
}

var coded = &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: arrow.BinaryTypes.String}

// sampleFiles each have two batches of four rows.
func sampleFiles(t testing.TB) (files [][]byte) {
	pair := arrow.StructOf(arrow.Field{Name: "p", Type: arrow.PrimitiveTypes.Uint8, Nullable: true},
		arrow.Field{Name: "q", Type: arrow.BinaryTypes.StringView, Nullable: true})
	batch := batchOf(
		columntest.Parse(t, arrow.PrimitiveTypes.Int32, `[1,2,null,4]`),
		columntest.Parse(t, coded, `["x",null,"y","x"]`),
		columntest.Parse(t, arrow.LargeListOf(pair), `[[],null,[null],[{"p":200,"q":"more than twelve bytes"}]]`),
		columntest.Parse(t, &arrow.TimestampType{Unit: arrow.Second}, `[0,0,0,1]`))
	for _, options := range [][]ipc.Option{nil, {ipc.WithLZ4()}, {ipc.WithZstd()}} {
		files = append(files, written(t, true, []arrow.RecordBatch{batch, batch}, options...),
			written(t, false, []arrow.RecordBatch{batch, batch}, options...))
	}
	return files
}

func readerOf(t testing.TB, columns string, wanted ...int) format.Reader {
	return arrowfile.NewReader(formattest.Scan(t, formattest.Schema(t, columns), wanted...))
}

func TestFilesAndStreamsAreRead(t *testing.T) {
	const inferred = "a INT, b STRING, c ARRAY<STRUCT<p: SMALLINT, q: STRING>>, d TIMESTAMP_NTZ"
	for _, data := range sampleFiles(t) {
		if table, err := arrowfile.InferSchema(t.Context(), formattest.File(data)); err != nil || !table.Equal(formattest.Schema(t, inferred)) {
			t.Fatalf("inferred %v, %v", table, err)
		}
		for columns, want := range map[string]string{
			inferred: `[null,"y",[null],"1970-01-01T00:00:00.000"]` +
				`[4,"x",[{"p":200,"q":"more than twelve bytes"}],"1970-01-01T00:00:01.000"][1,"x",[],`,
			"gone DATE, B STRING, A BIGINT":   strings.Repeat(`[null,"x",1][null,null,2][null,"y",null][null,"x",4]`, 2),
			"c ARRAY<STRUCT<r: INT, P: INT>>": `[[{"r":null,"P":200}]]`,
			"a SMALLINT":                      `f: the column "a" is declared as smallint, but the file holds int`,
			"d TIMESTAMP":                     "holds timestamp_ntz",
			"c STRING":                        "holds array",
			"c ARRAY<STRUCT<q: INT>>":         `"c[].q"`,
		} {
			rows, err := formattest.Read(readerOf(t, columns), formattest.File(data))
			if got := fmt.Sprint(strings.Join(rows, ""), err); !strings.Contains(got, want) {
				t.Errorf("%s: got %s", columns, got)
			}
		}
		if rows, err := formattest.Read(readerOf(t, inferred, []int{}...), formattest.File(data)); err != nil || len(rows) != 8 {
			t.Errorf("without columns: %v, %v", rows, err)
		}
	}
}

func TestOddFiles(t *testing.T) {
	stream := string(sampleFiles(t)[1])
	times := written(t, true, []arrow.RecordBatch{batchOf(columntest.Parse(t, arrow.FixedWidthTypes.Time32s, `[1]`))})
	for data, want := range map[string]string{
		"": "<nil>", "a\n1\n": "neither an Arrow file", "FEA1....FEA1": "version 1", string(times): `"a" has the Arrow type time32`,
		stream + stream: "more follows", stream[:len(stream)-8]: "close the stream's writer", stream[len(stream)-8:]: "start with its schema",
	} {
		if rows, err := formattest.Read(readerOf(t, "a INT"), formattest.File(data)); len(rows) > 0 || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("want %s, got %v, %v", want, rows, err)
		}
	}
}

func TestACutOrDamagedFileLosesNoRowsSilently(t *testing.T) {
	reader := readerOf(t, "a INT, b STRING")
	for _, data := range sampleFiles(t)[:2] {
		for at := 1; at < len(data); at++ {
			_, err := formattest.Read(reader, formattest.File(data[:at]))
			formattest.Unreadable(t, err)
			for _, value := range []byte{0, data[at] - 1} {
				damaged := slices.Clone(data)
				damaged[at] = value
				if rows, err := formattest.Read(reader, formattest.File(damaged)); err != nil {
					formattest.Unreadable(t, err)
				} else if len(rows) != 8 {
					t.Errorf("with byte %d of %d set to %d, there are %d rows", at, len(data), value, len(rows))
				}
			}
		}
	}
}

type countedContent struct {
	format.Content
	bytes *int
}

func (c countedContent) ReadAt(buf []byte, at int64) (int, error) {
	*c.bytes += len(buf)
	return c.Content.ReadAt(buf, at)
}

func TestSplitsHaveTheirDictionariesAndReadOnlyWantedColumns(t *testing.T) {
	pad := columntest.Parse(t, arrow.BinaryTypes.String, `["`+strings.Repeat(".", 3<<20)+`"]`)
	batches := func(dictionaries ...string) (all []arrow.RecordBatch) {
		for i, values := range dictionaries {
			dictionary := columntest.Parse(t, coded.ValueType, values)
			codes := columntest.Parse(t, coded.IndexType, fmt.Sprintf("[%d]", min(i, dictionary.Len()-1)))
			all = append(all, batchOf(array.NewDictionaryArray(coded, codes, dictionary), pad))
		}
		return all
	}
	for name, data := range map[string][]byte{
		"file":     written(t, true, batches(`["x","y","z"]`, `["x","y","z"]`, `["x","y","z"]`, `["x","y","z"]`)),
		"replaced": written(t, false, batches(`["x"]`, `["y"]`, `["z"]`, `["z"]`)),
		"deltas":   written(t, false, batches(`["x"]`, `["x","y"]`, `["x","y","z"]`, `["x","y","z"]`), ipc.WithDictionaryDeltas(true)),
	} {
		file, read := formattest.File(data), 0
		open := file.Open
		file.Open = func(ctx context.Context) (format.Content, error) {
			content, err := open(ctx)
			return countedContent{content, &read}, err
		}
		splits, err := readerOf(t, "a STRING").Splits(t.Context(), file)
		check.OK(t, err)
		var rows []string
		for _, split := range slices.Backward(splits) {
			check.OK(t, split(t.Context(), formattest.Collect(&rows)))
		}
		if got := strings.Join(rows, ""); got != `["z"]["z"]["x"]["y"]` || read > 10_000 {
			t.Errorf("%s: %d splits read %d bytes, and gave %s", name, len(splits), read, got)
		}
	}
}

func TestKeptBatchesAreSmallAndStayGood(t *testing.T) {
	scan := formattest.Scan(t, formattest.Schema(t, "a INT"))
	var kept []arrow.RecordBatch
	check.OK(t, formattest.Run(arrowfile.NewReader(scan), formattest.File(sampleFiles(t)[0]), func(batch arrow.RecordBatch) error {
		batch.Retain()
		kept = append(kept, batch)
		return nil
	}))
	if columntest.Held(scan.Allocator) == 0 {
		t.Error("the batches are not in the scan's memory")
	}
	var got string
	for _, batch := range kept {
		got += columntest.JSON(t, batch.Column(0))
		batch.Release()
	}
	if got != "[1,2,null][4][1,2,null][4]" {
		t.Error(got)
	}
}

func TestABatchPastTheLimitIsRefused(t *testing.T) {
	data := written(t, true, []arrow.RecordBatch{batchOf(array.NewNull(1 << 29))})
	_, err := formattest.Read(readerOf(t, "a BIGINT"), formattest.File(data))
	if !strings.Contains(fmt.Sprint(err), "smaller record batches") {
		t.Error(err)
	}
}

func FuzzFile(f *testing.F) {
	for _, data := range sampleFiles(f) {
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		formattest.Fuzzed(t, data, arrowfile.InferSchema, func(scan format.Scan) format.Reader { return arrowfile.NewReader(scan) })
	})
}
