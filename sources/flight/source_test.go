package flight_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	arrowflight "github.com/apache/arrow-go/v18/arrow/flight"
	"google.golang.org/grpc/codes"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/checkpoint"
	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/io/arrowipc"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/sinks/foreach"
	"github.com/arrowstream/arrowstream/sources"
	"github.com/arrowstream/arrowstream/sources/flight"
	"github.com/arrowstream/arrowstream/streamtest"
)

// fed is a source whose first reader is sent a batch before each look for one.
type fed struct {
	flight.Source
	project *project
	opened  bool
}

func (f *fed) Open(ctx context.Context, request sources.Request) (sources.Reader, error) {
	reader, err := f.Source.Open(ctx, request)
	if err != nil || f.opened {
		return reader, err
	}
	f.opened = true
	return feeding{reader, f.project.producer()}, nil
}

type feeding struct {
	sources.Reader
	producer *producer
}

func (f feeding) Next(ctx context.Context, from sources.Offset) (sources.Offset, error) {
	for _, rows := range []int64{1, 30, 2} {
		f.producer.send("", span(100*from.Entries, 100*from.Entries+rows)...)
	}
	for range 3 {
		if _, err := f.producer.ack(); err != nil {
			return from, err
		}
	}
	return f.Reader.Next(ctx, from)
}

func TestTheSourceKeepsItsContract(t *testing.T) {
	p := newProject(t)
	source := flight.Source{Name: "events", Schema: "id BIGINT, note STRING", AllowMissingColumns: true, Listen: p.address}
	streamtest.CheckSource(t, &fed{Source: source, project: p})
}

// entries returns the files of the one journal, if there is one yet.
func (p *project) entries() (names []string) {
	folders, _ := p.checkpoint().List(p.Context(), "journals")
	for _, folder := range folders {
		files, err := p.checkpoint().List(p.Context(), "journals/"+folder.Name)
		check.OK(p, err)
		for _, file := range files {
			names = append(names, file.Name)
		}
	}
	return slices.DeleteFunc(names, objstore.IsUpload)
}

// trim has the query run enough batches, of one id each from the given one, to trim those before them.
func (p *project) trim(query *arrowstream.Query, from int64) (next int64) {
	call := p.producer()
	for _, id := range span(from, from+20) {
		check.OK(p, call.put("", id))
		check.OK(p, query.ProcessAllAvailable(p.Context()))
	}
	return from + 20
}

func TestAResendIsHarmlessAfterTrimmingAndRestarts(t *testing.T) { checkResends(t, newProject(t)) }

func checkResends(t *testing.T, p *project) {
	query, call := p.start(copyEvents("")), p.producer()
	for _, sequence := range []int64{0, 1, 0, 1, 2} {
		call.send(numbered("a", sequence), sequence)
	}
	call.send(numbered("a", 3))
	if acks, err := call.rest(); err != nil || !slices.Equal(acks, []int64{0, 1, 0, 1, 2, 3}) {
		t.Errorf("the acknowledgements are %v, %v", acks, err)
	}
	first := p.entries()[0]
	next := p.trim(query, 3)
	if left := p.entries(); slices.Contains(left, first) || len(left) > 10 {
		t.Errorf("the journal still has %q", left)
	}
	for range 2 {
		call = p.producer()
		check.OK(t, errors.Join(call.put(numbered("a", 0), 0), call.put(numbered("a", 4), next)))
		p.finish(query)
		query = p.start(copyEvents(""))
	}
	p.wantIDs(next + 1)
	if report, err := commitlog.Verify(t.Context(), p.checkpoint()); err != nil || len(report.Damage) > 0 {
		t.Errorf("verifying gave %+v, %v", report, err)
	}
}

func TestAGapIsRefusedAfterEarlierBatchesAreAcknowledged(t *testing.T) {
	p := newProject(t)
	query, call := p.start(copyEvents(", maxProducers 2")), p.producer()
	for _, sequence := range []int64{0, 1, 3, 2} {
		call.send(numbered("a", sequence), sequence)
	}
	acks, err := call.rest()
	wantStatus(t, err, codes.FailedPrecondition, "sent sequence number 3, but the next is 2")
	if !slices.Equal(acks, []int64{0, 1}) {
		t.Errorf("the acknowledgements are %v", acks)
	}
	call = p.producer()
	check.OK(t, errors.Join(call.put(numbered("b", 0), 2), call.put(numbered("a", 2), 3), call.put(numbered("c", 0), 4)))
	wantStatus(t, call.put(numbered("b", 1), -1), codes.FailedPrecondition, "the next is 0")
	p.finish(query)
	p.wantIDs(5)
	if !strings.Contains(p.log.String(), "has forgotten producer") {
		t.Errorf("the log is %q", p.log.String())
	}
}

