package flightserver

import (
	"bytes"
	"encoding/binary"

	"github.com/apache/arrow-go/v18/arrow/flight/gen/flight"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"
)

// A codec is gRPC's Protobuf codec, except that it copies the body of a batch once and not twice. See BenchmarkFlight.
type codec struct{ encoding.CodecV2 }

// A Protobuf tag is a field's number followed by three bits of wire type. The type sizedField means a length and then that many bytes.
const (
	sizedField = 2
	bodyTag    = 1000<<3 | sizedField
)

func (c codec) Unmarshal(data mem.BufferSlice, v any) error {
	if message, ok := v.(*flight.FlightData); ok {
		if before, body, found := cutBody(data); found {
			err := c.CodecV2.Unmarshal(mem.BufferSlice{mem.SliceBuffer(before)}, message)
			message.DataBody = body
			return err
		}
	}
	return c.CodecV2.Unmarshal(data, v)
}

// cutBody splits a FlightData message into its body and everything before it. It needs the
// body to be the last field, as it is from every Flight client.
func cutBody(data mem.BufferSlice) (before, body []byte, found bool) {
	r := data.Reader()
	defer r.Close() //nolint:errcheck // it never fails
	for total := data.Len(); ; {
		at := total - r.Remaining()
		tag, tagErr := binary.ReadUvarint(r)
		size, sizeErr := binary.ReadUvarint(r)
		if tagErr != nil || sizeErr != nil || tag&7 != sizedField || size > uint64(r.Remaining()) {
			return nil, nil, false
		}
		if tag == bodyTag && int(size) == r.Remaining() {
			parts, err := r.Peek(int(size), nil)
			before = make([]byte, at)
			data.CopyTo(before)
			return before, bytes.Join(parts, nil), err == nil
		}
		if _, err := r.Discard(int(size)); err != nil {
			return nil, nil, false
		}
	}
}
