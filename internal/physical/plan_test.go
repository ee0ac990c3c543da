package physical

import (
	"cmp"
	"flag"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/internal/testing/plantest"
	"github.com/arrowstream/arrowstream/sinks"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func describedTables() []*plantest.Table {
	return []*plantest.Table{
		{Name: "events", Columns: "k STRING, ts TIMESTAMP, v INT"},
		{Name: "clicks", Columns: "k STRING, ts TIMESTAMP, page STRING"},
		{Name: "users", Columns: "k STRING, name STRING"},
	}
}

// Each file of the archive has a query, a line of dashes, and its plan. The words of the file's name are its options.
func TestPlans(t *testing.T) {
	const path = "testdata/plans.txtar"
	archive, err := txtar.ParseFile(path)
	check.OK(t, err)
	for i, file := range archive.Files {
		t.Run(file.Name, func(t *testing.T) {
			text, want, _ := strings.Cut(string(file.Data), "----\n")
			planned, err := NewPlan(queryFor(t, text, file.Name))
			check.OK(t, err)
			got := planned.Explain()
			archive.Files[i].Data = []byte(text + "----\n" + got)
			if got != want && !*update {
				t.Errorf("got\n%swant\n%s", got, want)
			}
		})
	}
	if *update {
		check.OK(t, os.WriteFile(path, txtar.Format(archive), 0o644))
	}
}

func queryFor(t *testing.T, text, options string) Query {
	q := Query{Logical: plantest.Analyze(t, text, describedTables()...), Mode: sinks.Append, Workers: 4}
	q.Parallel = !strings.Contains(options, "to the console")
	if strings.Contains(options, "update mode") {
		q.Mode = sinks.Update
	}
	if strings.Contains(options, "one worker") {
		q.Workers = 1
	}
	if !strings.Contains(options, "late rows") {
		q.Logical = plan.Optimize(q.Logical)
		return q
	}
	q.Logical = plan.Optimize(plan.KeepLateRows(q.Logical))
	q.Late = NewLateTable(q.Logical)
	return q
}

func TestOnlyLoadingAndRunningOpenATable(t *testing.T) {
	left := &plantest.Table{Name: "l", Columns: "k INT", Splits: []string{`[{"k": 1}, {"k": 2}]`}}
	right := &plantest.Table{Name: "r", Columns: "k INT", Splits: []string{`[{"k": 2}]`}}
	expectOpened := func(when string, wantLeft, wantRight int64) {
		t.Helper()
		if left.Opened.Load() != wantLeft || right.Opened.Load() != wantRight {
			t.Fatalf("after %s, the tables were opened %d and %d times", when, left.Opened.Load(), right.Opened.Load())
		}
	}
	h := newHarness(t, 2, 8)
	out := h.add(plantest.Optimize(t, "SELECT k FROM l JOIN r USING (k)", left, right), sinks.Append)
	expectOpened("building", 0, 0)
	check.OK(t, h.LoadStatic(t.Context()))
	expectOpened("loading", 0, 1)
	check.OK(t, h.RunBatch(t.Context()))
	expectOpened("running", 1, 1)
	if !slices.Equal(out.rows, []string{"2"}) {
		t.Errorf("got %q", out.rows)
	}
}

// doubled is a physical node that only this file knows. It gives each batch twice.
type doubled struct{ unary }

func (*doubled) describe(plan.Notation) string { return "Doubled" }

func (d *doubled) build(b *builder) pipeline {
	return b.streaming(d, func() arrowexec.Operator { return d })
}

func (*doubled) Push(in arrowexec.Batch, emit arrowexec.Emit) error {
	return cmp.Or(emit(in), emit(in))
}

func TestANewNodeNeedsNoOtherChange(t *testing.T) {
	logical := plantest.Optimize(t, "SELECT id FROM range(2)")
	p := &planner{Query: Query{Logical: logical, Workers: 2}, current: logical}
	planned := &Plan{Query: p.Query, Root: p.gather(&doubled{p.above(p.lower(logical, requireAll(logical)))})}
	if !strings.Contains(planned.Explain(), "Doubled\n") {
		t.Errorf("the plan is\n%s", planned.Explain())
	}
	h := newHarness(t, 2, 8)
	out := h.addPlan(planned)
	check.OK(t, h.run())
	if want := []string{"0", "1", "0", "1"}; !slices.Equal(out.rows, want) {
		t.Errorf("got %q, want %q", out.rows, want)
	}
}

func TestALogicalNodeWithoutAnOperatorIsAnError(t *testing.T) {
	type unknown struct{ *plan.Values }
	_, err := NewPlan(Query{Logical: unknown{&plan.Values{}}, Workers: 1})
	check.Error(t, err, "no operator for physical.unknown")
}

func TestWatermarkAt(t *testing.T) {
	joined := Watermark{Defined: true, Lag: 30}.combine(Watermark{}).combine(Watermark{Defined: true})
	for query, want := range map[int64]int64{0: 0, 20: 0, 100: 70} {
		if got := joined.At(query); got != want {
			t.Errorf("at %d: got %d, want %d", query, got, want)
		}
	}
	if got := (Watermark{}).At(100); got != arrowexec.NoTime {
		t.Errorf("without a clause: got %d", got)
	}
}
