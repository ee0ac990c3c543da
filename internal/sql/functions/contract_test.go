package functions

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/column/columntest"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format/render"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/kernels"
)

// edgeCases holds the values of each type that are most likely to break a kernel.
var edgeCases = []string{
	`void: null, null`,
	`boolean: true, false, null`,
	`tinyint: -128, 127, 0, null, -1`,
	`int: 1, -1, 0, null, 2, -2147483648, 3`,
	`bigint: 9223372036854775807, -9223372036854775808, null, -1, 0`,
	`decimal(38,2): "999999999999999999999999999999999999.99", "-0.01", "0", null`,
	`decimal(3,1): "99.9", "-99.9", null, "0"`,
	`float: 0.5, null, "NaN", -3e38`,
	`double: "NaN", "-Inf", 0, null, 1e308, -2.5, 5e-324`,
	`string: "", "1", "é\\", null, "2024-02-29", "day", "(a", "UTC", "$"`,
	`binary: "/w==", "", null`,
	`date: 2147483647, -2147483648, null, 0`,
	`timestamp: 9223372036854775807, -9223372036854775808, null, 1`,
	`timestamp_ntz: 9223372036854775807, null, -1`,
	`interval year to month: {"months": -2147483648}, null, {"months": 13}`,
	`interval day to second: -9223372036854775808, 0, null, 1`,
	`interval: {"months": 2147483647, "days": -1, "nanoseconds": 1000}, null`,
	`variant: {"metadata": "AQEAAWE=", "value": "AgEAAAIMBw=="}, null, {"metadata": "AQAA", "value": "AA=="}`,
	`array<int>: [], [2, null, 2, 1], null, [0]`,
	`array<string>: ["x", "1"], null, [null]`,
	`array<array<int>>: [[1], null], [[], [2]], null`,
	`map<string,int>: [{"key": "1", "value": null}], [], null`,
	`struct<a:string,b:int>: {"a": "x", "b": 1}, null, {}`,
}

// A sample is a column of edge cases. It is a slice of a longer array, so that its offset is not zero.
type sample struct {
	typ    *types.Type
	values arrow.Array
}

func samples(t *testing.T, rows int, random *rand.Rand) []sample {
	var all []sample
	for _, spec := range edgeCases {
		typ, values := parseColumn(t, spec)
		picks := make([]int32, rows+3)
		for i := range picks {
			picks[i] = random.Int32N(int32(values.Len()))
		}
		all = append(all, sample{typ, column.Slice(column.Heap(), kernels.Take(column.Heap(), values, picks), 3, rows+3)})
	}
	return all
}

// TestCallsKeepTheirContract binds every function and cast to many lists of argument types. For each
// call that binds, it checks the properties that the evaluator relies on.
func TestCallsKeepTheirContract(t *testing.T) {
	const rows = 12
	random := rand.New(rand.NewPCG(7, 8))
	pools := [][]sample{samples(t, rows, random), samples(t, rows, random), samples(t, rows, random)}
	binders := []Binder{{Settings: Settings{ANSI: true}}, {Settings: Settings{TimeZone: time.FixedZone("+01:00", 3600)}}}
	a := columntest.Arena(t)
	try := func(name string, chosen []sample, bind func(b Binder, args []expr.Expr) (expr.Expr, error)) {
		args, values := make([]expr.Expr, len(chosen)), map[expr.Expr]arrow.Array{}
		for i, s := range chosen {
			args[i] = (&expr.Column{T: s.typ})
			if random.IntN(4) == 0 {
				args[i] = &expr.Literal{T: s.typ, Value: column.Slice(column.Heap(), s.values, i, i+1)}
			}
			values[args[i]] = s.values
			name += " " + s.typ.String()
		}
		defer a.Reset()
		defer func() {
			if cause := recover(); cause != nil {
				t.Errorf("%s panics: %v", name, cause)
			}
		}()
		if e, err := bind(binders[random.IntN(2)], args); err == nil {
			checkContract(t, a, name, e, rows, values)
		} else if !fault.IsInvalid(err) {
			t.Errorf("%s does not blame the query: %v", name, err)
		}
	}
	for _, family := range families() {
		for _, f := range family.functions {
			for _, chosen := range argumentLists(&f, pools, random) {
				try(f.name(), chosen, func(b Binder, args []expr.Expr) (expr.Expr, error) { return b.Call(f.name(), args...) })
			}
		}
	}
	for _, from := range pools[0] {
		for _, to := range pools[1] {
			try("index", []sample{from, to}, func(b Binder, args []expr.Expr) (expr.Expr, error) { return b.Index(args[0], args[1]) })
			for _, cast := range []func(Binder, expr.Expr, *types.Type) (expr.Expr, error){Binder.Cast, Binder.Cast, Binder.TryCast, Binder.Store} {
				try("cast to "+to.typ.String()+" from", []sample{from}, func(b Binder, args []expr.Expr) (expr.Expr, error) {
					return cast(b, args[0], to.typ)
				})
			}
		}
	}
}

