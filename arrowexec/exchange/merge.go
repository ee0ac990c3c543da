package exchange

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/gather"
)

// mergeQueueLength bounds the batches that one sender has queued for one receiver. It holds a common
// Parquet row group, so a worker that reads a later split seldom has to wait for an earlier one.
const mergeQueueLength = 16

// Finished is the lower bound of a sender that has no more rows.
const Finished = math.MaxInt64

// A Merge is an exchange that keeps order. Each row has an int64 sequence number. Each sender sends its rows in
// ascending order, and no two senders use the same number. Each receiver gets the rows of its keys in ascending order.
//
// A receiver may pass a row on only when no sender can still send a smaller number. So each sender has a lower
// bound, which rises with the rows that it sends to any receiver, and which Advance raises while it has none to
// send. Because a bound never waits in a queue, the sender with the smallest number can always make progress.
type Merge struct {
	sequenceColumn int

	mu sync.Mutex
	// hasRows wakes the receivers, and hasRoom the senders.
	hasRows, hasRoom sync.Cond
	// queues is indexed by receiver, and then by sender.
	queues [][][]run
	bounds []int64
	err    error
}

// A run is the rows of a queued batch from one row up to another.
type run struct {
	batch arrowexec.Batch
	// numbers are the sequence numbers of the whole batch.
	numbers  []int64
	from, to int
}

// NewMerge returns a merge of batches that have their sequence numbers in the given column.
func NewMerge(senders, receivers, sequenceColumn int) *Merge {
	m := &Merge{sequenceColumn: sequenceColumn, queues: make([][][]run, receivers), bounds: make([]int64, senders)}
	m.hasRows.L = &m.mu
	m.hasRoom.L = &m.mu
	for receiver := range m.queues {
		m.queues[receiver] = make([][]run, senders)
	}
	return m
}

// Sender returns the function by which one sender's goroutine sends rows, partitioned by the key columns.
// The function blocks while one of the sender's queues is full, or until Cancel.
func (m *Merge) Sender(sender int, env arrowexec.Env, keys []int) arrowexec.Emit {
	p := &partitioner{arena: env.NewArena(), keys: keys, parts: len(m.queues)}
	return func(in arrowexec.Batch) error {
		defer p.arena.Reset()
		if in.Rows == 0 {
			return nil
		}
		return m.enqueue(sender, p.split(in), m.numbersOf(in)[in.Rows-1])
	}
}

func (m *Merge) numbersOf(b arrowexec.Batch) []int64 {
	return column.Values[int64](b.Columns[m.sequenceColumn])
}

// enqueue queues all the parts of a batch in one step, so that the new bound holds for every receiver.
func (m *Merge) enqueue(sender int, parts []arrowexec.Batch, bound int64) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	isFull := func(queues [][]run) bool { return len(queues[sender]) >= mergeQueueLength }
	for m.err == nil && slices.ContainsFunc(m.queues, isFull) {
		m.hasRoom.Wait()
	}
	if m.err != nil {
		return m.err
	}
	for receiver, part := range parts {
		if part.Rows > 0 {
			queued := run{batch: retained(part), numbers: m.numbersOf(part), to: part.Rows}
			m.queues[receiver][sender] = append(m.queues[receiver][sender], queued)
		}
	}
	m.bounds[sender] = max(m.bounds[sender], bound)
	m.hasRows.Broadcast()
	return nil
}

// Advance promises that a sender will send no number below bound. Any goroutine may call it, and it never blocks.
func (m *Merge) Advance(sender int, bound int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if bound > m.bounds[sender] {
		m.bounds[sender] = bound
		m.hasRows.Broadcast()
	}
}

// Close says that all senders have sent all their rows. After a failure, call Cancel instead.
func (m *Merge) Close() {
	for sender := range m.bounds {
		m.Advance(sender, Finished)
	}
}

// Cancel makes all senders and receivers return the cause, or that of an earlier call. It must be
// called as soon as a sender fails, because the other senders may be waiting for its rows.
func (m *Merge) Cancel(cause error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.err = cmp.Or(m.err, cause)
	m.hasRows.Broadcast()
	m.hasRoom.Broadcast()
}

// Discard releases the batches that an error left in the queues. It is called once all senders and receivers have returned.
func (m *Merge) Discard() {
	for _, queues := range m.queues {
		for _, queue := range queues {
			for _, queued := range queue {
				queued.batch.Release()
			}
		}
	}
}

