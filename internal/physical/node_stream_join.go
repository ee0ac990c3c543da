package physical

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/names"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/internal/sql/signature"
	"github.com/arrowstream/arrowstream/join"
)

// A StreamJoin joins two streams that are partitioned by the join's keys. It stores the rows of each until the watermark evicts them.
type StreamJoin struct {
	Properties
	Logical     *plan.Join
	Left, Right JoinSide
	// Conditions must be true of a pair of rows, besides the equality of their keys.
	Conditions []expr.Expr
	State      *StateSpec
}

// A JoinSide is one input of a StreamJoin.
type JoinSide struct {
	// Input gives the keys, then the Stored columns, and then, if there are Filters, whether the row passes them.
	Input Node
	Keys  []expr.Expr
	// Bound says how long a row can still find a match.
	Bound plan.Bound
	// Filters are the conjuncts of ON that concern this side alone.
	Filters []expr.Expr
	// Stored are the columns that the join keeps of each row.
	Stored []plan.Named
	// KeyColumns has a column for each key. If that is a column of the input, it is read from the key and need not be stored.
	KeyColumns []*expr.Column
	Options    join.Side
}

// Inputs returns both sides.
func (j *StreamJoin) Inputs() []Node { return []Node{j.Left.Input, j.Right.Input} }

// streamJoin plans, for each side, the late filter, a projection of keys and stored columns, and the exchange.
func (p *planner) streamJoin(n *plan.Join, required requirement) Node {
	j := &StreamJoin{Logical: n}
	left, right := &j.Left, &j.Right
	left.Input = p.lower(n.Left, requireAll(n.Left))
	right.Input = p.lower(n.Right, requireAll(n.Right))
	for _, key := range n.Keys {
		left.Keys = append(left.Keys, key.Left)
		right.Keys = append(right.Keys, key.Right)
	}
	left.Bound, right.Bound = n.Bounds()
	left.Options.Outer = n.Kind == plan.LeftOuter || n.Kind == plan.FullOuter
	right.Options.Outer = n.Kind == plan.RightOuter || n.Kind == plan.FullOuter
	j.Conditions = right.takeFilters(left.takeFilters(expr.Conjuncts(n.Condition)))

	watermark := left.Input.Props().Watermark.combine(right.Input.Props().Watermark)
	j.State = p.stateSpec(n.Position, commitlog.KindJoin, "symmetricHashJoin", watermark)
	j.State.UsesWatermark = true
	j.State.RunsWhenIdle = left.Bound.Time != nil || right.Bound.Time != nil
	for _, side := range []*JoinSide{left, right} {
		side.findKeyColumns(!left.Options.Outer && !right.Options.Outer)
		p.planJoinSide(side, j.State, slices.Concat(required.columns, expr.Columns(j.Conditions...)))
	}

	j.Properties = p.above(left.Input).Properties
	j.Columns, j.Watermark = among(j.pairColumns(), required.columns), watermark
	if watermark.Defined { // A stored row may be emitted until it is evicted, so long after its event time.
		j.Watermark.Lag += max(0, left.Bound.Lifetime, right.Bound.Lifetime)
	}
	return j
}

// pairColumns returns the columns that the operator has of a pair of rows.
func (j *StreamJoin) pairColumns() []*expr.Column {
	return slices.Concat(columnsOf(j.Left.Stored), columnsOf(j.Right.Stored), j.Left.KeyColumns, j.Right.KeyColumns)
}

// takeFilters keeps the conjuncts that read only this side, and returns the others.
func (side *JoinSide) takeFilters(conjuncts []expr.Expr) (rest []expr.Expr) {
	for _, conjunct := range conjuncts {
		read := expr.Columns(conjunct)
		if len(among(read, side.Input.Props().Columns)) == len(read) && !expr.IsVolatile(conjunct) {
			side.Filters = append(side.Filters, conjunct)
		} else {
			rest = append(rest, conjunct)
		}
	}
	return rest
}

