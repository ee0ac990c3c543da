package kinesis

import (
	"bytes"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/aws/aws-sdk-go-v2/aws"
	kinesistypes "github.com/aws/aws-sdk-go-v2/service/kinesis/types"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
)

// The columns, in order.
const (
	partitionKeyColumn = iota
	dataColumn
	streamColumn
	shardColumn
	sequenceColumn
	arrivalColumn
	subSequenceColumn
)

var row = types.Struct(
	types.Field{Name: "partitionKey", Type: types.String},
	types.Field{Name: "data", Type: types.Binary},
	types.Field{Name: "stream", Type: types.String},
	types.Field{Name: "shardId", Type: types.String},
	types.Field{Name: "sequenceNumber", Type: types.String},
	types.Field{Name: "approximateArrivalTimestamp", Type: types.Timestamp},
	types.Field{Name: "subSequenceNumber", Type: types.Long},
)

// A message is one user record: a whole Kinesis record, or one part of an aggregated record.
type message struct {
	record *kinesistypes.Record
	// key is empty if the producer gave none.
	key  string
	data []byte
	part int64
}

// emit converts a shard's records to Arrow batches, and lends each to take.
func (r *reader) emit(shard string, records []kinesistypes.Record, take func(arrow.RecordBatch) error) error {
	var fields []types.Field
	for _, c := range r.request.Columns {
		fields = append(fields, row.Fields[c])
	}
	a := column.NewArena(r.request.Allocator)
	schema := types.Struct(fields...).Schema()
	defer a.Reset()
	var messages []message
	for len(records) > 0 {
		for messages = messages[:0]; len(records) > 0 && len(messages) < r.request.BatchRows; records = records[1:] {
			messages = r.unpack(messages, shard, &records[0])
		}
		for some := range slices.Chunk(messages, r.request.BatchRows) {
			batch := column.Batch{Rows: len(some)}
			for _, c := range r.request.Columns {
				batch.Columns = append(batch.Columns, r.column(a, c, shard, some))
			}
			if err := take(column.Record(a, schema, batch)); err != nil {
				return err
			}
			a.Reset()
		}
	}
	return nil
}

// unpack appends a record's messages. A record that starts like an aggregate but
// is not one is kept whole, as in Amazon's client.
func (r *reader) unpack(messages []message, shard string, record *kinesistypes.Record) []message {
	if bytes.HasPrefix(record.Data, aggregateMagic) {
		if more, ok := appendAggregated(messages, record); ok {
			return more
		}
		r.request.Warn(fault.Failed("", "record %s of %s in %s starts like an aggregated record, but is not one; it is read as one row",
			aws.ToString(record.SequenceNumber), shard, r.service.label))
	}
	return append(messages, message{record: record, key: aws.ToString(record.PartitionKey), data: record.Data})
}

func (r *reader) column(a *column.Arena, c int, shard string, messages []message) arrow.Array {
	b := column.NewBuilder(a, row.Fields[c].Type.Arrow(), len(messages))
	for i := range messages {
		switch m := &messages[i]; c {
		case partitionKeyColumn:
			if m.key == "" {
				b.AppendNull()
			} else {
				b.AppendString(m.key)
			}
		case dataColumn:
			b.AppendBytes(m.data)
		case streamColumn:
			b.AppendString(r.name)
		case shardColumn:
			b.AppendString(shard)
		case sequenceColumn:
			b.AppendString(*m.record.SequenceNumber)
		case arrivalColumn:
			column.Append(b, aws.ToTime(m.record.ApproximateArrivalTimestamp).UnixMicro())
		case subSequenceColumn:
			column.Append(b, m.part)
		}
	}
	return b.Finish()
}