// Receive lends emit the rows of one receiver in order, until Close or an error. If advance is not nil, it is
// told each lower bound of the rows that are still to come, so that the receiver can be a sender of a further Merge.
func (m *Merge) Receive(receiver int, env arrowexec.Env, emit arrowexec.Emit, advance func(bound int64)) error {
	a := env.NewArena()
	for bound := int64(0); bound != Finished; {
		runs, reached, err := m.dequeue(receiver, bound)
		if err != nil {
			return err
		}
		if err := emitMerged(env, a, runs, emit); err != nil {
			return err
		}
		bound = reached
		if advance != nil {
			advance(bound)
		}
	}
	return nil
}

// dequeue waits until a receiver has rows that are safe to emit, or a higher bound than the one that it knows.
// It returns all the rows up to the new bound that head the queues. The caller releases their batches.
func (m *Merge) dequeue(receiver int, known int64) (runs []run, bound int64, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	queues := m.queues[receiver]
	for m.err == nil {
		bound = Finished
		for sender, queue := range queues {
			if len(queue) == 0 {
				bound = min(bound, m.bounds[sender])
			} else {
				bound = min(bound, queue[0].numbers[queue[0].to-1])
			}
		}
		runs = takeThrough(queues, bound)
		if len(runs) > 0 || bound > known {
			m.hasRoom.Broadcast()
			return runs, bound, nil
		}
		m.hasRows.Wait()
	}
	return nil, 0, m.err
}

// takeThrough removes the rows whose numbers are at most bound from the first batch of each queue.
func takeThrough(queues [][]run, bound int64) (runs []run) {
	for sender, queue := range queues {
		if len(queue) == 0 || queue[0].numbers[queue[0].from] > bound {
			continue
		}
		taken := queue[0]
		taken.to = sort.Search(taken.to, func(row int) bool { return taken.numbers[row] > bound })
		if taken.to == queue[0].to {
			queues[sender] = slices.Delete(queue, 0, 1)
		} else {
			taken.batch.Retain() // The queue keeps its own reference, for the remaining rows.
			queue[0].from = taken.to
		}
		runs = append(runs, taken)
	}
	return runs
}

// emitMerged emits the rows of some runs in order, and releases their batches.
func emitMerged(env arrowexec.Env, a *kernels.Arena, runs []run, emit arrowexec.Emit) error {
	defer func() {
		a.Reset()
		for _, r := range runs {
			r.batch.Release()
		}
	}()
	switch len(runs) {
	case 0:
		return nil
	case 1: // This is the usual case when the senders read whole splits, and it copies nothing.
		return emit(runs[0].rows(a))
	}
	all, order := concatenate(a, runs), mergedOrder(a, runs)
	return env.Chunks(a, all.Rows, func(from, to int) error {
		return emit(gather.Rows(a, all, order[from:to]))
	})
}

func (r run) rows(a *kernels.Arena) arrowexec.Batch {
	if r.to-r.from == r.batch.Rows {
		return r.batch
	}
	return r.batch.Slice(a, r.from, r.to)
}

// concatenate copies the rows of some runs into one batch.
func concatenate(a *kernels.Arena, runs []run) arrowexec.Batch {
	var all arrowexec.Batch
	for _, r := range runs {
		all.Rows += r.to - r.from
	}
	parts := make([]arrow.Array, len(runs))
	for c, first := range runs[0].batch.Columns {
		for i, r := range runs {
			parts[i] = column.Slice(a, r.batch.Columns[c], r.from, r.to)
		}
		all.Columns = append(all.Columns, kernels.Concat(a, column.ValueType(first.DataType()), parts...))
	}
	return all
}

// mergedOrder returns the rows of the concatenated runs in ascending order of their numbers.
func mergedOrder(a *kernels.Arena, runs []run) []int32 {
	total := 0
	for _, r := range runs {
		total += r.to - r.from
	}
	numbers := column.Scratch[int64](a, total)[:0]
	sorted := make([][]int32, len(runs))
	for i, r := range runs {
		sorted[i] = column.Scratch[int32](a, r.to-r.from)
		for row := range sorted[i] {
			sorted[i][row] = int32(len(numbers) + row)
		}
		numbers = append(numbers, r.numbers[r.from:r.to]...)
	}
	// Lists are merged in pairs, so that a row costs the logarithm of the number of senders.
	for len(sorted) > 1 {
		sorted = append(sorted[2:], mergePair(a, numbers, sorted[0], sorted[1]))
	}
	return sorted[0]
}

func mergePair(a *kernels.Arena, numbers []int64, left, right []int32) []int32 {
	merged := column.Scratch[int32](a, len(left)+len(right))[:0]
	for len(left) > 0 && len(right) > 0 {
		if numbers[left[0]] <= numbers[right[0]] {
			merged = append(merged, left[0])
			left = left[1:]
		} else {
			merged = append(merged, right[0])
			right = right[1:]
		}
	}
	return append(append(merged, left...), right...)
}
