package kinesis

import (
	"crypto/md5"

	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/arrowstream/arrowstream/internal/base/column"
)

// aggregateMagic starts a record that the Kinesis Producer Library has aggregated.
// A protocol buffer follows, and then its MD5.
var aggregateMagic = []byte{0xF3, 0x89, 0x9A, 0xC2}

// The protobuf field numbers that are used: of the aggregate, and of each message in it.
const (
	keyTableField, messagesField = 1, 3
	keyIndexField, dataField     = 1, 3
)

// appendAggregated appends the messages of a record that starts with
// aggregateMagic. It returns false if the record is malformed.
func appendAggregated(messages []message, record *types.Record) (_ []message, ok bool) {
	end := len(record.Data) - md5.Size
	if end < len(aggregateMagic) {
		return nil, false
	}
	body := record.Data[len(aggregateMagic):end]
	if md5.Sum(body) != [md5.Size]byte(record.Data[end:]) {
		return nil, false
	}
	var keys [][]byte
	ok = eachField(body, func(number protowire.Number, _ uint64, value []byte) bool {
		if number == keyTableField {
			keys = append(keys, value)
		}
		return true
	})
	first := len(messages)
	ok = ok && eachField(body, func(number protowire.Number, _ uint64, value []byte) bool {
		if number != messagesField {
			return true
		}
		messages = append(messages, message{record: record, part: int64(len(messages) - first)})
		return messages[len(messages)-1].read(value, keys)
	})
	return messages, ok
}

func (m *message) read(encoded []byte, keys [][]byte) bool {
	return eachField(encoded, func(number protowire.Number, integer uint64, value []byte) bool {
		switch number {
		case keyIndexField:
			if integer >= uint64(len(keys)) {
				return false
			}
			m.key = column.AsString(keys[integer])
		case dataField:
			m.data = value
		}
		return true
	})
}

// eachField visits the varint and bytes fields of a protocol buffer. It reports whether all were well formed and accepted.
func eachField(buf []byte, accept func(number protowire.Number, integer uint64, value []byte) bool) bool {
	for len(buf) > 0 {
		number, kind, size := protowire.ConsumeTag(buf)
		if size < 0 {
			return false
		}
		var integer uint64
		var value []byte
		buf = buf[size:]
		switch kind {
		case protowire.VarintType:
			integer, size = protowire.ConsumeVarint(buf)
		case protowire.BytesType:
			value, size = protowire.ConsumeBytes(buf)
		default:
			return false
		}
		if size < 0 || !accept(number, integer, value) {
			return false
		}
		buf = buf[size:]
	}
	return true
}
