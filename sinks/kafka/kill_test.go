package kafka_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/arrowstream/arrowstream/internal/io/kafkaclient/kafkatest"
	"github.com/arrowstream/arrowstream/internal/testing/check"
)

const scriptVariable = "ARROWSTREAM_TEST_SCRIPT"

// TestMain is also the process that the tests kill.
func TestMain(m *testing.M) {
	if script := os.Getenv(scriptVariable); script == "" {
		m.Run()
	} else if err := drain(context.Background(), newSession(nil), script, os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// A relay copies numbers from one topic to another.
type relay struct {
	*kafkatest.Cluster
	t          *testing.T
	checkpoint string
	rows       int
	// inserts, if set, write to copy in place of the one that takes all rows.
	inserts string
}

const relayPartitions, rowsPerBatch = 3, 300

func newRelay(t *testing.T, batches int, options ...kfake.Opt) *relay {
	r := &relay{kafkatest.StartFake(t, append(options, kfake.SeedTopics(relayPartitions, "in", "out"))...),
		t, t.TempDir(), batches * rowsPerBatch, ""}
	var all []*kgo.Record
	for id := range r.rows {
		all = append(all, kafkatest.Records("in", int32(id%relayPartitions), strconv.Itoa(id))...)
	}
	r.Produce(all, kgo.ProducerBatchMaxBytes(1024))
	return r
}

// script gives each row a key that does not compress, so that a batch is spooled to a file.
func (r *relay) script(sinkOptions string) string {
	return fmt.Sprintf(`
		CREATE TABLE numbers USING kafka OPTIONS (kafka.bootstrap.servers '%[1]s', subscribe 'in', startingOffsets 'earliest',
			maxOffsetsPerTrigger %[2]d, kafka.max.partition.fetch.bytes 1024, kafka.default.api.timeout.ms 100);
		CREATE TABLE copy USING kafka OPTIONS (kafka.bootstrap.servers '%[1]s', topic 'out', kafka.default.api.timeout.ms 100 %[3]s);
		CREATE TEMPORARY VIEW keyed AS SELECT sha2(value, 512) || sha2(value, 384) AS key, value, partition FROM STREAM(numbers);`,
		strings.Join(r.Brokers, ","), rowsPerBatch, sinkOptions) + cmp.Or(r.inserts, "INSERT INTO copy SELECT * FROM keyed")
}

// A moment is when a broker has received the nth request of a kind, and not yet acted on it.
type moment struct {
	request kmsg.Key
	nth     int
	// lost keeps the broker from ever doing so.
	lost bool
}

// at has the brokers call do at a moment.
func (r *relay) at(m moment, do func()) {
	fake := r.Fake
	fake.ControlKey(m.request.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		m.nth--
		if m.nth > 0 {
			return nil, nil, false
		}
		fake.DropControl()
		do()
		if m.lost {
			return nil, errors.New("lost"), true
		}
		return nil, nil, false
	})
}

func (r *relay) kill(m moment, sinkOptions string) {
	r.t.Helper()
	child := exec.CommandContext(r.t.Context(), os.Args[0], r.checkpoint)
	child.Env, child.Stderr = append(os.Environ(), scriptVariable+"="+r.script(sinkOptions)), os.Stderr
	started, ended := make(chan struct{}), make(chan struct{})
	r.at(m, func() {
		<-started
		if child.Process.Kill() == nil {
			<-ended
		}
	})
	check.OK(r.t, child.Start())
	close(started)
	err := child.Wait()
	close(ended)
	if err == nil || child.ProcessState.ExitCode() == 1 {
		r.t.Fatalf("the run ended before %+v, with %v", m, err)
	}
}

// visible checks that each partition holds its numbers in order, and returns them all.
func (r *relay) visible() (all []int64) {
	r.t.Helper()
	var counts [relayPartitions]int32
	for _, record := range r.Consume("out") {
		want := counts[record.Partition]*relayPartitions + record.Partition
		counts[record.Partition]++
		if string(record.Value) != fmt.Sprint(want) {
			r.t.Fatalf("partition %d has %s in place of %d", record.Partition, record.Value, want)
		}
		all = append(all, int64(want))
	}
	return all
}

func (r *relay) isOpen() bool {
	return slices.ContainsFunc(r.Fake.PartitionInfos("out"), func(p *kfake.PartitionInfo) bool { return p.LastStableOffset < p.HighWatermark })
}

func TestKillsLoseAndRepeatNothing(t *testing.T) {
	t.Parallel()
	r := newRelay(t, 16)
	batches := func(want int, open bool) {
		t.Helper()
		if got := len(r.visible()); got != want*rowsPerBatch || r.isOpen() != open {
			t.Fatalf("%d rows are visible, want %d batches; a transaction is open: %t", got, want, r.isOpen())
		}
	}
	// A run's first transaction only stores its name in the mark.
	r.kill(moment{kmsg.Fetch, 1, true}, "")
	batches(0, false)
	r.kill(moment{kmsg.EndTxn, 3, true}, "")
	batches(1, true)
	r.kill(moment{kmsg.EndTxn, 1, true}, "")
	batches(1, false)
	r.kill(moment{kmsg.EndTxn, 2, false}, "")
	batches(2, false)
	r.kill(moment{kmsg.EndTxn, 3, false}, "")
	batches(4, false)
	if !testing.Short() {
		for _, m := range []moment{{kmsg.Produce, 2, false}, {kmsg.Produce, 3, true}, {kmsg.Produce, 7, false},
			{kmsg.InitProducerID, 1, false}, {kmsg.ListOffsets, 20, true}} {
			r.kill(m, "")
			r.visible()
		}
	}
	check.OK(t, drain(t.Context(), newSession(nil), r.script(""), r.checkpoint))
	batches(16, false)
}

func TestAKillBetweenTwoSinksTransactions(t *testing.T) {
	t.Parallel()
	r := newRelay(t, 4)
	r.inserts = "INSERT INTO copy SELECT * FROM keyed WHERE partition = 0; INSERT INTO copy SELECT * FROM keyed WHERE partition > 0"
	// Each sink first stores its name in its mark, and then they take turns.
	r.kill(moment{kmsg.EndTxn, 6, true}, "")
	if got, want := len(r.visible()), rowsPerBatch+rowsPerBatch/relayPartitions; got != want {
		t.Fatalf("%d rows are visible, want %d: a batch, and the first sink's part of the next", got, want)
	}
	check.OK(t, drain(t.Context(), newSession(nil), r.script(""), r.checkpoint))
	wantEachOnce(t, r.visible(), r.rows)
}

const shortTimeout = ", kafka.transaction.timeout.ms 1000"

func TestDownPastTheTransactionTimeout(t *testing.T) {
	t.Parallel()
	r := newRelay(t, 3)
	r.kill(moment{kmsg.EndTxn, 3, true}, shortTimeout)
	for r.isOpen() {
		time.Sleep(20 * time.Millisecond)
	}
	written := r.Fake.PartitionInfo("out", 0).HighWatermark
	visible := len(r.visible()) / relayPartitions
	if written < int64(visible+rowsPerBatch/relayPartitions) {
		t.Fatalf("no batch was aborted: a partition has %d offsets and %d rows", written, visible)
	}
	check.OK(t, drain(t.Context(), newSession(nil), r.script(""), r.checkpoint))
	wantEachOnce(t, r.visible(), r.rows)
}

func TestAKillOfAnAtLeastOnceRunLosesNothing(t *testing.T) {
	t.Parallel()
	const options = ", atLeastOnce true"
	r := newRelay(t, 6)
	r.kill(moment{kmsg.Produce, 2, true}, options)
	r.kill(moment{kmsg.Produce, 3, false}, options)
	check.OK(t, drain(t.Context(), newSession(nil), r.script(options), r.checkpoint))
	wantEachOnce(t, slices.Compact(slices.Sorted(slices.Values(ids(t, r.Cluster, "out")))), r.rows)
}

// A logWatch receives when the query logs that it restarts.
type logWatch chan struct{}

func (w logWatch) Write(line []byte) (int, error) {
	if strings.Contains(string(line), "the query restarts") {
		select {
		case w <- struct{}{}:
		default:
		}
	}
	return len(line), nil
}

// outlast stops the brokers at a moment, until the query has given up on them and is about to restart.
func (r *relay) outlast(m moment, sinkOptions string) {
	if testing.Short() {
		r.t.Skip("it waits for the query to restart")
	}
	reached, restarts, ended := make(chan struct{}), make(logWatch, 1), make(chan error, 1)
	r.at(m, func() { close(reached) })
	session, script := newSession(slog.New(slog.NewTextHandler(restarts, nil))), r.script(sinkOptions)
	go func() { ended <- drain(r.t.Context(), session, script, r.checkpoint) }()
	await := func(event <-chan struct{}) {
		select {
		case <-event:
		case err := <-ended:
			r.t.Fatalf("the query ended with %v", err)
		}
	}
	await(reached)
	r.Fake.Close()
	await(restarts)
	r.Restart()
	check.OK(r.t, <-ended)
}

func TestAnOutageInMidCommit(t *testing.T) {
	t.Parallel()
	r := newRelay(t, 12, kfake.DataDir(t.TempDir()))
	r.outlast(moment{kmsg.EndTxn, 3, true}, shortTimeout)
	wantEachOnce(t, r.visible(), r.rows)
}

func TestAnOutageOfAnAtLeastOnceRun(t *testing.T) {
	t.Parallel()
	r := newRelay(t, 12, kfake.DataDir(t.TempDir()))
	r.outlast(moment{kmsg.Produce, 4, true}, ", atLeastOnce true, kafka.delivery.timeout.ms 1000")
	wantEachOnce(t, slices.Compact(slices.Sorted(slices.Values(ids(t, r.Cluster, "out")))), r.rows)
}
