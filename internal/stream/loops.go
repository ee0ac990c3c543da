package stream

import (
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/origin"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
)

// checkLoops refuses a job that would read its own output or its own checkpoint, and so never run out of input.
func (job *Job) checkLoops() error {
	for _, o := range job.Outputs {
		if source, found := job.findFeedback(o, o, map[*Output]bool{}); found {
			return fault.Invalid(o.Position, "", "the rows that this query writes would come back to it through its source %s, without end", source).
				WithHint("write to a folder outside the source's, or to one whose name starts with _")
		}
		if job.Checkpoint == nil {
			continue
		}
		checkpoint := origin.OfFolder(job.Checkpoint.Locate(""), []string{"log/*.commit"}, "")
		if source, found := readerOf(o, checkpoint); found {
			return fault.Invalid(o.Position, "",
				"the checkpoint and the source %s share a folder, so the checkpoint's files would be read as input", source).
				WithHint("give the checkpoint a folder outside the source's, or one whose name starts with _")
		}
	}
	return nil
}

// findFeedback returns the source by which the rows that one output writes reach another, directly or through further outputs.
func (job *Job) findFeedback(from, to *Output, visited map[*Output]bool) (source string, found bool) {
	visited[from] = true
	for _, t := range from.targets() {
		if t.Description.Folder == "" {
			continue
		}
		written := origin.OfFolder(t.Description.Folder, t.Description.Patterns, "")
		if source, found := readerOf(to, written); found {
			return source, true
		}
		for _, next := range job.Outputs {
			if _, reads := readerOf(next, written); !reads || visited[next] {
				continue
			}
			if source, found := job.findFeedback(next, to, visited); found {
				return source, true
			}
		}
	}
	return "", false
}

// readerOf returns a stream of an output that would read the files which are written to a place.
func readerOf(o *Output, written origin.Origin) (source string, found bool) {
	for scan := range plan.Scans(o.Plan) {
		if !scan.Streaming || scan.Description.Folder == "" {
			continue
		}
		read := originOf(scan.Description, "")
		isInside := strings.HasPrefix(written.Absolute+"/", strings.TrimSuffix(read.Absolute, "/")+"/")
		if (isInside || written.Patterns != nil) && read.Overlaps(written) {
			return scan.Description.Name, true
		}
	}
	return "", false
}
