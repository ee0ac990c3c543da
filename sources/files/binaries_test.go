package files

import (
	"bytes"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"github.com/arrowstream/arrowstream/internal/base/column/columntest"
	"github.com/arrowstream/arrowstream/internal/io/arrowipc"
	"github.com/arrowstream/arrowstream/internal/testing/check"
)

func avroFile(t *testing.T, name, word string) string {
	schema, err := avro.Parse(`{"type": "record", "name": "R", "fields": [{"name": "` + name + `", "type": "string"}]}`)
	check.OK(t, err)
	var out bytes.Buffer
	w, err := ocf.NewWriter(&out, schema)
	check.OK(t, err)
	check.OK(t, w.Encode(map[string]any{name: word}))
	check.OK(t, w.Close())
	return out.String()
}

func arrowFile(t *testing.T, name, word string) string {
	words := columntest.Parse(t, arrow.BinaryTypes.String, `["`+word+`"]`)
	schema := arrow.NewSchema([]arrow.Field{{Name: name, Type: words.DataType()}}, nil)
	var out bytes.Buffer
	check.OK(t, arrowipc.WriteStream(&out, schema, []arrow.RecordBatch{array.NewRecordBatch(schema, []arrow.Array{words}, 1)}))
	return out.String()
}

func TestAvroAndArrow(t *testing.T) {
	for format, file := range map[Format]func(t *testing.T, name, word string) string{Avro: avroFile, Arrow: arrowFile} {
		t.Run(string(format), func(t *testing.T) {
			dir := t.TempDir()
			put(t, dir, "empty", "", 0)
			put(t, dir, "a", file(t, "word", "one"), 1)
			s := start(t, Source{Format: format, Path: dir}, streaming)
			s.expect("one", "")
			put(t, dir, "b", file(t, "WORD", "two"), 2)
			s.expect("two")

			whole := file(t, "word", "three")
			put(t, dir, "cut", whole[:len(whole)-1], 3)
			_, err := s.read(s.plan())
			check.Error(t, err, "ends too soon")

			start(t, Source{Format: format, Path: dir, IgnoreCorruptFiles: true}, streaming).expect("one two")
			s = start(t, Source{Format: format, Path: dir, IgnoreCorruptFiles: true, Schema: "word INT"}, streaming)
			_, err = s.read(s.plan())
			check.Error(t, err, `"word" is declared as int`)
		})
	}
}
