package gather

import (
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/column/columntest"
)

func TestRowsGathersEachColumnOnce(t *testing.T) {
	words := columntest.Parse(t, arrow.BinaryTypes.String, `["a", null, "c"]`)
	numbers := columntest.Parse(t, arrow.PrimitiveTypes.Int64, `[1, 2, 3]`)
	out := Rows(columntest.Arena(t), column.Batch{Columns: []arrow.Array{words, nil, numbers, words}, Rows: 3}, []int32{2, 1, 2, 0})
	got := columntest.JSON(t, out.Columns[0]) + columntest.JSON(t, out.Columns[2])
	if want := `["c",null,"c","a"][3,2,3,1]`; got != want || out.Rows != 4 {
		t.Errorf("got %d rows, %s; want 4, %s", out.Rows, got, want)
	}
	if out.Columns[1] != nil || out.Columns[3] != out.Columns[0] {
		t.Error("a nil column was filled, or a repeated one was gathered twice")
	}
}

func TestSelectedCopiesOnlyIfRowsAreDropped(t *testing.T) {
	a := columntest.Arena(t)
	in := column.Batch{Columns: []arrow.Array{columntest.Parse(t, arrow.PrimitiveTypes.Int64, `[1, 2, 3]`)}, Rows: 3}
	if Selected(a, in, []int32{0, 1, 2}).Columns[0] != in.Columns[0] {
		t.Error("selecting every row made a copy")
	}
	if got := columntest.JSON(t, Selected(a, in, []int32{0, 2}).Columns[0]); got != "[1,3]" {
		t.Errorf("got %s, want [1,3]", got)
	}
}
