//go:build interop && linux

package interop_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/internal/io/kafkaclient/kafkatest"
	"github.com/arrowstream/arrowstream/internal/testing/check"
)

// smallSpark are the arguments of spark-submit for a quick Spark on loopback.
var smallSpark = slices.Concat([]string{"--driver-java-options", kafkatest.BriefJava}, strings.Fields(`--conf spark.ui.enabled=false
	--conf spark.driver.host=127.0.0.1 --conf spark.driver.bindAddress=127.0.0.1 --conf spark.log.level=ERROR
	--conf spark.sql.streaming.checkpointFileManagerClass=`+
	`org.apache.spark.sql.execution.streaming.checkpointing.FileSystemBasedCheckpointFileManager`))

func sparkJars(t *testing.T, prefixes ...string) (jars []string) {
	for _, prefix := range prefixes {
		jars = append(jars, kafkatest.SparkJar(t, prefix))
	}
	return jars
}

var connectorNeeds = []string{"spark-token-provider-kafka", "kafka-clients", "commons-pool2"}

func runSpark(t *testing.T, command *exec.Cmd) {
	t.Helper()
	command.Env = append(os.Environ(), "SPARK_LOCAL_IP=127.0.0.1", "SPARK_LOCAL_DIRS="+t.TempDir())
	if out, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out[max(0, len(out)-8000):])
	}
}

// A sparkCase is a source's options, with the checkpoint of a stream or none for a batch query.
type sparkCase struct {
	Options    map[string]string `json:"options"`
	Checkpoint string            `json:"checkpoint"`
}

type sparkAnswer struct {
	Batches map[int64][]string
	Reports []struct {
		BatchID      int64
		NumInputRows int64
		Sources      []struct {
			StartOffset, EndOffset, LatestOffset json.RawMessage
			Metrics                              map[string]string
		}
	}
}

func askSpark(t *testing.T, cases []sparkCase) (answers []sparkAnswer) {
	folder := t.TempDir()
	job, err := json.Marshal(map[string]any{"line": asLine, "cases": cases})
	check.OK(t, err)
	check.OK(t, os.WriteFile(filepath.Join(folder, "job"), job, 0o600))
	program, err := filepath.Abs("testdata/oracle.py")
	check.OK(t, err)
	jars := strings.Join(sparkJars(t, append(connectorNeeds, "spark-sql-kafka")...), ",")
	spark := exec.CommandContext(t.Context(), "spark-submit",
		slices.Concat(smallSpark, []string{"--master", "local[2]", "--jars", jars, program, "job", "answers"})...)
	spark.Dir = folder
	runSpark(t, spark)
	written, err := os.ReadFile(filepath.Join(folder, "answers"))
	check.OK(t, err)
	check.OK(t, json.Unmarshal(written, &answers))
	if len(answers) != len(cases) {
		t.Fatalf("Spark answered %d of %d cases", len(answers), len(cases))
	}
	return answers
}

// unevenTopics returns two topics, whose names share a prefix. The first has 60, 23 and 1 records
// in its partitions, a second apart. The second has a committed and an aborted transaction, twice.
func (w world) unevenTopics() (prefix, plain, transactional string) {
	prefix = kafkatest.Name()
	plain, transactional = prefix+"-plain", prefix+"-tx"
	w.Create(plain, 3, "retention.ms=-1")
	w.Create(transactional, 2, "message.timestamp.type=LogAppendTime")
	var records []*kgo.Record
	for partition, count := range []int{60, 23, 1} {
		for n := range count {
			records = append(records, &kgo.Record{
				Topic: plain, Partition: int32(partition), Value: fmt.Append(nil, n), Timestamp: time.Unix(int64(n+1), 0),
			})
		}
	}
	w.Produce(records)
	for n := 0; n < 40; n += 20 {
		w.peer.do(w.t, "begin none+tx", send("none+tx", transactional, n, n+10, 7), "abort none+tx",
			"begin none+tx", send("none+tx", transactional, n+10, n+20, 7), "commit none+tx")
	}
	w.Settle()
	return prefix, plain, transactional
}

