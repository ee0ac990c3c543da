package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// sides resolves and seals the two inputs of a join or a set operation.
func (a *analyzer) sides(leftQuery, rightQuery sql.Query, env environment) (left, right *relation, err error) {
	if left, err = a.query(leftQuery, env); err != nil {
		return nil, nil, err
	}
	if right, err = a.query(rightQuery, env); err != nil {
		return nil, nil, err
	}
	return left.sealed(), right.sealed(), nil
}

func (a *analyzer) join(q *sql.Join, env environment) (*relation, error) {
	left, right, err := a.sides(q.Left, q.Right, env)
	if err != nil {
		return nil, err
	}
	join := &Join{Left: left.node, Right: right.node, Kind: q.Kind, Position: q.Pos()}
	r := &relation{node: join, scope: slices.Concat(left.scope, right.scope)}

	using := q.Using
	if q.Natural {
		if err := checkNaturalKeys(left.scope.visible(), right.scope.visible(), q.Pos()); err != nil {
			return nil, err
		}
		rightNames := right.scope.visible().names()
		using = keep(left.scope.visible().names(), func(name string) bool { return indexFold(rightNames, name) >= 0 })
	}
	if len(using) > 0 {
		return a.joinUsing(join, using, left.scope, right.scope)
	}
	if q.On != nil {
		b := a.binder("ON", r.scope)
		prerequisites := b.collectPrerequisites()
		if join.Condition, err = b.condition(q.On, "JOIN_CONDITION_IS_NOT_BOOLEAN_TYPE"); err != nil {
			return nil, err
		}
		if len(*prerequisites) > 0 {
			r.node, err = a.joinAfter(*prerequisites, join)
		}
	}
	if join.onlyFilters() {
		r.scope = left.scope
	}
	return r, err
}

// joinAfter places the subqueries of ON. Each goes on the side of the join whose columns it reads. One that reads both
// sides goes above the join, together with the condition, which is correct only for an inner join.
func (a *analyzer) joinAfter(prerequisites []prerequisite, j *Join) (_ Node, err error) {
	for i, s := range prerequisites {
		side := &j.Left
		if slices.ContainsFunc(s.reads(), setOf(j.Right.Output()).has) {
			side = &j.Right
		}
		if side == &j.Right && slices.ContainsFunc(s.reads(), setOf(j.Left.Output()).has) {
			if j.Kind != Inner {
				return nil, sql.Unsupported(s.at, "a subquery that reads both sides of a "+j.Kind.String()+" join", "test it in WHERE")
			}
			pairs := &Filter{Condition: j.Condition}
			j.Condition = nil
			pairs.Input, err = a.applyPrerequisites(j, prerequisites[i:], nil)
			return pairs, err
		}
		if *side, err = a.applyPrerequisites(*side, prerequisites[i:i+1], nil); err != nil {
			return nil, err
		}
	}
	return j, nil
}

// joinUsing joins on equality of the named columns. Its result lists each such pair as one column, before all the others.
func (a *analyzer) joinUsing(join *Join, using []string, left, right scope) (*relation, error) {
	var (
		fns        = a.functions(join.Position)
		equalities []expr.Expr
		keys       scope
		merged     []Named
	)
	for _, name := range using {
		l, err := usingColumn(left, name, "left", join.Position)
		if err != nil {
			return nil, err
		}
		r, err := usingColumn(right, name, "right", join.Position)
		if err != nil {
			return nil, err
		}
		equal, err := fns.Call("=", l.column, r.column)
		if err != nil {
			return nil, err
		}
		equalities = append(equalities, equal)

		key := binding{name: l.name, column: l.column}
		switch join.Kind {
		case RightOuter:
			key.column = r.column
		case FullOuter:
			either, err := fns.Call("coalesce", l.column, r.column)
			if err != nil {
				return nil, err
			}
			key.column = &expr.Column{Name: l.name, T: either.Type()}
			merged = append(merged, Named{key.column, either})
		}
		keys = append(keys, key)
	}
	join.Condition = expr.Conjoin(equalities)

	if join.onlyFilters() {
		right = nil
	}
	rest := slices.Concat(left, right)
	for i, b := range rest {
		rest[i].qualifiedOnly = b.qualifiedOnly || indexFold(using, b.name) >= 0
	}
	return &relation{node: extend(join, merged...), scope: append(keys, rest...)}, nil
}

func usingColumn(s scope, name, side string, at fault.Position) (binding, error) {
	s = s.visible()
	m, err := s.find([]string{name}, at)
	if err != nil {
		return binding{}, err
	}
	if m == nil {
		return binding{}, fault.Invalid(at, "UNRESOLVED_USING_COLUMN_FOR_JOIN", "the %s side of the join has no column %q", side, name).
			WithHint("%s", cmp.Or(s.aliasHint(name), fault.Suggest(name, s.names())))
	}
	return s[indexFold(s.names(), name)], nil
}

// checkNaturalKeys refuses a natural join that lacks a key only because a column on one side has no alias.
func checkNaturalKeys(left, right scope, at fault.Position) error {
	for _, sides := range [][2]scope{{left, right}, {right, left}} {
		for _, name := range sides[0].names() {
			if err := sides[1].checkNotMeant(name, "no key of this NATURAL JOIN", at); err != nil {
				return err
			}
		}
	}
	return nil
}

// A unionColumn is one column of a union: its name, and its value on each side.
type unionColumn struct {
	name   string
	values [2]expr.Expr
}

