package plan

import (
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/sinks"
)

// An Aggregate groups rows by Keys, and also by Window or Session if one of them is set.
// SELECT DISTINCT is an Aggregate without measures.
type Aggregate struct {
	Unary
	Window   *TimeWindow
	Session  *SessionWindow
	Keys     []Named
	Measures []Measure
	Position fault.Position
}

// SessionWindow is a call of session_window().
type SessionWindow struct {
	// Column holds the session, as a struct of start and end.
	Column *expr.Column
	// Time is a row's timestamp, and End is that time plus the row's gap.
	Time, End expr.Expr
}

// Measure pairs a call of an aggregate function with the column that holds its result.
type Measure struct {
	Column    *expr.Column
	Aggregate *expr.Aggregate
}

func aggregatesStream(n Node) bool { return is[*Aggregate](n) && IsStreaming(n) }

// Output returns the window or session if there is one, then the keys, and then the measures.
func (a *Aggregate) Output() []*expr.Column {
	var out []*expr.Column
	switch {
	case a.Window != nil:
		out = append(out, a.Window.Column)
	case a.Session != nil:
		out = append(out, a.Session.Column)
	}
	out = append(out, columnsOf(a.Keys)...)
	for _, m := range a.Measures {
		out = append(out, m.Column)
	}
	return out
}

func (a *Aggregate) rewrite(r rewriter) {
	if a.Window != nil {
		a.Window = new(r.window(*a.Window))
	}
	if s := a.Session; s != nil {
		a.Session = &SessionWindow{r.column(s.Column), r.expr(s.Time), r.expr(s.End)}
	}
	a.Keys = r.named(a.Keys)
	a.Measures = collect(a.Measures, r.measure)
}

func (r rewriter) measure(m Measure) Measure {
	call := *m.Aggregate
	call.Args = r.exprs(call.Args)
	call.Filter = r.optional(call.Filter)
	return Measure{r.column(m.Column), &call}
}

func (a *Aggregate) explain(p printer) string {
	var keys []string
	if a.Window != nil {
		keys = append(keys, p.window(a.Window))
	}
	if s := a.Session; s != nil {
		keys = append(keys, p.as("session from "+p.top(s.Time)+" to "+p.top(s.End), s.Column))
	}
	keys = append(keys, collect(a.Keys, p.named)...)

	text := "Aggregate"
	if len(keys) > 0 {
		text += " by " + columnList(keys)
	}
	if len(a.Measures) > 0 {
		text += ": " + columnList(collect(a.Measures, p.measure))
	}
	return text
}

func (p printer) measure(m Measure) string {
	args := strings.Join(collect(m.Aggregate.Args, p.top), ", ")
	switch {
	case m.Aggregate.Distinct:
		args = "DISTINCT " + args
	case args == "":
		args = "1"
	}
	text := m.Aggregate.Name + "(" + args + ")"
	if m.Aggregate.Filter != nil {
		text += " FILTER (WHERE " + p.expr(m.Aggregate.Filter) + ")"
	}
	return p.as(text, m.Column)
}

func (a *Aggregate) describeState(p printer) stateDescription {
	const ifMany = "unless the groups are few, "
	times := eventTimes(a.Output())
	switch {
	case len(a.Output()) == len(a.Measures):
		return stateDescription{text: "one group, for ever"}
	case p.mode == sinks.Complete:
		return stateDescription{
			text:     "each group, for ever: complete mode gives them all in every micro-batch",
			remedy:   ifMany + "use append or update mode, and group by a window on a time with a watermark",
			position: a.Position,
		}
	case len(times) == 0:
		return stateDescription{
			text:     "each group, for ever: no key is an event time with a watermark",
			remedy:   ifMany + "declare a watermark and also group by a window on its column",
			position: a.Position,
		}
	}
	return stateDescription{text: "each group, until " + p.watermarkReaches(times[0])}
}

