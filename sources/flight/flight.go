// Package flight is a source that takes rows from Arrow Flight clients, by DoPut.
//
// A batch is acknowledged once it is durable in the query's checkpoint. If a producer numbers its batches and
// resends those that were not acknowledged, each row is read exactly once. docs/flight.md has the protocol.
package flight

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/apache/arrow-go/v18/arrow/flight/gen/flight"
	"google.golang.org/grpc"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/options"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/arrowipc"
	"github.com/arrowstream/arrowstream/internal/io/flightserver"
	"github.com/arrowstream/arrowstream/sources"
	"github.com/arrowstream/arrowstream/sources/internal/inbox"
)

// A Source is a table that producers send to while its query runs. The Flight tables of one session may share an address.
type Source struct {
	// Name is the path of the descriptor that producers give, in any letter case. In SQL it is the table's by default.
	Name string `option:"name" default:"table"`
	// Schema is the columns, as in "user STRING, ts TIMESTAMP".
	Schema string
	// Listen is the address, such as "127.0.0.1:8815".
	Listen string `option:"listen"`
	// Token, if set, is the bearer token that producers must give.
	Token string `option:"token"`
	// AllowUnauthenticated permits listening without a token on an address other than loopback.
	AllowUnauthenticated bool `option:"allowUnauthenticated"`
	// TLSCertFile and TLSKeyFile are PEM files. Without them, nothing is encrypted.
	TLSCertFile string `option:"tlsCertFile"`
	TLSKeyFile  string `option:"tlsKeyFile"`

	// AllowMissingColumns reads a column that a producer leaves out as NULL, and
	// IgnoreUnknownColumns drops a column that the table lacks. By default both are errors.
	AllowMissingColumns  bool `option:"allowMissingColumns"`
	IgnoreUnknownColumns bool `option:"ignoreUnknownColumns"`
	// MaxBacklogBytes limits the uncommitted data that is held in memory. Beyond it,
	// producers are made to wait. Zero means 256 MiB.
	MaxBacklogBytes int64 `option:"maxBacklogBytes" unit:"bytes"`
	// MaxProducers is how many producers' sequence numbers are remembered. Each write stores them all. Zero means 1000.
	MaxProducers int `option:"maxProducers"`
	// FailOnDataLoss stops the query if the checkpoint has lost rows that it has yet to read. Nil means true.
	FailOnDataLoss *bool `option:"failOnDataLoss"`
}

// Connector lets SQL read USING flight.
func Connector() sources.Connector {
	return sources.Connector{Name: "flight", New: func(schema string) sources.Source { return &Source{Schema: schema} }}
}

func (s Source) config() flightserver.Config {
	return flightserver.Config{
		Name:                 s.Name,
		Listen:               s.Listen,
		Token:                s.Token,
		AllowUnauthenticated: s.AllowUnauthenticated,
		CertFile:             s.TLSCertFile,
		KeyFile:              s.TLSKeyFile,
	}
}

func (s Source) row() (*types.Type, error) {
	if s.Schema == "" {
		return nil, fault.Invalid(fault.Position{}, "", "a flight table that is read needs its columns declared").
			WithHint("list them after its name, as in CREATE TABLE events (id BIGINT, ts TIMESTAMP)")
	}
	row, err := types.ParseSchema(s.Schema)
	if err != nil {
		return nil, err
	}
	if err := arrowipc.Check(row); err != nil {
		return nil, fault.Invalid(fault.Position{}, "", "a flight table cannot have these columns: %w", err).
			WithHint("declare fewer or flatter ones, each with a name of its own")
	}
	return row, nil
}

func notNegative(option string, value int64) error {
	if value >= 0 {
		return nil
	}
	return options.Blame(option, fault.Invalid(fault.Position{}, "", "%s cannot be %d", option, value).WithHint("give more than zero"))
}

// Describe checks the options and the columns.
func (s Source) Describe(ctx context.Context) (sources.Description, error) {
	row, err := s.row()
	err = cmp.Or(err, notNegative("maxBacklogBytes", s.MaxBacklogBytes), notNegative("maxProducers", int64(s.MaxProducers)))
	if err != nil {
		return sources.Description{}, err
	}
	description := sources.Description{Name: s.config().Title(), Schema: row.Schema(), Pushed: true}
	return description, flightserver.Announce(ctx, s.config(), flightserver.Put)
}

// Open starts to listen. With a trigger that ends, it only reads what earlier runs have stored.
func (s Source) Open(ctx context.Context, request sources.Request) (sources.Reader, error) {
	title := s.config().Title()
	if request.Transient {
		request.Warn(errors.New("the query has no checkpoint, so the rows that " + title + " acknowledges are only in memory"))
	}
	return inbox.Open(ctx, request, inbox.Options{
		Name: title, Backlog: cmp.Or(s.MaxBacklogBytes, inbox.DefaultBacklog), Producers: cmp.Or(s.MaxProducers, 1000),
		SkipLost: s.FailOnDataLoss != nil && !*s.FailOnDataLoss,
	}, feed(s))
}

func isUTC(zone *time.Location) bool {
	now := time.Now().In(zone)
	_, offset := now.Zone()
	since, until := now.ZoneBounds()
	return offset == 0 && since.IsZero() && until.IsZero()
}

// feed is the inbox.Feed of a Source. It serves DoPut calls.
type feed Source

func (f feed) Start(ctx context.Context, in *inbox.Inbox, request sources.Request) (stop func(), err error) {
	row, err := Source(f).row()
	if err != nil {
		return nil, err
	}
	accepted := arrowipc.Options{
		Row: row, MaxBytes: flightserver.MaxMessageBytes, AllowMissing: f.AllowMissingColumns, IgnoreUnknown: f.IgnoreUnknownColumns,
		NaiveIsUTC: isUTC(request.TimeZone),
	}
	stopped := make(chan struct{})
	handle := func(stream grpc.ServerStream, first *flight.FlightData) error {
		return newPut(stream, in, arrowipc.NewDecoder(accepted)).serve(first, stopped)
	}
	stopServing, err := flightserver.Serve(ctx, Source(f).config(), flightserver.Put, handle)
	return func() {
		close(stopped)
		stopServing()
	}, err
}
