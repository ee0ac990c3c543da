package userstate

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/base/column/columntest"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/testing/check"
)

type stored[T any] struct {
	Cell  Cell
	Value T
}

type testState struct {
	Total stored[int64]
	Timer stored[int64]
}

type testRow struct{ N int64 }

type testOutput struct{ Text string }

// totals adds up each key's rows. Ten microseconds of event time after a key's last rows, a timer removes its total.
func totals() Program[int64, testRow, testState, testOutput] {
	fields := reflect.TypeFor[testState]()
	return Program[int64, testRow, testState, testOutput]{
		Name:      "totals",
		Time:      EventTime,
		Variables: []Variable{{Name: "total", Field: fields.Field(0)}, {Name: "timers", Field: fields.Field(1)}},
		OnRows: func(out []testOutput, key int64, rows []testRow, s *testState) ([]testOutput, error) {
			for _, row := range rows {
				if row.N < 0 {
					panic("a negative row")
				}
				s.Total.Value += row.N
			}
			s.Total.Cell.Exists, s.Total.Cell.Changed = true, true
			s.Timer.Cell.Exists, s.Timer.Cell.Changed = true, true
			s.Timer.Cell.Expiry = s.Timer.Cell.Watermark + 10
			return append(out, testOutput{fmt.Sprint(key, rows, s.Total.Value)}), nil
		},
		OnTimers: func(out []testOutput, key int64, s *testState) ([]testOutput, error) {
			s.Total.Cell.Exists, s.Total.Cell.Changed = false, true
			return append(out, testOutput{fmt.Sprint(key, " expired")}), nil
		},
	}
}

func newTotals(t *testing.T) Operator {
	schemas := Schemas{Keys: []types.Field{{Name: "k", Type: types.Long}}, Row: []types.Field{{Name: "n", Type: types.Long}}}
	bound, err := totals().Bind(schemas, fault.Position{})
	check.OK(t, err)
	return bound.New(arrowexec.Env{}, new(int64), false)
}

// runBatch pushes each pair of a key and a value as a batch of its own, and then ends the micro-batch.
func runBatch(t *testing.T, op Operator, watermark int64, rows ...[2]int) (out []string, err error) {
	for _, row := range rows {
		key := columntest.Parse(t, arrow.PrimitiveTypes.Int64, fmt.Sprint(row[:1]))
		value := columntest.Parse(t, arrow.PrimitiveTypes.Int64, fmt.Sprint(row[1:]))
		check.OK(t, op.Push(arrowexec.Batch{Columns: []arrow.Array{key, value}, Rows: 1}, nil))
	}
	err = op.EndBatch(arrowexec.Watermark{Current: watermark}, func(b arrowexec.Batch) error {
		for row := range b.Rows {
			out = append(out, strings.Clone(b.Columns[0].ValueStr(row)))
		}
		return nil
	})
	return out, err
}

func TestAKeyIsCalledOnceWithItsRowsAndThenByItsTimer(t *testing.T) {
	op := newTotals(t)
	for _, batch := range []struct {
		watermark int64
		rows      [][2]int
		want      []string
	}{
		{0, [][2]int{{1, 5}, {2, 1}, {1, 3}}, []string{"1 [{5} {3}] 8", "2 [{1}] 1"}},
		{9, [][2]int{{1, 1}}, []string{"1 [{1}] 9"}},
		{10, nil, []string{"2 expired"}},
		{11, [][2]int{{2, 4}}, []string{"2 [{4}] 4"}},
	} {
		got, err := runBatch(t, op, batch.watermark, batch.rows...)
		check.OK(t, err)
		if !slices.Equal(got, batch.want) {
			t.Errorf("at %d: got %q, want %q", batch.watermark, got, batch.want)
		}
	}
}

func TestAPanicInTheUsersCodeIsAnError(t *testing.T) {
	_, err := runBatch(t, newTotals(t), 0, [2]int{1, -1})
	check.Error(t, err, "totals", "a negative row")
}
