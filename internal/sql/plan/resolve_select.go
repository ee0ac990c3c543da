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

// A selection is a select list that is being resolved.
type selection struct {
	*binder
	output scope
	// prerequisites compute the output's new columns. Each may use those before it.
	prerequisites []prerequisite
}

// selectList resolves a select list over in. If there is no GROUP BY, groupBy is nil.
func (a *analyzer) selectList(items []sql.Expr, groupBy *sql.Aggregate, at fault.Position, in *relation) (*relation, error) {
	s := a.newSelection(in, at)
	if groupBy != nil {
		if err := s.declareWindows(groupBy.Keys); err != nil {
			return nil, err
		}
	}
	var positions []fault.Position // of each output column
	for _, item := range items {
		if err := s.item(item); err != nil {
			return nil, cmp.Or(a.unknownFunctionInKeys(groupBy, in), err)
		}
		for len(positions) < len(s.output) {
			positions = append(positions, item.Pos())
		}
	}
	if groupBy == nil && len(s.grouping.node.Measures) == 0 && !s.grouping.usesGroupingCall {
		return s.project(in)
	}
	return s.aggregate(groupBy, positions)
}

// unknownFunctionInKeys returns the error for an unknown function in GROUP BY, if there is one. It takes precedence over an
// error in the select list, because a misspelled window() is why the list finds no column named window.
func (a *analyzer) unknownFunctionInKeys(groupBy *sql.Aggregate, in *relation) error {
	if groupBy == nil {
		return nil
	}
	for _, key := range groupBy.Keys {
		_, err := a.binder("GROUP BY", in.scope).bind(key)
		if failure, ok := fault.Copy(err); ok && failure.Condition == "UNRESOLVED_ROUTINE" {
			return err
		}
	}
	return nil
}

func (a *analyzer) newSelection(in *relation, at fault.Position) *selection {
	b := a.binder("SELECT", in.scope)
	b.windows, b.rows = &windows{}, in.node
	b.grouping = &grouping{node: &Aggregate{Unary: Unary{in.node}, Position: at}, input: in.scope, windows: b.windows}
	b.grouping.set = &expr.Column{Name: "grouping_set", T: types.Int}
	b.grouping.outer, b.grouping.outerMeasures = a.env.outer, a.outerMeasures
	b.grouping.correlated = map[*expr.Column]fault.Position{}
	b.scopes = append(b.scopes, nil, nil) // the aliases so far, and the names generated for the other items
	s := &selection{binder: b}
	b.require = func(needed prerequisite) error {
		s.prerequisites = append(s.prerequisites, needed)
		return nil
	}
	return s
}

func (a *analyzer) withColumn(q *sql.WithColumn, in *relation) (*relation, error) {
	s := a.newSelection(in, q.Pos())
	s.clause, s.grouping = "WithColumn", nil
	if err := s.item(&sql.As{At: q.At, Expr: q.Expr, Names: []string{q.Name}}); err != nil {
		return nil, err
	}
	added := s.output[0]
	s.output = in.scope.visible()
	if indexFold(s.output.names(), q.Name) < 0 {
		s.output = append(s.output, added)
	}
	for i, b := range s.output {
		if strings.EqualFold(b.name, q.Name) {
			s.output[i] = added
		}
	}
	return s.project(in)
}

// item resolves one item of the select list, and makes its aliases visible to the items after it.
func (s *selection) item(item sql.Expr) error {
	if item == nil {
		return missingExpr()
	}
	e, names := item, []string(nil)
	for as, ok := e.(*sql.As); ok; as, ok = e.(*sql.As) {
		e = as.Expr
		if names == nil {
			names = as.Names
		}
	}
	outputs, err := s.outputs(e, names)
	if err != nil {
		return err
	}
	if names != nil && len(names) != len(outputs) {
		return aliasMismatch(item.Pos(), len(names), len(outputs))
	}
	for i, out := range outputs {
		if names != nil {
			out.table, out.name = "", names[i]
		}
		b := s.define(out, item.Pos())
		s.output = append(s.output, b)
		aliases, generated := &s.scopes[len(s.scopes)-2], &s.scopes[len(s.scopes)-1]
		switch name, isName := e.(*sql.Name); {
		case names != nil:
			*aliases = append(*aliases, b)
		case !is[*expr.Column](out.value) && !is[*sql.Star](e) && (!isName || len(name.Parts) > 1):
			*generated = append(*generated, b)
		}
	}
	return nil
}

// An output is a value that a select list produces, with its name.
type output struct {
	table, name string
	value       expr.Expr
	// written is set for an expression without an alias. See expr.Renaming.
	written string
}

// outputs resolves an item whose aliases, if any, have been moved to names. There is one output, except for a star or a generator.
func (s *selection) outputs(e sql.Expr, names []string) ([]output, error) {
	switch e := e.(type) {
	case *sql.Star:
		if names != nil {
			return nil, misplacedStar(e)
		}
		return s.expand(e)
	case *sql.Call:
		if isGenerator(s.functionName(e)) {
			generate, outputs, err := s.generator(e)
			if err == nil {
				s.prerequisites = append(s.prerequisites, prerequisite{Named: Named{Expr: generate.Collection}, generate: generate, at: e.Pos()})
			}
			return outputs, err
		}
	}
	value, err := s.bind(e)
	if err != nil {
		return nil, err
	}
	out := output{value: value}
	if names == nil {
		out.name, out.written = s.sparkName(e), s.defaultName(e)
	}
	if name, ok := e.(*sql.Name); ok {
		if m, _ := s.find(name); m != nil && len(m.fields) == 0 {
			out.table = m.table
		}
	}
	return []output{out}, nil
}

