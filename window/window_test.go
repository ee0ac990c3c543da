package window

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/column/columntest"
	"github.com/arrowstream/arrowstream/internal/testing/check"
)

var long = arrow.PrimitiveTypes.Int64

func batchOf(columns ...[]int64) arrowexec.Batch {
	batch := arrowexec.Batch{Rows: len(columns[0])}
	for _, given := range columns {
		values, col := column.NewFixed[int64](column.Heap(), long, len(given), nil)
		copy(values, given)
		batch.Columns = append(batch.Columns, col)
	}
	return batch
}

func draw(r *rand.Rand, n int, from, to int64) (values []int64) {
	for range n {
		values = append(values, from+r.Int64N(to-from))
	}
	return values
}

func TestFixedWindowsCountAsANaiveLoopDoes(t *testing.T) {
	type group struct{ key, start int64 }
	for _, w := range []Fixed{{10, 10, 0}, {10, 10, 3}, {12, 4, 0}, {10, 4, 1}} {
		r := rand.New(rand.NewPCG(1, 2))
		keys, times := draw(r, 60, 0, 3), draw(r, 60, -40, 40)
		want, got := map[group]int64{}, map[group]int64{}
		for row, time := range times {
			for start := time - w.Size + 1; start <= time; start++ {
				if (start-w.Offset)%w.Slide == 0 {
					want[group{keys[row], start}]++
				}
			}
		}

		env := arrowexec.Env{Allocator: columntest.Allocator(t), BatchRows: 7}
		options := arrowexec.AggregateOptions{
			Keys: []arrow.DataType{long, long}, Measures: []arrowexec.Measure{arrowexec.Count()}, Output: arrowexec.ExpiredGroups,
		}
		counts := NewAggregate(env, w, w.ByPane(options, 2))
		collect := func(out arrowexec.Batch) error {
			for row, count := range column.Values[int64](out.Columns[2]) {
				got[group{column.Values[int64](out.Columns[0])[row], column.Values[int64](out.Columns[1])[row]}] += count
			}
			return nil
		}
		check.OK(t, NewPanes(env, w, 1).Push(batchOf(keys, times), func(in arrowexec.Batch) error { return counts.Push(in, collect) }))
		for _, watermark := range []arrowexec.Watermark{{Late: arrowexec.NoTime, Current: 5}, {Late: 5, Current: 100}} {
			check.OK(t, counts.EndBatch(watermark, collect))
			closed := maps.Clone(want)
			maps.DeleteFunc(closed, func(g group, _ int64) bool { return g.start+w.Size > watermark.Current })
			if !maps.Equal(got, closed) {
				t.Errorf("%+v at watermark %d: got %v, want %v", w, watermark.Current, got, closed)
			}
		}
	}
}

func TestATimeThatCouldOverflowIsRefused(t *testing.T) {
	err := NewPanes(arrowexec.Env{}, Fixed{Size: 10, Slide: 10}, 0).Push(batchOf([]int64{0, math.MaxInt64}), nil)
	check.Error(t, err, "DATETIME_OVERFLOW")
}

// newSessionCounts counts rows by session. Its input is a key, a start and an end.
func newSessionCounts(t *testing.T, ordered bool) arrowexec.Stateful {
	return NewSessions(arrowexec.Env{Allocator: columntest.Allocator(t)}, SessionOptions{
		Bounds:   arrow.StructOf(arrow.Field{Name: "start", Type: long}, arrow.Field{Name: "end", Type: long}),
		Keys:     []arrow.DataType{long},
		Measures: []arrowexec.Measure{arrowexec.Count()},
		Ordered:  ordered,
	})
}

func TestSessionsMergeRowsThatArriveInAnyOrder(t *testing.T) {
	const gap = 5
	type counted struct{ start, end, rows int64 }
	times := draw(rand.New(rand.NewPCG(3, 4)), 200, 0, 800)
	var want []counted
	for _, time := range slices.Sorted(slices.Values(times)) {
		if len(want) == 0 || want[len(want)-1].end < time {
			want = append(want, counted{start: time})
		}
		last := &want[len(want)-1]
		last.end, last.rows = time+gap, last.rows+1
	}

	for _, ordered := range []bool{false, true} {
		sessions := newSessionCounts(t, ordered)
		var got []counted
		collect := func(out arrowexec.Batch) error {
			bounds := column.Fields(out.Columns[0])
			for row, rows := range column.Values[int64](out.Columns[2]) {
				got = append(got, counted{column.Values[int64](bounds[0])[row], column.Values[int64](bounds[1])[row], rows})
			}
			return nil
		}
		for starts := range slices.Chunk(times, 70) {
			var ends []int64
			for _, start := range starts {
				ends = append(ends, start+gap)
			}
			check.OK(t, sessions.Push(batchOf(make([]int64, len(starts)), starts, ends), collect))
			check.OK(t, sessions.EndBatch(arrowexec.Watermark{Current: 0}, collect))
		}
		check.OK(t, sessions.EndBatch(arrowexec.Watermark{Current: 1000}, collect))
		if !slices.Equal(got, want) || sessions.Tables()[0].Len() != 0 {
			t.Errorf("ordered is %t: %d keys are left; got %v, want %v", ordered, sessions.Tables()[0].Len(), got, want)
		}
	}
}

func TestTheLateFilterSplitsRowsAtTheWatermark(t *testing.T) {
	times := columntest.Parse(t, long, "[7, 8, 9, null]")
	for inverted, want := range map[bool]string{false: "[9,null] 2", true: "[7,8] 2"} {
		filter := NewLateFilter(arrowexec.Env{Allocator: columntest.Allocator(t)}, LateOptions{
			Time: arrowexec.Column(0), Lifetime: 2, Watermark: &arrowexec.Watermark{Late: 10}, Inverted: inverted,
		})
		var passed string
		check.OK(t, filter.Push(arrowexec.Batch{Columns: []arrow.Array{times}, Rows: 4}, func(out arrowexec.Batch) error {
			passed = columntest.JSON(t, out.Columns[0])
			return nil
		}))
		if got := fmt.Sprint(passed, " ", filter.TakeDropped()); got != want {
			t.Errorf("inverted is %t: got %s, want %s", inverted, got, want)
		}
	}
}

// A key's list is merged early each time that it doubles, which can happen more than once in one Arrow batch.
func TestAKeyWithManyUnorderedSessionsCountsEachRowOnce(t *testing.T) {
	for _, n := range []int{20, 100, 1000} {
		starts := draw(rand.New(rand.NewPCG(5, 6)), n, 0, int64(4*n))
		var ends []int64
		for _, start := range starts {
			ends = append(ends, start+5)
		}
		sessions, total := newSessionCounts(t, false), int64(0)
		check.OK(t, sessions.Push(batchOf(make([]int64, n), starts, ends), nil))
		check.OK(t, sessions.EndBatch(arrowexec.Watermark{Current: math.MaxInt32}, func(out arrowexec.Batch) error {
			for _, rows := range column.Values[int64](out.Columns[2]) {
				total += rows
			}
			return nil
		}))
		if total != int64(n) {
			t.Errorf("the sessions of %d rows count %d", n, total)
		}
	}
}
