package expr

import (
	"errors"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/kernels"
)

func long(n int64) *Literal { return Fixed(types.Long, n) }

func longColumn(name string) *Column { return &Column{Name: name, T: types.Long} }

func longs(values ...int64) arrow.Array {
	out, arr := column.NewFixed[int64](column.Heap(), types.Long.Arrow(), len(values), nil)
	copy(out, values)
	return arr
}

// plus adds two bigints that are never NULL.
func plus(x, y Expr) *Call {
	kernel := func(_ *column.Arena, rows int, args []arrow.Array) (arrow.Array, error) {
		sums := make([]int64, rows)
		for row := range sums {
			sums[row] = column.Values[int64](args[0])[row] + column.Values[int64](args[1])[row]
		}
		return longs(sums...), nil
	}
	return &Call{Name: "+", Args: []Expr{x, y}, T: types.Long, Kernel: kernel, Total: true}
}

func failing(err error) *Call {
	kernel := func(*column.Arena, int, []arrow.Array) (arrow.Array, error) { return nil, err }
	return &Call{Name: "fail", T: types.Long, Kernel: kernel, Position: fault.Position{Line: 7}}
}

func wantLongs(t *testing.T, got arrow.Array, err error, want ...int64) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	if values := column.Values[int64](kernels.Decode(column.Heap(), got)); !slices.Equal(values, want) {
		t.Errorf("got %v, want %v", values, want)
	}
}

func TestEqual(t *testing.T) {
	a := longColumn("a")
	random := &Call{Name: "rand", T: types.Double, Volatile: true}
	inZone := plus(a, a)
	inZone.Detail = "Asia/Tokyo"
	identity := func(name string, slot int) Expr {
		v := &Variable{Column: *longColumn(name), Slot: slot}
		return &Lambda{Params: []*Variable{v}, Body: v}
	}
	for name, test := range map[string]struct {
		x, y Expr
		want bool
	}{
		"same structure":            {plus(a, long(1)), plus(a, long(1)), true},
		"different constants":       {plus(a, long(1)), plus(a, long(2)), false},
		"columns with one name":     {a, longColumn("a"), false},
		"constants of two types":    {long(1), Fixed(types.Timestamp, int64(1)), false},
		"NULL and zero":             {Null(types.Long), long(0), false},
		"different details":         {plus(a, a), inZone, false},
		"two volatile calls":        {random, new(*random), false},
		"AND and OR":                {&And{Bool(true), Bool(true)}, &Or{Bool(true), Bool(true)}, false},
		"renamed lambda parameters": {identity("x", 0), identity("y", 0), true},
		"different lambda slots":    {identity("x", 0), identity("x", 1), false},
		"both nil":                  {nil, nil, true},
		"one nil":                   {a, nil, false},
	} {
		if Equal(test.x, test.y) != test.want || Equal(test.y, test.x) != test.want {
			t.Errorf("%s: want Equal to be %v in both orders", name, test.want)
		}
	}
}

func TestReplaceRewritesACopyAndSkipsReplacements(t *testing.T) {
	a, b := longColumn("a"), longColumn("b")
	build := func(value Expr) Expr {
		return &Case{When: []Expr{Bool(true)}, Then: []Expr{plus(value, b)}, Else: &Coalesce{Args: []Expr{value}}}
	}
	original := build(a)
	got := Replace(original, func(part Expr) Expr {
		if part == Expr(a) {
			return plus(a, a)
		}
		return nil
	})
	if !Equal(got, build(plus(a, a))) {
		t.Error("the result does not have a + a in place of each a")
	}
	if !Equal(original, build(a)) {
		t.Error("the original has changed")
	}
}

func TestColumnsListsEachOnceInOrder(t *testing.T) {
	a, b := longColumn("a"), longColumn("b")
	parameter := &Variable{Column: *longColumn("x")}
	if got := Columns(plus(b, parameter), nil, plus(a, b)); !slices.Equal(got, []*Column{b, a}) {
		t.Errorf("got %v", got)
	}
}

func TestPropertiesIncludeSubexpressions(t *testing.T) {
	for name, test := range map[string]struct {
		part                        Expr
		constant, volatile, canFail bool
	}{
		"literal":       {part: long(1), constant: true},
		"column":        {part: longColumn("a")},
		"clock":         {part: &Clock{}},
		"volatile call": {part: &Call{T: types.Long, Volatile: true, Total: true}, volatile: true},
		"failing call":  {part: failing(nil), constant: true, canFail: true},
	} {
		e := plus(long(1), test.part)
		if IsConstant(e) != test.constant || IsVolatile(e) != test.volatile || CanFail(e) != test.canFail {
			t.Errorf("%s: constant is %v, volatile is %v, and can fail is %v", name, IsConstant(e), IsVolatile(e), CanFail(e))
		}
	}
}

