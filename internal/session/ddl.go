package session

import (
	"context"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/metastore"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/lex"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/internal/stream"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/noop"
)

// A ddl is the work of a statement that changes the warehouse, or a table's definition.
// It is done only when the statement's QuerySpec is started, so checking or explaining a script writes nothing.
type ddl struct {
	// title says what the statement does, for explain.
	title string
	// run does the work. rows is the QuerySpec's frame.
	run func(ctx context.Context, rows Frame) error
	// destination names the table that the frame's rows are written to, if any.
	destination string
	// empties is the folder of the table or database whose rows the statement discards, if any.
	empties string
	// isDeclaration means that the statement only adds a name. It can therefore run before streams that stand above it.
	isDeclaration bool
	// isNeedless means that there is nothing to do, and that no query need be run at all.
	isNeedless bool
}

// query returns the query that does the work. rows is the statement's query, or any frame if it has none.
func (d *ddl) query(rows Frame, at sql.At) []QuerySpec {
	target := stream.Target{Sink: namedSink{name: "catalog"}}
	return []QuerySpec{{Frame: rows, Target: target, Position: at.Pos(), ddl: d, empties: d.empties}}
}

func (s *Session) ddlQuery(at sql.At, d *ddl) []QuerySpec {
	return d.query(s.frame(&sql.OneRow{At: at}), at)
}

// changeCatalog foresees a change that touches no table's data, and returns the query that commits it.
func (s *Session) changeCatalog(at sql.At, d *ddl, folder string, change metastore.Change) ([]QuerySpec, error) {
	if _, err := s.foresee(change); err != nil {
		return nil, fault.At(at.Pos(), err)
	}
	w := s.catalog.warehouse
	d.run = func(ctx context.Context, _ Frame) error { return w.update(ctx, folder, change) }
	return s.ddlQuery(at, d), nil
}

func (q QuerySpec) isDeclaration() bool {
	return q.ddl != nil && (q.ddl.isDeclaration || q.ddl.isNeedless)
}

func (q QuerySpec) isNeedless() bool { return q.ddl != nil && q.ddl.isNeedless }

// asSource returns a frame that does the work when it is read, and has no rows.
func (d *ddl) asSource(rows Frame, at fault.Position) Frame {
	type nothing struct{ Done bool }
	work := command[nothing](func(ctx context.Context) ([]nothing, error) { return nil, fault.At(at, d.run(ctx, rows)) })
	frame := rows
	frame.Query = &sql.Source{At: sql.At(at), Source: work}
	return frame
}

// explainDDL says what the statement does, and gives the plan of any query that fills a table.
func (q QuerySpec) explainDDL(ctx context.Context, printPlan PlanPrinter) (string, error) {
	if _, err := q.Frame.storableColumns(ctx); err != nil || q.ddl.destination == "" {
		return q.ddl.title + "\n", err
	}
	filling := QuerySpec{Frame: q.Frame, Target: stream.Target{Sink: namedSink{name: q.ddl.destination}}, Position: q.Position}
	text, err := filling.Explain(ctx, printPlan)
	return q.ddl.title + "\n" + text, err
}

// storableColumns returns the columns of the query that defines a table or a stored view. It refuses a stream.
func (f Frame) storableColumns(ctx context.Context) ([]types.Field, error) {
	analyzed, err := f.Analyze(ctx)
	if err != nil {
		return nil, err
	}
	if plan.IsStreaming(analyzed) {
		return nil, fault.Invalid(f.Query.Pos(), "", "the query of CREATE TABLE or CREATE VIEW cannot read a stream").
			WithHint("leave STREAM out, or use CREATE STREAMING TABLE or CREATE TEMPORARY VIEW")
	}
	return stream.SchemaOf(analyzed).Fields, nil
}

func checkDistinctColumns(at sql.At, fields []types.Field) error {
	seen := map[string]bool{}
	for _, field := range fields {
		if seen[catalogKey(field.Name)] {
			return fault.Invalid(at.Pos(), "COLUMN_ALREADY_EXISTS", "there are two columns named %q", field.Name).WithHint("rename one with AS")
		}
		seen[catalogKey(field.Name)] = true
	}
	return nil
}

// checkNoSecrets refuses to store a part of a script into which a value from the environment has been substituted.
func (s *Session) checkNoSecrets(at sql.At, source lex.Excerpt) error {
	if s.isImmediate {
		source.Substituted = []string{source.Text} // The values were substituted before the statement was parsed.
	}
	for _, value := range source.Substituted {
		if hidden := s.secrets.Hide(value); hidden != value {
			return fault.Invalid(at.Pos(), "", "this statement would store %s, which comes from the environment and may be a secret", hidden).
				WithHint("if it is none, pass it with --set; otherwise use it in a temporary view, or in a table that has a path")
		}
	}
	return nil
}

// isStoredOption reports whether a Delta table's log takes the value of an option as free text.
func isStoredOption(name string) bool {
	return strings.HasPrefix(strings.ToLower(name), "delta.") || strings.EqualFold(name, "userMetadata")
}

// checkOptionsHoldNoSecrets refuses an option that would put a value from the environment into a table's log.
func (s *Session) checkOptionsHoldNoSecrets(t *table) error {
	for _, option := range t.options {
		if hidden := s.secrets.Hide(option.Value); hidden != option.Value && isStoredOption(option.Name) {
			return fault.Invalid(option.Position, "",
				"%s would store %s, which comes from the environment and may be a secret", option.Name, hidden).
				WithHint("if it is none, pass it with --set")
		}
	}
	return nil
}

// A namedSink discards rows, under another name in plans and reports.
type namedSink struct {
	noop.Sink
	name string
}

func (s namedSink) Describe(ctx context.Context, schema *arrow.Schema) (sinks.Description, error) {
	description, err := s.Sink.Describe(ctx, schema)
	description.Name = s.name
	return description, err
}
