//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/arrowstream/arrowstream/internal/io/kafkaclient/kafkatest"
	"github.com/arrowstream/arrowstream/progress"
)

const (
	groupPartitions = 8
	groupPipeline   = `
CREATE TABLE topic USING kafka OPTIONS (kafka.bootstrap.servers '${brokers}', subscribe '${topic}', startingOffsets 'earliest',
  kafka.isolation.level 'read_committed', maxOffsetsPerTrigger ${batch});
CREATE TABLE result USING parquet OPTIONS (path 'result');
INSERT INTO result
SELECT window.start, user, count(*) AS orders, sum(o.amount) AS amount
FROM (SELECT CAST(key AS STRING) AS user, from_json(CAST(value AS STRING), 'amount DOUBLE, ts TIMESTAMP') AS o FROM STREAM(topic))
WATERMARK o.ts AS ts DELAY OF INTERVAL 10 SECONDS
GROUP BY window(ts, '1 minute'), user`
)

// A testGroup is a topic, and the folder of the processes that read it.
type testGroup struct {
	b                  *testing.B
	cluster            *kafkatest.Cluster
	producer           *kgo.Client
	binary, dir, topic string
}

func newTestGroup(b *testing.B, binary string) testGroup {
	g := testGroup{b: b, cluster: kafkatest.Start(b), binary: binary, dir: b.TempDir()}
	g.topic, g.producer = g.cluster.Topic(groupPartitions), g.cluster.Client()
	check(b, os.WriteFile(filepath.Join(g.dir, "pipeline.sql"), []byte(groupPipeline), 0o666))
	return g
}

// order returns a user's order, of about 100 bytes. Its event time is the start of 2025 plus at.
func (g testGroup) order(user int, at time.Duration) *kgo.Record {
	ts := time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC).Add(at).Format("2006-01-02T15:04:05.000Z")
	const format = `{"order":%d,"item":"item-%d","channel":"web","amount":%d.5,"ts":"%s"}`
	return &kgo.Record{
		Topic: g.topic, Partition: int32(user % groupPartitions), Key: fmt.Append(nil, "user-", user),
		Value: fmt.Appendf(nil, format, at.Microseconds(), user%997, user%100, ts),
	}
}

// A groupProcess has one worker and one core.
type groupProcess struct {
	*exec.Cmd
	reading sync.WaitGroup

	mu   sync.Mutex
	rows int64
	// published holds the time of each task's latest micro-batch.
	published map[string]time.Time
}

func (g testGroup) start(batchRows int, flags ...string) *groupProcess {
	p := &groupProcess{published: map[string]time.Time{}}
	args := []string{
		"run", "pipeline.sql", "--workers=1", "--checkpoint=checkpoint", "--progress=/dev/stdout",
		"--set=brokers=" + strings.Join(g.cluster.Brokers, ","), "--set=topic=" + g.topic, fmt.Sprint("--set=batch=", batchRows),
	}
	p.Cmd = exec.CommandContext(g.b.Context(), g.binary, append(args, flags...)...)
	p.Dir, p.Env = g.dir, append(os.Environ(), "GOMAXPROCS=1")
	out, err := p.StdoutPipe()
	check(g.b, err)
	check(g.b, p.Start())
	p.reading.Go(func() {
		var report progress.Report
		for reports := json.NewDecoder(out); reports.Decode(&report) == nil; {
			p.mu.Lock()
			p.rows, p.published[report.Name] = p.rows+report.NumInputRows, time.Now()
			p.mu.Unlock()
		}
	})
	return p
}

// since returns the total rows that the process has read, and the number of tasks that have published a micro-batch after
// then.
func (p *groupProcess) since(then time.Time) (rows int64, tasks int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.rows, len(slices.DeleteFunc(slices.Collect(maps.Values(p.published)), then.After))
}

func (p *groupProcess) end(signal syscall.Signal) (cpu time.Duration, err error) {
	if err := p.Process.Signal(signal); err != nil {
		return 0, err
	}
	p.reading.Wait()
	err = p.Wait()
	return p.ProcessState.UserTime() + p.ProcessState.SystemTime(), err
}

func (g testGroup) await(done func() bool) {
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			g.b.Fatal("the processes have stopped making progress")
		}
	}
}

