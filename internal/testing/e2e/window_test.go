package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/arrowstream/arrowstream/sinks"
)

// The model puts each row in all its windows, as Spark does, and drops it from those that have closed.
func TestWindowsMatchAModel(t *testing.T) {
	eachSeed(t, 45, func(t *testing.T, r *rand.Rand) {
		slide := 1 + r.IntN(5)
		size, offset, delay := slide+r.IntN(3)*r.IntN(8), r.IntN(slide), r.IntN(disorder)
		mode := []sinks.Mode{sinks.Append, sinks.Update, sinks.Complete}[r.IntN(3)]
		// One aggregate that depends on order takes the query off panes.
		extra := []string{"min(v)", "min(v)", "first(v)"}[r.IntN(3)]
		batches := randomBatches(r, 6)
		got := runBatches(t, r, fmt.Sprintf(`
			SELECT CAST(window.start AS INT) AS start, k, count(*) AS n, sum(v) FILTER (WHERE v %% 2 = 0) AS evens,
				count(DISTINCT v %% 3) AS kinds, %s AS v
			FROM a WATERMARK ts DELAY OF INTERVAL %d SECONDS GROUP BY window(ts, '%d seconds', '%d seconds', '%d seconds'), k`,
			extra, delay, size, slide, offset), mode, batches)

		type group struct{ start, k int }
		groups, watermark := map[group][]int{}, 0
		for b, events := range batches {
			touched, next := map[group]bool{}, watermark
			for _, e := range events {
				for start := e.ts - (e.ts-offset)%slide; e.ts != null && start+size > e.ts; start -= slide {
					g := group{start, e.k}
					if start+size > watermark || mode == sinks.Complete {
						groups[g], touched[g] = append(groups[g], e.v), true
					}
				}
				next = max(next, e.ts-delay)
			}
			var want []string
			for g, values := range groups {
				closes := watermark < g.start+size && g.start+size <= next
				if mode == sinks.Complete || mode == sinks.Update && touched[g] || mode == sinks.Append && closes {
					evens, kinds := null, map[int]bool{}
					for _, v := range values {
						kinds[v%3] = true
						if v%2 == 0 {
							evens = max(evens, 0) + v
						}
					}
					want = append(want, csvRow(g.start, g.k, len(values), evens, len(kinds), values[0]))
				}
			}
			slices.Sort(want)
			wantLines(t, got[b], want...)
			watermark = next
		}
	})
}
