package stream

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/progress"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/window/eventtime"
)

// The continuous trigger runs a batch as soon as there are rows, however few, and tracks progress at
// an interval, so that no batch waits for a disk. The batches of one interval have one report.

// progressInterval returns the least time between commits, or zero if each batch has its own.
func (job *Job) progressInterval() time.Duration {
	return cmp.Or(job.Trigger.Continuous, job.ProgressInterval)
}

// unstage makes a sink deliver rows as they come, if it can and the trigger is continuous.
func (job *Job) unstage(o *Output) {
	if sink, ok := o.Sink.(sinks.Unstager); ok && job.Trigger.Continuous > 0 && plan.IsStreaming(o.Plan) {
		o.Sink = sink.Unstaged()
	}
}

// checkProgressInterval refuses to commit only at an interval where a crash would then lose state, or break a sink's exactly-once promise.
func (job *Job) checkProgressInterval(o *Output) error {
	if job.progressInterval() == 0 || !plan.IsStreaming(o.Plan) {
		return nil
	}
	const (
		instead = "use the default trigger, which also runs as soon as data arrives"
		remove  = "remove asyncProgressTrackingEnabled: a sink that stages its output is committed in the background anyway"
	)
	refuse := func(hint, format string, args ...any) error {
		return fault.Invalid(o.Position, "", format, args...).WithHint("%s", hint)
	}
	continuous := job.Trigger.Continuous > 0
	stateful := plan.KeepsState(o.Plan, o.Mode)
	exact := o.Description.Durable && o.Description.Staged
	switch {
	case continuous && stateful:
		return refuse(instead, "a query that keeps state cannot run with the continuous trigger")
	case continuous && exact:
		return refuse(instead, "the continuous trigger may repeat rows after a crash, but %s takes each row exactly once", o.Description.Name)
	case stateful:
		return refuse(remove, "the progress of a query that keeps state cannot be tracked asynchronously")
	case exact:
		return refuse(remove, "progress cannot be tracked asynchronously into %s, which takes each row exactly once", o.Description.Name)
	}
	return nil
}

// A reportSum adds up the reports of the micro-batches since the last commit.
type reportSum struct {
	// sum has only a report and a watch, and is nil if there has been no batch.
	sum   *batch
	times eventtime.Times
}

// countedMetrics are those of a source that count within one batch.
var countedMetrics = []string{"numMalformedRecords", "numOffsetsLost"}

// add adds a micro-batch's report to the sum, which may keep and change it.
func (t *reportSum) add(b *batch) {
	t.times.Add(b.times)
	b.report.EventTime = eventTimes(t.times, b.report.EventTime.Watermark)
	if t.sum == nil {
		t.sum = b
		return
	}
	for phase, lap := range b.watch.laps {
		t.sum.watch.laps[phase] += lap
	}
	earlier, report := t.sum.report, &t.sum.report
	*report = b.report
	report.Timestamp = earlier.Timestamp
	report.NumInputRows += earlier.NumInputRows
	report.NumMalformedValues += earlier.NumMalformedValues
	report.Sink.NumOutputRows += earlier.Sink.NumOutputRows
	for i, sink := range earlier.Sinks {
		report.Sinks[i].NumOutputRows += sink.NumOutputRows
	}
	for i, source := range earlier.Sources {
		addSource(&report.Sources[i], source)
	}
}

func addSource(to *progress.Source, earlier progress.Source) {
	to.StartOffset = earlier.StartOffset
	to.NumInputRows += earlier.NumInputRows
	for name, value := range earlier.Metrics {
		if slices.Contains(countedMetrics, name) {
			if to.Metrics == nil {
				to.Metrics = map[string]string{}
			}
			before, _ := strconv.ParseInt(value, 10, 64)
			since, _ := strconv.ParseInt(to.Metrics[name], 10, 64) // It is absent if there were none.
			to.Metrics[name] = strconv.FormatInt(before+since, 10)
		}
	}
}