func TestConjunctsKeepTheirOrder(t *testing.T) {
	a, b, c := longColumn("a"), longColumn("b"), longColumn("c")
	want := []Expr{a, &Or{b, &And{a, c}}, c}
	if got := Conjuncts(Conjoin(want)); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if Conjoin(nil) != nil || Conjuncts(nil) != nil {
		t.Error("no conjuncts should correspond to a nil expression")
	}
}

func TestIntExtendsTheSignOfEachWidth(t *testing.T) {
	for _, l := range []*Literal{Fixed(types.Byte, int8(-5)), Fixed(types.Short, int16(-5)), Fixed(types.Date, int32(-5)), long(-5)} {
		if l.Int() != -5 {
			t.Errorf("the %s is %d", l.T, l.Int())
		}
	}
}

func TestCompileFindsColumnsByIdentity(t *testing.T) {
	first, second := longColumn("a"), longColumn("a")
	batch := column.Batch{Columns: []arrow.Array{longs(1, 2), longs(10, 20)}, Rows: 2}
	got, err := Compile(plus(second, long(5)), []*Column{first, second}, nil).Eval(column.Heap(), batch)
	wantLongs(t, got, err, 15, 25)
}

func TestOnlyTheSelectedBranchFails(t *testing.T) {
	choose := func(fail bool) Expr {
		return &Case{When: []Expr{Bool(fail)}, Then: []Expr{failing(fault.Failed("BOOM", "it failed"))}, Else: long(3)}
	}
	if got, err := Evaluate(choose(false)); err != nil || got.Int() != 3 {
		t.Errorf("got %v, %v", got, err)
	}
	_, err := Evaluate(choose(true))
	if e, ok := errors.AsType[*fault.Error](err); !ok || e.Condition != "BOOM" || e.Position.Line != 7 {
		t.Errorf("got %v, want BOOM at the call's position", err)
	}
}

func TestMalformedValuesAreReportedWithoutFailing(t *testing.T) {
	first, second := errors.New("first"), errors.New("second")
	lenient := func(*column.Arena, int, []arrow.Array) (arrow.Array, error) {
		var m Malformed
		m.Add(func() error { return first })
		m.Add(func() error { return second })
		return longs(4, 5), m.Err()
	}
	var reported Malformed
	run := &Run{Malformed: func(count int64, cause error) { reported = Malformed{count, cause} }}
	a := longColumn("a")
	call := &Call{Args: []Expr{a}, T: types.Long, Kernel: lenient, Lenient: true}
	got, err := Compile(call, []*Column{a}, run).Eval(column.Heap(), column.Batch{Columns: []arrow.Array{longs(0, 0)}, Rows: 2})
	wantLongs(t, got, err, 4, 5)
	if reported.Count != 2 || !errors.Is(reported.First, first) {
		t.Errorf("reported %d values and the cause %v", reported.Count, reported.First)
	}
}

func TestVolatileKernelRestartsWithEachMicroBatch(t *testing.T) {
	counter := &Call{T: types.Long, Volatile: true, Start: func(m BatchInfo) Kernel {
		next := 100 * m.Ordinal
		return func(*column.Arena, int, []arrow.Array) (arrow.Array, error) {
			next++
			return longs(next), nil
		}
	}}
	run := new(Run)
	compiled := Compile(counter, nil, run)
	for _, test := range []struct{ ordinal, want int64 }{{1, 101}, {1, 102}, {2, 201}} {
		run.Ordinal = test.ordinal
		got, err := compiled.Eval(column.Heap(), column.Batch{Rows: 1})
		wantLongs(t, got, err, test.want)
	}
}

func TestLambdaReadsTheColumnsOfEachParametersRow(t *testing.T) {
	unused, a, x := longColumn("unused"), longColumn("a"), &Variable{Column: *longColumn("x")}
	apply := func(_ *column.Arena, _ int, _ []arrow.Array, lambdas []Closure) (arrow.Array, error) {
		return lambdas[0]([]int32{2, 0, 2}, longs(1, 2, 3))
	}
	call := &Call{Args: []Expr{&Lambda{Params: []*Variable{x}, Body: plus(a, x)}}, T: types.Long, Higher: apply}
	compiled := Compile(call, []*Column{unused, a}, nil)
	got, err := compiled.Eval(column.Heap(), column.Batch{Columns: []arrow.Array{longs(0, 0, 0), longs(10, 20, 30)}, Rows: 3})
	wantLongs(t, got, err, 31, 12, 33)
	if reads := compiled.Reads(); !slices.Equal(reads, []int{1}) {
		t.Errorf("the call reads the input columns %v, want only column 1", reads)
	}
}
