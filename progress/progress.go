// Package progress defines what a streaming query reports: a Report after each micro-batch, and its Status and Totals at any time.
// A Report marshals to the JSON of Spark's StreamingQueryProgress, so tools that read Spark's can read it.
package progress

import (
	"encoding/json"
	"time"
)

// A Report describes one micro-batch.
type Report struct {
	// ID is the same for all runs on one checkpoint, and RunID is different for each run.
	ID    string `json:"id"`
	RunID string `json:"runId"`
	Name  string `json:"name"`
	// Timestamp is when the trigger fired.
	Timestamp Time  `json:"timestamp"`
	BatchID   int64 `json:"batchId"`
	// BatchDuration is in milliseconds.
	BatchDuration int64 `json:"batchDuration"`
	Input
	// NumMalformedValues counts the times that from_json, from_csv or from_avro gave NULLs for input that it could not parse.
	NumMalformedValues int64 `json:"numMalformedValues,omitempty"`
	// DurationMs holds the milliseconds of each phase: latestOffset, walCommit, getBatch,
	// queryPlanning, addBatch and commitOffsets, and their total as triggerExecution.
	DurationMs     map[string]int64 `json:"durationMs"`
	EventTime      EventTime        `json:"eventTime"`
	StateOperators []StateOperator  `json:"stateOperators"`
	Sources        []Source         `json:"sources"`
	// Sink is the first output. If there are several, Sinks lists them all, including the tables of late rows.
	Sink  Sink   `json:"sink"`
	Sinks []Sink `json:"sinks,omitempty"`
	// ObservedMetrics holds what each Observe of the query has measured, by its name.
	ObservedMetrics map[string]Metrics `json:"observedMetrics,omitempty"`
}

// Metrics are the values of one observation, by name. An integer is an int64 and a finite float a float64.
// Any other value is what encoding/json reads from to_json, with json.Number for numbers: NULL is nil, and a timestamp a string.
type Metrics map[string]any

// Input counts the rows read.
type Input struct {
	NumInputRows int64 `json:"numInputRows"`
	// InputRowsPerSecond is measured over the time since the previous trigger, and
	// ProcessedRowsPerSecond over the time that the batch took.
	InputRowsPerSecond     float64 `json:"inputRowsPerSecond"`
	ProcessedRowsPerSecond float64 `json:"processedRowsPerSecond"`
}

// EventTime holds the batch's event times, and the watermark that it ran under. A time that is not known is zero.
type EventTime struct {
	Avg       Time `json:"avg,omitzero"`
	Max       Time `json:"max,omitzero"`
	Min       Time `json:"min,omitzero"`
	Watermark Time `json:"watermark,omitzero"`
}

// A StateOperator describes one stateful operator.
type StateOperator struct {
	OperatorName string `json:"operatorName"`
	// NumRowsTotal is counted after eviction.
	NumRowsTotal    int64 `json:"numRowsTotal"`
	NumRowsUpdated  int64 `json:"numRowsUpdated"`
	NumRowsRemoved  int64 `json:"numRowsRemoved"`
	CommitTimeMs    int64 `json:"commitTimeMs"`
	MemoryUsedBytes int64 `json:"memoryUsedBytes"`
	// NumRowsDroppedByWatermark counts late input rows.
	NumRowsDroppedByWatermark int64 `json:"numRowsDroppedByWatermark"`
	// NumShufflePartitions is the number of workers that share the state.
	NumShufflePartitions int              `json:"numShufflePartitions"`
	CustomMetrics        map[string]int64 `json:"customMetrics"`
}

// A Source describes what one stream contributed to a micro-batch.
type Source struct {
	Description string          `json:"description"`
	StartOffset json.RawMessage `json:"startOffset"`
	EndOffset   json.RawMessage `json:"endOffset"`
	// LatestOffset is the newest offset that is known to exist, if the source reports it.
	LatestOffset json.RawMessage `json:"latestOffset,omitempty"`
	// Backlog is nil if the source cannot tell. Spark has no such field.
	Backlog *Backlog `json:"backlog,omitempty"`
	Input
	// Metrics holds the source's own metrics, and numMalformedRecords if there were any.
	Metrics map[string]string `json:"metrics,omitempty"`
}

// A Backlog is the data that a source knows is still unread after a micro-batch.
type Backlog struct {
	// Waiting is true if there is any.
	Waiting bool `json:"waiting"`
	// Rows and Bytes say how much. Each may be an estimate, and is zero if it is not known.
	Rows  int64 `json:"rows,omitempty"`
	Bytes int64 `json:"bytes,omitempty"`
}

// A Sink describes the output.
type Sink struct {
	Description   string `json:"description"`
	NumOutputRows int64  `json:"numOutputRows"`
}

// A Time marshals as in Spark's reports: in UTC, to the millisecond.
type Time struct{ time.Time }

// MarshalJSON implements json.Marshaler.
func (t Time) MarshalJSON() ([]byte, error) {
	return t.UTC().AppendFormat(nil, `"2006-01-02T15:04:05.000Z"`), nil
}
