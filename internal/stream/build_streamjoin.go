package stream

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/functions"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/join"
)

// A joinInput is one side of a join of two streams.
type joinInput struct {
	stream
	keys  []expr.Expr
	bound plan.Bound
	// filters are the conjuncts of ON that concern this side alone.
	filters []expr.Expr
	// stored are the columns that the join keeps of a row.
	stored []plan.Named
	// keyColumns are those that a pair's keys stand for, and that are not stored.
	keyColumns []*expr.Column
	options    join.Side
}

// A joinStep is a join as the step that one side's rows are pushed into.
type joinStep struct {
	arrowexec.Operator
	*join.Streams
}

// streamJoin builds, for each side: the late filter; a projection of keys and
// stored columns; and the exchange. As in Spark, a micro-batch's left rows go first, unless they are far more.
func (p *program) streamJoin(ctx context.Context, n *plan.Join, d demand) (stream, error) {
	var left, right joinInput
	var err error
	if left.stream, err = p.build(ctx, n.Left, demand{columns: n.Left.Output()}); err != nil {
		return stream{}, err
	}
	if right.stream, err = p.build(ctx, n.Right, demand{columns: n.Right.Output()}); err != nil {
		return stream{}, err
	}
	options := join.StreamOptions{Semi: n.Kind == plan.LeftSemi}
	for _, key := range n.Keys {
		left.keys, right.keys = append(left.keys, key.Left), append(right.keys, key.Right)
		options.Keys, options.NullSafe = append(options.Keys, key.Left.Type().Arrow()), append(options.NullSafe, key.NullSafe)
	}
	left.bound, right.bound = n.Bounds()
	left.options.Outer = n.Kind == plan.LeftOuter || n.Kind == plan.FullOuter
	right.options.Outer = n.Kind == plan.RightOuter || n.Kind == plan.FullOuter
	conditions := right.takeFilters(left.takeFilters(expr.Conjuncts(n.Condition)))

	both := concatenate(nil, left.stream, right.stream)
	op := p.stateful(n, n.Position, commitlog.KindJoin, "symmetricHashJoin", both)
	op.watches, op.idles = true, left.bound.Time != nil || right.bound.Time != nil
	for _, side := range []*joinInput{&left, &right} {
		side.shareKeys(!left.options.Outer && !right.options.Outer)
		if err := p.prepareJoinInput(side, op, slices.Concat(d.columns, expr.Columns(conditions...))); err != nil {
			return stream{}, err
		}
	}
	var pair []*expr.Column
	for _, item := range slices.Concat(left.stored, right.stored) {
		pair = append(pair, item.Column)
	}
	pair = slices.Concat(pair, left.keyColumns, right.keyColumns)
	out := stream{watermark: heldBack(both.watermark, max(0, left.bound.Lifetime, right.bound.Lifetime))}
	out.columns, options.Keep = keeping(pair, d.columns)
	options.Left, options.Right = left.options, right.options

	var joins []*join.Streams
	var openLeft, openRight, closeLeft, closeRight []arrowexec.Blocking
	op.parts = times(p.settings.Workers, func() arrowexec.Stateful {
		options.Conditions = p.compile(pair, conditions...)
		j := join.NewStreams(p.env, options)
		joins = append(joins, j)
		openLeft, closeRight = append(openLeft, joinEnd{j.Left(), j.EndLeft}), append(closeRight, joinStep{j.Right(), j})
		openRight, closeLeft = append(openRight, joinEnd{j.Right(), j.EndRight}), append(closeLeft, joinStep{j.Left(), j})
		return joinStep{j.Right(), j}
	})
	op.describeJoin(n, &left, &right)
	leftFirst := chain([]flow{drain(left.flow, openLeft, &op.watermark), drain(right.flow, closeRight, &op.watermark)})
	rightFirst := chain([]flow{drain(right.flow, openRight, &op.watermark), drain(left.flow, closeLeft, &op.watermark)})
	out.flow = func(ctx context.Context, lanes []lane) error {
		// A semi join stores other rows in the other order, and outputs that share scans must read them in one.
		if !options.Semi && len(p.programs) == 1 && leftIsHeavy(joins) {
			return rightFirst(ctx, lanes)
		}
		return leftFirst(ctx, lanes)
	}
	return p.settle(out, d), nil
}

// A joinEnd is the first side of a micro-batch, as a step whose end lets the other side make room.
type joinEnd struct {
	arrowexec.Operator
	end func(arrowexec.Watermark) error
}

