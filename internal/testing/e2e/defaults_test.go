package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/progress"
)

// A job is a script that runs again and again in a folder of its own, with default settings.
type job struct {
	*release
	script, checkpoint string
	// accept is the setting arrowstream.accept.
	accept  string
	trigger arrowstream.Trigger
	files   int
}

func newJob(t *testing.T, script string) *job {
	t.Chdir(t.TempDir())
	must(t, os.Mkdir("in", 0o777))
	r := &release{T: t, workers: 2, now: time.Date(2025, 6, 1, 0, 0, 0, 0, time.UTC)}
	return &job{release: r, script: script, checkpoint: "checkpoint", trigger: arrowstream.AvailableNow()}
}

// give adds a file of JSON rows to the folder "in".
func (j *job) give(rows ...string) {
	j.files++
	j.put(fmt.Sprintf("in/%d.json", j.files), strings.Join(rows, "\n")+"\n")
}

// edit replaces each old text of the script by the new one after it.
func (j *job) edit(oldNew ...string) {
	j.Helper()
	edited := strings.NewReplacer(oldNew...).Replace(j.script)
	if edited == j.script {
		j.Fatalf("the script has none of %q", oldNew)
	}
	j.script = edited
}

func (j *job) pipeline() arrowstream.Pipeline {
	j.Helper()
	session := j.session()
	must(j, session.Set("arrowstream.accept", j.accept))
	pipeline, err := session.Pipeline("job.sql", j.script, j.screen())
	must(j, err)
	if j.checkpoint != "" {
		pipeline = pipeline.Checkpoint(j.checkpoint)
	}
	return pipeline.Trigger(j.trigger)
}

func (j *job) try() error { return runToEnd(j.Context(), j.pipeline()) }

func runToEnd(ctx context.Context, pipeline arrowstream.Pipeline) error {
	run, err := pipeline.Start(ctx)
	if err != nil {
		return err
	}
	return run.Await(ctx)
}

// step adds a file with the rows, if there are any, and runs the job.
func (j *job) step(rows ...string) {
	j.Helper()
	if rows != nil {
		j.give(rows...)
	}
	must(j, j.try())
}

// refused runs the job, which must fail, and returns the code that accepts the refusal, if it offers one.
func (j *job) refused(pattern string) (code string) {
	j.Helper()
	err := j.try()
	if err == nil {
		j.Fatalf("the run is not refused with %s", pattern)
	}
	wantMatch(j.T, err.Error(), pattern)
	return acceptCode(err)
}

func acceptCode(err error) string {
	if found := regexp.MustCompile(`--accept ([0-9a-f,]+)`).FindStringSubmatch(fmt.Sprint(err)); found != nil {
		return found[1]
	}
	return ""
}

// acceptRefusal expects a refusal. It then runs the job once with the code that accepts it, and once more without.
func (j *job) acceptRefusal(pattern string) {
	j.Helper()
	j.accept = j.refused(pattern)
	j.step()
	j.accept = ""
	j.step()
}

// values returns the only column of a query's rows, sorted.
func (j *job) values(query string) []string {
	j.Helper()
	return slices.Sorted(slices.Values(csvOf(j.T, j.session().SQL(query))[1:]))
}

func (j *job) wantValues(query string, want ...string) {
	j.Helper()
	wantLines(j.T, j.values(query), want...)
}

// background runs the job until the test ends, and returns a function that waits for a report which passes a test.
func (j *job) background() (run *arrowstream.PipelineRun, await func(func(progress.Report) bool)) {
	reports := make(chan progress.Report, 10_000)
	j.trigger = arrowstream.Trigger{}
	run, err := j.pipeline().OnProgress(func(r progress.Report) { reports <- r }).Start(j.Context())
	must(j, err)
	ended := make(chan error, 1)
	go func() { ended <- run.Await(context.Background()) }()
	j.Cleanup(func() { _ = run.Stop(context.Background()) })
	return run, func(wanted func(progress.Report) bool) {
		j.Helper()
		for {
			select {
			case r := <-reports:
				if wanted(r) {
					return
				}
			case err := <-ended:
				j.Fatal("the job has ended:", err)
			}
		}
	}
}

func hasRows(r progress.Report) bool { return r.NumInputRows > 0 }

const copyJob = `CREATE TABLE s (a INT) USING json OPTIONS (path 'in');
CREATE TABLE o USING FORMAT OPTIONS (path 'o');
INSERT INTO o SELECT * FROM STREAM(s)`

