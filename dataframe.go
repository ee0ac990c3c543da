package arrowstream

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/fn"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/shared"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/dsl"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/internal/stream"
)

// A DataFrame describes a table or a stream. It is immutable, and its methods
// read no data. The first mistake in building one is reported when it is run.
type DataFrame struct {
	session  *Session
	settings stream.Settings
	// catalog has the tables that subqueries in its expressions can name.
	catalog catalog
	query   sql.Query
	about   about
	err     error
}

// then returns df with another query on top of its own, which is given the expressions of columns.
func (df DataFrame) then(columns []fn.Column, node func(at sql.At, exprs []sql.Expr) sql.Query) DataFrame {
	exprs, err := dsl.Exprs(columns...)
	if df.about != nil {
		err = sql.Unsupported(dsl.Caller().Pos(), "a query over DESCRIBE or EXPLAIN", "use Schema, or a Writer's Explain")
	}
	df.query, df.err = node(dsl.Caller(), exprs), cmp.Or(df.err, err)
	return df
}

// Select computes columns from each row.
func (df DataFrame) Select(columns ...fn.Column) DataFrame {
	return df.then(columns, func(at sql.At, items []sql.Expr) sql.Query {
		return &sql.Project{At: at, Input: df.query, Items: items}
	})
}

// SelectExpr is Select with SQL expressions, such as "price * 2 AS doubled".
func (df DataFrame) SelectExpr(exprs ...string) DataFrame {
	return df.Select(mapped(exprs, fn.Expr)...)
}

func mapped(texts []string, parse func(string) fn.Column) []fn.Column {
	columns := make([]fn.Column, len(texts))
	for i, text := range texts {
		columns[i] = parse(text)
	}
	return columns
}

// Filter keeps the rows for which the condition is true.
func (df DataFrame) Filter(condition fn.Column) DataFrame {
	return df.then([]fn.Column{condition}, func(at sql.At, exprs []sql.Expr) sql.Query {
		return &sql.Filter{At: at, Input: df.query, Condition: exprs[0]}
	})
}

// Where is Filter with a SQL expression.
func (df DataFrame) Where(condition string) DataFrame { return df.Filter(fn.Expr(condition)) }

// WithColumn replaces the column of that name, or adds one at the end.
func (df DataFrame) WithColumn(name string, value fn.Column) DataFrame {
	return df.then([]fn.Column{value}, func(at sql.At, exprs []sql.Expr) sql.Query {
		return &sql.WithColumn{At: at, Input: df.query, Name: name, Expr: exprs[0]}
	})
}

// WithColumnRenamed renames a column, if there is one of that name.
func (df DataFrame) WithColumnRenamed(from, to string) DataFrame {
	return df.then(nil, func(at sql.At, _ []sql.Expr) sql.Query {
		return &sql.WithColumnRenamed{At: at, Input: df.query, From: from, To: to}
	})
}

// Drop leaves out the columns of these names, if there are any.
func (df DataFrame) Drop(names ...string) DataFrame {
	return df.then(nil, func(at sql.At, _ []sql.Expr) sql.Query {
		return &sql.Drop{At: at, Input: df.query, Names: slices.Clone(names)}
	})
}

// WithWatermark declares a timestamp column to be event time, and how late its
// rows may come. State is evicted, and later rows dropped, once the greatest
// time seen has passed them by the delay.
func (df DataFrame) WithWatermark(eventTime string, delay time.Duration) DataFrame {
	return df.then([]fn.Column{fn.Col(eventTime), fn.Lit(delay)}, func(at sql.At, exprs []sql.Expr) sql.Query {
		return &sql.Watermark{At: at, Input: df.query, Time: exprs[0], Delay: exprs[1]}
	})
}

// Observe passes the rows on, and computes aggregates of those in each micro-batch, which its report
// has in ObservedMetrics under the name. A query that reads no stream has one report, in LastProgress.
func (df DataFrame) Observe(name string, metrics ...fn.Column) DataFrame {
	return df.then(metrics, func(at sql.At, exprs []sql.Expr) sql.Query {
		return &sql.Observe{At: at, Input: df.query, Name: name, Metrics: exprs}
	})
}

