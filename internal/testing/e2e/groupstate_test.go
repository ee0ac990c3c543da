package e2e

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/tools/txtar"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/fn"
	"github.com/arrowstream/arrowstream/internal/base/column/columntest"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/foreach"
	"github.com/arrowstream/arrowstream/sinks/noop"
	"github.com/arrowstream/arrowstream/sources/memory"
	"github.com/arrowstream/arrowstream/sources/statestore"
	"github.com/arrowstream/arrowstream/streamtest"
)

type order struct {
	K     string
	At    time.Time
	Order string
}

type following struct {
	Count int
	Again bool
}

// follow is the function in the recorders of testdata/groupstate.
func follow(key string, rows []order, state *arrowstream.GroupState[following]) (string, error) {
	f, existed := state.Get()
	called := fmt.Sprintf("[%q,%d,%t,%d,%t,%d]", key, len(rows), existed, f.Count, state.TimedOut(), state.Watermark().Unix())
	if state.TimedOut() && f.Again {
		state.Update(following{f.Count, false})
		state.SetTimeoutTimestamp(state.Watermark())
	}
	for _, row := range rows {
		var after int64
		_, _ = fmt.Sscanf(row.Order, "set %d", &after)
		f.Count++
		if row.Order == "remove" {
			state.Remove()
		} else if row.Order != "keep" {
			state.Update(following{f.Count, row.Order == "again"})
			state.SetTimeoutTimestamp(time.Unix(max(row.At.Unix()+after, state.Watermark().Unix()), 0))
		}
	}
	return called, nil
}

func TestEventTimeTimeoutsFollowSpark(t *testing.T) {
	for _, api := range []string{"flatMapGroupsWithState", "applyInPandasWithState"} {
		t.Run(api, func(t *testing.T) { replayTimeouts(t, "testdata/groupstate/"+api+".txtar") })
	}
}

func replayTimeouts(t *testing.T, path string) {
	archive, err := txtar.ParseFile(path)
	must(t, err)
	h := streamtest.New[string](t)
	in := streamtest.NewInput[order](h)
	byKey := in.DataFrame.WithWatermark("At", 5*time.Second).GroupBy(fn.Col("K"))
	h.Start(arrowstream.MapGroupsWithState(byKey, arrowstream.GroupStateOptions{Timeout: arrowstream.EventTime}, follow), sinks.Append)
	for line := range strings.Lines(string(archive.Files[1].Data)) {
		var rows []order
		for text := range strings.SplitSeq(strings.TrimSpace(line), "; ") {
			var seconds int64
			fields := strings.Split(text, ",")
			_, err := fmt.Sscan(fields[1], &seconds)
			must(t, err)
			rows = append(rows, order{fields[0], time.Unix(seconds, 0), fields[2]})
		}
		in.Add(rows...)
		h.Restart()
	}
	var got []string
	for _, batch := range h.Batches() {
		heading := fmt.Sprintf("batch %d:", batch.Progress.BatchID)
		got = append(got, strings.Join(append([]string{heading}, slices.Sorted(slices.Values(batch.Rows))...), " "))
	}
	wantLines(t, got, strings.Split(strings.TrimSpace(string(archive.Files[2].Data)), "\n")...)
}

func TestProcessingTimeTimeouts(t *testing.T) {
	h := streamtest.New[string](t)
	in := streamtest.NewInput[string](h)
	byKey := in.DataFrame.GroupBy(fn.Col("value"))
	h.Start(arrowstream.MapGroupsWithState(byKey, arrowstream.GroupStateOptions{Timeout: arrowstream.ProcessingTime},
		func(key string, rows []string, state *arrowstream.GroupState[int]) (string, error) {
			n, _ := state.Get()
			if state.TimedOut() {
				state.Remove()
				return fmt.Sprint(key, " left after ", n, " at ", state.ProcessingTime().Second()), nil
			}
			state.Update(n + len(rows))
			state.SetTimeoutDuration(10 * time.Second)
			return key, nil
		}), sinks.Update)
	in.Add("a", "b", "a")
	h.Advance(5 * time.Second)
	in.Add("b")
	h.Expect("a", "b", "b")
	h.Advance(5 * time.Second)
	if len(h.Batches()) > 0 {
		t.Error("a batch ran though the clock was not past any timeout")
	}
	h.Restart()
	h.Advance(time.Second)
	h.Expect("a left after 2 at 11")
	h.Advance(-time.Minute) // the query's own clock never goes back
	in.Add("c")
	h.Restart()
	h.Advance(80 * time.Second)
	h.Expect("c", "b left after 2 at 31", "c left after 1 at 31")
}

