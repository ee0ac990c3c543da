package typed

import (
	"reflect"
	"testing"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/column/columntest"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/testing/check"
)

type item struct {
	Name  string `sql:"label"`
	Count uint8
}

type order struct {
	ID      int
	Paid    bool
	Tip     *float64
	At      time.Time
	Wait    time.Duration
	Raw     []byte
	Items   []item
	Totals  map[string]int32
	Ignored int `sql:"-"`
}

func TestValuesComeBackFromColumns(t *testing.T) {
	shape, err := For[order]()
	check.OK(t, err)
	const wantType = "struct<ID:bigint,Paid:boolean,Tip:double,At:timestamp,Wait:interval day to second,Raw:binary," +
		"Items:array<struct<label:string,Count:smallint>>,Totals:map<string,int>>"
	if got := shape.SQL.String(); got != wantType {
		t.Errorf("got the type %s", got)
	}

	tip, at := 1.5, time.UnixMicro(123).UTC()
	want := []order{
		{1, true, &tip, at, time.Minute, []byte{0, 255}, []item{{"pen", 200}, {"", 0}}, map[string]int32{"b": 2, "a": 1}, 0},
		{At: at}, // nil is NULL, which differs from empty
		{At: at, Raw: []byte{}, Items: []item{}, Totals: map[string]int32{}},
	}
	a := columntest.Arena(t)
	read, err := NewReader[order](shape.SQL.Schema())
	check.OK(t, err)
	got, err := read(column.Record(a, shape.SQL.Schema(), shape.EncodeRows(a, Each(want))))
	check.OK(t, err)
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

// decode reads a JSON list of a SQL type as values of T.
func decode[T any](t *testing.T, from *types.Type, list string) error {
	shape, err := For[T]()
	if err != nil {
		return err
	}
	decoder, err := shape.Decoder("x", from)
	if err != nil {
		return err
	}
	col := columntest.Parse(t, from.Arrow(), list)
	return decoder(columntest.Arena(t), col, Each(make([]T, col.Len())))
}

func TestWhatAGoTypeCannotHoldIsRefused(t *testing.T) {
	type node struct{ Next *node }
	check.OK(t, decode[int8](t, types.Long, "[127, -128]"))
	check.Error(t, decode[int8](t, types.Long, "[1, 128]"), "CAST_OVERFLOW", "x is 128")
	check.OK(t, decode[*int](t, types.Long, "[null]"))
	check.Error(t, decode[int](t, types.Long, "[null]"), "x is NULL", "use a pointer")
	check.Error(t, decode[int](t, types.String, "[]"), "CANNOT_UP_CAST_DATATYPE")
	check.Error(t, decode[item](t, types.Struct(types.Field{Name: "labels", Type: types.String}), "[]"), `no column "x.label"`)
	check.Error(t, decode[uint64](t, types.Long, "[]"), "has no SQL type")
	check.Error(t, decode[node](t, types.Long, "[]"), "contains itself")
	check.Error(t, decode[struct{ time.Location }](t, types.Long, "[]"), "unexported field")
}

func TestAKeyEqualsItsStoredCopy(t *testing.T) {
	type key struct {
		At   time.Time
		Wait time.Duration
	}
	given := key{time.Unix(5, 1999).In(time.FixedZone("east", 3600)), 2999}
	if got, want := AsStored(given), (key{time.Unix(5, 1000).UTC(), 2000}); got != want {
		t.Errorf("got %v, want %v", got, want)
	}
	if !KeepsEquality(reflect.TypeFor[key]()) || KeepsEquality(reflect.TypeFor[struct{ P *int }]()) {
		t.Error("only the type without a pointer keeps equality")
	}
}
