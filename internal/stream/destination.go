package stream

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/physical"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/sinks"
)

// A role says which of a program's rows a destination takes. It is part of the id under which the sink knows the query.
type role string

const (
	resultRole role = ""
	lateRole   role = " late"
	failedRole role = " failed"
)

// delivery returns the part of a stored output that belongs to the role.
func (r role) delivery(stored *commitlog.Output) *commitlog.Delivery {
	switch r {
	case lateRole:
		return &stored.Late
	case failedRole:
		return &stored.Failed
	}
	return &stored.Delivery
}

// A destination is the sink that takes a program's result, its late rows or its failed rows.
type destination struct {
	program     *program
	role        role
	sink        sinks.Sink
	description sinks.Description
	schema      *arrow.Schema
	// isNew means that the sink is not expected to hold the query's earlier micro-batches.
	isNew bool
	// arenas has one for each lane of the sink.
	arenas []*kernels.Arena
	// writing is held during each write to a sink with one lane. Sinks of one name share it, because they may share a terminal.
	writing *sync.Mutex

	meter  *physical.Meter
	writer sinks.Writer
	// current is the micro-batch that is being computed.
	current *sinkBatch
}

func (p *program) newDestination(t *Target, role role) *destination {
	d := &destination{program: p, role: role, sink: t.Sink, description: t.Description, meter: physical.NewMeter()}
	d.schema = SchemaOf(t.Plan).Schema()
	e := p.exec
	lanes := e.Workers
	if role != resultRole || !d.description.Parallel {
		lanes = 1
		d.writing = e.lockFor(d.description.Name)
	}
	for range lanes {
		d.arenas = append(d.arenas, e.Env.NewArena())
	}
	e.destinations = append(e.destinations, d)
	return d
}

// lockFor returns the lock of an earlier single-lane sink of that name, or else a new one.
func (e *execution) lockFor(sink string) *sync.Mutex {
	for _, d := range e.destinations {
		if d.writing != nil && d.description.Name == sink {
			return d.writing
		}
	}
	return new(sync.Mutex)
}

// destinations returns that of the program's result, and those of the rows that it sets aside.
func (p *program) destinations() []*destination {
	return slices.DeleteFunc([]*destination{p.result, p.late, p.failed}, func(d *destination) bool { return d == nil })
}

// Description implements physical.Destination.
func (d *destination) Description() sinks.Description { return d.description }

func (d *destination) mode() sinks.Mode {
	if d.role == resultRole {
		return d.program.mode
	}
	return sinks.Append
}

// open completes a request and opens the sink with it.
func (d *destination) open(ctx context.Context, request sinks.Request) error {
	request.Schema = d.schema
	request.Mode = d.mode()
	request.Lanes = len(d.arenas)
	request.TimeZone = d.program.settings.TimeZone
	compiler := physical.Compiler{Settings: d.program.settings.Settings, Secrets: d.program.settings.Secrets}
	if !request.Streaming {
		compiler.Now = sync.OnceValue(time.Now) // One statement has one current time, however many files it tests.
	}
	request.Compiler = compiler
	request.QueryID = d.queryID(request.QueryID)
	writer, err := d.sink.Open(ctx, request)
	if err == nil {
		d.writer = writer
	}
	return fault.At(d.program.at, err)
}

// delivery returns the destination's part of a commit. That is empty if the commit is from before its output was added.
func (d *destination) delivery(commit *commitlog.Commit) *commitlog.Delivery {
	for i := range commit.Outputs {
		// Copying the output would race with the other destinations, which are filling in their receipts.
		if stored := &commit.Outputs[i]; stored.Key == d.program.key {
			return d.role.delivery(stored)
		}
	}
	return &commitlog.Delivery{}
}

func (d *destination) begin(ctx context.Context, batchID int64) error {
	batch, err := d.writer.Begin(ctx, batchID)
	d.current = &sinkBatch{destination: d, batch: batch}
	return err
}

// Writers implements physical.Destination.
func (d *destination) Writers(ctx context.Context) []arrowexec.Emit {
	writers, current := make([]arrowexec.Emit, d.program.exec.Workers), d.current
	for worker := range writers {
		lane, timer := worker%len(d.arenas), d.meter.NewTimer(nil)
		writers[worker] = func(b arrowexec.Batch) error {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			if d.writing != nil {
				d.writing.Lock()
				defer d.writing.Unlock()
			}
			timer.Start()
			defer timer.Stop()
			return current.write(ctx, lane, b)
		}
	}
	return writers
}

func (d *destination) publish(ctx context.Context, batchID int64, receipt json.RawMessage) error {
	if receipt == nil {
		return nil
	}
	return physical.Retry(ctx, func() error { return d.writer.Publish(ctx, batchID, receipt) })
}

// A sinkBatch is what a micro-batch has written to one destination, and has not yet staged.
type sinkBatch struct {
	*destination
	batch sinks.Batch
	rows  atomic.Int64
}

// write decodes the dictionaries of a batch, since sinks take only plain columns, and writes it.
func (s *sinkBatch) write(ctx context.Context, lane int, b arrowexec.Batch) error {
	a := s.arenas[lane]
	defer a.Reset()
	plain := b.With()
	for i, col := range plain.Columns {
		plain.Columns[i] = kernels.Decode(a, col)
	}
	s.rows.Add(int64(b.Rows))
	s.meter.AddRows(int64(b.Rows))
	return s.batch.Write(ctx, lane, column.Record(a, s.schema, plain))
}

type sinkBatches []*sinkBatch

// stage stages the batches one after another, and puts their receipts in the commit. After an error it aborts the rest.
func (batches sinkBatches) stage(ctx context.Context, commit *commitlog.Commit) (err error) {
	defer func() { batches.abort() }()
	for len(batches) > 0 && err == nil {
		next := batches[0]
		batches = batches[1:]
		next.delivery(commit).Receipt, err = next.batch.Stage(ctx)
	}
	return err
}

func (batches sinkBatches) abort() {
	for _, s := range batches {
		s.batch.Abort()
	}
}
