//go:build interop && unix

package postgres_test

import (
	"io"
	"os"
	"testing"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/internal/testing/fixture"
	"github.com/arrowstream/arrowstream/sinks/postgres"
	"github.com/arrowstream/arrowstream/sources/files"
)

const newSchema = "DROP SCHEMA IF EXISTS format CASCADE; CREATE SCHEMA format; " +
	"CREATE TABLE format.totals (item text PRIMARY KEY, total numeric(19,2), tags text[]);"

// upsertTotals delivers a file and runs the query. It crashes before it publishes a batch, if it comes to that one.
func upsertTotals(t *testing.T, file, rows string, crashAt int64) error {
	check.OK(t, os.MkdirAll("in", 0o777))
	check.OK(t, os.WriteFile("in/"+file, []byte(rows), 0o666))
	sink := postgres.Sink{URL: server.url(), User: "ann", Password: password, Table: "format.totals", PrimaryKey: []string{"item"}}
	session := newSession(io.Discard)
	check.OK(t, session.ReadStream(files.Source{
		Format: files.JSON,
		Path:   "in",
		Schema: "item STRING, price DECIMAL(9,2), tag STRING",
	}).CreateTempView("sales"))
	query, err := session.SQL("SELECT item, sum(price) AS total, collect_list(tag) AS tags FROM sales GROUP BY item").
		WriteStream(fixture.Unpublished(sink, crashAt)).
		OutputMode("update").Checkpoint("checkpoint").Trigger(arrowstream.AvailableNow()).Start(t.Context())
	if err != nil {
		return err
	}
	return query.Await(t.Context())
}

// dumpRecords returns the statements that make the sink's table of records as it is.
const dumpRecords = `SELECT format('CREATE TABLE format.arrowstream_batches (%s, %s); INSERT INTO format.arrowstream_batches
	SELECT * FROM json_populate_recordset(NULL::format.arrowstream_batches, %L);',
	(SELECT string_agg(concat(column_name, ' ', data_type, ' DEFAULT ' || column_default), ', ' ORDER BY ordinal_position)
		FROM information_schema.columns WHERE table_schema = 'format' AND table_name = 'arrowstream_batches'),
	(SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = 'format.arrowstream_batches'::regclass AND contype = 'p'),
	(SELECT json_agg(b) FROM format.arrowstream_batches b))`

func restoreRecords(t *testing.T) {
	records, err := os.ReadFile("records.sql")
	check.OK(t, err)
	psql(t, newSchema+string(records)+"; INSERT INTO format.totals (item) VALUES ('other')")
}

// One batch is published, and one is in the spool. The table comes back without their rows, so it shows what is sent.
// It has one other row, since an empty one would be refused as lost.
func TestFormat(t *testing.T) {
	fixture.Check(t, "postgres", func(t *testing.T) {
		psql(t, newSchema)
		check.OK(t, upsertTotals(t, "1.json", `{"item":"sent","price":1} {"item":"tea","price":1.5,"tag":"a"}`, -1))
		fixture.WantCrash(t, upsertTotals(t, "2.json", `{"item":"spooled","price":2.25,"tag":"b"}`, 1))
		check.OK(t, os.WriteFile("records.sql", []byte(psql(t, dumpRecords)), 0o666))
	}, func(t *testing.T) {
		restoreRecords(t)
		check.OK(t, upsertTotals(t, "3.json", `{"item":"tea","price":2,"tag":"c"}`, -1))
		expect(t, "SELECT * FROM format.totals ORDER BY item", "other||\nspooled|2.25|{b}\ntea|3.50|{a,c}")
		expect(t, "SELECT next_batch FROM format.arrowstream_batches WHERE query_id NOT LIKE '%/sources'", "3")
	})
}

func TestANewerFormatIsRefused(t *testing.T) {
	fixture.Enter(t, "postgres")
	fixture.Postdate(t, "records.sql")
	restoreRecords(t)
	fixture.WantNewer(t, upsertTotals(t, "3.json", "", -1))
}
