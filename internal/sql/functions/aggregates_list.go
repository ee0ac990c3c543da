package functions

import (
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// An Order is a key of WITHIN GROUP.
type Order struct {
	Expr                   expr.Expr
	Descending, NullsFirst bool
}

var withinGroupAggregates = []string{"listagg", "mode", "percentile_cont", "percentile_disc"}

func bindListAgg(c *call) expr.Expr {
	t := types.String
	if c.kindOf(0) == types.KindBinary {
		t = types.Binary
	}
	c.optional(1, expr.String(""))
	c.want(types.String)
	if _, ok := constant(c.args[1]); !ok {
		return c.refuse("DATATYPE_MISMATCH.NON_FOLDABLE_INPUT", "the separator of %s must be a constant", c.name)
	}
	separator := c.apply("coalesce", c.args[1], expr.String(""))
	join := func(values expr.Expr) expr.Expr {
		some := c.apply(">", c.apply("array_size", values), intLiteral(0))
		return c.cast(c.apply("if", some, c.apply("array_join", values, separator), expr.Null(types.String)), t)
	}
	if c.Within == nil {
		return bindCollect(false)(c).(aggregation).then(join)
	}

	// Each value is kept in a struct with its keys.
	fields := []expr.Expr{expr.String("value"), c.args[0]}
	for i, key := range c.Within {
		c.requireOrdered(key.Expr.Type())
		fields = append(fields, expr.String("key"+strconv.Itoa(i)), key.Expr)
		c.args = append(c.args, expr.Bool(key.Descending), expr.Bool(key.NullsFirst))
	}
	c.args[0] = c.apply("if", c.apply("isnull", c.args[0]), expr.Null(types.Null), c.apply("named_struct", fields...))
	return bindCollect(false)(c).(aggregation).then(func(entries expr.Expr) expr.Expr {
		sorting := call{Binder: c.Binder, name: "sort", args: []expr.Expr{entries}}
		sorted := sorting.lifted(entries.Type(), neverFails, sortedBy(c.Within))
		return join(extraction("fields", sorted, 0, types.Array(types.String), elementField(0)))
	})
}

// sortedBy returns a loop that sorts lists of structs. The first field of each struct is its value, and the others are the sort keys.
func sortedBy(keys []Order) loop {
	return selectElements(func(_ *run, entries arrow.Array, _ []arrow.Array) elementSelector {
		orders := make([]func(i, j int32) int, len(keys))
		for i, field := range column.Fields(entries)[1:] {
			orders[i] = sortComparator(field, keys[i].Descending, keys[i].NullsFirst)
		}
		compare := func(i, j int32) (sign int) {
			for k := 0; k < len(orders) && sign == 0; k++ {
				sign = orders[k](i, j)
			}
			return sign
		}
		return func(_ int, list []int32) []int32 {
			slices.SortStableFunc(list, compare)
			return list
		}
	})
}
