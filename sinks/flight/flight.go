// Package flight is a sink that serves a query's output to Arrow Flight clients, by DoGet.
//
// A subscriber receives each micro-batch that begins after its call, as the batch is computed. Nothing is
// kept for absent subscribers, and one that falls behind is dropped. docs/flight.md has the protocol.
package flight

import (
	"cmp"
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/options"
	"github.com/arrowstream/arrowstream/internal/io/arrowipc"
	"github.com/arrowstream/arrowstream/internal/io/flightserver"
	"github.com/arrowstream/arrowstream/sinks"
)

// A Sink is a table that clients subscribe to while its query runs. The Flight tables of one session may share an address.
type Sink struct {
	// Name is the ticket that subscribers give, in any letter case. In SQL it is the table's by default.
	Name string `option:"name" default:"table"`
	// Listen is the address, such as "127.0.0.1:8815".
	Listen string `option:"listen"`
	// Token, if set, is the bearer token that subscribers must give.
	Token string `option:"token"`
	// AllowUnauthenticated permits listening without a token on an address other than loopback.
	AllowUnauthenticated bool `option:"allowUnauthenticated"`
	// TLSCertFile and TLSKeyFile are PEM files. Without them, nothing is encrypted.
	TLSCertFile string `option:"tlsCertFile"`
	TLSKeyFile  string `option:"tlsKeyFile"`
	// MaxBacklogBytes is how far a subscriber may fall behind before it is dropped. Zero means 256 MiB.
	MaxBacklogBytes int64 `option:"maxBacklogBytes" unit:"bytes"`
}

// Connector lets SQL write USING flight.
func Connector() sinks.Connector {
	return sinks.Connector{Name: "flight", New: func() sinks.Sink { return &Sink{} }}
}

func (s Sink) config() flightserver.Config {
	return flightserver.Config{
		Name:                 s.Name,
		Listen:               s.Listen,
		Token:                s.Token,
		AllowUnauthenticated: s.AllowUnauthenticated,
		CertFile:             s.TLSCertFile,
		KeyFile:              s.TLSKeyFile,
	}
}

// Describe checks the options.
func (s Sink) Describe(ctx context.Context, _ *arrow.Schema) (sinks.Description, error) {
	if s.MaxBacklogBytes < 0 {
		return sinks.Description{}, options.Blame("maxBacklogBytes",
			fault.Invalid(fault.Position{}, "", "maxBacklogBytes cannot be %d", s.MaxBacklogBytes).WithHint("give more than zero"))
	}
	return sinks.Description{Name: s.config().Title()}, flightserver.Announce(ctx, s.config(), flightserver.Get)
}

// Open starts to listen.
func (s Sink) Open(ctx context.Context, request sinks.Request) (_ sinks.Writer, err error) {
	if !request.Streaming {
		return nil, fault.Invalid(fault.Position{}, "",
			"a query that reads no stream would end before anyone could subscribe to %s", s.config().Title()).
			WithHint("read a table with STREAM(...), or use another sink")
	}
	w := &writer{
		request: request, title: s.config().Title(), backlog: cmp.Or(s.MaxBacklogBytes, 256<<20),
		schema: arrowipc.EncodeSchema(request.Schema), subscribers: map[*subscriber]struct{}{},
	}
	if w.stop, err = flightserver.Serve(ctx, s.config(), flightserver.Get, w.serve); err != nil {
		return nil, err
	}
	return w, nil
}