// Each key's state is every value since its last that is a multiple of five, and is given when it times out.
func TestGroupStateMatchesAModel(t *testing.T) {
	type row struct {
		K  *int
		At time.Time
		V  int
	}
	gather := func(_ *int, rows []row, state *arrowstream.GroupState[[]int]) (out []string, _ error) {
		values, _ := state.Get()
		for _, r := range rows {
			values = append(values, r.V)
			if r.V%5 == 0 {
				out, values = append(out, fmt.Sprint(values)), nil
			}
		}
		state.Update(values)
		if state.TimedOut() {
			out = append(out, fmt.Sprint(values))
		}
		if state.TimedOut() || values == nil {
			state.Remove()
		} else {
			state.SetTimeoutTimestamp(time.Unix(int64(900_000-values[len(values)-1]), 0))
		}
		return out, nil
	}
	eachSeed(t, 16, func(t *testing.T, r *rand.Rand) {
		var got, want []string
		source, dir, open := memory.Of[row](), t.TempDir(), map[int][]int{}
		for _, events := range flushed(randomBatches(r, 6)) {
			var rows []row
			for _, e := range events {
				rows = append(rows, row{&e.k, time.Unix(int64(e.ts), 0), e.v})
				if e.k == null {
					rows[len(rows)-1].K = nil
				}
				if e.ts == null {
					continue // long before the watermark
				}
				open[e.k] = append(open[e.k], e.v)
				if e.v%5 == 0 {
					want = append(want, fmt.Sprint(open[e.k]))
					delete(open, e.k)
				}
			}
			must(t, source.Add(rows...))
			session := arrowstream.NewSession(arrowstream.Options{
				Workers: 1 + r.IntN(4), BatchRows: 1 + r.IntN(20), Allocator: columntest.Allocator(t),
				MemoryLimit: []int64{0, 1, 20 << 10}[r.IntN(3)], SpillDir: dir,
			})
			byKey := session.ReadStream(source).WithWatermark("At", (disorder+1)*time.Second).GroupBy(fn.Col("K"))
			must(t, start(t, arrowstream.FlatMapGroupsWithState(byKey, arrowstream.GroupStateOptions{Timeout: arrowstream.EventTime}, gather).
				WriteStream(collecting(&got)).Checkpoint(dir).Trigger(arrowstream.AvailableNow())).Await(t.Context()))
		}
		for _, values := range open {
			want = append(want, fmt.Sprint(values))
		}
		wantInAll(t, [][]string{got}, want)
	})
}

func collecting[T any](into *[]T) sinks.Sink {
	return foreach.Row[T](func(_ context.Context, row T) error {
		*into = append(*into, row)
		return nil
	})
}

func TestAStateStructMayGainAndLoseFields(t *testing.T) {
	type inner struct{ Dropped, Kept string }
	type before struct {
		Gone   []string
		Count  int32
		Nested []inner
	}
	type after struct {
		Nested []struct {
			Added int
			Kept  string
		}
		Fresh time.Duration
		Count int64
	}
	h := streamtest.New[string](t)
	in := streamtest.NewInput[string](h)
	byKey, none := in.DataFrame.GroupBy(fn.Col("value")), arrowstream.GroupStateOptions{}
	h.Start(arrowstream.MapGroupsWithState(byKey, none, func(key string, _ []string, state *arrowstream.GroupState[before]) (string, error) {
		state.Update(before{[]string{"x"}, 7, []inner{{"y", key}}})
		return key, nil
	}), sinks.Update)
	in.Add("a", "b")
	h.Start(arrowstream.MapGroupsWithState(byKey, none, func(_ string, _ []string, state *arrowstream.GroupState[after]) (string, error) {
		return fmt.Sprint(state.Get()), nil
	}), sinks.Update)
	in.Add("a")
	h.Restart()
	in.Add("b", "c")
	h.Expect("a", "b", "{[{0 a}] 0s 7} true", "{[{0 b}] 0s 7} true", "{[] 0s 0} false")
}

type basket struct {
	Visits arrowstream.ValueState[int]
	Recent arrowstream.ListState[string]
	Counts arrowstream.MapState[string, int]
}

type pick struct{ User, Item string }

