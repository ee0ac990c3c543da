package kafkagroup

import (
	"cmp"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/io/kafkaclient/kafkatest"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/progress"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/delta"
	kafkasink "github.com/arrowstream/arrowstream/sinks/kafka"
	"github.com/arrowstream/arrowstream/sinks/noop"
	"github.com/arrowstream/arrowstream/sinks/parquet"
	"github.com/arrowstream/arrowstream/sources"
	"github.com/arrowstream/arrowstream/sources/files"
	"github.com/arrowstream/arrowstream/sources/kafka"
	"github.com/arrowstream/arrowstream/sources/rate"
)

func newSession(logger *slog.Logger) *arrowstream.Session {
	return arrowstream.NewSession(arrowstream.Options{
		Workers: 1, Logger: logger,
		Sources: slices.Concat(files.Connectors(), rate.Connectors(), []sources.Connector{kafka.Connector()}),
		Sinks:   []sinks.Connector{delta.Connector(), kafkasink.Connector(), parquet.Connector()},
	})
}

// A site is a cluster with the topics a and b, and a folder.
type site struct {
	*kafkatest.Cluster
	t   *testing.T
	dir string
}

func newSite(t *testing.T, a, b int32) site {
	t.Parallel()
	s := site{kafkatest.StartFake(t), t, t.TempDir()}
	s.Create("a", a)
	s.Create("b", b)
	return s
}

const (
	tables = `
CREATE TABLE a USING kafka OPTIONS (kafka.bootstrap.servers '${brokers}', subscribe 'a');
CREATE TABLE b USING kafka OPTIONS (kafka.bootstrap.servers '${brokers}', subscribe 'b');
CREATE TABLE out USING parquet OPTIONS (path '${dir}/out');
INSERT INTO out `
	copies = tables + "SELECT CAST(value AS STRING) AS value FROM STREAM(a)"
	firsts = tables + "SELECT DISTINCT ON (key) key, CAST(value AS STRING) AS value FROM STREAM(a)"
	pairs  = tables + "SELECT CAST(a.value AS STRING) AS value FROM STREAM(a) JOIN STREAM(b) ON a.key = b.key"
)

// A process is a member that runs in the test's own.
type process struct {
	t            *testing.T
	leave, ended chan struct{}
	err          error

	mu      sync.Mutex
	log     strings.Builder
	batches []string
}

func (p *process) Write(line []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.Write(line)
}

func (p *process) said() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.String()
}

func (s site) start(script, folder string, options Options) *process {
	p := &process{t: s.t, leave: make(chan struct{}), ended: make(chan struct{})}
	options.Name, options.SessionTimeout = cmp.Or(options.Name, "shop"), cmp.Or(options.SessionTimeout, time.Minute)
	options.Logger = slog.New(slog.NewTextHandler(p, nil))
	session := newSession(options.Logger)
	check.OK(s.t, cmp.Or(session.Set("brokers", s.Brokers[0]), session.Set("dir", s.dir)))
	writers, err := session.Script("p.sql", script, noop.Sink{})
	check.OK(s.t, err)
	w := writers[0].Checkpoint(filepath.Join(s.dir, folder)).OnProgress(func(r progress.Report) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.batches = append(p.batches, fmt.Sprint(r.Name, "/", r.BatchID))
	})
	go func() {
		defer close(p.ended)
		p.err = Run(s.t.Context(), w, options, p.leave)
	}()
	s.t.Cleanup(func() { <-p.ended })
	return p
}

func eventually(t *testing.T, want string, got func() string, matches func(got, want string) bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !matches(got(), want); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("got %s\nwant %s", got(), want)
		}
	}
}

func equal(got, want string) bool { return got == want }

func (p *process) says(words string) *process {
	p.t.Helper()
	eventually(p.t, words, p.said, strings.Contains)
	return p
}

func (p *process) stop() {
	p.t.Helper()
	close(p.leave)
	<-p.ended
	check.OK(p.t, p.err)
}

func (p *process) fails(words string) {
	p.t.Helper()
	select {
	case <-p.ended:
	case <-time.After(time.Minute):
		p.t.Fatalf("the process runs on, and said\n%s", p.said())
	}
	if p.err == nil || !strings.Contains(p.err.Error(), words) {
		p.t.Fatalf("got %v\nwant %s", p.err, words)
	}
}

// send writes a word of two letters to each partition of a in turn. The first is its key.
func (s site) send(words string) {
	var records []*kgo.Record
	for i, word := range strings.Fields(words) {
		records = append(records, &kgo.Record{Topic: "a", Partition: int32(i), Key: []byte(word[:1]), Value: []byte(word)})
	}
	s.Produce(records)
}

