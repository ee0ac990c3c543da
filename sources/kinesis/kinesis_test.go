package kinesis_test

import (
	"bufio"
	"bytes"
	"context"
	"crypto/md5"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/progress"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/foreach"
	"github.com/arrowstream/arrowstream/sinks/parquet"
	"github.com/arrowstream/arrowstream/sources"
	"github.com/arrowstream/arrowstream/sources/files"
	"github.com/arrowstream/arrowstream/sources/kinesis"
	"github.com/arrowstream/arrowstream/streamtest"
)

func newSession(log io.Writer) *arrowstream.Session {
	return arrowstream.NewSession(arrowstream.Options{
		Sources: append(files.Connectors(), kinesis.Connector()), Sinks: []sinks.Connector{parquet.Connector()},
		Workers: 2, Logger: slog.New(slog.NewTextHandler(log, nil)),
	})
}

func declare(endpoint, options string) string {
	return "CREATE TABLE events USING kinesis OPTIONS (streamName 'events', endpointUrl '" + endpoint +
		"', minFetchPeriod '1ms'" + options + ");"
}

const oldest = ", initialPosition 'trim_horizon'"

type text struct{ Text string }

// A consumer runs a query again and again, on one checkpoint.
type consumer struct {
	t                    *testing.T
	endpoint, checkpoint string
	trigger              arrowstream.Trigger
	log                  bytes.Buffer
	// refusal is what the sink answers.
	refusal error
	// batches and last are of the latest run.
	batches [][]string
	last    progress.Report
}

func newConsumer(t *testing.T, endpoint string) *consumer {
	return &consumer{t: t, endpoint: endpoint, checkpoint: t.TempDir(), trigger: arrowstream.AvailableNow()}
}

func (c *consumer) start(log io.Writer, options string) (*arrowstream.Query, error) {
	c.batches = nil
	return newSession(log).SQL(declare(c.endpoint, options) + "SELECT string(data) AS text FROM STREAM(events)").
		WriteStream(foreach.Rows[text](func(_ context.Context, _ int64, rows []text) error {
			var batch []string
			for _, row := range rows {
				batch = append(batch, row.Text)
			}
			c.batches = append(c.batches, batch)
			return c.refusal
		})).Checkpoint(c.checkpoint).Trigger(c.trigger).OnProgress(func(report progress.Report) { c.last = report }).Start(c.t.Context())
}

func (c *consumer) run(options string) error {
	query, err := c.start(&c.log, options)
	if err != nil {
		return err
	}
	return query.Await(c.t.Context())
}

func (c *consumer) expect(options, want string) {
	c.t.Helper()
	check.OK(c.t, c.run(options))
	if strings.Join(slices.Concat(c.batches...), " ") != want {
		c.t.Errorf("got %v, want %s", c.batches, want)
	}
}

// newLineage returns a stream in which shard 0 split into 1 and 2, which merged into 3.
func newLineage(t *testing.T) *fake {
	f := newFake(t, 1)
	f.put(0, "a1", "a2", "a3", "a4", "a5")
	f.reshard(2, 0)
	f.put(1, "b1")
	f.put(2, "b2", "b3", "b4", "b5", "b6", "b7", "b8")
	f.reshard(1, 1, 2)
	f.put(3, "c1", "c2")
	f.rough = true
	return f
}

const lineage = "a1 a2 a3 a4 a5 b1 b2 b3 b4 b5 b6 b7 b8 c1 c2"

func TestContract(t *testing.T) {
	f := newFake(t, 1)
	f.put(0, "a", "b", "c", "d", "e", "f")
	f.reshard(1, 0)
	f.put(1, "g", "h", "i", "j", "k")
	f.rough = true
	streamtest.CheckSource(t, kinesis.Source{
		Stream:             "arn:aws:kinesis:eu-west-1:123456789012:stream/events",
		Endpoint:           f.URL,
		InitialPosition:    "earliest",
		MaxRecordsPerShard: 4,
		MinFetchPeriod:     time.Millisecond,
	})
}

