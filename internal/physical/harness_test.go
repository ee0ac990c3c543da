package physical

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/base/column/columntest"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sources"
	"github.com/arrowstream/arrowstream/state"
)

// A harness runs plans without a checkpoint or a sink.
type harness struct {
	*Runtime
	t *testing.T
}

func newHarness(t *testing.T, workers, batchRows int) harness {
	newStore := func() *state.Store { return state.NewStore(state.Options{MemoryLimit: 1 << 30, Workers: workers}) }
	env := arrowexec.Env{Allocator: columntest.Allocator(t), BatchRows: batchRows, State: newStore()}
	t.Cleanup(func() { check.OK(t, env.State.Close()) })
	return harness{NewRuntime(Config{Env: env, Workers: workers, NewStore: newStore, Warn: func(string, ...any) {}}), t}
}

// add plans a query whose rows go to one worker, in order if they have one.
func (h harness) add(logical plan.Node, mode sinks.Mode) *collector {
	planned, err := NewPlan(Query{Logical: logical, Mode: mode, Workers: h.Workers})
	check.OK(h.t, err)
	return h.addPlan(planned)
}

func (h harness) addPlan(planned *Plan) *collector {
	out := &collector{workers: h.Workers}
	bindings := Bindings{Request: sources.Request{BatchRows: h.Env.Rows(), TimeZone: time.UTC}, Result: out}
	if planned.Failed != nil {
		out.failed = &collector{workers: h.Workers}
		bindings.Failed = out.failed
	}
	h.Add(planned, bindings)
	return out
}

// run runs one micro-batch.
func (h harness) run() error {
	ctx := h.t.Context()
	check.OK(h.t, h.LoadStatic(ctx))
	for _, s := range h.Streams {
		check.OK(h.t, s.Open(ctx, s.Request()))
		check.OK(h.t, s.Cut(ctx, sources.Offset{}, sources.Offset{Position: []byte("1")}))
	}
	return h.RunBatch(ctx)
}

// A collector keeps each row as its values, separated by spaces.
type collector struct {
	workers int
	rows    []string
	failed  *collector
}

func (*collector) Description() sinks.Description { return sinks.Description{} }

func (c *collector) Writers(context.Context) []arrowexec.Emit {
	return slices.Repeat([]arrowexec.Emit{c.write}, c.workers)
}

func (c *collector) write(b arrowexec.Batch) error {
	for row := range b.Rows {
		c.rows = append(c.rows, strings.Join(mapped(b.Columns, func(col arrow.Array) string { return col.ValueStr(row) }), " "))
	}
	return nil
}