// As names the DataFrame, so that a join can tell its columns from the other side's: fn.Col("name.column").
func (df DataFrame) As(name string) DataFrame {
	return df.then(nil, func(at sql.At, _ []sql.Expr) sql.Query { return &sql.Alias{At: at, Input: df.query, Name: name} })
}

// Union gives the rows of both DataFrames, duplicates included. Columns match by position.
func (df DataFrame) Union(other DataFrame) DataFrame {
	df.err = cmp.Or(df.err, other.check())
	return df.then(nil, func(at sql.At, _ []sql.Expr) sql.Query { return &sql.Union{At: at, Left: df.query, Right: other.query} })
}

// UnionByName is Union with columns matched by name. A column that one side lacks is NULL there if allowMissing is set, and otherwise an error.
func (df DataFrame) UnionByName(other DataFrame, allowMissing bool) DataFrame {
	df.err = cmp.Or(df.err, other.check())
	return df.then(nil, func(at sql.At, _ []sql.Expr) sql.Query {
		return &sql.Union{At: at, Left: df.query, Right: other.query, ByName: true, AllowMissing: allowMissing}
	})
}

// ToDF renames all the columns, in order.
func (df DataFrame) ToDF(names ...string) DataFrame {
	return df.then(nil, func(at sql.At, _ []sql.Expr) sql.Query {
		return &sql.Alias{At: at, Input: df.query, Name: "DataFrame", Columns: append([]string{}, names...)}
	})
}

// Transform applies a function of DataFrames, so that it can stand in a chain of calls.
func (df DataFrame) Transform(f func(DataFrame) DataFrame) DataFrame { return f(df) }

// A JoinType says which rows without a partner a join keeps.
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
	joined.query.(*sql.Join).Using = append([]string{column}, more...)
	return joined
}

// CrossJoin pairs every row of df with every row of other.
func (df DataFrame) CrossJoin(other DataFrame) DataFrame { return df.join(other, Inner) }

func (df DataFrame) join(other DataFrame, kind JoinType, on ...fn.Column) DataFrame {
	df.err = cmp.Or(df.err, other.check())
	if df.err == nil && kind > LeftAnti {
		df.err = fault.Invalid(dsl.Caller().Pos(), "UNSUPPORTED_JOIN_TYPE", "there is no type of join %d", kind)
	}
	return df.then(on, func(at sql.At, exprs []sql.Expr) sql.Query {
		return &sql.Join{At: at, Left: df.query, Right: other.query, Kind: sql.JoinKind(kind), On: cmp.Or(exprs...)}
	})
}

// OrderBy sorts the rows. A stream can be sorted only after an aggregation, in complete mode.
func (df DataFrame) OrderBy(columns ...fn.Column) DataFrame {
	return df.then(columns, func(at sql.At, _ []sql.Expr) sql.Query {
		keys := make([]sql.SortKey, len(columns))
		for i, c := range columns {
			keys[i], _ = dsl.SortKey(dsl.Column(c)) // then reports the error
		}
		return &sql.Sort{At: at, Input: df.query, Keys: keys}
	})
}

// Limit keeps the first rows: of a stream in append mode, over all its micro-batches.
func (df DataFrame) Limit(rows int) DataFrame {
	return df.then([]fn.Column{fn.Lit(rows)}, func(at sql.At, exprs []sql.Expr) sql.Query {
		return &sql.Limit{At: at, Input: df.query, Count: exprs[0]}
	})
}

// Offset skips the first rows of a DataFrame that reads no stream.
func (df DataFrame) Offset(rows int) DataFrame {
	return df.then([]fn.Column{fn.Lit(rows)}, func(at sql.At, exprs []sql.Expr) sql.Query {
		return &sql.Limit{At: at, Input: df.query, Offset: exprs[0]}
	})
}

