package e2e

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/fn"
	"github.com/arrowstream/arrowstream/internal/base/column/columntest"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sources/memory"
	"github.com/arrowstream/arrowstream/sources/rate"
)

type Audit struct{ By *string }

type everything struct {
	Audit
	Flag    bool
	Small   int8
	Count   uint32
	Ratio   float32
	Name    string `sql:"full name"`
	Raw     []byte
	At      time.Time
	Day     arrow.Date32
	For     *time.Duration
	Grid    [][]*int16
	Tags    map[string][]struct{ X, Y float64 }
	Partner *struct{ Names []string }
	skipped int `sql:"-"`
}

func TestGoValuesSurviveAQuery(t *testing.T) {
	want := []everything{{At: time.Unix(0, 0).UTC()}, {
		Audit: Audit{new("")}, Flag: true, Small: -128, Count: 1<<32 - 1, Ratio: 0.5,
		Name: strings.Repeat("é", 5000), Raw: []byte{}, At: time.UnixMicro(-1).UTC(),
		Day: 20000, For: new(-time.Hour), Grid: [][]*int16{nil, {}, {nil, new(int16(7))}},
		Tags: map[string][]struct{ X, Y float64 }{"b": {{1, 2}}, "a": nil}, Partner: &struct{ Names []string }{[]string{"x", ""}},
	}, {Raw: []byte{0, 1}, Tags: map[string][]struct{ X, Y float64 }{}, Partner: &struct{ Names []string }{}}}
	given := slices.Clone(want)
	given[0].skipped = 1
	df := newSession(t).Read(memory.Of(given...))
	got, err := arrowstream.Collect[everything](t.Context(), df.Where("`full name` IS NOT NULL"))
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	wantLines(t, csvOf(t, df.Where("flag").SelectExpr("count", "string(tags) AS tags", "string(grid) AS grid", "day")),
		"count,tags,grid,day", `4294967295,"{a -> null, b -> [{1.0, 2.0}]}","[null, [], [null, 7]]",2024-10-04`)
}

func collected[T any](t *testing.T, query string) string {
	rows, err := arrowstream.Collect[T](t.Context(), newSession(t).SQL(query))
	return fmt.Sprint(rows, err)
}

func TestColumnsAreConvertedOnlyWithoutLoss(t *testing.T) {
	const decimalAsInt = `n is of type decimal\(2,1\), which Go's int cannot hold`
	for got, want := range map[string]string{
		collected[float64](t, "SELECT 1.25 UNION ALL SELECT 2 ORDER BY 1"):                `^\[1.25 2\] <nil>`,
		collected[string](t, "SELECT 12345678901234567890.10"):                            `^\[12345678901234567890.10\]`,
		collected[struct{ B, A int }](t, "SELECT named_struct('a', 1, 'b', 2, 'c', 'x')"): `^\[{2 1}\]`,
		collected[int8](t, "SELECT 128 AS n"):                                             "n is 128 in a row, which Go's int8 cannot hold",
		collected[int](t, "SELECT 1.5 AS n"):                                              decimalAsInt,
		collected[[]int](t, "SELECT array(1, NULL) AS n"):                                 "n.element is NULL in a row.*use a pointer",
		collected[struct{ Usr string }](t, "SELECT 'x' AS user, 1"):                       `no column "Usr".*did you mean "user"`,
		collected[int](t, "SELECT 1, 2"):                                                  "takes one column, and is given 2",
		collected[chan int](t, "SELECT 1"):                                                "chan int has no SQL type",
	} {
		wantMatch(t, got, want)
	}
}

func TestRowsFollowsAStreamUntilTheLoopBreaks(t *testing.T) {
	ticks, sum := newSession(t).ReadStream(rate.MicroBatch{RowsPerBatch: 7}).Select(fn.Col("value")), 0
	for n, err := range arrowstream.Rows[int](t.Context(), ticks) {
		must(t, err)
		if n > 20 {
			break
		}
		sum += n
	}
	_, err := ticks.Count(t.Context())
	wantMatch(t, fmt.Sprint(sum, err), "^210 .*rows_test.go:.*no end")
}