// awaitTasks keeps sending a few rows to every task, until want tasks of the process have published a micro-batch after
// since.
func (g testGroup) awaitTasks(p *groupProcess, since time.Time, want int) {
	g.await(func() bool {
		var records []*kgo.Record
		for user := range groupPartitions {
			records = append(records, g.order(user, 0))
		}
		check(g.b, g.producer.ProduceSync(g.b.Context(), records...).FirstErr())
		time.Sleep(20 * time.Millisecond)
		_, tasks := p.since(since)
		return tasks >= want
	})
}

// Each iteration reads a backlog of orders from 100,000 users, at 20,000 per second of event time. The backlog is committed
// to the topic once the tasks have been assigned.
func BenchmarkGroupCost(b *testing.B) {
	const rows, users, batchRows = 6_000_000, 100_000, 1_000_000
	binary, err := command(b.Context(), "", b.TempDir())
	check(b, err)
	for _, c := range []struct {
		name             string
		processes, tasks int
	}{{"alone", 1, 1}, {"one", 1, groupPartitions}, {"two", 2, groupPartitions}} {
		b.Run(c.name, func(b *testing.B) {
			var cpu, took time.Duration
			for b.Loop() {
				g, flags := newTestGroup(b, binary), []string(nil)
				if c.tasks > 1 {
					flags = []string{"--group=" + g.topic}
				}
				var processes []*groupProcess
				for range c.processes {
					processes = append(processes, g.start(batchRows/c.tasks, flags...))
					g.awaitTasks(processes[len(processes)-1], time.Time{}, c.tasks/len(processes))
				}
				producer := g.cluster.Client(
					kgo.TransactionalID(g.topic), kgo.TransactionTimeout(5*time.Minute),
					kgo.ProducerLinger(time.Second), kgo.MaxBufferedRecords(1<<20),
				)
				check(b, producer.BeginTransaction())
				var produced kgo.FirstErrPromise
				for i := range rows {
					producer.Produce(b.Context(), g.order(i*7919%users, time.Duration(i)*50*time.Microsecond), produced.Promise())
				}
				check(b, producer.Flush(b.Context()))
				check(b, produced.Err())
				check(b, producer.EndTransaction(b.Context(), kgo.TryCommit))
				began := time.Now()
				g.await(func() bool {
					var read int64
					for _, p := range processes {
						own, _ := p.since(began)
						read += own
					}
					return read >= rows
				})
				took += time.Since(began)
				for _, p := range processes {
					used, err := p.end(syscall.SIGTERM)
					check(b, err)
					cpu += used
				}
			}
			b.ReportMetric(float64(cpu)/float64(b.N*rows), "cpu-ns/row")
			b.ReportMetric(float64(b.N*rows)/took.Seconds(), "rows/s")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// Each iteration stops one of two processes, and is timed until the other has published a micro-batch for every task.
func BenchmarkHandOver(b *testing.B) {
	binary, err := command(b.Context(), "", b.TempDir())
	check(b, err)
	for _, c := range []struct {
		name   string
		signal syscall.Signal
		keys   int
	}{{"term", syscall.SIGTERM, 1000}, {"term-4M-keys", syscall.SIGTERM, 4_000_000}, {"kill", syscall.SIGKILL, 1000}} {
		b.Run(c.name, func(b *testing.B) {
			g := newTestGroup(b, binary)
			start := func() *groupProcess { return g.start(1<<20, "--group="+g.topic, "--session-timeout=6s") }
			var records []*kgo.Record
			for user := range c.keys {
				records = append(records, g.order(user, 0))
			}
			g.cluster.Produce(records, kgo.MaxBufferedRecords(c.keys))
			stayer := start()
			g.await(func() bool {
				rows, _ := stayer.since(time.Time{})
				return rows >= int64(c.keys)
			})
			var took time.Duration
			for b.Loop() {
				leaver := start()
				g.awaitTasks(leaver, time.Time{}, groupPartitions/2)
				began := time.Now()
				_, err := leaver.end(c.signal)
				if c.signal == syscall.SIGTERM {
					check(b, err)
				}
				g.awaitTasks(stayer, began, groupPartitions)
				took += time.Since(began)
			}
			_, err := stayer.end(syscall.SIGTERM)
			check(b, err)
			b.ReportMetric(took.Seconds()/float64(b.N), "s/hand-over")
			b.ReportMetric(0, "ns/op")
		})
	}
}
