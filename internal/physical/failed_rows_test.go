package physical

import (
	"slices"
	"strings"
	"testing"

	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/internal/testing/plantest"
	"github.com/arrowstream/arrowstream/sinks"
)

func divisors() *plantest.Table {
	return &plantest.Table{Name: "t", Columns: "k INT, n INT, note STRING", Splits: []string{
		`[{"k": 1, "n": 2, "note": "a"}, {"k": 2, "n": 0, "note": "b"}]`,
		`[{"k": 1, "n": 3, "note": "c"}, {"k": 3, "n": 6, "note": "d"}]`,
	}}
}

func TestARowThatFailsIsShownWhole(t *testing.T) {
	h := newHarness(t, 2, 8)
	h.add(plantest.Optimize(t, "SELECT 6 div n FROM t", divisors()), sinks.Append)
	check.Error(t, h.run(), "DIVIDE_BY_ZERO", "row: t", `{"k":2,"n":0,"note":"b"}`)
}

// The probe has to follow the row through the sequence column and the deduplication.
func TestARowThatFailsAfterADeduplicationIsSetAside(t *testing.T) {
	logical := plantest.Optimize(t, "SELECT 6 div n FROM (SELECT DISTINCT ON (k) k, n FROM STREAM(t)) LIMIT 10", divisors())
	planned, err := NewPlan(Query{Logical: logical, Mode: sinks.Append, Workers: 2, Failed: FailedTable()})
	check.OK(t, err)
	h := newHarness(t, 2, 8)
	out := h.addPlan(planned)
	check.OK(t, h.run())
	if want := []string{"3", "1"}; !slices.Equal(out.rows, want) {
		t.Errorf("got %q, want %q", out.rows, want)
	}
	if failed := out.failed.rows; len(failed) != 1 || !strings.HasSuffix(failed[0], `{"k":2,"n":0,"note":"b"}`) {
		t.Errorf("the failed rows are %q", failed)
	}
}
