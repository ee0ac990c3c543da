package e2e

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/fn"
	"github.com/arrowstream/arrowstream/sinks/noop"
)

func sales(t *testing.T, session *arrowstream.Session) arrowstream.DataFrame {
	return session.Read(newFeed(t, "shop STRING, price INT, tags ARRAY<STRING>, ts TIMESTAMP").add(t,
		`{"shop": "a", "price": 10, "tags": ["x", "y"], "ts": "2024-01-01T00:00:01Z"}`,
		`{"shop": "b", "price": 5, "tags": [], "ts": "2024-01-01T00:00:07Z"}`,
		`{"shop": "a", "price": 1, "tags": ["z"], "ts": "2024-01-01T00:00:12Z"}`,
		`{"shop": null, "price": null, "tags": null, "ts": null}`,
	))
}

func TestDataFrames(t *testing.T) {
	session := newSession(t)
	df, shop, price := sales(t, session), fn.Col("shop"), fn.Col("price")
	owners := session.SQL("SELECT * FROM VALUES ('a', 'Ann'), ('c', 'Cy') AS t(id, owner)")
	for name, c := range map[string]struct {
		df   arrowstream.DataFrame
		want []string
	}{
		"select and filter": {
			df.Filter(price.Gt(1).And(shop.IsIn("a", "b"))).Select(fn.Upper(shop), price.Multiply(2).As("twice")),
			[]string{"upper(shop),twice", "A,20", "B,10"},
		},
		"SQL expressions": {df.Where("price < 6").SelectExpr("shop || '!' AS loud"), []string{"loud", "b!", "a!"}},
		"columns added, replaced, renamed and dropped": {
			df.WithColumn("price", fn.Coalesce(price, 0)).WithColumn("cheap", price.Lt(5)).WithColumnRenamed("shop", "s").Drop("tags", "ts"),
			[]string{"s,price,cheap", "a,10,false", "b,5,false", "a,1,true", ",0,true"},
		},
		"groups": {
			df.GroupBy(shop).Agg(fn.Count(fn.Col("*")).As("n"), fn.Sum(price), fn.CollectList(price).As("all")).OrderBy(shop.Desc()),
			[]string{"shop,n,sum(price),all", "b,1,5,[5]", `a,2,11,"[10,1]"`, ",1,,[]"},
		},
		"intersection":             {df.Select(shop).Intersect(df.Select(shop).Where("shop < 'b'")), []string{"shop", "a"}},
		"intersection with copies": {df.Select(shop).IntersectAll(df.Select(shop).Where("shop < 'b'")), []string{"shop", "a", "a"}},
		"difference":               {df.Where("price > 0").Select(shop).Except(owners.Select(fn.Col("id"))), []string{"shop", "b"}},
		"difference with copies":   {df.Where("price > 0").Select(shop).ExceptAll(owners.Select(fn.Col("id"))), []string{"shop", "a", "b"}},
		"rollup": {
			df.Where("price > 1").Rollup(shop, price).Count().OrderBy(shop, price),
			[]string{"shop,price,count", ",,2", "a,,1", "a,10,1", "b,,1", "b,5,1"},
		},
		"cube": {
			df.Where("price = 5").Cube(shop, price).Count().OrderBy(shop, price),
			[]string{"shop,price,count", ",,1", ",5,1", "b,,1", "b,5,1"},
		},
		"window functions": {
			df.Where("price > 0").WithColumn("n", fn.RowNumber().Over(fn.PartitionBy(shop).OrderBy(price.Desc()))).Select(price, fn.Col("n"),
				fn.Lag(price, 1).Over(fn.PartitionBy().OrderBy(price)).As("lower"),
				fn.Sum(price).Over(fn.PartitionBy().OrderBy(price).RowsBetween(fn.CurrentRow(), fn.Unbounded())).As("rest"),
				fn.Sum(price).Over(fn.PartitionBy().OrderBy(fn.Col("ts")).RangeBetween(fn.Preceding(5*time.Second), fn.CurrentRow())).As("recent"),
			).OrderBy(price),
			[]string{"price,n,lower,rest,recent", "1,2,,16,6", "5,1,1,15,5", "10,1,5,10,10"},
		},
		"one group": {
			df.GroupBy().Agg(fn.Avg(price).Cast("decimal(4,2)").As("mean"), fn.CountDistinct(shop).As("shops")),
			[]string{"mean,shops", "5.33,2"},
		},
		"windows": {
			df.GroupBy(fn.SlidingWindow(fn.Col("ts"), 10*time.Second, 5*time.Second)).Count().
				Select(fn.Col("window").Field("end").Cast("bigint").Mod(60).As("end"), fn.Col("count")).OrderBy(fn.Col("end")),
			[]string{"end,count", "5,1", "10,2", "15,2", "20,1"},
		},
		"explode":         {df.Select(shop, fn.Explode(fn.Col("tags")).As("tag")), []string{"shop,tag", "a,x", "a,y", "a,z"}},
		"union and limit": {df.Select(price).Union(df.Select(fn.Lit(0.5))).Limit(5), []string{"price", "10.0", "5.0", "1.0", "", "0.5"}},
		"join": {
			df.As("s").Join(owners, fn.Col("s.shop").Eq(fn.Col("id")), arrowstream.FullOuter).Select(price, fn.Col("owner")),
			[]string{"price,owner", "10,Ann", "5,", "1,Ann", ",", ",Cy"},
		},
	} {
		t.Run(name, func(t *testing.T) { wantLines(t, csvOf(t, c.df), c.want...) })
	}
}

