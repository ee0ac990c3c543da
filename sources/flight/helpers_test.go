package flight_test

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	arrowflight "github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/io/objstore/storetest"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/sinks"
	flightsink "github.com/arrowstream/arrowstream/sinks/flight"
	"github.com/arrowstream/arrowstream/sinks/foreach"
	"github.com/arrowstream/arrowstream/sinks/parquet"
	"github.com/arrowstream/arrowstream/sources"
	"github.com/arrowstream/arrowstream/sources/files"
	"github.com/arrowstream/arrowstream/sources/flight"
	"github.com/arrowstream/arrowstream/stores"
)

func wantStatus(t *testing.T, err error, code codes.Code, part string) {
	t.Helper()
	check.Error(t, err, part)
	if status.Code(err) != code {
		t.Errorf("got %v, want the code %v", err, code)
	}
}

func freeAddress(t testing.TB) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check.OK(t, err)
	check.OK(t, listener.Close())
	return listener.Addr().String()
}

// A project is a folder with a checkpoint and an output, and an address.
type project struct {
	*testing.T
	folder, address string
	// remote, if set, holds the checkpoint instead.
	remote objstore.Store
	// hook, if set, comes before each call of the checkpoint's store.
	hook storetest.Hook
	// results takes the rows of a bare SELECT.
	results sinks.Sink
	trigger arrowstream.Trigger
	log     lockedBuffer
}

type lockedBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *lockedBuffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(data)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func newProject(t *testing.T) *project {
	return &project{T: t, folder: t.TempDir(), address: freeAddress(t)}
}

// copyEvents takes more options for its source.
func copyEvents(options string) string {
	return `SET spark.sql.streaming.minBatchesToRetain = 2;
		CREATE TABLE events (id BIGINT) USING flight OPTIONS (listen '${address}'` + options + `);
		CREATE TABLE copy USING parquet OPTIONS (path '${out}');
		INSERT INTO copy SELECT * FROM STREAM(events)`
}

func (p *project) checkpoint() objstore.Store {
	return cmp.Or(p.remote, objstore.Local(filepath.Join(p.folder, "checkpoint")))
}

func (p *project) session() *arrowstream.Session {
	store := p.checkpoint()
	if p.hook != nil {
		store = storetest.Hooked(store, p.hook)
	}
	driver := objstore.NewDriver(func(context.Context, string, string) (objstore.Folders, error) {
		return func(string) objstore.Store { return store }, nil
	}, "test")
	session := arrowstream.NewSession(arrowstream.Options{
		Sources: []sources.Connector{flight.Connector()}, Sinks: []sinks.Connector{flightsink.Connector(), parquet.Connector()},
		Stores: []stores.Driver{driver}, Logger: slog.New(slog.NewTextHandler(&p.log, nil)), Workers: 2,
	})
	check.OK(p, errors.Join(session.Set("address", p.address), session.Set("out", filepath.Join(p.folder, "out"))))
	return session
}

func (p *project) tryStart(script string) (*arrowstream.Query, error) {
	writers, err := p.session().Script("", script, p.results)
	if err != nil {
		return nil, err
	}
	query, err := writers[0].Checkpoint("test://store/checkpoint").Trigger(p.trigger).Start(p.Context())
	if err == nil {
		p.Cleanup(func() { _ = query.Await(context.Background()) })
	}
	return query, err
}

func (p *project) start(script string) *arrowstream.Query {
	p.Helper()
	query, err := p.tryStart(script)
	check.OK(p, err)
	return query
}

func (p *project) finish(query *arrowstream.Query) {
	p.Helper()
	check.OK(p, query.ProcessAllAvailable(p.Context()))
	check.OK(p, query.Stop(p.Context()))
}

// output returns the ids in the Parquet output, in order.
func (p *project) output() (ids []int64) {
	p.Helper()
	rows := p.session().Read(files.Source{Format: files.Parquet, Path: filepath.Join(p.folder, "out"), Schema: "id BIGINT"})
	check.OK(p, rows.Write(p.Context(), foreach.Batch(func(_ context.Context, _ int64, rows arrow.RecordBatch) error {
		ids = append(ids, column.Values[int64](rows.Column(0))...)
		return nil
	})))
	slices.Sort(ids)
	return ids
}

