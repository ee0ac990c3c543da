package plan

import (
	"slices"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/sinks"
)

// A JoinKind says which unmatched rows a join keeps.
type JoinKind = sql.JoinKind

// The kinds of join. A cross join is an inner join without keys.
const (
	Inner      = sql.Inner
	LeftOuter  = sql.LeftOuter
	RightOuter = sql.RightOuter
	FullOuter  = sql.FullOuter
	LeftSemi   = sql.LeftSemi
	LeftAnti   = sql.LeftAnti
)

// A JoinKey is an equality between an expression over the left side and one of the same type over the right side.
type JoinKey struct {
	Left, Right expr.Expr
	// NullSafe means that NULL equals NULL, as with <=>.
	NullSafe bool
}

// A Join pairs the rows whose Keys are equal and for which Condition, if set, is true.
// The analyzer puts all of ON in Condition, and the optimizer extracts the keys from it.
type Join struct {
	Left, Right Node
	Kind        JoinKind
	Keys        []JoinKey
	Condition   expr.Expr
	Position    fault.Position
}

// Inputs returns both sides.
func (j *Join) Inputs() []Node { return []Node{j.Left, j.Right} }

// Output returns the left columns and, unless this is a semi or anti join, the right columns.
func (j *Join) Output() []*expr.Column {
	if j.onlyFilters() {
		return j.Left.Output()
	}
	return slices.Concat(j.Left.Output(), j.Right.Output())
}

// onlyFilters reports whether the join only selects among its left rows.
func (j *Join) onlyFilters() bool { return j.Kind == LeftSemi || j.Kind == LeftAnti }

// joinsStreams reports whether both sides of the join are streams.
func joinsStreams(j *Join) bool { return IsStreaming(j.Left) && IsStreaming(j.Right) }

func (j *Join) replaceInputs(f func(Node) Node) {
	j.Left = f(j.Left)
	j.Right = f(j.Right)
}

func (j *Join) rewrite(r rewriter) {
	j.Keys = collect(j.Keys, func(key JoinKey) JoinKey { return JoinKey{r.expr(key.Left), r.expr(key.Right), key.NullSafe} })
	j.Condition = r.optional(j.Condition)
}

func (j *Join) explain(p printer) string {
	text := "Join " + j.Kind.String()
	if len(j.Keys) > 0 {
		text += " on " + columnList(collect(j.Keys, func(key JoinKey) string {
			return p.expr(key.Left) + either(key.NullSafe, " <=> ", " = ") + p.expr(key.Right)
		}))
	}
	if j.Condition != nil {
		text += " where " + p.top(j.Condition)
	}
	return text
}

func (j *Join) describeState(p printer) stateDescription {
	if !joinsStreams(j) {
		return stateDescription{}
	}
	left, right := j.Bounds()
	state := stateDescription{text: "left rows " + p.joinExpiry(left) + "; right rows " + p.joinExpiry(right), position: j.Position}
	if left.Time == nil || right.Time == nil {
		state.remedy = "declare a watermark on both sides, and bound each time by the other in ON, " +
			"as in r.ts BETWEEN l.ts AND l.ts + INTERVAL 1 HOUR"
	}
	return state
}

func (p printer) joinExpiry(b Bound) string {
	switch {
	case b.Time == nil:
		return "for ever: nothing bounds their event time"
	case b.Lifetime > 0:
		return "until " + p.watermarkReaches(b.Time) + " + " + durationText(b.Lifetime)
	case b.Lifetime < 0:
		return "until " + p.watermarkReaches(b.Time) + " - " + durationText(-b.Lifetime)
	}
	return "until " + p.watermarkReaches(b.Time)
}

func (j *Join) checkStream(mode sinks.Mode) error {
	left, right := IsStreaming(j.Left), IsStreaming(j.Right)
	switch {
	case left && right && mode != sinks.Append:
		return fault.Invalid(j.Position, "", "a join of two streams cannot run in %s mode", mode).WithHint("use append mode")
	case left && right && j.Kind == LeftAnti:
		return fault.Invalid(j.Position, "", "an anti join cannot have a stream on its right").
			WithHint("use LEFT JOIN with watermarks and a time bound, and keep the rows whose right side is NULL")
	case !left && j.Kind != Inner && j.Kind != RightOuter, !right && (j.Kind == RightOuter || j.Kind == FullOuter):
		return fault.Invalid(j.Position, "",
			"a %s join cannot decide when to emit a row of the static table, which the stream may match at any time", j.Kind).
			WithHint("use an inner join, or put the stream on the left of a left join")
	}
	return nil
}

func (j *Join) dropsLateRows() bool { return joinsStreams(j) }

// constraints leaves out what is known of a side that the join may pad with NULLs.
func (j *Join) constraints() []expr.Expr {
	switch j.Kind {
	case Inner:
		return slices.Concat(constraints(j.Left), constraints(j.Right), expr.Conjuncts(j.Condition))
	case RightOuter:
		return constraints(j.Right)
	case FullOuter:
		return nil
	}
	return constraints(j.Left)
}

func (j *Join) pruneColumns(needed columnSet) Node { return pruneInputs(j, needed) }

func (*Join) gathersRows() {}

// decorrelate pulls conditions up through an inner join. In any other join, the conditions of the right side
// decide which left rows match, so they must stay in the join, which then reads the outer values from the domain.
func (j *Join) decorrelate(d *decorrelator) (Node, []expr.Expr) {
	j = new(*j)
	switch j.Kind {
	case FullOuter:
		d.refuse("an outer column under a FULL JOIN", "compare with it in WHERE, after the join")
	case RightOuter:
		j.Left, j.Right, j.Kind = j.Right, j.Left, LeftOuter
	}
	var fromLeft, fromRight []expr.Expr
	j.Left, fromLeft = d.pull(j.Left)
	j.Right, fromRight = d.pull(j.Right)
	correlated, own := d.split(j.Condition)
	correlated = append(fromRight, correlated...)
	if j.Kind == Inner || len(correlated) == 0 {
		j.Condition = expr.Conjoin(own)
		return j, append(fromLeft, correlated...)
	}
	var local substitution
	j.Left, local = d.localize(j.Left, fromLeft)
	j.Condition = expr.Conjoin(append(collect(correlated, local.apply), own...))
	return j, d.domainEqualities(local)
}
