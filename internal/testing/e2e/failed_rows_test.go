package e2e

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/fn"
	"github.com/arrowstream/arrowstream/sinks"
	deltasink "github.com/arrowstream/arrowstream/sinks/delta"
	"github.com/arrowstream/arrowstream/sinks/parquet"
	"github.com/arrowstream/arrowstream/sources/files"
)

// gated is a function that says when it is first called, and then waits for a gate to open.
func gated(entered chan<- struct{}, gate <-chan struct{}) fn.Function {
	enter := sync.OnceFunc(func() { close(entered) })
	return fn.Func1("gate", func(a int32) (int32, error) {
		enter()
		<-gate
		return a, nil
	})
}

const failingJob = `CREATE TABLE s (id INT, a INT, l ARRAY<INT>) USING json OPTIONS (path 'in');
CREATE TABLE failed USING parquet OPTIONS (path 'failed');
CREATE TABLE o USING delta OPTIONS (path 'o');
INSERT INTO o SELECT `

// failingQueries each fail for the rows with the ids 2 and 4, and give the ids of the others.
var failingQueries = map[string]string{
	"a projection":     "id, 6 / a AS q FROM STREAM(s)",
	"a random value":   "id, uuid() AS u, 6 / a AS q FROM STREAM(s)",
	"a filter":         "id FROM STREAM(s) WHERE 6 / a > 0",
	"a generator":      "id, 6 / x AS q FROM STREAM(s) LATERAL VIEW explode(l) AS x",
	"a join's key":     "s.id FROM STREAM(s) JOIN range(10) r ON 6 div a = r.id",
	"a join's test":    "s.id FROM STREAM(s) JOIN range(10) r ON s.id = r.id AND r.id / a > 0",
	"after duplicates": "id, 6 / a AS q FROM (SELECT DISTINCT ON (id) * FROM STREAM(s))",
	"a union":          "id, 6 / a AS q FROM (SELECT * FROM STREAM(s) WHERE id < 3 UNION ALL SELECT * FROM STREAM(s) WHERE id >= 3)",
}

func giveFailingRows(j *job) {
	j.give(`{"id":1,"a":1,"l":[1]}`)
	j.give(`{"id":3,"a":2,"l":[2]}`, ``, `{"id":2,"a":0,"l":[0]}`, `{"id":5,"a":3,"l":[3]}`, `{"id":4,"a":0,"l":[0]}`)
}

func TestAFailingRowIsNamed(t *testing.T) {
	for name, query := range failingQueries {
		t.Run(name, func(t *testing.T) {
			j := newJob(t, failingJob+query)
			giveFailingRows(j)
			j.refused(`^job.sql:4:\d+: \[DIVIDE_BY_ZERO\].*\n\trow: in/2.json:3\n\tvalues: \{"id":2,.*try_divide.*failedRowsTable`)
		})
	}
	t.Run("a batch query", func(t *testing.T) {
		j := newJob(t, "CREATE TABLE s (id INT, a INT) USING json OPTIONS (path 'in'); SELECT sum(6 / a) FROM s")
		j.checkpoint = ""
		giveFailingRows(j)
		j.refused(`row: in/2.json:3\n\tvalues: \{"id":2,"a":0\}`)
	})
	t.Run("the static side", func(t *testing.T) {
		j := newJob(t, failingJob+"l.id, q FROM STREAM(s) l JOIN (SELECT id, 6 / a AS q FROM s) USING (id)")
		j.edit("path 'o'", "path 'o', failedRowsTable 'failed'")
		giveFailingRows(j)
		j.refused(`row: in/2.json:3`)
	})
}

