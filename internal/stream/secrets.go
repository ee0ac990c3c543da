package stream

import (
	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/base/secret"
	"github.com/arrowstream/arrowstream/progress"
)

// This file hides the values of ${env:NAME} where a query's texts are stored or shown.

// masking returns what the checkpoint needs to keep the values out of its files, and to recognize the query's texts in them again.
func (e *execution) masking() commitlog.Masking {
	settings := e.programs[0].settings
	known := []any{e.describeOperators(), e.describeOutputs(), e.origins, settings.TimeZone.String()}
	for _, p := range e.programs {
		known = append(known, p.clauseNames())
	}
	for _, s := range e.Sources() {
		known = append(known, s.Name, s.Scan.Description.Name)
	}
	return commitlog.Masking{Secrets: settings.Secrets, Known: known}
}

// IsNamed reports whether the query was given this name. Comparing with Name is not enough, since that may have a secret hidden.
func (q *Query) IsNamed(name string) bool { return name != "" && q.Name == q.secrets.Hide(name) }

// hideInReport hides secrets in a report, in place. No other goroutine may have the report yet.
func hideInReport(secrets *secret.Set, report *progress.Report) {
	if secrets.IsEmpty() {
		return
	}
	report.Name = secrets.Hide(report.Name)
	report.Sink.Description = secrets.Hide(report.Sink.Description)
	for i, sink := range report.Sinks {
		report.Sinks[i].Description = secrets.Hide(sink.Description)
	}
	for i := range report.Sources {
		s := &report.Sources[i]
		s.Description = secrets.Hide(s.Description)
		s.StartOffset = secrets.HideJSON(s.StartOffset)
		s.EndOffset = secrets.HideJSON(s.EndOffset)
		s.LatestOffset = secrets.HideJSON(s.LatestOffset)
	}
	for _, metrics := range report.ObservedMetrics {
		for name, value := range metrics {
			if text, isText := value.(string); isText {
				metrics[name] = secrets.Hide(text)
			}
		}
	}
}