func TestMoreOfTheDataFrameAPI(t *testing.T) {
	session := newSession(t)
	left := session.SQL("SELECT * FROM VALUES (1, 'a', double('NaN')), (2, NULL, 0.5), (3, 'c', 1.5) t(k, `s.s`, x)")
	right := session.Range(2, 5).ToDF("k").WithColumn("y", fn.Col("k").Multiply(10))
	must(t, right.CreateTempView("tens"))
	sample := session.Range(0, 10000).Sample(0.3, 1)
	for want, df := range map[string]arrowstream.DataFrame{
		"k,s.s,x 3,c,1.5":                         left.DropNA(),
		"k,s.s,x 2,,0.5 3,c,1.5":                  left.DropNA("X"),
		"k,s.s,x 1,a,7.0 2,?,0.5":                 left.FillNA(7, "x").FillNA("?").Limit(2),
		"k,s.s,x,y 2,,0.5,20 3,c,1.5,30":          left.JoinUsing(session.Table("tens"), arrowstream.Inner, "k"),
		"k,s.s,x,y 3,c,1.5, 2,,,20 3,,,30 4,,,40": left.Offset(2).UnionByName(right, true),
		"k,s.s,x,k,y 3,c,1.5,3,30":                left.As("l").Join(right.As("r"), fn.Expr("l.k = r.k"), arrowstream.FullOuter).DropNA(),
		"k,k 2,2 9,9":                             right.Drop("y").SelectExpr("nullif(k, 3) AS k", "nullif(k, 3) AS k").Limit(2).FillNA(9),
		"count 9":                                 left.CrossJoin(right).GroupBy().Count(),
		"near true":                               sample.GroupBy().Count().SelectExpr("abs(count - 3000) < 200 AS near"),
		"k 2 3 4":                                 right.Transform(func(df arrowstream.DataFrame) arrowstream.DataFrame { return df.Drop("y") }),
	} {
		wantLines(t, csvOf(t, df), strings.Fields(want)...)
	}
	_, err := left.DropNA("kk").Count(t.Context())
	wantMatch(t, fmt.Sprint(err), `rows_test.go:.*did you mean "k"`)
}

type weighted struct {
	Sum, Weight float64
	Seen        map[int32]bool
}

func withGoFunctions(t *testing.T, session *arrowstream.Session) *arrowstream.Session {
	must(t, session.Register(
		fn.Func1("parse", strconv.Atoi),
		fn.Func2("upper", func(s *string, n int) (*string, error) { return new(fmt.Sprint(s == nil, n)), nil }),
		fn.Func3("norm", func(p struct{ X, Y float64 }, _ []int, _ bool) (float64, error) { return p.X*10 + p.Y, nil }),
		fn.Func1("panics", func(int) (int, error) { panic(errors.ErrUnsupported) }),
		fn.ColumnFunc("halve", []string{"BIGINT"}, "DOUBLE", func(args []arrow.Array) (arrow.Array, error) {
			b := array.NewFloat64Builder(arrowmemory.DefaultAllocator)
			for _, n := range args[0].(*array.Int64).Int64Values() {
				if n >= 0 {
					b.Append(float64(n) / 2)
				}
			}
			return b.NewArray(), nil
		}),
		fn.Aggregator[struct{ Value, Weight int32 }, weighted, string]{
			Add: func(s *weighted, row struct{ Value, Weight int32 }) error {
				if s.Seen == nil {
					s.Seen = map[int32]bool{}
				}
				s.Sum, s.Weight, s.Seen[row.Weight] = s.Sum+float64(row.Value*row.Weight), s.Weight+float64(row.Weight), true
				return nil
			},
			Merge: func(s *weighted, other weighted) {
				s.Sum, s.Weight = s.Sum+other.Sum, s.Weight+other.Weight
				maps.Copy(s.Seen, other.Seen)
			},
			Result: func(s weighted) string { return fmt.Sprint(s.Sum, "/", s.Weight, "/", len(s.Seen)) },
		}.Named("weigh"),
	))
	return session
}

