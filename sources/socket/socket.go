// Package socket is Spark's socket source: the lines of text that a TCP server sends.
//
// A line is stored in the query's checkpoint as soon as it arrives, and from then on is read
// exactly once. The server gets no acknowledgement, so a crash loses the lines that are in flight.
package socket

import (
	"context"
	"net"
	"strconv"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/options"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/sources"
	"github.com/arrowstream/arrowstream/sources/internal/inbox"
)

// A Source has the column value, which is a line without its terminator.
type Source struct {
	// Host and Port are the server's.
	Host string `option:"host"`
	Port int    `option:"port"`
	// IncludeTimestamp adds the column timestamp, which is when the line arrived.
	IncludeTimestamp bool `option:"includeTimestamp"`
	// FailOnDataLoss stops the query if the checkpoint has lost lines that it has yet to read. Nil means true.
	FailOnDataLoss *bool `option:"failOnDataLoss"`
}

// Connector lets SQL say USING socket.
func Connector() sources.Connector {
	return sources.Connector{Name: "socket", New: func(string) sources.Source { return &Source{} }}
}

func (s Source) address() string { return net.JoinHostPort(s.Host, strconv.Itoa(s.Port)) }
func (s Source) title() string   { return "socket[" + s.address() + "]" }

// Describe checks the options.
func (s Source) Describe(context.Context) (sources.Description, error) {
	if s.Host == "" || s.Port < 1 || s.Port > 65535 {
		return sources.Description{}, options.Blame("port",
			fault.Invalid(fault.Position{}, "", "a socket table needs a host, and a port from 1 to 65535").
				WithHint("add OPTIONS (host 'localhost', port 9999)"))
	}
	fields := []types.Field{{Name: "value", Type: types.String}}
	if s.IncludeTimestamp {
		fields = append(fields, types.Field{Name: "timestamp", Type: types.Timestamp})
	}
	return sources.Description{Name: s.title(), Schema: types.Struct(fields...).Schema(), Pushed: true}, nil
}

// Open connects to the server. A bounded stream only reads what earlier runs have stored.
func (s Source) Open(ctx context.Context, request sources.Request) (sources.Reader, error) {
	skipLost := s.FailOnDataLoss != nil && !*s.FailOnDataLoss
	return inbox.Open(ctx, request, inbox.Options{Name: s.title(), Backlog: inbox.DefaultBacklog, SkipLost: skipLost}, feed(s))
}