// define returns a binding for an output. Unless the output is already a column, it adds a prerequisite that computes it.
func (s *selection) define(out output, at fault.Position) binding {
	column, ok := out.value.(*expr.Column)
	if !ok {
		column = s.newColumn(cmp.Or(out.written, out.name), out.value)
		s.prerequisites = append(s.prerequisites, prerequisite{Named: Named{column, out.value}, at: at})
	}
	noteRenaming(column, out.name, out.written)
	return binding{table: out.table, name: out.name, column: column}
}

// project finishes a select list that does not aggregate.
func (s *selection) project(in *relation) (*relation, error) {
	if s.windows.session != nil {
		return nil, sessionOutsideKeys(s.windows.at)
	}
	n, err := s.applyPrerequisites(s.windows.over(in.node), s.prerequisites, nil)
	return in.selecting(n, s.output), err
}

// expand returns the columns or struct fields that a star expands to.
func (b *binder) expand(star *sql.Star) ([]output, error) {
	input := b.input
	bindings := input.visible()
	if len(star.Target) > 0 {
		bindings = keep(input, func(b binding) bool {
			return len(star.Target) == 1 && strings.EqualFold(b.table, star.Target[0]) && !b.hidden
		})
	}
	if columns, rest := input.inDatabase(star.Target); len(rest) == 1 {
		bindings = keep(columns, func(b binding) bool { return !b.hidden })
	}
	outputs := collect(bindings, func(b binding) output { return output{table: b.table, name: b.name, value: b.column} })
	if m, _ := b.find(&sql.Name{Parts: star.Target}); len(outputs) == 0 && len(star.Target) == 1 && m == nil {
		outputs = b.outerTable(star.Target[0])
	}
	if len(outputs) == 0 && len(star.Target) > 0 {
		target := &sql.Name{At: star.At, Parts: star.Target}
		if m, err := b.find(target); m == nil && err == nil {
			known := slices.Concat(input.names(), collect(input, func(b binding) string { return b.table }))
			slices.Sort(known)
			name := strings.Join(star.Target, ".")
			return nil, fault.Invalid(star.Pos(), "CANNOT_RESOLVE_STAR_EXPAND", "there is no table or struct %q", name).
				WithHint("%s", fault.Suggest(name, keep(slices.Compact(known), func(name string) bool { return name != "" })))
		}
		value, err := b.bind(target)
		if err != nil {
			return nil, err
		}
		if outputs, err = structFields(value, star.Pos()); err != nil {
			return nil, err
		}
	}
	for _, name := range star.Except {
		var err error
		if outputs, err = b.except(outputs, name.Parts, name.Pos()); err != nil {
			return nil, err
		}
	}
	return outputs, b.countTerms(len(outputs), star.Pos())
}

// outerTable returns the columns of the nearest enclosing query's table of that name, or nil.
func (b *binder) outerTable(name string) []output {
	for _, s := range b.env.outer {
		table := keep(s, func(c binding) bool {
			return strings.EqualFold(c.table, name) && !c.hidden && b.env.arguments[c.column] == nil
		})
		if len(table) > 0 {
			return collect(table, func(c binding) output { return output{name: c.name, value: outerReference(c.column)} })
		}
	}
	return nil
}

// except implements * EXCEPT. It removes the output that a dotted name refers to, or the named field from within that output.
func (b *binder) except(outputs []output, parts []string, at fault.Position) ([]output, error) {
	placeholders := scope(collect(outputs, func(out output) binding {
		return binding{table: out.table, name: out.name, column: &expr.Column{}}
	}))
	m, err := placeholders.find(parts, at)
	if err != nil {
		return nil, err
	}
	if m == nil {
		return nil, placeholders.unresolved(parts, at)
	}
	i := slices.Index(placeholders.columns(), m.column)
	if len(m.fields) == 0 {
		return slices.Delete(outputs, i, i+1), nil
	}
	fields, err := structFields(outputs[i].value, at)
	if err == nil {
		fields, err = b.except(fields, m.fields, at)
	}
	if err == nil {
		outputs[i].value, err = b.structOf(fields, at)
	}
	return outputs, err
}

func misplacedStar(star *sql.Star) error {
	return fault.Invalid(star.Pos(), "INVALID_USAGE_OF_STAR_OR_REGEX", "* cannot be used here").
		WithHint("it stands alone in a select list, or among a function's arguments as in count(*) and struct(*)")
}

func aliasMismatch(at fault.Position, names, columns int) error {
	return fault.Invalid(at, "UDTF_ALIAS_NUMBER_MISMATCH", "this gives %s, but has %s", count(columns, "column"), count(names, "name")).
		WithHint("give one name for each column, as in posexplode(items) AS (position, item)")
}
