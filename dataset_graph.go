package arrowstream

import (
	"context"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/functions"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/internal/stream"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sources"
)

// A graph is a pipeline's datasets as one run finds them. Analyzing a flow
// asks for the columns of what it reads, which is how the order is found.
type graph struct {
	pipeline Pipeline
	// nodes come after all that they read.
	nodes []*node
	// path holds those being analyzed, each of which reads the next.
	path []*node
}

type node struct {
	*dataset
	// checkpoint is the folder of its flows' checkpoints.
	checkpoint string
	columns    []types.Field
	// inputs are the datasets that it reads, streams those that it reads as streams, and tables those that it reads whole.
	inputs, streams, tables []*node
	// writers are the flows, fitted to the columns and held to the expectations.
	writers []Writer
	// stateful counts those that keep state.
	stateful int
	// refreshed means that the table starts anew.
	refreshed bool
	// takesOver means that a view may replace rows that it has not written.
	takesOver bool
}

// survey analyzes every dataset and chooses those to refresh. It writes nothing.
func (p Pipeline) survey(ctx context.Context) (*graph, error) {
	g := &graph{pipeline: p}
	for _, d := range p.datasets {
		if _, err := g.visit(g.planning(ctx), d); err != nil {
			return nil, err
		}
	}
	return g, g.checkRefreshes(ctx)
}

// planning returns a context in which datasets have the columns that their definitions give them.
func (g *graph) planning(ctx context.Context) context.Context { return describer(g.describe).in(ctx) }

func (g *graph) describe(ctx context.Context, d *dataset) (sources.Description, error) {
	if !slices.Contains(g.pipeline.datasets, d) {
		return d.table.Describe(ctx)
	}
	n, err := g.visit(ctx, d)
	if err != nil {
		return sources.Description{}, err
	}
	if len(g.path) > 0 {
		if reader := g.path[len(g.path)-1]; !slices.Contains(reader.inputs, n) {
			reader.inputs = append(reader.inputs, n)
		}
	}
	description := sources.Description{Name: objstore.Title("delta", d.location), Schema: types.Struct(n.columns...).Schema(), Changes: true}
	description.Folder, description.Patterns = d.location, []string{"_delta_log"}
	return description, nil
}

func (g *graph) visit(ctx context.Context, d *dataset) (*node, error) {
	isIt := func(n *node) bool { return n.dataset == d }
	if at := slices.IndexFunc(g.nodes, isIt); at >= 0 {
		return g.nodes[at], nil
	}
	if at := slices.IndexFunc(g.path, isIt); at >= 0 {
		var names []string
		for _, n := range g.path[at:] {
			names = append(names, n.name())
		}
		return nil, fault.Invalid(Position{}, "", "%q depends on itself: %s reads %[1]s", d.name(), strings.Join(names, " reads ")).
			WithHint("have one of them read another table")
	}
	n := &node{dataset: d, checkpoint: within(d.location, "_checkpoint")}
	if root := g.pipeline.checkpoint; root != "" {
		n.checkpoint = within(root, "tables/"+catalogKey(d.name()))
	}
	g.path = append(g.path, n)
	err := n.chooseRefresh(ctx, g.pipeline)
	if err == nil {
		err = n.analyze(ctx)
	}
	if err == nil && !n.refreshed && n.isDownstreamOfRefresh() {
		n.refreshed = true
		err = n.analyze(ctx)
	}
	g.path, g.nodes = g.path[:len(g.path)-1], append(g.nodes, n)
	return n, err
}

// planned returns a flow as it is to be planned. A refresh forgets the columns that its sources have noted in its checkpoint.
func (n *node) planned(flow Writer) Writer {
	if n.refreshed && n.Streaming {
		flow.checkpoint, flow.target.Sink = "", n.replacement.target().Sink
	}
	return flow
}

func (n *node) analyze(ctx context.Context) error {
	n.columns, n.writers, n.streams, n.tables, n.stateful = slices.Clone(n.Columns), nil, nil, nil, 0
	var stateless []int
	for _, w := range n.flows {
		if n.Streaming {
			w = w.Checkpoint(within(n.checkpoint, catalogKey(w.name)))
		} else {
			w.target, w.mode = n.replacement.target(), sinks.Complete
			w.target.Sink = w.target.Sink.(sinks.Materializer).ForView(n.name(), n.takesOver)
		}
		analyzed, err := w.frame.analyze(n.planned(w).prepare(ctx))
		if err != nil {
			return err
		}
		if err := n.checkKind(w, analyzed); err != nil {
			return err
		}
		if n.Streaming && plan.KeepsState(analyzed, w.mode) {
			n.stateful++
		} else {
			stateless = append(stateless, len(n.writers))
		}
		if err := n.admit(w, stream.SchemaOf(analyzed)); err != nil {
			return err
		}
		w.frame.query = expecting(&sql.Derived{At: n.At, Input: w.frame.query, Build: n.byName}, n.dataset)
		n.writers = append(n.writers, w)
	}
	for _, i := range stateless {
		if n.stateful > 0 { // the table for late rows is then for the other flows
			n.writers[i].late = stream.Target{}
		}
	}
	return nil
}

