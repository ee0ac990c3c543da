package avro

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/format/avrofile"
	"github.com/arrowstream/arrowstream/internal/io/format/formattest"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/internal/sinktest"
)

func TestEachCompressionCanBeReadBack(t *testing.T) {
	table := formattest.Schema(t, "n INT, s STRING, d DECIMAL(5,2), l ARRAY<STRUCT<d: DECIMAL(20,0)>>, m MAP<STRING, DATE>, i INTERVAL DAY")
	long := strings.Repeat("fills a block ", 5000)
	rows := sinktest.Rows(t, table,
		"[1,null,3]", `["`+long+`",null,""]`, `["-1.25",null,"0"]`, `[[{"d":"7"},null],null,[]]`,
		`[[{"key":"k","value":1}],null,[]]`, "[0,null,86400000000]")
	var want []string
	check.OK(t, formattest.Collect(&want)(rows))
	for compression := range codecs {
		dir := t.TempDir()
		sink := Sink{Path: dir, Compression: compression, RecordNamespace: "com.example"}
		w, err := sink.Open(t.Context(), sinks.Request{Schema: table.Schema(), RunID: "run", Lanes: 1})
		check.OK(t, err)
		batch, err := w.Begin(t.Context(), 0)
		check.OK(t, err)
		check.OK(t, batch.Write(t.Context(), 0, rows))
		receipt, err := batch.Stage(t.Context())
		check.OK(t, errors.Join(err, w.Publish(t.Context(), 0, receipt), w.Close()))

		data, err := os.ReadFile(filepath.Join(dir, "part-0000000000-000-run.avro"))
		check.OK(t, err)
		inferred, err := avrofile.InferSchema(t.Context(), formattest.File(data))
		if err != nil || !inferred.Equal(table) || !strings.Contains(string(data), `"com.example.topLevelRecord"`) {
			t.Errorf("%s: the file has the columns %s, %v", compression, inferred, err)
		}
		got, err := formattest.Read(avrofile.NewReader(formattest.Scan(t, table)), formattest.File(data))
		if err != nil || !slices.Equal(got, want) || (len(data) > len(long)) != (codecs[compression] == "null") {
			t.Errorf("%s: read %.100q from %d bytes, %v", compression, got, len(data), err)
		}
	}
}

func TestDescribeRefuses(t *testing.T) {
	for want, c := range map[string]struct {
		sink    Sink
		columns string
	}{
		"needs a path":            {Sink{}, "n INT"},
		`did you mean "deflate"?`: {Sink{Path: "out", Compression: "delfate"}, "n INT"},
		`the name "a b"`:          {Sink{Path: "out"}, "s STRUCT<`a b`: INT>"},
		`the name "1st"`:          {Sink{Path: "out", RecordName: "1st"}, "n INT"},
		"are not strings":         {Sink{Path: "out"}, "m MAP<INT, INT>"},
		"no type for interval":    {Sink{Path: "out"}, "i INTERVAL"},
	} {
		_, err := c.sink.Describe(t.Context(), formattest.Schema(t, c.columns).Schema())
		if !fault.IsInvalid(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
