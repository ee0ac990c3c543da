package exchange

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/errgroup"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/column/columntest"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/kernels"
)

// batchOf returns a batch with a key column and a sequence column. Each number's key is that number modulo 13.
func batchOf(a *kernels.Arena, numbers []int64) arrowexec.Batch {
	keys, keyColumn := column.NewFixed[int64](a, arrow.PrimitiveTypes.Int64, len(numbers), nil)
	values, sequenceColumn := column.NewFixed[int64](a, arrow.PrimitiveTypes.Int64, len(numbers), nil)
	for row, number := range numbers {
		keys[row], values[row] = number%13, number
	}
	return arrowexec.Batch{Columns: []arrow.Array{keyColumn, sequenceColumn}, Rows: len(numbers)}
}

// deal gives the numbers below n to senders, in ascending order and in runs of up to maxRun. Some numbers come twice in a row.
func deal(r *rand.Rand, n int64, senders, maxRun int) (bySender [][]int64, all []int64) {
	bySender = make([][]int64, senders)
	for next := int64(0); next < n; {
		sender := r.IntN(senders)
		for end := min(next+1+int64(r.IntN(maxRun)), n); next < end; next++ {
			repeated := slices.Repeat([]int64{next}, 1+r.IntN(2))
			bySender[sender] = append(bySender[sender], repeated...)
			all = append(all, repeated...)
		}
	}
	return bySender, all
}

func sendAll(env arrowexec.Env, numbers []int64, send arrowexec.Emit) error {
	a := env.NewArena()
	for chunk := range slices.Chunk(numbers, 3) {
		err := send(batchOf(a, chunk))
		a.Reset()
		if err != nil {
			return err
		}
	}
	return nil
}

func appendTo(numbers *[]int64) arrowexec.Emit {
	return func(b arrowexec.Batch) error {
		*numbers = append(*numbers, column.Values[int64](b.Columns[1])...)
		return nil
	}
}

func TestAnExchangeGivesEachKeyToOneReceiver(t *testing.T) {
	env := arrowexec.Env{Allocator: columntest.Allocator(t)}
	bySender, all := deal(rand.New(rand.NewPCG(1, 0)), 500, 3, 10)
	x, received := New(4), make([][]int64, 4)
	var senders, receivers errgroup.Group
	for i := range received {
		receivers.Go(func() error { return x.Receive(i, appendTo(&received[i])) })
	}
	for _, numbers := range bySender {
		senders.Go(func() error { return sendAll(env, numbers, x.Sender(t.Context(), env, []int{0})) })
	}
	check.OK(t, senders.Wait())
	x.Close()
	check.OK(t, receivers.Wait())

	owners := map[int64]int{}
	for receiver, numbers := range received {
		for _, number := range numbers {
			if owner, ok := owners[number%13]; ok && owner != receiver {
				t.Fatalf("the key %d went to %d and to %d", number%13, owner, receiver)
			}
			owners[number%13] = receiver
		}
	}
	if got := slices.Sorted(slices.Values(slices.Concat(received...))); !slices.Equal(got, all) {
		t.Errorf("got %v", got)
	}
}

// The first merge partitions by key, and one of its receivers drops all its rows. The second brings the rest together again.
// Runs far longer than a queue make that deadlock unless the bounds are passed on.
func TestMergesInARowKeepOrder(t *testing.T) {
	const senders, parts = 3, 4
	for seed := range uint64(30) {
		env := arrowexec.Env{Allocator: columntest.Allocator(t), BatchRows: 4}
		bySender, all := deal(rand.New(rand.NewPCG(seed, 0)), 1500, senders, []int{1, 5, 600}[seed%3])
		first, second := NewMerge(senders, parts, 1), NewMerge(parts, 1, 1)
		var dropped, got []int64
		var group errgroup.Group
		for sender, numbers := range bySender {
			group.Go(func() error {
				defer first.Advance(sender, Finished)
				if len(numbers) > 0 {
					first.Advance(sender, numbers[0])
				}
				return sendAll(env, numbers, first.Sender(sender, env, []int{0}))
			})
		}
		for part := range parts {
			emit := second.Sender(part, env, nil)
			if part == 0 {
				emit = appendTo(&dropped)
			}
			group.Go(func() error {
				return first.Receive(part, env, emit, func(bound int64) { second.Advance(part, bound) })
			})
		}
		check.OK(t, second.Receive(0, env, appendTo(&got), nil))
		check.OK(t, group.Wait())

		want := slices.DeleteFunc(all, func(number int64) bool {
			_, isDropped := slices.BinarySearch(dropped, number)
			return isDropped
		})
		if len(dropped) == 0 || len(got) == 0 || !slices.Equal(got, want) {
			t.Fatalf("seed %d: %d rows were dropped, and the rest came as %v", seed, len(dropped), got)
		}
	}
}

func TestCancelWakesAMergeAndDiscardReleasesItsRows(t *testing.T) {
	env := arrowexec.Env{Allocator: columntest.Allocator(t)}
	m, cause := NewMerge(2, 1, 1), errors.New("cancelled")
	// The first sender never says anything, so the receiver waits for it and the second fills its queue.
	send := m.Sender(1, env, nil)
	check.OK(t, sendAll(env, slices.Repeat([]int64{7}, 3*mergeQueueLength), send))
	errs := make(chan error)
	go func() { errs <- sendAll(env, []int64{8}, send) }()
	go func() {
		errs <- m.Receive(0, env, func(arrowexec.Batch) error { return errors.New("a row passed") }, nil)
	}()
	m.Cancel(cause)
	for range 2 {
		if err := <-errs; !errors.Is(err, cause) {
			t.Errorf("got %v", err)
		}
	}
	m.Discard()
}
