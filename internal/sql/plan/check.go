package plan

import (
	"slices"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/sinks"
)

const wrongMode = "STREAMING_OUTPUT_MODE.UNSUPPORTED_OPERATION"

// Check refuses an analyzed plan that cannot run as a stream in the given mode.
// A batch query always passes. Whether a join of two streams can bound its
// state shows only once it is optimized, which is for CheckJoins.
func Check(n Node, mode sinks.Mode) error {
	if !IsStreaming(n) {
		return nil
	}
	if mode == sinks.Complete && find(n, aggregatesStream) == nil {
		return fault.Invalid(find(n, func(n Node) bool { return is[*Scan](n) && IsStreaming(n) }).(*Scan).Position, wrongMode,
			"complete mode needs an aggregation, or it would have to keep every row").WithHint("use append mode, or add GROUP BY")
	}
	return check(n, mode)
}

func check(n Node, mode sinks.Mode) error {
	if !IsStreaming(n) {
		return nil
	}
	for _, input := range n.Inputs() {
		if err := check(input, mode); err != nil {
			return err
		}
	}
	switch n := n.(type) {
	case *Aggregate:
		return checkAggregate(n, mode)
	case *Deduplicate:
		return checkDeduplicate(n, mode)
	case *Join:
		return checkJoin(n, mode)
	case *Process:
		return checkFinalInput(n, n.Position, mode)
	case *Limit:
		return checkLimit(n, mode)
	case *Watermark:
		if earlier, ok := find(n.Input, isWatermark).(*Watermark); ok {
			return fault.Invalid(n.Position, "", "these rows already have a watermark, on %q", earlier.Column.Name).
				WithHint("remove one of the two; a watermark follows its column through later steps")
		}
	case *Union:
		if slices.ContainsFunc(n.Parts, func(part Node) bool { return !IsStreaming(part) }) {
			return fault.Invalid(n.Position, "", "a union cannot mix a stream with a static table").WithHint("read both sides with STREAM(...)")
		}
	case *Over:
		return fault.Invalid(n.Position, "NON_TIME_WINDOW_NOT_SUPPORTED_IN_STREAMING", "a stream never ends, so %s cannot see all the rows of its window", n.Calls[0].Name).
			WithHint("aggregate with GROUP BY window(time, length) instead of OVER")
	case *Sort:
		if mode != sinks.Complete || find(n, aggregatesStream) == nil {
			return fault.Invalid(n.Position, "", "a stream never ends, so it cannot be sorted").
				WithHint("remove ORDER BY, or sort the result of an aggregation in complete mode")
		}
	}
	return nil
}

func checkAggregate(a *Aggregate, mode sinks.Mode) error {
	if err := checkFinalInput(a, a.Position, mode); err != nil {
		return err
	}
	times := eventTimes(a.Output())
	switch {
	case a.Session != nil && mode == sinks.Update:
		return fault.Invalid(a.Position, wrongMode, "update mode cannot withdraw a session once it has merged with another").
			WithHint("use append mode with a watermark, or complete mode")
	case len(times) > 1:
		return fault.Invalid(a.Position, "", "the keys %q and %q are both event times, so it is unclear when a group is complete", times[0].Name, times[1].Name).
			WithHint("group by only one of them")
	case len(times) == 1 && (a.Session == nil || times[0] == a.Session.Column), mode != sinks.Append:
		return nil
	}

	var time expr.Expr
	thing, otherMode := "window", "update"
	switch {
	case a.Window != nil:
		time = a.Window.Time
	case a.Session != nil:
		time, thing, otherMode = a.Session.Time, "session", "complete"
	}
	if c, ok := time.(*expr.Column); ok {
		return fault.Invalid(a.Position, wrongMode, "append mode cannot tell when a %s on %q is complete", thing, c.Name).
			WithHint("declare a watermark on %q, or use %s mode", c.Name, otherMode)
	}
	if time != nil {
		return fault.Invalid(a.Position, wrongMode, "append mode cannot tell when a %s on a computed time is complete", thing).
			WithHint("name the time with WATERMARK expression AS name DELAY OF ... and use that name, or use %s mode", otherMode)
	}
	err := fault.Invalid(a.Position, wrongMode, "append mode cannot tell when a group is complete, since no key is an event time with a watermark")
	if len(a.Measures) == 0 {
		return err.WithHint("use SELECT DISTINCT ON (columns) to give each row when it is first seen, or use update mode")
	}
	return err.WithHint("use update or complete mode, or declare a watermark and group by a window on its column")
}

// checkFinalInput refuses a stateful step over an aggregation that revises its rows, each revision of which would count as a new row.
func checkFinalInput(n Node, at fault.Position, mode sinks.Mode) error {
	if mode == sinks.Append || find(n.Inputs()[0], aggregatesStream) == nil {
		return nil
	}
	return fault.Invalid(at, "", "in %s mode the aggregation below this step gives a group many times, and each would be counted", mode).
		WithHint("use append mode with a watermark, or write the first result to a table and read that in a second query")
}

func checkDeduplicate(d *Deduplicate, mode sinks.Mode) error {
	if d.WithinWatermark && len(eventTimes(d.Output())) == 0 {
		return fault.Invalid(d.Position, "", "WITHIN WATERMARK needs an event time with a watermark among its columns").
			WithHint("add WATERMARK ts DELAY OF INTERVAL ... after the table, and select that column")
	}
	if d.WithinWatermark || len(eventTimes(d.Keys)) > 0 {
		return checkFinalInput(d, d.Position, mode)
	}
	return nil
}

func checkJoin(j *Join, mode sinks.Mode) error {
	left, right := IsStreaming(j.Left), IsStreaming(j.Right)
	switch {
	case left && right && mode != sinks.Append:
		return fault.Invalid(j.Position, "", "a join of two streams cannot run in %s mode", mode).WithHint("use append mode")
	case left && right && j.Kind == LeftAnti:
		return fault.Invalid(j.Position, "", "an anti join cannot have a stream on its right").
			WithHint("use LEFT JOIN with watermarks and a time bound, and keep the rows whose right side is NULL")
	case !left && j.Kind != Inner && j.Kind != RightOuter, !right && (j.Kind == RightOuter || j.Kind == FullOuter):
		return fault.Invalid(j.Position, "", "a %s join cannot settle a row of the static table, which the stream may match at any time", j.Kind).
			WithHint("use an inner join, or put the stream on the left of a left join")
	}
	return nil
}

func checkLimit(l *Limit, mode sinks.Mode) error {
	switch {
	case l.Offset > 0:
		return fault.Invalid(l.Position, "", "OFFSET cannot be used on a stream").WithHint("skip rows with WHERE")
	case mode == sinks.Update:
		return fault.Invalid(l.Position, "", "LIMIT cannot be used on a stream in update mode").WithHint("use append or complete mode")
	}
	return nil
}

func aggregatesStream(n Node) bool { return is[*Aggregate](n) && IsStreaming(n) }

func isWatermark(n Node) bool { return is[*Watermark](n) }

func joinsStreams(j *Join) bool { return IsStreaming(j.Left) && IsStreaming(j.Right) }

func eventTimes(columns []*expr.Column) []*expr.Column {
	return keep(columns, func(c *expr.Column) bool { return c.EventTime != nil })
}
