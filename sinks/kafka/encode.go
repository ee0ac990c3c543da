package kafka

import (
	"encoding/binary"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
)

const (
	// absent encodes the length of a NULL, the partition of a row that names none, and
	// a topic that is the same as the previous row's.
	absent = -1
	// recordOverhead is an upper bound on what a batch of one record adds to the record's key, value and headers.
	recordOverhead = 128
)

// An encoder writes rows in the form that docs/format.md describes, and rejects those that a broker would reject.
type encoder struct {
	layout
	fixedTopic string
	topics     *topics
}

// byteColumn is a string or binary column. The zero value is an absent column, in which every row is NULL.
type byteColumn struct {
	column.Strings
	valid column.Validity
}

func bytesOf(arr arrow.Array) byteColumn { return byteColumn{column.StringsOf(arr), column.Valid(arr)} }

func (c byteColumn) null(row int) bool { return c.Offsets == nil || c.valid.Null(row) }

func (c byteColumn) appendTo(chunk []byte, row int) []byte {
	if c.null(row) {
		return binary.AppendVarint(chunk, absent)
	}
	value := c.Bytes(row)
	return append(binary.AppendVarint(chunk, int64(len(value))), value...)
}

// parts are the columns of one Arrow batch.
type parts struct {
	key, value, topic byteColumn

	partitions     []int32
	partitionValid column.Validity

	headerOffsets           []int32
	headersValid, pairValid column.Validity
	headerKey, headerValue  byteColumn
}

func (l layout) partsOf(rows arrow.RecordBatch) (p parts) {
	p.value = bytesOf(rows.Column(l.value))
	if l.key >= 0 {
		p.key = bytesOf(rows.Column(l.key))
	}
	if l.topic >= 0 {
		p.topic = bytesOf(rows.Column(l.topic))
	}
	if l.partition >= 0 {
		p.partitions = column.Values[int32](rows.Column(l.partition))
		p.partitionValid = column.Valid(rows.Column(l.partition))
	}
	if l.headers >= 0 {
		offsets, pairs := column.Elements(rows.Column(l.headers))
		p.headerOffsets = offsets
		p.headersValid = column.Valid(rows.Column(l.headers))
		p.pairValid = column.Valid(pairs)
		p.headerKey = bytesOf(column.Fields(pairs)[0])
		p.headerValue = bytesOf(column.Fields(pairs)[1])
	}
	return p
}

// Encode appends rows to a chunk.
func (e *encoder) Encode(chunk []byte, _ int, rows arrow.RecordBatch) (_ []byte, err error) {
	p := e.partsOf(rows)
	var to *topic
	for row := range int(rows.NumRows()) {
		name := e.fixedTopic
		if name == "" {
			if p.topic.null(row) {
				return nil, fault.Failed("KAFKA_NULL_TOPIC_IN_DATA", "a row's topic is NULL").
					WithHint("give such rows a topic with coalesce, or filter them out")
			}
			name = p.topic.String(row)
		}
		if to != nil && to.name == name {
			chunk = binary.AppendVarint(chunk, absent)
		} else if to, err = e.topics.find(name); err == nil {
			chunk = append(binary.AppendVarint(chunk, int64(len(name))), name...)
		} else {
			return nil, err
		}
		partition := int32(absent)
		if p.partitions != nil && !p.partitionValid.Null(row) {
			partition = p.partitions[row]
			if partition < 0 || partition >= to.partitions {
				if to, err = e.recheck(to.name, partition); err != nil {
					return nil, err
				}
			}
		}
		if chunk, err = p.appendRecord(binary.AppendVarint(chunk, int64(partition)), row, to); err != nil {
			return nil, err
		}
	}
	return chunk, nil
}

// recheck refreshes a topic's metadata, to find a partition that it did not have before.
func (e *encoder) recheck(name string, partition int32) (*topic, error) {
	to, err := e.topics.lookUp(name)
	if err == nil && (partition < 0 || partition >= to.partitions) {
		return nil, fault.Failed("", "a row is for partition %d of topic %s, which has partitions 0 to %d", partition, name, to.partitions-1).
			WithHint("leave the column partition out, or make it NULL, to have the key choose")
	}
	return to, err
}

func (p *parts) appendRecord(chunk []byte, row int, to *topic) ([]byte, error) {
	if to.needsKeys && p.key.null(row) {
		return nil, fault.Failed("", "a row has no key, which the compacted topic %s requires", to.name).
			WithHint("select a column named key that is never NULL")
	}
	start := len(chunk)
	chunk = p.value.appendTo(p.key.appendTo(chunk, row), row)
	first, last := 0, 0
	if p.headerOffsets != nil && !p.headersValid.Null(row) {
		first = int(p.headerOffsets[row])
		last = int(p.headerOffsets[row+1])
	}
	chunk = binary.AppendVarint(chunk, int64(last-first))
	for pair := first; pair < last; pair++ {
		if p.pairValid.Null(pair) || p.headerKey.null(pair) {
			return nil, fault.Failed("", "a row for topic %s has a header without a key", to.name).WithHint("remove such headers with filter")
		}
		chunk = p.headerValue.appendTo(p.headerKey.appendTo(chunk, pair), pair)
	}
	if size := len(chunk) - start + recordOverhead; size > to.maxBytes {
		return nil, fault.Failed("", "a row for topic %s takes %d bytes, and the limit is %d", to.name, size, to.maxBytes).
			WithHint("raise kafka.max.request.size and the topic's max.message.bytes, or filter such rows out")
	}
	return chunk, nil
}
