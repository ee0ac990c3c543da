package plan

import (
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// binderAbove returns a binder for a filter or sort over r. It can also use the columns that r's select lists left out.
func (a *analyzer) binderAbove(r *relation, clause string) *binder {
	b := a.binder(clause, r.scope)
	b.scopes = append(b.scopes, r.dropped...)
	b.grouping, b.rows = r.grouping, r.node
	if r.grouping != nil {
		b.scopes = append(b.scopes, r.grouping.scopes()...)
		b.input, b.windows = r.grouping.input, r.grouping.windows
	}
	return b
}

// filter resolves WHERE or HAVING.
func (a *analyzer) filter(q *sql.Filter, in *relation) (*relation, error) {
	var prerequisites *[]prerequisite
	resolve := func(b *binder) (expr.Expr, error) {
		prerequisites, b.filteringTests = b.collectPrerequisites(), conjunctTests(q.Condition, false, 0)
		return b.liftedCondition(q.Condition, prerequisites)
	}
	b, out := a.binderAbove(in, "WHERE"), *in
	rows := &out.node
	var condition expr.Expr
	var err error
	if q.Having && in.grouping != nil {
		// In standard SQL, a name in HAVING means a grouped column. Only if that fails is it taken as an alias of the select list.
		b.clause = "HAVING"
		standard := *b
		standard.scopes = append(in.grouping.scopes(), in.scope)
		condition, _ = resolve(&standard)
		if condition == nil { // Another name may be an alias, while this one still means a key.
			standard.scopes = append([]scope{in.grouping.keyColumns()}, b.scopes...)
			condition, _ = resolve(&standard)
		}
		if over := in.grouping.firstOver; over != nil {
			rows = &over.Input
		}
	}
	if condition == nil {
		if condition, err = resolve(b); err != nil {
			return nil, err
		}
	}
	if *rows, err = a.applyPrerequisites(*rows, *prerequisites, in.grouping); err != nil {
		return nil, err
	}
	*rows = &Filter{Unary{*rows}, condition}
	if rows != &out.node && slices.ContainsFunc(freeColumns(*rows), in.grouping.computed.has) {
		return nil, fault.Invalid(q.Pos(), "UNRESOLVED_COLUMN.WITH_SUGGESTION",
			"HAVING comes before window functions, so it cannot use their results").
			WithHint("put the query in FROM, and filter with WHERE")
	}
	return &out, nil
}

// qualify resolves QUALIFY. A name in it means a column of FROM if it can, and otherwise an alias of the select list.
func (a *analyzer) qualify(q *sql.Qualify, in *relation) (*relation, error) {
	var prerequisites *[]prerequisite
	resolve := func(b *binder) (expr.Expr, error) {
		prerequisites = b.collectPrerequisites()
		return b.liftedCondition(q.Condition, prerequisites)
	}
	b := a.binderAbove(in, "QUALIFY")
	condition, err := resolve(b.inputFirst())
	if err != nil {
		condition, err = resolve(b)
	}
	if err != nil {
		return nil, err
	}
	out := *in
	rows, err := a.applyPrerequisites(in.node, *prerequisites, in.grouping)
	out.node = &Filter{Unary{rows}, condition}
	return &out, err
}

// liftedCondition binds the condition of a filter. Above an aggregation, it also lifts the condition and its prerequisites.
func (b *binder) liftedCondition(e sql.Expr, prerequisites *[]prerequisite) (expr.Expr, error) {
	if b.clause == "HAVING" {
		e = &sql.Cast{At: sql.At(e.Pos()), Expr: e, Type: types.Boolean} // In Spark, HAVING takes a number too.
	}
	condition, err := b.condition(e, "DATATYPE_MISMATCH.FILTER_NOT_BOOLEAN")
	if err == nil {
		err = b.grouping.liftPrerequisites(*prerequisites)
	}
	if err != nil {
		return nil, err
	}
	return b.grouping.lift(condition, e.Pos())
}

// distribute checks the keys of DISTRIBUTE BY. Rows are spread over the workers as the operators need, so it adds no node.
func (a *analyzer) distribute(q *sql.Distribute, in *relation) (*relation, error) {
	_, err := a.binderAbove(in, "DISTRIBUTE BY").bindAll(q.Keys)
	return in, err
}

func (a *analyzer) sort(q *sql.Sort, in *relation) (*relation, error) {
	b, columns := a.binderAbove(in, "ORDER BY"), in.scope.visible()
	sort, prerequisites := &Sort{Position: q.Pos()}, b.collectPrerequisites()
	for _, key := range expandAll(q.Keys, columns) {
		lifted := len(*prerequisites)
		e, err := b.sortKey(key.Expr, columns, prerequisites)
		if err == nil {
			err = b.grouping.liftPrerequisites((*prerequisites)[lifted:])
		}
		if err == nil {
			e, err = b.grouping.lift(e, key.Expr.Pos())
		}
		if err == nil {
			err = checkOrdered(e, key.Expr.Pos())
		}
		if err != nil {
			return nil, err
		}
		sort.Keys = append(sort.Keys, SortKey{e, key.Descending, key.NullsFirst})
	}
	out := *in
	var err error
	out.node = sort
	sort.Input, err = a.applyPrerequisites(in.node, *prerequisites, in.grouping)
	return &out, err
}

// sortKey binds a key of ORDER BY. As in Spark, if the select list's names are
// ambiguous or lack the field that is asked for, those of its input are tried instead.
func (b *binder) sortKey(key sql.Expr, columns scope, prerequisites *[]prerequisite) (expr.Expr, error) {
	before := len(*prerequisites)
	e, err := b.bindOrOrdinal(key, columns, "ORDER_BY_POS_OUT_OF_RANGE")
	if err == nil || is[*sql.Ordinal](key) {
		return e, err
	}
	*prerequisites = (*prerequisites)[:before]
	if e, failure := b.inputFirst().bind(key); failure == nil {
		return e, nil
	}
	return nil, err
}

// inputFirst takes a binder from binderAbove, and returns one that looks at the select list's names last.
func (b *binder) inputFirst() *binder {
	changed := *b
	changed.scopes = slices.Concat(b.scopes[1:], b.scopes[:1])
	return &changed
}

func checkOrdered(e expr.Expr, at fault.Position) error {
	if t := e.Type(); t.Contains(types.KindMap) || t.Contains(types.KindCalendar) || t.Contains(types.KindVariant) {
		return fault.Invalid(at, "DATATYPE_MISMATCH.INVALID_ORDERING_TYPE", "values of type %s have no order", t).
			WithHint("sort by a part of the value")
	}
	return nil
}

// expandAll replaces ORDER BY ALL with a key for each column.
func expandAll(keys []sql.SortKey, columns scope) []sql.SortKey {
	if len(keys) != 1 || indexFold(columns.names(), "all") >= 0 {
		return keys
	}
	name, ok := keys[0].Expr.(*sql.Name)
	if !ok || !strings.EqualFold(strings.Join(name.Parts, "."), "all") {
		return keys
	}
	all := slices.Repeat(keys, len(columns))
	for i := range all {
		all[i].Expr = &sql.Ordinal{At: name.At, N: i + 1}
	}
	return all
}

// bindOrOrdinal binds a key that may be a position in the select list. A position out of range fails with the given error condition.
func (b *binder) bindOrOrdinal(e sql.Expr, columns scope, condition string) (expr.Expr, error) {
	ordinal, ok := e.(*sql.Ordinal)
	if !ok {
		return b.bind(e)
	}
	if ordinal.N < 1 || ordinal.N > len(columns) {
		return nil, fault.Invalid(e.Pos(), condition, "the select list has no item %d", ordinal.N).
			WithHint("a number in %s counts its items, from 1 to %d", b.clause, len(columns))
	}
	return columns[ordinal.N-1].column, nil
}

func (a *analyzer) limit(q *sql.Limit, in *relation) (*relation, error) {
	limit := &Limit{Unary: Unary{in.node}, Count: -1, Position: q.Pos()}
	var err error
	if q.Count != nil {
		limit.Count, err = a.rowCount(q.Count, "LIMIT")
	}
	if q.Offset != nil && err == nil {
		limit.Offset, err = a.rowCount(q.Offset, "OFFSET")
	}
	limitRecursion(limit)
	if q.Count == nil && q.Offset == nil {
		return in, nil
	}
	return &relation{node: limit, scope: in.scope, dropped: in.dropped}, err
}

// rowCount evaluates the argument of LIMIT or OFFSET.
func (a *analyzer) rowCount(e sql.Expr, clause string) (int64, error) {
	const invalid = "INVALID_LIMIT_LIKE_EXPRESSION."
	value, err := a.constant(e, clause, invalid+"IS_UNFOLDABLE")
	var reason string
	switch {
	case err != nil:
		return 0, err
	case !value.T.IsIntegral():
		reason = "DATA_TYPE"
	case value.IsNull():
		reason = "IS_NULL"
	case value.Int() < 0:
		reason = "IS_NEGATIVE"
	default:
		return value.Int(), nil
	}
	return 0, fault.Invalid(e.Pos(), invalid+reason, "%s cannot be %s", clause, explainLiteral(value)).
		WithHint("give a whole number of rows, zero or more")
}

func distinct(q *sql.Distinct, in *relation) (*relation, error) {
	s := in.scope.visible()
	keys := s.columns()
	n := &Aggregate{Unary: Unary{in.node}, Keys: passThrough(keys), Position: q.Pos()}
	return &relation{node: n, scope: s}, checkComparable(keys, q.Pos())
}

func (a *analyzer) distinctOn(q *sql.DistinctOn, in *relation) (*relation, error) {
	s := in.scope.visible()
	keys := s
	if len(q.Keys) > 0 {
		keys = nil
	}
	for _, key := range q.Keys {
		e, err := a.binder("DISTINCT ON", s).bindOrOrdinal(key, s, "GROUP_BY_POS_OUT_OF_RANGE")
		if err != nil {
			if _, outside := a.binderAbove(in, "DISTINCT ON").bind(key); outside != nil {
				return nil, err
			}
		}
		column, ok := e.(*expr.Column)
		if !ok {
			return nil, fault.Invalid(key.Pos(), "UNRESOLVED_COLUMN_AMONG_FIELD_NAMES", "a key of DISTINCT ON must be a column of the select list").
				WithHint("select it under a name, and use that name as the key")
		}
		keys = append(keys, binding{column: column})
	}
	dedup := &Deduplicate{Unary{selectColumns(in.node, s.columns())}, keys.columns(), q.WithinWatermark, q.Pos()}
	return &relation{node: dedup, scope: s}, checkComparable(dedup.Keys, q.Pos())
}

func checkComparable(keys []*expr.Column, at fault.Position) error {
	for _, key := range keys {
		if err := refuseVariants(at, "UNSUPPORTED_FEATURE.SET_OPERATION_ON_VARIANT_TYPE", key); err != nil {
			return err
		}
		if key.T.Contains(types.KindMap) {
			return fault.Invalid(at, "UNSUPPORTED_FEATURE.SET_OPERATION_ON_MAP_TYPE",
				"rows cannot be told apart by %q, which holds a map", key.Name).
				WithHint("leave it out, or use array_sort(map_entries(...)) in its place")
		}
	}
	return nil
}
