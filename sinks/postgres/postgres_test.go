package postgres_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"pgregory.net/rapid"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/pg"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/sinks/console"
	"github.com/arrowstream/arrowstream/sinks/postgres"
	"github.com/arrowstream/arrowstream/sources/files"
	source "github.com/arrowstream/arrowstream/sources/postgres"
)

// The tests of the source are here too, as they share a server. Those in this file need none.

func newSession(log io.Writer) *arrowstream.Session {
	return arrowstream.NewSession(arrowstream.Options{
		Sources: append(files.Connectors(), source.Connectors()...), Sinks: postgres.Connectors(),
		Workers: 2, Logger: slog.New(slog.NewTextHandler(log, nil)),
	})
}

// run carries out a script on the data that there is, and returns what it prints, as JSON.
func run(ctx context.Context, script string) (string, error) {
	var out strings.Builder
	pipeline, err := newSession(io.Discard).Pipeline("test.sql", script, console.Sink{Format: "jsonl", Output: &out})
	var running *arrowstream.PipelineRun
	if err == nil {
		running, err = pipeline.Trigger(arrowstream.AvailableNow()).Start(ctx)
	}
	if err == nil {
		err = running.Await(ctx)
	}
	return strings.TrimSpace(out.String()), err
}

func TestBadOptionsAreRefusedWithoutThePassword(t *testing.T) {
	const url = "url 'postgresql://ann:hunter2@127.0.0.1:1/shop'"
	for _, c := range [][2]string{
		{"dbtable 't'", "must give the address"},
		{"url 'jdbc:mysql://127.0.0.1/shop?password=hunter2', dbtable 't'", "must give the address"},
		{"url 'postgresql://ann:hunter2/x@127.0.0.1/shop', dbtable 't'", "malformed"},
		{"url 'postgresql://ann:1/hunter2@127.0.0.1/shop', dbtable 't'", "malformed"},
		{"url 'postgresql://127.0.0.1/shop?password=hunter2%', dbtable 't'", "malformed"},
		{"url 'jdbc:postgresql://127.0.0.1:1/shop;user=ann;password=hunter2', dbtable 't'", "malformed"},
		{"url 'jdbc:postgresql://127.0.0.1:1/shop&password=hunter2', dbtable 't'", "malformed"},
		{"url 'jdbc:postgresql://127.0.0.1:1/shop?user=ann?password=hunter2', dbtable 't'", "malformed"},
		{"url 'postgresql://127.0.0.1/shop?sslmode=hunter2', dbtable 't'", "malformed"},
		{"url 'jdbc:postgresql://127.0.0.1/shop?password=hunter2&ssl=true&sslrootcert=absent.pem', dbtable 't'", "absent.pem"},
		{url, "must name a table"},
		{url + ", dbtable 't; DROP TABLE t'", "must name a table"},
		{url + ", dbtable '(SELECT 1) t'", "give it as the option query"},
		{url + ", dbtable '" + strings.Repeat("t", 64) + "'", "at most 63 bytes"},
		{url + ", dbtable 't', primaryKey 'idd'", `no column "idd"`},
		{url + ", dbtable 't', pasword 'hunter2'", `"password"`},
	} {
		_, err := run(t.Context(), "CREATE TABLE t USING jdbc OPTIONS ("+c[0]+"); INSERT INTO t SELECT 1 AS id")
		check.Error(t, err, c[1])
		if !fault.IsInvalid(err) || strings.Contains(fmt.Sprint(err), "hunter2") || !strings.HasPrefix(fmt.Sprint(err), "test.sql:1:") {
			t.Errorf("with %s: %v", c[0], err)
		}
	}
	_, err := run(t.Context(), "CREATE TABLE t USING postgres OPTIONS ("+url+", dbtable 't', query 'SELECT 1'); SELECT * FROM t")
	check.Error(t, err, "one of the options dbtable and query")
	_, err = run(t.Context(), "CREATE TABLE t USING postgres OPTIONS ("+url+", dbtable 't'); INSERT INTO t SELECT 1 AS id, 2 AS ID")
	check.Error(t, err, `cannot have a column named "ID"`)
}

func TestTableNamesAreFoldedAndQuoted(t *testing.T) {
	for written, want := range map[string]string{
		`Sales`: `"sales"`, ` shop.ÉTÉ `: `"shop"."ÉtÉ"`, `"a.b"."C""; --"`: `"a.b"."C""; --"`, `select`: `"select"`,
	} {
		if table, err := pg.ParseTable(written); err != nil || table.SQL() != want {
			t.Errorf("%s is %s, want %s (%v)", written, table.SQL(), want, err)
		}
	}
}

func TestNumericsComeBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := decimal128.New(rapid.Int64Range(-1<<62, 1<<62).Draw(t, "high"), rapid.Uint64().Draw(t, "low"))
		scale := rapid.Int32Range(0, 38).Draw(t, "scale")
		if back, ok := pg.ReadNumeric(pg.AppendNumeric(nil, n, scale), scale); !ok || back != n {
			t.Errorf("%v came back as %v", n, back)
		}
	})
}
