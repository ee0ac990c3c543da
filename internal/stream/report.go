package stream

import (
	"maps"
	"strconv"
	"time"

	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/physical"
	"github.com/arrowstream/arrowstream/progress"
	"github.com/arrowstream/arrowstream/sources"
	"github.com/arrowstream/arrowstream/state"
	"github.com/arrowstream/arrowstream/window/eventtime"
)

// stateReports returns each operator's figures for the micro-batch that has just run.
func (r *runner) stateReports() ([]progress.StateOperator, error) {
	before := r.disk
	var err error
	r.disk, err = r.Env.State.DiskMetrics()
	reports := make([]progress.StateOperator, 0, len(r.Operators))
	for _, p := range r.programs {
		for _, op := range p.Operators {
			report := stateReport(op, before, r.disk)
			if late := report.NumRowsDroppedByWatermark; late > 0 {
				p.warnOfLateRows(op, late)
			}
			reports = append(reports, report)
		}
	}
	return reports, err
}

func (p *program) warnOfLateRows(op *physical.StatefulOperator, rows int64) {
	message := "rows came after the watermark and were dropped; " +
		"a longer delay would keep them, and the option lateRowsTable would set them aside"
	if op.Spec.KeepsLateRows {
		message = "rows came after the watermark, and were set aside in " + p.late.description.Name
	}
	p.exec.Warn(message, "rows", rows, "watermark", time.UnixMicro(op.Watermark.Late).UTC())
}

// A rowCounter is an operator whose entries each hold many rows of state, and that counts its changes by those rows.
type rowCounter interface {
	// TakeCounts returns the rows added or changed, and those removed, since the last call.
	TakeCounts() (updated, removed int64)
}

// stateReport takes Pebble's metrics before and after the micro-batch, which all operators share.
func stateReport(op *physical.StatefulOperator, before, after state.DiskMetrics) progress.StateOperator {
	r := progress.StateOperator{OperatorName: op.Spec.SparkName, NumShufflePartitions: len(op.Parts)}
	var gets, puts, getNanos, putNanos int64
	for _, part := range op.Parts {
		var updated, removed int64
		for _, table := range part.Tables() {
			stats := table.Stats()
			r.NumRowsTotal += table.Rows()
			updated += stats.Updated
			removed += stats.Removed
			gets += stats.Gets
			puts += stats.Puts
			getNanos += stats.GetNanos
			putNanos += stats.PutNanos
		}
		if counter, ok := part.(rowCounter); ok {
			updated, removed = counter.TakeCounts()
		}
		r.NumRowsUpdated += updated
		r.NumRowsRemoved += removed
	}
	for _, filter := range op.LateFilters {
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

// newReport starts the report of the micro-batch that has just been computed.
func (r *runner) newReport(commit *commitlog.Commit, written sinkBatches, began time.Time) progress.Report {
	report := progress.Report{
		ID:                 r.query.ID,
		RunID:              r.query.RunID,
		Name:               r.job.Name,
		Timestamp:          progress.Time{Time: began},
		BatchID:            commit.Batch,
		NumMalformedValues: r.malformed.Swap(0),
	}
	for _, w := range written {
		report.Sinks = append(report.Sinks, progress.Sink{Description: w.description.Name, NumOutputRows: w.rows.Load()})
	}
	report.Sink = report.Sinks[0]
	if len(written) == 1 {
		report.Sinks = nil
	}
	for _, s := range r.Streams {
		source := sourceReport(s, r.last.Sources[s.Name], commit.Sources[s.Name])
		report.Sources = append(report.Sources, source)
		report.NumInputRows += source.NumInputRows
	}
	return report
}

func sourceReport(s *physical.Source, start, end sources.Offset) progress.Source {
	rows, malformed := s.Counts()
	report := progress.Source{Description: s.Name, StartOffset: start.Position, EndOffset: end.Position}
	report.NumInputRows = rows
	metrics := map[string]string{}
	if reporter, ok := s.Reader.(sources.Reporter); ok {
		status := reporter.Report(end)
		report.LatestOffset, report.Backlog = status.Latest, status.Backlog
		maps.Copy(metrics, status.Metrics)
	}
	if malformed > 0 {
		metrics["numMalformedRecords"] = strconv.FormatInt(malformed, 10)
	}
	if len(metrics) > 0 {
		report.Metrics = metrics
	}
	return report
}

// restoredReport describes the watermark and the state that were just restored, which hold until a micro-batch has run.
func (r *runner) restoredReport() progress.Report {
	watermarks := map[string]int64{}
	for _, p := range r.programs {
		watermarks[p.key] = r.last.Output(p.key).NextWatermark
	}
	report := progress.Report{BatchID: r.last.Batch, Timestamp: timeAt(r.last.Clock), EventTime: r.eventTime(watermarks, eventtime.Times{})}
	disk, _ := r.Env.State.DiskMetrics() // If this fails, so does the first micro-batch, which reports it.
	for _, op := range r.Operators {
		restored := progress.StateOperator{OperatorName: op.Spec.SparkName, NumShufflePartitions: len(op.Parts)}
		restored.CustomMetrics = map[string]int64{"pebbleBytesOnDisk": disk.Bytes}
		for _, table := range op.AllTables() {
			restored.NumRowsTotal += table.Rows()
			restored.MemoryUsedBytes += table.Bytes()
		}
		report.StateOperators = append(report.StateOperators, restored)
	}
	return report
}

// announce records the report of a micro-batch that has been published, and hands it to the job's callback.
func (r *runner) announce(b *batch) {
	report := r.record(b)
	if r.job.OnProgress != nil {
		r.job.OnProgress(report)
	}
}

// record completes a micro-batch's report with its times and rates, and gives it to the query.
func (r *runner) record(b *batch) progress.Report {
	report, took := b.report, time.Duration(0)
	for _, lap := range b.watch.laps {
		took += lap
	}
	b.watch.laps["triggerExecution"] = took
	report.BatchDuration = took.Milliseconds()
	report.DurationMs = map[string]int64{}
	for phase, lap := range b.watch.laps {
		report.DurationMs[phase] = lap.Milliseconds()
	}
	setRates := func(in *progress.Input) {
		in.ProcessedRowsPerSecond = float64(in.NumInputRows) / max(took.Seconds(), 1e-6)
		if !r.triggered.IsZero() {
			in.InputRowsPerSecond = float64(in.NumInputRows) / max(b.watch.began.Sub(r.triggered).Seconds(), 1e-6)
		}
	}
	setRates(&report.Input)
	for i := range report.Sources {
		setRates(&report.Sources[i].Input)
	}
	r.triggered = b.watch.began
	hideInReport(r.query.secrets, &report)
	r.query.record(report, b.watch.laps)
	return report
}

// A stopwatch times the phases of a micro-batch.
type stopwatch struct {
	began, lastLap time.Time
	laps           map[string]time.Duration
}

func startWatch() *stopwatch {
	now := time.Now()
	return &stopwatch{began: now, lastLap: now, laps: map[string]time.Duration{}}
}

// lap records the time since the previous lap as that of a phase, which has Spark's name.
func (w *stopwatch) lap(phase string) {
	now := time.Now()
	w.laps[phase] = now.Sub(w.lastLap)
	w.lastLap = now
}
