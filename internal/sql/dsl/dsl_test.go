// The tests are in their own package because Caller skips the stack frames of package dsl.
package dsl_test

import (
	"errors"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/dsl"
	"github.com/arrowstream/arrowstream/internal/sql/functions"
)

func name(text string) sql.Expr { return &sql.Name{Parts: []string{text}} }

func wantInvalidInThisFile(t *testing.T, err error) {
	t.Helper()
	if e, ok := errors.AsType[*fault.Error](err); !ok || !e.Invalid || filepath.Base(e.Position.File) != "dsl_test.go" {
		t.Errorf("got %v, want an invalid-query error in this file", err)
	}
}

func TestNullsSortAsTheSmallestValue(t *testing.T) {
	e := name("a")
	plain := dsl.Wrap(e, nil)
	for _, test := range []struct {
		column dsl.Column
		want   sql.SortKey
	}{
		{plain, sql.SortKey{Expr: e, NullsFirst: true}},
		{dsl.Sorted(plain, true), sql.SortKey{Expr: e, Descending: true}},
		{dsl.Sorted(dsl.Sorted(plain, true), false), sql.SortKey{Expr: e, NullsFirst: true}},
	} {
		if got, err := dsl.SortKey(test.column); err != nil || got != test.want {
			t.Errorf("got %+v, %v, want %+v", got, err, test.want)
		}
	}
}

func TestExprsReturnsExpressionsOrTheFirstError(t *testing.T) {
	type userColumn dsl.Column
	a, b := name("a"), name("b")
	got, err := dsl.Exprs(userColumn(dsl.Wrap(a, nil)), userColumn(dsl.Wrap(b, nil)))
	if err != nil || !slices.Equal(got, []sql.Expr{a, b}) {
		t.Errorf("got %v, %v", got, err)
	}

	first, second := errors.New("first"), errors.New("second")
	got, err = dsl.Exprs(dsl.Wrap(a, nil), dsl.Wrap(nil, first), dsl.Wrap(nil, second))
	// Callers index the result before they look at the error, so it must keep its length.
	if !errors.Is(err, first) || len(got) != 3 {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestZeroValuesAreErrors(t *testing.T) {
	_, err := dsl.Exprs(dsl.Column{})
	wantInvalidInThisFile(t, err)
	_, err = dsl.User(dsl.Function{})
	wantInvalidInThisFile(t, err)
}

func TestCallerReturnsTheCallingLine(t *testing.T) {
	_, file, line, _ := runtime.Caller(0)
	if got, want := dsl.Caller(), (sql.At{File: file, Line: line + 1}); got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestFunctionNames(t *testing.T) {
	for _, valid := range []string{"f", "_score2", "Upper", "android", "window_size"} {
		user := &functions.User{Name: valid}
		if got, err := dsl.User(dsl.NewFunction(user, nil)); err != nil || got != user {
			t.Errorf("%q: got %v, %v", valid, got, err)
		}
	}
	for _, invalid := range []string{"", "2x", "a b", "go:f", "AND", "ilike", "isnotnull", "try_cast", "window_time"} {
		_, err := dsl.User(dsl.NewFunction(&functions.User{Name: invalid}, nil))
		wantInvalidInThisFile(t, err)
	}
}
