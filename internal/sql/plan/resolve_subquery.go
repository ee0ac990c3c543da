package plan

import (
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/dense"
)

// A subquery is a plan that may read columns of the outer rows to which it will be joined.
type subquery struct {
	node Node
	// kind is LeftSemi or LeftAnti for a test that only filters rows, and LeftOuter for a subquery that supplies a value. In that
	// case, node has one column, and consists of projections and filters over an aggregation without keys.
	kind JoinKind
}

// nestedQuery resolves a subquery, which can also use the names in visible.
func (a *analyzer) nestedQuery(q sql.Query, env environment, visible []scope) (*relation, error) {
	env.outer = slices.Concat(visible, env.outer)
	known := len(a.groupings)
	r, err := a.query(q, env)
	if err != nil {
		return nil, err
	}
	if IsStreaming(r.node) {
		return nil, sql.Unsupported(q.Pos(), "a subquery that reads a stream", "join the stream in FROM: LEFT SEMI JOIN serves for IN and EXISTS")
	}
	// Decorrelation is about to rewrite the plan, so its aggregations must be finished now.
	for _, g := range a.groupings[known:] {
		if err := g.absorbWindow(); err != nil {
			return nil, err
		}
	}
	a.groupings = a.groupings[:known]
	return r.sealed(), nil
}

// outerColumn resolves a name among the columns of the enclosing queries. It returns nil if there is no such column.
func (b *binder) outerColumn(name *sql.Name) (expr.Expr, error) {
	for _, s := range b.env.outer {
		m, err := s.find(name.Parts, name.Pos())
		if err != nil {
			return nil, err
		}
		if m != nil && b.env.arguments[m.column] != nil {
			return b.fieldOf(b.env.arguments[m.column], m.fields, name.Pos())
		}
		if m != nil {
			if err := slices.Concat(b.scopes...).checkNotMeant(name.Parts[0], "the outer query's column", name.Pos()); err != nil {
				return nil, err
			}
			return b.fieldOf(outerReference(m.column), m.fields, name.Pos())
		}
	}
	return nil, nil
}

// outerReference wraps an outer column, so that no node passes it through as if it were its own. The optimizer removes the wrapper.
func outerReference(c expr.Expr) expr.Expr { return &expr.Coalesce{Args: []expr.Expr{c}} }

// An enclosingClause is the clause that a subquery stands in, with the environment of that clause.
type enclosingClause struct {
	binder *binder
	env    environment
}

// outerAggregate binds an aggregate that reads only outer columns, in a subquery of HAVING or ORDER BY. As the SQL
// standard says, it belongs to the enclosing query, and is a constant in the subquery. For any other aggregate it returns nil.
func (b *binder) outerAggregate(call *sql.Call) (expr.Expr, error) {
	enclosing := b.env.enclosing
	if enclosing == nil || enclosing.binder.grouping == nil || enclosing.binder.clause == "SELECT" {
		return nil, nil
	}
	calls := b.calls
	trial, failure := b.binder("an aggregate", b.input).bindAggregate(call)
	b.calls = calls
	var read []*expr.Column
	if failure == nil {
		read = expr.Columns(append(slices.Clip(trial.Args), trial.Filter)...)
	}
	if len(read) == 0 || slices.ContainsFunc(read, setOf(b.input.columns()).has) {
		return nil, nil
	}
	defer func(inner environment) { b.env = inner }(b.env)
	b.env = enclosing.env
	measure, err := enclosing.binder.aggregateCall(call)
	if err != nil {
		return nil, err
	}
	b.outerMeasures.add(expr.Columns(measure)...)
	return outerReference(measure), nil
}

func (b *binder) subqueryRows(e *sql.Subquery) (Node, []*expr.Column, error) {
	if b.withoutQueries {
		return nil, nil, ErrNeedsQuery
	}
	if b.require == nil || len(b.variables) > 0 {
		return nil, nil, sql.Unsupported(e.Pos(), "a subquery in "+either(len(b.variables) > 0, "a lambda", b.clause),
			"select it under an alias first, and use that alias")
	}
	env := b.env
	env.enclosing = &enclosingClause{b, b.env}
	if len(b.constants) > 0 {
		env.arguments = b.constants
	}
	r, err := b.nestedQuery(e.Query, env, b.scopes)
	if err != nil {
		return nil, nil, err
	}
	b.outerReads[e] = collect(freeColumns(r.node), b.nameOf)
	return r.node, collect(r.scope.visible(), func(b binding) *expr.Column { return b.column }), nil
}