func TestABadStreamHarmsNoOtherProducer(t *testing.T) {
	p := newProject(t)
	query, good := p.start(copyEvents("")), p.producer()
	schemaOf := func(name string, dt arrow.DataType) *arrowflight.FlightData {
		return &arrowflight.FlightData{DataHeader: arrowipc.EncodeSchema(arrow.NewSchema([]arrow.Field{{Name: name, Type: dt}}, nil))}
	}
	header, body, err := arrowipc.Encode(idRows(-1, -2))
	check.OK(t, err)
	type messages = []*arrowflight.FlightData
	schema := func() *arrowflight.FlightData { return schemaOf("id", arrow.PrimitiveTypes.Int64) }
	withMetadata := func(text string) messages {
		return messages{schema(), {DataHeader: header, DataBody: body, AppMetadata: []byte(text)}}
	}
	cases := []struct {
		table    string
		messages messages
		code     codes.Code
		want     string
	}{
		{"evnts", messages{schema()}, codes.NotFound, `did you mean "events"?`},
		{"a/b", messages{schema()}, codes.InvalidArgument, "a path of one part"},
		{"events", messages{schemaOf("id", arrow.BinaryTypes.String)}, codes.InvalidArgument, "cannot take Arrow's utf8"},
		{"events", messages{schemaOf("ids", arrow.PrimitiveTypes.Int64)}, codes.InvalidArgument, `no column "ids"`},
		{"events", messages{{DataHeader: []byte("not a flatbuffer")}}, codes.InvalidArgument, "not Arrow IPC"},
		{"events", messages{{DataHeader: header, DataBody: body}}, codes.InvalidArgument, "must start with its schema"},
		{"events", messages{schema(), {DataHeader: header, DataBody: body[:8]}}, codes.InvalidArgument, "do not fit"},
		{"events", messages{schema(), {AppMetadata: []byte("{}")}}, codes.InvalidArgument, "without a batch"},
		{"events", withMetadata(`{"producer": "a", "seq": 0}`), codes.InvalidArgument, "a producer and a sequence number"},
		{"events", withMetadata(numbered("a", -1)), codes.InvalidArgument, "a producer and a sequence number"},
		{"events", messages{schema(), {DataHeader: header, DataBody: make([]byte, 64<<20)}}, codes.ResourceExhausted, "larger than max"},
	}
	for i, c := range cases {
		bad := p.producer()
		c.messages[0].FlightDescriptor = &arrowflight.FlightDescriptor{Type: arrowflight.DescriptorPATH, Path: strings.Split(c.table, "/")}
		for _, message := range c.messages {
			_ = bad.stream.Send(message)
		}
		_, err := bad.ack()
		wantStatus(t, err, c.code, c.want)
		check.OK(t, good.put("", int64(i)))
	}
	p.finish(query)
	p.wantIDs(int64(len(cases)))
}

func TestAProducerNeedNotReadItsAcknowledgementsUntilItsEnd(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes many batches to fill gRPC's windows")
	}
	p := newProject(t)
	query, call := p.start(copyEvents("")), p.producer()
	const batches = 15_000
	for id := range int64(batches) {
		call.send("", id)
	}
	if acks, err := call.rest(); err != nil || !slices.Equal(acks, span(0, batches)) {
		t.Errorf("there are %d acknowledgements, and %v", len(acks), err)
	}
	p.finish(query)
	p.wantIDs(batches)
	if len(p.entries()) > batches/2 {
		t.Errorf("the batches took %d entries, so few can have shared one", len(p.entries()))
	}
}

