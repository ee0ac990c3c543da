package kafka

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/kafkaclient"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
)

// A mark records a query's progress. It is the value of a Kafka record whose key
// is the query's ID. The zero mark means that there is none.
type mark struct {
	Version     int    `json:"version"`
	Incarnation int64  `json:"incarnation"`
	Next        int64  `json:"next"`
	Run         string `json:"run"`
	Owner       *owner `json:"owner,omitempty"`
}

const (
	markVersion = 1
	// markReplicas keep the topic writable while a broker is down. The brokers' default is one.
	markReplicas = 3
	// markSegmentBytes bounds the part of the topic that is never compacted, and that each start reads.
	markSegmentBytes = "67108864"
	// maxTransactionTime is the brokers' default transaction.max.timeout.ms, plus a minute for them to notice.
	maxTransactionTime = 16 * time.Minute
)

// marks reads one query's marks. Those of all queries are in the first partition of a compacted topic.
type marks struct {
	client       *kafkaclient.Client
	topic, query string
	logger       *slog.Logger
}

func (m marks) partition() kafkaclient.Partition { return kafkaclient.Partition{Topic: m.topic} }

func (m marks) record(value mark) (*kgo.Record, error) {
	data, err := json.Marshal(value)
	return &kgo.Record{Topic: m.topic, Partition: m.partition().Number, Key: []byte(m.query), Value: data}, err
}

// prepare creates the marks topic if it is missing, and refuses a topic whose cleanup policy would delete marks.
func (m marks) prepare(ctx context.Context) error {
	brokers, err := m.client.Brokers(ctx)
	if err != nil {
		return err
	}
	replicas := min(markReplicas, brokers)
	existing, err := m.client.Topics(ctx, m.topic)
	topic, exists := existing[m.topic]
	if err == nil && !exists {
		err = m.client.Retry(ctx, "create the topic "+m.topic, func() error { return m.create(ctx, int16(replicas)) })
	}
	if topic.Replicas == 1 && replicas > 1 {
		m.logger.Warn("the topic " + m.topic + " has one replica, so this query stops whenever that broker is down; " +
			"add replicas with kafka-reassign-partitions")
	}
	if refusal, ok := fault.Copy(err); ok && !objstore.IsTransient(err) {
		return refusal.WithHint("create %s with one partition and cleanup.policy=compact, and let the user read and write it; "+
			"or name another with markTopic; or set atLeastOnce 'true'", m.topic)
	} else if err != nil {
		return err
	}
	settings, err := m.client.TopicSettings(ctx, m.topic)
	if policy, known := settings["cleanup.policy"]; known && policy != "compact" {
		return fault.Failed("", "the topic %s has cleanup.policy=%s, so it would forget how far the query has come", m.topic, policy).
			WithHint("set its cleanup.policy to compact, or name another with markTopic")
	}
	return err
}

// create creates the marks topic. It falls back to the brokers' default replication factor, for services that allow no other.
func (m marks) create(ctx context.Context, replicas int16) error {
	const brokersDefault = -1
	settings := map[string]*string{"cleanup.policy": new("compact"), "segment.bytes": new(markSegmentBytes)}
	_, err := m.client.Admin.CreateTopic(ctx, 1, replicas, settings, m.topic)
	if errors.Is(err, kerr.InvalidReplicationFactor) || errors.Is(err, kerr.PolicyViolation) {
		_, err = m.client.Admin.CreateTopic(ctx, 1, brokersDefault, settings, m.topic)
	}
	if errors.Is(err, kerr.TopicAlreadyExists) {
		return nil
	}
	return err
}

func (m marks) offsetAt(ctx context.Context, millis int64, committed bool) (int64, error) {
	found, err := m.client.OffsetsAt(ctx, kafkaclient.Offsets{m.partition(): millis}, committed)
	return found[m.partition()], err
}

// bounds returns the range of offsets that a read_committed or read_uncommitted reader sees now.
func (m marks) bounds(ctx context.Context, committed bool) (first, end int64, err error) {
	if first, err = m.offsetAt(ctx, kafkaclient.Earliest, committed); err != nil {
		return 0, 0, err
	}
	end, err = m.offsetAt(ctx, kafkaclient.Latest, committed)
	return first, end, err
}

// visible returns the last mark that a read_committed or read_uncommitted reader sees now.
func (m marks) visible(ctx context.Context, committed bool) (found mark, err error) {
	first, end, err := m.bounds(ctx, committed)
	if err != nil {
		return found, err
	}
	value, _, err := m.last(ctx, first, end, committed)
	if err != nil || value == nil {
		return found, err
	}
	what := "the mark of query " + m.query + " in the topic " + m.topic
	malformed := json.Unmarshal(value, &found)
	if err := fault.CheckFormat(what, found.Version, markVersion); err != nil {
		return mark{}, err
	}
	if malformed != nil || found.Version < 1 {
		return mark{}, fault.Failed("", "%s is not one that arrowstream wrote", what).
			WithHint("give markTopic a topic that nothing else writes to")
	}
	return found, nil
}

// lastCommitted returns the last committed mark. The query's own transactions must have ended. Another query's open
// transaction hides every later record, so if it hides a mark of this query, lastCommitted waits for it to end.
func (m marks) lastCommitted(ctx context.Context) (mark, error) {
	end, err := m.offsetAt(ctx, kafkaclient.Latest, false)
	if err != nil {
		return mark{}, err
	}
	for began, warned := time.Now(), false; ; {
		stable, err := m.offsetAt(ctx, kafkaclient.Latest, true)
		if err != nil {
			return mark{}, err
		}
		_, hidden, err := m.last(ctx, stable, end, false)
		if err != nil {
			return mark{}, err
		} else if !hidden {
			return m.visible(ctx, true)
		}
		obstacle := fmt.Sprintf("another query has a transaction open at offset %d of the topic %s", stable, m.topic)
		if waited := time.Since(began); waited > maxTransactionTime {
			return mark{}, fault.Failed("", "%s", obstacle).WithHint("end it with kafka-transactions abort")
		} else if waited > 2*time.Second && !warned {
			m.logger.Warn(obstacle + "; waiting for it to end or time out")
			warned = true
		}
		if err := kafkaclient.Pause(ctx, 100*time.Millisecond); err != nil {
			return mark{}, err
		}
	}
}

// last returns the value of the query's last record in a range of offsets. The value is nil if that record is a tombstone.
func (m marks) last(ctx context.Context, from, to int64, committed bool) (value []byte, found bool, err error) {
	err = m.each(ctx, from, to, committed, func(record *kafkaclient.Record) {
		if string(record.Key) == m.query {
			value, found = append([]byte(nil), record.Value...), true
		}
	})
	return value, found, err
}

// each lends the records in a range of offsets to visit.
func (m marks) each(ctx context.Context, from, to int64, committed bool, visit func(*kafkaclient.Record)) error {
	var record kafkaclient.Record
	for from < to {
		page, err := m.client.Fetch(ctx, m.partition(), from, committed)
		if err != nil {
			return err
		}
		if page.Lost && page.End > to {
			return fault.Failed("", "the topic %s changed while its marks were read", m.topic).Transient(true)
		}
		for page.Next(&record, to) {
			visit(&record)
		}
		if err := page.Err(); err != nil {
			return err
		}
		from = page.End
	}
	return nil
}
