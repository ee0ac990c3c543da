package dashboard

import (
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/arrowstream/arrowstream/internal/serve/vitals"
)

func metricsHandler(tracker *vitals.Tracker) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{tracker}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	// Queries on copies of one checkpoint have the same ID. Their duplicate series should not fail the whole scrape.
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
}

// A collector builds its metrics at each scrape, so a query's metrics disappear when it ends.
type collector struct{ tracker *vitals.Tracker }

// Describe describes nothing, which is how a collector says that its metrics vary.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	process := series{out: out}
	active := c.tracker.Active()
	busy, backlog := vitals.Load(active)
	process.gauge("active_queries", "Streaming queries that have started and not ended.", float64(len(active)))
	process.gauge("busy_ratio", "Share of the workers' time that went to operators in the last 30 seconds, over all queries.", busy)
	process.gauge("backlog_seconds", "Time that the longest backlog of any query would take to read.", backlog)
	for _, r := range active {
		collectQuery(process.with("id", r.ID).with("name", r.Name), r)
	}
}

// collectQuery sends the metrics of one query.
func collectQuery(query series, r vitals.Reading) {
	totals, restarting := r.Totals, 0.0
	if r.State == vitals.Restarting {
		restarting = 1
	}
	query.gauge("query_restarting", "1 while the query waits to restart after an error.", restarting)
	query.gauge("query_busy_ratio", "Share of the workers' time that went to operators in the last 30 seconds.", r.BusyRatio)
	query.gauge("query_backlog_seconds", "Time that the backlog would take to read.", r.BacklogSeconds)
	query.counter("batches_total", "Micro-batches published.", float64(totals.Batches))
	query.counter("input_rows_total", "Rows read.", float64(totals.InputRows))
	query.counter("output_rows_total", "Rows written.", float64(totals.OutputRows))
	query.counter("late_rows_total", "Rows that came after the watermark.", float64(totals.LateRows))
	query.counter("malformed_records_total", "Records that a source could not read.", float64(totals.MalformedRecords))
	query.gauge("state_rows", "Rows of state.", float64(r.StateRows))
	query.gauge("state_memory_bytes", "State held in memory.", float64(r.StateMemoryBytes))
	query.gauge("state_disk_bytes", "State spilled to disk.", float64(r.StateDiskBytes))
	for phase, took := range totals.Phases {
		query.with("phase", phase).counter("phase_seconds_total",
			"Time in each phase of the micro-batches; triggerExecution is all of them.", took.Seconds())
	}
	for i, op := range totals.Operators {
		operator := query.with("operator", strconv.Itoa(i)).with("kind", op.Name)
		operator.counter("operator_output_rows_total", "Rows that an operator of the plan has output.", float64(op.OutputRows))
		operator.counter("operator_seconds_total", "An operator's own time, over all workers.", op.Time.Seconds())
	}
	for name, counts := range totals.ObservedCounts {
		for metric, count := range counts {
			query.with("observation", name).with("metric", metric).
				counter("observed_total", "Rows that an observed count or an expectation has counted.", float64(count))
		}
	}
	if r.WatermarkLagSeconds != nil {
		query.gauge("watermark_lag_seconds", "How far the watermark is behind the clock.", *r.WatermarkLagSeconds)
	}
	if totals.Last == nil {
		return
	}
	query.gauge("last_batch_timestamp_seconds",
		"When the latest published micro-batch began.", float64(totals.Last.Timestamp.UnixMilli())/1000)
	for _, source := range totals.Last.Sources {
		if b := source.Backlog; b != nil {
			source := query.with("source", source.Description)
			source.gauge("source_backlog_rows", "Rows known to wait; 0 if the source cannot count them.", float64(b.Rows))
			source.gauge("source_backlog_bytes", "Bytes known to wait; 0 if the source cannot count them.", float64(b.Bytes))
		}
	}
}

// A series is a set of labels, with the channel that receives the metrics which have them.
type series struct {
	out            chan<- prometheus.Metric
	labels, values []string
}

func (s series) with(label, value string) series {
	s.labels = append(slices.Clip(s.labels), label)
	s.values = append(slices.Clip(s.values), strings.ToValidUTF8(value, "\uFFFD"))
	return s
}

func (s series) gauge(name, help string, value float64) {
	s.send(prometheus.GaugeValue, name, help, value)
}

func (s series) counter(name, help string, value float64) {
	s.send(prometheus.CounterValue, name, help, value)
}

func (s series) send(kind prometheus.ValueType, name, help string, value float64) {
	s.out <- prometheus.MustNewConstMetric(prometheus.NewDesc("arrowstream_"+name, help, s.labels, nil), kind, value, s.values...)
}
