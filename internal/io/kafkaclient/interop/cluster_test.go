//go:build interop && linux

// Package interop_test runs the Kafka source, the sink and the command against Apache
// Kafka, with Kafka's own Java clients and with Spark as the other party.
package interop_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/internal/io/kafkaclient/kafkatest"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/progress"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/foreach"
	kafkasink "github.com/arrowstream/arrowstream/sinks/kafka"
	"github.com/arrowstream/arrowstream/sources"
	"github.com/arrowstream/arrowstream/sources/kafka"
)

// A world is one test's view of what all of them share.
type world struct {
	*kafkatest.Cluster
	t      *testing.T
	apache *kafkatest.Apache
	peer   *peer
	// command returns the path of the arrowstream binary.
	command func() (string, error)
}

// The tests share a cluster, since starting one costs more than most of them. Those that stop brokers come last.
func TestApacheKafka(t *testing.T) {
	apache := kafkatest.StartApache(t, kafkatest.ApacheOptions{
		Brokers: 3, Settings: map[string]string{"default.replication.factor": "3", "min.insync.replicas": "2"},
	})
	peer, binary := startPeer(t, apache.Brokers), filepath.Join(t.TempDir(), "arrowstream")
	command := sync.OnceValues(func() (string, error) {
		out, err := exec.CommandContext(t.Context(), "go", "build", "-o", binary, "../../../../cmd/arrowstream").CombinedOutput()
		if err != nil {
			return "", fmt.Errorf("%w: %s", err, out)
		}
		return binary, nil
	})
	createInternalTopics(t, apache.Cluster, peer)
	for _, test := range []struct {
		name string
		run  func(*testing.T, world)
	}{
		{"the connectors' own tests", testConnectors},
		{"Java on both sides", testJavaOnBothSides},
		{"compaction", testCompaction},
		{"retention", testRetention},
		{"security", testSecurity},
		{"Spark reads the same", testSparkReadsTheSame},
		{"submit", testSubmit},
		{"failures under load", testFailuresUnderLoad},
		{"an unclean election", testUncleanElection},
	} {
		t.Run(test.name, func(t *testing.T) {
			apache.Heal()
			test.run(t, world{kafkatest.Join(t, apache.Brokers), t, apache, peer, command})
		})
	}
}

// createInternalTopics has the brokers make their topics of groups and of transactions, so that no test's first request waits for that.
func createInternalTopics(t *testing.T, c *kafkatest.Cluster, p *peer) {
	p.do(t, "begin none+tx", "abort none+tx")
	kafkatest.Await(t, func() error { return c.Admin.FindGroupCoordinators(t.Context(), "any").Error() })
}