// subquery binds EXISTS or a scalar subquery.
func (b *binder) subquery(e *sql.Subquery) (expr.Expr, error) {
	n, columns, err := b.subqueryRows(e)
	switch {
	case err != nil:
		return nil, err
	case e.Exists:
		return b.exists(n, e)
	case len(columns) != 1:
		return nil, fault.Invalid(e.Pos(), "INVALID_SUBQUERY_EXPRESSION.SCALAR_SUBQUERY_RETURN_MORE_THAN_ONE_OUTPUT_COLUMN",
			"a subquery that stands for a value has %s", count(len(columns), "column")).WithHint("select one, or put them in a struct")
	}
	value, err := b.onlyValue(n, columns[0], e)
	if err == nil && b.grouping != nil && b.clause == "SELECT" && slices.ContainsFunc(freeColumns(n), setOf(b.input.columns()).has) {
		b.grouping.correlated[value.(*expr.Column)] = e.Pos()
	}
	return value, err
}

// onlyValue returns a column that holds the value of c in the only row of n. It fails if n has several.
func (b *binder) onlyValue(n Node, c *expr.Column, e *sql.Subquery) (expr.Expr, error) {
	if overOneGroup(n) {
		return b.valueOf(n, c, e.Pos())
	}
	first, err := b.functions(e.Pos()).Aggregate("first", c)
	if err != nil {
		return nil, err
	}
	first.Ordered = false // it is used only where there is one row
	rows, value := countMeasure(), Measure{&expr.Column{Name: c.Name, T: first.T}, first}
	tooMany := &expr.Call{Name: "too_many_rows", Args: []expr.Expr{rows.Column}, T: first.T, Position: e.Pos(), Kernel: failTooMany}
	return b.valueOf(oneGroup(n, e.Pos(), rows, value), when(exceeds(rows.Column, 1), tooMany, value.Column), e.Pos())
}

func failTooMany(*kernels.Arena, int, []arrow.Array) (arrow.Array, error) {
	return nil, fault.Failed("SCALAR_SUBQUERY_TOO_MANY_ROWS", "a subquery that stands for a value gave more than one row").
		WithHint("aggregate its rows, or choose one with ORDER BY and LIMIT 1")
}

// valueOf returns a column that holds the value of an expression over n, which has at most one row for each outer row.
func (b *binder) valueOf(n Node, value expr.Expr, at fault.Position) (expr.Expr, error) {
	c := &expr.Column{Name: "subquery", T: value.Type()}
	n = &Project{Unary{n}, []Named{{new(*c), value}}}
	return c, b.require(prerequisite{Named: Named{Column: c}, subquery: &subquery{n, LeftOuter}, at: at})
}

// exists binds a test of whether n has a row. If the test is a whole conjunct of a filter, it becomes a semi or anti
// join that drops the rows which would fail it, and the test itself becomes a constant.
func (b *binder) exists(n Node, e *sql.Subquery) (expr.Expr, error) {
	if slices.Contains(b.filteringTests, subqueryTest{e, b.negated}) && !overOneGroup(n) {
		return expr.Bool(!b.negated), b.require(prerequisite{subquery: &subquery{n, either(b.negated, LeftAnti, LeftSemi)}, at: e.Pos()})
	}
	return b.hasRows(n, e.Pos())
}

// hasRows returns a boolean expression that says whether n has a row.
func (b *binder) hasRows(n Node, at fault.Position) (expr.Expr, error) {
	if overOneGroup(n) {
		found, err := b.valueOf(n, expr.Bool(true), at)
		return &expr.Coalesce{Args: []expr.Expr{found, expr.Bool(false)}}, err
	}
	rows := countMeasure()
	return b.valueOf(oneGroup(n, at, rows), exceeds(rows.Column, 0), at)
}