// argumentLists returns all lists of up to two samples that f takes, and some longer ones.
func argumentLists(f *function, pools [][]sample, random *rand.Rand) [][]sample {
	lists := [][]sample{nil}
	// A longer list of any types would seldom bind, so most of its arguments are ints and strings.
	likely := func(pool []sample) sample {
		kind := []types.Kind{types.KindInt, types.KindString}[random.IntN(2)]
		return pool[slices.IndexFunc(pool, func(s sample) bool { return s.typ.Kind == kind })]
	}
	for _, first := range pools[0] {
		lists = append(lists, []sample{first}, []sample{first, likely(pools[1]), likely(pools[2]), likely(pools[0])})
		for _, second := range pools[1] {
			lists = append(lists, []sample{first, second}, []sample{first, likely(pools[1]), likely(pools[2])})
		}
	}
	return slices.DeleteFunc(lists, func(list []sample) bool { return !f.takes(len(list)) })
}

// checkContract evaluates e by calling its kernels directly, and checks each result against the call's
// type and flags. It returns nil if e fails or cannot be evaluated that way.
func checkContract(t *testing.T, a *column.Arena, name string, e expr.Expr, rows int, columns map[expr.Expr]arrow.Array) arrow.Array {
	var args []arrow.Array
	for _, child := range expr.Children(e) {
		args = append(args, checkContract(t, a, name, child, rows, columns))
	}
	switch e := e.(type) {
	case *expr.Literal:
		return kernels.Repeat(a, e.Value, rows)
	case *expr.Column:
		return columns[e]
	case *expr.Call:
		if slices.Contains(args, nil) {
			return nil
		}
		kernel := e.Kernel
		switch {
		case e.Start != nil:
			kernel = e.Start(expr.BatchInfo{})
		case e.Higher != nil:
			return nil
		}
		result, err := kernel(a, rows, args)
		if _, malformed := errors.AsType[*expr.Malformed](err); err != nil && (!malformed || !e.Lenient) {
			if e.Total {
				t.Errorf("%s: %s is total, but fails: %v", name, e.Name, err)
			}
			return nil
		}
		if result.Len() != rows || !arrow.TypeEqual(result.DataType(), e.T.Arrow()) {
			t.Errorf("%s: %s gives %d rows of %s, not %d of %s", name, e.Name, result.Len(), result.DataType(), rows, e.T)
		}
		show, valid := render.Text(result, e.T, nil), column.ValidInAll(a, args...)
		for row := range rows {
			value := show(nil, row) // formatting every row also checks that the array is well formed
			checkNullRule(t, name, e, args, result, int32(row))
			if e.Strict && valid.Null(row) && !column.Valid(result).Null(row) {
				t.Errorf("%s: %s is strict, but gives %s for NULL", name, e.Name, value)
			}
		}
		return result
	}
	return nil
}

// checkNullRule checks that a call's result has no NULL in a row where its rule promises so, given the NULLs that its arguments have.
func checkNullRule(t *testing.T, name string, e *expr.Call, args []arrow.Array, result arrow.Array, row int32) {
	if e.Nulls == nil || !e.T.IsNested() && e.T.Kind != types.KindNull && result.IsValid(int(row)) {
		return
	}
	rows := []int32{row}
	given := make([]expr.Nullability, len(args))
	for i, arg := range args {
		given[i] = expr.NullabilityIn(arg, e.Args[i].Type(), rows)
	}
	if promised, found := e.Nulls(given), expr.NullabilityIn(result, e.T, rows); !keepsPromise(found, promised) {
		t.Errorf("%s: %s promises %v, but gives %v", name, e.Name, promised, found)
	}
}

func keepsPromise(found, promised expr.Nullability) bool {
	for i, part := range found.Parts {
		if !keepsPromise(part, promised.Part(i)) {
			return false
		}
	}
	return found.NotNull || !promised.NotNull
}
