package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// A binding gives a name to a column. Selecting, aliasing and dropping columns only
// changes bindings, so a column may have several names or none.
type binding struct {
	table, name string
	column      *expr.Column
	// qualifiedOnly means that only table.name and table.* find the column. It is set on each side's key of JOIN ... USING.
	qualifiedOnly bool
	// hidden keeps a column such as _metadata out of every *.
	hidden bool
	// qualifiedTable is database.table, if FROM has named the table so.
	qualifiedTable string
}

func (b binding) String() string {
	if b.table == "" {
		return b.name
	}
	return b.table + "." + b.name
}

// A scope lists the bindings that an expression may use, in the order in which * expands them.
type scope []binding

func scopeOf(columns []*expr.Column) scope {
	return collect(columns, func(c *expr.Column) binding { return binding{name: c.Name, column: c} })
}

// visible returns the bindings that * expands to.
func (s scope) visible() scope {
	return keep(s, func(b binding) bool { return !b.qualifiedOnly && !b.hidden })
}

func (s scope) names() []string { return collect(s, func(b binding) string { return b.name }) }

// columns returns the bound columns, without duplicates.
func (s scope) columns() []*expr.Column {
	return expr.Columns(collect(s, func(b binding) expr.Expr { return b.column })...)
}

// A match is the binding that a dotted name starts with, and the struct fields that make up the rest of the name.
type match struct {
	binding
	fields []string
}

// find resolves the start of a dotted name, preferring table.column to column.field. It returns nil if nothing matches.
func (s scope) find(parts []string, at fault.Position) (*match, error) {
	if inDatabase, rest := s.inDatabase(parts); len(rest) > 1 {
		s, parts = inDatabase, rest
	}
	var found scope
	used := 2
	for _, b := range s {
		if len(parts) > 1 && b.table != "" && strings.EqualFold(b.table, parts[0]) && strings.EqualFold(b.name, parts[1]) {
			found = append(found, b)
		}
	}
	if found == nil {
		used = 1
		for _, b := range s {
			if !b.qualifiedOnly && strings.EqualFold(b.name, parts[0]) {
				found = append(found, b)
			}
		}
	}
	if found == nil {
		return nil, nil
	}
	if slices.ContainsFunc(found, func(b binding) bool { return b.column != found[0].column }) {
		err := fault.Invalid(at, "AMBIGUOUS_REFERENCE", "%q could be any of %d columns", strings.Join(parts[:used], "."), len(found))
		if found[0].table == found[1].table {
			return nil, err.WithHint("give the columns different names with AS")
		}
		return nil, err.WithHint("write %s", strings.Join(collect(found, binding.String), " or "))
	}
	m := &match{found[0], parts[used:]}
	m.name = parts[used-1]
	return m, nil
}

// unresolved returns the error for a name that is not in the scope, with a suggestion if a similar name is.
func (s scope) unresolved(parts []string, at fault.Position) *fault.Error {
	name := strings.Join(parts, ".")
	if len(s) == 0 {
		return fault.Invalid(at, "UNRESOLVED_COLUMN.WITHOUT_SUGGESTION", "there is no column %q", name).
			WithHint("no column can be used here; text goes in 'single quotes'")
	}
	sought, known := parts[0], s.visible().names()
	if len(parts) > 1 {
		qualified := collect(s, binding.String)
		isTable := slices.ContainsFunc(s, func(b binding) bool { return strings.EqualFold(b.table, parts[0]) })
		if _, isTypo := fault.Nearest(parts[0], known); isTable || !isTypo {
			sought, known = parts[0]+"."+parts[1], qualified
		}
	}
	seen := map[string]bool{}
	known = slices.DeleteFunc(known, func(name string) bool {
		repeated := seen[name]
		seen[name] = true
		return repeated
	})
	hint := cmp.Or(s.aliasHint(parts[0]), s.aliasHint(parts[len(parts)-1]), fault.Suggest(sought, known))
	return fault.Invalid(at, "UNRESOLVED_COLUMN.WITH_SUGGESTION", "there is no column %q", name).WithHint("%s", hint)
}

// A relation is a resolved query: a plan node, and names for some of its columns.
//
// A select list passes on all its input columns as well as those it computes, so that a filter or sort
// above it can still use the columns that it left out. An operator that must not see those columns calls
// sealed first. Later, the optimizer prunes whatever was not read.
type relation struct {
	node  Node
	scope scope
	// dropped holds the input scope of each select list since the relation was last sealed, nearest first.
	dropped []scope
	// grouping is set while HAVING or ORDER BY may still add aggregates to the aggregation below.
	grouping *grouping
}

func relationOf(n Node) *relation { return &relation{node: n, scope: scopeOf(n.Output())} }

// sealed returns r without the columns that are not in its scope.
func (r *relation) sealed() *relation {
	return &relation{node: selectColumns(r.node, r.scope.columns()), scope: r.scope}
}

// selecting returns the result of a select list over r, which has the node n and the scope s.
func (r *relation) selecting(n Node, s scope) *relation {
	return &relation{node: n, scope: s, dropped: slices.Concat([]scope{r.scope}, r.dropped)}
}

// result returns a node whose output is the visible columns, in order, each under its bound name.
func (r *relation) result() Node {
	seen := columnSet{}
	return &Project{Unary{r.node}, collect(r.scope.visible(), func(b binding) Named {
		c := b.column
		if seen[c] || c.Name != b.name {
			c = &expr.Column{Name: b.name, T: c.T, EventTime: c.EventTime}
		}
		seen[c] = true
		return Named{c, b.column}
	})}
}

func (r *relation) aliased(q *sql.Alias) (*relation, error) {
	s := r.scope.visible()
	if q.Columns != nil && len(q.Columns) != len(s) {
		condition := "ASSIGNMENT_ARITY_MISMATCH"
		if _, ok := q.Input.(*sql.Values); ok {
			condition = "INVALID_INLINE_TABLE.NUM_COLUMNS_MISMATCH"
		}
		return nil, fault.Invalid(q.Pos(), condition,
			"%q has %s, but is given %s", q.Name, count(len(s), "column"), count(len(q.Columns), "name")).
			WithHint("give one name for each of %s", strings.Join(s.names(), ", "))
	}
	for i := range s {
		s[i].table = q.Name
		if q.Columns != nil {
			s[i].name = q.Columns[i]
		}
	}
	for _, b := range keep(r.scope, func(b binding) bool { return b.hidden }) {
		b.table = q.Name
		s = append(s, b)
	}
	return (&relation{node: r.node, scope: s}).sealed(), nil
}

func (r *relation) renamed(from, to string) *relation {
	s := r.scope.visible()
	for i, b := range s {
		if strings.EqualFold(b.name, from) {
			s[i] = binding{name: to, column: b.column}
		}
	}
	return r.selecting(r.node, s)
}

func (r *relation) without(names []string) *relation {
	return r.selecting(r.node, keep(r.scope.visible(), func(b binding) bool { return indexFold(names, b.name) < 0 }))
}

// indexFold finds a name in any letter case, or returns -1.
func indexFold(names []string, name string) int {
	return slices.IndexFunc(names, func(n string) bool { return strings.EqualFold(n, name) })
}
