package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

const (
	maxGroupingSets = 4096
	maxGroupingKeys = 64
)

// A keySet is a grouping set. Bit i is set if the set includes key i.
type keySet uint64

// expandSets returns the grouping sets that a key of GROUP BY expands to. The function index binds a plain key and returns its index.
func (a *analyzer) expandSets(e sql.Expr, index func(sql.Expr) (int, error)) ([]keySet, error) {
	q, ok := e.(*sql.Grouping)
	if !ok {
		i, err := index(e)
		if err == nil && i >= maxGroupingKeys {
			err = fault.Invalid(e.Pos(), "GROUPING_SIZE_LIMIT_EXCEEDED", "grouping sets can have at most %d keys", maxGroupingKeys).
				WithHint("put some in a struct")
		}
		return []keySet{1 << i}, err
	}
	for _, key := range q.Declared {
		if _, err := a.expandSets(key, index); err != nil {
			return nil, err
		}
	}
	sets := either(q.Kind == sql.Sets, nil, []keySet{0})
	for _, item := range q.Items {
		next, err := a.expandSets(item, index)
		if err != nil {
			return nil, err
		}
		if q.Kind == sql.Together && len(sets)*len(next) > maxGroupingSets {
			return nil, tooManySets(q.Pos())
		}
		switch q.Kind {
		case sql.Together:
			sets = product(sets, next)
		case sql.Rollup:
			sets = append(sets, product(sets[len(sets)-1:], next)...)
		case sql.Cube:
			sets = append(sets, product(sets, next)...)
		case sql.Sets:
			sets = append(sets, next...)
		}
		if len(sets) > maxGroupingSets {
			return nil, tooManySets(q.Pos())
		}
	}
	return sets, a.countTerms(len(sets), q.Pos())
}

func tooManySets(at fault.Position) error {
	return fault.Invalid(at, "FAILED_TO_PARSE_TOO_COMPLEX", "GROUP BY has more than %d grouping sets", maxGroupingSets).
		WithHint("list those that you need in GROUPING SETS")
}

// product returns the union of each left set with each right set.
func product(left, right []keySet) (sets []keySet) {
	for _, l := range left {
		for _, r := range right {
			sets = append(sets, l|r)
		}
	}
	return sets
}

// groupBySets repeats each input row once for every grouping set, with NULL for the keys that the set omits. A key that is in
// all sets is left unchanged, so that if it is an event time, the watermark still closes its groups.
func (g *grouping) groupBySets(sets []keySet) {
	g.sets, g.written = sets, slices.Clone(g.node.Keys)
	for i, key := range g.written {
		if !slices.ContainsFunc(sets, func(s keySet) bool { return s>>i&1 == 0 }) {
			continue
		}
		if key.passesThrough() {
			key.Column = new(*key.Column)
		}
		key.Column.EventTime = nil
		held := operator("=", g.groupingBits([]int{i}, types.Byte), expr.Fixed(types.Byte, int8(0)))
		g.written[i] = key
		g.node.Keys[i] = Named{key.Column, &expr.Case{When: []expr.Expr{held}, Then: []expr.Expr{key.Expr}, Else: expr.Null(key.Column.T)}}
	}
	g.node.Keys = append(g.node.Keys, Named{g.set, g.set})
	a, t := column.Heap(), types.Array(types.Int)
	numbers, elements := column.NewFixed[int32](a, types.Int.Arrow(), len(sets), nil)
	copy(numbers, vector.Sequence(a, 0, len(sets)))
	all := &expr.Literal{T: t, Value: column.NewList(a, t.Arrow(), []int32{0, int32(len(sets))}, elements, nil)}
	g.node.Input = &Generate{Unary: Unary{g.node.Input}, Collection: all, Element: g.set}
}

// groupingBits returns an integer with one bit for each of the given keys. A bit is set if the row's grouping set omits that key.
func (g *grouping) groupingBits(keys []int, t *types.Type) expr.Expr {
	masks := collect(g.sets, func(s keySet) (mask int64) {
		for _, i := range keys {
			mask = mask<<1 | int64(^s>>i&1)
		}
		return mask
	})
	b := column.NewBuilder(column.Heap(), t.Arrow(), len(masks))
	for _, mask := range masks {
		if t.Kind == types.KindByte {
			column.Append(b, int8(mask))
		} else {
			column.Append(b, mask)
		}
	}
	table := b.Finish()
	return &expr.Call{
		Name: "grouping_bits", Detail: fmt.Sprint(masks), Args: []expr.Expr{g.set}, T: t, Total: true,
		Nulls: func([]expr.Nullability) expr.Nullability { return expr.NeverNull() },
		Kernel: func(a *kernels.Arena, _ int, args []arrow.Array) (arrow.Array, error) {
			return kernels.Take(a, table, column.Values[int32](args[0])), nil
		},
	}
}

// groupingCall binds grouping or grouping_id. The keys may not be known yet, so the call gets its kernel when it is lifted.
func (b *binder) groupingCall(call *sql.Call) (expr.Expr, error) {
	if b.grouping == nil {
		return nil, noGroupingSets(call.Pos())
	}
	name, t := strings.ToLower(call.Name), types.Long
	if name == "grouping" {
		if err := checkArity(call, 1, 1, "grouping(key)"); err != nil {
			return nil, err
		}
		t = types.Byte
	}
	inner := *b
	inner.scopes = append(b.grouping.scopes(), b.scopes...)
	args, err := inner.bindAll(call.Args)
	b.grouping.usesGroupingCall = true
	return &expr.Call{Name: name, Args: append([]expr.Expr{b.grouping.set}, args...), T: t, Position: call.Pos()}, err
}

func isGroupingCall(name string) bool { return name == "grouping" || name == "grouping_id" }

func noGroupingSets(at fault.Position) error {
	return fault.Invalid(at, "UNSUPPORTED_GROUPING_EXPRESSION", "there is no grouping set to ask about here").
		WithHint("use grouping and grouping_id after GROUP BY with ROLLUP, CUBE or GROUPING SETS")
}

// liftGroupingCall replaces a call of grouping or grouping_id with an expression that computes it from the row's grouping set.
func (g *grouping) liftGroupingCall(call *expr.Call) (expr.Expr, error) {
	if g.sets == nil {
		return call, noGroupingSets(call.Position)
	}
	keys := collect(call.Args[1:], func(arg expr.Expr) int {
		return slices.IndexFunc(g.written, func(key Named) bool { return arg == expr.Expr(key.Column) || sameValue(key.Expr, arg) })
	})
	if call.Name == "grouping" {
		if keys[0] < 0 {
			return call, fault.Invalid(call.Position, "GROUPING_COLUMN_MISMATCH", "the argument of grouping is not a key").
				WithHint("write it as it is in GROUP BY")
		}
		return g.groupingBits(keys, call.T), nil
	}
	all := make([]int, len(g.written))
	for i := range all {
		all[i] = i
	}
	if len(keys) > 0 && !slices.Equal(keys, all) {
		return call, fault.Invalid(call.Position, "GROUPING_ID_COLUMN_MISMATCH", "the arguments of grouping_id are not the keys, in their order").
			WithHint("write grouping_id()")
	}
	return g.groupingBits(all, call.T), nil
}