// findKeyColumns sets KeyColumns. A key can stand for a column only if every output row has
// both sides, and if equal keys are identical. The time that bounds the side is always stored.
func (side *JoinSide) findKeyColumns(isInner bool) {
	for _, key := range side.Keys {
		c, isColumn := key.(*expr.Column)
		if !isColumn || !isInner || hasFloats(c) || key == side.Bound.Time || slices.Contains(side.KeyColumns, c) {
			c = &expr.Column{T: key.Type()}
		}
		side.KeyColumns = append(side.KeyColumns, c)
	}
}

func (p *planner) planJoinSide(side *JoinSide, spec *StateSpec, needed []*expr.Column) {
	in := side.Input
	if eventTime := eventTimeOf(slices.Concat(expr.Columns(side.Bound.Time), in.Props().Columns)); eventTime != nil {
		in = p.withoutLate(in, spec, timeOf(eventTime))
	}
	if side.Bound.Time != nil && !side.Options.Outer {
		in = p.divertTimeless(in, spec, timeOf(side.Bound.Time))
	}
	isKey := func(c *expr.Column) bool { return slices.Contains(side.KeyColumns, c) }
	side.Stored = passThrough(slices.DeleteFunc(among(in.Props().Columns, needed), isKey))
	if side.Bound.Time != nil {
		time := timeOf(side.Bound.Time)
		side.Options.Expires, side.Options.Lifetime = true, side.Bound.Lifetime
		side.Options.Time = indexOrAdd(&side.Stored, time)
		// A row without a time fails the comparison that gave the bound, and would never be evicted.
		side.Filters = append(side.Filters, p.call(fault.Position{}, "isnotnull", time))
	}
	for _, item := range side.Stored {
		name := names.UniqueColumn(cmp.Or(item.Column.Name, "time"), func(name string) bool {
			return slices.ContainsFunc(side.Options.Columns, func(f arrow.Field) bool { return strings.EqualFold(f.Name, name) })
		})
		side.Options.Columns = append(side.Options.Columns, arrow.Field{Name: name, Type: item.Column.T.Arrow(), Nullable: true})
	}
	keys := mapped(side.Keys, computed)
	items := slices.Concat(keys, side.Stored)
	if len(side.Filters) > 0 {
		side.Options.Filtered = true
		items = append(items, computed(expr.Conjoin(side.Filters)))
	}
	side.Input = p.exchange(p.project(in, items), columnsOf(keys))
}

func (j *StreamJoin) describe(n plan.Notation) string {
	text := "StreamJoin " + j.Logical.Kind.String()
	for i, key := range j.Logical.Keys {
		text += describeJoinKey(n, i, j.Left.Input.Props().Columns[i], j.Right.Input.Props().Columns[i], key.NullSafe)
	}
	if len(j.Conditions) > 0 {
		text += " where " + n.Expr(expr.Conjoin(j.Conditions))
	}
	return text + ": " + n.Columns(j.Columns)
}