// testConnectors runs the tests that go test runs against kfake, of which many take real brokers too. They cover
// transactions, deleted records, added partitions, a topic that is created anew, and the rules of exactly-once.
func testConnectors(t *testing.T, w world) {
	tests := exec.CommandContext(t.Context(), "go", "test", "-count=1", "-vet=off", "-p=1",
		"../../../../sources/kafka", "../../../../sinks/kafka")
	tests.Env = append(os.Environ(), "KAFKA_BROKERS="+w.bootstrap())
	if out, err := tests.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

func TestOneBrokerWithDefaultSettings(t *testing.T) {
	apache := kafkatest.StartApache(t, kafkatest.ApacheOptions{Brokers: 1})
	sink, rows := kafkasink.Sink{Brokers: apache.Brokers, Topic: apache.Topic(1)}, newSession(nil).SQL("SELECT 'a' AS value")
	check.Error(t, rows.Write(t.Context(), sink), "cannot run transactions: transaction.state.log.replication.factor is 3", "atLeastOnce")
	sink.AtLeastOnce = new(true)
	check.OK(t, rows.Write(t.Context(), sink))
	if got := apache.Consume(sink.Topic); len(got) != 1 || string(got[0].Value) != "a" {
		t.Errorf("the topic holds %v", got)
	}
}

func (w world) bootstrap() string { return strings.Join(w.Brokers, ",") }

func (w world) source(topic string) kafka.Source {
	return kafka.Source{Brokers: w.Brokers, Topics: []string{topic}, StartingOffsets: "earliest", IncludeHeaders: true}
}

// A peer is a running testdata/Peer.java. It is safe for concurrent use.
type peer struct {
	mu       sync.Mutex
	commands io.Writer
	answers  *bufio.Scanner
}

func startPeer(t *testing.T, brokers []string) *peer {
	java := kafkatest.Java(t, kafkatest.BriefJava, "-Xmx256m", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error",
		"testdata/Peer.java", strings.Join(brokers, ","))
	java.Stderr = os.Stderr
	commands, err := java.StdinPipe()
	check.OK(t, err)
	answers, err := java.StdoutPipe()
	check.OK(t, err)
	check.OK(t, java.Start())
	t.Cleanup(func() { _ = java.Wait() }) // the end of the test kills it
	return &peer{commands: commands, answers: bufio.NewScanner(answers)}
}

// try runs commands, and returns what they print.
func (p *peer) try(commands ...string) (lines []string, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, command := range commands {
		if _, err := fmt.Fprintln(p.commands, command); err != nil {
			return nil, err
		}
		for p.answers.Scan() && p.answers.Text() != "ok" {
			lines = append(lines, p.answers.Text())
		}
		if p.answers.Text() != "ok" {
			return nil, errors.Join(fmt.Errorf("the Java peer ended at %.80q", command), p.answers.Err())
		}
	}
	return lines, nil
}

func (p *peer) do(t *testing.T, commands ...string) []string {
	t.Helper()
	lines, err := p.try(commands...)
	check.OK(t, err)
	return lines
}

// consumed returns what Java's consumer sees of a topic, once every transaction that was ended has its markers.
func (w world) consumed(topic string) []string {
	w.t.Helper()
	w.Settle()
	return w.peer.do(w.t, "consume "+topic)
}

// send returns the peer's command to send the numbers of a range as values, each with one of the given number of keys.
func send(producer, topic string, from, to, keys int) string {
	words := []string{"send", producer, topic}
	for n := from; n < to; n++ {
		words = append(words, fmt.Sprintf("k%d=%d", n%keys, n))
	}
	return strings.Join(words, " ")
}

// asLine formats a row as the peer formats a record.
const asLine = `concat_ws(' ', partition, offset, unix_millis(timestamp), coalesce(string(key), '-'), coalesce(string(value), '-'),
	concat('[', concat_ws(',', transform(headers, h -> concat(h.key, ':', string(h.value)))), ']')) AS line`

// The fields of such a line.
const (
	partitionField = iota
	offsetField
	timeField
	keyField
	valueField
	headersField
)

// pick keeps some fields of each line.
func pick(lines []string, fields ...int) (picked []string) {
	for _, line := range lines {
		var kept []string
		for _, field := range fields {
			kept = append(kept, strings.Fields(line)[field])
		}
		picked = append(picked, strings.Join(kept, " "))
	}
	return picked
}

// wantSame compares lines in any order.
func wantSame(t *testing.T, what string, got, want []string) {
	t.Helper()
	got, want = slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))
	if len(want) == 0 {
		t.Errorf("%s: no line is expected", what)
	}
	if slices.Equal(got, want) {
		return
	}
	same := 0
	for same < min(len(got), len(want)) && got[same] == want[same] {
		same++
	}
	t.Errorf("%s: got %d lines, want %d; they part at %q and %q", what, len(got), len(want),
		got[same:min(same+3, len(got))], want[same:min(same+3, len(want))])
}

func newSession(log *slog.Logger) *arrowstream.Session {
	return arrowstream.NewSession(arrowstream.Options{
		Sources: []sources.Connector{kafka.Connector()}, Sinks: []sinks.Connector{kafkasink.Connector()}, Logger: log,
	})
}

func drain(ctx context.Context, writer arrowstream.Writer, checkpoint string) error {
	query, err := writer.Checkpoint(checkpoint).Trigger(arrowstream.AvailableNow()).Start(ctx)
	if err != nil {
		return err
	}
	return query.Await(ctx)
}

// A reading is what one run of a stream gave.
type reading struct {
	// batches hold lines, by the batch's id.
	batches map[int64][]string
	reports []progress.Report
}

func (r reading) lines() (all []string) {
	for _, batch := range r.batches {
		all = append(all, batch...)
	}
	return all
}

// read runs a stream of Kafka's columns until it has read what is available.
func read(ctx context.Context, records arrowstream.DataFrame, checkpoint string) (reading, error) {
	r := reading{batches: map[int64][]string{}}
	var mu sync.Mutex
	sink := foreach.Rows[struct{ Line string }](func(_ context.Context, batchID int64, rows []struct{ Line string }) error {
		mu.Lock()
		defer mu.Unlock()
		for _, row := range rows {
			r.batches[batchID] = append(r.batches[batchID], row.Line)
		}
		return nil
	})
	writer := records.SelectExpr(asLine).WriteStream(sink).OnProgress(func(report progress.Report) { r.reports = append(r.reports, report) })
	err := drain(ctx, writer, checkpoint)
	return r, err
}

func (w world) tryRead(source kafka.Source, checkpoint string) ([]string, error) {
	r, err := read(w.t.Context(), newSession(nil).ReadStream(source), checkpoint)
	return r.lines(), err
}

func (w world) read(source kafka.Source, checkpoint string) []string {
	w.t.Helper()
	lines, err := w.tryRead(source, checkpoint)
	check.OK(w.t, err)
	return lines
}
