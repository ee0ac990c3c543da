package arrowipc

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/arrowstream/arrowstream/internal/base/types"
)

// Check returns an error if a Decoder would refuse the table's own schema.
func Check(row *types.Type) error {
	_, err := NewDecoder(Options{Row: row}).Decode(EncodeSchema(row.Schema()), nil)
	return err
}

// EncodeSchema returns the metadata of a stream's first message.
func EncodeSchema(schema *arrow.Schema) []byte {
	payload := ipc.GetSchemaPayload(schema, memory.DefaultAllocator)
	return payload.Meta().Bytes()
}

// Encode copies a record batch, which must have no dictionaries, into a message.
func Encode(rows arrow.RecordBatch) (metadata, data []byte, err error) {
	payload, err := ipc.GetRecordBatchPayload(rows)
	if err != nil {
		return nil, nil, err
	}
	defer payload.Release()
	metadata = payload.Meta().Bytes()
	header, err := ReadHeader(metadata)
	if err != nil {
		return nil, nil, err
	}
	body := bytes.NewBuffer(make([]byte, 0, header.BodySize))
	err = payload.SerializeBody(body)
	return metadata, body.Bytes(), err
}

// WriteStream writes batches in Arrow's streaming format.
func WriteStream(w io.Writer, schema *arrow.Schema, batches []arrow.RecordBatch) error {
	stream := ipc.NewWriter(w, ipc.WithSchema(schema))
	for _, rows := range batches {
		if err := stream.Write(rows); err != nil {
			return err
		}
	}
	return stream.Close()
}

// ReadStream returns the batches of a whole stream in that format, which must have its end-of-stream marker. They may refer to data.
func ReadStream(data []byte, options Options) (batches []arrow.RecordBatch, err error) {
	const continuation, prefixBytes = 0xFFFFFFFF, 8
	d := NewDecoder(options)
	for {
		if len(data) < prefixBytes || binary.LittleEndian.Uint32(data) != continuation {
			return nil, errTruncated
		}
		size := int64(binary.LittleEndian.Uint32(data[4:]))
		data = data[prefixBytes:]
		if size == 0 {
			return batches, nil
		}
		if size > int64(len(data)) {
			return nil, errTruncated
		}
		metadata, rest := data[:size], data[size:]
		header, err := ReadHeader(metadata)
		if err != nil {
			return nil, err
		}
		if header.BodySize > int64(len(rest)) {
			return nil, errTruncated
		}
		data = rest[header.BodySize:]
		batch, err := d.Decode(metadata, rest[:header.BodySize])
		if err != nil {
			return nil, err
		}
		if batch.Rows != nil {
			batches = append(batches, batch.Rows)
		}
	}
}

var errTruncated = errors.New("the Arrow stream is cut short")
