package stream

import (
	"context"
	"slices"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/join"
)

var joinKinds = map[plan.JoinKind]join.Kind{
	plan.Inner: join.Inner, plan.LeftOuter: join.LeftOuter, plan.LeftSemi: join.LeftSemi, plan.LeftAnti: join.LeftAnti,
}

func (p *program) join(ctx context.Context, n *plan.Join, d demand) (stream, error) {
	switch {
	case plan.IsStreaming(n.Left) && plan.IsStreaming(n.Right):
		return p.streamJoin(ctx, n, d)
	case n.Kind == plan.RightOuter:
		return p.staticJoin(ctx, mirrored(n, plan.LeftOuter), d)
	case plan.IsStreaming(n.Right):
		return p.staticJoin(ctx, mirrored(n, plan.Inner), d)
	case n.Kind == plan.FullOuter:
		return p.fullJoin(ctx, n, d)
	}
	return p.staticJoin(ctx, n, d)
}

func mirrored(n *plan.Join, kind plan.JoinKind) *plan.Join {
	m := &plan.Join{Left: n.Right, Right: n.Left, Kind: kind, Condition: n.Condition, Position: n.Position}
	for _, key := range n.Keys {
		m.Keys = append(m.Keys, plan.JoinKey{Left: key.Right, Right: key.Left, NullSafe: key.NullSafe})
	}
	return m
}

// fullJoin is a left join of two tables, and then the right rows that have no partner.
func (p *program) fullJoin(ctx context.Context, n *plan.Join, d demand) (stream, error) {
	left := *n
	left.Kind = plan.LeftOuter
	paired, err := p.staticJoin(ctx, &left, d)
	if err != nil {
		return paired, err
	}
	rest, err := p.staticJoin(ctx, mirrored(n, plan.LeftAnti), d)
	if err != nil {
		return rest, err
	}
	padded := passing(paired.columns)
	for i, c := range paired.columns {
		if !slices.Contains(rest.columns, c) {
			padded[i].Expr = expr.Null(c.T)
		}
	}
	return concatenate(paired.columns, paired, p.project(rest, padded)), nil
}

// staticJoin leads the left side past the right, which it reads now unless that can change from one micro-batch to the next.
func (p *program) staticJoin(ctx context.Context, n *plan.Join, d demand) (stream, error) {
	var probes []expr.Expr
	var keys []plan.Named
	var nullSafe []bool
	for _, key := range n.Keys {
		probes, keys, nullSafe = append(probes, key.Left), append(keys, computed(key.Right)), append(nullSafe, key.NullSafe)
	}
	needed := slices.Concat(d.columns, expr.Columns(n.Condition))
	held, _ := keeping(n.Right.Output(), needed)
	left, err := p.build(ctx, n.Left, demand{columns: slices.Concat(needed, expr.Columns(probes...)), order: d.order})
	if err != nil {
		return left, err
	}
	pair := slices.Concat(left.columns, held)
	kept, keep := keeping(pair, d.columns)
	var table *join.Table
	conditions := expr.Conjuncts(n.Condition)
	joined, create := p.catching(left, step{
		exprs: slices.Concat(probes, conditions), failsMidway: slices.ContainsFunc(conditions, expr.CanFail),
		create: func() arrowexec.Operator {
			return join.NewStatic(p.env, table, join.StaticOptions{
				Kind: joinKinds[n.Kind], Keys: p.compile(left.columns, probes...), Conditions: p.compile(pair, conditions...), Keep: keep,
			})
		},
	})
	joins := make([]arrowexec.Operator, p.settings.Workers)
	load := func(ctx context.Context, reading *program) error {
		// A row of the table would be set aside again at each loading, and every row that it should have joined would be wrong.
		defer reading.stopOnFailure()()
		right, err := reading.build(ctx, n.Right, demand{columns: n.Right.Output(), order: d.order})
		if err != nil {
			return err
		}
		rows, err := reading.collect(ctx, reading.project(right, slices.Concat(keys, passing(held))))
		if err != nil {
			return locateFailure(ctx, err)
		}
		table = join.NewTable(rows, nullSafe)
		for i := range joins {
			joins[i] = create()
		}
		return nil
	}
	joined.flow, joined.columns = pipe(left.flow, joins), kept
	if plan.IsStreaming(n.Left) && p.watch(n.Right, load) {
		return joined, nil
	}
	return joined, load(ctx, p)
}

// collect runs a stream that reads only tables, and returns its rows on the Go heap.
func (p *program) collect(ctx context.Context, in stream) (arrowexec.Batch, error) {
	rows := column.NewBuffer(structOf(in.columns).Schema())
	lanes := make([]lane, p.settings.Workers)
	lanes[0].emit = func(b arrowexec.Batch) error {
		rows.Append(b)
		return nil
	}
	err := in.single()(ctx, lanes)
	return rows.Finish(), err
}
