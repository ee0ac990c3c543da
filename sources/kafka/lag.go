package kafka

import (
	"math"
	"strconv"

	"github.com/arrowstream/arrowstream/progress"
	"github.com/arrowstream/arrowstream/sources"
)

// Report measures the lag against the partitions' ends as they were when the batch was planned.
func (r *reader) Report(to sources.Offset) sources.Status {
	end, err := r.placeOf(to)
	if err != nil || len(r.latest.offsets) == 0 {
		return sources.Status{}
	}
	minLag, maxLag, total := int64(math.MaxInt64), int64(0), 0.0
	for p, latest := range r.latest.offsets {
		behind := max(latest-end.offsets[p], 0)
		minLag = min(minLag, behind)
		maxLag = max(maxLag, behind)
		total += float64(behind)
	}
	bytesEach := r.bytesPerOffset()
	metrics := map[string]string{
		"minOffsetsBehindLatest":          strconv.FormatInt(minLag, 10),
		"maxOffsetsBehindLatest":          strconv.FormatInt(maxLag, 10),
		"avgOffsetsBehindLatest":          strconv.FormatFloat(total/float64(len(r.latest.offsets)), 'f', 1, 64),
		"estimatedTotalBytesBehindLatest": strconv.FormatFloat(total*bytesEach, 'f', 1, 64),
	}
	if lost := r.lost.Swap(0); lost > 0 {
		metrics["numOffsetsLost"] = strconv.FormatInt(lost, 10)
	}
	latest, _ := r.latest.offsets.MarshalJSON() // Marshaling maps of numbers cannot fail.
	backlog := &progress.Backlog{Waiting: total > 0, Rows: int64(total), Bytes: int64(total * bytesEach)}
	return sources.Status{Latest: latest, Backlog: backlog, Metrics: metrics}
}