// forEachSink runs a test on a job that copies its input to a table, and gives it the query that reads the table.
func forEachSink(t *testing.T, test func(j *job, output string)) {
	for _, format := range []string{"delta", "parquet"} {
		t.Run(format, func(t *testing.T) {
			test(newJob(t, strings.Replace(copyJob, "FORMAT", format, 1)), "SELECT a FROM "+format+".`o`")
		})
	}
}

func TestANewCheckpointDoesNotRepeatRows(t *testing.T) {
	forEachSink(t, func(j *job, output string) {
		j.step(`{"a":1}`)
		must(j, os.RemoveAll("checkpoint"))
		j.refused(`would write them again.*shared`)
		j.edit("path 'in'", "path 'in/*.json'")
		j.refused(`would write them again`)
		j.wantValues(output, "1")

		j.edit("path 'o'", "path 'o', shared 'true'")
		j.step()
		j.wantValues(output, "1", "1")
	})
}

func TestAnotherFeedNeedsNoOption(t *testing.T) {
	forEachSink(t, func(j *job, output string) {
		j.step(`{"a":1}`)
		first := j.script
		j.put("other/1.json", `{"a":2}`)
		j.edit("'in'", "'other'")
		j.checkpoint = "second"
		j.step()
		j.wantValues(output, "1", "2")

		j.script, j.checkpoint = first+" UNION ALL SELECT CAST(a AS INT) FROM STREAM(json.`other`)", "checkpoint"
		j.refused(`has read from json\[other\]`)
	})
}

func TestANewCheckpointMayReplaceRowsOrFillAnEmptiedTable(t *testing.T) {
	j := newJob(t, strings.Replace(copyJob, "FORMAT", "delta", 1))
	j.step(`{"a":1}`)
	const empty = "CREATE TABLE o USING delta OPTIONS (path 'o', outputMode 'complete'); INSERT INTO o SELECT 1 a LIMIT 0"
	must(t, runToEnd(t.Context(), mustPipeline(j, empty)))
	j.checkpoint = "second"
	j.step()
	j.wantValues("SELECT a FROM delta.`o`", "1")

	j.checkpoint = "third"
	j.edit("path 'o'", "path 'o', outputMode 'complete'", "SELECT *", "SELECT max(a) + 1 AS a")
	j.step()
	j.wantValues("SELECT a FROM delta.`o`", "2")
}

func mustPipeline(j *job, script string) arrowstream.Pipeline {
	j.Helper()
	pipeline, err := j.session().Pipeline("other.sql", script, nil)
	must(j, err)
	return pipeline
}

func TestAnOldCheckpointIsRefusedOnARefilledTable(t *testing.T) {
	j := newJob(t, strings.Replace(copyJob, "FORMAT", "delta", 1))
	j.step(`{"a":1}`)
	const empty = "CREATE TABLE o USING delta OPTIONS (path 'o', outputMode 'complete'); INSERT INTO o SELECT 1 a LIMIT 0"
	must(t, runToEnd(t.Context(), mustPipeline(j, empty)))
	j.checkpoint = "another"
	j.step(`{"a":2}`)
	j.checkpoint = "checkpoint"
	j.refused("would write them again")
	j.wantValues("SELECT a FROM delta.`o`", "1", "2")
}

func TestFlowsShareASourceButARenamedOneIsRefused(t *testing.T) {
	j := newJob(t, `CREATE TABLE s (a INT) USING json OPTIONS (path 'in');
		CREATE STREAMING TABLE t LOCATION 't';
		CREATE FLOW low AS INSERT INTO t BY NAME SELECT * FROM STREAM s WHERE a < 5;
		CREATE FLOW high AS INSERT INTO t BY NAME SELECT * FROM STREAM s WHERE a >= 5`)
	j.step(`{"a":1}`, `{"a":9}`)
	j.edit("FLOW high", "FLOW large")
	j.refused(`would write them again.*--full-refresh t`)
	must(t, runToEnd(t.Context(), j.pipeline().FullRefresh("t")))
	j.wantValues("SELECT a FROM delta.`t`", "1", "9")
}

