package arrowstream

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/fn"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/session"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/dsl"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
)

// A DataFrame describes a table or a stream. It is immutable, and its methods
// read no data. The first mistake in building one is reported when it is run.
type DataFrame struct {
	session *Session
	frame   session.Frame
}

// then returns df with one more node on top of its query. The function that makes the node
// is given the position of the user's call, and the expressions of columns.
func (df DataFrame) then(columns []fn.Column, node func(at sql.At, exprs []sql.Expr) sql.Query) DataFrame {
	exprs, err := dsl.Exprs(columns...)
	if df.frame.IsInspection() {
		err = sql.Unsupported(dsl.Caller().Pos(), "a query over DESCRIBE or EXPLAIN", "use Schema, or a Writer's Explain")
	}
	df.frame.Query = node(dsl.Caller(), exprs)
	return df.withError(err)
}

// withError records a mistake in building df, unless there is an earlier one. A nil error changes nothing.
func (df DataFrame) withError(err error) DataFrame {
	df.frame.Err = cmp.Or(df.frame.Err, err)
	return df
}

// Select computes columns from each row.
func (df DataFrame) Select(columns ...fn.Column) DataFrame {
	return df.then(columns, func(at sql.At, items []sql.Expr) sql.Query {
		return &sql.Project{At: at, Input: df.frame.Query, Items: items}
	})
}

// SelectExpr is Select with SQL expressions, such as "price * 2 AS doubled".
func (df DataFrame) SelectExpr(exprs ...string) DataFrame {
	return df.Select(parseAll(exprs, fn.Expr)...)
}

func parseAll(texts []string, parse func(string) fn.Column) []fn.Column {
	columns := make([]fn.Column, len(texts))
	for i, text := range texts {
		columns[i] = parse(text)
	}
	return columns
}

// Filter keeps the rows for which the condition is true.
func (df DataFrame) Filter(condition fn.Column) DataFrame {
	return df.then([]fn.Column{condition}, func(at sql.At, exprs []sql.Expr) sql.Query {
		return &sql.Filter{At: at, Input: df.frame.Query, Condition: exprs[0]}
	})
}

// Where is Filter with a SQL expression.
func (df DataFrame) Where(condition string) DataFrame { return df.Filter(fn.Expr(condition)) }

// WithColumn replaces the column of that name, or adds one at the end.
func (df DataFrame) WithColumn(name string, value fn.Column) DataFrame {
	return df.then([]fn.Column{value}, func(at sql.At, exprs []sql.Expr) sql.Query {
		return &sql.WithColumn{At: at, Input: df.frame.Query, Name: name, Expr: exprs[0]}
	})
}

// WithColumnRenamed renames a column, if there is one of that name.
func (df DataFrame) WithColumnRenamed(from, to string) DataFrame {
	return df.then(nil, func(at sql.At, _ []sql.Expr) sql.Query {
		return &sql.WithColumnRenamed{At: at, Input: df.frame.Query, From: from, To: to}
	})
}

// Drop leaves out the columns of these names, if there are any.
func (df DataFrame) Drop(names ...string) DataFrame {
	return df.then(nil, func(at sql.At, _ []sql.Expr) sql.Query {
		return &sql.Drop{At: at, Input: df.frame.Query, Names: slices.Clone(names)}
	})
}

// WithWatermark declares a timestamp column to be event time, and how late its
// rows may come. The watermark is the greatest event time seen, minus the delay.
// Stateful operators evict the state that is older than it, and drop the rows that are.
func (df DataFrame) WithWatermark(eventTime string, delay time.Duration) DataFrame {
	return df.then([]fn.Column{fn.Col(eventTime), fn.Lit(delay)}, func(at sql.At, exprs []sql.Expr) sql.Query {
		return &sql.Watermark{At: at, Input: df.frame.Query, Time: exprs[0], Delay: exprs[1]}
	})
}

// Observe passes the rows on, and computes aggregates of those in each micro-batch, which its report
// has in ObservedMetrics under the name. A query that reads no stream has one report, in LastProgress.
func (df DataFrame) Observe(name string, metrics ...fn.Column) DataFrame {
	return df.then(metrics, func(at sql.At, exprs []sql.Expr) sql.Query {
		return &sql.Observe{At: at, Input: df.frame.Query, Name: name, Metrics: exprs}
	})
}

