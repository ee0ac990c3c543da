package physical

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/parallel"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sources"
	"github.com/arrowstream/arrowstream/state"
)

// Config is what all the plans of a query share.
type Config struct {
	// Env has the store for the query's state.
	Env     arrowexec.Env
	Workers int
	// NewStore returns a store for the state that is needed only while the static side of a join is loaded.
	NewStore func() *state.Store
	// Warn logs a warning, with slog's pairs of keys and values. Workers call it concurrently.
	Warn func(message string, args ...any)
}

// A Runtime holds the operators of a query's plans, and runs micro-batches through them. One goroutine uses it.
type Runtime struct {
	Config
	// Run is what expressions know of the current micro-batch. The caller sets it between micro-batches.
	Run expr.Run

	Programs []*Program
	// Streams and Operators are those of all programs, in the order in which they were built.
	Streams   []*Source
	Operators []*StatefulOperator

	// readOrder is an order of Streams that agrees with the order in which each program reads its own.
	readOrder    []*Source
	observations map[string]*observation
	// metersMu guards meters, because a recursion builds operators while the micro-batch runs.
	metersMu sync.Mutex
	meters   map[plan.Node]*Meter
}

// NewRuntime returns a runtime without programs.
func NewRuntime(config Config) *Runtime {
	return &Runtime{Config: config, observations: map[string]*observation{}, meters: map[plan.Node]*Meter{}}
}

// A Destination takes some rows of each micro-batch.
type Destination interface {
	// Writers returns a function for each worker, by which that writes to the current micro-batch.
	Writers(ctx context.Context) []arrowexec.Emit
	// Description is that of the sink.
	Description() sinks.Description
}

func lanesInto(ctx context.Context, to Destination, partitions int) []lane {
	return mapped(to.Writers(ctx)[:partitions], func(write arrowexec.Emit) lane { return lane{emit: write} })
}

// Bindings connect a plan to the outside.
type Bindings struct {
	// Position is the place of the statement, for errors that concern all of it.
	Position fault.Position
	// Request has the fields that are the same in each request to open a source, such as the time zone.
	Request sources.Request
	// Late and Failed are nil unless the plan keeps such rows.
	Result, Late, Failed Destination
}

// A Program is the operators of one plan.
type Program struct {
	Plan *Plan
	// Streams are the sources that feed it, and Tables those on the static side of a join that can change while it runs.
	Streams, Tables []*Source
	// Operators are those with state. Each comes after the ones that feed it.
	Operators  []*StatefulOperator
	Watermarks []WatermarkUse

	runtime  *Runtime
	bindings Bindings
	flow     flow
	failed   *failedRows
	// statics are the static sides of joins that are loaded once, and lookups those that may be loaded for each micro-batch.
	statics, lookups []*staticSide
	bySpec           map[*StateSpec]*StatefulOperator
}

// Add builds the operators of a plan. It does no I/O.
func (r *Runtime) Add(physical *Plan, bindings Bindings) *Program {
	p := &Program{Plan: physical, runtime: r, bindings: bindings, bySpec: map[*StateSpec]*StatefulOperator{}}
	r.Programs = append(r.Programs, p)
	b := &builder{program: p, env: r.Env, statics: &p.statics}
	if physical.Failed != nil {
		p.failed = newFailedRows(b)
		b.failed = p.failed
	}
	root, partitions := b.build(physical.Root), b.partitions(physical.Root)
	p.flow = func(ctx context.Context, _ []lane) error {
		return root.flow(ctx, lanesInto(ctx, bindings.Result, partitions))
	}
	return p
}

// LoadStatic reads the static sides of joins that cannot change. It is called once, before the first micro-batch.
func (r *Runtime) LoadStatic(ctx context.Context) error {
	for _, p := range r.Programs {
		if err := loadAll(ctx, p.statics); err != nil {
			return err
		}
	}
	return nil
}

// RunBatch pushes the current micro-batch through all programs into their destinations. Each of Streams must have been cut.
// It then writes the rows that were set aside because they failed an expression.
func (r *Runtime) RunBatch(ctx context.Context) error {
	var failed []*failedRows
	for _, p := range r.Programs {
		if p.failed != nil {
			p.failed.start(ctx)
			failed = append(failed, p.failed)
		}
	}
	err := parallel.Each(ctx, len(r.Programs), func(ctx context.Context, i int) error {
		return r.Programs[i].flow(ctx, nil)
	})
	if err != nil {
		return locateFailure(ctx, err)
	}
	for _, rows := range failed {
		if err := rows.finish(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Sources returns the streams and the changing tables of all programs.
func (r *Runtime) Sources() []*Source {
	all := r.Streams
	for _, p := range r.Programs {
		all = slices.Concat(all, p.Tables)
	}
	return all
}

// timeZone is that of the program's session.
func (p *Program) timeZone() *time.Location { return p.bindings.Request.TimeZone }
