package kafka

import (
	"context"
	"encoding/json"
	"maps"

	"github.com/arrowstream/arrowstream/internal/io/kafkaclient"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/internal/ledger"
)

// An owner is the part of a mark that says what its query writes. A mark of the first release has none.
type owner struct {
	// Topic is the sink's topic, or empty if a column names the topics.
	Topic  string        `json:"topic"`
	Record ledger.Record `json:"record"`
}

// admit refuses a stream that would repeat rows which another stream has written to
// the topic. Otherwise it sets the ledger.Record that the query's marks will carry.
func (t *transactor) admit(ctx context.Context, request sinks.Request, shared bool) error {
	if !request.Streaming {
		return nil
	}
	contents := ledger.Contents{Marks: map[string]ledger.Mark{request.QueryID: t.stored}, Records: map[string]ledger.Record{}, Shared: shared}
	latest, err := t.marks.all(ctx)
	if err != nil {
		return err
	}
	for query, m := range latest {
		if m.Owner == nil || m.Owner.Topic != t.fixedTopic {
			continue
		}
		contents.Records[query] = m.Owner.Record
		if query != request.QueryID {
			contents.Marks[query] = ledger.Mark{Incarnation: m.Incarnation, Next: m.Next}
		}
	}
	if len(contents.Marks) > 1 && t.fixedTopic != "" {
		if contents.Empty, err = t.isEmpty(ctx); err != nil {
			return err
		}
	}
	record, err := ledger.Admit(ctx, request, contents)
	t.owner = &owner{Topic: t.fixedTopic, Record: record}
	return err
}

// isEmpty reports whether the sink's topic holds no record.
func (t *transactor) isEmpty(ctx context.Context) (bool, error) {
	topic, err := t.topics.find(t.fixedTopic)
	if err != nil {
		return false, err
	}
	offsetsAt := func(millis int64) (kafkaclient.Offsets, error) {
		asked := kafkaclient.Offsets{}
		for number := range topic.partitions {
			asked[kafkaclient.Partition{Topic: topic.name, Number: number}] = millis
		}
		return t.topics.client.OffsetsAt(ctx, asked, false)
	}
	first, err := offsetsAt(kafkaclient.Earliest)
	if err != nil {
		return false, err
	}
	end, err := offsetsAt(kafkaclient.Latest)
	return maps.Equal(first, end), err
}

// all returns the last committed mark of every query. It skips those it cannot
// parse, which come from another program or a later release.
func (m marks) all(ctx context.Context) (map[string]mark, error) {
	first, end, err := m.bounds(ctx, true)
	if err != nil {
		return nil, err
	}
	values := map[string][]byte{}
	err = m.each(ctx, first, end, true, func(record *kafkaclient.Record) {
		values[string(record.Key)] = append(values[string(record.Key)][:0], record.Value...)
	})
	latest := map[string]mark{}
	for query, value := range values {
		var found mark
		if json.Unmarshal(value, &found) == nil {
			latest[query] = found
		}
	}
	return latest, err
}
