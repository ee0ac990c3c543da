package plan

import (
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/civil"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// A Bound says when a row on one side of a join can no longer match any future row of the other stream.
type Bound struct {
	// Time is a timestamp or a window, computed from the row. It is nil if there is no bound.
	Time expr.Expr
	// Lifetime is how far the watermark must be past Time before the row is evicted, in microseconds. It may be negative.
	Lifetime int64
}

// Bounds returns when an optimized join of two streams evicts each side's rows.
// As in Spark, a side that has no watermark of its own is bounded only by a key.
func (j *Join) Bounds() (left, right Bound) {
	if key, ok := j.timeKey(); ok {
		return Bound{Time: key.Left}, Bound{Time: key.Right}
	}
	if len(eventTimes(j.Left.Output())) > 0 {
		left = rangeBound(j.Condition, j.Left, j.Right)
	}
	if len(eventTimes(j.Right.Output())) > 0 {
		right = rangeBound(j.Condition, j.Right, j.Left)
	}
	return left, right
}

// timeKey returns the first key that compares an event time, if there is one.
func (j *Join) timeKey() (JoinKey, bool) {
	isTime := func(e expr.Expr) bool { return is[*expr.Column](e) && e.(*expr.Column).EventTime != nil }
	at := slices.IndexFunc(j.Keys, func(key JoinKey) bool { return !key.NullSafe && (isTime(key.Left) || isTime(key.Right)) })
	if at >= 0 {
		return j.Keys[at], true
	}
	return JoinKey{}, false
}

// rangeBound derives a side's bound from conjuncts of the form: other side's event time < this side's time + constant. Like
// Spark, it takes the loosest of them, rounds up to whole milliseconds, and adds one millisecond for <=.
func rangeBound(condition expr.Expr, side, other Node) (bound Bound) {
	own, otherTimes := setOf(side.Output()), setOf(eventTimes(other.Output()))
	for _, conjunct := range expr.Conjuncts(condition) {
		call, ok := conjunct.(*expr.Call)
		if !ok || !slices.Contains([]string{"<", "<=", ">", ">="}, call.Name) {
			continue
		}
		lesser, greater := call.Args[0], call.Args[1]
		if call.Name[0] == '>' {
			lesser, greater = greater, lesser
		}
		var gap timeSum // greater - lesser
		if !gap.add(greater, 1) || !gap.add(lesser, -1) || len(gap.added) != 1 || len(gap.subtracted) != 1 ||
			!own[gap.added[0]] || !otherTimes[gap.subtracted[0]] || math.Abs(gap.micros) > 1<<60 {
			continue
		}
		lifetime := int64(math.Ceil(gap.micros/1000)) * microsPerMilli
		if len(call.Name) == 2 {
			lifetime += microsPerMilli
		}
		if bound.Time == nil || lifetime > bound.Lifetime {
			bound = Bound{gap.added[0], lifetime}
		}
	}
	return bound
}

// A timeSum is an expression in linear form: some timestamps added, some subtracted, and a constant.
type timeSum struct {
	added, subtracted []*expr.Column
	micros            float64
}

// add adds e to the sum with the given sign, and reports whether e has linear form.
// A timestamp in e may be cast to a number of seconds.
func (s *timeSum) add(e expr.Expr, sign float64) bool {
	switch e := e.(type) {
	case *expr.Column:
		if sign > 0 {
			s.added = append(s.added, e)
		} else {
			s.subtracted = append(s.subtracted, e)
		}
		return e.T.Kind == types.KindTimestamp
	case *expr.Literal:
		micros, ok := microsOf(e)
		s.micros += sign * micros
		return ok
	case *expr.Call:
		switch {
		case e.Name == "cast":
			keepsTime := e.T.IsNumeric() || e.T.Kind == types.KindTimestamp && e.Args[0].Type().Kind != types.KindTimestampNTZ
			return keepsTime && s.add(e.Args[0], sign)
		case e.Name == "+" && len(e.Args) == 2:
			return s.add(e.Args[0], sign) && s.add(e.Args[1], sign)
		case e.Name == "-" && len(e.Args) == 2 && e.T.Kind != types.KindDayTime: // Spark sees no bound in a difference of times
			return s.add(e.Args[0], sign) && s.add(e.Args[1], -sign)
		}
	}
	return false
}

// microsOf converts a constant duration to microseconds. It reports false for one that includes months, whose length varies.
func microsOf(l *expr.Literal) (float64, bool) {
	switch kind := l.T.Kind; {
	case l.IsNull():
	case kind == types.KindDayTime:
		return float64(l.Int()), true
	case kind == types.KindCalendar:
		i := column.Values[arrow.MonthDayNanoInterval](l.Value)[0]
		return float64(i.Days)*civil.Day + float64(i.Nanoseconds/1000), i.Months == 0
	case l.T.IsNumeric():
		if seconds, ok := simplify(operator("double", l)).(*expr.Literal); ok {
			return math.Round(1e6 * column.Values[float64](seconds.Value)[0]), true
		}
	}
	return 0, false
}

// CheckJoins refuses a join of two streams, in an optimized plan, that would compare every row
// with every other, or that could never decide that a row has no match.
func CheckJoins(n Node) error {
	for _, input := range n.Inputs() {
		if err := CheckJoins(input); err != nil {
			return err
		}
	}
	j, ok := n.(*Join)
	if !ok || !joinsStreams(j) {
		return nil
	}
	if len(j.Keys) == 0 {
		return fault.Invalid(j.Position, "", "a join of two streams needs an equality between its sides").
			WithHint("add one to ON, as in l.id = r.id, or join on equal windows")
	}
	_, keyed := j.timeKey()
	left, right := rangeBound(j.Condition, j.Left, j.Right).Time != nil, rangeBound(j.Condition, j.Right, j.Left).Time != nil
	if keyed || j.Kind == Inner || left && j.Kind != RightOuter || right && (j.Kind == RightOuter || j.Kind == FullOuter) {
		return nil
	}
	return fault.Invalid(j.Position, "", "a %s join of two streams cannot tell when a row will find no more matches", j.Kind).
		WithHint("declare a watermark on both sides, and bound their times in ON, as in r.ts BETWEEN l.ts AND l.ts + INTERVAL 1 HOUR")
}
