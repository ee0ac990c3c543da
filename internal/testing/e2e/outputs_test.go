package e2e

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/internal/base/column/columntest"
	"github.com/arrowstream/arrowstream/progress"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/console"
	"github.com/arrowstream/arrowstream/sources"
)

// A printer is a sink with a name of its own, which keeps its rows as JSON.
type printer struct {
	console.Sink
	name    string
	printed bytes.Buffer
}

func newPrinter(name string) *printer {
	p := &printer{name: name}
	p.Sink = console.Sink{Output: &p.printed, Format: console.JSONL}
	return p
}

func (p *printer) Describe(ctx context.Context, schema *arrow.Schema) (sinks.Description, error) {
	description, err := p.Sink.Describe(ctx, schema)
	description.Name = p.name
	return description, err
}

// take returns the rows since it was last called, sorted.
func (p *printer) take() []string {
	defer p.printed.Reset()
	return slices.Sorted(strings.Lines(p.printed.String()))
}

// eventFeeds are the streams a and b, which outlast the sessions that read them.
type eventFeeds [2]feed

func newEventFeeds(t *testing.T) eventFeeds {
	return eventFeeds{newFeed(t, "k INT, seconds INT, v INT"), newFeed(t, "k INT, seconds INT, v INT")}
}

func (feeds eventFeeds) add(t *testing.T, batches ...[]event) {
	for i, events := range batches {
		var rows []string
		for _, e := range events {
			rows = append(rows, strings.ReplaceAll(fmt.Sprintf(`{"k": %d, "seconds": %d, "v": %d}`, e.k, e.ts, e.v), "-1", "null"))
		}
		feeds[i].add(t, rows...)
	}
}

// A readMethod is Session.Read or Session.ReadStream.
type readMethod func(*arrowstream.Session, sources.Source) arrowstream.DataFrame

// session declares the views a and b, with watermarks if they are streams, in a session of random size.
func (feeds eventFeeds) session(t *testing.T, r *rand.Rand, read readMethod, delay int) *arrowstream.Session {
	session := arrowstream.NewSession(arrowstream.Options{
		Workers: 1 + r.IntN(4), BatchRows: 1 + r.IntN(20), Allocator: columntest.Allocator(t),
		MemoryLimit: []int64{0, 0, 1}[r.IntN(3)], SpillDir: t.TempDir(),
	})
	for i, name := range []string{"a", "b"} {
		must(t, read(session, feeds[i]).SelectExpr("k", "timestamp_seconds(seconds) AS ts", "v").CreateTempView("raw"+name))
		must(t, session.SQL(fmt.Sprintf("SELECT * FROM raw%s WATERMARK ts DELAY OF INTERVAL %d SECONDS", name, delay)).CreateTempView(name))
	}
	return session
}

var outputQueries = []version{
	appending("SELECT v FROM a WHERE k > 1"),
	appending("SELECT window.end, k, sum(v) FROM a GROUP BY window(ts, '5 seconds'), k"),
	updating("SELECT k, count(*) FROM rawb GROUP BY k"),
	completing("SELECT k, max(v) FROM rawa GROUP BY k ORDER BY 2 DESC LIMIT 3"),
	appending("SELECT session_window.end, k, sum(v) FROM b GROUP BY session_window(ts, '2 seconds'), k"),
	appending("SELECT a.v, b.v AS w FROM a LEFT JOIN b ON a.k = b.k AND b.ts BETWEEN a.ts AND a.ts + INTERVAL 3 SECONDS"),
	appending("SELECT b.v, a.v AS w FROM b JOIN a ON a.k = b.k AND a.ts = b.ts"),
	appending("SELECT v FROM a UNION ALL SELECT -v FROM b"),
	appending("SELECT v FROM b UNION ALL SELECT -v FROM a"),
	appending("SELECT DISTINCT ON (k, ts) k, ts FROM a"),
	appending("SELECT l.v, r.v AS w FROM a l JOIN a r ON l.k = r.k AND l.ts = r.ts"),
	appending("SELECT window.end, count(*) FROM rawa WATERMARK ts DELAY OF INTERVAL 20 SECONDS GROUP BY window(ts, '3 seconds')"),
}

func TestOutputsGiveTogetherWhatEachGivesAlone(t *testing.T) {
	eachSeed(t, 12, func(t *testing.T, r *rand.Rand) {
		const batches = 4
		feeds, a, b := newEventFeeds(t), randomBatches(r, batches), randomBatches(r, batches)
		chosen, dir := r.Perm(len(outputQueries))[:2+r.IntN(4)], t.TempDir()
		for batch := range batches {
			feeds.add(t, a[batch], b[batch])
			session := feeds.session(t, r, (*arrowstream.Session).ReadStream, 2)
			var writers []arrowstream.Writer
			var printers []*printer
			var alone [][]string
			for _, i := range chosen {
				out := newPrinter(fmt.Sprint("output ", i))
				w := session.SQL(outputQueries[i].query).WriteStream(out).OutputMode(outputQueries[i].mode).Trigger(arrowstream.AvailableNow())
				must(t, start(t, w.Checkpoint(fmt.Sprint(dir, "/", i))).Await(t.Context()))
				writers, printers, alone = append(writers, w), append(printers, out), append(alone, out.take())
			}
			must(t, start(t, writers[0].And(writers[1:]...).Checkpoint(dir+"/all")).Await(t.Context()))
			for i, out := range printers {
				got := out.take()
				if outputQueries[chosen[i]].mode == sinks.Complete { // It is written again in a batch that only another output needs.
					got = slices.Compact(got)
				}
				if !slices.Equal(got, alone[i]) {
					t.Fatalf("in batch %d of %v, %s gives\n%s\nand alone\n%s", batch, chosen, outputQueries[chosen[i]].query, got, alone[i])
				}
			}
		}
	})
}

