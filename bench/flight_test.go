package main

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow/flight/gen/flight"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/io/arrowipc"
	"github.com/arrowstream/arrowstream/progress"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/parquet"
	"github.com/arrowstream/arrowstream/sources/files"
	flightsource "github.com/arrowstream/arrowstream/sources/flight"
)

const (
	flightBatches   = 1024
	flightBatchRows = 8192
	// flightWindow is how many batches the producer may have unacknowledged.
	flightWindow = 32
)

// Each iteration sends the same ad events twice: to a minimal server that only appends and syncs them, and to the yahoo
// workload, which is timed until it has published its last micro-batch. The producer runs in the same process.
func BenchmarkFlight(b *testing.B) {
	data := b.TempDir()
	check(b, generate(b.Context(), data, []table{{"campaigns", "json", adCount, 1, campaigns()}}))
	messages := adEventMessages(b)
	var bare, yahoo time.Duration
	for b.Loop() {
		bare += timeInFolder(b, func(folder string) time.Duration { return timeBareServer(b, folder, messages) })
		yahoo += timeInFolder(b, func(folder string) time.Duration { return timeYahoo(b, data, folder, messages) })
	}
	rows := float64(b.N * flightBatches * flightBatchRows)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(rows/bare.Seconds(), "bare-rows/s")
	b.ReportMetric(rows/yahoo.Seconds(), "yahoo-rows/s")
	b.ReportMetric(100*bare.Seconds()/yahoo.Seconds(), "%-of-bare")
}

// timeInFolder removes each run's files, so that no run competes with the others' for the page cache.
func timeInFolder(b *testing.B, run func(folder string) time.Duration) time.Duration {
	folder := b.TempDir()
	took := run(folder)
	check(b, os.RemoveAll(folder))
	return took
}

// adEventMessages returns a whole DoPut stream, encoded beforehand so that the producer costs little.
func adEventMessages(b *testing.B) []*flight.FlightData {
	events := table{fields: dataset{seed: 1}.adEvents()}
	row, err := events.rowType()
	check(b, err)
	schema, arena := row.Schema(), column.NewArena(new(column.Pool))
	messages := []*flight.FlightData{{
		FlightDescriptor: &flight.FlightDescriptor{Type: flight.FlightDescriptor_PATH, Path: []string{"ad_events"}},
		DataHeader:       arrowipc.EncodeSchema(schema),
	}}
	for sequence := range int64(flightBatches) {
		batch := column.Batch{Rows: flightBatchRows}
		for i, f := range events.fields {
			batch.Columns = append(batch.Columns, f.values(arena, schema.Field(i).Type, sequence*flightBatchRows, batch.Rows))
		}
		message := &flight.FlightData{AppMetadata: fmt.Appendf(nil, `{"producer":"bench","sequence":%d}`, sequence)}
		message.DataHeader, message.DataBody, err = arrowipc.Encode(column.Record(arena, schema, batch))
		check(b, err)
		arena.Reset()
		messages = append(messages, message)
	}
	return messages
}

// produce returns once every batch is acknowledged.
func produce(b *testing.B, address string, messages []*flight.FlightData) {
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	check(b, err)
	defer func() { check(b, conn.Close()) }()
	stream, err := flight.NewFlightServiceClient(conn).DoPut(b.Context())
	check(b, err)
	for i := range len(messages) + flightWindow {
		if i > flightWindow {
			_, err := stream.Recv()
			check(b, err)
		}
		if i < len(messages) {
			check(b, stream.Send(messages[i]))
		}
	}
}

func listenOnLoopback(b *testing.B) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(b, err)
	return listener
}

func timeYahoo(b *testing.B, data, folder string, messages []*flight.FlightData) time.Duration {
	reserved := listenOnLoopback(b)
	check(b, reserved.Close())
	workloads, err := findWorkloads([]string{"yahoo"})
	check(b, err)
	fileSource := regexp.MustCompile(`parquet OPTIONS \(path 'ad_events'.*\)`)
	script := fileSource.ReplaceAllString(workloads[0].script, fmt.Sprintf("flight OPTIONS (listen '%s')", reserved.Addr()))
	script = strings.NewReplacer(
		"'campaigns'", "'"+filepath.Join(data, "campaigns")+"'",
		"'result'", "'"+filepath.Join(folder, "result")+"'",
	).Replace(script)
	session := arrowstream.NewSession(arrowstream.Options{
		Sources: append(files.Connectors(), flightsource.Connector()), Sinks: []sinks.Connector{parquet.Connector()},
	})
	writers, err := session.Script("", script, nil)
	check(b, err)
	var read, written int64
	query, err := writers[0].Checkpoint(filepath.Join(folder, "checkpoint")).OnProgress(func(report progress.Report) {
		read, written = read+report.NumInputRows, written+report.Sink.NumOutputRows
	}).Start(b.Context())
	check(b, err)
	began := time.Now()
	produce(b, reserved.Addr().String(), messages)
	check(b, query.ProcessAllAvailable(b.Context()))
	took := time.Since(began)
	check(b, query.Stop(b.Context()))
	if read != flightBatches*flightBatchRows || written == 0 {
		b.Fatalf("the query read %d rows and wrote %d", read, written)
	}
	return took
}

func timeBareServer(b *testing.B, folder string, messages []*flight.FlightData) time.Duration {
	file, err := os.Create(filepath.Join(folder, "log"))
	check(b, err)
	listener, server := listenOnLoopback(b), grpc.NewServer(grpc.WaitForHandlers(true))
	flight.RegisterFlightServiceServer(server, bareServer{file: file})
	go server.Serve(listener) //nolint:errcheck // the producer would fail
	began := time.Now()
	produce(b, listener.Addr().String(), messages)
	took := time.Since(began)
	server.Stop()
	check(b, file.Close())
	return took
}

// A bareServer receives while it writes, and shares a sync among all the batches that arrived in the meantime.
type bareServer struct {
	flight.UnimplementedFlightServiceServer
	file *os.File
}

func (s bareServer) DoPut(stream flight.FlightService_DoPutServer) error {
	if _, err := stream.Recv(); err != nil { // the schema
		return err
	}
	received := make(chan *flight.FlightData, flightWindow)
	go func() {
		defer close(received)
		for message, err := stream.Recv(); err == nil; message, err = stream.Recv() {
			received <- message
		}
	}()
	for first := range received {
		group := []*flight.FlightData{first}
		for range len(received) {
			group = append(group, <-received)
		}
		if err := s.store(group); err != nil {
			return err
		}
		for _, message := range group {
			if err := stream.Send(&flight.PutResult{AppMetadata: message.AppMetadata}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s bareServer) store(group []*flight.FlightData) error {
	for _, message := range group {
		for _, part := range [][]byte{message.DataHeader, message.DataBody} {
			if _, err := s.file.Write(part); err != nil {
				return err
			}
		}
	}
	return s.file.Sync()
}
