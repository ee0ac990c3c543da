package physical

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/functions"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
)

// SchemaOf returns some columns as a struct type.
func SchemaOf(columns []*expr.Column) *types.Type {
	var fields []types.Field
	for _, c := range columns {
		fields = append(fields, types.Field{Name: c.Name, Type: c.T})
	}
	return types.Struct(fields...)
}

// passThrough returns the items of a projection that keeps the columns as they are.
func passThrough(columns []*expr.Column) []plan.Named {
	items := make([]plan.Named, len(columns))
	for i, c := range columns {
		items[i] = plan.Named{Column: c, Expr: c}
	}
	return items
}

// computed puts the value of e in a new column. That has no name, which keeps it out of the rows that errors show.
func computed(e expr.Expr) plan.Named {
	return plan.Named{Column: &expr.Column{T: e.Type()}, Expr: e}
}

// indexOrAdd returns the index of the item that computes e, and adds one if there is none.
func indexOrAdd(items *[]plan.Named, e expr.Expr) int {
	at := slices.IndexFunc(*items, func(item plan.Named) bool { return expr.Equal(item.Expr, e) })
	if at >= 0 {
		return at
	}
	*items = append(*items, computed(e))
	return len(*items) - 1
}

func columnsOf(items []plan.Named) []*expr.Column {
	return mapped(items, func(item plan.Named) *expr.Column { return item.Column })
}

func exprsOf(items []plan.Named) []expr.Expr {
	return mapped(items, func(item plan.Named) expr.Expr { return item.Expr })
}

func arrowTypes(columns []*expr.Column) []arrow.DataType {
	return mapped(columns, func(c *expr.Column) arrow.DataType { return c.T.Arrow() })
}

// among returns those of columns that are in any of the wanted lists, in their own order.
func among(columns []*expr.Column, wanted ...[]*expr.Column) (kept []*expr.Column) {
	all := slices.Concat(wanted...)
	for _, c := range columns {
		if slices.Contains(all, c) {
			kept = append(kept, c)
		}
	}
	return kept
}

// indexesIn returns the index of each of some columns in a list of all.
func indexesIn(all, some []*expr.Column) []int {
	return mapped(some, func(c *expr.Column) int { return slices.Index(all, c) })
}

// eventTimeOf returns the first of columns that has a watermark, or nil.
func eventTimeOf(columns []*expr.Column) *expr.Column {
	if at := slices.IndexFunc(columns, func(c *expr.Column) bool { return c.EventTime != nil }); at >= 0 {
		return columns[at]
	}
	return nil
}

// timeOf returns the time that a watermark is compared with: the end of a window, or else the value itself.
func timeOf(eventTime expr.Expr) expr.Expr {
	if eventTime.Type().Kind == types.KindStruct {
		return functions.FieldAt(eventTime, 1)
	}
	return eventTime
}

func mapped[T, U any](items []T, f func(T) U) []U {
	results := make([]U, len(items))
	for i, item := range items {
		results[i] = f(item)
	}
	return results
}

// makeEach returns the results of n calls of create.
func makeEach[T any](n int, create func() T) []T {
	made := make([]T, n)
	for i := range made {
		made[i] = create()
	}
	return made
}
