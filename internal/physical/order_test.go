package physical

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/base/column/columntest"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/internal/testing/plantest"
	"github.com/arrowstream/arrowstream/sinks"
)

// A testRow has two keys, and an id that is unique but tells nothing of its position.
type testRow struct{ a, b, id int }

// randomTable returns a table with splits of very different sizes, some of them empty, and its rows in source order.
func randomTable(seed uint64) (*plantest.Table, []testRow) {
	r := rand.New(rand.NewPCG(seed, 0))
	table := &plantest.Table{Name: "t", Columns: "a INT, b INT, id INT"}
	ids := r.Perm(2000)
	var rows []testRow
	for range 12 {
		var objects []string
		for range []int{0, 1, 7, 150}[r.IntN(4)] {
			row := testRow{a: r.IntN(60), b: r.IntN(5), id: ids[len(rows)]}
			rows = append(rows, row)
			objects = append(objects, fmt.Sprintf(`{"a": %d, "b": %d, "id": %d}`, row.a, row.b, row.id))
		}
		table.Splits = append(table.Splits, "["+strings.Join(objects, ",")+"]")
	}
	return table, rows
}

func firstOfEach(rows []testRow, key func(testRow) int) []testRow {
	seen := map[int]bool{}
	return slices.DeleteFunc(slices.Clone(rows), func(row testRow) bool {
		defer func() { seen[key(row)] = true }()
		return seen[key(row)]
	})
}

func idsOf(rows []testRow) []string {
	return mapped(rows, func(row testRow) string { return strconv.Itoa(row.id) })
}

// listsByB returns what SELECT b, collect_list(id) ... GROUP BY b ORDER BY b gives.
func listsByB(rows []testRow) (lists []string) {
	for b := range 5 {
		if ids := idsOf(slices.DeleteFunc(slices.Clone(rows), func(row testRow) bool { return row.b != b })); len(ids) > 0 {
			lists = append(lists, fmt.Sprintf("%d [%s]", b, strings.Join(ids, ",")))
		}
	}
	return lists
}

func TestOrderDoesNotDependOnWorkersOrBatchSize(t *testing.T) {
	const (
		distinctA = "(SELECT DISTINCT ON (a) a, b, id FROM t)"
		// The groups have no order of their own, so they count as sorted by id.
		grouped  = "(SELECT id, max(a) AS a, max(b) AS b FROM t GROUP BY id)"
		exploded = "(SELECT a, b, explode(array(id + 5000, id)) AS id FROM %s)"
		lists    = "SELECT b, collect_list(id) FROM %s GROUP BY b ORDER BY b"
		all      = "SELECT id FROM %s LIMIT 100000"
	)
	byA, byB := func(row testRow) int { return row.a }, func(row testRow) int { return row.b }
	explode := func(rows []testRow) (out []testRow) {
		for _, row := range rows {
			out = append(out, testRow{row.a, row.b, row.id + 5000}, row)
		}
		return out
	}
	for seed := range uint64(3) {
		table, rows := randomTable(seed)
		sorted := slices.SortedFunc(slices.Values(rows), func(x, y testRow) int { return x.id - y.id })
		cases := []struct {
			format, from string
			want         []string
		}{
			{"SELECT id FROM %s", "t", idsOf(rows)},
			{"SELECT id FROM %s LIMIT 9 OFFSET 2", "t", idsOf(rows[2:11])},
			{lists, "t", listsByB(rows)},
			{all, distinctA, idsOf(firstOfEach(rows, byA))},
			{lists, distinctA, listsByB(firstOfEach(rows, byA))},
			{all, "(SELECT DISTINCT ON (b) b, id FROM " + distinctA + ")", idsOf(firstOfEach(firstOfEach(rows, byA), byB))},
			{lists, fmt.Sprintf(exploded, distinctA), listsByB(explode(firstOfEach(rows, byA)))},
			{all, "(SELECT DISTINCT ON (id) id FROM " + fmt.Sprintf(exploded, distinctA) + ")", idsOf(explode(firstOfEach(rows, byA)))},
			{all, grouped, idsOf(sorted)},
			{"SELECT id FROM %s LIMIT 4", grouped, idsOf(sorted[:4])},
			{lists, grouped, listsByB(sorted)},
			{all, "(SELECT DISTINCT ON (a) a, id FROM " + grouped + ")", idsOf(firstOfEach(sorted, byA))},
			{lists, fmt.Sprintf(exploded, grouped), listsByB(explode(sorted))},
			{lists, "(SELECT * FROM t ORDER BY id)", listsByB(sorted)},
			{all, "(SELECT DISTINCT ON (a) a, id FROM (SELECT * FROM t ORDER BY id))", idsOf(firstOfEach(sorted, byA))},
			{
				all, "(SELECT id FROM " + grouped + " UNION ALL SELECT id FROM t UNION ALL SELECT id FROM " + distinctA + ")",
				idsOf(slices.Concat(sorted, rows, firstOfEach(rows, byA))),
			},
		}
		for _, c := range cases {
			query := fmt.Sprintf(c.format, c.from)
			for workers, batchRows := range map[int]int{1: 64, 2: 2, 3: 16, 7: 3} {
				h := newHarness(t, workers, batchRows)
				out := h.add(plantest.Optimize(t, query, table), sinks.Append)
				check.OK(t, h.run())
				if !slices.Equal(out.rows, c.want) {
					t.Errorf("seed %d, %d workers: %s\ngot  %q\nwant %q", seed, workers, query, out.rows, c.want)
				}
			}
		}
	}
}

