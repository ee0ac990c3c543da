package plan

import (
	"math"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/arrowexec/over"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/functions"
	"github.com/arrowstream/arrowstream/kernels"
)

// overCall binds a window function, and returns the column that will hold its result.
func (b *binder) overCall(e *sql.Over) (expr.Expr, error) {
	if !slices.Contains([]string{"SELECT", "WithColumn", "QUALIFY"}, b.clause) || len(b.variables) > 0 {
		return nil, misplacedOver(e.Pos(), b.clause)
	}
	w, err := b.definition(e.Window)
	if err != nil {
		return nil, err
	}
	n := &Over{Position: e.Pos()}
	if n.Partition, err = b.bindAll(w.Partition); err != nil {
		return nil, err
	}
	for _, key := range w.Order {
		value, err := b.bind(key.Expr)
		if err == nil {
			err = checkOrdered(value, key.Expr.Pos())
		}
		if err != nil {
			return nil, err
		}
		n.Order = append(n.Order, SortKey{value, key.Descending, key.NullsFirst})
	}
	if slices.ContainsFunc(n.Partition, func(key expr.Expr) bool { return key.Type().Contains(types.KindMap) }) {
		return nil, sql.Unsupported(w.Pos(), "PARTITION BY a map", "use array_sort(map_entries(...)) in its place")
	}
	if err := refuseVariants(w.Pos(), "EXPRESSION_TYPE_IS_NOT_ORDERABLE", n.Partition...); err != nil {
		return nil, err
	}
	f, err := b.analytic(e.Call, w)
	if err != nil {
		return nil, err
	}
	call := OverCall{Analytic: *f, Column: &expr.Column{Name: f.Name, T: f.T}}
	if call.Start, call.End, err = b.frame(frameOf(b.functionName(e.Call), w), n.Order, w.Pos()); err != nil {
		return nil, err
	}
	n.Calls = []OverCall{call}
	return call.Column, b.require(prerequisite{over: n, at: e.Pos()})
}

func misplacedOver(at fault.Position, clause string) error {
	return fault.Invalid(at, "UNSUPPORTED_EXPR_FOR_OPERATOR", "a window function cannot be used here in %s", clause).
		WithHint("select it under an alias in a subquery, and use that alias")
}

// definition returns a window's definition, looking it up in the WINDOW clause if w is only a name.
func (b *binder) definition(w *sql.Window) (*sql.Window, error) {
	names := collect(b.env.windows, func(named sql.NamedWindow) string { return named.Name })
	for hops := 0; w.Name != ""; hops++ {
		i := indexFold(names, w.Name)
		if i < 0 || hops > 1 {
			return nil, fault.Invalid(w.Pos(), "MISSING_WINDOW_SPECIFICATION", "the window %q has no definition", w.Name).
				WithHint("add WINDOW %s AS (PARTITION BY ... ORDER BY ...) before the query's ORDER BY", w.Name)
		}
		w = b.env.windows[i].Window
	}
	return w, nil
}