func TestACopyOfACheckpointCannotWriteBesideIt(t *testing.T) {
	forEachSink(t, func(j *job, output string) {
		j.step(`{"a":0}`)
		must(j, os.CopyFS("copy", os.DirFS("checkpoint")))
		// The original waits at a gate with its batch half read, while the copy runs.
		original := *j
		session := j.session()
		entered, gate := make(chan struct{}), make(chan struct{})
		must(j, session.Register(gated(entered, gate)))
		j.give(`{"a":1}`)
		pipeline, err := session.Pipeline("job.sql", strings.Replace(j.script, "SELECT *", "SELECT gate(a) AS a", 1), nil)
		must(j, err)
		run, err := pipeline.Checkpoint("checkpoint").Trigger(j.trigger).Start(j.Context())
		must(j, err)
		<-entered
		j.checkpoint = "copy"
		j.step(`{"a":2}`)
		close(gate)
		wantMatch(j.T, fmt.Sprint(run.Await(j.Context())), "CONCURRENT_QUERY")
		original.refused("a copy of this checkpoint took over")
		j.wantValues(output, "0", "1", "2")
	})
}

func TestAnOutputThatHasVanishedIsRefused(t *testing.T) {
	for _, batches := range []int{1, 2} {
		forEachSink(t, func(j *job, output string) {
			for range batches {
				j.step(`{"a":1}`)
			}
			must(j, os.RemoveAll("o"))
			j.give(`{"a":2}`)
			j.acceptRefusal(`does not hold the batches that this query has written.*--to -1`)
			j.wantValues(output, "2")
		})
	}
}

func TestASinkMayMoveButAnEmptyOneMustBeAccepted(t *testing.T) {
	forEachSink(t, func(j *job, output string) {
		j.step(`{"a":1}`)
		must(j, os.Rename("o", "moved"))
		j.edit("path 'o'", "path 'moved'")
		j.step(`{"a":2}`)
		j.wantValues(strings.Replace(output, "`o`", "`moved`", 1), "1", "2")

		j.edit("path 'moved'", "path 'o'")
		j.acceptRefusal(`^[^V]*does not hold the batches[^V]*$`)
		j.step(`{"a":3}`)
		j.wantValues(output, "3")

		j.edit("USING delta", "USING json", "USING parquet", "USING json", "path 'o'", "path 'text'")
		j.acceptRefusal(`json\[text\] takes the place of`)
	})
}

func TestAViewReplacesOnlyItsOwnRows(t *testing.T) {
	j := newJob(t, "CREATE MATERIALIZED VIEW v LOCATION 'o' AS SELECT 1 AS n")
	const other = "CREATE TABLE o USING delta OPTIONS (path 'o', outputMode 'complete'); INSERT INTO o SELECT 7 AS n"
	must(t, runToEnd(t.Context(), mustPipeline(j, other)))
	j.refused(`holds rows that the materialized view "v" has not written.*--full-refresh v`)
	wantMatch(t, fmt.Sprint(runToEnd(t.Context(), j.pipeline().FullRefresh())), "has not written")
	j.wantValues("SELECT n FROM delta.`o`", "7")
	must(t, runToEnd(t.Context(), j.pipeline().FullRefresh("v")))
	j.step()
	j.wantValues("SELECT n FROM delta.`o`", "1")
	j.edit("VIEW v", "VIEW other")
	j.refused("has not written")
}

func TestAQueryCannotFeedItself(t *testing.T) {
	for sink, source := range map[string]string{"in": "in", "./in/out": "in", "in/": "in/*.json", "link": "in"} {
		j := newJob(t, strings.NewReplacer("FORMAT", "json", "'o'", "'"+sink+"'", "'in'", "'"+source+"'").Replace(copyJob))
		if os.Symlink("in", "link") != nil {
			continue
		}
		j.give(`{"a":1}`)
		j.refused("would come back to it through its source")
	}
	j := newJob(t, strings.NewReplacer("FORMAT", "parquet", "'o'", "'in'", "'in'", "'in/*.json'").Replace(copyJob))
	j.step(`{"a":1}`)
	j.step()
	j.wantValues("SELECT a FROM parquet.`in/*.parquet`", "1")

	j = newJob(t, strings.Replace(copyJob, "FORMAT", "json", 1)+"; INSERT INTO s SELECT a FROM STREAM(o2)")
	j.edit("CREATE TABLE o ", "CREATE TABLE o2 (a INT) USING json OPTIONS (path 'o'); CREATE TABLE o ")
	must(t, os.Mkdir("o", 0o777))
	j.refused("would come back to it")

	j = newJob(t, strings.Replace(copyJob, "FORMAT", "json", 1))
	j.checkpoint = "in/checkpoint"
	j.refused("the checkpoint's files would be read as input")
}

