package delta

import (
	"log/slog"
	"maps"

	"github.com/arrowstream/arrowstream/internal/io/deltalog"
	"github.com/arrowstream/arrowstream/sinks"
)

// WithProperties returns a sink that has these Properties too, or an error if one of them is not valid.
func (s Sink) WithProperties(properties map[string]string) (sinks.Sink, error) {
	all, err := deltalog.CanonicalProperties(s.Properties)
	if err != nil {
		return nil, err
	}
	added, err := deltalog.CanonicalProperties(properties)
	if err != nil {
		return nil, err
	}
	maps.Copy(all, added)
	s.Properties = all
	return &s, nil
}

// warnOfProperties warns of each of the sink's properties that an existing table does not have.
func (t *table) warnOfProperties(logger *slog.Logger) {
	if t.snapshot.Version < 0 {
		return
	}
	for _, key := range t.snapshot.Metadata.Differences(t.Properties) {
		logger.Warn("the Delta table exists already, and keeps its own value of a property; change it with ALTER TABLE SET TBLPROPERTIES",
			"table", t.Path, "property", key)
	}
}