// wantIDs fails unless the output is each number below n, once.
func (p *project) wantIDs(n int64) {
	p.Helper()
	if got := p.output(); !slices.Equal(got, span(0, n)) {
		p.Errorf("the output has %d ids, and is not 0 to %d: %.300s", len(got), n-1, fmt.Sprint(got))
	}
}

func span(from, to int64) (ids []int64) {
	for id := from; id < to; id++ {
		ids = append(ids, id)
	}
	return ids
}

var idSchema = arrow.NewSchema([]arrow.Field{{Name: "id", Type: arrow.PrimitiveTypes.Int64}}, nil)

func idRows(ids ...int64) arrow.RecordBatch {
	values, col := column.NewFixed[int64](column.Heap(), arrow.PrimitiveTypes.Int64, len(ids), nil)
	copy(values, ids)
	return column.Record(column.Heap(), idSchema, column.Batch{Rows: len(ids)}.With(col))
}

// dial returns a client without TLS, unless the options have that.
func (p *project) dial(options ...grpc.DialOption) arrowflight.Client {
	options = append([]grpc.DialOption{grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy()}, options...)
	client, err := arrowflight.NewClientWithMiddleware(p.address, nil, nil, options...)
	check.OK(p, err)
	p.Cleanup(func() { _ = client.Close() })
	return client
}

// A producer is one DoPut call.
type producer struct {
	stream arrowflight.FlightService_DoPutClient
	writer *arrowflight.Writer
	// err is why the call could not be made.
	err error
}

func newProducer(ctx context.Context, client arrowflight.Client, table string) *producer {
	stream, err := client.DoPut(ctx)
	if err != nil {
		return &producer{err: err}
	}
	writer := arrowflight.NewRecordWriter(stream, ipc.WithSchema(idSchema))
	writer.SetFlightDescriptor(&arrowflight.FlightDescriptor{Type: arrowflight.DescriptorPATH, Path: []string{table}})
	return &producer{stream: stream, writer: writer}
}

func (p *project) producer() *producer { return newProducer(p.Context(), p.dial(), "events") }

func numbered(name string, sequence int64) string {
	return fmt.Sprintf(`{"producer": %q, "sequence": %d}`, name, sequence)
}

// send leaves any error to ack, which gets the server's explanation of it.
func (p *producer) send(metadata string, ids ...int64) {
	if p.err == nil {
		_ = p.writer.WriteWithAppMetadata(idRows(ids...), []byte(metadata))
	}
}

func (p *producer) ack() (sequence int64, err error) {
	if p.err != nil {
		return 0, p.err
	}
	result, err := p.stream.Recv()
	if err == nil {
		_, err = fmt.Sscanf(string(result.AppMetadata), `{"sequence":%d}`, &sequence)
	}
	return sequence, err
}

func (p *producer) put(metadata string, ids ...int64) error {
	p.send(metadata, ids...)
	_, err := p.ack()
	return err
}

// rest ends the call, and returns the acknowledgements that were still to come.
func (p *producer) rest() (sequences []int64, err error) {
	for _ = p.stream.CloseSend(); ; {
		sequence, err := p.ack()
		if errors.Is(err, io.EOF) {
			return sequences, nil
		} else if err != nil {
			return sequences, err
		}
		sequences = append(sequences, sequence)
	}
}

// produce sends batch n with the ids from 10 n, a few ahead of the acknowledgements, and resends
// after any outage. It asks more before each new batch, and returns the number of ids.
func (p *project) produce(more func(acknowledged int64) bool) int64 {
	var acknowledged, made int64
	for {
		client := p.dial()
		call := newProducer(p.Context(), client, "events")
		var err error
		for sent := acknowledged; err == nil; {
			for ; sent < acknowledged+8 && (sent < made || more(acknowledged)); sent++ {
				call.send(numbered("steady", sent), span(10*sent, 10*sent+10)...)
			}
			made = max(made, sent)
			if acknowledged == made {
				return 10 * made
			}
			var sequence int64
			if sequence, err = call.ack(); err == nil {
				acknowledged = sequence + 1
			}
		}
		if status.Code(err) != codes.Unavailable {
			p.Error(err)
			return 10 * made
		}
		_ = client.Close()
		time.Sleep(10 * time.Millisecond)
	}
}
