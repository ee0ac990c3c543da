package plan

import (
	"fmt"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/sinks"
)

// A Watermark passes its rows on, and advances the query's watermark by their event times.
type Watermark struct {
	Unary
	// Column is an input column whose EventTime is set.
	Column *expr.Column
	// Clause numbers the query's WATERMARK clauses from 0. If a view with a clause is used twice, both uses share the number.
	Clause   int
	Position fault.Position
}

func isWatermark(n Node) bool { return is[*Watermark](n) }

func (w *Watermark) rewrite(r rewriter) { w.Column = r.column(w.Column) }

func (w *Watermark) explain(p printer) string {
	return fmt.Sprintf("Watermark %d on %s, delay %s", w.Clause, p.names[w.Column], durationText(w.Column.EventTime.Delay))
}

func (w *Watermark) checkStream(sinks.Mode) error {
	if earlier, ok := find(w.Input, isWatermark).(*Watermark); ok {
		return fault.Invalid(w.Position, "", "these rows already have a watermark, on %q", earlier.Column.Name).
			WithHint("remove one of the two; a watermark follows its column through later operators")
	}
	return nil
}

// pushFilters moves down the predicates that do not read the event time, as Spark does.
func (w *Watermark) pushFilters(preds []predicate) Node {
	eventTime := columnSet{w.Column: true}
	down, stay := splitPredicates(w, preds, func(e expr.Expr) bool { return !eventTime.touches(e) })
	w.Input = pushFilters(w.Input, markObservable(down))
	return filter(w, stay)
}

func (w *Watermark) pruneColumns(needed columnSet) Node { return pruneInputs(w, needed, w.Column) }

func (*Watermark) gathersRows() {}

func (*Watermark) trackFields(above fieldsRead) fieldsRead { return above }
