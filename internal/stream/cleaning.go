package stream

import (
	"slices"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
)

// This file refuses a stream that would remove files, by cleanSource, which another reading has yet to take.

// ScansOf returns the readings of sources in a plan.
func ScansOf(root plan.Node) []*plan.Scan { return slices.Collect(plan.Scans(root)) }

// CheckCleaning returns an error if a stream among scans removes files that any of the other scans reads.
func CheckCleaning(scans, others []*plan.Scan) error {
	for _, cleaner := range scans {
		if !cleaner.Streaming || !cleaner.Description.Removes {
			continue
		}
		removed := originOf(cleaner.Description, "")
		for _, other := range others {
			if other.Description.Folder == "" || !removed.Overlaps(originOf(other.Description, "")) {
				continue
			}
			return fault.Invalid(other.Position, "",
				"this reads %s, whose files cleanSource would remove as soon as the stream at %s has read them",
				other.Description.Name, cleaner.Position).
				WithHint("read the files once, into a table that the others read; or turn cleanSource off")
		}
	}
	return nil
}

// checkCleaning is CheckCleaning within one query. Outputs that share a scan commit its files together, and so may clean them.
func (e *execution) checkCleaning(job Job) error {
	var scans []*plan.Scan
	for _, s := range e.Streams {
		scans = append(scans, s.Scan)
	}
	streams := len(scans)
	for _, o := range job.Outputs {
		scans = append(scans, slices.DeleteFunc(ScansOf(o.Plan), func(scan *plan.Scan) bool { return scan.Streaming })...)
	}
	for i := range streams {
		if err := CheckCleaning(scans[i:i+1], slices.Concat(scans[:i], scans[i+1:])); err != nil {
			return err
		}
	}
	return nil
}
