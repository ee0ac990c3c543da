package e2e

import (
	"context"
	"fmt"
	"math"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/fn"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/foreach"
	"github.com/arrowstream/arrowstream/sinks/noop"
	"github.com/arrowstream/arrowstream/sources/memory"
	"github.com/arrowstream/arrowstream/streamtest"
)

// This file tests the user's Go code where it meets the rest of SQL, and values that are easy to get wrong.

var sumAggregator = fn.Aggregator[int, int, int]{
	Add:    func(sum *int, n int) error { *sum += n; return nil },
	Merge:  func(sum *int, other int) { *sum += other },
	Result: func(sum int) int { return sum },
}

// answer returns the rows of a batch query on one line, or its error.
func answer(t *testing.T, df arrowstream.DataFrame) string {
	rows, err := arrowstream.Collect[string](t.Context(), df.SelectExpr("string(struct(*))"))
	if err != nil {
		return err.Error()
	}
	return strings.Join(rows, "")
}

func runOnce(t *testing.T, w arrowstream.Writer) error {
	query, err := w.Trigger(arrowstream.Once()).Start(t.Context())
	if err != nil {
		return err
	}
	return query.Await(t.Context())
}

func TestAGoFunctionShadowsEveryKindOfBuiltIn(t *testing.T) {
	session := newSession(t)
	for _, name := range []string{"count", "rank", "lag", "median", "mode"} {
		must(t, session.Register(sumAggregator.Named(name)))
	}
	for _, name := range []string{"explode", "ltrim", "coalesce", "if", "sum", "row_number"} {
		must(t, session.Register(fn.Func1(name, func(n int) (int, error) { return -n, nil })))
	}
	for query, want := range map[string]string{
		"SELECT rank(id) OVER (), lag(id) OVER (), median(id) OVER (ORDER BY id) FROM range(1, 3)":           `^\Q{3, 3, 1}{3, 3, 3}\E$`,
		"SELECT count(id) OVER (ORDER BY id ROWS 99 PRECEDING) AS n FROM range(200) ORDER BY n DESC LIMIT 1": `^\Q{14950}\E$`,
		"SELECT count(DISTINCT id % 3), count(id) FROM range(9) GROUP BY ROLLUP(id % 2) ORDER BY 2":          `^\Q{3, 16}{3, 20}{3, 36}\E$`,
		"SELECT explode(id), sum(id), trim(LEADING FROM ' a') FROM range(1, 3) WHERE explode(id) < -1":       `^\Q{-2, -2, a}\E$`,
		"SELECT row_number(id) OVER (ORDER BY id) FROM range(1)":                                             "row_number does not take OVER",
		"SELECT mode(id) WITHIN GROUP (ORDER BY id) FROM range(1)":                                           "mode does not take WITHIN GROUP",
	} {
		wantMatch(t, answer(t, session.SQL(query)), want)
	}
	wantMatch(t, answer(t, session.Range(5, 7).GroupBy().Count()), `^\Q{2}\E$`)
	wantMatch(t, answer(t, session.SQL("SELECT float('NaN') AS x").FillNA(1)), `^\Q{1.0}\E$`)
}

func TestAGoAggregateDoesNotInheritTheStateOfTheBuiltIn(t *testing.T) {
	session, checkpoint := newSession(t), t.TempDir()
	must(t, session.ReadStream(memory.Of(100)).CreateTempView("numbers"))
	writer := func() arrowstream.Writer {
		return session.SQL("SELECT max(value) FROM numbers").WriteStream(noop.Sink{}).OutputMode(sinks.Complete).Checkpoint(checkpoint)
	}
	must(t, start(t, writer().Trigger(arrowstream.Once())).Await(t.Context()))
	must(t, session.Register(sumAggregator.Named("max")))
	_, err := writer().Start(t.Context())
	wantMatch(t, fmt.Sprint(err), `go:max\(value\) is new, so it starts empty`)
}

func TestAGoAggregateCountsTowardsTheMemoryLimitWithoutACheckpoint(t *testing.T) {
	session := newSession(t)
	must(t, session.Register(fn.Aggregator[string, []string, int]{
		Add:    func(all *[]string, s string) error { *all = append(*all, s); return nil },
		Merge:  func(all *[]string, other []string) { *all = append(*all, other...) },
		Result: func(all []string) int { return len(all) },
	}.Named("hoard")))
	query := start(t, session.ReadStream(memory.Of(strings.Repeat("x", 1<<20))).GroupBy().Agg(fn.Expr("hoard(value)")).
		WriteStream(noop.Sink{}).OutputMode(sinks.Complete).Trigger(arrowstream.Once()))
	must(t, query.Await(t.Context()))
	if report, _ := query.LastProgress(); report.StateOperators[0].MemoryUsedBytes < 1<<20 {
		t.Errorf("a megabyte counts as %d bytes", report.StateOperators[0].MemoryUsedBytes)
	}
}