func TestParentsEndABatchBeforeTheirChildren(t *testing.T) {
	c := newConsumer(t, newLineage(t).URL)
	c.expect(oldest+", maxRecordsPerShard 3", lineage)
	for _, batch := range c.batches {
		if len(batch) > 4 || len(batch) > 0 && batch[0][0] != batch[len(batch)-1][0] {
			t.Errorf("one batch has %v", batch)
		}
	}
	if metrics := c.last.Sources[0].Metrics; metrics["numThrottledRequests"] == "0" || metrics["maxMsBehindLatest"] != "0" {
		t.Errorf("the metrics are %v", metrics)
	}
}

func TestOnceAndBatchQueriesReadEveryGeneration(t *testing.T) {
	c := newConsumer(t, newLineage(t).URL)
	c.trigger = arrowstream.Once()
	c.expect(oldest+", maxRecordsPerShard 1", lineage)
	rows, err := arrowstream.Collect[text](t.Context(), newSession(io.Discard).SQL(declare(c.endpoint, "")+
		"SELECT concat_ws(' ', collect_list(string(data)), max(stream), max(shardId), "+
		"min(int(sequenceNumber)), max(partitionKey)) AS text FROM events"))
	check.OK(t, err)
	if rows[0].Text != lineage+" events shardId-000000000003 93 key" {
		t.Errorf("a batch query gives %v", rows)
	}
}

func TestStartingPositions(t *testing.T) {
	f := newFake(t, 1)
	f.put(0, "old")
	f.pass(time.Minute)
	middle := f.now().Format(time.RFC3339)
	f.put(0, "middle")
	f.pass(time.Minute)
	newConsumer(t, f.URL).expect(", initialPosition '"+middle+"'", "middle")
	newConsumer(t, f.URL).expect(", initialPosition '2999-01-01T00:00:00Z'", "")

	latest := newConsumer(t, f.URL)
	latest.refusal = errors.New("refused")
	check.Error(t, latest.run(""), "refused")
	// For a sink that stages its output, the first batch's offsets would not have been logged.
	logged, err := filepath.Glob(filepath.Join(latest.checkpoint, "log", "*.offsets"))
	check.OK(t, err)
	check.OK(t, os.Remove(logged[0]))
	f.put(0, "new")
	f.pass(time.Minute)
	latest.refusal = nil
	latest.expect("", "new")
	latest.expect(oldest, "")

	check.Error(t, newConsumer(t, f.URL).run(", initialPosition 'noon'"), "give latest, trim_horizon")
	check.Error(t, newConsumer(t, f.URL).run(", streamARN 'a,b'"), "must name one stream")
	check.Error(t, newConsumer(t, f.URL).run(", streamARN 'other'"), "check the options streamName and region")
}

func TestAReplayHasTheSameRowsOrReportsALoss(t *testing.T) {
	f := newFake(t, 2)
	f.put(0, "a")
	f.pass(2 * time.Hour)
	f.put(0, "b")
	f.put(1, "c")
	kept, expired := newConsumer(t, f.URL), newConsumer(t, f.URL)
	for _, c := range []*consumer{kept, expired} {
		c.refusal = errors.New("refused")
		check.Error(t, c.run(oldest), "refused")
		c.refusal = nil
	}
	f.put(0, "d")
	kept.expect(oldest, "a b c d")
	if len(kept.batches) != 2 {
		t.Errorf("the batches are %v", kept.batches)
	}
	f.pass(retention - time.Hour)
	check.Error(t, expired.run(oldest),
		"shardId-000000000000 has 1 records after its start and up to 96, where a batch that is being replayed had 2")
	expired.expect(oldest+", failOnDataLoss false", "b c d")
}

