package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/internal/ledger"
	"github.com/arrowstream/arrowstream/sinks/internal/spool"
)

// A transactor is the spool.Target that sends each batch in a Kafka transaction.
//
// Starting a producer fences all the query's other producers, and ends any transaction that they left
// open. The mark that is read after that stays accurate as long as this producer's commits succeed. So
// a producer is dropped at its first error, and its successor learns from the mark what was sent.
type transactor struct {
	*encoder
	marks marks
	id    string
	// run identifies this run in marks.
	run string
	// owner is nil for a batch query.
	owner *owner
	// producer is nil after an error.
	producer *producer
	// stored is the mark that the topic holds.
	stored   ledger.Mark
	limits   *batchLimits
	warnOnce sync.Once
}

// openTransactional fences the query's earlier runs, reads its mark, and returns an exactly-once writer.
func (s Sink) openTransactional(ctx context.Context, e *encoder, request sinks.Request) (sinks.Writer, error) {
	t := &transactor{
		encoder: e,
		marks:   marks{e.topics.client, cmp.Or(s.MarkTopic, "_arrowstream_marks"), request.QueryID, request.Logger},
		id:      cmp.Or(s.TransactionalIDPrefix, "arrowstream-") + request.QueryID,
		run:     fmt.Sprintf("%s.%d", request.RunID, request.Epoch),
		limits:  &batchLimits{topics: e.topics},
	}
	err := t.marks.prepare(ctx)
	if err == nil {
		err = t.retry(ctx, func() error {
			_, err := t.takeOver(ctx)
			return err
		})
	}
	if err == nil {
		err = t.admit(ctx, request, s.Shared)
	}
	if err != nil {
		return nil, errors.Join(err, t.Close())
	}
	w, err := spool.Open(ctx, s.name(), t, t.stored, request)
	if err != nil {
		return nil, err
	}
	// Store the mark under this run's name, so that an earlier run which is still alive does not fence this one in turn.
	if err := t.explain(t.transact(ctx, t.stored, func(func([]byte, error) bool) {})); err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}

func (t *transactor) activity() string { return "write to Kafka with the transactional id " + t.id }

func (t *transactor) explain(err error) error { return t.topics.client.Explain(t.activity(), err) }

func (t *transactor) retry(ctx context.Context, try func() error) error {
	return t.topics.client.Retry(ctx, t.activity(), func() error {
		err := try()
		if err != nil {
			t.drop()
		}
		return err
	})
}

// takeOver starts a producer, and then reads the mark.
func (t *transactor) takeOver(ctx context.Context) (mark, error) {
	p, err := newProducer(t.limits, kgo.TransactionalID(t.id), kgo.TransactionTimeout(t.topics.client.TransactionTimeout))
	if err != nil {
		return mark{}, err
	}
	t.producer = p
	if _, _, err := p.ProducerID(ctx); err != nil {
		return mark{}, t.explainNoCoordinator(ctx, err)
	}
	found, err := t.marks.lastCommitted(ctx)
	t.stored = ledger.Mark{Incarnation: found.Incarnation, Next: found.Next}
	return found, err
}

// resume replaces a producer that has failed, unless another run has taken the query over.
func (t *transactor) resume(ctx context.Context) error {
	found, err := t.marks.visible(ctx, false)
	if err == nil && !t.isFenced(found) {
		found, err = t.takeOver(ctx)
	}
	if err == nil && t.isFenced(found) {
		return fault.Failed("CONCURRENT_QUERY", "another run of this query has taken over its Kafka transactions, so this one stops").
			WithHint("run a query once at a time, and never from two copies of its checkpoint")
	}
	return err
}

func (t *transactor) isFenced(found mark) bool { return found.Run != "" && found.Run != t.run }

// Send delivers a batch, unless the mark shows that an earlier attempt succeeded although its response was lost.
func (t *transactor) Send(ctx context.Context, next ledger.Mark, chunks iter.Seq2[[]byte, error]) error {
	for {
		err := t.send(ctx, next, chunks)
		if !isTooLarge(err) || !t.limits.halve() {
			return err
		}
	}
}

func (t *transactor) send(ctx context.Context, next ledger.Mark, chunks iter.Seq2[[]byte, error]) error {
	return t.retry(ctx, func() error {
		if t.producer == nil {
			if err := t.resume(ctx); err != nil {
				return err
			}
		}
		if t.stored.Covers(next) {
			return nil
		}
		return t.transact(ctx, next, chunks)
	})
}

var errTooSlow = errors.New("the transaction did not end within kafka.transaction.timeout.ms")

func (t *transactor) transact(ctx context.Context, next ledger.Mark, chunks iter.Seq2[[]byte, error]) error {
	// franz-go waits indefinitely for records that may have arrived, but after the timeout the broker has aborted them anyway.
	limited, cancel := context.WithTimeout(ctx, t.topics.client.TransactionTimeout)
	defer cancel()
	err := t.fill(limited, next, chunks)
	if err == nil {
		err = t.producer.EndTransaction(limited, kgo.TryCommit)
	} else if !objstore.IsTransient(t.explain(err)) {
		t.abort()
	}
	if err == nil {
		t.stored = next
	} else if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		return errTooSlow
	}
	return err
}

func (t *transactor) fill(ctx context.Context, next ledger.Mark, chunks iter.Seq2[[]byte, error]) error {
	if err := t.producer.BeginTransaction(); err != nil {
		return err
	}
	for chunk, err := range chunks {
		if err != nil {
			return fault.Failed("", "%w", err)
		}
		if err := t.producer.produce(ctx, slices.Clone(chunk)); err != nil {
			return err
		}
	}
	// The mark is sent last, since other queries may have to wait for it while its transaction is open.
	record, err := t.marks.record(mark{markVersion, next.Incarnation, next.Next, t.run, t.owner})
	if err != nil {
		return err
	}
	t.producer.Produce(ctx, record, t.producer.onResult)
	return t.producer.flush(ctx)
}

// abort ends a failed transaction that no other producer is about to end, so that readers need not wait for its timeout.
func (t *transactor) abort() {
	ctx, cancel := objstore.Cleanup()
	defer cancel()
	if t.producer.AbortBufferedRecords(ctx) == nil {
		// If this fails, the timeout or the next run ends the transaction.
		_ = t.producer.EndTransaction(ctx, kgo.TryAbort)
	}
}

func (t *transactor) drop() {
	if t.producer != nil {
		t.producer.Close()
		t.producer = nil
	}
}

func (t *transactor) Close() error {
	t.drop()
	t.topics.client.Close()
	return nil
}
