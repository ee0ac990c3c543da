package join

import (
	"fmt"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/column/columntest"
	"github.com/arrowstream/arrowstream/internal/testing/check"
)

var long = arrow.PrimitiveTypes.Int64

// batchOf makes a batch of bigint columns from JSON lists.
func batchOf(t *testing.T, lists ...string) (batch arrowexec.Batch) {
	for _, list := range lists {
		col := columntest.Parse(t, long, list)
		batch.Columns, batch.Rows = append(batch.Columns, col), col.Len()
	}
	return batch
}

// collectInto returns an Emit that prints each row.
func collectInto(rows *[]string) arrowexec.Emit {
	return func(out arrowexec.Batch) error {
		for row := range out.Rows {
			var values []string
			for _, col := range out.Columns {
				values = append(values, col.ValueStr(row))
			}
			*rows = append(*rows, fmt.Sprint(values))
		}
		return nil
	}
}

func TestEachKindOfJoinWithATable(t *testing.T) {
	for _, c := range []struct {
		kind     Kind
		nullSafe bool
		keep     []int
		want     string
	}{
		{Inner, false, []int{0, 1}, "[[1 10] [1 11] [2 20]]"},
		{Inner, true, []int{0, 1}, "[[1 10] [1 11] [(null) 30] [2 20]]"},
		{LeftOuter, false, []int{0, 1}, "[[1 10] [1 11] [3 (null)] [(null) (null)] [2 20]]"},
		{LeftSemi, false, []int{0}, "[[1] [2]]"},
		{LeftAnti, false, []int{0}, "[[3] [(null)]]"},
	} {
		table := NewTable(batchOf(t, "[1, 2, 1, null]", "[10, 20, 11, 30]"), []bool{c.nullSafe})
		env := arrowexec.Env{Allocator: columntest.Allocator(t), BatchRows: 2}
		join := NewStatic(env, table, StaticOptions{Kind: c.kind, Keys: []arrowexec.Expr{arrowexec.Column(0)}, Keep: c.keep})
		var rows []string
		check.OK(t, join.Push(batchOf(t, "[1, 3, null, 2]"), collectInto(&rows)))
		if got := fmt.Sprint(rows); got != c.want {
			t.Errorf("kind %d: got %s, want %s", c.kind, got, c.want)
		}
	}
}

// newTimedJoin joins streams of a key and a time, and keeps rows until the watermark is 10 past their time.
func newTimedJoin(t *testing.T, leftOuter bool) *Streams {
	right := Side{Columns: []arrow.Field{{Name: "time", Type: long}}, Expires: true, Lifetime: 10}
	left := right
	left.Outer = leftOuter
	return NewStreams(arrowexec.Env{Allocator: columntest.Allocator(t), BatchRows: 16}, StreamOptions{
		Keys: []arrow.DataType{long}, NullSafe: []bool{false}, Left: left, Right: right, Keep: []int{0, 1},
	})
}

func TestAnOuterRowIsEmittedOnceItCanNoLongerMatch(t *testing.T) {
	join := newTimedJoin(t, true)
	var rows []string
	emit := collectInto(&rows)
	check.OK(t, join.Left().Push(batchOf(t, "[1, 2]", "[100, 101]"), emit))
	check.OK(t, join.Right().Push(batchOf(t, "[1, 3]", "[102, 103]"), emit))
	for _, step := range []struct {
		watermark int64
		want      string
	}{{110, "[[100 102]]"}, {111, "[[100 102] [101 (null)]]"}, {200, "[[100 102] [101 (null)]]"}} {
		check.OK(t, join.EndBatch(arrowexec.Watermark{Current: step.watermark}, emit))
		if got := fmt.Sprint(rows); got != step.want {
			t.Errorf("at watermark %d: got %s, want %s", step.watermark, got, step.want)
		}
	}
	if added, removed := join.TakeCounts(); added != 4 || removed != 4 {
		t.Errorf("stored %d rows and evicted %d, want 4 of each", added, removed)
	}
}

func TestAHotKeyIsMatchedAcrossPagesAfterEvictionAndARestore(t *testing.T) {
	const n, evicted = 4*pageRows + 5, 2*pageRows + 3
	keys, keyColumn := column.NewFixed[int64](column.Heap(), long, n, nil)
	times, timeColumn := column.NewFixed[int64](column.Heap(), long, n, nil)
	var want, got []string
	for row := range times {
		keys[row], times[row] = 7, int64(row)
		if row >= evicted {
			want = append(want, fmt.Sprintf("[%d 500]", row))
		}
	}
	before, after := newTimedJoin(t, false), newTimedJoin(t, false)
	check.OK(t, before.Left().Push(arrowexec.Batch{Columns: []arrow.Array{keyColumn, timeColumn}, Rows: n}, nil))
	check.OK(t, before.EndBatch(arrowexec.Watermark{Current: evicted - 1 + 10}, nil))
	for i, table := range before.Tables() {
		check.OK(t, table.Save(after.Tables()[i].Restore))
	}
	check.OK(t, after.Right().Push(batchOf(t, "[7]", "[500]"), collectInto(&got)))
	slices.Sort(got)
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
