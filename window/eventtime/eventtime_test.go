package eventtime

import (
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/base/column/columntest"
	"github.com/arrowstream/arrowstream/internal/testing/check"
)

// push gives the observer a JSON list of times, and checks that it passes all rows on.
func push(t *testing.T, o *Observer, list string) {
	times, emitted := columntest.Parse(t, arrow.PrimitiveTypes.Int64, list), 0
	check.OK(t, o.Push(arrowexec.Batch{Columns: []arrow.Array{times}, Rows: times.Len()}, func(out arrowexec.Batch) error {
		emitted += out.Rows
		return nil
	}))
	if emitted != times.Len() {
		t.Errorf("emitted %d rows of %s", emitted, list)
	}
}

func TestTimesAreSplitAtTheHorizon(t *testing.T) {
	o := NewObserver(arrowexec.Env{Allocator: columntest.Allocator(t)}, 0)
	o.SetHorizon(10)
	for _, list := range []string{`[5, null, 3]`, `[null]`, `[10, 40, 11]`} {
		push(t, o, list)
	}
	seen, beyond, nulls := o.Take(), o.TakeBeyond(), o.TakeNulls()
	if seen != (Times{3, 3, 10, 18}) || beyond != (Times{2, 11, 40, 51}) || nulls != 2 {
		t.Errorf("got %+v, %+v beyond the horizon, and %d NULLs", seen, beyond, nulls)
	}
	if o.Take() != (Times{}) || o.TakeBeyond() != (Times{}) || o.TakeNulls() != 0 {
		t.Error("figures were returned twice")
	}
}

func TestTheSumOfLargeTimesDoesNotOverflow(t *testing.T) {
	const time = int64(1) << 52
	o := NewObserver(arrowexec.Env{}, 0)
	push(t, o, "["+strings.Repeat(fmt.Sprint(time, ","), 4095)+fmt.Sprint(time)+"]")
	if got := o.Take(); got.Sum/float64(got.Count) != float64(time) {
		t.Errorf("got %+v, want a mean of %d", got, time)
	}
}
