//go:build interop && unix

package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/arrowstream/arrowstream/internal/io/kafkaclient/kafkatest"
	"github.com/arrowstream/arrowstream/internal/io/objstore/servertest"
)

// threeQueries are a windowed aggregate, a session query and a join, over views and clicks of a user at a time.
const threeQueries = `
CREATE TEMPORARY VIEW windows AS SELECT 'window' AS query, user, CAST(window.start AS BIGINT) AS start, count(*) AS n, sum(id) AS total
FROM views GROUP BY window(ts, '1 minute'), user;
CREATE TEMPORARY VIEW sessions AS
SELECT 'session' AS query, user, CAST(session_window.start AS BIGINT) AS start, count(*) AS n, sum(id) AS total
FROM views GROUP BY session_window(ts, '25 seconds'), user;
CREATE TEMPORARY VIEW pairs AS SELECT 'join' AS query, v.user, CAST(v.ts AS BIGINT) AS start, v.id AS n, coalesce(c.id, -1) AS total
FROM views v LEFT JOIN clicks c ON v.user = c.user AND c.ts BETWEEN v.ts AND v.ts + INTERVAL 20 SECONDS;
`

const (
	sharedResults = `
CREATE TABLE view_topic USING kafka OPTIONS (kafka.bootstrap.servers '${brokers}', subscribe 'views', startingOffsets 'earliest');
CREATE TABLE click_topic USING kafka OPTIONS (kafka.bootstrap.servers '${brokers}', subscribe 'clicks', startingOffsets 'earliest');
CREATE TEMPORARY VIEW views AS SELECT * FROM (
  SELECT CAST(key AS STRING) AS user, CAST(CAST(value AS STRING) AS BIGINT) AS id, timestamp AS ts FROM STREAM(view_topic))
WATERMARK ts DELAY OF INTERVAL 1 MINUTE;
CREATE TEMPORARY VIEW clicks AS SELECT * FROM (
  SELECT CAST(key AS STRING) AS user, CAST(CAST(value AS STRING) AS BIGINT) AS id, timestamp AS ts FROM STREAM(click_topic))
WATERMARK ts DELAY OF INTERVAL 1 MINUTE;
` + threeQueries + `
CREATE TEMPORARY VIEW results AS SELECT concat_ws(' ', query, user, start, n, total) AS value
FROM (SELECT * FROM windows UNION ALL SELECT * FROM sessions UNION ALL SELECT * FROM pairs);
CREATE TABLE files USING parquet OPTIONS (path '${home}/files');
CREATE TABLE lake USING delta OPTIONS (path '${home}/lake');
CREATE TABLE topic USING kafka OPTIONS (kafka.bootstrap.servers '${brokers}', topic 'results',
  subscribe 'results', kafka.isolation.level 'read_committed');
CREATE TABLE db USING postgres OPTIONS (url '${postgres}', dbtable 'results');
`
	sharedPipeline = sharedResults + `
INSERT INTO files SELECT * FROM results;
INSERT INTO lake SELECT * FROM results;
INSERT INTO topic SELECT * FROM results;
INSERT INTO db SELECT * FROM results;
`
	sharedPartitions, sharedTasks = 8, 4
)

// A processGroup is the processes of a group, and the events that they are fed while the test waits.
type processGroup struct {
	*project
	producer *kgo.Client
	settings []string
	all      []*worker
	random   *rand.Rand
	now      time.Time
	events   int
}

type worker struct {
	*exec.Cmd
	progress, log string
}

// A commit is what a process reports of a batch that it has published.
type commit struct {
	Name    string
	BatchID int
}

func (w *worker) commits() (all []commit) {
	lines, _ := os.ReadFile(w.progress) // it may not have begun
	for line := range bytes.Lines(lines) {
		var c commit
		if json.Unmarshal(line, &c) == nil {
			all = append(all, c)
		}
	}
	return all
}

func (w *worker) output() string {
	text, _ := os.ReadFile(w.log) // the test made it
	return string(text)
}

func (f *processGroup) start() *worker {
	w := &worker{progress: f.path(fmt.Sprint("progress-", len(f.all))), log: f.path(fmt.Sprint("log-", len(f.all)))}
	flags := []string{"--group=shop", fmt.Sprint("--tasks=", sharedTasks), "--session-timeout=6s", "--workers=1", "--progress=" + w.progress}
	w.Cmd = f.command(slices.Concat(f.settings, flags)...)
	log, err := os.Create(w.log)
	check(f.t, err)
	w.Stderr = log
	f.all = append(f.all, w)
	check(f.t, w.Start())
	f.t.Cleanup(func() {
		_ = w.Wait() // the end of the test kills it
		check(f.t, log.Close())
		if f.t.Failed() || testing.Verbose() {
			f.t.Logf("%s:\n%s", filepath.Base(w.log), w.output())
		}
	})
	return w
}

// feed sends ten seconds of events, out of order, and never late.
func (f *processGroup) feed() {
	var records []*kgo.Record
	for range 60 {
		user := f.random.IntN(40)
		f.events++
		records = append(records, &kgo.Record{
			Topic: []string{"views", "clicks"}[f.random.IntN(2)], Partition: int32(user % sharedPartitions), Key: fmt.Append(nil, "user", user),
			Value: fmt.Append(nil, f.events), Timestamp: f.now.Add(time.Duration(f.random.IntN(20)) * time.Second),
		})
	}
	check(f.t, f.producer.ProduceSync(f.t.Context(), records...).FirstErr())
	f.now = f.now.Add(10 * time.Second)
}

