package session

import (
	"bytes"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/stream"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/sinks"
	deltasink "github.com/arrowstream/arrowstream/sinks/delta"
	"github.com/arrowstream/arrowstream/sinks/noop"
	"github.com/arrowstream/arrowstream/sources"
	deltasource "github.com/arrowstream/arrowstream/sources/delta"
	"github.com/arrowstream/arrowstream/sources/rate"
)

// newSession returns a session whose warehouse is a temporary folder, and the buffer that takes its warnings.
func newSession(t *testing.T) (*Session, *bytes.Buffer) {
	t.Helper()
	warnings := new(bytes.Buffer)
	s := New(Config{
		Connectors: Connectors{
			Sources: slices.Concat(rate.Connectors(), []sources.Connector{deltasource.Connector()}),
			Sinks:   []sinks.Connector{noop.Connector(), deltasink.Connector()},
		},
		Env:    func(name string) (string, bool) { return "hunter2-secret", name == "PASSWORD" },
		Logger: slog.New(slog.NewTextHandler(warnings, nil)),
	}, DefaultSettings())
	check.OK(t, s.Set(warehouseSetting, t.TempDir()))
	return s, warnings
}

func script(t *testing.T, s *Session, text string) []QuerySpec {
	t.Helper()
	queries, err := s.Script("test.sql", text, noop.Sink{})
	check.OK(t, err)
	return queries
}

func countRows(t *testing.T, query QuerySpec) int64 {
	t.Helper()
	report, err := query.RunBatch(t.Context())
	check.OK(t, err)
	return report.Sink.NumOutputRows
}

func TestQueriesKeepTheCatalogThatTheyWereMadeUnder(t *testing.T) {
	s, _ := newSession(t)
	queries := script(t, s, `
		CREATE TEMPORARY VIEW Numbers AS SELECT * FROM range(3);
		SELECT * FROM numbers;
		CREATE OR REPLACE TEMPORARY VIEW numbers AS SELECT * FROM numbers UNION ALL SELECT 9;
		SELECT * FROM NUMBERS;
		DROP VIEW numbers`)
	if first, second := countRows(t, queries[0]), countRows(t, queries[1]); first != 3 || second != 4 {
		t.Errorf("the queries gave %d and %d rows, want 3 and 4", first, second)
	}
	if names := s.catalog.Names(); len(names) != 0 {
		t.Errorf("the catalog still has %v", names)
	}
}

func TestStatementsThatTheCatalogRefuses(t *testing.T) {
	for statement, condition := range map[string]string{
		"CREATE TABLE TICKS USING noop":                      "TABLE_OR_VIEW_ALREADY_EXISTS",
		"CREATE OR REPLACE TEMPORARY VIEW ticks AS SELECT 1": "TABLE_OR_VIEW_ALREADY_EXISTS",
		"CREATE TABLE other USING nothing":                   "DATA_SOURCE_NOT_FOUND",
		"DROP VIEW ticks":                                    "WRONG_COMMAND_FOR_OBJECT_TYPE",
		"DROP TABLE tick":                                    "TABLE_OR_VIEW_NOT_FOUND",
		"OPTIMIZE ticks":                                     "DELTA_ONLY_OPERATION",
	} {
		s, _ := newSession(t)
		script(t, s, "CREATE TABLE ticks USING rate; CREATE TABLE IF NOT EXISTS ticks USING noop; DROP TABLE IF EXISTS absent")
		_, err := s.Script("", statement, noop.Sink{})
		if e, ok := errors.AsType[*fault.Error](err); !ok || e.Condition != condition {
			t.Errorf("%s: got %v, want %s", statement, err, condition)
		}
		if names := s.catalog.Names(); !slices.Equal(names, []string{"ticks"}) {
			t.Errorf("%s: the catalog has %v, want only ticks", statement, names)
		}
	}
}

func TestInsertFollowsItsTablesOptions(t *testing.T) {
	s, warnings := newSession(t)
	query := script(t, s, `
		CREATE TABLE late USING noop;
		CREATE TABLE out USING noop OPTIONS (
			outputMode 'Update', checkpointLocation 'ck', queryName 'totals', lateRowsTable 'late',
			asyncProgressTrackingEnabled 'true', asyncProgressTrackingCheckpointIntervalMs '250');
		INSERT INTO out SELECT 1`)[0]
	query = query.WithOutputMode(sinks.Complete)
	if query.mode != sinks.Update || query.checkpoint != "ck" || query.Name != "totals" || query.ProgressInterval != 250*time.Millisecond {
		t.Errorf("got mode %q, checkpoint %q, name %q and interval %s", query.mode, query.checkpoint, query.Name, query.ProgressInterval)
	}
	if query.Late.Sink == nil || query.Failed.Sink != nil {
		t.Errorf("late rows go to %v and failed rows to %v, want only the first", query.Late.Sink, query.Failed.Sink)
	}
	if !strings.Contains(warnings.String(), "complete mode is ignored") {
		t.Errorf("no warning of the ignored mode in %q", warnings)
	}
}

func TestErrorsHideValuesFromTheEnvironment(t *testing.T) {
	s, _ := newSession(t)
	query := script(t, s, "SELECT * FROM `${env:PASSWORD}`")[0]
	_, err := query.Start(t.Context(), stream.Start)
	check.Error(t, err, "${env:PASSWORD}")
	if strings.Contains(err.Error(), "hunter2") {
		t.Errorf("the error shows the secret: %v", err)
	}
}

func TestStatementsWithOneCheckpointBecomeOneQuery(t *testing.T) {
	var statements []QuerySpec
	for _, address := range []string{"a", "S3://bucket/b", "./a/", "", "s3://bucket/b/", "a/b"} {
		statements = append(statements, QuerySpec{}.WithCheckpoint(address))
	}
	var outputs []int
	for _, query := range groupByCheckpoint(statements) {
		outputs = append(outputs, len(query.outputs()))
	}
	if want := []int{2, 2, 1, 1}; !slices.Equal(outputs, want) {
		t.Errorf("the queries have %v outputs, want %v", outputs, want)
	}
}
