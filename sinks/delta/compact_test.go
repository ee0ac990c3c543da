package delta

import (
	"fmt"
	"slices"
	"testing"

	"github.com/arrowstream/arrowstream/internal/io/deltalog"
)

func TestARowIsRewrittenOnceForEachTier(t *testing.T) {
	const batches, rowsPerBatch = 1500, 10
	var files []*deltalog.Add
	add := func(rows int64) {
		files = append(files, &deltalog.Add{Path: "own", Size: 700 + 10*rows, Stats: new(fmt.Sprintf(`{"numRecords":%d}`, rows))})
	}
	var rewritten int64
	for range batches {
		add(rowsPerBatch)
		for _, group := range autoCompaction("own").choose(files) {
			var rows int64
			for _, f := range group {
				rows += *f.Statistics().Records
			}
			files = slices.DeleteFunc(files, func(f *deltalog.Add) bool { return slices.Contains(group, f) })
			add(rows)
			rewritten += rows
		}
	}
	if rewritten > 3*batches*rowsPerBatch || len(files) >= 4*tierFanIn {
		t.Errorf("%d rows were rewritten for %d, and %d files are left", rewritten, batches*rowsPerBatch, len(files))
	}
}