func TestFailingRowsAreDivertedOnce(t *testing.T) {
	for name, query := range failingQueries {
		t.Run(name, func(t *testing.T) {
			j := newJob(t, failingJob+query)
			giveFailingRows(j)
			j.refused("failedRowsTable")
			j.edit("path 'o'", "path 'o', failedRowsTable 'failed'")
			j.step()
			j.step(`{"id":6,"a":1,"l":[1]}`)
			j.wantValues("SELECT id FROM delta.`o`", "1", "3", "5", "6")
			j.wantValues("SELECT concat_ws(' ', source, place, condition, replace(replace(record, '\"'), ',', ' ')) FROM parquet.`failed`",
				"json[in] in/2.json:3 DIVIDE_BY_ZERO {id:2 a:0 l:[0]}", "json[in] in/2.json:5 DIVIDE_BY_ZERO {id:4 a:0 l:[0]}")
		})
	}
}

func TestRowsThatFailBeforeAndAfterAnAggregate(t *testing.T) {
	j := newJob(t, failingJob+"id, 6 / sum(6 div a) AS q FROM STREAM(s) GROUP BY id")
	j.edit("path 'o'", "path 'o', outputMode 'complete', failedRowsTable 'failed'")
	j.step(`{"id":1,"a":1}`, `{"id":1,"a":0}`, `{"id":2,"a":7}`)
	j.wantValues("SELECT concat(id, ' ', q) FROM delta.`o`", "1 1.0")
	j.wantValues("SELECT concat(coalesce(place, 'nowhere'), ' ', get_json_object(record, '$.id')) FROM parquet.`failed`",
		"in/1.json:2 1", "nowhere 2")
}

func TestARaisedErrorIsNotDiverted(t *testing.T) {
	j := newJob(t, failingJob+"id FROM STREAM(s) WHERE assert_true(a > 0) IS NULL")
	j.edit("path 'o'", "path 'o', failedRowsTable 'failed'")
	giveFailingRows(j)
	j.refused(`USER_RAISED_EXCEPTION.*row: in/2.json:3`)
}

func TestARowThatFailsOnlyOnceIsNotLost(t *testing.T) {
	j := newJob(t, "")
	j.give(`{"id":1}`)
	var calls atomic.Int32
	session := j.session()
	must(t, session.Register(fn.Func1("flaky", func(id int32) (int32, error) {
		if calls.Add(1) == 1 {
			return 0, errors.New("not now")
		}
		return id, nil
	})))
	script := strings.Replace(failingJob, "path 'o'", "path 'o', failedRowsTable 'failed'", 1) + "flaky(id) AS id FROM STREAM(s)"
	pipeline, err := session.Pipeline("job.sql", script, nil)
	must(t, err)
	pipeline = pipeline.Checkpoint("checkpoint").Trigger(j.trigger)
	wantMatch(t, fmt.Sprint(runToEnd(t.Context(), pipeline)), "did not fail when they were read again")
	must(t, runToEnd(t.Context(), pipeline))
	j.wantValues("SELECT id FROM delta.`o`", "1")
}

func TestTheTableOfFailedRowsQuotesNoSecret(t *testing.T) {
	j := newJob(t, strings.NewReplacer("'in'", "'${env:FOLDER}'", "path 'o'", "path 'o', failedRowsTable 'failed'").Replace(failingJob))
	j.put("hunter2/1.json", `{"id":1,"a":0}`)
	session := arrowstream.NewSession(arrowstream.Options{
		Env: func(string) (string, bool) { return "hunter2", true }, Logger: slog.New(slog.DiscardHandler),
		Sources: files.Connectors(), Sinks: []sinks.Connector{parquet.Connector(), deltasink.Connector()},
	})
	pipeline, err := session.Pipeline("job.sql", j.script+"6 / a AS q FROM STREAM(s)", j.screen())
	must(t, err)
	must(t, runToEnd(t.Context(), pipeline.Checkpoint(j.checkpoint).Trigger(j.trigger)))
	j.wantValues("SELECT concat(source, ' ', place) FROM parquet.`failed`", "json[${env:FOLDER}] ${env:FOLDER}/1.json:1")
}
