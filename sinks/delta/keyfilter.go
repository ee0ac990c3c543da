package delta

import (
	"slices"
	"sort"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/io/deltalog"
	"github.com/arrowstream/arrowstream/kernels/vector"
	"github.com/arrowstream/arrowstream/sinks/rowedit"
)

// A keyFilter tells from a file's statistics whether one of its columns can hold any of some values.
// It looks each range up among the values, so a few outliers do not make it read all the files between them.
type keyFilter struct {
	column int
	values arrow.Array
	// sorted has the rows of values that are not NULL, in ascending order of value.
	sorted      []int32
	matchesNull bool
}

func newKeyFilter(key rowedit.Key) keyFilter {
	valid := column.Valid(key.Values)
	f := keyFilter{column: key.Column, values: key.Values}
	f.sorted = slices.DeleteFunc(vector.Sequence(column.Heap(), 0, key.Values.Len()), func(row int32) bool { return valid.Null(int(row)) })
	f.matchesNull = key.NullSafe && len(f.sorted) < key.Values.Len()
	compare := vector.ValueComparator(key.Values, key.Values)
	slices.SortFunc(f.sorted, func(i, j int32) int { return compare(int(i), int(j)) })
	return f
}

// overlaps is false only if no row of a file whose column has the range can match.
func (f keyFilter) overlaps(r deltalog.Range) bool {
	if f.matchesNull && !r.NoNulls {
		return true
	}
	if r.AllNulls {
		return false
	}
	candidates := f.sorted
	if r.Least != nil {
		compare := vector.ValueComparator(f.values, r.Least)
		candidates = candidates[sort.Search(len(f.sorted), func(i int) bool { return compare(int(f.sorted[i]), 0) >= 0 }):]
	}
	return len(candidates) > 0 && (r.Greatest == nil || vector.ValueComparator(f.values, r.Greatest)(int(candidates[0]), 0) <= 0)
}
