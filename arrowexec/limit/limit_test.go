package limit

import (
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/column/columntest"
	"github.com/arrowstream/arrowstream/internal/testing/check"
)

// push gives an operator one micro-batch of JSON lists, and returns the values that pass.
func push(t *testing.T, op arrowexec.Blocking, lists ...string) (passed []int64) {
	collect := func(b arrowexec.Batch) error {
		passed = append(passed, column.Values[int64](b.Columns[0])...)
		return nil
	}
	for _, list := range lists {
		values := columntest.Parse(t, arrow.PrimitiveTypes.Int64, list)
		check.OK(t, op.Push(arrowexec.Batch{Columns: []arrow.Array{values}, Rows: values.Len()}, collect))
	}
	check.OK(t, op.EndBatch(arrowexec.Watermark{}, collect))
	return passed
}

func TestALimitCountsEachMicroBatchFromZero(t *testing.T) {
	l := New(arrowexec.Env{}, 1, 4)
	for range 2 {
		if got := push(t, l, `[0]`, `[1, 2]`, `[3, 4, 5]`, `[6]`); !slices.Equal(got, []int64{1, 2, 3}) {
			t.Errorf("got %v", got)
		}
	}
}

func TestAStreamsLimitGoesOnFromItsSavedCount(t *testing.T) {
	before, after := NewStream(arrowexec.Env{}, 3), NewStream(arrowexec.Env{}, 3)
	got := push(t, before, `[0, 1]`)
	check.OK(t, before.Tables()[0].Save(after.Tables()[0].Restore))
	got = append(got, push(t, after, `[2, 3]`, `[4]`)...)
	if !slices.Equal(got, []int64{0, 1, 2}) {
		t.Errorf("got %v", got)
	}
}
