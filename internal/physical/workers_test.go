package physical

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/internal/testing/plantest"
	"github.com/arrowstream/arrowstream/sinks"
)

// The second split fills its queue and waits for the first, whose last row then fails. A deadlock makes synctest panic.
func TestAnErrorFreesTheWorkersThatWaitAtAMerge(t *testing.T) {
	var rows strings.Builder
	for n := 1; n <= 500; n++ {
		fmt.Fprintf(&rows, `{"n": %d},`, n)
	}
	splits := []string{"[" + rows.String() + `{"n": 0}]`, "[" + rows.String() + `{"n": 1}]`}
	table := &plantest.Table{Name: "t", Columns: "n INT", Splits: splits}
	for name, queries := range map[string][]string{
		"before a merge to one worker": {"SELECT 1 / n FROM t"},
		"before a merge by key":        {"SELECT n % 3, first(1 / n) FROM t GROUP BY 1"},
		"between two merges":           {"SELECT 1 / n FROM (SELECT DISTINCT n FROM t) LIMIT 1000"},
		"in another output":            {"SELECT n FROM STREAM(t)", "SELECT 1 / n FROM STREAM(t)"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				h := newHarness(t, 2, 1)
				for _, query := range queries {
					h.add(plantest.Optimize(t, query, table), sinks.Append)
				}
				check.Error(t, h.run(), "DIVIDE_BY_ZERO")
			})
		})
	}
}

// stages each take and give the columns a, b and id. The input stands for @.
var stages = []string{
	"SELECT a, b, id FROM @ WHERE id % 3 > 0",
	"SELECT b AS a, a % 5 AS b, id FROM @",
	"SELECT DISTINCT ON (a) a, b, id FROM @",
	"SELECT DISTINCT a, b, 0 AS id FROM @",
	"SELECT a, b, max(id) AS id FROM @ GROUP BY a, b",
	"SELECT a, first(b) AS b, last(id) AS id FROM @ GROUP BY a",
	"SELECT first(a) AS a, last(b) AS b, hash(collect_list(id)) % 2000 AS id FROM @",
	"SELECT first(a) AS a, b, last(id) AS id FROM @ GROUP BY b, window(timestamp_seconds(id), '9 minutes', '4 minutes')",
	"SELECT first(a) AS a, b, last(id) AS id FROM @ GROUP BY b, session_window(timestamp_seconds(a), '1 second')",
	"SELECT a, b, explode(array(id + 1, id)) AS id FROM @",
	"SELECT l.a, r.b, l.id FROM @ l JOIN (SELECT a, b FROM t GROUP BY a, b) r ON l.a = r.a AND r.b < 3",
	"SELECT r.a, l.b, l.id FROM @ l FULL JOIN (SELECT a, id FROM t LIMIT 50) r ON l.id = r.id",
	"SELECT a, b, id FROM @ UNION ALL SELECT a, b, id FROM t WHERE b = 0",
	"SELECT a, b, id FROM @ ORDER BY a % 4 LIMIT 90",
	"SELECT a, b, id FROM @ LIMIT 150",
	"SELECT a, b, row_number() OVER (PARTITION BY b ORDER BY a) AS id FROM @",
	"SELECT a, b, int(rand(1) * 2000) AS id FROM @",
}

// sameRowsOnAnyWorkers checks that a query gives the same rows however the work is divided.
func sameRowsOnAnyWorkers(t *testing.T, query string, table *plantest.Table) {
	t.Helper()
	var want []string
	for _, size := range []struct{ workers, batchRows int }{{1, 1000}, {2, 3}, {5, 16}} {
		h := newHarness(t, size.workers, size.batchRows)
		out := h.add(plantest.Optimize(t, query, table), sinks.Append)
		check.OK(t, h.run())
		slices.Sort(out.rows)
		if size.workers == 1 {
			want = out.rows
		} else if !slices.Equal(out.rows, want) {
			t.Errorf("%s\ngives with %d workers %q\nand with one %q", query, size.workers, out.rows, want)
		}
	}
}

func TestRandomQueriesDoNotDependOnWorkers(t *testing.T) {
	table, _ := randomTable(1)
	r := rand.New(rand.NewPCG(1, 0))
	for range 30 {
		query := "t"
		for range 2 + r.IntN(4) {
			query = "(" + strings.Replace(stages[r.IntN(len(stages))], "@", query, 1) + ")"
		}
		sameRowsOnAnyWorkers(t, "SELECT * FROM "+query, table)
	}
}

// The matches of each row come in the order in which the workers have loaded the groups.
func TestASortBreaksTiesAfterAJoinWithAnUnorderedTable(t *testing.T) {
	table, _ := randomTable(1)
	const joined = "SELECT l.b, r.id FROM t l JOIN (SELECT b, id FROM t GROUP BY b, id) r ON l.b = r.b"
	sameRowsOnAnyWorkers(t, joined+" ORDER BY b LIMIT 5", table)
	sameRowsOnAnyWorkers(t, "("+joined+") UNION ALL SELECT 9, 9 ORDER BY b LIMIT 5", table)
}
