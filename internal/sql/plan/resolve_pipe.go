package plan

import (
	"slices"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/sql"
)

// pipe resolves an operator of the pipe syntax.
func (a *analyzer) pipe(q *sql.Pipe, in *relation) (*relation, error) {
	s := a.newSelection(in, q.Pos())
	if q.Operator == sql.PipeAggregate {
		return s.pipeAggregate(q)
	}
	s.grouping, s.inPipe = nil, true
	items := q.Items
	if q.Operator == sql.PipeDrop {
		items = []sql.Expr{&sql.Star{At: q.At, Except: collect(items, func(item sql.Expr) *sql.Name { return item.(*sql.Name) })}}
	}
	for _, item := range items {
		if err := s.item(item); err != nil {
			return nil, err
		}
	}
	switch q.Operator {
	case sql.PipeExtend:
		s.output = slices.Concat(in.scope, s.output)
	case sql.PipeSet:
		replaced, err := replaceColumn(in.scope, s.output[0], q.Pos())
		if err != nil {
			return nil, err
		}
		s.output = replaced
	case sql.PipeDrop:
		s.output = withUnlisted(s.output, in.scope)
	}
	return s.project(in)
}

// replaceColumn returns the scope after |> SET, in which a new column stands in place of the one of its name.
func replaceColumn(input scope, column binding, at fault.Position) (scope, error) {
	output := input.visible()
	m, err := output.find([]string{column.name}, at)
	if err != nil {
		return nil, err
	}
	if m == nil {
		return nil, output.unresolved([]string{column.name}, at)
	}
	output[indexFold(output.names(), column.name)] = column
	return withUnlisted(output, input), nil
}

// withUnlisted adds to the output of SET or DROP the input's bindings that * leaves out, such as each side's key of JOIN ... USING.
func withUnlisted(output, input scope) scope {
	return slices.Concat(output, keep(input, func(b binding) bool { return b.qualifiedOnly || b.hidden }))
}

// pipeAggregate resolves |> AGGREGATE, whose result has the keys and then the aggregates. An ordinal counts the input's columns.
func (s *selection) pipeAggregate(q *sql.Pipe) (*relation, error) {
	groupBy := &sql.Aggregate{At: q.At}
	items := slices.Concat(q.Keys, q.Items)
	for i, key := range q.Keys {
		switch key := key.(type) {
		case *sql.Ordinal:
			columns := s.input.visible()
			if _, err := s.bindOrOrdinal(key, columns, "GROUP_BY_POS_OUT_OF_RANGE"); err != nil {
				return nil, err
			}
			b := columns[key.N-1]
			items[i] = &sql.Name{At: key.At, Parts: either(b.table == "", []string{b.name}, []string{b.table, b.name})}
		case *sql.As:
			groupBy.Keys = append(groupBy.Keys, key.Expr)
		default:
			groupBy.Keys = append(groupBy.Keys, key)
		}
	}
	if err := s.declareWindows(groupBy.Keys); err != nil {
		return nil, err
	}
	groupBy.Keys = nil
	var positions []fault.Position
	for i, item := range items {
		aggregates := s.aggregateCalls
		if err := s.item(item); err != nil {
			return nil, err
		}
		if i >= len(q.Keys) && s.aggregateCalls == aggregates {
			return nil, fault.Invalid(item.Pos(), "PIPE_OPERATOR_AGGREGATE_EXPRESSION_CONTAINS_NO_AGGREGATE_FUNCTION",
				"this item of AGGREGATE has no aggregate").WithHint("put it after GROUP BY, whose keys are part of the result")
		}
		for len(positions) < len(s.output) {
			positions = append(positions, item.Pos())
			if i < len(q.Keys) {
				groupBy.Keys = append(groupBy.Keys, &sql.Ordinal{At: sql.At(item.Pos()), N: len(positions)})
			}
		}
	}
	return s.aggregate(groupBy, positions)
}
