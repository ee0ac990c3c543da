package kinesis

import (
	"crypto/md5"

	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/arrowstream/arrowstream/internal/base/column"
)

// The Kinesis Producer Library aggregates messages as these bytes, a protocol buffer, and that buffer's MD5.
var aggregateMagic = []byte{0xF3, 0x89, 0x9A, 0xC2}

// The fields that matter, of the aggregate and of each of its messages.
const (
	keyTableField, messagesField = 1, 3
	keyIndexField, dataField     = 1, 3
)

// appendAggregated adds the messages of a record that starts with aggregateMagic, if it is sound.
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

// eachField visits the fields of a protocol buffer, each an integer or bytes. It reports whether all were sound and accepted.
func eachField(buf []byte, accept func(number protowire.Number, integer uint64, value []byte) bool) bool {
	for len(buf) > 0 {
		number, kind, size := protowire.ConsumeTag(buf)
		if size < 0 {
			return false
		}
		var integer uint64
		var value []byte
		switch buf = buf[size:]; kind {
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