func (j *StreamJoin) build(b *builder) pipeline {
	left, right := b.build(j.Left.Input).flow, b.build(j.Right.Input).flow
	pair := j.pairColumns()
	options := join.StreamOptions{Semi: j.Logical.Kind == plan.LeftSemi, Left: j.Left.Options, Right: j.Right.Options}
	options.Keep = indexesIn(pair, j.Columns)
	for _, key := range j.Logical.Keys {
		options.Keys = append(options.Keys, key.Left.Type().Arrow())
		options.NullSafe = append(options.NullSafe, key.NullSafe)
	}
	joins := makeEach(b.partitions(j), func() *join.Streams {
		options.Conditions = b.compile(pair, j.Conditions...)
		return join.NewStreams(b.env, options)
	})
	op := b.program.register(j.State)
	op.Parts = mapped(joins, func(s *join.Streams) arrowexec.Stateful { return secondSide{s.Right(), s} })
	j.describeState(op)

	run := func(in flow, side func(*join.Streams) arrowexec.Blocking) flow {
		return pipeAndEnd(in, mapped(joins, side), &op.Watermark, b.meter(j))
	}
	leftFirst := inTurn(
		run(left, func(s *join.Streams) arrowexec.Blocking { return firstSide{s.Left(), s.EndLeft} }),
		run(right, func(s *join.Streams) arrowexec.Blocking { return secondSide{s.Right(), s} }),
	)
	rightFirst := inTurn(
		run(right, func(s *join.Streams) arrowexec.Blocking { return firstSide{s.Right(), s.EndRight} }),
		run(left, func(s *join.Streams) arrowexec.Blocking { return secondSide{s.Left(), s} }),
	)
	// As in Spark, the left rows of a micro-batch go first, unless they are far more. A semi join would store
	// other rows in the other order, and outputs that share sources must all read those in the same order.
	return pipeline{flow: func(ctx context.Context, lanes []lane) error {
		if !options.Semi && len(b.program.runtime.Programs) == 1 && leftIsLarger(joins) {
			return rightFirst(ctx, lanes)
		}
		return leftFirst(ctx, lanes)
	}}
}

// firstSide takes the side whose rows go first in a micro-batch. Its end lets the other side evict rows early.
type firstSide struct {
	arrowexec.Operator
	end func(arrowexec.Watermark) error
}

func (s firstSide) EndBatch(watermark arrowexec.Watermark, _ arrowexec.Emit) error {
	return s.end(watermark)
}

// secondSide takes the side whose rows go second. Its end is that of the join's micro-batch.
type secondSide struct {
	arrowexec.Operator
	*join.Streams
}

// cachedRows is about as many stored rows as fit in a core's cache.
const cachedRows = 1 << 16

// leftIsLarger reports whether the left side stores many rows, and far more than the right. The larger side should go
// second: its rows then find their matches as they pass, and need not be fetched back from memory.
// The choice depends only on the state, so a micro-batch that is run again makes the same one.
func leftIsLarger(joins []*join.Streams) bool {
	var rows [2]int64
	for _, s := range joins {
		for i, table := range s.Tables() {
			rows[SideOfTable(i)] += table.Rows()
		}
	}
	return rows[0] >= cachedRows && rows[0] > 2*rows[1]
}

// SideNames are the names of a join's inputs, in messages and in the checkpoint.
var SideNames = [2]string{"left", "right"}

// SideOfTable returns the input whose rows one of a stream join's state tables holds. Each side has two.
func SideOfTable(table int) int { return table / 2 }

func (j *StreamJoin) describeState(op *StatefulOperator) {
	n := j.Logical
	op.Variant = strings.ToLower(n.Kind.String())
	var keys []commitlog.Column
	for _, key := range n.Keys {
		name := "key"
		if c, ok := key.Left.(*expr.Column); ok {
			name = cmp.Or(c.Name, name)
		}
		keys = append(keys, commitlog.Column{Name: name, Meaning: signature.OfJoinKey(n, key)})
	}
	rows := commitlog.Column{Part: commitlog.PartRows}
	for i, side := range []JoinSide{j.Left, j.Right} {
		logical, input := n.Inputs()[i], &op.Inputs[i]
		if side.Bound.Time != nil {
			input.Time, input.Lifetime = signature.Of(logical, side.Bound.Time), side.Bound.Lifetime
		}
		for _, key := range side.Keys {
			op.SideKeys[i] = append(op.SideKeys[i], signature.Of(logical, key))
		}
		for _, item := range side.Stored {
			input.Stored = append(input.Stored, signature.Of(logical, item.Expr))
		}
		op.addTable(SideNames[i], keys, []commitlog.Column{rows, {Part: "overflowStart"}, {Part: "overflowEnd"}, {Part: "overflowExpiry"}})
		op.addTable(SideNames[i]+"Pages", append(slices.Clip(keys), commitlog.Column{Part: "page"}), []commitlog.Column{rows})
	}
}
