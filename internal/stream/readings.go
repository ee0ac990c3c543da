package stream

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
)

// noteReadings gives the scans that a plan is the first to use a digest of the filters and projections that their rows meet first.
func (a *assembly) noteReadings(n plan.Node) {
	below := streamBelow(n)
	if below == nil {
		for _, input := range n.Inputs() {
			a.noteReadings(input)
		}
		return
	}
	parts := []string{filterOf(n)}
	for _, c := range n.Output() {
		parts = append(parts, meaningOf(n, c).Expr)
	}
	if at := slices.IndexFunc(a.scans, func(s *scan) bool { return s.node == below }); at >= 0 {
		a.scans[at].reading = digest(strings.Join(sortedSet(parts), "\n"))
	}
}

// readings returns, for each stream, the digest of each reading of it, in the query's order.
func (a *assembly) readings() map[string][]string {
	readings := map[string][]string{}
	for _, s := range a.scans {
		readings[s.node.Description.Name] = append(readings[s.node.Description.Name], s.reading)
	}
	return readings
}

// streamBelow returns the stream that n only filters and projects, if there is one.
func streamBelow(n plan.Node) *plan.Scan {
	switch n := n.(type) {
	case *plan.Scan:
		if n.Streaming {
			return n
		}
	case *plan.Filter, *plan.Project, *plan.Watermark:
		return streamBelow(n.Inputs()[0])
	}
	return nil
}

// checkReadings refuses an edit after which one reading of a source might go on from another's place, as places go by order.
func (a *assembly) checkReadings(last *commitlog.Commit) error {
	readings := a.readings()
	for _, name := range slices.Sorted(maps.Keys(readings)) {
		now, then := readings[name], last.Readings[name]
		if len(then) == 0 || len(now) <= len(then) && inStep(last, name) || keepOrder(now, then) {
			continue
		}
		return fault.Invalid(a.programs[0].at, "", "the readings of %s have changed (there were %d, and are now %d), and one might go on from another's place, repeating or losing rows",
			name, len(then), len(now)).
			WithHint("keep them in their order; add or remove only the last, with a filter or columns of its own, and leave the others as they are in that run; or %s", startAnew)
	}
	return nil
}

// keepOrder reports whether no reading is seen to have moved. If some come or go, the others must be seen to have stayed.
func keepOrder(now, then []string) bool {
	if kept := min(len(now), len(then)); len(now) != len(then) {
		return slices.Equal(now[:kept], then[:kept]) && len(common(now[:kept], slices.Concat(now[kept:], then[kept:]))) == 0
	}
	for i, reading := range now {
		if reading != then[i] && slices.Contains(then, reading) {
			return false
		}
	}
	return true
}

// inStep reports whether all readings of a source stood at one place.
func inStep(last *commitlog.Commit, name string) bool {
	for n := 2; n <= len(last.Readings[name]); n++ {
		if !reflect.DeepEqual(last.Sources[name], last.Sources[numbered(name, n)]) {
			return false
		}
	}
	return true
}

// zoneNotes tells if state that was made in one time zone goes on in another.
func (a *assembly) zoneNotes(last *commitlog.Commit) []note {
	zone := a.programs[0].settings.TimeZone.String()
	if len(a.operators) == 0 || last.TimeZone == "" || last.TimeZone == zone {
		return nil
	}
	return []note{{fmt.Sprintf("the session time zone was %s, and is now %s; stored keys and values stay as they are, "+
		"so new rows may not meet those that came from a date, an hour or a time without a zone", last.TimeZone, zone), lossy}}
}
