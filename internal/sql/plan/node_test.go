package plan

import (
	"slices"
	"strings"
	"testing"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/sinks"
)

// A sample is a kind of node that no other file knows. It implements only the required methods.
// It keeps the rows that it picks by Weight, and adds the column Rank.
type sample struct {
	Unary
	Weight expr.Expr
	Rank   *expr.Column
}

func (s *sample) Output() []*expr.Column {
	return slices.Concat(s.Input.Output(), []*expr.Column{s.Rank})
}

func (s *sample) rewrite(r rewriter) {
	s.Weight = r.expr(s.Weight)
	s.Rank = r.column(s.Rank)
}

func (s *sample) explain(p printer) string { return "Sample by " + p.as(p.top(s.Weight), s.Rank) }

// A streamingSample also implements some optional interfaces.
type streamingSample struct{ sample }

func (*streamingSample) checkStream(sinks.Mode) error { return nil }

func (*streamingSample) describeState(printer) stateDescription {
	return stateDescription{text: "a reservoir", remedy: "sample less"}
}

func (s *streamingSample) pushFilters(preds []predicate) Node { return pushThrough(s, preds, nil) }

func (s *streamingSample) pruneColumns(needed columnSet) Node { return pruneInputs(s, needed) }

// sampleOf samples a table with the columns k, ts and v. The weight holds a constant for the optimizer to fold.
func sampleOf(t *testing.T, table string) sample {
	t.Helper()
	input, _, err := analyzeScript("SELECT k, ts, v FROM " + table)
	if err != nil {
		t.Fatal(err)
	}
	one := expr.Fixed(types.Int, int32(1))
	weight := operator("*", input.Output()[2], operator("+", one, one))
	return sample{Unary{input}, weight, &expr.Column{Name: "rank", T: types.Long}}
}

// ranksOf returns the plan of SELECT rank FROM n WHERE v > 0.
func ranksOf(n Node) Node {
	v, rank := n.Output()[2], n.Output()[3]
	return selectColumns(&Filter{Unary{n}, operator(">", v, expr.Fixed(types.Int, int32(0)))}, []*expr.Column{rank})
}

func wantPlan(t *testing.T, n Node, want string) {
	t.Helper()
	if got := "\n" + Explain(n, sinks.Append); got != want {
		t.Errorf("got:%swant:%s", got, want)
	}
}

func TestNewNodeBlocksFiltersAndKeepsItsInputByDefault(t *testing.T) {
	n := ranksOf(new(sampleOf(t, "events")))
	if err := Check(n, sinks.Append); err != nil {
		t.Fatal(err)
	}
	wantPlan(t, optimize(t, n), `
Project rank
  Filter v > 0
    Project v, rank
      Sample by v * 2 AS rank
        Scan events: k, ts, v
`)
}

func TestNewNodeIsRefusedOnAStreamByDefault(t *testing.T) {
	err := Check(ranksOf(new(sampleOf(t, "STREAM(events)"))), sinks.Append)
	if !fault.IsInvalid(err) || !strings.Contains(err.Error(), "Sample cannot be used on a stream") {
		t.Errorf("got %v", err)
	}
}

func TestNewNodeIsRefusedInACorrelatedSubqueryByDefault(t *testing.T) {
	outer, inner := sampleOf(t, "events").Input, sampleOf(t, "clicks")
	inner.Input = &Filter{Unary{inner.Input}, operator("=", inner.Input.Output()[0], outer.Output()[0])}
	d := new(analyzer).decorrelator(outer, &inner, fault.Position{Line: 1})
	d.pull(&inner)
	if d.err == nil || !strings.Contains(d.err.Error(), "an outer column under Sample") {
		t.Errorf("got %v", d.err)
	}
}

func TestNewNodeOptsIntoPasses(t *testing.T) {
	n := ranksOf(&streamingSample{sampleOf(t, "STREAM(events)")})
	if err := Check(n, sinks.Append); err != nil {
		t.Fatal(err)
	}
	optimized := optimize(t, n)
	wantPlan(t, optimized, `
Project rank
  Sample by v * 2 AS rank
  | state: a reservoir
    Filter v > 0
      Stream events: v
`)
	if warnings := UnboundedState(optimized, sinks.Append); len(warnings) != 1 {
		t.Errorf("got the warnings %v, want one", warnings)
	}
}

func TestNewNodeIsCloned(t *testing.T) {
	original := ranksOf(new(sampleOf(t, "events")))
	want := "\n" + Explain(original, sinks.Append)
	copied, renamed, err := new(analyzer).clone(original, fault.Position{})
	if err != nil {
		t.Fatal(err)
	}
	wantPlan(t, original, want)
	wantPlan(t, copied, want)
	if renamed[original.Output()[0]] != expr.Expr(copied.Output()[0]) {
		t.Error("the substitution does not lead to the copy's column")
	}
	// validate fails if the copy reads a column of the original, or produces one again.
	if err := validate(&Join{Left: original, Right: copied}, columnSet{}); err != nil {
		t.Error(err)
	}
}

func TestLeafOfAnotherTypeSurvivesOptimization(t *testing.T) {
	type placeholder struct{ Leaf }
	a, b := &expr.Column{Name: "a", T: types.Int}, &expr.Column{Name: "b", T: types.Int}
	optimized := optimize(t, selectColumns(&placeholder{Leaf{[]*expr.Column{a, b}}}, []*expr.Column{b}))
	wantPlan(t, optimized, "\nProject b\n  Table: a, b\n")
	if leaf := optimized.Inputs()[0]; !is[*placeholder](leaf) {
		t.Errorf("the leaf became a %T", leaf)
	}
}
