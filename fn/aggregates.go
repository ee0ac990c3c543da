package fn

import (
	"github.com/arrowstream/arrowstream/internal/sql"
)

// Count counts the rows in which c is not NULL, or all rows for Col("*").
func Count(c Column) Column { return builtIn("count", c) }

// CountDistinct counts the distinct values of c that are not NULL.
func CountDistinct(c Column) Column {
	return build([]any{c}, func(at sql.At, args []sql.Expr) sql.Expr {
		return &sql.Call{At: at, Name: "count", BuiltIn: true, Args: args, Distinct: true}
	})
}

// Sum is the sum of the values.
func Sum(c Column) Column { return builtIn("sum", c) }

// Avg is the mean.
func Avg(c Column) Column { return builtIn("avg", c) }

// Min is the smallest value.
func Min(c Column) Column { return builtIn("min", c) }

// Max is the largest value.
func Max(c Column) Column { return builtIn("max", c) }

// First is the first value, in source order.
func First(c Column) Column { return builtIn("first", c) }

// Last is the last value, in source order.
func Last(c Column) Column { return builtIn("last", c) }

// Stddev is the standard deviation of a sample.
func Stddev(c Column) Column { return builtIn("stddev", c) }

// CollectList collects the values that are not NULL, in source order.
func CollectList(c Column) Column { return builtIn("collect_list", c) }

// CollectSet collects the distinct values that are not NULL.
func CollectSet(c Column) Column { return builtIn("collect_set", c) }

// CountIf counts the rows in which the condition is true.
func CountIf(condition Column) Column { return builtIn("count_if", condition) }

// ApproxCountDistinct estimates the number of distinct values, with an error of about 5%. It keeps 512 bytes for each group.
func ApproxCountDistinct(c Column) Column { return builtIn("approx_count_distinct", c) }

// MinBy is the value in the row in which order is smallest.
func MinBy(value, order Column) Column { return builtIn("min_by", value, order) }

// MaxBy is the value in the row in which order is largest.
func MaxBy(value, order Column) Column { return builtIn("max_by", value, order) }

// Variance is the variance of a sample.
func Variance(c Column) Column { return builtIn("variance", c) }

// Corr is Pearson's correlation.
func Corr(y, x Column) Column { return builtIn("corr", y, x) }

// Median is the middle value. Its state holds each distinct value of a group.
func Median(c Column) Column { return builtIn("median", c) }

// Percentile interpolates the value at a fraction from 0 to 1. Its state holds each distinct value of a group.
func Percentile(c Column, fraction float64) Column { return builtIn("percentile", c, fraction) }

// Mode is the most frequent value. A tie goes to the smallest.
func Mode(c Column) Column { return builtIn("mode", c) }
