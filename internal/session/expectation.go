package session

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/progress"
)

// violationsMetric names the observed metrics that count, for each expectation, the rows that violate it.
const violationsMetric = "violations"

// withExpectations rewrites a flow's query to enforce its dataset's CONSTRAINT ... EXPECT clauses.
// It counts the violations of each, and then filters the rows by one CASE that fails on a row, drops it or keeps it.
func withExpectations(query sql.Query, d *dataset) sql.Query {
	if d.Expectations == nil {
		return query
	}
	counted := &sql.Observe{At: d.At, Input: query, Name: violationsMetric}
	var fails, drops sql.Case
	for _, e := range d.Expectations {
		no := &sql.Literal{At: e.At, Value: expr.Bool(false)}
		yes := &sql.Literal{At: e.At, Value: expr.Bool(true)}
		violated := &sql.Case{At: e.At, When: []sql.Expr{e.Condition}, Then: []sql.Expr{no}, Else: yes} // NULL is a violation too.
		counted.Metrics = append(counted.Metrics, &sql.As{At: e.At, Expr: builtIn(e.At, "count_if", violated), Names: []string{e.Name}})
		switch e.OnViolation {
		case sql.FailUpdate:
			fails.When = append(fails.When, violated)
			fails.Then = append(fails.Then, raiseViolation(d, e))
		case sql.DropRow:
			drops.When = append(drops.When, violated)
			drops.Then = append(drops.Then, no)
		case sql.KeepRow:
		}
	}
	// CASE evaluates its branches in order. Those that fail come first, so that dropping a row cannot hide a failure.
	keep := &sql.Case{
		At:   d.At,
		When: append(fails.When, drops.When...),
		Then: append(fails.Then, drops.Then...),
		Else: &sql.Literal{At: d.At, Value: expr.Bool(true)},
	}
	if keep.When == nil {
		return counted
	}
	return &sql.Filter{At: d.At, Input: counted, Condition: keep}
}

// rewordExpectationError explains an error that arises only because withExpectations has put a condition inside an aggregate.
// The flow's own query has been analyzed already, so it cannot be the cause.
func (d *dataset) rewordExpectationError(err error) error {
	conditions := []string{"NESTED_AGGREGATE_FUNCTION", "INVALID_OBSERVED_METRICS.WINDOW_EXPRESSIONS_UNSUPPORTED"}
	if e, ok := errors.AsType[*fault.Error](err); ok && slices.Contains(conditions, e.Condition) {
		return fault.Invalid(e.Position, "",
			"a constraint of %q judges one row, and cannot hold an aggregate, a window, a generator or a subquery", d.name()).
			WithHint("compute that as a column of the query, and name the column in the constraint")
	}
	return err
}

// raiseViolation returns an expression that fails the query, with the start of the row in its message.
func raiseViolation(d *dataset, e sql.Expectation) sql.Expr {
	text := func(s string) sql.Expr { return &sql.Literal{At: e.At, Value: expr.String(s)} }
	row := builtIn(e.At, "to_json", builtIn(e.At, "struct", &sql.Star{At: e.At}))
	return builtIn(e.At, "raise_error", builtIn(e.At, "concat",
		text(fmt.Sprintf("a row of %q violates the constraint %q: ", d.name(), e.Name)),
		builtIn(e.At, "left", row, &sql.Number{At: e.At, Text: "1000"}),
		text("\n\tnothing of its batch is written; correct the input or the query, or use ON VIOLATION DROP ROW"),
	))
}

// builtIn calls a built-in function, even if a user's function hides its name.
func builtIn(at sql.At, name string, args ...sql.Expr) sql.Expr {
	return &sql.Call{At: at, Name: name, BuiltIn: true, Args: args}
}

// A violationLog warns of a dataset's violated expectations: at once the first time, and then at most once a minute.
type violationLog struct {
	dataset *dataset
	warn    func(error)
	// pending counts the violations that have not been logged yet, by the name of the expectation.
	pending    map[string]int64
	lastLogged time.Time
}

func (l *violationLog) add(report progress.Report) {
	for name, value := range report.ObservedMetrics[violationsMetric] {
		count, _ := value.(int64)
		l.pending[name] += count
	}
	if time.Since(l.lastLogged) >= time.Minute {
		l.flush()
	}
}

// flush logs the pending counts.
func (l *violationLog) flush() {
	for _, e := range l.dataset.Expectations {
		count := l.pending[e.Name]
		if count <= 0 {
			continue
		}
		action := "kept"
		if e.OnViolation == sql.DropRow {
			action = "dropped"
		}
		l.warn(fault.At(e.Pos(), fmt.Errorf("rows of %q violate the constraint %q: %d %s", l.dataset.name(), e.Name, count, action)))
		l.pending[e.Name] = 0
		l.lastLogged = time.Now()
	}
}