func TestAFilterOnNamesAlsoCoversSubFolders(t *testing.T) {
	filtered := func(format, sink string) *job {
		const source = "'in', recursiveFileLookup true, pathGlobFilter '*.json'"
		j := newJob(t, strings.NewReplacer("FORMAT", format, "'o'", sink, "'in'", source).Replace(copyJob))
		j.put("in/eu/1.json", `{"a":1}`)
		return j
	}
	filtered("json", "'in/out'").refused("would come back to it")

	j := filtered("delta", "'in/out'")
	j.checkpoint = "in/checkpoint"
	j.step()
	j.step()
	j.wantValues("SELECT a FROM delta.`in/out`", "1")
	j.checkpoint = "another"
	j.edit("'in', recursiveFileLookup true, pathGlobFilter '*.json'", "'in/eu/*.json'")
	j.refused("would write them again")
}

func TestACheckpointNeedsAStream(t *testing.T) {
	j := newJob(t, strings.NewReplacer("FORMAT", "delta", "STREAM(s)", "s").Replace(copyJob))
	j.give(`{"a":1}`)
	j.refused(`reads no stream.*STREAM\(name\)`)
	if _, err := os.Stat("o"); err == nil {
		t.Error("the table was written")
	}
}

func TestASourceIsWhatItResolvesTo(t *testing.T) {
	j := newJob(t, "CREATE TABLE s USING json OPTIONS (path 'in'); SELECT count(*) AS n FROM STREAM(s)")
	j.edit("SELECT", "CREATE TABLE o USING delta OPTIONS (path 'o', outputMode 'complete'); INSERT INTO o SELECT")
	j.step(`{"a":1}`)
	absolute, err := filepath.Abs("in")
	must(t, err)
	previous := "in"
	for _, path := range []string{filepath.ToSlash(absolute), "in/*.json", "file://" + filepath.ToSlash(absolute) + "/", "in"} {
		j.edit("path '"+previous+"'", "path '"+path+"'")
		previous = path
		j.step(`{"a":1}`)
		j.wantValues("SELECT n FROM delta.`o`", fmt.Sprint(j.files))
	}
	j.edit("USING json", "USING text")
	j.refused(`text\[in\] does not go on from where json\[in\] stopped`)
}

func TestAJobMovesWholeButItsPathCannotChangeMeaning(t *testing.T) {
	forEachSink(t, func(j *job, output string) {
		j.step(`{"a":1}`)
		moved := j.TempDir()
		must(j, os.CopyFS(moved, os.DirFS(".")))
		j.Chdir(moved)
		j.step(`{"a":2}`)
		j.wantValues(output, "1", "2")

		must(j, os.Rename("in", "renamed"))
		j.edit("path 'in'", "path 'renamed'")
		j.refused(`the folder of json\[in\] no longer exists`)

		j.edit("path 'renamed'", "path 'in'")
		j.checkpoint = filepath.Join(moved, "checkpoint")
		j.Chdir(j.TempDir())
		j.put("in/1.json", `{"a":3}`)
		j.refused(`json\[in\] is now the folder .*, which is not the one that was read before`)
	})
}

const totalsJob = `CREATE TABLE s (k STRING, a STRING, n INT, ts STRING) USING json OPTIONS (path 'in');
CREATE TABLE o USING delta OPTIONS (path 'o', outputMode 'complete', overwriteSchema 'true');
INSERT INTO o SELECT `

