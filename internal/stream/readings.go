package stream

import (
	"maps"
	"reflect"
	"slices"

	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/names"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/internal/sql/signature"
	"github.com/arrowstream/arrowstream/internal/stream/evolve"
)

// A query may read one stream several times, as a self-join does. Each reading has its own offset, which the checkpoint
// stores under the stream's name and the reading's number. So an edit that reorders the readings must be detected.

// digestReadings sets readings. A reading's digest covers the filters and projections that its rows meet first.
func (e *execution) digestReadings() {
	digests := map[*plan.Scan]string{}
	for _, p := range e.programs {
		for n := range plan.Nodes(p.Plan.Logical) {
			// Nodes come before their inputs, so the first that reaches a scan is the highest.
			if scan := streamBelow(n); scan != nil && digests[scan] == "" {
				digests[scan] = digestRows(n)
			}
		}
	}
	e.readings = map[string][]string{}
	for _, s := range e.Streams {
		name := s.Scan.Description.Name
		e.readings[name] = append(e.readings[name], digests[s.Scan])
	}
}

func digestRows(n plan.Node) string {
	parts := []string{signature.Filters(n)}
	for _, c := range n.Output() {
		parts = append(parts, signature.Of(n, c).Expr)
	}
	return names.DigestSet(parts)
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

// checkReadings refuses an edit after which one reading of a stream might go on from another's offset.
func (e *execution) checkReadings(last *commitlog.Commit) error {
	for _, name := range slices.Sorted(maps.Keys(e.readings)) {
		now, then := e.readings[name], last.Readings[name]
		if len(then) == 0 || len(now) <= len(then) && haveSameOffset(last, name) || keepOrder(now, then) {
			continue
		}
		return fault.Invalid(e.programs[0].at, "",
			"the readings of %s have changed (there were %d, and are now %d), and one might go on from another's place, repeating or losing rows",
			name, len(then), len(now)).
			WithHint("keep them in their order; add or remove only the last, with a filter or columns of its own, "+
				"and leave the others as they are in that run; or %s", evolve.StartAnew)
	}
	return nil
}

// keepOrder reports whether the digests show no reading to have moved. If readings were added
// or removed, the others must be unchanged, and must differ from those that were added or removed.
func keepOrder(now, then []string) bool {
	if len(now) != len(then) {
		kept := min(len(now), len(then))
		return slices.Equal(now[:kept], then[:kept]) && len(names.Common(now[:kept], slices.Concat(now[kept:], then[kept:]))) == 0
	}
	for i, reading := range now {
		if reading != then[i] && slices.Contains(then, reading) {
			return false
		}
	}
	return true
}

// haveSameOffset reports whether all readings of a stream were at one offset, so that their order does not matter.
func haveSameOffset(last *commitlog.Commit, name string) bool {
	for n := 2; n <= len(last.Readings[name]); n++ {
		if !reflect.DeepEqual(last.Sources[name], last.Sources[names.Numbered(name, n)]) {
			return false
		}
	}
	return true
}