func testSparkReadsTheSame(t *testing.T, w world) {
	prefix, plain, transactional := w.unevenTopics()
	named := strings.NewReplacer("PREFIX", prefix, "PLAIN", plain, "TX", transactional)
	var cases []sparkCase
	for _, options := range []string{
		`stream subscribe=PLAIN startingOffsets=earliest maxOffsetsPerTrigger=25`,
		`stream subscribe=PLAIN startingOffsets={"PLAIN":{"0":50,"1":-2,"2":-1}} maxOffsetsPerTrigger=12 minPartitions=5`,
		`stream subscribe=PLAIN startingTimestamp=20500 startingOffsetsByTimestampStrategy=latest maxOffsetsPerTrigger=20`,
		`stream assign={"PLAIN":[1,2]} startingOffsetsByTimestamp={"PLAIN":{"1":10000,"2":0}} maxRecordsPerPartition=4`,
		`stream subscribe=TX startingOffsets=earliest maxOffsetsPerTrigger=14`,
		`stream subscribe=TX startingOffsets=earliest maxOffsetsPerTrigger=30 kafka.isolation.level=read_uncommitted`,
		`stream subscribePattern=PREFIX-.* startingOffsets=earliest maxOffsetsPerTrigger=50`,
		`batch subscribe=PLAIN,TX`,
		`batch subscribe=PLAIN startingOffsets={"PLAIN":{"0":7,"1":-2,"2":0}} endingOffsets={"PLAIN":{"0":9,"1":-1,"2":0}}`,
		`batch subscribe=PLAIN startingTimestamp=1000 endingTimestamp=30000`,
	} {
		words := strings.Fields(named.Replace(options))
		c := sparkCase{Options: map[string]string{
			"kafka.bootstrap.servers": w.bootstrap(), "kafka.isolation.level": "read_committed", "includeHeaders": "true",
		}}
		if words[0] == "stream" {
			c.Checkpoint = t.TempDir()
		}
		for _, word := range words[1:] {
			name, value, _ := strings.Cut(word, "=")
			c.Options[name] = value
		}
		cases = append(cases, c)
	}
	answers := askSpark(t, cases)
	for i, c := range cases {
		t.Run(strconv.Itoa(i), func(t *testing.T) { compareWithSpark(t, c, answers[i]) })
	}

	// A query goes on from the checkpoint that Spark wrote for the first case.
	w.peer.do(t, send("none", plain, 100, 130, 7))
	source := w.source(plain)
	source.StartingOffsets, source.StartingSparkCheckpoint = "", cases[0].Checkpoint
	both := append(reading{batches: answers[0].Batches}.lines(), w.read(source, t.TempDir())...)
	wantSame(t, "Spark's rows and then ours", both, w.consumed(plain))
}

func compareWithSpark(t *testing.T, c sparkCase, spark sparkAnswer) {
	var options []string
	for name, value := range c.Options {
		options = append(options, fmt.Sprintf("%s '%s'", name, value))
	}
	t.Log(options)
	table := "CREATE TABLE t USING kafka OPTIONS (" + strings.Join(options, ", ") + ");"
	if c.Checkpoint == "" {
		rows, err := arrowstream.Collect[struct{ Line string }](t.Context(), newSession(nil).SQL(table+"SELECT "+asLine+" FROM t"))
		check.OK(t, err)
		var lines []string
		for _, row := range rows {
			lines = append(lines, row.Line)
		}
		wantSame(t, "the rows", lines, spark.Batches[0])
		return
	}

	ours, err := read(t.Context(), newSession(nil).SQL(table+"SELECT * FROM STREAM(t)"), t.TempDir())
	check.OK(t, err)
	numbered := func(batches map[int64][]string) (lines []string) {
		for id, batch := range batches {
			for _, line := range batch {
				lines = append(lines, fmt.Sprint("batch ", id, ": ", line))
			}
		}
		return lines
	}
	wantSame(t, "the rows", numbered(ours.batches), numbered(spark.Batches))
	if len(ours.reports) != len(spark.Reports) {
		t.Fatalf("there are %d reports, and Spark has %d", len(ours.reports), len(spark.Reports))
	}
	for i, theirs := range spark.Reports {
		got, want := ours.reports[i].Sources[0], theirs.Sources[0]
		if ours.reports[i].NumInputRows != theirs.NumInputRows {
			t.Errorf("batch %d read %d rows, and Spark's %d", i, ours.reports[i].NumInputRows, theirs.NumInputRows)
		}
		wantSameJSON(t, fmt.Sprint("the start of batch ", i), got.StartOffset, want.StartOffset)
		wantSameJSON(t, fmt.Sprint("the end of batch ", i), got.EndOffset, want.EndOffset)
		wantSameJSON(t, fmt.Sprint("the latest offsets of batch ", i), got.LatestOffset, want.LatestOffset)
		lag := maps.Clone(got.Metrics)
		delete(lag, "estimatedTotalBytesBehindLatest") // which Apache Spark lacks
		if !maps.Equal(lag, want.Metrics) {
			t.Errorf("batch %d has the metrics %v, and Spark's %v", i, lag, want.Metrics)
		}
	}
}

