package deltalog

import (
	"sync"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/types"
)

// A Range is what the log knows of a column's values in one file. It converts to a sources.Range and to a sinks.Range.
type Range struct {
	Least, Greatest   arrow.Array
	NoNulls, AllNulls bool
}

// Ranges returns a function that gives the range of each of some columns in a file, from its partition values and statistics.
func (s *Snapshot) Ranges(file *Add, columns *types.Type, zone *time.Location) func(column int) Range {
	statistics := sync.OnceValue(file.Statistics)
	return func(column int) (known Range) {
		f := columns.Fields[column]
		if key := s.PartitionKey(f.Name); key != nil {
			value, err := file.Partition(key, f.Type, zone)
			switch {
			case err != nil: // Reading the file reports it.
				return Range{}
			case value.NullN() > 0:
				return Range{AllNulls: true}
			}
			return Range{Least: value, Greatest: value, NoNulls: true}
		}
		stats, stored := statistics(), s.Schema.Part(f.Name)
		if stored == nil {
			return Range{}
		}
		if nulls, ok := stats.NullCount(stored); ok {
			known.NoNulls, known.AllNulls = nulls == 0, stats.Records != nil && nulls == *stats.Records
		}
		known.Least, known.Greatest = stats.Bounds(stored)
		return known
	}
}