func TestASlowQuerySlowsItsProducers(t *testing.T) {
	p, gate := newProject(t), make(chan struct{})
	var rows atomic.Int64
	p.results = foreach.Batch(func(_ context.Context, _ int64, batch arrow.RecordBatch) error {
		<-gate
		rows.Add(batch.NumRows())
		return nil
	})
	query := p.start(`CREATE TABLE events (id BIGINT) USING flight OPTIONS (listen '${address}', maxBacklogBytes '250k');
		SELECT * FROM STREAM(events)`)
	const batches, each, fit = 30, 8192, 4
	call := p.producer()
	var acknowledged atomic.Int64
	var work sync.WaitGroup
	work.Go(func() {
		for range batches {
			if err := call.put("", span(0, each)...); err != nil {
				t.Error(err)
			}
			acknowledged.Add(1)
		}
	})
	for acknowledged.Load() < fit && !t.Failed() {
		time.Sleep(time.Millisecond)
	}
	// However long this pause is, a sound source takes no more.
	time.Sleep(100 * time.Millisecond)
	if acknowledged.Load() != fit {
		t.Errorf("%d batches of 64 KiB were taken while the query stood still", acknowledged.Load())
	}
	close(gate)
	work.Wait()
	p.finish(query)
	if rows.Load() != batches*each {
		t.Errorf("the query had %d rows", rows.Load())
	}
	for _, report := range query.RecentProgress() {
		source := report.Sources[0]
		if bytes, _ := strconv.Atoi(source.Metrics["backlogBytes"]); bytes < 8*each || bytes > 300<<10 || source.LatestOffset == nil {
			t.Errorf("the report is %+v", source)
		}
	}
}

func TestABackupHoldsAcknowledgedRowsAndColumnsMayChange(t *testing.T) {
	p, elsewhere, gate := newProject(t), newProject(t), make(chan struct{})
	p.results = foreach.Batch(func(context.Context, int64, arrow.RecordBatch) error {
		<-gate
		return nil
	})
	query := p.start(`CREATE TABLE events (id INT) USING flight OPTIONS (listen '${address}'); SELECT * FROM STREAM(events)`)
	call := p.producer()
	check.OK(t, errors.Join(call.put("", 0), call.put("", 1), call.put("", 2)))
	_, err := commitlog.Backup(t.Context(), p.checkpoint(), elsewhere.checkpoint())
	close(gate)
	check.OK(t, errors.Join(err, query.Stop(t.Context())))
	_, err = call.ack()
	wantStatus(t, err, codes.Unavailable, "resend")

	elsewhere.trigger = arrowstream.AvailableNow()
	check.OK(t, elsewhere.start(strings.Replace(copyEvents(""), "id BIGINT", "note STRING, id BIGINT", 1)).Await(t.Context()))
	elsewhere.wantIDs(3)
}

func TestLostEntriesStopTheQueryUnlessThatIsAccepted(t *testing.T) {
	p := newProject(t)
	query := p.start(copyEvents(""))
	next := p.trim(query, 0)
	p.finish(query)
	_, err := commitlog.Rollback(t.Context(), p.checkpoint(), -1)
	check.OK(t, errors.Join(err, os.RemoveAll(filepath.Join(p.folder, "out"))))
	kept := int64(len(p.entries()))
	lost := fmt.Sprintf("no longer holds entries 0 to %d", next-kept-1)
	check.Error(t, p.start(copyEvents("")).Await(t.Context()), lost)
	p.finish(p.start(copyEvents(", failOnDataLoss false")))
	if got := p.output(); !slices.Equal(got, span(next-kept, next)) || !strings.Contains(p.log.String(), lost) {
		t.Errorf("the output is %v, and the log %q", got, p.log.String())
	}
}

func TestASupersededRunAcknowledgesNothing(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	older, toOlder := p.start(copyEvents("")), p.producer()
	check.OK(t, errors.Join(toOlder.put(numbered("a", 0), 0), older.ProcessAllAvailable(t.Context())))
	p.address = freeAddress(t)
	newer := p.start(copyEvents(""))
	wantStatus(t, toOlder.put(numbered("a", 1), 1), codes.Unavailable, "resend")
	if err := older.Await(t.Context()); !errors.Is(err, checkpoint.ErrFenced) {
		t.Errorf("the older run ended with %v", err)
	}
	// The entry that it left makes the newer run restart, and take it up.
	for p.producer().put(numbered("a", 1), 1) != nil {
		time.Sleep(50 * time.Millisecond)
	}
	check.OK(t, p.producer().put(numbered("a", 2), 2))
	p.finish(newer)
	p.wantIDs(3)
}