// A countedSource counts the rows that are read from it.
type countedSource struct {
	sources.Source
	rows *atomic.Int64
}

type countedReader struct {
	sources.Reader
	rows *atomic.Int64
}

func (s countedSource) Open(ctx context.Context, request sources.Request) (sources.Reader, error) {
	reader, err := s.Source.Open(ctx, request)
	return countedReader{reader, s.rows}, err
}

func (r countedReader) Splits(ctx context.Context, from, to sources.Offset) ([]sources.Split, error) {
	splits, err := r.Reader.Splits(ctx, from, to)
	for i, split := range splits {
		splits[i] = func(ctx context.Context, emit func(arrow.RecordBatch) error) error {
			return split(ctx, func(rows arrow.RecordBatch) error {
				r.rows.Add(rows.NumRows())
				return emit(rows)
			})
		}
	}
	return splits, err
}

func TestOutputsReadTheirSourceOnce(t *testing.T) {
	rows := newFeed(t, "k INT, v INT").add(t, `{"k": 1, "v": 10}`, `{"k": 2, "v": 20}`, `{"k": 1, "v": 30}`)
	source := countedSource{rows, new(atomic.Int64)}
	events, big, keys, sums := newSession(t).ReadStream(source), newPrinter("big"), newPrinter("keys"), newPrinter("sums")
	var report progress.Report
	must(t, start(t, events.Where("v > 10").SelectExpr("v").WriteStream(big).
		And(events.SelectExpr("k").WriteStream(keys), events.GroupBy().Count().WriteStream(sums).OutputMode(sinks.Complete)).
		Trigger(arrowstream.AvailableNow()).OnProgress(func(r progress.Report) { report = r })).Await(t.Context()))
	wantLines(t, slices.Concat(big.take(), keys.take(), sums.take()),
		"{\"v\":20}\n", "{\"v\":30}\n", "{\"k\":1}\n", "{\"k\":1}\n", "{\"k\":2}\n", "{\"count\":3}\n")
	if source.rows.Load() != 3 || report.NumInputRows != 3 {
		t.Errorf("%d rows were read and %d reported, want 3", source.rows.Load(), report.NumInputRows)
	}
	wantMatch(t, fmt.Sprint(report.Sinks), `^\[\{big 2\} \{keys 3\} \{sums 1\}\]$`)
}

func TestOutputsCanBeAddedAndRemoved(t *testing.T) {
	events, dir := newFeed(t, "v INT"), t.TempDir()
	outs := map[string]*printer{"sum": newPrinter("sum"), "max": newPrinter("max"), "min": newPrinter("min")}
	accept := ""
	run := func(functions ...string) (printed []string, err error) {
		session := newSession(t)
		must(t, session.Set("arrowstream.accept", accept))
		stream := session.ReadStream(events)
		var writers []arrowstream.Writer
		for _, f := range functions {
			writers = append(writers, stream.SelectExpr(f+"(v) AS "+f).WriteStream(outs[f]).OutputMode(sinks.Complete))
		}
		query, err := writers[0].And(writers[1:]...).Checkpoint(dir).Trigger(arrowstream.AvailableNow()).Start(t.Context())
		if err == nil {
			err = query.Await(t.Context())
		}
		for _, f := range functions {
			printed = append(printed, strings.TrimSpace(strings.Join(outs[f].take(), "")))
		}
		return printed, err
	}
	step := func(v int, functions string, want ...string) {
		t.Helper()
		events.add(t, fmt.Sprintf(`{"v": %d}`, v))
		got, err := run(strings.Fields(functions)...)
		must(t, err)
		wantLines(t, got, want...)
	}
	step(9, "sum", `{"sum":9}`)
	acceptRefusal := func(functions ...string) {
		t.Helper()
		_, err := run(functions...)
		wantMatch(t, fmt.Sprint(err), "the output to "+functions[0]+" is new, and gets none of the rows")
		accept = acceptCode(err)
	}
	acceptRefusal("max", "sum")
	step(2, "max sum", `{"max":2}`, `{"sum":11}`) // a new output starts at the present
	step(1, "max", `{"max":2}`)
	acceptRefusal("sum", "max")
	step(1, "sum max", `{"sum":1}`, `{"max":2}`) // and so does one that comes back
	events.add(t, `{"v": 5}`)
	_, err := run("min")
	wantMatch(t, fmt.Sprint(err),
		"the output to min is new and that to (sum|max) is gone.*hint: add, remove or redirect one output in each run")
	step(0, "max sum", `{"max":5}`, `{"sum":6}`)
}

func TestOutputsThatCannotRunTogether(t *testing.T) {
	session := newSession(t)
	events := newFeed(t, "v INT")
	stream := session.ReadStream(events).WriteStream(newPrinter("first"))
	for want, other := range map[string]arrowstream.Writer{
		"reads no stream":        session.Range(0, 1).WriteStream(newPrinter("second")),
		"must be of one session": newSession(t).ReadStream(events).WriteStream(newPrinter("second")),
		"has another checkpoint": stream.Checkpoint(t.TempDir()),
		"has another trigger":    stream.Trigger(arrowstream.Once()),
	} {
		_, err := stream.And(other).Start(t.Context())
		wantMatch(t, fmt.Sprint(err), `outputs_test.go:\d+: .*`+want+".*hint: ")
	}
}
