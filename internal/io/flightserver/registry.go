package flightserver

import (
	"context"
	"crypto/sha256"
	"errors"
	"net"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/apache/arrow-go/v18/arrow/flight/gen/flight"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/keepalive"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/options"
	"github.com/arrowstream/arrowstream/internal/base/shared"
)

const (
	// MaxMessageBytes bounds what a client sends in one message.
	MaxMessageBytes = 64 << 20
	// maxCalls bounds the concurrent calls on one connection.
	maxCalls = 256
	// shutdownGrace is how long a closing listener waits for clients to receive their last messages.
	shutdownGrace = 2 * time.Second
)

// A Direction is the call that a table serves.
type Direction string

// A source serves Put, and a sink Get.
const (
	Put Direction = "DoPut"
	Get Direction = "DoGet"
)

// A Handler serves one call. First is the message of a DoPut that named the table, and nil for a DoGet.
type Handler func(stream grpc.ServerStream, first *flight.FlightData) error

// A registry has a session's servers by address.
type registry struct{ servers sync.Map }

// A server serves the tables at one address.
type server struct {
	flight.UnimplementedFlightServiceServer
	address string

	// lifecycle is held while the listener opens or closes. It is separate from mu, so that calls are not blocked meanwhile.
	lifecycle sync.Mutex
	listener  *grpc.Server
	serving   sync.WaitGroup
	tlsFiles  [2]string
	running   int

	mu     sync.Mutex
	tables map[tableKey]table
}

type tableKey struct {
	direction Direction
	name      string
}

type table struct {
	// token is a digest, or nil if the table needs none.
	token []byte
	// handler is nil while the table's query is not running.
	handler Handler
}

func find(ctx context.Context, c Config) (*server, error) {
	address, err := c.check()
	if err != nil {
		return nil, err
	}
	s, _ := shared.Of[registry](ctx).servers.LoadOrStore(address, &server{address: address, tables: map[tableKey]table{}})
	return s.(*server), nil
}

func digest(token string) []byte {
	sum := sha256.Sum256([]byte(token))
	return sum[:]
}

// set registers a table, unless a table of that name is already running.
func (s *server) set(c Config, direction Direction, handler Handler) (key tableKey, ok bool) {
	key, t := tableKey{direction, strings.ToLower(c.Name)}, table{handler: handler}
	if c.Token != "" {
		t.token = digest(c.Token)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	ok = s.tables[key].handler == nil
	if ok {
		s.tables[key] = t
	}
	return key, ok
}

// Announce validates a configuration and registers its table, without listening. If another table opens the address
// first, a client of this one is then told to try again, rather than that the table does not exist.
func Announce(ctx context.Context, c Config, direction Direction) error {
	s, err := find(ctx, c)
	if err == nil {
		s.set(c, direction, nil)
	}
	return err
}

// Serve routes a table's calls to a handler until stop is called. The caller must end the calls in progress before it calls stop.
func Serve(ctx context.Context, c Config, direction Direction, handler Handler) (stop func(), err error) {
	s, err := find(ctx, c)
	if err != nil {
		return nil, err
	}
	s.lifecycle.Lock()
	defer s.lifecycle.Unlock()
	if s.running > 0 && s.tlsFiles != [2]string{c.CertFile, c.KeyFile} {
		return nil, invalid("listen", "give them the same tlsCertFile and tlsKeyFile, or an address each",
			"the tables at %s differ in their TLS options", c.Listen)
	}
	key, ok := s.set(c, direction, handler)
	if !ok {
		return nil, options.Blame("listen", fault.Invalid(fault.Position{}, "",
			"%q at %s is %w: a running query already serves its %s", c.Name, c.Listen, fault.ErrInUse, direction).
			Transient(true).WithHint("give one of them another name or address"))
	}
	if s.running == 0 {
		if err := s.listen(ctx, c); err != nil {
			s.pause(key)
			return nil, err
		}
	}
	s.running++
	return func() { s.stop(key) }, nil
}

func (s *server) pause(key tableKey) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tables[key] = table{token: s.tables[key].token}
}

func (s *server) listen(ctx context.Context, c Config) error {
	settings := []grpc.ServerOption{
		grpc.MaxRecvMsgSize(MaxMessageBytes), grpc.MaxConcurrentStreams(maxCalls),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: time.Minute}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}),
		grpc.ConnectionTimeout(10 * time.Second), grpc.InTapHandle(s.admit), grpc.ForceServerCodecV2(codec{encoding.GetCodecV2(proto.Name)}),
	}
	if c.CertFile != "" {
		config, err := c.loadTLS()
		if err != nil {
			return err
		}
		settings = append(settings, grpc.Creds(credentials.NewTLS(config)))
	}
	socket, err := new(net.ListenConfig).Listen(ctx, "tcp", s.address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return options.Blame("listen", fault.Failed("", "the address %s is %w", s.address, fault.ErrInUse).
			Transient(true).WithHint("give another, or stop whatever else listens there"))
	} else if err != nil {
		return options.Blame("listen", fault.Failed("", "%w", err).
			WithHint("give an address of this machine that is free, and a port that you may use"))
	}
	s.listener, s.tlsFiles = grpc.NewServer(settings...), [2]string{c.CertFile, c.KeyFile}
	flight.RegisterFlightServiceServer(s.listener, s)
	s.serving.Go(func() { _ = s.listener.Serve(socket) }) // Serve retries transient errors, and returns when it is stopped
	return nil
}

func (s *server) stop(key tableKey) {
	s.lifecycle.Lock()
	defer s.lifecycle.Unlock()
	s.pause(key)
	s.running--
	if s.running == 0 {
		defer time.AfterFunc(shutdownGrace, s.listener.Stop).Stop()
		s.listener.GracefulStop()
		s.serving.Wait() // or the port might not be free yet
	}
}