func TestTransformWithStateExpiresEachElement(t *testing.T) {
	h := streamtest.New[string](t)
	in := streamtest.NewInput[pick](h)
	h.Start(arrowstream.TransformWithState(in.DataFrame.GroupBy(fn.Col("User")), arrowstream.Processor[string, pick, basket, string]{
		TTL: map[string]time.Duration{"Visits": time.Hour, "Recent": 10 * time.Second, "Counts": time.Minute},
		OnRows: func(user string, picks []pick, b *basket, _ *arrowstream.Timers) ([]string, error) {
			visits, _ := b.Visits.Get()
			for _, p := range picks {
				if item, undo := strings.CutPrefix(p.Item, "-"); undo {
					b.Counts.Delete(item)
				} else if item != "" {
					n, _ := b.Counts.Get(item)
					b.Counts.Set(item, n+1)
					b.Recent.Append(item)
					b.Visits.Set(visits + 1)
				}
			}
			return []string{fmt.Sprint(user, " ", visits, b.Recent.Get(), maps.Collect(b.Counts.All()))}, nil
		},
	}), sinks.Update)
	step := func(wait time.Duration, item, want string, updated, total int64) {
		t.Helper()
		h.Advance(wait)
		h.Restart()
		in.Add(pick{"ann", item})
		batch := h.Batches()[0]
		op := batch.Progress.StateOperators[0]
		if batch.Rows[0] != want || op.NumRowsUpdated != updated || op.NumRowsTotal != total {
			t.Errorf("got %s with %d of %d variables written, want %s with %d of %d",
				batch.Rows, op.NumRowsUpdated, op.NumRowsTotal, want, updated, total)
		}
	}
	step(0, "tea", "ann 0 [tea] map[tea:1]", 3, 3)
	step(9*time.Second, "jam", "ann 1 [tea jam] map[jam:1 tea:1]", 3, 3)
	step(time.Second, "", "ann 2 [jam] map[jam:1 tea:1]", 0, 3)
	step(0, "oil", "ann 2 [jam oil] map[jam:1 oil:1 tea:1]", 3, 3)
	step(0, "-jam", "ann 3 [jam oil] map[oil:1 tea:1]", 1, 3)
	step(50*time.Second, "", "ann 3 [] map[oil:1]", 0, 2)
	step(time.Hour, "", "ann 0 [] map[]", 0, 0)
}

func TestTimersFireInOrderAndFeedAWindow(t *testing.T) {
	type alarm struct {
		K  string
		At time.Time
	}
	at := func(second int64) time.Time { return time.Unix(second, 0).UTC() }
	type rung struct{ Times arrowstream.ListState[int64] }
	h := streamtest.New[string](t)
	in := streamtest.NewInput[alarm](h)
	byKey := in.DataFrame.WithWatermark("At", 0).GroupBy(fn.Col("K"))
	alarms := arrowstream.TransformWithState(byKey, arrowstream.Processor[string, alarm, rung, alarm]{
		Time: arrowstream.EventTime, EventTimeColumn: "At",
		OnRows: func(_ string, rows []alarm, _ *rung, timers *arrowstream.Timers) ([]alarm, error) {
			for _, after := range []time.Duration{3, 1, 2, 1} {
				timers.Register(rows[0].At.Add(after * time.Second))
			}
			return nil, nil
		},
		OnTimer: func(key string, due time.Time, s *rung, timers *arrowstream.Timers) ([]alarm, error) {
			s.Times.Append(due.Unix())
			if s.Times.Len() == 1 {
				timers.Delete(due.Add(time.Second))
				timers.Register(due.Add(20 * time.Second))
			}
			return []alarm{{fmt.Sprint(key, s.Times.Get()), due}}, nil
		},
	})
	windows := alarms.GroupBy(fn.Window(fn.Col("At"), 10*time.Second)).Agg(fn.CollectList(fn.Col("K")).As("all"))
	h.Start(windows.SelectExpr("concat_ws(' ', all)"), sinks.Append)
	in.Add(alarm{"a", at(100)})
	h.Restart()
	in.Add(alarm{"b", at(110)})
	h.Expect("a[101 103] a[101]")
	in.Add(alarm{"c", at(130)})
	h.Expect("b[111 113] b[111]", "a[101 103 121]")
}

func TestStateVariablesCanBeAddedAndRemoved(t *testing.T) {
	type first struct{ Kept, Gone arrowstream.ValueState[int] }
	type second struct{ New, Kept arrowstream.ValueState[int] }
	h := streamtest.New[string](t)
	in := streamtest.NewInput[string](h)
	byKey := in.DataFrame.GroupBy(fn.Col("value"))
	bump := func(variables ...*arrowstream.ValueState[int]) (seen []string, _ error) {
		var values []int
		for _, v := range variables {
			n, _ := v.Get()
			v.Set(n + 1)
			values = append(values, n)
		}
		return []string{fmt.Sprint(values)}, nil
	}
	before := arrowstream.TransformWithState(byKey, arrowstream.Processor[string, string, first, string]{
		OnRows: func(_ string, _ []string, s *first, _ *arrowstream.Timers) ([]string, error) {
			return bump(&s.Kept, &s.Gone)
		},
	})
	after := arrowstream.TransformWithState(byKey, arrowstream.Processor[string, string, second, string]{
		OnRows: func(_ string, _ []string, s *second, _ *arrowstream.Timers) ([]string, error) {
			return bump(&s.Kept, &s.New)
		},
	})
	for i, query := range []arrowstream.DataFrame{before, before, after, after, before} {
		h.Start(query, sinks.Update)
		in.Add("a")
		h.Expect(fmt.Sprint([]int{i, i % 2}))
	}
}