func TestATryFunctionKeepsTheState(t *testing.T) {
	for strict, lenient := range map[string]string{
		"CAST(a AS INT)":                     "try_cast(a AS INT)",
		"CAST(n AS SMALLINT)":                "try_cast(n AS SMALLINT)",
		"CAST(CAST(a AS INT) AS BIGINT)":     "try_cast(try_cast(a AS INT) AS BIGINT)",
		"n + 1":                              "try_add(n, 1)",
		"n - 1":                              "try_subtract(n, 1)",
		"n * 2":                              "try_multiply(n, 2)",
		"100 / n":                            "try_divide(100, n)",
		"100 % n":                            "try_mod(100, n)",
		"element_at(split(a, ','), 1)":       "try_element_at(split(a, ','), 1)",
		"split(a, ',')[0]":                   "get(split(a, ','), 0)",
		"to_timestamp(ts)":                   "try_to_timestamp(ts)",
		"to_timestamp(ts, 'yyyy-MM-dd')":     "try_to_timestamp(ts, 'yyyy-MM-dd')",
		"to_date(ts, 'yyyy-MM-dd')":          "try_to_date(ts, 'yyyy-MM-dd')",
		"to_number(a, '99')":                 "try_to_number(a, '99')",
		"to_binary(a, 'hex')":                "try_to_binary(a, 'hex')",
		"url_decode(a)":                      "try_url_decode(a)",
		"make_timestamp(2025,1,n,0,0,0)":     "try_make_timestamp(2025,1,n,0,0,0)",
		"parse_url(concat('x://',a),'HOST')": "try_parse_url(concat('x://',a),'HOST')",
	} {
		t.Run(lenient, func(t *testing.T) {
			const row = `{"a":"10","n":7,"ts":"2025-01-01"}`
			j := newJob(t, totalsJob+"count("+strict+") AS total FROM STREAM(s) GROUP BY "+strict)
			j.step(row)
			j.edit(strict, lenient)
			j.step(row)
			j.edit(lenient, strict)
			j.step(row)
			j.wantValues("SELECT total FROM delta.`o`", "3")
		})
	}
	j := newJob(t, totalsJob+"sum(n) AS total, avg(n) AS mean FROM STREAM(s)")
	j.step(`{"n":1000}`)
	j.edit("sum(", "try_sum(", "avg(", "try_avg(")
	j.step(`{"n":2}`)
	j.wantValues("SELECT concat(total, ' ', mean) FROM delta.`o`", "1002 501.0")
}

func TestATryFunctionKeepsAnEventTime(t *testing.T) {
	j := newJob(t, `CREATE TABLE s (ts STRING) USING json OPTIONS (path 'in');
		SELECT count(*) AS n FROM STREAM(s) WATERMARK CAST(ts AS TIMESTAMP) AS t DELAY OF INTERVAL 0 SECONDS GROUP BY window(t, '1 day')`)
	j.step(`{"ts":"2025-01-01"}`)
	j.give(`{"ts":"oops"}`, `{"ts":"2025-01-01"}`, `{"ts":"2025-01-03"}`)
	j.refused("use try_cast")
	j.edit("CAST", "try_cast")
	j.step()
	j.wantPrinted(`{"n":2}`)
}

func TestAnEditThatLeavesRowsOutMustBeAccepted(t *testing.T) {
	j := newJob(t, totalsJob+"count(*) AS seen, sum(n) AS total FROM STREAM(s)")
	j.step(`{"n":10}`)
	j.edit("sum(n)", "sum(coalesce(n, 0))")
	j.give(`{"n":1}`)
	code := j.refused(`sum\(coalesce\(n, 0\)\) is new, so it starts empty`)
	j.wantValues("SELECT total FROM delta.`o`", "10")

	j.accept = code
	j.edit("count(*)", "count(k)")
	j.refused(`count\(k\) is new`)
	j.edit("count(k)", "count(*)")
	j.step()
	j.wantValues("SELECT concat(seen, ' ', total) FROM delta.`o`", "2 1")

	j.script += "; CREATE TABLE archive USING parquet OPTIONS (path 'archive'); INSERT INTO archive SELECT n FROM STREAM(s)"
	j.acceptRefusal(`the output to parquet\[archive\] is new`)
	j.step(`{"n":5}`)
	j.wantValues("SELECT n FROM parquet.`archive`", "5")

	j.put("other/1.json", `{"n":6}`)
	j.script += "; INSERT INTO archive SELECT CAST(n AS INT) AS n FROM STREAM(json.`other`)"
	j.step()
	j.wantValues("SELECT n FROM parquet.`archive`", "5", "6")
}

func TestAnAggregateOverANewFieldNeedsNoAcceptance(t *testing.T) {
	j := newJob(t, totalsJob+"count(*) AS seen FROM (SELECT *, from_json(a, 'x INT, unused INT') AS v FROM STREAM(s)) WHERE v.x > 0")
	j.step(`{"n":1,"a":"{\"x\":1}"}`)
	j.edit("n INT,", "n INT, tip INT,", "x INT,", "x INT, y INT,", "AS seen", "AS seen, sum(tip * n) AS tips, max(v.y) AS y")
	j.step(`{"n":2,"tip":3,"a":"{\"x\":1,\"y\":4}"}`)
	j.wantValues("SELECT concat_ws(' ', seen, tips, y) FROM delta.`o`", "2 6 4")

	accepted := j.script
	for _, aggregate := range []string{"max(n)", "max(v.unused)", "count(coalesce(fee, 0))"} {
		j.script = accepted
		j.edit("tip INT,", "tip INT, fee INT,", "AS seen", "AS seen, "+aggregate+" AS other")
		j.refused("is new, so it starts empty")
	}
}