func TestExpiredRecordsAreReported(t *testing.T) {
	for reason, lose := range map[string]func(f *fake){
		"shardId-000000000000 was read up to": func(f *fake) {
			f.put(0, "lost")
			f.pass(retention + time.Hour)
		},
		"shardId-000000000000 has expired": func(f *fake) {
			f.reshard(1, 0)
			f.pass(retention + time.Hour)
		},
		"deleted and created again": func(f *fake) { f.change(func() { f.created, f.shards = f.now(), []*fakeShard{{}} }) },
	} {
		f := newFake(t, 1)
		c := newConsumer(t, f.URL)
		f.put(0, "first")
		c.expect(oldest, "first")
		lose(f)
		f.put(len(f.shards)-1, "kept")
		check.Error(t, c.run(oldest), reason)
		c.expect(oldest+", failOnDataLoss false", "kept")
		if !strings.Contains(c.log.String(), reason) {
			t.Errorf("the log is %s", c.log.String())
		}
		c.expect(oldest, "")
	}
}

func TestAQuietShardAndExpiredAncestorsAreNoLoss(t *testing.T) {
	f := newFake(t, 1)
	f.reshard(1, 0)
	f.put(1, "before the query")
	f.pass(2 * retention)
	f.put(1, "a")
	c := newConsumer(t, f.URL)
	c.expect(oldest, "a")
	for range 4 {
		f.pass(retention / 2)
		c.expect(oldest, "")
	}
	f.put(1, "b")
	c.expect(oldest, "b")
}

func TestMissingCredentialsAreTransient(t *testing.T) {
	issuer := aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) { return aws.Credentials{}, io.ErrUnexpectedEOF })
	_, err := kinesis.Source{Stream: "events", Endpoint: "http://127.0.0.1:1", Credentials: issuer}.Open(t.Context(), sources.Request{})
	check.Error(t, err, "no credentials")
	if !objstore.IsTransient(err) {
		t.Errorf("%v would end a query that is restarting", err)
	}
}

func TestLag(t *testing.T) {
	f := newFake(t, 2)
	f.put(0, "a", "b")
	f.pass(45 * time.Minute) // at an hour, a quiet shard may be due an empty batch
	var lags []string
	query, err := newSession(io.Discard).SQL(declare(f.URL, oldest+", maxRecordsPerShard 1") + "SELECT * FROM STREAM(events)").
		WriteStream(foreach.Batch(func(context.Context, int64, arrow.RecordBatch) error { return nil })).Trigger(arrowstream.AvailableNow()).
		OnProgress(func(report progress.Report) {
			for _, name := range []string{"min", "avg", "max"} {
				millis, _ := strconv.Atoi(report.Sources[0].Metrics[name+"MsBehindLatest"])
				lags = append(lags, strconv.Itoa(millis/600_000*10))
			}
		}).Start(t.Context())
	check.OK(t, err)
	check.OK(t, query.Await(t.Context()))
	if strings.Join(lags, " ") != "0 20 40 0 0 0" {
		t.Errorf("the lags are %v minutes", lags)
	}
}

func aggregate(body string) string {
	sum := md5.Sum([]byte(body))
	return "\xF3\x89\x9A\xC2" + body + string(sum[:])
}

func TestAggregatedRecords(t *testing.T) {
	// Two keys and a hash key; then a message with the second key and a tag, and one with the first and the hash key.
	const body = "\x0A\x01x\x0A\x01y\x12\x017" + "\x1A\x0A\x08\x01\x1A\x01a\x22\x03\x0A\x01t" + "\x1A\x08\x08\x00\x10\x00\x1A\x02bc"
	f, log := newFake(t, 1), &bytes.Buffer{}
	f.put(0, aggregate(body), "plain", aggregate(body)+"!", aggregate("\x1A\x02\x08\x00"), aggregate("\x1A\x7F"), "\xF3\x89\x9A\xC2")
	rows, err := arrowstream.Collect[text](t.Context(), newSession(log).SQL(declare(f.URL, "")+
		"SELECT concat_ws(':', partitionKey, length(data), sequenceNumber, subSequenceNumber) AS text FROM events"))
	const want = "[{y:1:93:0} {x:2:93:1} {key:5:96:0} {key:52:99:0} {key:24:102:0} {key:22:105:0} {key:4:108:0}]"
	check.OK(t, err)
	if fmt.Sprint(rows) != want || !strings.Contains(log.String(), "record 99 of shardId-000000000000") {
		t.Errorf("got %v, and the log is %s", rows, log)
	}
}

