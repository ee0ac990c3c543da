package stream

import (
	"maps"
	"strconv"
	"time"

	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/progress"
	"github.com/arrowstream/arrowstream/sources"
	"github.com/arrowstream/arrowstream/state"
	"github.com/arrowstream/arrowstream/window/eventtime"
)

// stateReports returns each operator's figures for the batch that has just run.
func (r *runner) stateReports() ([]progress.StateOperator, error) {
	disk, err := r.env.State.DiskMetrics()
	before := r.disk
	r.disk = disk
	reports := make([]progress.StateOperator, len(r.operators))
	for i, op := range r.operators {
		reports[i] = op.report(before, disk)
		if late := reports[i].NumRowsDroppedByWatermark; late > 0 {
			op.warnOfLate(r.warnings, late)
		}
	}
	return reports, err
}

// A rowCounter is an operator whose entries each hold many rows of state, and that counts its changes by those.
type rowCounter interface {
	// TakeCounts returns the rows added or changed, and those removed, since the last call.
	TakeCounts() (updated, removed int64)
}

// report takes Pebble's figures before and after the batch, which all operators share.
func (op *operator) report(before, after state.DiskMetrics) progress.StateOperator {
	r := progress.StateOperator{OperatorName: op.sparkName, NumShufflePartitions: len(op.parts)}
	var gets, puts, getNanos, putNanos int64
	for _, part := range op.parts {
		var updated, removed int64
		for _, table := range part.Tables() {
			stats := table.Stats()
			r.NumRowsTotal += table.Rows()
			updated, removed = updated+stats.Updated, removed+stats.Removed
			gets, puts, getNanos, putNanos = gets+stats.Gets, puts+stats.Puts, getNanos+stats.GetNanos, putNanos+stats.PutNanos
		}
		if counter, ok := part.(rowCounter); ok {
			updated, removed = counter.TakeCounts()
		}
		r.NumRowsUpdated, r.NumRowsRemoved = r.NumRowsUpdated+updated, r.NumRowsRemoved+removed
	}
	for _, filter := range op.filters {
		r.NumRowsDroppedByWatermark += filter.TakeDropped()
	}
	r.CustomMetrics = map[string]int64{
		"pebbleGetCount":            gets,
		"pebbleGetLatencyMs":        time.Duration(getNanos).Milliseconds(),
		"pebblePutCount":            puts,
		"pebblePutLatencyMs":        time.Duration(putNanos).Milliseconds(),
		"pebbleBlockCacheHitCount":  after.CacheHits - before.CacheHits,
		"pebbleBlockCacheMissCount": after.CacheMisses - before.CacheMisses,
		"pebbleFlushCount":          after.Flushes - before.Flushes,
		"pebbleCompactionCount":     after.Compactions - before.Compactions,
		"pebbleCompactionLatencyMs": (after.CompactionTime - before.CompactionTime).Milliseconds(),
		"pebbleWriteStallCount":     after.Stalls - before.Stalls,
		"pebbleWriteStallLatencyMs": (after.StallTime - before.StallTime).Milliseconds(),
		"pebbleBytesOnDisk":         after.Bytes,
	}
	return r
}

// describe starts the report of the batch that has just been computed.
func (r *runner) describe(commit *commitlog.Commit, written drafts, began time.Time) progress.Report {
	report := progress.Report{
		ID: r.query.ID, RunID: r.query.RunID, Name: r.job.Name, Timestamp: progress.Time{Time: began},
		BatchID: commit.Batch, NumMalformedValues: r.malformed.Swap(0),
	}
	for _, d := range written {
		report.Sinks = append(report.Sinks, progress.Sink{Description: d.description.Name, NumOutputRows: d.rows.Load()})
	}
	report.Sink = report.Sinks[0]
	if len(written) == 1 {
		report.Sinks = nil
	}
	for _, s := range r.scans {
		source := progress.Source{
			Description: s.name, StartOffset: r.last.Sources[s.name].Position, EndOffset: commit.Sources[s.name].Position,
			Input: progress.Input{NumInputRows: s.rows.Load()},
		}
		metrics := map[string]string{}
		if reporter, ok := s.reader.(sources.Reporter); ok {
			status := reporter.Report(commit.Sources[s.name])
			source.LatestOffset, source.Backlog = status.Latest, status.Backlog
			maps.Copy(metrics, status.Metrics)
		}
		if malformed := s.malformed.Load(); malformed > 0 {
			metrics["numMalformedRecords"] = strconv.FormatInt(malformed, 10)
		}
		if len(metrics) > 0 {
			source.Metrics = metrics
		}
		report.Sources = append(report.Sources, source)
		report.NumInputRows += source.NumInputRows
	}
	return report
}

// restoredReport describes the watermark and the state that were just restored, which are in force until a batch has run.
func (r *runner) restoredReport() progress.Report {
	watermarks := map[string]int64{}
	for _, p := range r.programs {
		watermarks[p.key] = r.last.Output(p.key).NextWatermark
	}
	report := progress.Report{BatchID: r.last.Batch, Timestamp: timeAt(r.last.Clock), EventTime: r.eventTime(watermarks, eventtime.Times{})}
	disk, _ := r.env.State.DiskMetrics() // the first batch reports a failure
	for _, op := range r.operators {
		state := progress.StateOperator{OperatorName: op.sparkName, NumShufflePartitions: len(op.parts)}
		state.CustomMetrics = map[string]int64{"pebbleBytesOnDisk": disk.Bytes}
		for _, table := range op.tables() {
			state.NumRowsTotal += table.Rows()
			state.MemoryUsedBytes += table.Bytes()
		}
		report.StateOperators = append(report.StateOperators, state)
	}
	return report
}

// announce hands out the report of a micro-batch that has been published.
func (r *runner) announce(b *batch) {
	if report := r.record(b); r.job.OnProgress != nil {
		r.job.OnProgress(report)
	}
}

// record completes a batch's report with its times, and gives it to the query.
func (r *runner) record(b *batch) progress.Report {
	report, took := b.report, time.Duration(0)
	for _, lap := range b.watch.laps {
		took += lap
	}
	b.watch.laps["triggerExecution"] = took
	report.BatchDuration, report.DurationMs = took.Milliseconds(), map[string]int64{}
	for phase, lap := range b.watch.laps {
		report.DurationMs[phase] = lap.Milliseconds()
	}
	rate := func(in *progress.Input) {
		in.ProcessedRowsPerSecond = float64(in.NumInputRows) / max(took.Seconds(), 1e-6)
		if !r.triggered.IsZero() {
			in.InputRowsPerSecond = float64(in.NumInputRows) / max(b.watch.began.Sub(r.triggered).Seconds(), 1e-6)
		}
	}
	rate(&report.Input)
	for i := range report.Sources {
		rate(&report.Sources[i].Input)
	}
	r.triggered = b.watch.began
	hideInReport(r.query.secrets, &report)
	r.query.record(report, b.watch.laps)
	return report
}

// A stopwatch times the phases of a micro-batch.
type stopwatch struct {
	began, lapped time.Time
	laps          map[string]time.Duration
}

func startWatch() *stopwatch {
	now := time.Now()
	return &stopwatch{now, now, map[string]time.Duration{}}
}

func (w *stopwatch) lap(phase string) {
	now := time.Now()
	w.laps[phase], w.lapped = now.Sub(w.lapped), now
}
