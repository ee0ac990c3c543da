package flightserver

import (
	"context"
	"crypto/subtle"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/flight/gen/flight"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"

	"github.com/arrowstream/arrowstream/internal/base/fault"
)

var errUnauthenticated = status.Error(codes.Unauthenticated,
	`the call needs the header "authorization: Bearer TOKEN", with the table's token`)

// admit refuses a caller that has access to no table, before any memory is spent on its messages.
func (s *server) admit(ctx context.Context, _ *tap.Info) (context.Context, error) {
	for _, direction := range []Direction{Put, Get} {
		if tables, _ := s.visible(ctx, direction); len(tables) > 0 {
			return ctx, nil
		}
	}
	return ctx, errUnauthenticated
}

func (s *server) DoPut(stream flight.FlightService_DoPutServer) error {
	first, err := stream.Recv()
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	path := first.GetFlightDescriptor().GetPath()
	if len(path) != 1 {
		return status.Error(codes.InvalidArgument, "the stream's descriptor must be a path of one part: the table's name")
	}
	handler, err := s.route(stream.Context(), Put, path[0])
	if err != nil {
		return err
	}
	return handler(stream, first)
}

func (s *server) DoGet(ticket *flight.Ticket, stream flight.FlightService_DoGetServer) error {
	handler, err := s.route(stream.Context(), Get, string(ticket.GetTicket()))
	if err != nil {
		return err
	}
	return handler(stream, nil)
}

// visible returns the tables that a call has access to, by name, and whether there are others that it cannot access.
func (s *server) visible(ctx context.Context, direction Direction) (tables map[string]Handler, hidden bool) {
	var token string
	if headers := metadata.ValueFromIncomingContext(ctx, "authorization"); len(headers) > 0 {
		if scheme, rest, _ := strings.Cut(headers[0], " "); strings.EqualFold(scheme, "Bearer") {
			token = strings.TrimSpace(rest)
		}
	}
	// Comparing digests takes the same time for any token, so timing does not reveal even its length.
	given, tables := digest(token), map[string]Handler{}
	s.mu.Lock()
	defer s.mu.Unlock()
	for key, t := range s.tables {
		switch {
		case key.direction != direction:
		case t.token == nil || subtle.ConstantTimeCompare(t.token, given) == 1:
			tables[key.name] = t.handler
		default:
			hidden = true
		}
	}
	return tables, hidden
}

// route finds a table's handler. Its error does not reveal whether a table that the caller cannot access exists.
func (s *server) route(ctx context.Context, direction Direction, name string) (Handler, error) {
	tables, hidden := s.visible(ctx, direction)
	handler, found := tables[strings.ToLower(name)]
	switch {
	case handler != nil:
		return handler, nil
	case found:
		return nil, status.Errorf(codes.Unavailable, "the query of table %q is not running: try again", name)
	case hidden:
		return nil, errUnauthenticated
	}
	suggestion := fault.Suggest(name, slices.Sorted(maps.Keys(tables)))
	return nil, status.Errorf(codes.NotFound, "no table %.200q takes %s here: %s", name, direction, suggestion)
}
