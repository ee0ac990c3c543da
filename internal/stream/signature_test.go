package stream

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/functions"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/noop"
	"github.com/arrowstream/arrowstream/sources"
)

// signatureColumns are those of the stream that the expressions in testdata/signatures.txt read.
// Each is there again as NAME2 to NAME7, so that the arguments of a call can be told apart.
const signatureColumns = `i INT, l BIGINT, f DOUBLE, d DECIMAL(10,2), s STRING, b BOOLEAN, bin BINARY, day DATE, ts TIMESTAMP,
	ntz TIMESTAMP_NTZ, dt INTERVAL DAY TO SECOND, ym INTERVAL YEAR TO MONTH, ints ARRAY<INT>, strs ARRAY<STRING>,
	lists ARRAY<ARRAY<INT>>, pairs ARRAY<STRUCT<k: STRING, v: INT>>, m MAP<STRING, INT>, st STRUCT<x: INT, y: STRING>`

// A describedStream is a catalog, and its only table. It can be planned, and not read.
type describedStream struct {
	sources.Source
	plan.Catalog
}

func (describedStream) Describe(context.Context) (sources.Description, error) {
	row, err := types.ParseSchema(signatureColumns)
	if err != nil {
		return sources.Description{}, err
	}
	fields := slices.Clone(row.Fields)
	for n := 2; n <= 7; n++ {
		for _, f := range row.Fields {
			fields = append(fields, types.Field{Name: fmt.Sprint(f.Name, n), Type: f.Type})
		}
	}
	metadata := types.Field{Name: "_metadata", Type: types.Struct(types.Field{Name: "file_path", Type: types.String})}
	return sources.Description{Name: "stream", Schema: types.Struct(fields...).Schema(), Hidden: []arrow.Field{metadata.Arrow()}}, nil
}

func (s describedStream) Lookup(context.Context, *sql.Table) (sql.Query, error) {
	return &sql.Source{Source: s}, nil
}

// storedTable returns how a checkpoint would describe the state of a query with one aggregation.
func storedTable(ctx context.Context, query string) (table commitlog.Table, err error) {
	statements, err := sql.Parse("", query, nil)
	if err != nil {
		return table, err
	}
	settings := Settings{Settings: functions.Settings{ANSI: true, TimeZone: time.UTC}, Workers: 1, Memory: 1 << 30}
	settings.HTTPClient = http.DefaultClient // planning sends nothing
	analyzed, err := plan.Analyze(ctx, statements[0].(*sql.Select).Query, describedStream{}, settings.Settings)
	if err != nil {
		return table, err
	}
	output := &Output{Target: Target{Plan: analyzed, Sink: noop.Sink{}}, Mode: sinks.Complete, Settings: settings}
	job := Job{Outputs: []*Output{output}, Clock: time.Now, Logger: slog.New(slog.DiscardHandler)}
	if err := job.Prepare(ctx); err != nil {
		return table, err
	}
	e := newExecution(job)
	if err := e.build(job); err != nil {
		return table, err
	}
	return e.Operators[0].Tables[0], e.Env.State.Close()
}

// storedAs returns the signature, part and type of each column in which a key, a generator's element or an aggregate is stored.
func storedAs(ctx context.Context, kind, expression string) (string, error) {
	query := map[string]string{
		"key":       "SELECT count(*) FROM STREAM(t) GROUP BY %s",
		"generator": "SELECT *, count(*) FROM (SELECT %s FROM STREAM(t)) GROUP BY ALL",
		"member":    "SELECT pos, key, value::int, count(*) FROM (SELECT %s FROM STREAM(t)) GROUP BY ALL",
		"aggregate": "SELECT %s FROM STREAM(t)",
	}[kind]
	table, err := storedTable(ctx, fmt.Sprintf(query, expression))
	columns := table.Keys
	if kind == "aggregate" {
		columns = table.Values
	}
	var described []string
	for _, c := range columns {
		described = append(described, strings.TrimSpace(c.Expr+" :: "+c.Type+" "+c.Part))
	}
	return strings.Join(described, " ; "), err
}

// State is found by its signature, and a signature shows how the binder and the optimizer have rewritten a call.
// So a line of this file that changes would reset a user's state. Add lines for a new function, and never edit one.
func TestStoredSignatures(t *testing.T) {
	golden, err := os.ReadFile("testdata/signatures.txt")
	check.OK(t, err)
	var recorded []string
	for line := range strings.Lines(string(golden)) {
		fields := strings.Split(strings.TrimRight(line, "\r\n"), "\t")
		function, kind, expression, want := fields[0], fields[1], fields[2], fields[3]
		got, err := storedAs(t.Context(), kind, expression)
		if err != nil || got != want {
			t.Errorf("%s is stored as\n\t%s (%v)\nand was stored as\n\t%s", expression, got, err, want)
		}
		recorded = append(recorded, function)
	}
	for _, f := range functions.Descriptions() {
		for _, name := range f.Names {
			if !slices.Contains(recorded, name) && f.Family != "Window functions" { // a stream cannot run those
				t.Errorf("%s has no line in testdata/signatures.txt: %s", name, f.Usage)
			}
		}
	}
}
