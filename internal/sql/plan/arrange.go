package plan

import (
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/functions"
)

// An Arrangement says how an INSERT's columns are matched to its table's. The zero value matches them all by position.
type Arrangement struct {
	// Listed and ByName match all columns by name, for a column list and for BY NAME. Those that the query lacks are NULL.
	// As in Spark, the fields of a struct still go by position under a column list.
	Listed, ByName bool
	// Static is the number of columns at the end that hold the values of a PARTITION clause.
	// They are always matched by name, and are cast even from strings.
	Static int
}

// Arrange puts a query's columns in the order of a table's, ready for Store. It also returns the table's columns that the result has:
// all but those that the query lacks and the sink generates.
func (how Arrangement) Arrange(
	n Node, columns []types.Field, generated []string, s functions.Settings, at fault.Position,
) (Node, []types.Field, error) {
	given := n.Output()
	positional := given[:len(given)-how.Static]
	if how.Listed || how.ByName {
		positional = nil
	}
	values, err := how.matchNames(given[len(positional):], columns, functions.Binder{Settings: s, Position: at})
	if err != nil {
		return nil, nil, err
	}
	if left := len(columns) - how.Static; !how.Listed && !how.ByName && left != len(positional) {
		return nil, nil, fault.Invalid(at, ArityCondition(len(positional), left),
			"the table has %s apart from those in PARTITION, but the query gives %d", count(left, "column"), len(positional)).
			WithHint("select the others in this order: %s", strings.Join(fieldNames(columns), ", "))
	}
	project := &Project{Unary: Unary{n}}
	var kept []types.Field
	for i, field := range columns {
		value := values[i]
		switch {
		case value != nil:
		case len(positional) > 0:
			value, positional = positional[0], positional[1:]
		case indexFold(generated, field.Name) >= 0:
			continue
		default:
			value = expr.Null(field.Type)
		}
		kept = append(kept, field)
		project.Items = append(project.Items, Named{&expr.Column{Name: field.Name, T: value.Type()}, value})
	}
	return project, kept, nil
}

// matchNames returns the value of each of a table's columns that one of the given columns names, and nil for the others.
func (how Arrangement) matchNames(given []*expr.Column, columns []types.Field, b functions.Binder) (values []expr.Expr, err error) {
	names := fieldNames(columns)
	values = make([]expr.Expr, len(columns))
	for i, c := range given {
		target := indexFold(names, c.Name)
		switch {
		case target < 0:
			return nil, fault.Invalid(b.Position, "UNRESOLVED_COLUMN.WITH_SUGGESTION", "the table has no column %q", c.Name).
				WithHint("%s", fault.Suggest(c.Name, names))
		case values[target] != nil:
			return nil, fault.Invalid(b.Position, "COLUMN_ALREADY_EXISTS", "the column %q is given twice", c.Name).WithHint("give it once")
		case how.ByName && hasMisplacedField(c.T, columns[target].Type):
			return nil, fault.Invalid(b.Position, "INCOMPATIBLE_DATA_FOR_TABLE.CANNOT_SAFELY_CAST",
				"the column %q is %s, and is given its fields in another order: %s", c.Name, columns[target].Type, c.T).
				WithHint("build the struct with its fields in the table's order")
		case i >= len(given)-how.Static:
			if values[target], err = b.Cast(c, columns[target].Type); err != nil {
				return nil, err
			}
		default:
			values[target] = c
		}
	}
	return values, nil
}

// hasMisplacedField reports whether a cast, which goes by position, would put a field where the wanted type has one of another name,
// although that type has the field's name too.
func hasMisplacedField(given, wanted *types.Type) bool {
	switch {
	case given.Kind != wanted.Kind:
		return false
	case given.Kind == types.KindArray:
		return hasMisplacedField(given.Elem, wanted.Elem)
	case given.Kind == types.KindMap:
		return hasMisplacedField(given.Key, wanted.Key) || hasMisplacedField(given.Elem, wanted.Elem)
	}
	return slices.ContainsFunc(given.Fields, func(f types.Field) bool {
		at := wanted.Index(f.Name)
		return at >= 0 && (at != given.Index(f.Name) || hasMisplacedField(f.Type, wanted.Fields[at].Type))
	})
}

// ArityCondition returns Spark's error condition for an INSERT that gives another number of columns than it should.
func ArityCondition(given, wanted int) string {
	if given < wanted {
		return "INSERT_COLUMN_ARITY_MISMATCH.NOT_ENOUGH_DATA_COLUMNS"
	}
	return "INSERT_COLUMN_ARITY_MISMATCH.TOO_MANY_DATA_COLUMNS"
}
