package e2e

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/fn"
	"github.com/arrowstream/arrowstream/sinks/memtable"
	"github.com/arrowstream/arrowstream/sinks/noop"
)

func observedJSON(t *testing.T, query *arrowstream.Query) (lines []string) {
	t.Helper()
	for _, report := range query.RecentProgress() {
		text, err := json.Marshal(report.ObservedMetrics)
		must(t, err)
		lines = append(lines, string(text))
	}
	return lines
}

func TestObserveAggregatesEachMicroBatch(t *testing.T) {
	numbers, out := newFeed(t, "n INT, s STRING"), &memtable.Sink{}
	query := start(t, newSession(t).ReadStream(numbers).
		Observe("in", fn.Expr("count(*) AS n"), fn.Expr("count_if(n < 0) / count(*) AS bad"), fn.Expr("collect_list(s) AS all")).
		Where("n > 1").
		Observe("out", fn.Expr("sum(n) AS sum"), fn.Expr("max(double('NaN')) AS odd"), fn.Expr("count(DISTINCT s) AS kinds")).
		SelectExpr("n").WriteStream(out))
	for _, rows := range [][]string{
		{`{"n": -1, "s": "a"}`, `{"n": 2, "s": "b"}`, `{"n": 3, "s": "c"}`, `{"n": 4, "s": "b"}`},
		{`{"n": 1, "s": "d"}`},
	} {
		numbers.add(t, rows...)
		must(t, query.ProcessAllAvailable(t.Context()))
	}
	wantLines(t, observedJSON(t, query),
		`{"in":{"all":["a","b","c","b"],"bad":0.25,"n":4},"out":{"kinds":2,"odd":"NaN","sum":9}}`,
		`{"in":{"all":["d"],"bad":0,"n":1},"out":{"kinds":0,"odd":null,"sum":null}}`)
	first := query.RecentProgress()[0].ObservedMetrics["in"]
	if first["n"] != int64(4) || first["bad"] != 0.25 || out.Rows().NumRows() != 3 {
		t.Errorf("the metrics are %#v, and %d rows came out", first, out.Rows().NumRows())
	}
}

func TestAnObservationCountsOnceHoweverOftenItIsUsed(t *testing.T) {
	session, numbers := newSession(t), newFeed(t, "id BIGINT")
	stream := session.ReadStream(numbers).Observe("stream", fn.Expr("count(*) AS n"))
	table := session.Range(0, 7).Observe("table", fn.Expr("count(*) AS n"))
	query := start(t, stream.Union(stream).WriteStream(noop.Sink{}).
		And(stream.JoinUsing(table, arrowstream.Inner, "id").WriteStream(noop.Sink{})))
	for id := range 2 {
		numbers.add(t, fmt.Sprintf(`{"id": %d}`, id))
		must(t, query.ProcessAllAvailable(t.Context()))
	}
	wantLines(t, observedJSON(t, query), `{"stream":{"n":1},"table":{"n":7}}`, `{"stream":{"n":1},"table":{"n":7}}`)
}

func TestABatchQueryIsObservedInOneReport(t *testing.T) {
	query := start(t, newSession(t).Range(0, 1000).Observe("ids", fn.Expr("sum(id) AS sum")).WriteStream(noop.Sink{}))
	must(t, query.Await(t.Context()))
	wantLines(t, observedJSON(t, query), `{"ids":{"sum":499500}}`)
}

func TestObserveRefusesWhatItCannotMeasure(t *testing.T) {
	ids, rows := newSession(t).Range(0, 3), fn.Expr("count(*) AS n")
	for want, df := range map[string]arrowstream.DataFrame{
		"needs a name":             ids.Observe("", rows),
		"and a metric":             ids.Observe("m"),
		"observe_test.go.*GROUP":   ids.Observe("m", fn.Col("id")),
		"cannot hold a window":     ids.Observe("m", fn.Expr("sum(count(*)) OVER ()")),
		"cannot be random":         ids.Observe("m", fn.Expr("rand() + count(*)")),
		"two metrics are named":    ids.Observe("m", rows, rows),
		"two observations are nam": ids.Observe("m", rows).Observe("m", rows),
		"DIVIDE_BY_ZERO":           ids.Observe("m", fn.Expr("sum(id) / min(id)")),
	} {
		wantMatch(t, fmt.Sprint(df.Write(t.Context(), noop.Sink{})), want)
	}
}