func TestGoFunctions(t *testing.T) {
	session := withGoFunctions(t, newSession(t))
	for query, want := range map[string]string{
		"SELECT parse(s) + 1 FROM VALUES ('41'), (NULL) t(s)":                       `^42 NULL$`,
		"SELECT PARSE(id) FROM range(2) WHERE parse(id) > 0":                        `^1$`,
		"SELECT CASE WHEN s <> 'x' THEN parse(s) END FROM VALUES ('x'), ('5') t(s)": `^NULL 5$`,
		"SELECT upper(NULL, '3') || ucase('b')":                                     `^true 3B$`,
		"SELECT norm(named_struct('y', 2, 'x', id), NULL, true) FROM range(1, 3)":   `^12.0 22.0$`,
		"SELECT transform(array(3), n -> halve(n + id)) FROM range(2)":              `^\[1.5\] \[2.0\]$`,
		"SELECT weigh(id, nullif(id % 3, 0)) FILTER (WHERE id < 5) FROM range(9)":   `^9/4/2$`,
		"SELECT weigh(1, 1) FROM range(0)":                                          `^0/0/0$`,
		"SHOW USER FUNCTIONS LIKE '*e'":                                             `^halve parse$`,
		"SELECT parse('x' || id) FROM range(1)":                                     `1:8: .FAILED_EXECUTE_UDF. parse failed: .*invalid syntax`,
		"SELECT panics(id) FROM range(1)":                                           `panics panicked: unsupported operation.*rows_test.go`,
		"SELECT halve(-1 - id) FROM range(1)":                                       `halve returned 0 rows of float64.*return 1 rows`,
		"SELECT parse(1, 2)":                                                        `write parse\(string\)`,
		"SELECT norm(named_struct('x', 1), array(1), true)":                         `no column "argument 1 of norm.Y"`,
	} {
		df := session.SQL(query)
		if strings.HasPrefix(query, "SELECT") {
			df = df.ToDF("x").SelectExpr("coalesce(string(x), 'NULL')")
		}
		rows, err := arrowstream.Collect[string](t.Context(), df)
		if err != nil {
			rows = []string{err.Error()}
		}
		wantMatch(t, strings.Join(rows, " "), want)
	}
	wantMatch(t, fmt.Sprint(session.Register(fn.Func1("not", strconv.Atoi))), `rows_test.go:.*cannot be named "not"`)
}

func TestAGoAggregateIsCheckpointedAndSpilled(t *testing.T) {
	type row struct{ K, S, V int }
	eachSeed(t, 9, func(t *testing.T, r *rand.Rand) {
		var got []string
		source, dir := memory.Of[row](), t.TempDir()
		window := []string{"window(ts, '8 seconds', '4 seconds')", "session_window(ts, '3 seconds')"}[r.IntN(2)]
		for _, events := range flushed(randomBatches(r, 5)) {
			for _, e := range events {
				must(t, source.Add(row{e.k, e.ts, e.v}))
			}
			session := withGoFunctions(t, arrowstream.NewSession(arrowstream.Options{
				Workers: 1 + r.IntN(4), BatchRows: 1 + r.IntN(20), Allocator: columntest.Allocator(t), MemoryLimit: int64(r.IntN(2)), SpillDir: dir,
			}))
			must(t, session.ReadStream(source).CreateTempView("a"))
			must(t, start(t, session.SQL(`SELECT weigh(v, v % 4) || ' = ' || concat_ws('/', sum(v * (v % 4)), sum(v % 4), count(DISTINCT v % 4))
				FROM a WATERMARK timestamp_seconds(s) AS ts DELAY OF INTERVAL 7 SECONDS GROUP BY k, `+window).
				WriteStream(collecting(&got)).OutputMode(sinks.Append).Checkpoint(dir).Trigger(arrowstream.AvailableNow())).Await(t.Context()))
		}
		for _, line := range got {
			if ours, builtIn, _ := strings.Cut(line, " = "); ours != builtIn {
				t.Error(line)
			}
		}
		if len(got) < 5 {
			t.Errorf("only %d groups were compared", len(got))
		}
	})
}
