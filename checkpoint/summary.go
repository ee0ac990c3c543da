package checkpoint

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
)

// A summary is what a Report prints. Users of the command rely on its JSON, which must stay compatible.
type summary struct {
	QueryID      string                     `json:"id"`
	Incarnation  int64                      `json:"incarnation"`
	Runs         []commitlog.Run            `json:"runs,omitempty"`
	LastBatch    *int64                     `json:"lastBatch"`
	Timestamp    time.Time                  `json:"timestamp,omitzero"`
	PendingBatch *int64                     `json:"pendingBatch,omitempty"`
	Sources      map[string]json.RawMessage `json:"sources,omitempty"`
	Operators    []commitlog.Operator       `json:"operators,omitempty"`
	Outputs      []outputSummary            `json:"outputs,omitempty"`
	Restorable   []commitlog.Span           `json:"restorable,omitempty"`
	Bytes        map[string]int64           `json:"bytes,omitempty"`
	Damage       []string                   `json:"damage,omitempty"`
}

type outputSummary struct {
	Sink       string `json:"sink"`
	LateRows   string `json:"lateRows,omitempty"`
	FailedRows string `json:"failedRows,omitempty"`
	Watermark  string `json:"watermark,omitempty"`
	Drained    bool   `json:"drained,omitempty"`
}

func summarizeOutput(o commitlog.Output) outputSummary {
	s := outputSummary{Sink: o.Sink, LateRows: o.Late.Sink, FailedRows: o.Failed.Sink, Drained: o.NextWatermark >= commitlog.Drained}
	if o.NextWatermark > 0 && !s.Drained {
		s.Watermark = time.UnixMicro(o.NextWatermark).UTC().Format(time.RFC3339Nano) // time.Time's MarshalJSON refuses years after 9999
	}
	return s
}

func summarize(r *commitlog.Report) summary {
	s := summary{
		QueryID:     r.QueryID,
		Incarnation: r.Incarnation,
		Runs:        r.Runs,
		Restorable:  r.Restorable,
		Bytes:       r.Bytes,
		Sources:     map[string]json.RawMessage{},
	}
	if r.Pending != nil {
		s.PendingBatch = &r.Pending.Batch
	}
	if last := r.Last; last != nil {
		s.LastBatch, s.Timestamp, s.Operators = &last.Batch, time.UnixMicro(last.Clock).UTC(), last.Operators
		for _, output := range last.Outputs {
			s.Outputs = append(s.Outputs, summarizeOutput(output))
		}
		for name, offset := range last.Sources {
			s.Sources[name] = offset.Position
		}
	}
	for _, damage := range r.Damage {
		s.Damage = append(s.Damage, damage.Error())
	}
	return s
}

func (s summary) String() string {
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	line := func(label, format string, args ...any) {
		fmt.Fprintf(table, "%s\t%s\n", label, fmt.Sprintf(format, args...))
	}
	line("query", "%s", s.QueryID)
	if s.Incarnation > 0 {
		line("incarnation", "%d", s.Incarnation)
	}
	for _, run := range s.Runs {
		line("run", "epoch %d, from batch %d", run.Epoch, run.FirstBatch)
	}
	switch {
	case s.LastBatch != nil:
		line("last batch", "%d, at %s", *s.LastBatch, s.Timestamp.Format(time.RFC3339))
	case s.Damage != nil:
		line("last batch", "unknown")
	default:
		line("last batch", "none")
	}
	if s.PendingBatch != nil {
		line("begun", "batch %d", *s.PendingBatch)
	}
	for _, output := range s.Outputs {
		line("sink", "%s", output.Sink)
		if output.LateRows != "" {
			line("late rows", "%s", output.LateRows)
		}
		if output.FailedRows != "" {
			line("failed rows", "%s", output.FailedRows)
		}
		if output.Drained {
			line("watermark", "past all time: the query was drained")
		} else if output.Watermark != "" {
			line("watermark", "%s", output.Watermark)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Sources)) {
		if position := s.Sources[name]; position != nil {
			line("source", "%s at %s", name, position)
		} else {
			line("source", "%s at its start", name)
		}
	}
	for _, op := range s.Operators {
		line("operator", "%s: %s", op.Name, op)
	}
	line("restorable", "%s", spansOf(s.Restorable))
	for _, kind := range slices.Sorted(maps.Keys(s.Bytes)) {
		line("size", "%d bytes of %s files", s.Bytes[kind], kind)
	}
	for _, damage := range s.Damage {
		line("damage", "%s", damage)
	}
	_ = table.Flush() // a Builder cannot fail
	return out.String()
}
