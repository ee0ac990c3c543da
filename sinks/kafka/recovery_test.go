package kafka_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/arrowstream/arrowstream/internal/io/kafkaclient/kafkatest"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/kafka"
)

// runs opens a sink as the runs of one query would.
type runs struct {
	kafka.Sink
	t       *testing.T
	cluster *kafkatest.Cluster
	request sinks.Request
}

func newRuns(t *testing.T, c *kafkatest.Cluster) *runs {
	return &runs{newSink(c, 1), t, c, sinks.Request{
		Schema: valueSchema, Streaming: true, QueryID: kafkatest.Name(), Checkpoint: t.TempDir(), Lanes: 1, Logger: slog.New(slog.DiscardHandler),
	}}
}

func (r *runs) tryOpen(next int64) (sinks.Writer, error) {
	r.request.Epoch++
	r.request.RunID, r.request.NextBatch = fmt.Sprint("run", r.request.Epoch), next
	w, err := r.Open(r.t.Context(), r.request)
	if err == nil {
		r.t.Cleanup(func() { check.OK(r.t, w.Close()) })
	}
	return w, err
}

func (r *runs) open(next int64) sinks.Writer {
	w, err := r.tryOpen(next)
	check.OK(r.t, err)
	return w
}

// stage makes a batch whose one row is its id.
func (r *runs) stage(w sinks.Writer, batchID int64) json.RawMessage {
	batch, err := w.Begin(r.t.Context(), batchID)
	check.OK(r.t, err)
	check.OK(r.t, batch.Write(r.t.Context(), 0, asValues(batchID)))
	receipt, err := batch.Stage(r.t.Context())
	check.OK(r.t, err)
	return receipt
}

func (r *runs) publish(w sinks.Writer, batchID int64) error {
	return w.Publish(r.t.Context(), batchID, r.stage(w, batchID))
}

func (r *runs) want(batches ...int64) {
	r.t.Helper()
	if got := ids(r.t, r.cluster, r.Topic); !slices.Equal(got, batches) {
		r.t.Errorf("the topic has %v, want %v", got, batches)
	}
}

func TestAStaleRunIsFenced(t *testing.T) {
	t.Parallel()
	r := newRuns(t, kafkatest.Start(t))
	stale := r.open(0)
	check.OK(t, r.publish(stale, 0))
	current := r.open(1)
	err := r.publish(stale, 1)
	check.Error(t, err, "another run of this query has taken over")
	if objstore.IsTransient(err) {
		t.Error("the stale run would try again")
	}
	r.want(0)
	check.OK(t, r.publish(current, 1))

	// An old copy of the checkpoint is refused, and the run that it disturbed goes on.
	_, err = r.tryOpen(1)
	check.Error(t, err, "the checkpoint is older than the output")
	check.OK(t, r.publish(current, 2))
	r.want(0, 1, 2)
}

func TestFaultsInATransaction(t *testing.T) {
	t.Parallel()
	c := kafkatest.StartFake(t)
	r := newRuns(t, c)
	w := r.open(0)
	for id, fault := range []kfake.Fault{
		{Keys: []kmsg.Key{kmsg.Produce}, Topic: r.Topic, Err: kerr.InvalidProducerEpoch},
		{Keys: []kmsg.Key{kmsg.Produce}, Topic: r.MarkTopic, Err: kerr.InvalidProducerIDMapping},
		{Keys: []kmsg.Key{kmsg.Produce}, Topic: r.Topic, Err: kerr.NotEnoughReplicasAfterAppend},
		{Keys: []kmsg.Key{kmsg.EndTxn}, Err: kerr.InvalidTxnState},
		{Keys: []kmsg.Key{kmsg.EndTxn}, Err: kerr.UnknownServerError},
	} {
		met := c.Fake.Fault(fault)
		check.OK(t, r.publish(w, int64(id)))
		if met.Hits() != 1 {
			t.Errorf("%v was met %d times", fault.Err, met.Hits())
		}
	}

	// The commit is made, and the sink is told otherwise.
	other, relayed := c.Client(), false
	c.Fake.ControlKey(kmsg.EndTxn.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		if relayed {
			return nil, nil, false
		}
		relayed = true
		commit, response := *request.(*kmsg.EndTxnRequest), request.ResponseKind().(*kmsg.EndTxnResponse)
		c.Fake.SleepControl(func() {
			if made, err := commit.RequestWith(t.Context(), other); err != nil || made.ErrorCode != 0 {
				t.Errorf("the commit gave %+v, %v", made, err)
			}
		})
		response.ErrorCode = kerr.UnknownServerError.Code
		return response, nil, true
	})
	check.OK(t, r.publish(w, 5))
	r.want(0, 1, 2, 3, 4, 5)
}

func TestARefusedBatchIsAbortedAndSentLater(t *testing.T) {
	t.Parallel()
	c := kafkatest.StartFake(t)
	r := newRuns(t, c)
	w := r.open(0)
	receipt := r.stage(w, 0)
	c.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Topic: r.MarkTopic, Err: kerr.TopicAuthorizationFailed})
	check.Error(t, w.Publish(t.Context(), 0, receipt), "grant the user")
	if p := c.Fake.PartitionInfo(r.Topic, 0); p.HighWatermark == 0 || p.LastStableOffset != p.HighWatermark {
		t.Errorf("readers are held up: %+v", p)
	}
	r.want()
	r.AtLeastOnce = new(true)
	for range 2 {
		check.OK(t, r.open(1).Publish(t.Context(), 0, receipt))
	}
	r.want(0)
}

func TestAMarkBehindAnotherQuerysTransactionIsWaitedFor(t *testing.T) {
	t.Parallel()
	c := kafkatest.Start(t)
	r := newRuns(t, c)
	end := c.Transactor()([]*kgo.Record{{Topic: r.MarkTopic, Key: []byte("another query"), Value: []byte("{}")}})
	w := r.open(0)
	receipt := r.stage(w, 0)
	check.OK(t, w.Publish(t.Context(), 0, receipt))
	resumed := make(chan error)
	go func() {
		w, err := r.tryOpen(1)
		if err == nil {
			err = w.Publish(t.Context(), 0, receipt)
		}
		resumed <- err
	}()
	time.Sleep(300 * time.Millisecond)
	end(kgo.TryAbort)
	check.OK(t, <-resumed)
	r.want(0)
}
