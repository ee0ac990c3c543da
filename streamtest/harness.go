// Package streamtest helps to test streaming queries and custom connectors.
//
// A Harness runs a query over rows that the test adds, on a clock that the test moves:
//
//	h := streamtest.New[Visit](t)
//	clicks := streamtest.NewInput[Click](h)
//	h.Start(Visits(clicks.DataFrame), sinks.Append)
//	clicks.Add(first, second)
//	h.Restart()
//	h.Advance(time.Hour)
//	h.Expect(Visit{User: "ann", Clicks: 2})
package streamtest

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/typed"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format/render"
	"github.com/arrowstream/arrowstream/progress"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/foreach"
	"github.com/arrowstream/arrowstream/sources/memory"
)

// A Harness runs one query whose rows are of type Out. Each of its actions
// returns once the query has nothing more to do, and a failure of the query fails the test.
type Harness[Out any] struct {
	// Session runs the query. Use it to register functions and to make static tables.
	Session *arrowstream.Session

	t          testing.TB
	checkpoint string
	writer     arrowstream.Writer
	query      *arrowstream.Query

	mu      sync.Mutex
	now     time.Time
	rows    []Out
	batches []Batch[Out]
}

// A Batch is what one micro-batch gave.
type Batch[Out any] struct {
	Rows     []Out
	Progress progress.Report
}

// New returns a harness whose clock starts at the start of the year 2000, in UTC.
func New[Out any](t testing.TB) *Harness[Out] {
	h := &Harness[Out]{t: t, checkpoint: t.TempDir(), now: time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)}
	h.Session = arrowstream.NewSession(arrowstream.Options{Clock: h.Now})
	// The clock is simulated, so a test's event times may be any distance ahead of it.
	h.check(h.Session.Set("arrowstream.watermark.maxAhead", "none"))
	t.Cleanup(h.stop)
	return h
}

func (h *Harness[Out]) check(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

// Start runs a query. If one has run before, this one takes over its checkpoint, as an edited query would.
func (h *Harness[Out]) Start(query arrowstream.DataFrame, mode sinks.Mode) {
	h.t.Helper()
	h.writer = query.WriteStream(foreach.Rows[Out](func(_ context.Context, _ int64, rows []Out) error {
		h.rows = rows
		return nil
	})).OutputMode(mode).Checkpoint(h.checkpoint).OnProgress(func(report progress.Report) {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.batches = append(h.batches, Batch[Out]{h.rows, report})
	})
	h.Restart()
}

// Restart stops the query, and starts it again with nothing but its checkpoint.
func (h *Harness[Out]) Restart() {
	h.t.Helper()
	h.stop()
	query, err := h.writer.Start(context.Background())
	h.check(err)
	h.query = query
	h.awaitIdle()
}

func (h *Harness[Out]) stop() {
	h.t.Helper()
	if query := h.query; query != nil {
		h.query = nil
		h.check(query.Stop(context.Background()))
	}
}

// awaitIdle waits until the query has nothing more to do. If the query has failed, stop reports its error.
func (h *Harness[Out]) awaitIdle() {
	h.t.Helper()
	if h.query != nil && h.query.ProcessAllAvailable(context.Background()) != nil {
		h.stop()
	}
}

// Now returns the time on the query's clock.
func (h *Harness[Out]) Now() time.Time {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.now
}

// Advance moves the clock forward, and runs a micro-batch if a timeout or timer becomes due.
func (h *Harness[Out]) Advance(by time.Duration) {
	h.t.Helper()
	h.mu.Lock()
	h.now = h.now.Add(by)
	h.mu.Unlock()
	h.awaitIdle()
}

// Batches returns the micro-batches since the last call of Batches or Expect, including those without rows.
func (h *Harness[Out]) Batches() []Batch[Out] {
	h.mu.Lock()
	defer h.mu.Unlock()
	batches := h.batches
	h.batches = nil
	return batches
}

// Expect checks that the micro-batches which Batches would return gave exactly these rows, in any order.
func (h *Harness[Out]) Expect(want ...Out) {
	h.t.Helper()
	var got []Out
	for _, batch := range h.Batches() {
		got = append(got, batch.Rows...)
	}
	shape, err := typed.For[Out]()
	h.check(err)
	sorted := func(rows []Out) []string {
		return slices.Sorted(slices.Values(asJSON(shape.Encode(column.Heap(), typed.Each(rows)), shape.SQL)))
	}
	if got, want := sorted(got), sorted(want); !slices.Equal(got, want) {
		h.t.Errorf("the query gave\n\t%s\ninstead of\n\t%s", strings.Join(got, "\n\t"), strings.Join(want, "\n\t"))
	}
}

func asJSON(values arrow.Array, t *types.Type) (lines []string) {
	appendValue := render.JSON(values, t, render.JSONOptions{TimeZone: time.UTC, KeepNulls: true, Exact: true})
	for row := range values.Len() {
		lines = append(lines, string(appendValue(nil, row)))
	}
	return lines
}

// An Input is an input stream of a harness's query.
type Input[T any] struct {
	DataFrame arrowstream.DataFrame

	t         testing.TB
	source    *memory.Rows[T]
	awaitIdle func()
}

// NewInput returns an empty stream, with columns as memory.Of gives them.
func NewInput[T, Out any](h *Harness[Out]) Input[T] {
	source := memory.Of[T]()
	return Input[T]{h.Session.ReadStream(source), h.t, source, h.awaitIdle}
}

// Add runs a micro-batch of the rows, and any further one that the new watermark causes.
// Rows that are added before Start go into the first micro-batch.
func (in Input[T]) Add(rows ...T) {
	in.t.Helper()
	if err := in.source.Add(rows...); err != nil {
		in.t.Fatal(err)
	}
	in.awaitIdle()
}
