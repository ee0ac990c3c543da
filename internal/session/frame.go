package session

import (
	"context"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/shared"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/internal/stream"
)

// A Frame is a query tree, with the catalog and settings that its session had when it was made.
// It is a value: to build on one, copy it and replace Query with a node whose input is the old Query.
type Frame struct {
	Query sql.Query
	// Err is the first mistake that was made in building Query. It is reported when the frame is used.
	Err error

	session  *Session
	settings stream.Settings
	// catalog resolves the tables named by subqueries in expressions that are added to Query later.
	catalog Catalog
	// inspect is set for DESCRIBE and EXPLAIN.
	inspect inspector
	// describe, if set, gives the columns of the datasets that it reads.
	describe describer
	// pipeline is set for a flow that is being planned, and has the datasets of its pipeline.
	pipeline []*dataset
}

// Frame returns a query under the session's current catalog and settings.
func (s *Session) Frame(query sql.Query) Frame {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reopenWarehouse()
	return s.frame(query)
}

func (s *Session) frame(query sql.Query) Frame {
	return Frame{Query: s.catalog.Bind(query), Err: s.config.Err, session: s, settings: s.settings, catalog: s.catalog}
}

// Check returns the frame's Err. For the zero Frame, it returns an error at the given position.
func (f Frame) Check(at fault.Position) error {
	if f.Err == nil && f.session == nil {
		return fault.Invalid(at, "", "a DataFrame was never given a value").WithHint("make it with a Session")
	}
	return f.Err
}

// IsInspection reports whether the frame is DESCRIBE or EXPLAIN of Query. No query can be built on such a frame.
func (f Frame) IsInspection() bool { return f.inspect != nil }

// CreateTempView adds the frame to its session's catalog, in place of any view of that name.
func (f Frame) CreateTempView(name sql.Ident) (err error) {
	if err := f.Check(name.Pos()); err != nil {
		return err
	}
	s := f.session
	s.mu.Lock()
	defer s.mu.Unlock()
	s.catalog, err = s.catalog.CreateView(name, f.catalog.Bind(f.Query), true)
	return err
}

// Analyze resolves the frame into a logical plan. It may read sources to learn their columns.
func (f Frame) Analyze(ctx context.Context) (plan.Node, error) {
	return f.analyze(f.connectorContext(ctx))
}

// analyze takes a context that has the connectors' environment.
func (f Frame) analyze(ctx context.Context) (analyzed plan.Node, err error) {
	defer f.session.redact(&err, nil, nil)
	defer fault.Recover(&err)
	if err := f.Check(fault.Position{}); err != nil {
		return nil, err
	}
	settings := f.settings.Settings
	settings.Database = f.catalog.database
	analyzed, err = plan.Analyze(ctx, f.Query, describingCatalog{f.catalog, f.describe, f.pipeline}, settings)
	if err != nil || f.inspect == nil {
		return analyzed, err
	}
	return f.inspect(analyzed)
}

// environment lets connectors, which are plain configuration, reach the session's stores and shared clients.
func (f Frame) environment() shared.Environment {
	if f.session == nil {
		return shared.Environment{}
	}
	return shared.Environment{Values: f.session.shared, TimeParserPolicy: f.settings.TimeParser.String()}
}

func (f Frame) connectorContext(ctx context.Context) context.Context {
	return shared.With(ctx, f.environment())
}
