package checkpoint

import (
	"bytes"
	"encoding/json"
	"strings"
	"time"

	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
)

// A Report says what a checkpoint holds.
type Report struct {
	// QueryID is the same for all runs on the checkpoint.
	QueryID string
	// LastBatch is the latest committed batch. It is -1 if there is none, or if its commit is damaged.
	LastBatch int64
	// Timestamp is when that batch was planned, and Positions holds where it ends in each source, by name.
	Timestamp time.Time
	Positions map[string]json.RawMessage
	// Restorable are the batches to which the checkpoint can be rolled back.
	Restorable Spans
	// Damage has an error for each damaged file, and Remedy says what to do if there is any.
	Damage []error
	Remedy string

	summary summary
}

func newReport(found *commitlog.Report, err error) (*Report, error) {
	if err != nil {
		return nil, err
	}
	s := summarize(found)
	r := &Report{
		QueryID: s.QueryID, LastBatch: -1, Timestamp: s.Timestamp, Positions: s.Sources,
		Restorable: spansOf(s.Restorable), Damage: found.Damage, Remedy: found.Remedy, summary: s,
	}
	if s.LastBatch != nil {
		r.LastBatch = *s.LastBatch
	}
	return r, nil
}

// String returns the lines that `arrowstream checkpoint inspect` prints, which also describe runs, outputs and state.
func (r *Report) String() string { return r.summary.String() }

// MarshalJSON returns what `arrowstream checkpoint inspect --json` prints.
func (r *Report) MarshalJSON() ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false) // the caller's encoder decides
	err := encoder.Encode(r.summary)
	return out.Bytes(), err
}

// A Span is the batches from First to Last.
type Span struct{ First, Last int64 }

// String gives a span such as "3 to 7", or "3".
func (s Span) String() string { return commitlog.Span(s).String() }

// Spans are in ascending order, with a gap between each two.
type Spans []Span

func spansOf(stored []commitlog.Span) (all Spans) {
	for _, span := range stored {
		all = append(all, Span(span))
	}
	return all
}

// String lists the spans with commas, or gives "none".
func (all Spans) String() string {
	if len(all) == 0 {
		return "none"
	}
	texts := make([]string, len(all))
	for i, span := range all {
		texts[i] = span.String()
	}
	return strings.Join(texts, ", ")
}