// checkKind notes which inputs are streams. It refuses a stream where a table belongs, and the reverse.
func (n *node) checkKind(flow Writer, analyzed plan.Node) error {
	for _, input := range n.inputs {
		at, found := plan.StreamOf(analyzed, input.dataset)
		if found {
			n.streams = append(n.streams, input)
		}
		if plan.ReadsTable(analyzed, input.dataset) {
			n.tables = append(n.tables, input)
		}
		if found && !input.Streaming {
			return fault.Invalid(at, "", "the materialized view %q cannot be read as a stream, since each refresh replaces its rows", input.name()).
				WithHint("read it without STREAM, or make it a streaming table")
		}
	}
	switch streams := plan.IsStreaming(analyzed); {
	case n.Streaming && !streams:
		return fault.Invalid(flow.at, "INVALID_FLOW_QUERY_TYPE.BATCH_RELATION_FOR_STREAMING_TABLE", "this query for the streaming table %q reads no stream", n.name()).
			WithHint("read a table with STREAM(name), or use CREATE MATERIALIZED VIEW")
	case !n.Streaming && streams:
		return fault.Invalid(flow.at, "INVALID_FLOW_QUERY_TYPE.STREAMING_RELATION_FOR_MATERIALIZED_VIEW", "the materialized view %q reads a stream", n.name()).
			WithHint("leave STREAM out, or use CREATE STREAMING TABLE")
	}
	return nil
}

// admit adds a flow's columns to the table's, unless those are declared.
func (n *node) admit(flow Writer, given *types.Type) error {
	for i, field := range given.Fields {
		known := types.Struct(n.columns...)
		switch at := known.Index(field.Name); {
		case given.Index(field.Name) != i:
			return fault.Invalid(flow.at, "COLUMN_ALREADY_EXISTS", "this query has two columns named %q", field.Name).WithHint("rename one with AS")
		case at < 0 && n.Columns != nil:
			return n.undeclared(flow.at, field.Name)
		case at < 0:
			n.columns = append(n.columns, field)
		case n.Columns != nil:
			binder := functions.Binder{Settings: flow.frame.settings.Settings, Position: flow.at}
			if _, err := binder.Store(&expr.Column{T: field.Type}, n.columns[at].Type); err != nil {
				return fault.Invalid(flow.at, "INCOMPATIBLE_DATA_FOR_TABLE.CANNOT_SAFELY_CAST", "the column %q of %q is %s, and cannot store this query's, which is %s", field.Name, n.name(), n.columns[at].Type, field.Type).
					WithHint("add a CAST, or declare another type")
			}
		case field.Type.Kind == types.KindNull:
		case n.columns[at].Type.Kind == types.KindNull:
			n.columns[at].Type = field.Type
		case !n.columns[at].Type.Equal(field.Type):
			return fault.Invalid(flow.at, "UNABLE_TO_INFER_PIPELINE_TABLE_SCHEMA", "the column %q of %q is %s in this flow, and %s in an earlier one", field.Name, n.name(), field.Type, n.columns[at].Type).
				WithHint("CAST one to the other's type, or declare the table's columns")
		}
	}
	return nil
}

func (n *node) undeclared(at Position, column string) error {
	return fault.Invalid(at, "USER_SPECIFIED_AND_INFERRED_SCHEMA_NOT_COMPATIBLE", "this query has a column %q, which %q does not declare", column, n.name()).
		WithHint("columns are matched by name, so declare it or leave it out; %s", fault.Suggest(column, types.Struct(n.Columns...).Names()))
}

// byName gives a flow NULL for each of the table's columns that it lacks, and the declared types, in which expectations
// are to see its values. Unless those are declared it keeps all of its own columns, which a source may add to as it runs.
func (n *node) byName(query sql.Query, given []types.Field) (sql.Query, error) {
	for _, field := range given {
		if n.Columns != nil && types.Struct(n.Columns...).Index(field.Name) < 0 {
			return nil, n.undeclared(n.Table.Pos(), field.Name)
		}
	}
	var items []sql.Expr
	if n.Columns == nil {
		items = append(items, &sql.Star{At: n.At})
	}
	for _, column := range n.columns {
		if types.Struct(given...).Index(column.Name) < 0 {
			items = append(items, nullColumn(n.At, column))
		} else if n.Columns != nil {
			items = append(items, &sql.Name{At: n.At, Parts: []string{column.Name}})
		}
	}
	query = (&sql.Project{At: n.At, Input: query, Items: items})
	if n.Columns != nil {
		query = &sql.Stored{At: n.At, Input: query, Columns: n.Columns}
	}
	return query, nil
}

func nullColumn(at sql.At, column types.Field) sql.Expr {
	return &sql.As{At: at, Expr: &sql.Literal{At: at, Value: expr.Null(column.Type)}, Names: []string{column.Name}}
}

// explain returns the plans of all flows, and so finds any that could not start.
func (g *graph) explain(ctx context.Context) (string, error) {
	var text strings.Builder
	for _, n := range g.nodes {
		for _, w := range n.writers {
			plan, err := n.planned(w).Trigger(g.pipeline.trigger).Explain(g.planning(ctx))
			if err != nil {
				return "", n.blameExpectation(err)
			}
			text.WriteString("Flow " + w.name + " of the " + n.kind() + " " + n.name() + "\n" + plan)
		}
	}
	return text.String(), nil
}