// As names the DataFrame, so that a join can tell its columns from the other side's: fn.Col("name.column").
func (df DataFrame) As(name string) DataFrame {
	return df.then(nil, func(at sql.At, _ []sql.Expr) sql.Query {
		return &sql.Alias{At: at, Input: df.frame.Query, Name: name}
	})
}

// Union gives the rows of both DataFrames, duplicates included. Columns match by position.
func (df DataFrame) Union(other DataFrame) DataFrame {
	df = df.withError(other.check())
	return df.then(nil, func(at sql.At, _ []sql.Expr) sql.Query {
		return &sql.Union{At: at, Left: df.frame.Query, Right: other.frame.Query}
	})
}

// UnionByName is Union with columns matched by name.
// A column that one side lacks is NULL there if allowMissing is set, and otherwise an error.
func (df DataFrame) UnionByName(other DataFrame, allowMissing bool) DataFrame {
	df = df.withError(other.check())
	return df.then(nil, func(at sql.At, _ []sql.Expr) sql.Query {
		return &sql.Union{At: at, Left: df.frame.Query, Right: other.frame.Query, ByName: true, AllowMissing: allowMissing}
	})
}

// ToDF renames all the columns, in order.
func (df DataFrame) ToDF(names ...string) DataFrame {
	return df.then(nil, func(at sql.At, _ []sql.Expr) sql.Query {
		return &sql.Alias{At: at, Input: df.frame.Query, Name: "DataFrame", Columns: append([]string{}, names...)}
	})
}

// Transform returns f(df), so that a function of DataFrames can be used in a chain of calls.
func (df DataFrame) Transform(f func(DataFrame) DataFrame) DataFrame { return f(df) }

// A JoinType says which unmatched rows a join keeps.
type JoinType uint8

// The types of join.
const (
	Inner      = JoinType(sql.Inner)
	LeftOuter  = JoinType(sql.LeftOuter)
	RightOuter = JoinType(sql.RightOuter)
	FullOuter  = JoinType(sql.FullOuter)
	LeftSemi   = JoinType(sql.LeftSemi)
	LeftAnti   = JoinType(sql.LeftAnti)
)

// Join pairs the rows of df and other for which the condition is true.
func (df DataFrame) Join(other DataFrame, on fn.Column, kind JoinType) DataFrame {
	return df.join(other, kind, on)
}

// JoinUsing pairs the rows that are equal in the named columns, each of which it gives once.
func (df DataFrame) JoinUsing(other DataFrame, kind JoinType, column string, more ...string) DataFrame {
	joined := df.join(other, kind)
	joined.frame.Query.(*sql.Join).Using = append([]string{column}, more...)
	return joined
}

// CrossJoin pairs every row of df with every row of other.
func (df DataFrame) CrossJoin(other DataFrame) DataFrame { return df.join(other, Inner) }

func (df DataFrame) join(other DataFrame, kind JoinType, on ...fn.Column) DataFrame {
	df = df.withError(other.check())
	if kind > LeftAnti {
		df = df.withError(fault.Invalid(dsl.Caller().Pos(), "UNSUPPORTED_JOIN_TYPE", "there is no type of join %d", kind))
	}
	return df.then(on, func(at sql.At, exprs []sql.Expr) sql.Query {
		return &sql.Join{At: at, Left: df.frame.Query, Right: other.frame.Query, Kind: sql.JoinKind(kind), On: cmp.Or(exprs...)}
	})
}

// OrderBy sorts the rows. A stream can be sorted only after an aggregation, in complete mode.
func (df DataFrame) OrderBy(columns ...fn.Column) DataFrame {
	return df.then(columns, func(at sql.At, _ []sql.Expr) sql.Query {
		keys := make([]sql.SortKey, len(columns))
		for i, c := range columns {
			keys[i], _ = dsl.SortKey(dsl.Column(c)) // The method then reports any error.
		}
		return &sql.Sort{At: at, Input: df.frame.Query, Keys: keys}
	})
}