func TestANewerRunTakesThePortOfAnIdleOne(t *testing.T) {
	if testing.Short() {
		t.Skip("the older run takes a while to notice")
	}
	t.Parallel()
	p := newProject(t)
	older, newer := p.start(copyEvents("")), p.start(copyEvents(""))
	if err := older.Await(t.Context()); !errors.Is(err, checkpoint.ErrFenced) {
		t.Errorf("the older run ended with %v", err)
	}
	check.OK(t, newer.ProcessAllAvailable(t.Context()))
	check.OK(t, p.producer().put("", 0))
	p.finish(newer)
	p.wantIDs(1)
}

func TestAnOutageOfTheStoreLosesAndRepeatsNothing(t *testing.T) {
	// The first leaves no entry, and the second one that is not acknowledged.
	for name, failing := range map[string]string{"storing": "commit journals", "checking the epoch": "list epochs"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t)
			var entries atomic.Int64
			var failed atomic.Bool
			p.hook = func(call, name string) error {
				if call == "create" && strings.HasPrefix(name, "journals") {
					entries.Add(1)
				}
				if strings.HasPrefix(call+" "+name, failing) && entries.Load() >= 3 && !failed.Swap(true) {
					return errors.New("the store is down")
				}
				return nil
			}
			query, ids := p.start(copyEvents("")), make(chan int64)
			go func() { ids <- p.produce(func(acknowledged int64) bool { return acknowledged < 100 }) }()
			check.Error(t, query.Await(t.Context()), "the store is down")
			query = p.start(copyEvents(""))
			sent := <-ids
			p.finish(query)
			p.wantIDs(sent)
		})
	}
}

func TestTablesShareAnAddressAndOneMayBeReadTwice(t *testing.T) {
	const script = `SET spark.sql.streaming.minBatchesToRetain = 2;
		CREATE TABLE events (id BIGINT) USING flight OPTIONS (listen '${address}');
		CREATE TABLE others (id BIGINT) USING flight OPTIONS (listen '${address}', name 'more');
		CREATE TABLE copy USING parquet OPTIONS (path '${out}');
		INSERT INTO copy SELECT id FROM STREAM(events) WHERE id % 2 = 0
		UNION ALL SELECT id FROM STREAM(events) WHERE id % 2 = 1 UNION ALL SELECT -id FROM STREAM(others)`
	p, next := newProject(t), int64(0)
	for range 2 {
		query := p.start(script)
		check.OK(t, newProducer(t.Context(), p.dial(), "MORE").put("", -next))
		next = p.trim(query, next+1)
		p.finish(query)
	}
	p.wantIDs(next)
}

func TestWrongDeclarations(t *testing.T) {
	p := newProject(t)
	p.results = foreach.Batch(func(context.Context, int64, arrow.RecordBatch) error { return nil })
	const read = "; SELECT * FROM STREAM(t)"
	for script, want := range map[string]string{
		"USING flight OPTIONS (listen '${address}')" + read:                                           "needs its columns",
		"(id INT) USING flight" + read:                                                                "needs an address",
		"(id INT) USING flight OPTIONS (listen '8815')" + read:                                        "listen is not an address",
		"(id INT) USING flight OPTIONS (listen '${address}', tlsKeyFile 'key')" + read:                "go together",
		"(id INT) USING flight OPTIONS (listen '${address}', maxBacklogBytes 'lots')" + read:          "give a size",
		"(id INT) USING flight OPTIONS (listen '${address}', maxProducers '-1')" + read:               "more than zero",
		"(id INT) USING flight OPTIONS (listen '${address}'); INSERT INTO t SELECT 1":                 "before anyone could subscribe",
		"(id INT) USING flight OPTIONS (listen '${address}', tlsCertFile 'c', tlsKeyFile 'k')" + read: "cannot load",
		"(id INT) USING flight OPTIONS (listen '${address}'); SELECT * FROM t":                        "has no end",
		"(id INT) USING flight OPTIONS (listen '${address}'); " +
			"CREATE TABLE u (id INT) USING flight OPTIONS (listen '${address}', name 't', token 'x')" +
			read + " UNION ALL SELECT * FROM STREAM(u)": "two different tables",
	} {
		query, err := p.tryStart("CREATE TABLE t " + script)
		if err == nil {
			err = query.Stop(t.Context())
		}
		check.Error(t, err, want)
	}
}
