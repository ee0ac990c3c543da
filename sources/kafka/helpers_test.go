package kafka_test

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/progress"
	"github.com/arrowstream/arrowstream/sinks/foreach"
	"github.com/arrowstream/arrowstream/sources"
	"github.com/arrowstream/arrowstream/sources/kafka"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(err), part) {
		t.Errorf("got %v, want an error with %q", err, part)
	}
}

type row struct{ Value string }

// values reads a source as a table, and joins the values with spaces.
func values(t *testing.T, source kafka.Source) (string, error) {
	return joined(t, arrowstream.NewSession(arrowstream.Options{}).Read(source).SelectExpr("string(value) AS value"))
}

func joined(t *testing.T, df arrowstream.DataFrame) (string, error) {
	rows, err := arrowstream.Collect[row](t.Context(), df)
	return join(rows), err
}

func join(rows []row) string {
	var texts []string
	for _, r := range rows {
		texts = append(texts, r.Value)
	}
	return strings.Join(texts, " ")
}

func wantValues(t *testing.T, source kafka.Source, want string) {
	t.Helper()
	if got, err := values(t, source); err != nil || got != want {
		t.Errorf("got %q (%v), want %q", got, err, want)
	}
}

// openReader opens a source as a table of its offsets, two to an Arrow batch.
func openReader(t *testing.T, source kafka.Source) sources.Reader {
	const offsetColumn = 4
	reader, err := source.Open(t.Context(), sources.Request{
		Columns: []int{offsetColumn}, BatchRows: 2, Workers: 1, Allocator: memory.DefaultAllocator, Warn: func(error) {},
	})
	must(t, err)
	t.Cleanup(func() { must(t, reader.Close()) })
	return reader
}

func planSplits(t *testing.T, reader sources.Reader) []sources.Split {
	end, err := reader.Next(t.Context(), sources.Offset{})
	must(t, err)
	splits, err := reader.Splits(t.Context(), sources.Offset{}, end)
	must(t, err)
	return splits
}

// readAll returns the offsets that each split gives.
func readAll(t *testing.T, reader sources.Reader) ([][]int64, error) {
	splits := planSplits(t, reader)
	offsets := make([][]int64, len(splits))
	for i, split := range splits {
		err := split(t.Context(), func(batch arrow.RecordBatch) error {
			offsets[i] = append(offsets[i], batch.Column(0).(*array.Int64).Int64Values()...)
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return offsets, nil
}

func sqlSession() *arrowstream.Session {
	return arrowstream.NewSession(arrowstream.Options{Sources: []sources.Connector{kafka.Connector()}})
}

// A stream runs a source again and again, on one checkpoint.
type stream struct {
	kafka.Source
	t          *testing.T
	checkpoint string
	// refusal, if set, fails each batch as it reaches the sink.
	refusal error
	// accept is the setting arrowstream.accept.
	accept string

	mu      sync.Mutex
	batches []string
	reports []progress.Source
	log     strings.Builder
}

func newStream(t *testing.T, source kafka.Source) *stream {
	return &stream{Source: source, t: t, checkpoint: t.TempDir()}
}

func (s *stream) writer() arrowstream.Writer {
	session := arrowstream.NewSession(arrowstream.Options{Logger: slog.New(slog.NewTextHandler(&s.log, nil))})
	must(s.t, session.Set("arrowstream.accept", s.accept))
	sink := foreach.Rows[row](func(_ context.Context, _ int64, rows []row) error {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.refusal == nil {
			s.batches = append(s.batches, join(rows))
		}
		return s.refusal
	})
	return session.ReadStream(s.Source).SelectExpr("string(value) AS value").WriteStream(sink).Checkpoint(s.checkpoint).
		OnProgress(func(report progress.Report) { s.reports = append(s.reports, report.Sources[0]) })
}

func (s *stream) start() *arrowstream.Query {
	query, err := s.writer().Start(s.t.Context())
	must(s.t, err)
	s.t.Cleanup(func() { _ = query.Stop(context.Background()) }) // a test checks the outcome before it ends
	return query
}

// drain runs until what is available has been read.
func (s *stream) drain() error {
	query, err := s.writer().Trigger(arrowstream.AvailableNow()).Start(s.t.Context())
	if err != nil {
		return err
	}
	return query.Await(s.t.Context())
}

// overrule checks that a run is refused, and accepts that refusal for later runs.
func (s *stream) overrule(want string) {
	s.t.Helper()
	err := s.drain()
	wantError(s.t, err, want)
	_, code, _ := strings.Cut(err.Error(), "--accept ")
	s.accept, _, _ = strings.Cut(code, ",")
}

// gave checks the batches that the stream has output since the last call.
func (s *stream) gave(err error, want ...string) {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil || !slices.Equal(s.batches, want) {
		s.t.Errorf("got the batches %q (%v), want %q", s.batches, err, want)
	}
	s.batches = nil
}

func (s *stream) warned(part string) {
	s.t.Helper()
	if !strings.Contains(s.log.String(), part) {
		s.t.Errorf("the log lacks %q: %s", part, s.log.String())
	}
}