// A restartLog brings the service back once the query has given up on retries.
type restartLog struct {
	bytes.Buffer
	fake *fake
}

func (l *restartLog) Write(line []byte) (int, error) {
	if bytes.Contains(line, []byte("restarts from its checkpoint")) {
		l.fake.change(func() { l.fake.down = false })
	}
	return l.Buffer.Write(line)
}

func TestAnOutageAndReshardingInMidRun(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for a restart")
	}
	f := newFake(t, 1)
	c, log := newConsumer(t, f.URL), &restartLog{fake: f}
	c.trigger = arrowstream.Trigger{}
	query, err := c.start(log, oldest)
	check.OK(t, err)
	for _, step := range []func(){
		func() { f.put(0, "a") },
		func() {
			f.put(0, "b")
			f.reshard(2, 0)
			f.put(2, "c")
		},
		func() {
			f.change(func() { f.down = true })
			f.put(1, "d")
		},
	} {
		step()
		check.OK(t, query.ProcessAllAvailable(t.Context()))
	}
	check.OK(t, query.Stop(t.Context()))
	if fmt.Sprint(slices.Concat(c.batches...)) != "[a b c d]" {
		t.Errorf("got %v", c.batches)
	}
	fmt.Fprint(&log.Buffer, query.RecentProgress())
	check.OK(t, filepath.WalkDir(c.checkpoint, func(path string, _ fs.DirEntry, err error) error {
		data, _ := os.ReadFile(path) // a folder has none
		log.Buffer.Write(data)
		return err
	}))
	if all := log.String(); strings.Contains(all, "hunter2") || !strings.Contains(all, "restarts from") {
		t.Errorf("the log, progress and checkpoint are:\n%.3000q", all)
	}
}

const childScript = "ARROWSTREAM_TEST_SCRIPT"

// runChild prints a line for each batch.
func runChild(script string) {
	writers, err := newSession(io.Discard).Script("child.sql", script, nil)
	var query *arrowstream.Query
	if err == nil {
		query, err = writers[0].Trigger(arrowstream.AvailableNow()).
			OnProgress(func(progress.Report) { fmt.Println() }).Start(context.Background())
	}
	if err == nil {
		err = query.Await(context.Background())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func TestKillsLoseAndRepeatNothing(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts many processes")
	}
	const kills = 10
	f, dir, sent, killed := newFake(t, 1), filepath.ToSlash(t.TempDir()), 0, 0
	f.rough = true
	script := declare(f.URL, oldest+", maxRecordsPerShard 8") +
		"CREATE TABLE result USING parquet OPTIONS (path '" + dir + "/out', checkpointLocation '" +
		dir + "/checkpoint'); INSERT INTO result SELECT int(string(data)) AS n FROM STREAM(events)"
	for round := range kills + 1 {
		open := []int{len(f.shards) - 1}
		if round%2 == 1 {
			open = append(open, len(f.shards)-2)
		}
		for range 40 {
			f.put(open[sent%len(open)], strconv.Itoa(sent))
			sent++
		}
		f.reshard(3-len(open), open...)
		child := exec.Command(os.Args[0])
		child.Env, child.Stderr = append(os.Environ(), childScript+"="+script), os.Stderr
		out, err := child.StdoutPipe()
		check.OK(t, err)
		check.OK(t, child.Start())
		if round == kills {
			check.OK(t, child.Wait())
			break
		}
		_, err = bufio.NewReader(out).ReadString('\n')
		time.Sleep(rand.N(60 * time.Millisecond))
		_ = child.Process.Kill()
		if child.Wait() != nil {
			killed++
		}
		check.OK(t, err)
	}
	rows, err := arrowstream.Collect[text](t.Context(), newSession(io.Discard).SQL(
		"SELECT concat_ws(' ', count(*), count(DISTINCT n), max(n) + 1) AS text FROM parquet.`"+dir+"/out`"))
	check.OK(t, err)
	if rows[0].Text != fmt.Sprint(sent, sent, sent) || killed == 0 {
		t.Errorf("of %d records, the rows, the distinct ones and their bound are %v, after %d kills", sent, rows, killed)
	}
}
