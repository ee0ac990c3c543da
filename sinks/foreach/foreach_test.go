package foreach

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column/columntest"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/internal/sinktest"
)

var table = types.Struct(types.Field{Name: "n", Type: types.Int})

func open(t *testing.T, sink sinks.Sink) sinks.Writer {
	w, err := sink.Open(t.Context(), sinks.Request{Schema: table.Schema()})
	check.OK(t, err)
	return w
}

type number struct{ N int32 }

func TestBatchGetsEachMicroBatchWholeAndMayKeepIt(t *testing.T) {
	kept := map[int64]arrow.RecordBatch{}
	w := open(t, Batch(func(_ context.Context, id int64, rows arrow.RecordBatch) error {
		kept[id] = rows
		return nil
	}))
	check.OK(t, sinktest.Deliver(t, w, table, 4, "[1,2]", "[null]"))
	check.OK(t, sinktest.Deliver(t, w, table, 5))
	check.OK(t, sinktest.Deliver(t, w, table, 6, "[3]"))
	for id, want := range map[int64]string{4: "[1,2,null]", 5: "[]", 6: "[3]"} {
		if got := columntest.JSON(t, kept[id].Column(0)); got != want {
			t.Errorf("batch %d is %s, want %s", id, got, want)
		}
	}
}

func TestRowsGetsGoValues(t *testing.T) {
	var got []number
	w := open(t, Rows[number](func(_ context.Context, _ int64, rows []number) error {
		got = rows
		return nil
	}))
	check.OK(t, sinktest.Deliver(t, w, table, 0, "[1,2]", "[3]"))
	if !slices.Equal(got, []number{{1}, {2}, {3}}) {
		t.Errorf("got %v", got)
	}
}

func TestRowStopsAtTheFirstError(t *testing.T) {
	errFull := errors.New("full")
	var seen []int32
	w := open(t, Row[number](func(_ context.Context, row number) error {
		seen = append(seen, row.N)
		if row.N == 2 {
			return errFull
		}
		return nil
	}))
	if err := sinktest.Deliver(t, w, table, 0, "[1,2,3]"); !errors.Is(err, errFull) || !slices.Equal(seen, []int32{1, 2}) {
		t.Errorf("saw %v, and returned %v", seen, err)
	}
}

func TestAPanicBecomesAnError(t *testing.T) {
	for _, sink := range []sinks.Sink{
		Batch(func(context.Context, int64, arrow.RecordBatch) error { panic("boom") }),
		Row[number](func(context.Context, number) error { panic("boom") }),
		Rows[number](func(context.Context, int64, []number) error { panic("boom") }),
	} {
		check.Error(t, sinktest.Deliver(t, open(t, sink), table, 0, "[1]"), "foreach", "boom")
	}
}

func TestDescribeRefusesANilFunctionAndAMissingColumn(t *testing.T) {
	for _, sink := range []sinks.Sink{Batch(nil), Row[number](nil), Rows[number](nil)} {
		_, err := sink.Describe(t.Context(), table.Schema())
		check.Error(t, err, "is nil")
	}
	type other struct{ Price int32 }
	_, err := Row[other](func(context.Context, other) error { return nil }).Describe(t.Context(), table.Schema())
	check.Error(t, err, "Price")
}
