//go:build interop && linux

package interop_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/arrowstream/arrowstream/internal/io/kafkaclient/kafkatest"
	"github.com/arrowstream/arrowstream/internal/testing/check"
)

// relayScript copies records. Each number comes twice, so the copy has it once only if the query's state holds too.
const relayScript = `
CREATE TABLE numbers USING kafka OPTIONS (kafka.bootstrap.servers '%[1]s', subscribe '%[2]s', startingOffsets 'earliest');
CREATE TABLE copy USING kafka OPTIONS (kafka.bootstrap.servers '%[1]s', topic '%[3]s', markTopic '%[3]s-marks',
	transactionalIdPrefix '%[3]s-', kafka.transaction.timeout.ms ${timeout});
INSERT INTO copy SELECT DISTINCT ON (key, value) key, value FROM STREAM(numbers);`

// A load has Java's producer write numbers, counting from 0, until it is stopped.
type load struct {
	cancel context.CancelFunc
	done   chan struct{}
	sent   int
	err    error
}

func (w world) startLoad(topic string) *load {
	const step, keys = 100, 97
	ctx, cancel := context.WithCancel(w.t.Context())
	l := &load{cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(l.done)
		for ; ctx.Err() == nil && l.err == nil; l.sent += step {
			_, l.err = w.peer.try(send("snappy", topic, max(l.sent-step, 0), l.sent+step, keys))
			time.Sleep(100 * time.Millisecond)
		}
	}()
	w.t.Cleanup(func() { <-l.done })
	return l
}

func (l *load) stop(t *testing.T) (numbers []string) {
	l.cancel()
	<-l.done
	check.OK(t, l.err)
	for n := range l.sent {
		numbers = append(numbers, strconv.Itoa(n))
	}
	return numbers
}

// One process and a group of two each copy a topic, while brokers and processes fail around them.
func testFailuresUnderLoad(t *testing.T, w world) {
	in, aloneOut, groupOut := w.Topic(6), w.Topic(6), w.Topic(6)
	alone := w.newPipeline(fmt.Sprintf(relayScript, w.bootstrap(), in, aloneOut))
	group := w.newPipeline(fmt.Sprintf(relayScript, w.bootstrap(), in, groupOut))
	const trigger, usualTimeout = "--trigger=500ms", "--set=timeout=60000"
	join := func() *process {
		return group.start(trigger, usualTimeout, "--group="+groupOut, "--tasks=2", "--session-timeout=10s")
	}
	single, first, second := alone.start(trigger, usualTimeout), join(), join()
	load := w.startLoad(in)
	goOn := func(after string, processes ...*process) {
		t.Helper()
		for _, p := range processes {
			p.awaitRows(p.rows() + 1)
		}
		t.Logf("%s %s, %d processes go on", time.Now().Format(time.TimeOnly), after, len(processes))
	}
	goOn("at the start", single, first, second)

	// This broker leads the marks of one query, and like each of them, some of the input and of the output.
	marks, err := w.Admin.ListTopics(t.Context(), aloneOut+"-marks")
	check.OK(t, err)
	killed := marks[aloneOut+"-marks"].Partitions[0].Leader
	w.apache.Kill(killed)
	w.apache.AwaitBrokers()
	goOn("without a killed leader", single, first, second)
	w.apache.Heal()

	for broker := range int32(len(w.Brokers)) {
		w.apache.Stop(broker)
		w.apache.Heal()
		goOn(fmt.Sprint("after a restart of broker ", broker), single, first, second)
	}

	// The first to be killed comes back at once, and finds its transaction open.
	w.killInTransaction(single, aloneOut)
	single = alone.start(trigger, "--set=timeout=10000")
	w.killInTransaction(second, groupOut)
	goOn("after two kills", single, first)

	id := w.killInTransaction(single, aloneOut)
	kafkatest.Await(t, func() error {
		described, err := w.Admin.DescribeTransactions(t.Context(), id)
		if state := described[id].State; state != "CompleteAbort" && state != "CompleteCommit" {
			return errors.Join(err, fmt.Errorf("the transaction is %s", state))
		}
		t.Logf("the transaction of the killed process came to %s", described[id].State)
		return nil
	})
	single, second = alone.start(trigger, usualTimeout), join()
	goOn("after the transaction's timeout", single, first, second)

	want := load.stop(t)
	for _, out := range []string{aloneOut, groupOut} {
		kafkatest.Await(t, func() error {
			for _, p := range []*process{single, first, second} {
				p.wantAlive()
			}
			distinct := map[string]bool{}
			for _, value := range pick(w.consumed(out), valueField) {
				distinct[value] = true
			}
			if len(distinct) < len(want) {
				return fmt.Errorf("%d of %d numbers have arrived", len(distinct), len(want))
			}
			return nil
		})
	}
	for _, p := range []*process{single, first, second} {
		p.end(syscall.SIGTERM)
	}
	wantSame(t, "the output of one process", pick(w.consumed(aloneOut), valueField), want)
	wantSame(t, "the output of the group", pick(w.consumed(groupOut), valueField), want)
	t.Logf("%d rows arrived once in each", len(want))
}

// killInTransaction kills a process at a moment when a query that writes a topic has a transaction open, and returns its id.
// It freezes the process to look, since a transaction lasts only for moments.
func (w world) killInTransaction(p *process, topic string) string {
	w.t.Helper()
	open := func() string {
		listed, _ := w.Admin.ListTransactions(w.t.Context(), nil, []string{"Ongoing"}) // a failure is one more look in vain
		for _, id := range listed.TransactionalIDs() {
			if strings.HasPrefix(id, topic) {
				return id
			}
		}
		return ""
	}
	for deadline := time.Now().Add(kafkatest.Timeout); time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		p.wantAlive()
		if open() == "" {
			continue
		}
		p.signal(syscall.SIGSTOP)
		time.Sleep(300 * time.Millisecond) // for a commit that was on its way
		if id := open(); id != "" {
			p.end(syscall.SIGKILL)
			return id
		}
		p.signal(syscall.SIGCONT)
	}
	w.t.Fatal("no transaction was seen open")
	return ""
}