// Sample keeps each row with the given probability. One seed chooses the same rows in every run.
func (df DataFrame) Sample(fraction float64, seed int64) DataFrame {
	return df.Filter(fn.Call("rand", seed).Lt(fraction))
}

// DropDuplicates keeps the first row for each value of the named columns, or of
// all columns if none is named. A stream remembers each value for good, unless one
// of the columns is an event time with a watermark.
func (df DataFrame) DropDuplicates(keys ...string) DataFrame { return df.distinctOn(keys, false) }

// DropDuplicatesWithinWatermark is like DropDuplicates, but forgets a value once the watermark
// is its delay past the first row's time. It suits duplicates whose times differ a little.
func (df DataFrame) DropDuplicatesWithinWatermark(keys ...string) DataFrame {
	return df.distinctOn(keys, true)
}

// Distinct is DropDuplicates over all columns. Unlike SQL's SELECT DISTINCT,
// which is an aggregation, it gives each row of a stream as soon as it is first seen.
func (df DataFrame) Distinct() DataFrame { return df.DropDuplicates() }

func (df DataFrame) distinctOn(keys []string, withinWatermark bool) DataFrame {
	return df.then(mapped(keys, fn.Col), func(at sql.At, exprs []sql.Expr) sql.Query {
		return &sql.DistinctOn{At: at, Input: df.query, Keys: exprs, WithinWatermark: withinWatermark}
	})
}

// GroupBy begins an aggregation. Without keys, all rows form one group.
func (df DataFrame) GroupBy(keys ...fn.Column) Grouped {
	return Grouped{input: df, keys: slices.Clone(keys)}
}

// Grouped is a DataFrame that awaits its aggregates.
type Grouped struct {
	input DataFrame
	keys  []fn.Column
	sets  sql.GroupingKind
}

// Agg gives a row for each group: its keys, and then the aggregates.
func (g Grouped) Agg(aggregates ...fn.Column) DataFrame {
	return g.input.then(slices.Concat(g.keys, aggregates), func(at sql.At, items []sql.Expr) sql.Query {
		return &sql.Aggregate{At: at, Input: g.input.query, Keys: g.groupBy(at, items[:len(g.keys)]), Items: items}
	})
}

// Count gives each group's keys and its number of rows, in a column named count.
func (g Grouped) Count() DataFrame { return g.Agg(fn.Count(fn.Lit(1)).As("count")) }

// CreateTempView lets the session's SQL read df under a name, in place of any view of that name.
func (df DataFrame) CreateTempView(name string) error {
	if err := df.check(); err != nil {
		return err
	}
	df.session.mu.Lock()
	defer df.session.mu.Unlock()
	return df.session.create(sql.Ident{At: dsl.Caller(), Name: name}, true, &relation{query: df.catalog.close(df.query)})
}

// Schema returns the columns, or the first mistake in df.
func (df DataFrame) Schema(ctx context.Context) (*arrow.Schema, error) {
	n, err := df.analyze(ctx)
	if err != nil {
		return nil, err
	}
	return stream.SchemaOf(n).Schema(), nil
}

func (df DataFrame) check() error {
	if df.err == nil && df.session == nil {
		return fault.Invalid(dsl.Caller().Pos(), "", "a DataFrame was never given a value").WithHint("make it with a Session")
	}
	return df.err
}

// withSession lets connectors, which are plain configuration, reach the session's stores and what they share.
func (df DataFrame) withSession(ctx context.Context) context.Context {
	if df.session == nil {
		return ctx
	}
	return objstore.WithDrivers(shared.With(ctx, &df.session.shared), df.session.options.Stores...)
}

func (df DataFrame) analyze(ctx context.Context) (n plan.Node, err error) {
	defer df.session.hide(&err, nil, nil)
	defer fault.Recover(&err)
	if err := df.check(); err != nil {
		return nil, err
	}
	if n, err = plan.Analyze(df.withSession(ctx), df.query, df.catalog, df.settings.Settings); err != nil || df.about == nil {
		return n, err
	}
	return df.about(n)
}
