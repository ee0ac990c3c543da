package stream

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/sinks"
)

// A role says which of a program's rows an output takes. It is part of the id under which the sink knows the query.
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

// An output is a sink at the end of a program's flow, or one that takes the rows which the program sets aside.
type output struct {
	program *program
	role    role
	// isNew means that the sink is not expected to hold the query's earlier batches.
	isNew       bool
	sink        sinks.Sink
	description sinks.Description
	schema      *arrow.Schema
	arenas      []*kernels.Arena // by lane
	// writing is held by a sink with one lane as it writes. Sinks of one name share it, as they may share a terminal.
	writing *sync.Mutex

	meter  *meter
	writer sinks.Writer
	// draft is that of the micro-batch being computed.
	draft *draft
}

func (p *program) newOutput(t *Target, role role) *output {
	o := &output{program: p, role: role, sink: t.Sink, description: t.Description, schema: SchemaOf(t.Plan).Schema()}
	o.meter = newMeter()
	lanes := p.workers
	if role != resultRole || !o.description.Parallel {
		lanes, o.writing = 1, new(sync.Mutex)
		if at := slices.IndexFunc(p.outputs, func(other *output) bool {
			return other.writing != nil && other.description.Name == o.description.Name
		}); at >= 0 {
			o.writing = p.outputs[at].writing
		}
	}
	o.arenas, p.outputs = times(lanes, p.env.NewArena), append(p.outputs, o)
	return o
}

// allOutputs returns the program's output, and those for the rows that it sets aside.
func (p *program) allOutputs() []*output {
	return slices.DeleteFunc(slices.Clone(p.outputs), func(o *output) bool { return o.program != p })
}

func (o *output) mode() sinks.Mode {
	if o.role == resultRole {
		return o.program.mode
	}
	return sinks.Append
}

// open completes a request and opens the sink with it.
func (o *output) open(ctx context.Context, request sinks.Request) error {
	p := o.program
	request.Schema, request.Mode, request.Lanes, request.TimeZone = o.schema, o.mode(), len(o.arenas), p.settings.TimeZone
	request.QueryID = o.queryID(request.QueryID)
	writer, err := o.sink.Open(ctx, request)
	if err == nil {
		o.writer = writer
	}
	return fault.At(p.at, err)
}

// delivery returns the output's part of a commit, which is empty if that is from before the output was added.
func (o *output) delivery(commit *commitlog.Commit) *commitlog.Delivery {
	for i := range commit.Outputs {
		// A copy would read the receipts that other outputs are filling in.
		if stored := &commit.Outputs[i]; stored.Key == o.program.key {
			return o.role.delivery(stored)
		}
	}
	return &commitlog.Delivery{}
}

func (o *output) begin(ctx context.Context, batchID int64) error {
	batch, err := o.writer.Begin(ctx, batchID)
	o.draft = &draft{output: o, batch: batch}
	return err
}

// lanes lead each worker into the draft.
func (o *output) lanes(ctx context.Context) []lane {
	lanes, d := make([]lane, o.program.workers), o.draft
	for worker := range lanes {
		i, clock := worker%len(o.arenas), o.meter.newShift(nil)
		lanes[worker].emit = func(b arrowexec.Batch) error {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			if o.writing != nil {
				o.writing.Lock()
				defer o.writing.Unlock()
			}
			clock.start()
			defer clock.stop()
			a := o.arenas[i]
			defer a.Reset()
			b = b.With()
			for c, col := range b.Columns {
				b.Columns[c] = kernels.Decode(a, col)
			}
			d.rows.Add(int64(b.Rows))
			o.meter.rows.Add(int64(b.Rows))
			return d.batch.Write(ctx, i, column.Record(a, o.schema, b))
		}
	}
	return lanes
}

func (o *output) publish(ctx context.Context, batchID int64, receipt json.RawMessage) error {
	if receipt == nil {
		return nil
	}
	return retry(ctx, func() error { return o.writer.Publish(ctx, batchID, receipt) })
}

// A draft is what a micro-batch has written to one output, and not yet staged.
type draft struct {
	*output
	batch sinks.Batch
	rows  atomic.Int64
}

type drafts []*draft

// stage ends the drafts one after another, and puts their receipts in the commit.
func (ds drafts) stage(ctx context.Context, commit *commitlog.Commit) (err error) {
	defer func() { ds.abort() }()
	for len(ds) > 0 && err == nil {
		d := ds[0]
		ds = ds[1:]
		d.delivery(commit).Receipt, err = d.batch.Stage(ctx)
	}
	return err
}

func (ds drafts) abort() {
	for _, d := range ds {
		d.batch.Abort()
	}
}
