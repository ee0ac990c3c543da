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

// Check refuses a table whose own schema a Decoder would.
func Check(row *types.Type) error {
	_, err := NewDecoder(Options{Row: row}).Decode(EncodeSchema(row.Schema()), nil)
	return err
}

// EncodeSchema returns the metadata of a stream's first message.
func EncodeSchema(schema *arrow.Schema) []byte {
	payload := ipc.GetSchemaPayload(schema, memory.DefaultAllocator)
	return payload.Meta().Bytes()
}

// Encode returns a copy of some rows without dictionaries, as a message.
func Encode(rows arrow.RecordBatch) (metadata, data []byte, err error) {
	payload, err := ipc.GetRecordBatchPayload(rows)
	if err != nil {
		return nil, nil, err
	}
	defer payload.Release()
	metadata = payload.Meta().Bytes()
	body := bytes.NewBuffer(make([]byte, 0, bodySize(metadata)))
	err = payload.SerializeBody(body)
	return metadata, body.Bytes(), err
}

func bodySize(metadata []byte) int64 { return (&flatbuffer{data: metadata}).follow(0).scalar(3, 8, 0) }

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

// ReadStream returns the batches of a whole stream in that format. They keep data.
func ReadStream(data []byte, options Options) (batches []arrow.RecordBatch, err error) {
	const continuation = 0xFFFFFFFF
	d, stream := NewDecoder(options), &flatbuffer{data: data}
	for at := int64(0); ; {
		prefix := stream.bytes(at, 8)
		if stream.broken || binary.LittleEndian.Uint32(prefix) != continuation {
			return nil, errCutShort
		}
		metadata := stream.bytes(at+8, stream.number(at+4, 4))
		if len(metadata) == 0 && !stream.broken {
			return batches, nil
		}
		at += 8 + int64(len(metadata))
		body := stream.bytes(at, min(bodySize(metadata), int64(len(data))))
		at += int64(len(body))
		if stream.broken {
			return nil, errCutShort
		}
		batch, err := d.Decode(metadata, body)
		if err != nil {
			return nil, err
		}
		if batch.Rows != nil {
			batches = append(batches, batch.Rows)
		}
	}
}

var errCutShort = errors.New("the Arrow stream is cut short")
