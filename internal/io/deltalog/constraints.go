package deltalog

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// These keys of a field's metadata hold SQL.
const (
	generationKey = "delta.generationExpression"
	invariantKey  = "delta.invariants"
)

// Generation returns the expression from which a column is generated, or "" if it is an ordinary column.
func (f *Field) Generation() string {
	text, _ := f.Metadata[generationKey].(string)
	return text
}

// A Constraint is a condition in SQL that must be true, and so not NULL, of every row in a table.
type Constraint struct {
	// Title names the constraint in messages.
	Title     string
	Condition string
	// Generated is the name of the generated column whose value the constraint checks, if any.
	Generated string
}

// Constraints returns the table's CHECK constraints and invariants, and a constraint for each generated column.
func (s *Snapshot) Constraints() (constraints []Constraint, err error) {
	for _, key := range slices.Sorted(maps.Keys(s.Metadata.Configuration)) {
		if name, ok := strings.CutPrefix(strings.ToLower(key), constraintPrefix); ok {
			condition := s.Metadata.Configuration[key]
			constraints = append(constraints, Constraint{Title: fmt.Sprintf("the CHECK constraint %s (%s)", name, condition), Condition: condition})
		}
	}
	for f := range s.Schema.structFields {
		stored, has := f.Metadata[invariantKey]
		if !has {
			continue
		}
		var invariant struct{ Expression struct{ Expression string } }
		text, _ := stored.(string)
		if json.Unmarshal([]byte(text), &invariant) != nil || invariant.Expression.Expression == "" {
			return nil, fmt.Errorf("the invariant of its column %q is damaged", f.Name)
		}
		condition := invariant.Expression.Expression
		constraints = append(constraints, Constraint{Title: fmt.Sprintf("the invariant (%s)", condition), Condition: condition})
	}
	for _, f := range s.Schema.Parts {
		if generation := f.Generation(); generation != "" {
			constraints = append(constraints, Constraint{
				Title:     fmt.Sprintf("the definition of the generated column %q (%s)", f.Name, generation),
				Condition: fmt.Sprintf("`%s` <=> CAST((%s\n) AS %s)", strings.ReplaceAll(f.Name, "`", "``"), generation, f.Type.DDL()),
				Generated: f.Name,
			})
		}
	}
	return constraints, nil
}
