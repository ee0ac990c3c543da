package over

import (
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/base/column/columntest"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/kernels/dense"
)

var long = arrow.PrimitiveTypes.Int64

// compute returns the column of one call over sorted rows. Column 0 is the partition, and column 1 the order.
func compute(t *testing.T, call Call, lists ...string) (result string) {
	var in arrowexec.Batch
	for _, list := range lists {
		in = in.With(columntest.Parse(t, long, list))
	}
	in.Rows = in.Columns[0].Len()
	op := New(arrowexec.Env{}, Options{Partition: []int{0}, Order: []arrowexec.SortKey{{Column: 1, NullsFirst: true}}, Calls: []Call{call}})
	check.OK(t, op.Push(in, nil))
	check.OK(t, op.EndBatch(arrowexec.Watermark{}, func(b arrowexec.Batch) error {
		result = columntest.JSON(t, b.Columns[len(lists)])
		return nil
	}))
	return result
}

func sum() dense.Accumulator { return dense.NewSum(long, true) }

func TestFunctions(t *testing.T) {
	const partition, order, value, fallback, tenLess = `[1,1,1,1,2]`, `[10,20,20,35,10]`, `[1,null,4,8,16]`, `[0,0,0,0,0]`, `[0,10,10,25,0]`
	toPeers := Frame{End: Bound{Kind: ByPeers}}
	lastTen := Frame{Start: Bound{Kind: ByValue, Key: 1, Limit: 4}, End: Bound{Kind: ByPeers}}
	for name, c := range map[string]struct {
		call Call
		want string
	}{
		"row_number":           {Call{Function: RowNumber}, `[1,2,3,4,1]`},
		"rank":                 {Call{Function: Rank}, `[1,2,2,4,1]`},
		"dense_rank":           {Call{Function: DenseRank}, `[1,2,2,3,1]`},
		"cume_dist":            {Call{Function: CumeDist}, `[0.25,0.75,0.75,1,1]`},
		"ntile":                {Call{Function: Ntile(3)}, `[1,1,2,3,1]`},
		"lag":                  {Call{Function: Shift(-1, false), Args: []int{2, 2, 3}}, `[0,1,null,4,0]`},
		"lead, ignoring nulls": {Call{Function: Shift(1, true), Args: []int{2, 2, 3}}, `[4,4,8,0,0]`},
		"nth_value":            {Call{Function: Nth(2, true), Args: []int{2}, Frame: toPeers}, `[null,4,4,4,null]`},
		"running sum":          {Call{Function: Aggregate(sum), Args: []int{2}, Frame: toPeers}, `[1,5,5,13,16]`},
		"sum over a range":     {Call{Function: Aggregate(sum), Args: []int{2}, Frame: lastTen}, `[1,5,5,8,16]`},
	} {
		if got := compute(t, c.call, partition, order, value, fallback, tenLess); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

// Frames this long are folded from the segment tree.
func TestLongFramesAgreeWithALoop(t *testing.T) {
	const rows, preceding = 200, 37
	values, want := make([]int, rows), make([]int, rows)
	for row := range rows {
		values[row] = row * row
		for _, value := range values[max(row-preceding, 0) : row+1] {
			want[row] += value
		}
	}
	list := func(numbers []int) string { return strings.ReplaceAll(fmt.Sprint(numbers), " ", ",") }
	frame := Frame{Start: Bound{Kind: ByRows, Offset: -preceding}, End: Bound{Kind: ByRows}}
	got := compute(t, Call{Function: Aggregate(sum), Args: []int{1}, Frame: frame}, list(make([]int, rows)), list(values))
	if got != list(want) {
		t.Errorf("got %s", got)
	}
}
