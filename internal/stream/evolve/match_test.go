package evolve

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/physical"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/internal/testing/plantest"
	"github.com/arrowstream/arrowstream/sinks"
)

// operatorsOf builds the stateful operators of a query over a stream t with the given columns.
func operatorsOf(t *testing.T, columns, query string) []*physical.StatefulOperator {
	logical := plantest.Optimize(t, query, &plantest.Table{Name: "t", Columns: columns})
	planned, err := physical.NewPlan(physical.Query{Logical: logical, Mode: sinks.Update, Workers: 1})
	check.OK(t, err)
	return physical.NewRuntime(physical.Config{Workers: 1}).Add(planned, physical.Bindings{}).Operators
}

func describe(operators []*physical.StatefulOperator) (stored []commitlog.Operator) {
	for _, op := range operators {
		stored = append(stored, op.Description())
	}
	return stored
}

func TestEditsOfAnAggregation(t *testing.T) {
	const columns = "k INT, v INT, w INT"
	stored := describe(operatorsOf(t, columns, "SELECT k, sum(v), max(v) FROM STREAM(t) GROUP BY k"))
	for _, c := range []struct {
		name, columns, query string
		// text is part of the refusal or, if there is none, of the last note.
		text           string
		isRefused      bool
		impact         Impact
		convertsLayout bool
	}{
		{name: "reworded", query: "SELECT x, sum(y), max(y) FROM (SELECT k x, v y FROM STREAM(t)) GROUP BY x", text: "keeps its state"},
		{name: "removed", query: "SELECT k, max(v) FROM STREAM(t) GROUP BY k", text: "sum(v) is dropped", convertsLayout: true},
		{
			name: "widened", columns: "k BIGINT, v INT", query: "SELECT k, sum(v), max(v) FROM STREAM(t) GROUP BY k",
			text: "widened from int to bigint", convertsLayout: true,
		},
		{
			name: "added", query: "SELECT k, sum(v), max(v), min(w) FROM STREAM(t) GROUP BY k",
			text: "min(w) is new", impact: Lossy, convertsLayout: true,
		},
		{
			name: "added over a new field", columns: columns + ", z INT", query: "SELECT k, sum(v), max(v), min(z) FROM STREAM(t) GROUP BY k",
			text: "min(z) is new", convertsLayout: true,
		},
		{name: "other key", query: "SELECT w, sum(v) FROM STREAM(t) GROUP BY w", text: "the key w is new", isRefused: true},
		{name: "other kind", query: "SELECT DISTINCT ON (k) k, v FROM STREAM(t)", text: "the operator is new", isRefused: true},
		{name: "no state", query: "SELECT k FROM STREAM(t)", text: "a stateful operator is gone", isRefused: true},
	} {
		t.Run(c.name, func(t *testing.T) {
			migrations, err := Match(operatorsOf(t, cmp.Or(c.columns, columns), c.query), stored, []string{"k", "v", "w"}, fault.Position{})
			if c.isRefused {
				check.Error(t, err, c.text)
				return
			}
			check.OK(t, err)
			m := migrations[0]
			last := m.Notes[len(m.Notes)-1]
			if !strings.Contains(last.Text, c.text) || last.Impact != c.impact || m.ChangesLayout() != c.convertsLayout {
				t.Errorf("got the notes %v, and a change of layout: %t", m.Notes, m.ChangesLayout())
			}
		})
	}
}

func TestSimilarOperatorsAreToldApartByTheirFilters(t *testing.T) {
	union := func(first, second int) []*physical.StatefulOperator {
		const part = "SELECT * FROM (SELECT DISTINCT ON (k) k, v FROM STREAM(t) WHERE v = %d)"
		return operatorsOf(t, "k INT, v INT", fmt.Sprintf(part+" UNION ALL "+part, first, second))
	}
	stored, swapped := describe(union(1, 2)), union(2, 1)
	_, err := Match(swapped, stored, nil, fault.Position{})
	check.OK(t, err)
	if swapped[0].Name != stored[1].Name || swapped[1].Name != stored[0].Name {
		t.Errorf("the operators are named %s and %s", swapped[0].Name, swapped[1].Name)
	}
	_, err = Match(union(3, 4), stored, nil, fault.Position{})
	check.Error(t, err, "cannot be told from a similar operator")
}
