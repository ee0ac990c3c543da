package stream

import (
	"slices"

	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/base/secret"
	"github.com/arrowstream/arrowstream/progress"
)

// This file hides the values of ${env:NAME} where a query's texts are stored or shown.

// masking returns what keeps the values out of the checkpoint, and finds the query's texts there again.
func (a *assembly) masking() commitlog.Masking {
	settings := a.programs[0].settings
	known := []any{a.descriptions(), a.describeOutputs(), a.origins, settings.TimeZone.String()}
	scans := a.scans
	for _, p := range a.programs {
		scans, known = slices.Concat(scans, p.changing), append(known, p.clauseNames())
	}
	for _, s := range scans {
		known = append(known, s.name, s.node.Description.Name)
	}
	return commitlog.Masking{Secrets: settings.Secrets, Known: known}
}

// IsNamed reports whether the query was given a name. Its own Name may have a value hidden.
func (q *Query) IsNamed(name string) bool { return name != "" && q.Name == q.secrets.Hide(name) }

// hideInReport changes the slices and maps of a report that nobody else has yet.
func hideInReport(secrets *secret.Set, report *progress.Report) {
	if secrets.IsEmpty() {
		return
	}
	report.Name, report.Sink.Description = secrets.Hide(report.Name), secrets.Hide(report.Sink.Description)
	for i, sink := range report.Sinks {
		report.Sinks[i].Description = secrets.Hide(sink.Description)
	}
	for i := range report.Sources {
		s := &report.Sources[i]
		s.Description, s.LatestOffset = secrets.Hide(s.Description), secrets.HideJSON(s.LatestOffset)
		s.StartOffset, s.EndOffset = secrets.HideJSON(s.StartOffset), secrets.HideJSON(s.EndOffset)
	}
	for _, metrics := range report.ObservedMetrics {
		for name, value := range metrics {
			if text, isText := value.(string); isText {
				metrics[name] = secrets.Hide(text)
			}
		}
	}
}