func TestSQLAndDataFramesMix(t *testing.T) {
	session := newSession(t)
	must(t, sales(t, session).Where("price > 1").CreateTempView("sales"))
	before := session.SQL("SELECT shop, price FROM sales")
	must(t, session.SQL("SELECT 'z' AS shop, 0 AS price").CreateTempView("sales"))
	wantLines(t, csvOf(t, before.Union(session.SQL("SELECT * FROM sales")).Select(fn.Col("shop"))), "shop", "a", "b", "z")
}

func TestAnInvalidDataFrameFailsAtStartWithItsGoLine(t *testing.T) {
	df := sales(t, newSession(t))
	for want, wrong := range map[string]arrowstream.DataFrame{
		`did you mean "price"`:  df.Select(fn.Col("prise")).Limit(1),
		`did you mean "upper"`:  df.Select(fn.Call("uppr", fn.Col("shop"))),
		"PARSE_SYNTAX_ERROR":    df.Where("price >").GroupBy().Count(),
		"cannot be a SQL const": df.Filter(fn.Col("price").Eq(struct{}{})),
		"never given a value":   df.Union(arrowstream.DataFrame{}).OrderBy(fn.Column{}),
	} {
		_, err := wrong.WriteStream(noop.Sink{}).Start(t.Context())
		e, ok := errors.AsType[*arrowstream.Error](err)
		if !ok || !e.Invalid || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "dataframe_test.go:") {
			t.Errorf("got %v, want an invalid query at a line of this file, and %q", err, want)
		}
	}
}

// Rows keep the source's order for whatever depends on it, however the work is divided.
func TestOrderSurvivesParallelism(t *testing.T) {
	for _, options := range []arrowstream.Options{{Workers: 1}, {Workers: 4, BatchRows: 3}} {
		session := arrowstream.NewSession(options)
		wantLines(t, csvOf(t, session.SQL(`
			SELECT id % 2 AS k, first(id) AS f, last(id) AS l, collect_list(id)[700] AS middle, max_by(id, id % 10) AS tie
			FROM range(3000) GROUP BY 1 ORDER BY 1`)),
			"k,f,l,middle,tie", "0,0,2998,1400,2998", "1,1,2999,1401,2999")
		wantLines(t, csvOf(t, session.SQL("SELECT id FROM range(1000000000000) WHERE id % 500 = 499 LIMIT 2 OFFSET 3")), "id", "1999", "2499")
		wantLines(t, csvOf(t, session.SQL("SELECT id FROM range(3000) ORDER BY id % 1000 DESC LIMIT 4")), "id", "999", "1999", "2999", "998")
	}
}
