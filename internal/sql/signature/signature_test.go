package signature

import (
	"maps"
	"slices"
	"testing"

	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/internal/testing/plantest"
)

// The signature of every function is recorded in the tests of package stream, which also see how it is stored.

func optimized(t *testing.T, query string) plan.Node {
	return plantest.Optimize(t, query,
		&plantest.Table{Name: "a", Columns: "k STRING, v INT, st STRUCT<x: INT>"},
		&plantest.Table{Name: "b", Columns: "k STRING, w INT"})
}

func ofLastColumn(t *testing.T, query string) commitlog.Meaning {
	root := optimized(t, query)
	return Of(root, root.Output()[len(root.Output())-1])
}

func TestASignatureIsInTheTermsOfTheSources(t *testing.T) {
	for query, want := range map[string]string{
		"SELECT v + 1 FROM STREAM(a)":                                     "+(v, 1)",
		"SELECT n + 1.0 FROM (SELECT CAST(v AS BIGINT) n FROM STREAM(a))": "+(v, 1)",
		"SELECT st.x FROM STREAM(a)":                                      "st.x",
		"SELECT k, sum(v) FILTER (WHERE v > 0) FROM STREAM(a) GROUP BY k": "sum(v where >(v, 0))",
		"SELECT w FROM STREAM(a) JOIN STREAM(b) USING (k)":                "right.w",
		"SELECT w FROM STREAM(a) JOIN b USING (k)":                        "lookup(k).w",
	} {
		if got := ofLastColumn(t, query).Expr; got != want {
			t.Errorf("%s: got %s, want %s", query, got, want)
		}
	}
}

func TestAUnionIsSignedForEachSource(t *testing.T) {
	got := ofLastColumn(t, "SELECT v FROM STREAM(a) UNION ALL SELECT w FROM STREAM(b)")
	if got.Expr != "v" || !maps.Equal(got.Except, map[string]string{"b": "w"}) {
		t.Errorf("got %+v", got)
	}
}

func TestATryFunctionAlsoHasItsPlainSignature(t *testing.T) {
	got := ofLastColumn(t, "SELECT try_add(v, 1) FROM STREAM(a)")
	if got.Expr != "try_add(v, 1)" || got.Plain == nil || got.Plain.Expr != "+(v, 1)" || !slices.Equal(got.Needs, []string{"v"}) {
		t.Errorf("got %+v", got)
	}
}

func TestFiltersDependOnTheConditionsAndNotOnTheirOrder(t *testing.T) {
	of := func(where string) string { return Filters(optimized(t, "SELECT k FROM STREAM(a) "+where)) }
	if of("") != "" || of("WHERE v > 0 AND k = 'x'") != of("WHERE k = 'x' AND v > 0") || of("WHERE v > 0") == of("WHERE v > 1") {
		t.Error("the digests do not follow the conditions")
	}
}

func TestInputFieldsIncludeThoseThatAreNotUsed(t *testing.T) {
	if got := InputFields(optimized(t, "SELECT k FROM STREAM(a)")); !slices.Equal(got, []string{"k", "st", "st.x", "v"}) {
		t.Errorf("got %q", got)
	}
}
