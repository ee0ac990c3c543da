package rate

import (
	"context"
	"encoding/json"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/options"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/progress"
	"github.com/arrowstream/arrowstream/sources"
	"github.com/arrowstream/arrowstream/sources/internal/arrival"
)

var fields = []types.Field{{Name: "timestamp", Type: types.Timestamp}, {Name: "value", Type: types.Long}}

func describe(name string, err error) (sources.Description, error) {
	return sources.Description{Name: name, Schema: types.Struct(fields...).Schema()}, err
}

func inRange(option string, value, minValue, maxValue int64) error {
	if minValue <= value && value <= maxValue {
		return nil
	}
	return options.Blame(option, fault.Invalid(fault.Position{}, "", "%s cannot be %d", option, value).
		WithHint("set the option %s to a number from %d to %d", option, max(minValue, 1), maxValue))
}

// A place is a decoded offset. Two places determine all the rows between them, even if the options have changed since.
type place struct {
	Value  int64 `json:"offset"`
	Millis int64 `json:"timestamp"`
	// Second and Milli are how long the stream has run.
	Second int64 `json:"second,omitempty"`
	Milli  int64 `json:"milli,omitempty"`
}

func (p place) age() int64 { return 1000*p.Second + p.Milli }

// A schedule says which rows each micro-batch holds.
type schedule interface {
	// next returns where the batch that starts at from ends. At the start of the stream, from is zero and started is false.
	next(from place, started bool) place
	// due returns the number of rows after a place that could be generated now.
	due(from place) int64
	// pause returns the time until next can advance beyond end, the place that it has just returned.
	pause(end place) time.Duration
	// times gives the timestamp of each row of a batch, in milliseconds.
	times(from, to place) func(row int64) int64
}

type reader struct {
	schedule
	request sources.Request
	schema  *arrow.Schema
	// alarm fires when more rows are due. It is nil until Arrivals is called.
	alarm *time.Timer
}

func open(request sources.Request, s schedule) (sources.Reader, error) {
	if !request.Streaming {
		return nil, fault.Invalid(fault.Position{}, "", "a rate table has no end").WithHint("read it with STREAM(...), or use range()")
	}
	var wanted []types.Field
	for _, c := range request.Columns {
		wanted = append(wanted, fields[c])
	}
	return &reader{schedule: s, request: request, schema: types.Struct(wanted...).Schema()}, nil
}

func placeOf(offset sources.Offset) (p place, err error) {
	if offset.Position != nil {
		err = json.Unmarshal(offset.Position, &p)
	}
	return p, err
}

func (r *reader) Next(_ context.Context, from sources.Offset) (sources.Offset, error) {
	start, err := placeOf(from)
	if err != nil {
		return from, err
	}
	end := r.next(start, from.Position != nil)
	if r.alarm != nil {
		r.alarm.Reset(r.pause(end))
	}
	// With a bounded trigger, an empty first batch records when the stream began.
	if end.Value == start.Value && (from.Position != nil || !r.request.Bounded) {
		return from, nil
	}
	position, err := json.Marshal(end)
	return sources.Offset{Position: position}, err
}

// maxSplits keeps a batch of any size cheap to plan.
const maxSplits = 1024

func (r *reader) Splits(_ context.Context, from, to sources.Offset) (splits []sources.Split, err error) {
	start, err := placeOf(from)
	if err != nil {
		return nil, err
	}
	end, err := placeOf(to)
	rows, timeOf := end.Value-start.Value, r.times(start, end)
	size := max(8*int64(r.request.BatchRows), rows/maxSplits)
	for first := int64(0); first < rows; first += size {
		splits = append(splits, func(_ context.Context, emit func(arrow.RecordBatch) error) error {
			a := column.NewArena(r.request.Allocator)
			defer a.Reset()
			for row, last := first, min(first+size, rows); row < last; row += int64(r.request.BatchRows) {
				if err := emit(r.generate(a, start.Value, row, int(min(last-row, int64(r.request.BatchRows))), timeOf)); err != nil {
					return err
				}
				a.Reset()
			}
			return nil
		})
	}
	return splits, err
}

// generate makes n rows of a batch, from the given one on.
func (r *reader) generate(a *column.Arena, firstValue, row int64, n int, timeOf func(int64) int64) arrow.RecordBatch {
	out := column.Batch{Rows: n}
	for _, field := range r.schema.Fields() {
		values, col := column.NewFixed[int64](a, field.Type, n, nil)
		for i := range values {
			values[i] = firstValue + row + int64(i)
		}
		if field.Type.ID() == arrow.TIMESTAMP {
			for i := range values {
				values[i] = 1000 * timeOf(row+int64(i))
			}
		}
		out.Columns = append(out.Columns, col)
	}
	return column.Record(a, r.schema, out)
}

func (r *reader) Report(end sources.Offset) sources.Status {
	at, err := placeOf(end)
	if err != nil || end.Position == nil {
		return sources.Status{}
	}
	rows := r.due(at)
	return sources.Status{Backlog: &progress.Backlog{Waiting: rows > 0, Rows: rows}}
}

func (r *reader) Arrivals() <-chan struct{} {
	signal := arrival.NewSignal()
	r.alarm = time.AfterFunc(0, signal.Notify)
	return signal
}

func (*reader) Commit(context.Context, sources.Offset) error { return nil }
func (*reader) Close() error                                 { return nil }