func (a *Aggregate) checkStream(mode sinks.Mode) error {
	if err := checkFinalInput(a.Input, a.Position, mode); err != nil {
		return err
	}
	times := eventTimes(a.Output())
	closesGroups := len(times) == 1 && (a.Session == nil || times[0] == a.Session.Column)
	switch {
	case a.Session != nil && mode == sinks.Update:
		return fault.Invalid(a.Position, wrongMode, "update mode cannot withdraw a session once it has merged with another").
			WithHint("use append mode with a watermark, or complete mode")
	case len(times) > 1:
		return fault.Invalid(a.Position, "", "the keys %q and %q are both event times, so it is unclear when a group is complete",
			times[0].Name, times[1].Name).WithHint("group by only one of them")
	case mode == sinks.Append && !closesGroups:
		return a.appendModeError()
	}
	return nil
}

// appendModeError explains why no watermark ever completes a group, so that append mode would emit nothing.
func (a *Aggregate) appendModeError() error {
	var eventTime expr.Expr
	kind, otherMode := "window", "update"
	switch {
	case a.Window != nil:
		eventTime = a.Window.Time
	case a.Session != nil:
		eventTime, kind, otherMode = a.Session.Time, "session", "complete"
	}
	if c, ok := eventTime.(*expr.Column); ok {
		return fault.Invalid(a.Position, wrongMode, "append mode cannot tell when a %s on %q is complete", kind, c.Name).
			WithHint("declare a watermark on %q, or use %s mode", c.Name, otherMode)
	}
	if eventTime != nil {
		return fault.Invalid(a.Position, wrongMode, "append mode cannot tell when a %s on a computed time is complete", kind).
			WithHint("name the time with WATERMARK expression AS name DELAY OF ... and use that name, or use %s mode", otherMode)
	}
	err := fault.Invalid(a.Position, wrongMode,
		"append mode cannot tell when a group is complete, since no key is an event time with a watermark")
	if len(a.Measures) == 0 {
		return err.WithHint("use SELECT DISTINCT ON (columns) to give each row when it is first seen, or use update mode")
	}
	return err.WithHint("use update or complete mode, or declare a watermark and group by a window on its column")
}

func (*Aggregate) dropsLateRows() bool { return true }

// pushFilters moves down the predicates that read only keys.
func (a *Aggregate) pushFilters(preds []predicate) Node {
	var down []predicate
	// Without keys, the node outputs a row even for empty input, so filtering its input is not the same.
	// Each use of a WITH query must draw the same random values, whatever filter follows it.
	if len(a.Keys) > 0 && (IsStreaming(a) || !IsVolatile(a)) {
		down, preds = splitByDefinitions(a, a, a.Keys, preds)
	}
	if IsStreaming(a) {
		down = markObservable(down)
	}
	if a.Window != nil {
		down = append(down, predicates(implied, notNulls(a, a.Window.Time)...)...)
	}
	if a.Session != nil {
		down = append(down, predicates(implied, notNulls(a, a.Session.Time)...)...)
	}
	a.Input = pushFilters(a.Input, down)
	return filter(a, preds)
}

func (a *Aggregate) pruneColumns(needed columnSet) Node {
	a.Measures = keep(a.Measures, func(m Measure) bool { return needed[m.Column] })
	return pruneInputs(a, nil)
}

// decorrelate aggregates separately for each outer row. Without keys there must be a result
// even for an outer row that matches nothing, so the groups are joined to the domain.
func (a *Aggregate) decorrelate(d *decorrelator) (Node, []expr.Expr) {
	if !isOneGroup(a) {
		return a.groupByOuterRow(d)
	}
	domain, local := d.domain()
	join, measures := d.joinGroup(domain, a, local)
	return &Project{Unary{join}, append(passThrough(domain.Output()), measures...)}, d.domainEqualities(local)
}

// groupByOuterRow returns a copy of the aggregation with extra keys that tell outer rows apart.
func (a *Aggregate) groupByOuterRow(d *decorrelator) (Node, []expr.Expr) {
	pulled, keys, conditions := pullThroughKeyed(d, a)
	pulled.Keys = append(pulled.Keys, passThrough(keys)...)
	return pulled, conditions
}
