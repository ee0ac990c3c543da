package textfile

import (
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/arrowstream/arrowstream/internal/io/format/formattest"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/internal/sinktest"
)

// write runs a batch query into the sink, and returns the name and content of its only file.
func write(t *testing.T, sink Sink, schema string, columns ...string) (name, content string) {
	t.Helper()
	table := formattest.Schema(t, schema)
	sink.Path = t.TempDir()
	w, err := sink.Open(t.Context(), sinks.Request{Schema: table.Schema(), RunID: "run", Lanes: 1, TimeZone: time.UTC})
	check.OK(t, err)
	batch, err := w.Begin(t.Context(), 0)
	check.OK(t, err)
	check.OK(t, batch.Write(t.Context(), 0, sinktest.Rows(t, table, columns...)))
	receipt, err := batch.Stage(t.Context())
	check.OK(t, errors.Join(err, w.Publish(t.Context(), 0, receipt), w.Close()))

	files, err := os.ReadDir(sink.Path)
	if err != nil || len(files) != 1 {
		t.Fatalf("the folder has %v, %v", files, err)
	}
	data, err := os.ReadFile(filepath.Join(sink.Path, files[0].Name()))
	check.OK(t, err)
	return files[0].Name(), string(data)
}

func TestFormatsAndTheirOptions(t *testing.T) {
	for name, c := range map[string]struct {
		sink Sink
		want string
	}{
		"json":       {Sink{Format: JSON}, `{"n":1,"s":"a,\"b"}` + "\n" + `{"s":"=1"}` + "\n"},
		"json nulls": {Sink{Format: JSON, IgnoreNullFields: new(false), LineSeparator: "~"}, `{"n":1,"s":"a,\"b"}~{"n":null,"s":"=1"}~`},
		"csv":        {Sink{Format: CSV, LineSeparator: "~"}, `1,"a,\"b"~,=1~`},
		"csv header": {Sink{Format: CSV, LineSeparator: "~", Header: true, Separator: ";", NullValue: "NA"}, `n;s~1;"a,\"b"~NA;=1~`},
		"formulas":   {Sink{Format: CSV, LineSeparator: "~", EscapeFormulas: true}, `1,"a,""b"~,"'=1"~`},
	} {
		if _, got := write(t, c.sink, "n INT, s STRING", "[1,null]", `["a,\"b","=1"]`); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestTimestampsFollowTheFormatAndZone(t *testing.T) {
	sink := Sink{Format: CSV, TimestampFormat: "dd/MM/yyyy HH:mm", TimeZone: "+02:00"}
	if _, got := write(t, sink, "ts TIMESTAMP", `["2024-01-31T23:30:00Z"]`); got != "01/02/2024 01:30\n" {
		t.Errorf("got %q", got)
	}
}

func TestCompressedTextLargerThanTheBuffer(t *testing.T) {
	long := strings.Repeat("x", writeBytes)
	name, content := write(t, Sink{Format: Text, Compression: "gzip"}, "value STRING", `["`+long+`",null,"end"]`)
	unpacked, err := gzip.NewReader(strings.NewReader(content))
	check.OK(t, err)
	got, err := io.ReadAll(unpacked)
	if err != nil || string(got) != long+"\n\nend\n" || !strings.HasSuffix(name, ".txt.gz") {
		t.Errorf("%s has %d bytes, %v", name, len(got), err)
	}
}

func TestDescribeRefuses(t *testing.T) {
	table := formattest.Schema(t, "n INT, s STRING")
	for want, sink := range map[string]Sink{
		"hold one STRING column":      {Format: Text},
		`no text format "xml"`:        {Format: "xml"},
		"cannot be written in latin1": {Format: CSV, Encoding: "latin1"},
		`the compression "lz4"`:       {Format: JSON, Compression: "lz4"},
		"could break out of its cell": {Format: CSV, EscapeFormulas: true, Escape: `\`},
	} {
		sink.Path = t.TempDir()
		_, err := sink.Describe(t.Context(), table.Schema())
		check.Error(t, err, want)
	}
}