// analytic binds the function before OVER, which is an aggregate or a function such as rank.
func (b *binder) analytic(call *sql.Call, w *sql.Window) (*functions.Analytic, error) {
	name := b.functionName(call)
	wholePartition := len(w.Order) == 0 && (w.Frame == nil || w.Frame.Start.Unbounded && w.Frame.End.Unbounded)
	switch {
	case !b.settings.IsAggregate(name) && !functions.IsAnalytic(name):
		if _, err := functions.Describe(call.Pos(), name); err != nil && b.settings.UserFunction(call.Name) == nil {
			return nil, err
		}
		return nil, fault.Invalid(call.Pos(), "UNSUPPORTED_EXPR_FOR_WINDOW", "%s does not take OVER", call.Name).
			WithHint("put OVER directly after an aggregate or a window function")
	case call.Distinct:
		return nil, fault.Invalid(call.Pos(), "DISTINCT_WINDOW_FUNCTION_UNSUPPORTED", "DISTINCT cannot be used with OVER").
			WithHint("to count distinct values, write size(collect_set(...) OVER (...))")
	case call.Filter != nil:
		return nil, sql.Unsupported(call.Pos(), "FILTER with OVER", "aggregate if(condition, value, NULL)")
	case (name == "median" || call.Within != nil) && !wholePartition:
		return nil, fault.Invalid(call.Pos(), "INVALID_WINDOW_SPEC_FOR_AGGREGATION_FUNC", "%s takes only whole partitions", call.Name).
			WithHint("remove the window's order and frame, or use percentile")
	case b.settings.IsAggregate(name):
		aggregate, err := b.bindAggregate(call)
		if err != nil {
			return nil, err
		}
		fold := over.Aggregate(aggregate.New)
		placed := func(a *kernels.Arena, rows over.Rows, args []arrow.Array) (arrow.Array, error) {
			result, err := fold(a, rows, args)
			return result, fault.At(call.Pos(), err)
		}
		return &functions.Analytic{Name: aggregate.Name, Args: aggregate.Args, T: aggregate.T, Function: placed}, nil
	case len(w.Order) == 0:
		return nil, fault.Invalid(call.Pos(), "WINDOW_FUNCTION_FRAME_NOT_ORDERED", "%s needs its rows in an order", call.Name).
			WithHint("add ORDER BY inside OVER (...)")
	case name != "nth_value" && w.Frame != nil && (isShift(name) || *w.Frame != *frameOf(name, &sql.Window{})):
		return nil, fault.Invalid(call.Pos(), "WINDOW_FUNCTION_AND_FRAME_MISMATCH", "%s takes no frame", call.Name).
			WithHint("remove ROWS or RANGE from its window")
	case call.Within != nil:
		return nil, misplacedModifier(call, "WITHIN GROUP")
	case call.IgnoreNulls && name != "nth_value" && !isShift(name):
		return nil, misplacedModifier(call, "IGNORE NULLS")
	}
	args, err := b.bindAll(call.Args)
	if err != nil {
		return nil, err
	}
	fns := b.functions(call.Pos())
	fns.IgnoreNulls = call.IgnoreNulls
	return fns.Analytic(name, args...)
}

func isShift(name string) bool { return name == "lag" || name == "lead" }

// frameOf returns a window's frame, or Spark's default frame for the function if the window has none.
func frameOf(name string, w *sql.Window) *sql.Frame {
	unbounded := sql.FrameBound{Unbounded: true}
	switch {
	case w.Frame != nil:
		return w.Frame
	case functions.IsAnalytic(name):
		return &sql.Frame{Range: name == "nth_value" || name == "cume_dist", Start: unbounded}
	case len(w.Order) > 0:
		return &sql.Frame{Range: true, Start: unbounded}
	}
	return &sql.Frame{Start: unbounded, End: unbounded}
}

func (b *binder) frame(f *sql.Frame, order []SortKey, at fault.Position) (start, end FrameBound, err error) {
	if f.Range && len(order) == 0 && (!f.Start.Unbounded || !f.End.Unbounded) {
		return start, end, fault.Invalid(at, "DATATYPE_MISMATCH.RANGE_FRAME_WITHOUT_ORDER", "RANGE needs an order").
			WithHint("add ORDER BY before it")
	}
	if start, err = b.frameBound(f.Start, f.Range, order); err != nil {
		return start, end, err
	}
	if end, err = b.frameBound(f.End, f.Range, order); err != nil {
		return start, end, err
	}
	if start.Kind == over.ByRows && end.Kind == over.ByRows && start.Offset > end.Offset {
		err = fault.Invalid(at, "DATATYPE_MISMATCH.SPECIFIED_WINDOW_FRAME_WRONG_COMPARISON", "the frame starts after its end").
			WithHint("swap its bounds")
	}
	return start, end, err
}