func (s site) wrote(want string) {
	s.t.Helper()
	eventually(s.t, want, func() string {
		rows, err := arrowstream.Collect[struct{ Words string }](s.t.Context(),
			newSession(nil).SQL("SELECT array_join(sort_array(collect_list(value)), ' ') AS words FROM parquet.`"+s.dir+"/out`"))
		if err != nil {
			return err.Error()
		}
		return rows[0].Words
	}, equal)
}

func (s site) grow(partitions int) {
	answers, err := s.Admin.UpdatePartitions(s.t.Context(), partitions, "a")
	check.OK(s.t, cmp.Or(err, answers.Error()))
}

func TestTasksMoveWithTheirState(t *testing.T) {
	s := newSite(t, 4, 1)
	first := s.start(firsts, "c", Options{}).says("taking tasks [0 1 2 3]")
	s.send("a1 b1 c1 d1")
	s.wrote("a1 b1 c1 d1")
	second := s.start(firsts, "c", Options{}).says("taking tasks")
	s.send("a2 b2 c2 d2")
	s.send("e2 f2 g2 h2")
	s.wrote("a1 b1 c1 d1 e2 f2 g2 h2")
	first.says("handed over tasks").stop()
	s.send("e3 f3 g3 h3")
	s.send("i3 j3 k3 l3")
	s.wrote("a1 b1 c1 d1 e2 f2 g2 h2 i3 j3 k3 l3")
	second.stop()

	batches := slices.Sorted(slices.Values(slices.Concat(first.batches, second.batches)))
	if len(slices.Compact(slices.Clone(batches))) != len(batches) {
		t.Errorf("a batch was repeated: %v", batches)
	}
	if said := first.said() + second.said(); strings.Contains(said, "lost tasks") || strings.Contains(said, "has stopped") {
		t.Errorf("a task was cut short:\n%s", said)
	}
}

func TestTasksStayWhileTheCoordinatorMoves(t *testing.T) {
	s := newSite(t, 2, 1)
	p := s.start(copies, "c", Options{}).says("taking tasks [0 1]")
	s.send("a1 b1")
	s.wrote("a1 b1")
	const refusals = 6
	moving := s.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Heartbeat}, Err: kerr.NotCoordinator, Count: refusals})
	check.OK(t, moving.Wait(t.Context(), refusals))
	s.send("a2 b2")
	s.wrote("a1 a2 b1 b2")
	p.stop()
	if strings.Contains(p.said(), "lost tasks") {
		t.Errorf("the tasks were dropped:\n%s", p.said())
	}
}

func TestTheStartIsTheGroupsAndNewPartitionsFindATask(t *testing.T) {
	s := newSite(t, 3, 1)
	s.send("a0 b0 c0")
	s.start(copies, "c", Options{Tasks: 2}).stop() // before it has run a task
	s.send("a1 b1 c1")
	p := s.start(copies, "c", Options{}).says("taking tasks [0 1]")
	s.wrote("a1 b1 c1")
	s.grow(5)
	s.send("a2 b2 c2 d2 e2")
	s.wrote("a1 a2 b1 b2 c1 c2 d2 e2")
	p.stop()
}

func TestARecordWithoutAKeyStopsAQueryWithState(t *testing.T) {
	s := newSite(t, 2, 1)
	p := s.start(firsts, "c", Options{}).says("taking tasks")
	s.Produce(kafkatest.Records("a", 0, "no"))
	p.fails("a record has no key")
}

func TestKeysMayNotMoveBetweenTasks(t *testing.T) {
	s := newSite(t, 2, 1)
	p := s.start(firsts, "c", Options{}).says("taking tasks")
	s.grow(4)
	s.send("a1 b1 c1 d1")
	s.wrote("a1 b1 c1 d1")
	s.grow(5)
	p.fails("the topic a now has 5 partitions")
	s.start(firsts, "c", Options{}).fails("the topic a now has 5 partitions")
}

func TestAJoinNeedsCoPartitionedTopics(t *testing.T) {
	s := newSite(t, 2, 4)
	s.start(pairs, "c", Options{}).fails("the topic a has 2 partitions and b has 4")
	s.start(pairs, "c", Options{Tasks: 5}).fails("5 tasks for the 4 partitions")
	if left, _ := os.ReadDir(s.dir); len(left) > 0 {
		t.Errorf("the refusals left %v", left)
	}
	p := s.start(pairs, "c", Options{Tasks: 2}).says("taking tasks [0 1]")
	s.send("a1 b1")
	s.Produce([]*kgo.Record{{Topic: "b", Partition: 3, Key: []byte("b")}})
	s.wrote("b1")
	p.stop()
}

