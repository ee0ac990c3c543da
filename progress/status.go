package progress

import "time"

// A Status says what a query is doing now. It marshals to the JSON of Spark's StreamingQueryStatus.
type Status struct {
	Message string `json:"message"`
	// IsDataAvailable says that the last poll of the sources found rows.
	IsDataAvailable bool `json:"isDataAvailable"`
	// IsTriggerActive says that the query is looking for rows or running a micro-batch, and not waiting.
	IsTriggerActive bool `json:"isTriggerActive"`
	// IsRestarting says that an error has stopped the query, which will try again. It lasts until
	// the sources answer again. Spark has no such field.
	IsRestarting bool `json:"isRestarting,omitempty"`
	// SlowSource names a source that was asked for rows some seconds ago and has yet to answer, or that is being
	// asked again after a transient error. Spark has no such field.
	SlowSource string `json:"slowSource,omitempty"`
	// BatchRead is the fraction, from 0 to 1, of the current micro-batch that has been read,
	// counted in files, row groups or partitions. Spark has no such field.
	BatchRead float64 `json:"batchRead,omitempty"`
}

// Totals are the sums over a run so far. Times marshal as nanoseconds.
type Totals struct {
	// These five count only the micro-batches that were published.
	Batches          int64 `json:"batches"`
	InputRows        int64 `json:"inputRows"`
	OutputRows       int64 `json:"outputRows"`
	LateRows         int64 `json:"lateRows"`
	MalformedRecords int64 `json:"malformedRecords"`
	// ObservedCounts add up the observed metrics that are a count or a count_if, by observation and metric.
	ObservedCounts map[string]map[string]int64 `json:"observedCounts"`
	// Phases has the keys of a Report's DurationMs, and is not rounded.
	Phases map[string]time.Duration `json:"phases"`
	// Last is the report of the latest micro-batch counted, or nil.
	Last *Report `json:"lastProgress"`
	// Restored has the batch id, the watermark and the state that the run found in its checkpoint. It is nil if there was no batch.
	Restored *Report `json:"restored,omitempty"`
	// LastChecked is when all the sources last reported their latest offsets. It is zero until they have.
	LastChecked Time `json:"lastChecked,omitzero"`

	// Operators are those of the plan, each after its inputs. Any that only select columns are left out.
	// Their counts include the current micro-batch, and start again if the query restarts.
	Operators []Operator `json:"operators"`
	// Workers is how many goroutines share the operators' work.
	Workers int `json:"workers"`
	// Bounded says that the query ends by itself, at the data that existed when it started.
	Bounded bool `json:"bounded"`
}

// An Operator is one node of a plan, or the writer of a sink.
type Operator struct {
	// Name is its kind, such as Stream, Filter, Aggregate or Write, and Detail the rest of what EXPLAIN says of it.
	Name   string `json:"name"`
	Detail string `json:"detail"`
	// Inputs are the indexes of the operators whose rows it takes.
	Inputs     []int `json:"inputs"`
	OutputRows int64 `json:"outputRows"`
	// Time is summed over all workers. It excludes downstream operators, and time spent waiting in a queue.
	Time time.Duration `json:"time"`
}