func (b *binder) frameBound(bound sql.FrameBound, isRange bool, order []SortKey) (FrameBound, error) {
	switch {
	case bound.Unbounded:
		return FrameBound{Kind: over.Unbounded}, nil
	case bound.Offset == nil && isRange:
		return FrameBound{Kind: over.ByPeers}, nil
	case bound.Offset == nil:
		return FrameBound{Kind: over.ByRows}, nil
	}
	at := bound.Offset.Pos()
	offset, err := b.constant(bound.Offset, "a frame's bound", "INVALID_SQL_SYNTAX.INVALID_WINDOW_FRAME")
	switch {
	case err != nil:
		return FrameBound{}, err
	case isRange && len(order) > 1:
		return FrameBound{}, fault.Invalid(at, "DATATYPE_MISMATCH.RANGE_FRAME_MULTI_ORDER", "RANGE can measure along only one key").
			WithHint("order by one, or use ROWS")
	case isRange && !offset.IsNull():
		return valueBound(b.functions(at), order[0], offset, bound.Preceding)
	case offset.IsNull() || !offset.T.IsIntegral() || offset.Int() > math.MaxInt32 || offset.Int() < math.MinInt32:
		return FrameBound{}, fault.Invalid(at, "DATATYPE_MISMATCH.SPECIFIED_WINDOW_FRAME_UNACCEPTED_TYPE",
			"a frame's bound cannot be %s", explainLiteral(offset)).
			WithHint("give ROWS an INT, and RANGE a number or an interval")
	case bound.Preceding:
		return FrameBound{Kind: over.ByRows, Offset: -offset.Int()}, nil
	}
	return FrameBound{Kind: over.ByRows, Offset: offset.Int()}, nil
}

// valueBound returns a bound of a RANGE frame that lies at the given distance from each row's sort key.
func valueBound(fns functions.Binder, order SortKey, distance expr.Expr, preceding bool) (FrameBound, error) {
	key, t, sign := order.Expr, order.Expr.Type(), "+"
	if preceding != order.Descending {
		sign = "-"
	}
	mismatch := fault.Invalid(fns.Position, "DATATYPE_MISMATCH.RANGE_FRAME_INVALID_TYPE", "RANGE cannot measure %s by %s", t, distance.Type()).
		WithHint("measure a number by a number and a time by an interval, or use ROWS")
	var err error
	if t.IsNumeric() {
		distance, err = fns.Cast(distance, t)
	}
	if err != nil || t.Kind == types.KindString || expr.IsVolatile(key) {
		return FrameBound{}, mismatch
	}
	limit, err := fns.Call(sign, key, distance)
	if err != nil {
		return FrameBound{}, mismatch
	}
	common, ok := fns.CommonType(t, limit.Type())
	if !ok {
		return FrameBound{}, mismatch
	}
	bound := FrameBound{Kind: over.ByValue}
	if bound.Key, err = fns.Cast(key, common); err == nil {
		bound.Limit, err = fns.Cast(limit, common)
	}
	return bound, err
}

// overText formats a window function as Spark does in a generated column name.
func (b *binder) overText(e *sql.Over) string {
	w, err := b.definition(e.Window)
	if err != nil {
		return ""
	}
	var parts []string
	if len(w.Partition) > 0 {
		parts = append(parts, "PARTITION BY "+strings.Join(collect(w.Partition, b.sqlText), ", "))
	}
	if len(w.Order) > 0 {
		parts = append(parts, "ORDER BY "+strings.Join(collect(w.Order, func(key sql.SortKey) string {
			return b.sqlText(key.Expr) + either(key.Descending, " DESC", " ASC") + either(key.NullsFirst, " NULLS FIRST", " NULLS LAST")
		}), ", "))
	}
	bound := func(bound sql.FrameBound, outward string) string {
		switch {
		case bound.Unbounded:
			return "UNBOUNDED " + outward
		case bound.Offset == nil:
			return "CURRENT ROW"
		}
		return b.sqlText(bound.Offset) + either(bound.Preceding, " PRECEDING", " FOLLOWING")
	}
	name := b.functionName(e.Call)
	f, call := frameOf(name, w), b.sqlText(e.Call)
	start, end := bound(f.Start, "PRECEDING"), bound(f.End, "FOLLOWING")
	switch {
	case functions.IsAnalytic(name) && strings.HasSuffix(name, "rank"):
		call = strings.ToUpper(call)
	case isShift(name):
		args := collect(e.Call.Args, b.sqlText)
		args = append(args, []string{"", "1", "NULL"}[len(args):]...)
		call, start = callText(name, args), either(name == "lag", "-", "")+args[1]+" FOLLOWING"
		if b.namesAsSpark {
			start = strings.TrimPrefix(start, "--")
		}
		end = start
	}
	parts = append(parts, either(f.Range, "RANGE", "ROWS"), "BETWEEN", start, "AND", end)
	return call + " OVER (" + strings.Join(parts, " ") + ")"
}

// either returns yes if the condition holds, and otherwise no. Both are evaluated.
func either[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}
