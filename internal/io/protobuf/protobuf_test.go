package protobuf_test

import (
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/dynamicpb"
	"pgregory.net/rapid"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/io/protobuf"
	"github.com/arrowstream/arrowstream/internal/testing/check"
)

func compile(t testing.TB, name string) (protobuf.Message, *protobuf.Program) {
	schema, err := protobuf.Load("testdata/shop.desc")
	check.OK(t, err)
	message, err := schema.Find(name)
	check.OK(t, err)
	program, err := schema.Compile(message, protobuf.Options{})
	check.OK(t, err)
	return message, program
}

// Bytes that are mostly tags and small lengths reach the odd corners of the wire format: repeats, merges and wrong types.
func TestAnyBytesAreReadAsGooglesLibraryReadsThem(t *testing.T) {
	for _, name := range []string{"Scalars", "Order", "Choice"} {
		message, program := compile(t, name)
		encode, err := protobuf.NewEncoder(program.Type, message)
		check.OK(t, err)
		likely := rapid.SampledFrom([]byte{0, 0, 1, 2, 2, 4, 0x08, 0x08, 0x0a, 0x10, 0x12, 0x1a, 0x28, 0x2a, 0x3a, 0x48, 0x72, 0xff})
		rapid.Check(t, func(t *rapid.T) {
			records := rapid.SliceOfN(rapid.SliceOfN(likely, 0, 8), 30, 30).Draw(t, "records")
			rows, decode := column.NewBuilder(column.Heap(), program.Type.Arrow(), 1), program.NewDecoder()
			var sound [][]byte
			for _, record := range records {
				if decode(record, rows) == nil {
					sound = append(sound, record)
				}
			}
			values := rows.Finish()
			check.OK(t, array.Validate(values))
			for row, record := range sound {
				again, err := encode(values)(nil, row)
				check.OK(t, err)
				got, want := dynamicpb.NewMessage(message), dynamicpb.NewMessage(message)
				check.OK(t, proto.Unmarshal(again, got))
				if err := (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(record, want); err == nil && !proto.Equal(got, want) {
					t.Fatalf("%x came back as %v, want %v", record, got, want)
				}
			}
		})
	}
}

// decodeOrders returns a function that decodes a batch.
func decodeOrders(t testing.TB, rows int) func() {
	message, program := compile(t, "Order")
	order := dynamicpb.NewMessage(message)
	check.OK(t, protojson.Unmarshal([]byte(`{"item": {"id": 12345, "name": "/items/42"}, "numbers": [1, 2, 300],
		"counts": {"a": 1}, "colors": ["RED"], "tags": ["new"]}`), order))
	record, err := proto.Marshal(order)
	check.OK(t, err)
	a, dt := column.NewArena(&column.Pool{}), program.Type.Arrow()
	return func() {
		defer a.Reset()
		b, decode := column.NewBuilder(a, dt, rows), program.NewDecoder()
		for range rows {
			if err := decode(record, b); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func TestDecodingAllocatesNothingForARow(t *testing.T) {
	const rows = 8192
	if allocations := testing.AllocsPerRun(2, decodeOrders(t, rows)); allocations > rows/10 {
		t.Errorf("a batch of %d rows made %v allocations", rows, allocations)
	}
}

func BenchmarkDecode(b *testing.B) {
	const rows = 8192
	decode := decodeOrders(b, rows)
	for b.Loop() {
		decode()
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*rows), "ns/row")
}