// inSubquery binds IN with a subquery. As in Spark, the result is never NULL: where it would be unknown, both IN and NOT IN are false.
func (b *binder) inSubquery(call *sql.Call, e *sql.Subquery) (expr.Expr, error) {
	n, columns, err := b.subqueryRows(e)
	if err != nil {
		return nil, err
	}
	operands := call.Args[:1]
	if tuple, ok := operands[0].(*sql.Call); ok && tuple.Name == "struct" && (len(columns) != 1 || columns[0].T.Kind != types.KindStruct) {
		operands = tuple.Args
	}
	if len(operands) != len(columns) || len(columns) == 0 {
		return nil, fault.Invalid(call.Pos(), "DATATYPE_MISMATCH.IN_SUBQUERY_LENGTH_MISMATCH", "IN has %s on its left, but its subquery has %s",
			count(len(operands), "value"), count(len(columns), "column")).WithHint("write (a, b) IN (SELECT x, y ...)")
	}
	values, equalities := make([]expr.Expr, len(operands)), make([]expr.Expr, len(operands))
	for i, operand := range operands {
		if values[i], err = b.asColumn(operand); err != nil {
			return nil, err
		}
		if equalities[i], err = b.functions(call.Pos()).Call("=", values[i], columns[i]); err != nil {
			return nil, err
		}
	}
	equal := expr.Conjoin(equalities)
	switch {
	case !b.negated:
		return b.exists(&Filter{Unary{n}, equal}, e)
	case len(columns) > 1 || overOneGroup(n):
		return b.exists(&Filter{Unary{n}, &expr.Coalesce{Args: []expr.Expr{equal, expr.Bool(true)}}}, e)
	}
	// NOT IN must also check for NULLs. Counting them in a separate subquery leaves a plain equality, which the join can use as a key.
	again, renamed, err := b.clone(n, e.Pos())
	if err != nil {
		return nil, err
	}
	rows, known := countMeasure(), countMeasure(renamed.apply(columns[0]))
	hasNull := &expr.Or{Left: operator("isnull", values[0]), Right: operator("<", known.Column, rows.Column)}
	unknown, err := b.valueOf(oneGroup(again, e.Pos(), rows, known), &expr.And{Left: exceeds(rows.Column, 0), Right: hasNull}, e.Pos())
	if err != nil {
		return nil, err
	}
	found, err := b.exists(&Filter{Unary{n}, equal}, e)
	return &expr.Or{Left: found, Right: unknown}, err
}

// asColumn binds an expression and returns a column that holds it, adding a prerequisite unless it is a column already.
func (b *binder) asColumn(e sql.Expr) (expr.Expr, error) {
	defer func(was bool) { b.negated = was }(b.negated)
	b.negated = false
	value, err := b.bind(e)
	if err != nil || is[*expr.Column](value) {
		return value, err
	}
	c := &expr.Column{Name: "operand", T: value.Type()}
	return c, b.require(prerequisite{Named: Named{c, value}, at: e.Pos()})
}

// inList returns the subquery on the right of an IN, or nil if the call is anything else.
func inList(call *sql.Call) *sql.Subquery {
	if call.Name == "in" && len(call.Args) == 2 {
		if list, ok := call.Args[1].(*sql.Subquery); ok && !list.Exists {
			return list
		}
	}
	return nil
}

// staysNegated returns the value of binder.negated for the operands of e, given its value for e.
func staysNegated(e sql.Expr, negated bool) bool {
	call, ok := e.(*sql.Call)
	switch {
	case !ok:
		return negated && is[*sql.Subquery](e)
	case strings.EqualFold(call.Name, "not"):
		return !negated
	}
	return negated && (call.Name == "and" || call.Name == "or" || inList(call) != nil)
}

// A subqueryTest is an IN or EXISTS or, if negated is set, its negation.
type subqueryTest struct {
	subquery *sql.Subquery
	negated  bool
}

// conjunctTests returns the conjuncts of e that consist only of an IN or EXISTS, or of the negation of one.
func conjunctTests(e sql.Expr, negated bool, depth int) []subqueryTest {
	if q, ok := e.(*sql.Subquery); ok && q.Exists {
		return []subqueryTest{{q, negated}}
	}
	call, ok := e.(*sql.Call)
	switch {
	case !ok || depth > maxConjunctDepth:
	case inList(call) != nil:
		return []subqueryTest{{inList(call), negated}}
	case call.Name == "not" && len(call.Args) == 1:
		return conjunctTests(call.Args[0], !negated, depth+1)
	case call.Name == either(negated, "or", "and") && len(call.Args) == 2:
		return append(conjunctTests(call.Args[0], negated, depth+1), conjunctTests(call.Args[1], negated, depth+1)...)
	}
	return nil
}