func TestAKeyThatIsParsedDifferentlyIsRefused(t *testing.T) {
	for _, c := range []struct {
		key, old, new string
		refused       bool
	}{
		{"from_csv(a, 'x STRING, y STRING').x", "x STRING, y STRING", "y STRING, x STRING", true},
		{"from_csv(a, 'x STRING', map('sep', ',')).x", "','", "';'", true},
		{"from_json(a, 'x DATE', map('dateFormat', 'dd/MM/yyyy')).x", "dd/MM", "MM/dd", true},
		{"string(from_json(a, 'x STRING').x)", "x STRING", "x INT", true},
		{"from_csv(a, 'x STRING').x", "'x STRING'", "'x STRING, y INT'", false},
		{"from_json(a, 'x STRING', map('dateFormat', 'dd/MM/yyyy')).x", "dd/MM", "MM/dd", false},
		{"from_json(a, 'x INT', map('mode', 'PERMISSIVE')).x", "x INT', map('mode', 'PERMISSIVE')", "y INT, x BIGINT'", false},
	} {
		j := newJob(t, totalsJob+"count(*) AS n FROM STREAM(s) GROUP BY "+c.key)
		j.step(`{"a":"1,2"}`)
		j.edit(c.old, c.new)
		if c.refused {
			j.refused(`is now parsed with another schema or other options|the key .* is new`)
		} else {
			j.step(`{"a":"1,2"}`)
			j.wantValues("SELECT n FROM delta.`o`", "2")
		}
	}
}

func TestAKeyThatPrintsOrHashesAnotherTypeIsRefused(t *testing.T) {
	for _, c := range []struct {
		key, old, new string
		refused       bool
	}{
		{"to_json(named_struct('x', a))", "'x'", "'y'", true},
		{"to_json(from_json(a, 'x INT'))", "x INT", "x INT, y INT", true},
		{"string(from_json(a, 'x INT'))", "x INT", "x INT, y INT", true},
		{"xxhash64(from_json(a, 'x INT').x)", "x INT", "x BIGINT", true},
		{"string(from_json(a, 'x INT').x)", "x INT", "x DOUBLE", true},
		{"string(from_json(a, 'x INT').x)", "x INT", "x BIGINT, y INT", false},
		{"hash(named_struct('x', a))", "'x'", "'y'", false},
	} {
		const row = `{"a":"{\"x\":1,\"y\":2}"}`
		j := newJob(t, totalsJob+"count(*) AS n FROM STREAM(s) GROUP BY "+c.key)
		j.step(row)
		j.edit(c.old, c.new)
		if c.refused {
			j.refused("now prints or hashes another type")
		} else {
			j.step(row)
			j.wantValues("SELECT n FROM delta.`o`", "2")
		}
	}
}

func TestAJoinedFileIsCurrent(t *testing.T) {
	j := newJob(t, `CREATE TABLE s (a INT) USING json OPTIONS (path 'in'); CREATE TABLE d (a INT) USING json OPTIONS (path 'dim');
		CREATE TABLE o USING delta OPTIONS (path 'o'); INSERT INTO o SELECT a FROM STREAM(s) JOIN d USING (a)`)
	j.put("dim/d.json", `{"a":1}`)
	j.give(`{"a":1}`)
	_, await := j.background()
	await(hasRows)
	j.put("dim/d.json", `{"a":22}`)
	j.give(`{"a":1}`, `{"a":22}`)
	await(hasRows)
	j.wantValues("SELECT a FROM delta.`o`", "1", "22")
}

func TestTheStaticSideOfAJoinFollowsTheClock(t *testing.T) {
	for _, query := range []string{
		"SELECT a FROM STREAM(s) JOIN VALUES (TIMESTAMP '2025-06-01 00:01:30') AS d(until) ON until > current_timestamp()",
		"SELECT a FROM STREAM(s) WHERE (SELECT count(*) FROM range(1) WHERE timestamp_seconds(1748736090 + id) > now()) > 0",
	} {
		j := newJob(t, "CREATE TABLE s (a INT) USING json OPTIONS (path 'in', maxFilesPerTrigger 1); "+query)
		j.give(`{"a":1}`)
		j.give(`{"a":2}`)
		// The commit of the first micro-batch, which the second waits for, lets two minutes pass.
		must(t, runToEnd(t.Context(), j.pipeline().OnProgress(func(progress.Report) { j.now = j.now.Add(2 * time.Minute) })))
		j.wantPrinted(`{"a":1}`)
	}
}

