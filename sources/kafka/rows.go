package kafka

import (
	"fmt"
	"math"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/kafkaclient"
	"github.com/arrowstream/arrowstream/sources"
)

const (
	keyColumn = iota
	valueColumn
	topicColumn
	partitionColumn
	offsetColumn
	timestampColumn
	timestampTypeColumn
	headersColumn
)

var fields = []types.Field{
	keyColumn:           {Name: "key", Type: types.Binary},
	valueColumn:         {Name: "value", Type: types.Binary},
	topicColumn:         {Name: "topic", Type: types.String},
	partitionColumn:     {Name: "partition", Type: types.Int},
	offsetColumn:        {Name: "offset", Type: types.Long},
	timestampColumn:     {Name: "timestamp", Type: types.Timestamp},
	timestampTypeColumn: {Name: "timestampType", Type: types.Int},
	headersColumn: {Name: "headers", Type: types.Array(types.Struct(
		types.Field{Name: "key", Type: types.String}, types.Field{Name: "value", Type: types.Binary},
	))},
}

// batchBytes is the size of records at which an Arrow batch ends early, so that it
// stays in the CPU cache. See BenchmarkKafkaJSON.
const batchBytes = 512 << 10

// rows turns one partition's records into Arrow batches of the requested columns.
type rows struct {
	request   sources.Request
	partition partition
	emit      func(arrow.RecordBatch) error
	schema    *arrow.Schema
	arena     *column.Arena
	// builders is indexed by column, and is nil for columns that were not requested.
	builders [headersColumn + 1]*column.Builder
	// count and size are the rows and bytes in the current batch.
	count, size int
	bytesRead   int64
	emitted     extent
}

func newRows(request sources.Request, p partition, emit func(arrow.RecordBatch) error) *rows {
	var wanted []types.Field
	for _, c := range request.Columns {
		wanted = append(wanted, fields[c])
	}
	return &rows{
		request:   request,
		partition: p,
		emit:      emit,
		schema:    types.Struct(wanted...).Schema(),
		arena:     column.NewArena(request.Allocator),
	}
}

func (r *rows) add(record *kafkaclient.Record) error {
	if r.count == r.request.BatchRows || r.size+record.Size > batchBytes {
		if err := r.flush(record.Offset); err != nil {
			return err
		}
	}
	if r.count == 0 {
		r.begin(record)
	}
	for _, c := range r.request.Columns {
		switch b := r.builders[c]; c {
		case keyColumn:
			appendNullable(b, record.Key)
		case valueColumn:
			appendNullable(b, record.Value)
		case topicColumn:
			b.AppendString(r.partition.Topic)
		case partitionColumn:
			column.Append(b, r.partition.Number)
		case offsetColumn:
			column.Append(b, record.Offset)
		case timestampColumn:
			r.appendTime(b, record)
		case timestampTypeColumn:
			appendTimeType(b, record)
		case headersColumn:
			appendHeaders(b, record)
		}
	}
	r.count++
	r.size += record.Size
	r.bytesRead += int64(record.Size)
	return nil
}

// begin creates the builders for a batch, sized on the assumption that its records resemble the first.
func (r *rows) begin(first *kafkaclient.Record) {
	for i, c := range r.request.Columns {
		r.builders[c] = column.NewBuilder(r.arena, r.schema.Field(i).Type, r.request.BatchRows)
	}
	if values := r.builders[valueColumn]; values != nil {
		values.Reserve(min(batchBytes, first.Size*r.request.BatchRows))
	}
}

func appendNullable(b *column.Builder, value []byte) {
	if value == nil {
		b.AppendNull()
	} else {
		b.AppendBytes(value)
	}
}

func (r *rows) appendTime(b *column.Builder, record *kafkaclient.Record) {
	if record.Millis > math.MaxInt64/1000 || record.Millis < math.MinInt64/1000 {
		r.request.Malformed(fmt.Errorf("offset %d of %s: the time %d is too large for milliseconds, and is read as NULL",
			record.Offset, r.partition, record.Millis))
		b.AppendNull()
		return
	}
	column.Append(b, 1000*record.Millis)
}

func appendTimeType(b *column.Builder, record *kafkaclient.Record) {
	var id int32
	if record.AppendTime {
		id = 1
	}
	column.Append(b, id)
}

// appendHeaders gives NULL for none, as Spark does.
func appendHeaders(b *column.Builder, record *kafkaclient.Record) {
	if record.Headers == 0 {
		b.AppendNull()
		return
	}
	pairs := b.Child(0)
	for range record.Headers {
		key, value := record.NextHeader()
		pairs.Child(0).AppendBytes(key)
		appendNullable(pairs.Child(1), value)
		pairs.EndStruct()
	}
	b.EndList()
}

// flush emits the rows that have been added, which are all those before an offset.
func (r *rows) flush(end int64) error {
	r.emitted = extent{r.emitted.rows + int64(r.count), end}
	if r.count == 0 {
		return nil
	}
	defer r.arena.Reset()
	batch := column.Batch{Rows: r.count}
	for _, c := range r.request.Columns {
		batch.Columns = append(batch.Columns, r.builders[c].Finish())
	}
	r.count, r.size = 0, 0
	return r.emit(column.Record(r.arena, r.schema, batch))
}
