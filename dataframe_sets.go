package arrowstream

import (
	"slices"

	"github.com/arrowstream/arrowstream/fn"
	"github.com/arrowstream/arrowstream/internal/sql"
)

// Intersect gives each distinct row that both DataFrames have. Columns match by position, and NULL equals NULL.
func (df DataFrame) Intersect(other DataFrame) DataFrame {
	return df.setOperation("INTERSECT", false, other)
}

// IntersectAll is like Intersect, but gives a row as often as the side with fewer copies has it.
func (df DataFrame) IntersectAll(other DataFrame) DataFrame {
	return df.setOperation("INTERSECT", true, other)
}

// Except gives each distinct row of df that other lacks. Columns match by position, and NULL equals NULL.
func (df DataFrame) Except(other DataFrame) DataFrame { return df.setOperation("EXCEPT", false, other) }

// ExceptAll is like Except, but each row of other removes only one copy.
func (df DataFrame) ExceptAll(other DataFrame) DataFrame {
	return df.setOperation("EXCEPT", true, other)
}

func (df DataFrame) setOperation(operator string, all bool, other DataFrame) DataFrame {
	df = df.withError(other.check())
	return df.then(nil, func(at sql.At, _ []sql.Expr) sql.Query {
		return &sql.SetOperation{At: at, Left: df.frame.Query, Right: other.frame.Query, Operator: operator, All: all}
	})
}

// Rollup is like GroupBy, but groups by each prefix of the keys, with NULL for the rest.
func (df DataFrame) Rollup(keys ...fn.Column) Grouped {
	return Grouped{input: df, keys: slices.Clone(keys), sets: sql.Rollup}
}

// Cube is like GroupBy, but groups by each subset of the keys, with NULL for the rest.
func (df DataFrame) Cube(keys ...fn.Column) Grouped {
	return Grouped{input: df, keys: slices.Clone(keys), sets: sql.Cube}
}

// groupBy returns the keys of GROUP BY.
func (g Grouped) groupBy(at sql.At, keys []sql.Expr) []sql.Expr {
	if g.sets == sql.Together {
		return keys
	}
	return []sql.Expr{&sql.Grouping{At: at, Kind: g.sets, Items: keys}}
}
