package arrowstream

import (
	"errors"
	"fmt"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/progress"
)

// violations names the observation that counts, for each expectation, the rows that violate it.
const violations = "violations"

// expecting holds a flow's rows to its dataset's expectations.
func expecting(query sql.Query, d *dataset) sql.Query {
	if d.Expectations == nil {
		return query
	}
	counted := &sql.Observe{At: d.At, Input: query, Name: violations}
	// One CASE keeps its order, so that a row which would be dropped still fails the update if it should.
	var fails, drops sql.Case
	for _, e := range d.Expectations {
		no := &sql.Literal{At: e.At, Value: expr.Bool(false)}
		violated := &sql.Case{At: e.At, When: []sql.Expr{e.Condition}, Then: []sql.Expr{no}, Else: &sql.Literal{At: e.At, Value: expr.Bool(true)}}
		counted.Metrics = append(counted.Metrics, &sql.As{At: e.At, Expr: builtIn(e.At, "count_if", violated), Names: []string{e.Name}})
		switch e.OnViolation {
		case sql.FailUpdate:
			fails.When, fails.Then = append(fails.When, violated), append(fails.Then, failure(d, e))
		case sql.DropRow:
			drops.When, drops.Then = append(drops.When, violated), append(drops.Then, no)
		case sql.KeepRow:
		}
	}
	kept := &sql.Case{At: d.At, When: append(fails.When, drops.When...), Then: append(fails.Then, drops.Then...), Else: &sql.Literal{At: d.At, Value: expr.Bool(true)}}
	if kept.When == nil {
		return counted
	}
	return &sql.Filter{At: d.At, Input: counted, Condition: kept}
}

// blameExpectation rewords what an observation refuses in a flow whose own query is sound.
func (d *dataset) blameExpectation(err error) error {
	if e, ok := errors.AsType[*Error](err); ok && (e.Condition == "NESTED_AGGREGATE_FUNCTION" || e.Condition == "INVALID_OBSERVED_METRICS.WINDOW_EXPRESSIONS_UNSUPPORTED") {
		return fault.Invalid(e.Position, "", "a constraint of %q judges one row, and cannot hold an aggregate, a window, a generator or a subquery", d.name()).
			WithHint("compute that as a column of the query, and name the column in the constraint")
	}
	return err
}

// failure raises an error that shows the row.
func failure(d *dataset, e sql.Expectation) sql.Expr {
	text := func(s string) sql.Expr { return &sql.Literal{At: e.At, Value: expr.String(s)} }
	row := builtIn(e.At, "to_json", builtIn(e.At, "struct", &sql.Star{At: e.At}))
	return builtIn(e.At, "raise_error", builtIn(e.At, "concat",
		text(fmt.Sprintf("a row of %q violates the constraint %q: ", d.name(), e.Name)),
		builtIn(e.At, "left", row, &sql.Number{At: e.At, Text: "1000"}),
		text("\n\tnothing of its batch is written; correct the input or the query, or use ON VIOLATION DROP ROW"),
	))
}

func builtIn(at sql.At, name string, args ...sql.Expr) sql.Expr {
	return &sql.Call{At: at, Name: name, BuiltIn: true, Args: args}
}

// A tally warns of one flow's violations: of the first at once, and then of the sum in each minute.
type tally struct {
	*dataset
	warn   func(string, ...any)
	untold map[string]int64
	told   time.Time
}

func (t *tally) add(report progress.Report) {
	for name, value := range report.ObservedMetrics[violations] {
		count, _ := value.(int64)
		t.untold[name] += count
	}
	if time.Since(t.told) >= time.Minute {
		t.tell()
	}
}

func (t *tally) tell() {
	for _, e := range t.Expectations {
		fate := "kept"
		if e.OnViolation == sql.DropRow {
			fate = "dropped"
		}
		if count := t.untold[e.Name]; count > 0 {
			t.warn(fault.At(e.Pos(), fmt.Errorf("rows of %q violate the constraint %q: %d %s", t.name(), e.Name, count, fate)).Error())
			t.untold[e.Name], t.told = 0, time.Now()
		}
	}
}