func TestAFencedOwnerTakesItsTaskBack(t *testing.T) {
	s := newSite(t, 1, 1)
	p := s.start(copies, "c", Options{}).says("taking tasks")
	s.send("a1")
	s.wrote("a1")
	// So does a process that was paused as it was about to start the task.
	_, err := commitlog.Open(t.Context(), objstore.Local(filepath.Join(s.dir, "c/tasks/0")), commitlog.Options{RunID: "stale"})
	check.OK(t, err)
	s.send("a2")
	s.wrote("a1 a2")
	p.says("another process has taken over").stop()
}

func TestProcessesThatDisagreeAreRejected(t *testing.T) {
	s := newSite(t, 2, 1)
	p := s.start(copies, "c", Options{}).says("taking tasks [0 1]")
	s.send("a1 b1")
	s.wrote("a1 b1")
	s.start(copies, "other", Options{}).fails("its members have another checkpoint")
	s.start(copies, "c", Options{Name: "other"}).fails(`this is the checkpoint of the group "shop"`)
	s.start(copies, "c", Options{Tasks: 1}).fails("the group has 2 tasks")
	s.start(copies, "c", Options{SessionTimeout: time.Second}).fails("--session-timeout")
	s.start(copies, "c/tasks/0", Options{}).fails("not a group's checkpoint")
	s.start(copies, "lost", Options{Name: "lost"}).fails("holds rows that a stream with another checkpoint has read")
	s.start(strings.Replace(copies, "STREAM(a)", "STREAM(b)", 1), "c", Options{}).fails("the topic a, which the pipeline does not read")
	s.start(strings.Replace(copies, "subscribe 'a'", "subscribe 'a', kafka.group.id 'shop'", 1), "c", Options{}).fails("kafka.group.id")
	p.stop()

	for folder, want := range map[string]string{"c": "this is the checkpoint of a group", "c/tasks/1": "that of task 1 of 2"} {
		_, err := newSession(nil).ReadStream(kafka.Source{Brokers: s.Brokers, Topics: []string{"a"}}).WriteStream(noop.Sink{}).
			Checkpoint(filepath.Join(s.dir, folder)).Start(t.Context())
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("a query on %s without the group gave %v", folder, err)
		}
	}
	check.OK(t, os.WriteFile(filepath.Join(s.dir, "c", manifestName), []byte(`{"version":2}`), 0o666))
	s.start(copies, "c", Options{}).fails("has format 2")
}

func TestTasksTakeTurnsToCompactADeltaTable(t *testing.T) {
	s := newSite(t, 3, 1)
	p := s.start(strings.Replace(copies, "USING parquet", "USING delta", 1), "c", Options{}).says("taking tasks")
	eventually(t, `"operation":"OPTIMIZE"`, func() (log string) {
		s.send("a1 b1 c1")
		entries, _ := filepath.Glob(filepath.Join(s.dir, "out/_delta_log/*.json")) // the pattern is sound
		for _, name := range entries {
			entry, err := os.ReadFile(name)
			check.OK(t, err)
			log += string(entry)
		}
		return log
	}, strings.Contains)
	p.stop()
}

func TestTheExampleThatRepartitions(t *testing.T) {
	s := newSite(t, 1, 1)
	s.Create("orders", 2)
	s.Create("orders-by-shop", 3)
	s.Create("revenue", 1)
	send := func(partition int32, shop, time string) {
		s.Produce(kafkatest.Records("orders", partition, fmt.Sprintf(`{"shop":%q,"amount":2.5,"ts":"2025-01-01T%s:00Z"}`, shop, time)))
	}
	send(0, "north", "10:00")
	send(1, "north", "10:00")
	var processes []*process
	for _, name := range []string{"rekey", "revenue"} {
		script, err := os.ReadFile("../../../examples/repartition/" + name + ".sql")
		check.OK(t, err)
		processes = append(processes, s.start(string(script), name, Options{Name: name}))
	}
	values := func(topic string) func() string {
		return func() (all string) {
			for _, record := range s.Consume(topic) {
				all += string(record.Value)
			}
			return all
		}
	}
	eventually(t, "}{", values("orders-by-shop"), strings.Contains)
	send(0, "north", "11:00")
	eventually(t, `{"minute":"2025-01-01T10:00:00.000Z","shop":"north","orders":2,"revenue":5.00}`, values("revenue"), equal)
	for _, p := range processes {
		p.stop()
	}
}