func (e joinEnd) EndBatch(watermark arrowexec.Watermark, _ arrowexec.Emit) error {
	return e.end(watermark)
}

// leftIsHeavy reports whether the left side holds many rows, and far more than the right. Those that go
// second find their partners as they pass, where the first must be fetched back from memory. It goes by
// the state, so that a batch which is run again takes the same order.
func leftIsHeavy(joins []*join.Streams) bool {
	var rows [2]int64
	for _, j := range joins {
		for i, table := range j.Tables() {
			rows[sideOf(i)] += table.Rows()
		}
	}
	return rows[0] >= heavyRows && rows[0] > 2*rows[1]
}

// heavyRows is about as many stored rows as outgrow a core's cache.
const heavyRows = 1 << 16

// takeFilters keeps the conjuncts that read only this side, and returns the others.
func (side *joinInput) takeFilters(conjuncts []expr.Expr) (rest []expr.Expr) {
	for _, conjunct := range conjuncts {
		read := expr.Columns(conjunct)
		if own, _ := keeping(read, side.columns); len(own) == len(read) && !expr.IsVolatile(conjunct) {
			side.filters = append(side.filters, conjunct)
		} else {
			rest = append(rest, conjunct)
		}
	}
	return rest
}

// shareKeys finds the columns that are keys as they stand, if every row of the join has a key. Equal floats may differ in sign.
func (side *joinInput) shareKeys(hasKeys bool) {
	for _, key := range side.keys {
		c, ok := key.(*expr.Column)
		if !ok || !hasKeys || c.T.Contains(types.KindFloat) || c.T.Contains(types.KindDouble) ||
			key == side.bound.Time || slices.Contains(side.keyColumns, c) {
			c = &expr.Column{T: key.Type()}
		}
		side.keyColumns = append(side.keyColumns, c)
	}
}

func (p *program) prepareJoinInput(side *joinInput, op *operator, needed []*expr.Column) error {
	if eventTime := eventTimeOf(slices.Concat(expr.Columns(side.timeIfBounded()...), side.columns)); eventTime != nil {
		side.stream = p.withoutLate(side.stream, op, timeOf(eventTime))
	}
	if side.bound.Time != nil && !side.options.Outer {
		side.stream = p.divertTimeless(side.stream, op, timeOf(side.bound.Time))
	}
	kept, _ := keeping(side.columns, needed)
	stored := passing(slices.DeleteFunc(kept, func(c *expr.Column) bool { return slices.Contains(side.keyColumns, c) }))
	if side.bound.Time != nil {
		time := timeOf(side.bound.Time)
		at := slices.IndexFunc(stored, func(item plan.Named) bool { return item.Expr == time })
		if at < 0 {
			at, stored = len(stored), append(stored, computed(time))
		}
		side.options.Expires, side.options.Time, side.options.Lifetime = true, at, side.bound.Lifetime
		// A row without a time fails the comparison that gave the bound, and would never be evicted.
		hasTime, err := functions.Binder{}.Call("isnotnull", time)
		if err != nil {
			return err
		}
		side.filters = append(side.filters, hasTime)
	}
	var items []plan.Named
	for _, key := range side.keys {
		items = append(items, computed(key))
	}
	for _, item := range stored {
		name := freeName(cmp.Or(item.Column.Name, "time"), func(name string) bool {
			return slices.ContainsFunc(side.options.Columns, func(f arrow.Field) bool { return strings.EqualFold(f.Name, name) })
		})
		side.options.Columns = append(side.options.Columns, arrow.Field{Name: name, Type: item.Column.T.Arrow(), Nullable: true})
		items, side.stored = append(items, item), append(side.stored, item)
	}
	side.options.Filtered = len(side.filters) > 0
	if side.options.Filtered {
		items = append(items, computed(expr.Conjoin(side.filters)))
	}
	side.flow, _ = p.exchange(p.project(side.stream, items).flow, len(side.keys))
	return nil
}

func (side *joinInput) timeIfBounded() []expr.Expr {
	if side.bound.Time == nil {
		return nil
	}
	return []expr.Expr{side.bound.Time}
}

// heldBack returns the watermark after a step that may emit rows so much older than its own.
func heldBack(watermark func(query int64) int64, by int64) func(query int64) int64 {
	return func(query int64) int64 {
		if mark := watermark(query); mark != arrowexec.NoTime {
			return max(mark-by, 0)
		}
		return arrowexec.NoTime
	}
}