// maxConjunctDepth limits the search in conjunctTests, because the parts of a DataFrame's condition may be shared and
// so take exponential time to visit. A test below this depth is still correct, only slower.
const maxConjunctDepth = 20

// countMeasure returns a measure that counts the rows in which no argument is NULL.
func countMeasure(args ...expr.Expr) Measure {
	return Measure{&expr.Column{Name: "count", T: types.Long}, &expr.Aggregate{Name: "count", Args: args, T: types.Long, New: dense.NewCount}}
}

// oneGroup returns an aggregation without keys.
func oneGroup(n Node, at fault.Position, measures ...Measure) Node {
	return &Aggregate{Unary: Unary{n}, Measures: measures, Position: at}
}

func isOneGroup(n Node) bool {
	a, ok := n.(*Aggregate)
	return ok && len(a.Keys) == 0 && a.Window == nil && a.Session == nil
}

// overOneGroup reports whether n consists only of projections and filters over an aggregation without keys.
func overOneGroup(n Node) bool {
	for is[*Project](n) || is[*Filter](n) {
		n = n.Inputs()[0]
	}
	return isOneGroup(n)
}

func exceeds(count expr.Expr, n int64) expr.Expr {
	return operator(">", count, expr.Fixed(types.Long, n))
}

func when(condition, then, otherwise expr.Expr) expr.Expr {
	return &expr.Case{When: []expr.Expr{condition}, Then: []expr.Expr{then}, Else: otherwise}
}

// attach decorrelates the subquery of a prerequisite, and joins it to the rows of n.
func (a *analyzer) attach(n Node, s prerequisite) (Node, error) {
	d := a.decorrelator(n, s.subquery.node, s.at)
	if s.subquery.kind != LeftOuter {
		right, conditions := d.pull(s.subquery.node)
		return &Join{Left: n, Right: right, Kind: s.subquery.kind, Condition: expr.Conjoin(conditions), Position: s.at}, d.err
	}
	// The nodes above the aggregation become one expression after the join, so they also apply to rows that found no group.
	top := s.subquery.node
	var value expr.Expr = top.Output()[0]
	for ; !isOneGroup(top); top = top.Inputs()[0] {
		switch top := top.(type) {
		case *Project:
			value = definitions(top.Items).apply(value)
		case *Filter:
			value = when(top.Condition, value, expr.Null(value.Type()))
		}
		if err := a.checkSize(value, s.at); err != nil {
			return nil, err
		}
	}
	join, measures := d.joinGroup(n, top.(*Aggregate), nil)
	result := Named{s.Column, definitions(measures).apply(value)}
	return &Project{Unary{join}, append(passThrough(n.Output()), result)}, d.err
}

// lateralJoin joins each left row with the rows that the right query returns for it.
func (a *analyzer) lateralJoin(q *sql.Join, env environment) (*relation, error) {
	if q.Kind != Inner && q.Kind != LeftOuter || q.Natural || q.Using != nil {
		return nil, fault.Invalid(q.Pos(), "INVALID_LATERAL_JOIN_TYPE", "LATERAL needs an inner, cross or left join, without USING or NATURAL").
			WithHint("write JOIN LATERAL (...) ON condition")
	}
	left, err := a.query(q.Left, env)
	if err != nil {
		return nil, err
	}
	left = left.sealed()
	right, err := a.nestedQuery(q.Right, env, []scope{left.scope})
	if err != nil {
		return nil, err
	}
	both, d := slices.Concat(left.scope, right.scope), a.decorrelator(left.node, right.node, q.Pos())
	if view := asLateralView(q); view != nil && d.lacksDomain() {
		return a.lateralGenerator(q, view, left)
	}
	pulled, conditions := d.pull(right.node)
	if q.On != nil {
		on, err := a.binder("ON", both).condition(q.On, "JOIN_CONDITION_IS_NOT_BOOLEAN_TYPE")
		if err != nil {
			return nil, err
		}
		conditions = append(conditions, on)
	}
	join := &Join{Left: left.node, Right: pulled, Kind: q.Kind, Condition: expr.Conjoin(conditions), Position: q.Pos()}
	return &relation{node: join, scope: both}, d.err
}