func (a *analyzer) union(q *sql.Union, env environment) (*relation, error) {
	union, err := a.align(q, "union", env)
	if err != nil {
		return nil, err
	}
	return relationOf(union), nil
}

// setOperation plans INTERSECT as a semi join and EXCEPT as an anti join. With ALL, the duplicates of each
// row are numbered first, so that each can match only one row on the other side.
func (a *analyzer) setOperation(q *sql.SetOperation, env environment) (*relation, error) {
	sides, err := a.align(&sql.Union{At: q.At, Left: q.Left, Right: q.Right}, q.Operator, env)
	if err != nil {
		return nil, err
	}
	if err := checkComparable(sides.Columns, q.Pos()); err != nil {
		return nil, err
	}
	join := &Join{Left: sides.Parts[0], Right: sides.Parts[1], Kind: either(q.Operator == "EXCEPT", LeftAnti, LeftSemi), Position: q.Pos()}
	if IsStreaming(join.Right) || IsStreaming(join.Left) && (q.All || join.Kind == LeftSemi) {
		return nil, sql.Unsupported(q.Pos(), q.Operator+either(q.All, " ALL", "")+" with a stream on this side",
			"put the stream on the left of LEFT SEMI JOIN or LEFT ANTI JOIN")
	}
	result := scopeOf(join.Left.Output())
	for i, c := range sides.Columns {
		result[i].name = c.Name
	}
	if q.All {
		join.replaceInputs(func(side Node) Node {
			over, _ := numbered(side, asExprs(side.Output()), nil, q.Pos())
			return over
		})
	}
	var equalities []expr.Expr
	right := join.Right.Output()
	for i, left := range join.Left.Output() {
		equal, err := a.functions(q.Pos()).Call("<=>", left, right[i])
		if err != nil {
			return nil, err
		}
		equalities = append(equalities, equal)
	}
	join.Condition = expr.Conjoin(equalities)
	r := &relation{node: join, scope: result}
	if q.All {
		return r, nil
	}
	return distinct(&sql.Distinct{At: q.At}, r)
}

// align pairs up the columns of two queries, casts each pair to a common type, and returns the union of the results.
func (a *analyzer) align(q *sql.Union, operation string, env environment) (*Union, error) {
	left, right, err := a.sides(q.Left, q.Right, env)
	if err != nil {
		return nil, err
	}
	columns, err := pairColumns(q, operation, left.scope.visible(), right.scope.visible())
	if err != nil {
		return nil, err
	}
	fns := a.functions(q.Pos())
	union, given := &Union{Position: q.Pos()}, columnSet{}
	parts := [2]*Project{{Unary: Unary{left.node}}, {Unary: Unary{right.node}}}
	for i, column := range columns {
		first, second := column.values[0].Type(), column.values[1].Type()
		t, ok := fns.CommonType(first, second)
		if !ok {
			return nil, fault.Invalid(q.Pos(), "INCOMPATIBLE_COLUMN_TYPE",
				"column %d of the %s, %q, is %s on the left and %s on the right", i+1, operation, column.name, first, second).
				WithHint("CAST one side, or check the order of the columns")
		}
		for side, part := range parts {
			value, err := fns.Cast(column.values[side], t)
			if err != nil {
				return nil, err
			}
			c, ok := value.(*expr.Column)
			if !ok || given[c] {
				c = a.newColumn(column.name, value)
			}
			given.add(c)
			part.Items = append(part.Items, Named{c, value})
		}
		union.Columns = append(union.Columns, a.newColumn(column.name, parts[0].Items[i].Column))
	}
	union.Parts = []Node{parts[0], parts[1]}
	return union, nil
}

// pairColumns matches the columns of a union's two sides, by position or by name.
func pairColumns(q *sql.Union, operation string, left, right scope) ([]unionColumn, error) {
	if len(left) != len(right) && !q.AllowMissing {
		return nil, fault.Invalid(q.Pos(), "NUM_COLUMNS_MISMATCH",
			"the %s has %s on the left and %d on the right", operation, count(len(left), "column"), len(right)).
			WithHint("select the same columns on both sides, with NULL for one that a side lacks")
	}
	leftNames, rightNames := left.names(), right.names()
	if q.ByName {
		for _, names := range [][]string{leftNames, rightNames} {
			for i, name := range names {
				if indexFold(names, name) < i {
					return nil, fault.Invalid(q.Pos(), "COLUMN_ALREADY_EXISTS", "a side of the union has two columns named %q", name).
						WithHint("rename or drop one")
				}
			}
		}
	}
	null := expr.Null(types.Null)
	var columns []unionColumn
	for i, b := range left {
		if q.ByName {
			i = indexFold(rightNames, b.name)
		}
		switch {
		case i >= 0 && i < len(right):
			columns = append(columns, unionColumn{b.name, [2]expr.Expr{b.column, right[i].column}})
		case q.AllowMissing:
			columns = append(columns, unionColumn{b.name, [2]expr.Expr{b.column, null}})
		default:
			return nil, fault.Invalid(q.Pos(), "UNRESOLVED_COLUMN_AMONG_FIELD_NAMES", "the right side of the union has no column %q", b.name).
				WithHint("it has %s", strings.Join(rightNames, ", "))
		}
	}
	for _, b := range right {
		if q.ByName && indexFold(leftNames, b.name) < 0 {
			columns = append(columns, unionColumn{b.name, [2]expr.Expr{null, b.column}})
		}
	}
	return columns, nil
}