func wantSameJSON(t *testing.T, what string, got, want json.RawMessage) {
	t.Helper()
	var ours, theirs any
	if len(got) > 0 {
		check.OK(t, json.Unmarshal(got, &ours))
	}
	check.OK(t, json.Unmarshal(want, &theirs))
	if !reflect.DeepEqual(ours, theirs) {
		t.Errorf("%s is %s, and Spark's %s", what, got, want)
	}
}

const submittedScript = `
CREATE TABLE orders USING kafka OPTIONS (kafka.bootstrap.servers '%[1]s', subscribe '%[2]s', startingOffsets 'earliest');
CREATE TABLE revenue USING kafka OPTIONS (kafka.bootstrap.servers '%[1]s', topic '${out}');
CREATE TEMPORARY VIEW parsed AS SELECT o.* FROM (
  SELECT from_json(CAST(value AS STRING), 'shop STRING, amount BIGINT, ts TIMESTAMP') AS o FROM STREAM(orders));
INSERT INTO revenue
SELECT shop AS key, concat_ws(',', CAST(window.start AS BIGINT), count(*), sum(amount)) AS value
FROM parsed WATERMARK ts DELAY OF INTERVAL 1 MINUTE GROUP BY window(ts, '1 minute'), shop;`

// ivySettings have Spark look for packages only in a folder of jars.
const ivySettings = `<ivysettings>
  <settings defaultResolver="jars"/>
  <resolvers><filesystem name="jars"><artifact pattern="%s/[artifact]-[revision].[ext]"/></filesystem></resolvers>
</ivysettings>`

// The user names neither the connector's package, nor the shuffle partitions, nor the isolation level.
func testSubmit(t *testing.T, w world) {
	in, ours, sparks := w.Topic(3), w.Topic(2), w.Topic(2)
	random, transact := rand.New(rand.NewPCG(1, 2)), w.Transactor()
	for _, outcome := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort, kgo.TryCommit} {
		var records []*kgo.Record
		for range 3000 {
			order := fmt.Sprintf(`{"shop":"s%d","amount":%d,"ts":%d}`, random.IntN(20), random.IntN(100), 1_735_689_600+random.IntN(600))
			records = append(records, kafkatest.Records(in, random.Int32N(3), order)...)
		}
		transact(records)(outcome)
	}
	p := w.newPipeline(fmt.Sprintf(submittedScript, w.bootstrap(), in))
	run := p.arrowstream("run", "pipeline.sql", "--checkpoint=ours", "--trigger=available-now", "--set=out="+ours)
	if out, err := run.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}

	// That folder does not say what the connector needs in turn, so those jars are named.
	needs, settings := sparkJars(t, connectorNeeds...), filepath.Join(p.folder, "ivysettings.xml")
	check.OK(t, os.WriteFile(settings, fmt.Appendf(nil, ivySettings, filepath.Dir(needs[0])), 0o600))
	runSpark(t, p.arrowstream(slices.Concat(
		[]string{"submit", "pipeline.sql", "--master=local[2]", "--checkpoint=spark", "--trigger=available-now", "--set=out=" + sparks},
		[]string{"--", "--jars", strings.Join(needs, ",")},
		[]string{"--conf", "spark.jars.ivySettings=" + settings, "--conf", "spark.jars.ivy=" + t.TempDir()},
		smallSpark,
	)...))
	fields := []int{partitionField, keyField, valueField}
	wantSame(t, "Spark's output", pick(w.consumed(sparks), fields...), pick(w.consumed(ours), fields...))
	logged, err := os.ReadFile(filepath.Join(p.folder, "spark/revenue/offsets/0"))
	if err != nil || !strings.Contains(string(logged), `"spark.sql.shuffle.partitions":"2"`) {
		t.Errorf("Spark's first batch has the settings %s (%v)", logged, err)
	}
}