func TestARunningViewFollowsATableThatOthersWrite(t *testing.T) {
	j := newJob(t, `CREATE TABLE s (a INT) USING json OPTIONS (path 'in'); CREATE STREAMING TABLE own AS SELECT * FROM STREAM(s);
		CREATE MATERIALIZED VIEW gold LOCATION 'gold' AS SELECT sum(v) AS v FROM delta.`+"`silver`")
	insert := func(v string) {
		must(t, runToEnd(t.Context(), mustPipeline(j, "INSERT INTO delta.`silver` SELECT "+v+" AS v")))
	}
	isView := func(r progress.Report) bool { return r.Name == "gold" }
	insert("11")
	_, await := j.background()
	await(isView)
	insert("100")
	await(isView)
	j.wantValues("SELECT v FROM delta.`gold`", "111")
}

func TestARunningViewFollowsTheClock(t *testing.T) {
	j := newJob(t, "CREATE MATERIALIZED VIEW v LOCATION 'v' AS SELECT count(*) AS n FROM range(1) WHERE now() > '2025-06-01 00:01:00'")
	j.trigger = arrowstream.Every(time.Millisecond)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	refreshes := 0
	run, err := j.pipeline().OnProgress(func(progress.Report) {
		j.now = j.now.Add(time.Hour)
		refreshes++
		if refreshes == 2 {
			stop()
		}
	}).Start(t.Context())
	must(t, err)
	_ = run.Await(ctx) // Stop reports any failure
	must(t, run.Stop(t.Context()))
	j.wantValues("SELECT n FROM delta.`v`", "1")
}

func TestReadersWaitForTheTablesThatTheyJoin(t *testing.T) {
	j := newJob(t, `CREATE TABLE s (a INT) USING json OPTIONS (path 'in');
		CREATE TABLE d (a INT) USING json OPTIONS (path 'dim', maxFilesPerTrigger 1);
		CREATE STREAMING TABLE raw AS SELECT * FROM STREAM d;
		CREATE STREAMING TABLE dim AS SELECT * FROM STREAM raw;
		CREATE STREAMING TABLE t LOCATION 't' AS SELECT a FROM STREAM s JOIN dim USING (a);
		CREATE MATERIALIZED VIEW v LOCATION 'v' AS SELECT count(*) AS n FROM t`)
	for i := range 4 {
		j.put(fmt.Sprintf("dim/%d.json", i), fmt.Sprintf(`{"a":%d}`, i))
	}
	j.give(`{"a":0}`, `{"a":3}`)
	j.step()
	j.trigger = arrowstream.Trigger{}
	refreshed := make(chan struct{}, 100)
	run, err := j.pipeline().FullRefresh().OnProgress(func(r progress.Report) {
		if r.Name == "v" {
			refreshed <- struct{}{}
		}
	}).Start(t.Context())
	must(t, err)
	<-refreshed
	must(t, run.Stop(t.Context()))
	j.wantValues("SELECT a FROM delta.`t`", "0", "3")
	j.wantValues("SELECT n FROM delta.`v` VERSION AS OF 1", "2")
}

const windowsJob = `CREATE TABLE s (id INT, ts TIMESTAMP) USING json OPTIONS (path 'in');
CREATE TABLE late USING parquet OPTIONS (path 'late');
CREATE TABLE o USING delta OPTIONS (path 'o', lateRowsTable 'late');
CREATE TEMPORARY VIEW marked AS SELECT * FROM STREAM(s) WATERMARK ts DELAY OF INTERVAL 1 MINUTE;
INSERT INTO o SELECT count(*) AS n FROM marked GROUP BY window(ts, '1 minute')`

func TestJoiningAnotherOutputsTableMustBeAccepted(t *testing.T) {
	j := newJob(t, `CREATE TABLE s (a INT) USING json OPTIONS (path 'in'); CREATE TABLE d (a INT) USING json OPTIONS (path 'dim');
		CREATE TABLE o USING delta OPTIONS (path 'o');
		INSERT INTO d SELECT a FROM STREAM(s); INSERT INTO o SELECT a FROM STREAM(s) LEFT ANTI JOIN d USING (a)`)
	must(t, os.Mkdir("dim", 0o777))
	j.give(`{"a":1}`)
	j.acceptRefusal("the join would miss the rows")
	j.step(`{"a":1}`, `{"a":2}`)
	j.wantValues("SELECT a FROM delta.`o`", "1", "2")
}

