package main

import (
	"fmt"
	"math"
	"strings"

	"github.com/arrowstream/arrowstream/internal/serve/vitals"
)

const barWidth = 24

// statusLine summarizes an active query. The most important parts come first, since a narrow terminal cuts off the rest.
func statusLine(r vitals.Reading, withBar bool) string {
	parts := []string{r.Diagnosis.Verdict}
	switch c := r.Completion; {
	case r.State == vitals.Restarting:
		return oneLine(r.Name, r.Status.Message)
	case c != nil && withBar:
		filled := int(c.Share * barWidth)
		parts[0] = strings.Repeat("█", filled) + strings.Repeat("░", barWidth-filled) + " " + c.String()
	case c != nil:
		parts[0] = c.String()
	}
	if last := r.Totals.Last; last != nil {
		parts = append(parts, vitals.Count(math.Round(r.RowsPerSecond))+" rows/s", fmt.Sprintf("batch %d", last.BatchID))
	}
	if r.Totals.LateRows > 0 {
		parts = append(parts, vitals.Count(float64(r.Totals.LateRows))+" late")
	}
	if r.StateRows > 0 {
		parts = append(parts, "state "+vitals.Bytes(r.StateMemoryBytes+r.StateDiskBytes))
	}
	if r.WatermarkLagSeconds != nil && !r.Totals.Bounded {
		parts = append(parts, "watermark lag "+vitals.Seconds(*r.WatermarkLagSeconds))
	}
	return oneLine(r.Name, append(parts, vitals.Percent(r.BusyRatio)+" busy")...)
}

// oneLine joins the parts after the query's name, with no line breaks or control characters.
func oneLine(name string, parts ...string) string {
	line := strings.Join(parts, " · ")
	if name != "" {
		line = name + ": " + line
	}
	return escapeForLog(strings.Join(strings.Fields(line), " "))
}

// statusFields returns the facts of statusLine as attributes for the JSON log.
func statusFields(r vitals.Reading) []any {
	fields := []any{
		"id", r.ID, "runId", r.RunID, "name", r.Name, "state", r.State, "verdict", r.Diagnosis.Verdict,
		"batches", r.Totals.Batches, "inputRows", r.Totals.InputRows, "outputRows", r.Totals.OutputRows, "lateRows", r.Totals.LateRows,
		"rowsPerSecond", r.RowsPerSecond, "busyRatio", r.BusyRatio, "backlogSeconds", r.BacklogSeconds, "stateRows", r.StateRows,
	}
	if r.WatermarkLagSeconds != nil {
		fields = append(fields, "watermarkLagSeconds", *r.WatermarkLagSeconds)
	}
	return fields
}
