package arrowstream

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/fn"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/session"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/dsl"
)

// This file has the transformations that cannot be built until the columns of their input are known.

// derive returns df transformed by build, which is called during analysis, when the columns are known.
func (df DataFrame) derive(build func(in DataFrame, columns []types.Field) (DataFrame, error)) DataFrame {
	return df.then(nil, func(at sql.At, _ []sql.Expr) sql.Query {
		return &sql.Derived{At: at, Input: df.frame.Query, Build: func(input sql.Query, columns []types.Field) (sql.Query, error) {
			out, err := build(DataFrame{session: df.session, frame: session.Frame{Query: input}}, columns)
			return out.frame.Query, fault.At(at.Pos(), cmp.Or(err, out.frame.Err))
		}}
	})
}

// quoted refers to a column by its exact name, even if that has dots or backticks.
func quoted(name string) fn.Column { return fn.Col("`" + strings.ReplaceAll(name, "`", "``") + "`") }

// forColumns calls transform for each column of the given names, or for all if there are no names.
func (df DataFrame) forColumns(names []string, transform func(in DataFrame, c types.Field) DataFrame) DataFrame {
	names = slices.Clone(names)
	return df.derive(func(in DataFrame, columns []types.Field) (DataFrame, error) {
		// Columns that share a name, as after a join, get unique names for the time being.
		var own, unique []string
		for i, c := range columns {
			own = append(own, c.Name)
			if containsFold(unique, c.Name) {
				c.Name += fmt.Sprint("#", i)
			}
			unique = append(unique, c.Name)
		}
		for _, name := range names {
			if !containsFold(own, name) {
				return in, fault.Invalid(fault.Position{}, "UNRESOLVED_COLUMN.WITH_SUGGESTION", "there is no column %q", name).
					WithHint("%s", fault.Suggest(name, own))
			}
		}
		renames := !slices.Equal(own, unique)
		if renames {
			in = in.ToDF(unique...)
		}
		for i, c := range columns {
			if len(names) == 0 || containsFold(names, c.Name) {
				in = transform(in, types.Field{Name: unique[i], Type: c.Type})
			}
		}
		if renames {
			in = in.ToDF(own...)
		}
		return in, nil
	})
}

func containsFold(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}

// nanAsNull returns a column with NULL in place of NaN, which Spark also counts as missing.
func nanAsNull(c types.Field) fn.Column {
	if c.Type.IsFloating() {
		return fn.If(quoted(c.Name).Eq(math.NaN()), nil, quoted(c.Name))
	}
	return quoted(c.Name)
}

// DropNA drops the rows in which any of the named columns, or of all if none is named, is NULL or NaN.
func (df DataFrame) DropNA(names ...string) DataFrame {
	return df.forColumns(names, func(in DataFrame, c types.Field) DataFrame { return in.Filter(nanAsNull(c).IsNotNull()) })
}

// FillNA puts a number, string or bool in place of NULL and NaN, in those of the
// named columns, or of all if none is named, that hold that sort of value.
func (df DataFrame) FillNA(value any, names ...string) DataFrame {
	var fits func(*types.Type) bool
	switch value.(type) {
	case int, int8, int16, int32, int64, float32, float64:
		fits = (*types.Type).IsNumeric
	case string:
		fits = types.String.Equal
	case bool:
		fits = types.Boolean.Equal
	default:
		err := fault.Invalid(dsl.Caller().Pos(), "", "FillNA cannot take a %T", value).
			WithHint("give a number, string or bool, or use fn.Coalesce")
		return df.withError(err)
	}
	return df.forColumns(names, func(in DataFrame, c types.Field) DataFrame {
		if !fits(c.Type) {
			return in
		}
		return in.WithColumn(c.Name, fn.Coalesce(nanAsNull(c), fn.Lit(value).Cast(c.Type.DDL())).Cast(c.Type.DDL()))
	})
}
