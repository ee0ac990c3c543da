package plan

import (
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sources"
)

// A Scan reads a table, either once or as a stream.
type Scan struct {
	Leaf
	Source      sources.Source
	Description sources.Description
	// Fields holds each column's index in the source's schema, in ascending order.
	Fields    []int
	Streaming bool
	Position  fault.Position
}

func (s *Scan) explain(p printer) string {
	return either(s.Streaming, "Stream ", "Scan ") + s.Description.Name + ": " + p.columns(s.Columns)
}

func (*Scan) checkStream(sinks.Mode) error { return nil }

func (s *Scan) pruneColumns(needed columnSet) Node {
	s.Fields = neededOf(s.Fields, s.Columns, needed)
	s.Columns = neededOf(s.Columns, s.Columns, needed)
	return s
}

// scansStream reports whether n itself is the scan of a stream.
func scansStream(n Node) bool {
	scan, ok := n.(*Scan)
	return ok && scan.Streaming
}