func TestOneRowFromTheFutureMakesNoOtherLate(t *testing.T) {
	j := newJob(t, windowsJob)
	j.step(`{"ts":"2099-01-01T00:00:00Z"}`)
	j.step(`{"ts":"2025-05-01T00:00:00Z"}`)
	// Fourteen hours ahead is a wrong time zone, which moves the watermark as it does in Spark.
	j.step(`{"ts":"2025-06-01T14:00:00Z"}`)
	j.step(`{"id":7,"ts":"2025-06-01T00:00:00Z"}`)
	j.wantValues("SELECT n FROM delta.`o`", "1")
	j.wantValues("SELECT id FROM parquet.`late`", "7")
}

func TestRowsWithoutAnEventTimeReachTheLateTable(t *testing.T) {
	for _, query := range []string{
		"count(*) AS n FROM marked GROUP BY window(ts, '2 minutes', '1 minute')",
		"count(*) AS n FROM marked GROUP BY id, session_window(ts, '1 minute')",
		"l.id FROM marked l JOIN (SELECT id, ts FROM marked WHERE ts IS NOT NULL) r " +
			"ON l.id = r.id AND l.ts BETWEEN r.ts AND r.ts + INTERVAL 1 MINUTE",
	} {
		j := newJob(t, windowsJob[:strings.Index(windowsJob, "count(*)")]+query)
		j.step(`{"id":1,"ts":"2025-01-01T00:00:00Z"}`, `{"id":2}`)
		j.wantValues("SELECT id FROM parquet.`late` WHERE ts IS NULL", "2")
	}
}

func TestAWatermarkedStreamTakesADeltaTableWhole(t *testing.T) {
	j := newJob(t, `SELECT count(*) AS n FROM STREAM(delta.`+"`t`"+`) WATERMARK ts DELAY OF INTERVAL 0 SECONDS
		GROUP BY window(ts, '1000 days')`)
	must(t, runToEnd(t.Context(), mustPipeline(j, `CREATE TABLE t USING delta OPTIONS (path 't', maxRecordsPerFile 1, autoCompact 'false');
		INSERT INTO t SELECT timestamp_seconds(id) AS ts FROM range(1001)`)))
	var batches []int64
	must(t, runToEnd(t.Context(), j.pipeline().OnProgress(func(r progress.Report) { batches = append(batches, r.NumInputRows) })))
	if batches[0] != 1001 {
		t.Errorf("the micro-batches have %v rows", batches)
	}
}

func TestTheDefaultLimitOfCloudFilesYieldsToAWatermark(t *testing.T) {
	j := newJob(t, "")
	for i := range 1001 {
		must(t, os.WriteFile(fmt.Sprintf("in/%d.json", i), []byte(`{"ts":"2025-01-01"}`), 0o666))
	}
	for clause, want := range map[string]int64{"": 1000, "WATERMARK ts DELAY OF INTERVAL 0 SECONDS": 1001} {
		j.checkpoint = ""
		j.script = `CREATE TABLE s (ts TIMESTAMP) USING cloudFiles OPTIONS (path 'in', cloudFiles.format 'json');
			SELECT DISTINCT ON (ts) ts FROM STREAM(s) ` + clause
		var batches []int64
		must(t, runToEnd(t.Context(), j.pipeline().OnProgress(func(r progress.Report) { batches = append(batches, r.NumInputRows) })))
		if batches[0] != want {
			t.Errorf("with %q, the micro-batches have %v rows", clause, batches)
		}
	}

	j.script = `CREATE TABLE s (ts TIMESTAMP) USING cloudFiles OPTIONS (path 'in', cloudFiles.format 'json');
		CREATE STREAMING TABLE bronze AS SELECT * FROM STREAM(s); CREATE STREAMING TABLE silver AS SELECT * FROM STREAM(bronze);
		CREATE STREAMING TABLE gold AS SELECT DISTINCT ON (ts) ts FROM STREAM(silver) WATERMARK ts DELAY OF INTERVAL 0 SECONDS`
	_, await := j.background()
	await(func(r progress.Report) bool {
		if hasRows(r) && r.NumInputRows != 1001 {
			t.Errorf("%s has a micro-batch of %d rows", r.Name, r.NumInputRows)
		}
		return r.Name == "gold" && hasRows(r)
	})
}
