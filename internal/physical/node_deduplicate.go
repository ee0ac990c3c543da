package physical

import (
	"slices"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/internal/sql/signature"
)

// A Deduplicate passes on the first row that it gets of each key. Its input starts with the keys.
type Deduplicate struct {
	unary
	Logical *plan.Deduplicate
	Options arrowexec.DeduplicateOptions
	// ExpiresBy is the event time by which keys are evicted, or nil if they are kept for good.
	ExpiresBy *expr.Column
	State     *StateSpec
}

func (p *planner) lowerDeduplicate(n *plan.Deduplicate, required requirement) Node {
	needsOrder := required.order || !anyRowWillDo(n, required.columns)
	in := p.lowerWholeInput(n, needsOrder)
	items := mapped(n.Keys, func(key *expr.Column) plan.Named { return computed(key) })
	keys := columnsOf(items)
	d := &Deduplicate{Logical: n, Options: arrowexec.DeduplicateOptions{Keys: arrowTypes(keys)}}
	d.State = p.stateSpec(n.Position, commitlog.KindDeduplicate, "dedupe", in.Props().Watermark)
	if d.State != nil {
		d.State.RunsWhenIdle = true
		if n.WithinWatermark {
			d.State.SparkName = "dedupeWithinWatermark"
		}
		if eventTime := eventTimeOf(slices.Concat(n.Keys, in.Props().Columns)); eventTime != nil {
			in = p.withoutLate(in, d.State, timeOf(eventTime))
			d.Options.Time = len(items)
			items = append(items, computed(d.expireBy(eventTime)))
		}
	}
	kept := among(in.Props().Columns, required.columns)
	in = p.project(in, append(items, passThrough(kept)...))
	if needsOrder {
		in = p.orderByKey(in, keyOrder{partitionBy: keys, keys: len(keys), firstOnly: true, keepOrder: required.order})
	} else {
		in = p.exchange(in, keys)
	}

	d.unary = p.above(in)
	if !required.order {
		d.Order = Order{} // It must not depend on the number of workers, which decides whether the rows were gathered.
	}
	d.Columns = among(d.Columns, kept, d.Order.Columns)
	d.Options.Keep = indexesIn(d.inputColumns(), d.Columns)
	return d
}

// anyRowWillDo reports whether the result is the same whichever row of a key comes first.
// That is so if only the keys are wanted, and equal keys are identical, which 0.0 and -0.0 are not.
func anyRowWillDo(n *plan.Deduplicate, wanted []*expr.Column) bool {
	return !n.WithinWatermark && !slices.ContainsFunc(among(n.Output(), wanted), func(c *expr.Column) bool {
		return !slices.Contains(n.Keys, c) || hasFloats(c)
	})
}

func hasFloats(c *expr.Column) bool {
	return c.T.Contains(types.KindFloat) || c.T.Contains(types.KindDouble)
}

// expireBy sets how keys are evicted, given the input's event time. It returns the time from which a key's lifetime counts.
func (d *Deduplicate) expireBy(eventTime *expr.Column) expr.Expr {
	time := timeOf(eventTime)
	if d.Logical.WithinWatermark || slices.Contains(d.Logical.Keys, eventTime) {
		d.ExpiresBy, d.Options.Expires = eventTime, true
	}
	if !d.Logical.WithinWatermark {
		return time
	}
	d.Options.Lifetime = eventTime.EventTime.Delay
	// Spark takes a NULL time here for the start of 1970, so that its key expires too.
	return &expr.Coalesce{Args: []expr.Expr{time, expr.Fixed(time.Type(), int64(0))}}
}

func (d *Deduplicate) describe(n plan.Notation) string {
	return "Deduplicate on " + n.Columns(d.inputColumns()[:len(d.Options.Keys)]) + ": " + n.Columns(d.Columns)
}

func (d *Deduplicate) build(b *builder) pipeline {
	out, op := b.stateful(d, d.State, func() arrowexec.Stateful { return arrowexec.NewDeduplicate(b.env, d.Options) })
	// A row that passes is unchanged, so a probe goes on as if all rows passed.
	for _, pr := range out.probes {
		pr.evaluations = append(pr.evaluations, evaluation{create: func() arrowexec.Operator {
			return arrowexec.NewProject(b.env, mapped(d.Options.Keep, arrowexec.Column))
		}})
	}
	if d.State == nil {
		return out
	}
	if d.Logical.WithinWatermark {
		op.Variant = "within watermark"
	}
	if d.ExpiresBy != nil {
		op.Inputs[0].Time = signature.Of(d.Logical.Input, d.ExpiresBy)
	}
	op.addTable("seen", keyColumns(d.Logical, d.Logical.Keys...), nil)
	return out
}
