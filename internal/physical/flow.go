package physical

import (
	"context"
	"runtime"
	"sync"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/base/parallel"
)

// A flow pushes one micro-batch of a node's output into lanes, one for each of the node's partitions, and returns when it
// has pushed all of it. A node's flow calls the flow of its input with lanes that lead through the node's operators.
type flow func(ctx context.Context, lanes []lane) error

// A lane takes the batches of one partition, from one goroutine at a time.
type lane struct {
	emit arrowexec.Emit
	// beginSplit is set if a Sequence node follows. It is called before the batches of each split, in source
	// order and never for two lanes at once. The function that it returns is called if the whole split was pushed.
	beginSplit func() (end func())
	// advance is set if a merging exchange follows. It promises that the lane gets no sequence number below bound.
	// Any goroutine may call it.
	advance func(bound int64)
	// abort is set if a merging exchange follows. It says that the lane's producer has failed, and
	// so frees the producers of the other lanes, which may be waiting for this one's rows to go first.
	abort func(cause error)
}

// produce runs the goroutine that feeds the lane, and aborts the lane if that fails in any way.
func (l lane) produce(feed func() error) error {
	if l.abort == nil {
		return feed()
	}
	err := parallel.Guard(feed)
	if err != nil {
		l.abort(err)
	}
	return err
}

// begin calls beginSplit, if the lane has it.
func (l lane) begin() (end func()) {
	if l.beginSplit == nil {
		return func() {}
	}
	return l.beginSplit()
}

// withEmit returns a lane that leads into l by way of another function.
func (l lane) withEmit(emit arrowexec.Emit) lane {
	l.emit = emit
	return l
}

// pipe leads each partition of in through its own operator, which holds no rows back.
func pipe[T arrowexec.Operator](in flow, operators []T, m *Meter) flow {
	return func(ctx context.Context, lanes []lane) error {
		inputs := make([]lane, len(lanes))
		for i, next := range lanes {
			inputs[i] = next.withEmit(m.timed(operators[i], next.emit))
		}
		return in(ctx, inputs)
	}
}

// pipeAndEnd is pipe for blocking operators. Once the input has ended, they all end the micro-batch concurrently.
func pipeAndEnd[T arrowexec.Blocking](in flow, operators []T, watermark *arrowexec.Watermark, m *Meter) flow {
	push := pipe(in, operators, m)
	return func(ctx context.Context, lanes []lane) error {
		if err := push(ctx, lanes); err != nil {
			return err
		}
		return parallel.Each(ctx, len(lanes), func(_ context.Context, i int) error {
			timer := m.NewTimer(lanes[i].emit)
			timer.Start()
			defer timer.Stop()
			return operators[i].EndBatch(*watermark, timer.emit)
		})
	}
}

// inTurn runs flows one after another into the same lanes.
func inTurn(flows ...flow) flow {
	return func(ctx context.Context, lanes []lane) error {
		for _, next := range flows {
			if err := next(ctx, lanes); err != nil {
				return err
			}
		}
		return nil
	}
}

// fanOut returns lanes that lend each batch to every one of the given sets of lanes in turn.
func fanOut(sets ...[]lane) []lane {
	lanes := make([]lane, len(sets[0]))
	for i := range lanes {
		targets := mapped(sets, func(set []lane) lane { return set[i] })
		lanes[i].emit = func(b arrowexec.Batch) error {
			for _, target := range targets {
				if err := target.emit(b); err != nil {
					return err
				}
			}
			return nil
		}
		lanes[i].beginSplit = func() func() {
			ends := mapped(targets, lane.begin)
			return func() {
				for _, end := range ends {
					end()
				}
			}
		}
		lanes[i].advance = func(bound int64) {
			for _, target := range targets {
				if target.advance != nil {
					target.advance(bound)
				}
			}
		}
		lanes[i].abort = func(cause error) {
			for _, target := range targets {
				if target.abort != nil {
					target.abort(cause)
				}
			}
		}
	}
	return lanes
}

// A splitReader pushes the rows of one split into emit.
type splitReader func(ctx context.Context, worker, split int, emit arrowexec.Emit) error

// readSplits reads n splits into the lanes. Each lane's worker takes the next split until none is left.
func readSplits(ctx context.Context, lanes []lane, n int, read splitReader) error {
	var mu sync.Mutex
	taken := 0
	take := func(l lane) (split int, end func()) {
		mu.Lock()
		defer mu.Unlock()
		if taken == n {
			return 0, nil
		}
		taken++
		return taken - 1, l.begin()
	}
	work := func(ctx context.Context, worker int) error {
		for ctx.Err() == nil {
			split, end := take(lanes[worker])
			if end == nil {
				return nil
			}
			// A split that fails is never ended, so no later row overtakes the rows that it has not given.
			if err := read(ctx, worker, split, lanes[worker].emit); err != nil {
				return err
			}
			end()
			// With every core busy, the previous micro-batch's commit would otherwise wait a whole time slice after each fsync.
			runtime.Gosched()
		}
		return context.Cause(ctx)
	}
	return parallel.Each(ctx, min(len(lanes), n), func(ctx context.Context, worker int) error {
		return lanes[worker].produce(func() error { return work(ctx, worker) })
	})
}

// pushInto returns the function that pushes a batch through an operator into next.
func pushInto(op arrowexec.Operator, next arrowexec.Emit) arrowexec.Emit {
	return func(b arrowexec.Batch) error { return op.Push(b, next) }
}

func discard(arrowexec.Batch) error { return nil }
