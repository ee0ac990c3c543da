package plan

import (
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/sinks"
)

// An Observe passes its input on, and computes metrics over each micro-batch of it. As in Spark, no filter moves past it.
type Observe struct {
	Unary
	Name     string
	Measures []Measure
	// Metrics read only the columns of Measures.
	Metrics []Named
	// Origin identifies the observation. It is the same wherever the query uses that observation.
	Origin *sql.Observe
}

// rewrite leaves the metrics alone, because they read no column of the input.
func (o *Observe) rewrite(r rewriter) { o.Measures = collect(o.Measures, r.measure) }

func (o *Observe) explain(printer) string {
	return "Observe " + o.Name + ": " + columnList(collect(o.Metrics, func(m Named) string { return m.Column.Name }))
}

func (*Observe) checkStream(sinks.Mode) error { return nil }

func (o *Observe) pruneColumns(needed columnSet) Node { return pruneInputs(o, needed) }
