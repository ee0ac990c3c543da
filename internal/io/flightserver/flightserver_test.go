package flightserver

import (
	"testing"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/encoding"
	grpcproto "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/arrowstream/arrowstream/internal/testing/check"
)

func TestAddressesAreCanonical(t *testing.T) {
	address, err := Config{Name: "events", Listen: "LocalHost:08815"}.check()
	if err != nil || address != "127.0.0.1:8815" {
		t.Errorf("got %q, %v", address, err)
	}
}

func TestUnsafeConfigurationsAreRefused(t *testing.T) {
	for want, config := range map[string]Config{
		"needs a name":               {Listen: "127.0.0.1:8815"},
		"is not an address":          {Name: "t", Listen: "127.0.0.1:0"},
		"not a loopback address":     {Name: "t", Listen: ":8815"},
		"cannot be sent in a header": {Name: "t", Listen: "127.0.0.1:8815", Token: "secret\n"},
		"go together":                {Name: "t", Listen: "127.0.0.1:8815", CertFile: "cert.pem"},
	} {
		_, err := config.check()
		check.Error(t, err, want)
	}
}

func TestATokenOpensOnlyItsOwnTable(t *testing.T) {
	s := &server{tables: map[tableKey]table{}}
	handler := func(grpc.ServerStream, *flight.FlightData) error { return nil }
	s.set(Config{Name: "Orders", Token: "one"}, Put, handler)
	s.set(Config{Name: "clicks", Token: "two"}, Put, handler)
	s.set(Config{Name: "stopped", Token: "one"}, Put, nil)
	for _, c := range []struct {
		header    string
		direction Direction
		table     string
		want      codes.Code
	}{
		{"Bearer one", Put, "ORDERS", codes.OK},
		{"bearer two", Put, "clicks", codes.OK},
		{"Bearer one", Put, "clicks", codes.Unauthenticated},
		{"Bearer one", Put, "missing", codes.Unauthenticated},
		{"Basic one", Put, "orders", codes.Unauthenticated},
		{"Bearer one", Put, "stopped", codes.Unavailable},
		{"Bearer one", Get, "orders", codes.NotFound},
	} {
		ctx := metadata.NewIncomingContext(t.Context(), metadata.Pairs("authorization", c.header))
		if _, err := s.route(ctx, c.direction, c.table); status.Code(err) != c.want {
			t.Errorf("%s of %s with %q: got %v, want %s", c.direction, c.table, c.header, err, c.want)
		}
	}
	if _, ok := s.set(Config{Name: "orders"}, Put, handler); ok {
		t.Error("a running table was replaced")
	}
}

func TestTheCodecReadsAMessageThatArrivesInPieces(t *testing.T) {
	want := &flight.FlightData{DataHeader: []byte("header"), AppMetadata: []byte("{}"), DataBody: []byte("the body")}
	wire, err := proto.Marshal(want)
	check.OK(t, err)
	c := codec{encoding.GetCodecV2(grpcproto.Name)}
	for at := 1; at < len(wire); at++ {
		pieces := mem.BufferSlice{mem.SliceBuffer(wire[:at]), mem.SliceBuffer(wire[at:])}
		if _, _, found := cutBody(pieces); !found {
			t.Errorf("divided at %d, the body was not found", at)
		}
		got := new(flight.FlightData)
		if err := c.Unmarshal(pieces, got); err != nil || !proto.Equal(got, want) {
			t.Errorf("divided at %d: got %v, %v", at, got, err)
		}
	}
	if c.Unmarshal(mem.BufferSlice{mem.SliceBuffer(wire[:len(wire)-1])}, new(flight.FlightData)) == nil {
		t.Error("a truncated message was accepted")
	}
}