func TestGroupStateInABatchQueryAndAsATable(t *testing.T) {
	type total struct {
		Parity, Sign int
		Sum          int64
	}
	type key struct{ Parity, Sign int }
	add := func(k key, rows []struct{ ID int64 }, state *arrowstream.GroupState[int64]) (total, error) {
		sum, _ := state.Get()
		for _, row := range rows {
			sum += row.ID
		}
		state.Update(sum)
		return total{k.Parity, k.Sign, sum}, nil
	}
	session, dir := newSession(t), t.TempDir()
	initial := session.Read(memory.Of(total{0, 1, 100}, total{5, 5, 5}))
	totals := func(in arrowstream.DataFrame) arrowstream.DataFrame {
		byKey := in.GroupBy(fn.Expr("id % 2 AS parity"), fn.Expr("int(sign(id)) AS sign"))
		return arrowstream.MapGroupsWithState(byKey, arrowstream.GroupStateOptions{Initial: &initial}, add)
	}
	want := []string{"Parity,Sign,Sum", "0,0,0", "0,1,106", "1,1,4", "5,5,5"}
	wantLines(t, csvOf(t, totals(session.Range(0, 5)).OrderBy(fn.Col("parity"), fn.Col("sign"))), want...)
	stream := totals(session.ReadStream(memory.Of[int64](0, 1, 2, 3, 4)).ToDF("id"))
	must(t, start(t, stream.WriteStream(noop.Sink{}).Checkpoint(dir).Trigger(arrowstream.Once())).Await(t.Context()))
	stored := session.Read(statestore.Source{Path: dir}).SelectExpr("key.*", "value.state")
	wantLines(t, csvOf(t, stored.OrderBy(fn.Col("parity"), fn.Col("sign")))[1:], want[1:]...)
}

func TestErrorsInUserState(t *testing.T) {
	type state = *arrowstream.GroupState[int]
	session := newSession(t)
	byKey := session.ReadStream(memory.Of(pick{"ann", "tea"})).GroupBy(fn.Col("User"))
	twice := session.SQL("SELECT 'ann' AS user, id FROM range(2)")
	with := func(options arrowstream.GroupStateOptions, do func(state) error) arrowstream.DataFrame {
		return arrowstream.MapGroupsWithState(byKey, options, func(_ string, _ []pick, s state) (int, error) { return 0, do(s) })
	}
	none, fine := arrowstream.GroupStateOptions{}, func(state) error { return nil }
	onRows := func(_ string, _ []pick, _ *basket, timers *arrowstream.Timers) ([]int, error) {
		timers.Register(time.Now())
		return nil, nil
	}
	for want, df := range map[string]arrowstream.DataFrame{
		"for the key ann failed: file does not exist": with(none, func(state) error { return os.ErrNotExist }),
		"panicked: no tea.*groupstate_test.go":        with(none, func(state) error { panic("no tea") }),
		"needs the option Timeout: ProcessingTime":    with(none, func(s state) error { s.SetTimeoutDuration(time.Hour); return nil }),
		"groupstate_test.go:.* need a watermark":      with(arrowstream.GroupStateOptions{Timeout: arrowstream.EventTime}, fine),
		"several rows for the key ann":                with(arrowstream.GroupStateOptions{Initial: &twice}, fine),
		"User is of type string, which Go's int cannot hold": arrowstream.MapGroupsWithState(byKey, none,
			func(int, []pick, state) (int, error) { return 0, nil }),
		"has the unexported field k, which would be lost": arrowstream.MapGroupsWithState(byKey, none,
			func(string, []pick, *arrowstream.GroupState[event]) (int, error) { return 0, nil }),
		"the field User of the state .* would not be stored": arrowstream.TransformWithState(byKey,
			arrowstream.Processor[string, pick, pick, int]{}),
		`did you mean "Recent"`: arrowstream.TransformWithState(byKey, arrowstream.Processor[string, pick, basket, int]{
			OnRows: onRows, TTL: map[string]time.Duration{"Recnt": time.Hour},
		}),
		"the Processor has no OnTimer": arrowstream.TransformWithState(byKey, arrowstream.Processor[string, pick, basket, int]{OnRows: onRows}),
	} {
		query, err := df.WriteStream(noop.Sink{}).Trigger(arrowstream.Once()).Start(t.Context())
		if err == nil {
			err = query.Await(t.Context())
		}
		wantMatch(t, fmt.Sprint(err), want)
		if strings.Contains(want, "does not exist") && !errors.Is(err, os.ErrNotExist) {
			t.Errorf("%v has lost its cause", err)
		}
	}
}