// await feeds events until each of some processes has published new batches, and together they have done so for every task.
func (f *processGroup) await(workers ...*worker) {
	f.t.Helper()
	before := map[*worker]int{}
	for _, w := range workers {
		before[w] = len(w.commits())
	}
	for deadline := time.Now().Add(3 * time.Minute); time.Now().Before(deadline); time.Sleep(200 * time.Millisecond) {
		f.feed()
		tasks, busy := map[string]bool{}, 0
		for _, w := range workers {
			recent := w.commits()[before[w]:]
			for _, c := range recent {
				tasks[c.Name] = true
			}
			busy += min(len(recent)/2, 1)
		}
		if len(tasks) == sharedTasks && busy == len(workers) {
			return
		}
	}
	f.t.Fatal("the processes did not share the tasks")
}

// closeWindows advances every partition's event time, with events that join with nothing.
func (f *processGroup) closeWindows() {
	for partition := range int32(sharedPartitions) {
		for _, topic := range []string{"views", "clicks"} {
			record := &kgo.Record{Topic: topic, Partition: partition, Key: fmt.Append(nil, topic, partition), Value: []byte("0"), Timestamp: f.now}
			check(f.t, f.producer.ProduceSync(f.t.Context(), record).FirstErr())
		}
	}
}

func (f *processGroup) rows(query string) []string {
	args := append([]string{"sql", "--format=csv", "--trigger=available-now", sharedResults + query}, f.settings...)
	command := exec.CommandContext(f.t.Context(), "arrowstream", args...)
	out, err := command.Output()
	check(f.t, err)
	return slices.Sorted(strings.Lines(string(out)))
}

func (f *processGroup) terminate(w *worker) {
	f.t.Helper()
	check(f.t, w.Process.Signal(syscall.SIGTERM))
	if err := w.Wait(); err != nil || !strings.Contains(w.output(), "Leaving the group") {
		f.t.Fatalf("a process left with %v", err)
	}
}

func TestAGroupWritesEachRowOnceThroughAPauseAndAKill(t *testing.T) {
	store, kafka := servertest.MinIO(t), kafkatest.StartFake(t)
	store.Setenv(t)
	for _, topic := range []string{"views", "clicks", "results"} {
		kafka.Create(topic, sharedPartitions)
	}
	f := &processGroup{
		project:  newProject(t, sharedPipeline),
		producer: kafka.Client(),
		random:   rand.New(rand.NewPCG(1, 2)),
		now:      time.Unix(1_735_689_600, 0),
	}
	f.home = store.Address
	f.settings = slices.Clip([]string{"--set=brokers=" + kafka.Brokers[0], "--set=home=" + f.home, "--set=postgres=" + startPostgres(t)})

	a := f.start()
	f.await(a)
	b, c := f.start(), f.start()
	f.await(a, b, c)

	f.feed() // so that each signal is likely to land in a batch
	time.Sleep(rand.N(100 * time.Millisecond))
	check(t, b.Process.Signal(syscall.SIGSTOP))
	f.await(a, c)
	check(t, b.Process.Signal(syscall.SIGCONT))
	f.await(a, b, c)

	f.feed()
	time.Sleep(rand.N(100 * time.Millisecond))
	check(t, c.Process.Kill())
	f.await(a, b)

	f.feed()
	f.terminate(a)
	f.await(b)

	f.now = f.now.Add(time.Hour)
	f.closeWindows()
	want := f.rows("SELECT * FROM results")
	for _, query := range []string{"window ", "session ", "join "} {
		if !slices.ContainsFunc(want, func(row string) bool { return strings.HasPrefix(row, query) }) {
			t.Fatalf("one process gave no %srows", query)
		}
	}
	for deadline := time.Now().Add(time.Minute); len(f.rows("SELECT * FROM db")) < len(want) && time.Now().Before(deadline); {
		time.Sleep(100 * time.Millisecond)
	}
	f.terminate(b)
	for _, sink := range []string{"files", "lake", "topic", "db"} {
		if got := f.rows("SELECT CAST(value AS STRING) AS value FROM " + sink); !slices.Equal(got, want) {
			t.Errorf("%s has %d rows, of which %d differ from each other, and one process gives %d",
				sink, len(got), len(slices.Compact(got)), len(want))
		}
	}
	published := map[commit]bool{}
	for _, w := range f.all {
		for _, c := range w.commits() {
			if published[c] {
				t.Errorf("two processes published %v", c)
			}
			published[c] = true
		}
	}
	if !strings.Contains(b.output(), "out of its group") {
		t.Error("the paused process was never put out of the group")
	}
	t.Logf("%d events gave %d rows in %d batches", f.events, len(want)-1, len(published))
}

// startPostgres starts a server on loopback, and returns its URL.
func startPostgres(t *testing.T) string {
	dir, err := os.MkdirTemp("", "arrowstream-postgres-")
	check(t, err)
	t.Cleanup(func() { check(t, os.RemoveAll(dir)) })
	command := func(name string, args ...string) *exec.Cmd {
		command := exec.Command(name, args...)
		command.Dir = dir
		if os.Geteuid() == 0 { // PostgreSQL refuses to run as root.
			const nobody = 65534
			check(t, os.Chown(dir, nobody, nobody))
			command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		}
		return command
	}
	port := freePort(t)
	check(t, command("initdb", "-D", "data", "-U", "ann", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync").Run())
	check(t, command("pg_ctl", "start", "-D", "data", "-l", "log", "-o", "-F -k '' -h 127.0.0.1 -p "+port).Run())
	t.Cleanup(func() { check(t, command("pg_ctl", "stop", "-D", "data", "-m", "immediate").Run()) })
	return "postgresql://ann@127.0.0.1:" + port + "/postgres"
}

func freePort(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	check(t, listener.Close())
	return fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
}
