package stream

import (
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/secret"
	"github.com/arrowstream/arrowstream/progress"
)

// recentReports is how many progress reports a query keeps, as in Spark.
const recentReports = 100

// defaultIdleEvery is Spark's noDataProgressEventInterval.
const defaultIdleEvery = 10 * time.Second

// A Watcher follows the life of a streaming query. Its methods are called one at a
// time, in the order of the events. They must return at once, and not call the query.
type Watcher interface {
	// Admit is called before the checkpoint is touched, and may refuse the query.
	Admit() error
	Started(*Query)
	Progressed(progress.Report)
	Idled()
	// Ended is called before Await returns.
	Ended(error)
}

// A monitor is what others can see of a query while it runs.
type monitor struct {
	// secrets are hidden in all of it.
	secrets *secret.Set

	mu      sync.Mutex
	watcher Watcher // nil unless a stream is running
	status  progress.Status
	totals  progress.Totals
	recent  []progress.Report
	profile profile
	// read gives the fraction of the current micro-batch that has been read, if there is one.
	read func() float64
	// idle fires at each idle interval, and worked says that a micro-batch has begun since it last did.
	idle   *time.Timer
	worked bool
	// err is what made the query fail, once it has ended.
	ended bool
	err   error
}

// IsActive reports whether the query has yet to end.
func (m *monitor) IsActive() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return !m.ended
}

// Err returns what made the query fail, if anything has.
func (m *monitor) Err() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.err
}

// Status says what the query is doing.
func (m *monitor) Status() progress.Status {
	m.mu.Lock()
	defer m.mu.Unlock()
	status := m.status
	if m.read != nil {
		status.BatchRead = m.read()
	}
	return status
}

// Totals add up the run so far.
func (m *monitor) Totals() progress.Totals {
	m.mu.Lock()
	defer m.mu.Unlock()
	totals := m.totals
	totals.Phases, totals.Operators = maps.Clone(totals.Phases), m.profile.read()
	totals.ObservedCounts = map[string]map[string]int64{}
	for name, counts := range m.totals.ObservedCounts {
		totals.ObservedCounts[name] = maps.Clone(counts)
	}
	if len(m.recent) > 0 {
		totals.Last = new(m.recent[len(m.recent)-1])
	}
	return totals
}

// Recent returns the latest reports, oldest first.
func (m *monitor) Recent() []progress.Report {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.recent)
}

// begin tells a watcher that q has started, and then of each interval in which it has had nothing to do.
func (q *Query) begin(watcher Watcher, idleEvery time.Duration) {
	m := &q.monitor
	m.mu.Lock()
	defer m.mu.Unlock()
	m.watcher, m.status = watcher, progress.Status{Message: "Initializing sources"}
	watcher.Started(q)
	m.idle = time.AfterFunc(idleEvery, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.watcher == nil {
			return
		}
		if !m.worked && m.read == nil && !m.status.IsDataAvailable && !m.status.IsRestarting {
			m.watcher.Idled()
		}
		m.worked = false
		m.idle.Reset(idleEvery)
	})
}

func (m *monitor) setProfile(p profile, workers int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for i, op := range p.operators {
		p.operators[i].Detail = m.secrets.Hide(op.Detail)
	}
	m.profile, m.totals.Workers = p, workers
}

func (m *monitor) setRestored(report progress.Report) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.totals.Restored = &report
}

// The following methods set the status, in Spark's words where it has any.

func (m *monitor) setGettingOffsets() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.status.IsRestarting { // Nothing shows yet that the error is over.
		m.status.IsTriggerActive = true
		return
	}
	m.status = progress.Status{Message: "Getting offsets from the sources", IsDataAvailable: m.status.IsDataAvailable, IsTriggerActive: true}
	m.read = nil
}

// setSlowSource adds to the status of setGettingOffsets. It does nothing if the source has answered meanwhile.
func (m *monitor) setSlowSource(source string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.status.IsTriggerActive && m.read == nil {
		m.status.SlowSource = m.secrets.Hide(source)
	}
}

func (m *monitor) setProcessing(hasRows bool, read func() float64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.status = progress.Status{Message: "Processing new data", IsDataAvailable: hasRows, IsTriggerActive: true}
	m.read = read
	m.worked = true
	m.totals.LastChecked = progress.Time{Time: time.Now()}
	if !hasRows {
		m.status.Message = "No new data but cleaning up state"
	}
}

// setWaiting takes whether the last trigger ran a micro-batch.
func (m *monitor) setWaiting(ran bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.status = progress.Status{Message: "Waiting for next trigger", IsDataAvailable: ran && m.status.IsDataAvailable}
	m.read = nil
	if !ran {
		m.status.Message = "Waiting for data to arrive"
		m.totals.LastChecked = progress.Time{Time: time.Now()}
	}
}

func (m *monitor) setRestarting(cause error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.status = progress.Status{Message: "Restarting after: " + m.secrets.Hide(cause.Error()), IsRestarting: true}
	m.read = nil
}

func (m *monitor) end(err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.status = progress.Status{Message: "Stopped"}
	m.read = nil
	err = m.secrets.HideError(err)
	m.ended, m.err = true, err
	if err != nil {
		m.status.Message = "Terminated with exception: " + err.Error()
	}
	if m.watcher != nil {
		m.idle.Stop()
		m.watcher.Ended(err)
		m.watcher = nil
	}
}

// record takes the report of a micro-batch that has been published, and its phases before they were rounded.
func (m *monitor) record(report progress.Report, phases map[string]time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.recent = append(m.recent[max(0, len(m.recent)+1-recentReports):], report)
	m.addUp(report, phases)
	if m.watcher != nil {
		m.watcher.Progressed(report)
	}
}

func (m *monitor) addUp(report progress.Report, phases map[string]time.Duration) {
	t := &m.totals
	t.Batches++
	t.InputRows += report.NumInputRows
	if report.Sinks == nil {
		t.OutputRows += report.Sink.NumOutputRows
	}
	for _, sink := range report.Sinks {
		t.OutputRows += sink.NumOutputRows
	}
	for _, source := range report.Sources {
		malformed, _ := strconv.ParseInt(source.Metrics["numMalformedRecords"], 10, 64) // It is absent if there were none.
		t.MalformedRecords += malformed
	}
	for _, op := range report.StateOperators {
		t.LateRows += op.NumRowsDroppedByWatermark
	}
	if t.Phases == nil {
		t.Phases, t.ObservedCounts = map[string]time.Duration{}, map[string]map[string]int64{}
	}
	for name, metrics := range m.profile.counts {
		for _, metric := range metrics {
			if t.ObservedCounts[name] == nil {
				t.ObservedCounts[name] = map[string]int64{}
			}
			count, _ := report.ObservedMetrics[name][metric].(int64)
			t.ObservedCounts[name][metric] += count
		}
	}
	for phase, took := range phases {
		t.Phases[phase] += took
	}
}