// An aggregation replaces the time by its pane, and must still order rows by the time itself.
func TestOrderByValueSurvivesPanes(t *testing.T) {
	const query = `SELECT collect_list(n) FROM (SELECT timestamp_seconds(id) AS ts, -max(id) AS n FROM range(4) GROUP BY 1)
		GROUP BY window(ts, '1 hour')`
	h := newHarness(t, 3, 1)
	out := h.add(plantest.Optimize(t, query), sinks.Append)
	check.OK(t, h.run())
	if want := []string{"[0,-1,-2,-3]"}; !slices.Equal(out.rows, want) {
		t.Errorf("got %q, want %q", out.rows, want)
	}
}

func TestOutputsThatShareAStreamEachKeepItsOrder(t *testing.T) {
	table, rows := randomTable(1)
	h := newHarness(t, 3, 2)
	plain := h.add(plantest.Optimize(t, "SELECT id FROM STREAM(t)", table), sinks.Append)
	distinct := h.add(plantest.Optimize(t, "SELECT id FROM (SELECT DISTINCT ON (a) a, id FROM STREAM(t)) LIMIT 1000", table), sinks.Append)
	check.OK(t, h.run())
	if table.Opened.Load() != 1 {
		t.Errorf("the stream was opened %d times", table.Opened.Load())
	}
	if !slices.Equal(plain.rows, idsOf(rows)) {
		t.Errorf("the first output got %q", plain.rows)
	}
	if !slices.Equal(distinct.rows, idsOf(firstOfEach(rows, func(row testRow) int { return row.a }))) {
		t.Errorf("the second output got %q", distinct.rows)
	}
}

func TestALimitNeverTakesRowsFromBeyondASplitThatFailed(t *testing.T) {
	table := &plantest.Table{Name: "t", Columns: "n INT", Splits: []string{`[{"n": 0}]`, `[{"n": 1}]`, `[{"n": 1}]`}}
	for range 200 {
		h := newHarness(t, 3, 8)
		h.add(plantest.Optimize(t, "SELECT n FROM t WHERE 1 / n > 0 LIMIT 1", table), sinks.Append)
		check.Error(t, h.run(), "DIVIDE_BY_ZERO")
	}
}

func TestTooManyRowsInASplitAreRefused(t *testing.T) {
	n := &numberer{arena: columntest.Arena(t), position: 1<<positionBits - 1}
	check.OK(t, n.Push(arrowexec.Batch{Rows: 1}, discard))
	check.Error(t, n.Push(arrowexec.Batch{Rows: 1}, discard), "order of rows cannot be kept")
}