// Limit keeps the first rows. For a stream in append mode, it counts over all micro-batches.
func (df DataFrame) Limit(rows int) DataFrame {
	return df.then([]fn.Column{fn.Lit(rows)}, func(at sql.At, exprs []sql.Expr) sql.Query {
		return &sql.Limit{At: at, Input: df.frame.Query, Count: exprs[0]}
	})
}

// Offset skips the first rows of a DataFrame that reads no stream.
func (df DataFrame) Offset(rows int) DataFrame {
	return df.then([]fn.Column{fn.Lit(rows)}, func(at sql.At, exprs []sql.Expr) sql.Query {
		return &sql.Limit{At: at, Input: df.frame.Query, Offset: exprs[0]}
	})
}

// Sample keeps each row with the given probability. One seed chooses the same rows in every run.
func (df DataFrame) Sample(fraction float64, seed int64) DataFrame {
	return df.Filter(fn.Call("rand", seed).Lt(fraction))
}

// DropDuplicates keeps the first row for each value of the named columns, or of
// all columns if none is named. A stream remembers each value forever, unless one
// of the columns is an event time with a watermark.
func (df DataFrame) DropDuplicates(keys ...string) DataFrame { return df.distinctOn(keys, false) }

// DropDuplicatesWithinWatermark is like DropDuplicates, but forgets a value once the watermark has passed
// the event time of its first row plus the watermark's delay. It suits duplicates whose times differ a little.
func (df DataFrame) DropDuplicatesWithinWatermark(keys ...string) DataFrame {
	return df.distinctOn(keys, true)
}

// Distinct is DropDuplicates over all columns. Unlike SQL's SELECT DISTINCT,
// which is an aggregation, it gives each row of a stream as soon as it is first seen.
func (df DataFrame) Distinct() DataFrame { return df.DropDuplicates() }

func (df DataFrame) distinctOn(keys []string, withinWatermark bool) DataFrame {
	return df.then(parseAll(keys, fn.Col), func(at sql.At, exprs []sql.Expr) sql.Query {
		return &sql.DistinctOn{At: at, Input: df.frame.Query, Keys: exprs, WithinWatermark: withinWatermark}
	})
}

// GroupBy begins an aggregation. Without keys, all rows form one group.
func (df DataFrame) GroupBy(keys ...fn.Column) Grouped {
	return Grouped{input: df, keys: slices.Clone(keys)}
}

// Grouped is a DataFrame with grouping keys. Agg, Count or a stateful function turns it into a DataFrame again.
type Grouped struct {
	input DataFrame
	keys  []fn.Column
	sets  sql.GroupingKind
}

// Agg gives a row for each group: its keys, and then the aggregates.
func (g Grouped) Agg(aggregates ...fn.Column) DataFrame {
	return g.input.then(slices.Concat(g.keys, aggregates), func(at sql.At, items []sql.Expr) sql.Query {
		return &sql.Aggregate{At: at, Input: g.input.frame.Query, Keys: g.groupBy(at, items[:len(g.keys)]), Items: items}
	})
}

// Count gives each group's keys and its number of rows, in a column named count.
func (g Grouped) Count() DataFrame { return g.Agg(fn.Count(fn.Lit(1)).As("count")) }

// CreateTempView lets the session's SQL read df under a name, in place of any view of that name.
func (df DataFrame) CreateTempView(name string) error {
	return df.frame.CreateTempView(sql.Ident{At: dsl.Caller(), Name: name})
}

// Schema returns the columns, or the first mistake in df. As in Spark, a field is not nullable if the query shows that it never
// holds a NULL. The batches that a sink receives have the same names and types, but all their fields are nullable.
func (df DataFrame) Schema(ctx context.Context) (*arrow.Schema, error) {
	analyzed, err := df.withError(df.check()).frame.Analyze(ctx)
	if err != nil {
		return nil, err
	}
	return plan.Schema(analyzed), nil
}

// check returns the first mistake in building df, or an error if it is the zero DataFrame.
func (df DataFrame) check() error {
	if df.session != nil {
		return df.frame.Err
	}
	return df.frame.Check(dsl.Caller().Pos())
}