func TestAFunctionOfColumnsIsGivenNoDictionary(t *testing.T) {
	session, words := newSession(t), newFeed(t, "word STRING")
	must(t, session.Register(fn.ColumnFunc("same", []string{"STRING"}, "STRING", func(args []arrow.Array) (arrow.Array, error) {
		args[0].Retain()
		return args[0].(*array.String), nil
	})))
	offsets, data, values := column.NewBytes(column.Heap(), arrow.BinaryTypes.String, 2, 2, nil)
	offsets[1] = int32(copy(data, "ab") - 1)
	codes, encoded := column.NewDict(column.Heap(), values.Data(), 3, nil)
	copy(codes, []int32{1, 0, 1})
	schema := arrow.NewSchema([]arrow.Field{{Name: "word", Type: encoded.DataType()}}, nil)
	must(t, words.Add(array.NewRecordBatch(schema, []arrow.Array{encoded}, 3)))
	wantMatch(t, answer(t, session.Read(words).SelectExpr("same(word)", "same('c')")), `^\Q{b, c}{a, c}{b, c}\E$`)
}

func TestGoCodeThatEndsItsGoroutineFailsTheQuery(t *testing.T) {
	for _, workers := range []int{1, 3} {
		session := arrowstream.NewSession(arrowstream.Options{Workers: workers})
		must(t, session.Register(fn.Func1("leave", func(int) (int, error) { runtime.Goexit(); return 0, nil })))
		numbers := session.ReadStream(memory.Of(1))
		for _, w := range []arrowstream.Writer{
			numbers.SelectExpr("leave(value)").WriteStream(noop.Sink{}),
			numbers.WriteStream(foreach.Rows[int](func(context.Context, int64, []int) error { runtime.Goexit(); return nil })),
		} {
			wantMatch(t, fmt.Sprint(runOnce(t, w)), "has ended its goroutine")
		}
	}
}

type stamp time.Time

func TestTimesKeepTheirMeaning(t *testing.T) {
	session, never := newSession(t), time.Unix(math.MaxInt64/2, 0)
	wantMatch(t, answer(t, session.Read(memory.Of(stamp(time.Unix(1, 0))))), `^\Q{1970-01-01 00:00:01}\E$`)
	wantMatch(t, answer(t, session.Read(memory.Of(never))), "cannot hold the time.Time")
	wantMatch(t, answer(t, session.Range(0, 1).Select(fn.Lit(never))), "gocode_test.go.*cannot hold the time.Time")
	byKey := session.ReadStream(memory.Of(order{K: "a", At: time.Unix(9, 0)})).WithWatermark("At", 0).GroupBy(fn.Col("K"))
	waits := arrowstream.MapGroupsWithState(byKey, arrowstream.GroupStateOptions{Timeout: arrowstream.EventTime},
		func(key string, _ []order, state *arrowstream.GroupState[int]) (string, error) {
			state.SetTimeoutTimestamp(never)
			return key, nil
		})
	wantMatch(t, fmt.Sprint(runOnce(t, waits.WriteStream(noop.Sink{}))), "cannot hold the time.Time")
}

func TestAMapFindsItsKeysAfterTheyWereStored(t *testing.T) {
	type slot struct {
		At  stamp
		For time.Duration
	}
	type diary struct {
		Days  arrowstream.MapState[time.Time, int]
		Slots arrowstream.MapState[slot, struct{}]
	}
	h := streamtest.New[string](t)
	in := streamtest.NewInput[string](h)
	byKey, at := in.DataFrame.GroupBy(fn.Col("value")), time.Unix(7, 1).In(time.FixedZone("east", 3600))
	h.Start(arrowstream.TransformWithState(byKey, arrowstream.Processor[string, struct{}, diary, string]{
		OnRows: func(_ string, rows []struct{}, d *diary, _ *arrowstream.Timers) ([]string, error) {
			n, _ := d.Days.Get(at)
			d.Days.Set(at, n+len(rows))
			d.Slots.Set(slot{stamp(at), 1}, struct{}{})
			return []string{fmt.Sprint(n, d.Days.Len(), d.Slots.Len())}, nil
		},
	}), sinks.Update)
	in.Add("a", "a")
	h.Restart()
	in.Add("a")
	h.Expect("0 1 1", "2 1 1")

	type byAddress struct {
		Seen arrowstream.MapState[*string, bool]
	}
	_, err := arrowstream.TransformWithState(byKey, arrowstream.Processor[string, string, byAddress, int]{}).Schema(t.Context())
	wantMatch(t, fmt.Sprint(err), "gocode_test.go.*a key of Seen would not be found again")
}

func TestAnInitialStateMayRepeatItsKeyAndBeASubquery(t *testing.T) {
	session := newSession(t)
	with := func(initial arrowstream.DataFrame) arrowstream.DataFrame {
		byUser := session.Read(memory.Of("bob")).GroupBy(fn.Col("value").As("user"))
		return arrowstream.MapGroupsWithState(byUser, arrowstream.GroupStateOptions{Initial: &initial},
			func(_ string, _ []string, state *arrowstream.GroupState[pick]) (pick, error) {
				last, _ := state.Get()
				return last, nil
			})
	}
	must(t, with(session.Read(memory.Of(pick{"ann", "tea"}))).CreateTempView("picks"))
	wantMatch(t, answer(t, session.Table("picks").OrderBy(fn.Col("user"))), `^\Q{, }{ann, tea}\E$`)
	unpicked := session.SQL("SELECT * FROM VALUES ('tea'), ('jam') t(item) WHERE item NOT IN (SELECT item FROM picks)")
	wantMatch(t, answer(t, unpicked), `^\Q{jam}\E$`)
	wantMatch(t, answer(t, with(session.SQL("SELECT 'ann' AS user"))), `gocode_test.go.*no column "Item"`)
	wantMatch(t, answer(t, with(session.SQL("SELECT 'ann' AS user, string(NULL) AS item"))), "gocode_test.go.*item is NULL")
}
