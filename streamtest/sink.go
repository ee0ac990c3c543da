package streamtest

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/sinks"
)

// CheckSink tests that an empty sink keeps the promises of package sinks. It writes
// rows of one BIGINT column, id, in append mode. Visible returns the ids that a
// reader of the sink sees at that moment; it is nil for a sink that cannot be read.
func CheckSink(t testing.TB, sink sinks.Sink, visible func() []int64) {
	t.Helper()
	schema := types.Struct(types.Field{Name: "id", Type: types.Long}).Schema()
	c := sinkCheck{TB: t, sink: sink, visible: visible, checkpoint: t.TempDir(), schema: schema}
	var err error
	c.description, err = sink.Describe(t.Context(), c.schema)
	must(t, "Describe", err)
	if c.description.Name == "" {
		t.Error("the sink has no name")
	}
	w := c.open(0)
	c.publish(w, 0, c.stage(c.write(w, 0, 1, 2, 3)))
	c.publish(w, 1, c.stage(c.write(w, 1)))
	c.expect("two batches", 1, 2, 3)
	if c.description.Staged {
		w = c.checkCrashes(w)
	}
	must(t, "Close", w.Close())
	if c.description.Staged && c.description.Durable {
		c.epoch++
		if stale, err := sink.Open(t.Context(), c.request(0)); err == nil {
			t.Errorf("it opened for a checkpoint that is behind it (and closed with %v)", stale.Close())
		}
	}
}

type sinkCheck struct {
	testing.TB
	sink        sinks.Sink
	description sinks.Description
	schema      *arrow.Schema
	visible     func() []int64
	checkpoint  string
	epoch       int64
}

// checkCrashes simulates a crash at each stage of a micro-batch, and returns the writer of the last run.
// Negative ids belong to batches that are never committed, and must never become visible.
func (c *sinkCheck) checkCrashes(w sinks.Writer) sinks.Writer {
	c.write(w, 2, -1).Abort()
	must(c, "Close", w.Close())

	w = c.open(2)
	second, third := c.write(w, 2, 4, 5), c.write(w, 3, -2)
	committed := c.stage(second)
	c.stage(third)
	c.expect("staging", 1, 2, 3)
	must(c, "Close", w.Close())

	for range 2 {
		w = c.open(3)
		c.publish(w, 2, committed)
		c.expect("a later run's Publish", 1, 2, 3, 4, 5)
		must(c, "Close", w.Close())
	}
	w = c.open(3)
	c.publish(w, 3, c.stage(c.write(w, 3, 6)))
	c.expect("a batch that was staged twice", 1, 2, 3, 4, 5, 6)
	return w
}

func (c *sinkCheck) request(next int64) sinks.Request {
	request := sinks.Request{
		Schema: c.schema, Mode: sinks.Append, Streaming: true, QueryID: "query", RunID: fmt.Sprint("run", c.epoch), Epoch: c.epoch,
		NextBatch: next, Checkpoint: c.checkpoint, Lanes: 1, TimeZone: time.UTC, Logger: slog.New(slog.DiscardHandler),
	}
	if c.description.Parallel {
		request.Lanes = 2
	}
	return request
}

func (c *sinkCheck) open(next int64) sinks.Writer {
	c.epoch++
	w, err := c.sink.Open(c.Context(), c.request(next))
	must(c, "Open", err)
	return w
}

// write begins a batch and writes each id as a record batch of its own, whose memory it clears once Write has returned.
func (c *sinkCheck) write(w sinks.Writer, batchID int64, ids ...int64) sinks.Batch {
	batch, err := w.Begin(c.Context(), batchID)
	must(c, "Begin", err)
	for i, id := range ids {
		a := column.NewArena(zeroingAllocator{memory.DefaultAllocator})
		values, col := column.NewFixed[int64](a, arrow.PrimitiveTypes.Int64, 1, nil)
		values[0] = id
		must(c, "Write", batch.Write(c.Context(), i%c.request(0).Lanes, column.Record(a, c.schema, column.Batch{Rows: 1}.With(col))))
		a.Reset()
	}
	return batch
}

// A zeroingAllocator clears memory when it is freed, which exposes a sink that keeps rows without Retain.
type zeroingAllocator struct{ memory.Allocator }

func (zeroingAllocator) Free(b []byte) { clear(b) }

func (c *sinkCheck) stage(batch sinks.Batch) json.RawMessage {
	receipt, err := batch.Stage(c.Context())
	must(c, "Stage", err)
	if receipt != nil && !json.Valid(receipt) {
		c.Errorf("the receipt %q is not JSON", receipt)
	}
	return receipt
}

// publish calls Publish twice, since it must be idempotent.
func (c *sinkCheck) publish(w sinks.Writer, batchID int64, receipt json.RawMessage) {
	for i := 0; i < 2 && receipt != nil; i++ {
		must(c, "Publish", w.Publish(c.Context(), batchID, receipt))
	}
}

func (c *sinkCheck) expect(after string, want ...int64) {
	if c.visible == nil {
		return
	}
	if got := slices.Sorted(slices.Values(c.visible())); !slices.Equal(got, want) {
		c.Errorf("after %s, a reader sees %v instead of %v", after, got, want)
	}
}
