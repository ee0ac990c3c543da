package session

import (
	"context"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/internal/stream"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sources"
)

// A graph is a pipeline's datasets and their dependencies, analyzed for one run.
//
// The dependencies are found by the analyzer itself: when a flow reads a dataset, the analyzer asks for that dataset's
// columns, which makes the graph analyze it first. The result is a depth-first, topological order.
type graph struct {
	// pipeline has its statements as planned returns them, so they are not for running.
	pipeline Pipeline
	// nodes are in topological order: each comes after all that it reads.
	nodes []*node
	// stack holds the nodes that are being analyzed. Each reads the next.
	stack []*node
}

// A node is a dataset, with what one run has found out about it.
type node struct {
	*dataset
	// checkpoint is the folder that holds a checkpoint for each of its flows.
	checkpoint string
	columns    []types.Field
	// describeInput is the graph's describer.
	describeInput describer
	// pipeline has all the datasets of its pipeline.
	pipeline []*dataset
	// inputs are the datasets that it reads. Each is also in streamInputs, in tableInputs or in both.
	inputs, streamInputs, tableInputs []*node
	// queries are its flows, rewritten to give the table's columns and to enforce its expectations.
	queries []QuerySpec
	// statefulFlows counts the flows that keep state.
	statefulFlows int
	// fullRefresh means that this run empties the table and computes it from the start.
	fullRefresh bool
	// takesOver means that a materialized view may replace rows that it has not written.
	takesOver bool
}

// buildGraph analyzes every dataset and chooses those that get a full refresh. It writes nothing.
func (p Pipeline) buildGraph(ctx context.Context) (*graph, error) {
	g := &graph{pipeline: p}
	g.pipeline.before, g.pipeline.after = g.planned(p.before), g.planned(p.after)
	for _, d := range p.datasets {
		if _, err := g.visit(ctx, d); err != nil {
			return nil, err
		}
	}
	return g, g.checkFullRefreshes(ctx)
}

// planned returns some queries as they are planned before the run: each dataset
// has the columns that its definition gives it, even if its table does not exist.
func (g *graph) planned(queries []QuerySpec) []QuerySpec {
	queries = slices.Clone(queries)
	for i, q := range queries {
		queries[i] = q.describedBy(g.describe)
	}
	return queries
}

// describe is the graph's describer. It records that the node being analyzed reads d.
func (g *graph) describe(ctx context.Context, d *dataset) (sources.Description, error) {
	if !slices.Contains(g.pipeline.datasets, d) {
		return d.table.Describe(ctx) // An earlier script defined it.
	}
	n, err := g.visit(ctx, d)
	if err != nil {
		return sources.Description{}, err
	}
	if len(g.stack) > 0 {
		if reader := g.stack[len(g.stack)-1]; !slices.Contains(reader.inputs, n) {
			reader.inputs = append(reader.inputs, n)
		}
	}
	return sources.Description{
		Name:     objstore.Title("delta", d.location),
		Schema:   types.Struct(n.columns...).Schema(),
		Changes:  true,
		Folder:   d.location,
		Patterns: []string{"_delta_log"},
	}, nil
}

// visit returns a dataset's node, and analyzes it on the first call. It refuses a cycle.
func (g *graph) visit(ctx context.Context, d *dataset) (*node, error) {
	matches := func(n *node) bool { return n.dataset == d }
	if i := slices.IndexFunc(g.nodes, matches); i >= 0 {
		return g.nodes[i], nil
	}
	if i := slices.IndexFunc(g.stack, matches); i >= 0 {
		var cycle []string
		for _, n := range g.stack[i:] {
			cycle = append(cycle, n.name())
		}
		return nil, fault.Invalid(fault.Position{}, "", "%q depends on itself: %s reads %[1]s", d.name(), strings.Join(cycle, " reads ")).
			WithHint("have one of them read another table")
	}
	n := &node{dataset: d, describeInput: g.describe, pipeline: g.pipeline.datasets, checkpoint: joinAddress(d.location, "_checkpoint")}
	if root := g.pipeline.checkpoint; root != "" {
		n.checkpoint = joinAddress(root, "tables/"+catalogKey(d.name()))
	}
	g.stack = append(g.stack, n)
	err := n.chooseFullRefresh(ctx, g.pipeline)
	if err == nil {
		err = n.analyze(ctx)
	}
	// The inputs are known only now. A full refresh changes how the flows are planned, so they are analyzed again.
	if err == nil && !n.fullRefresh && n.streamsFromFullRefresh() {
		n.fullRefresh = true
		err = n.analyze(ctx)
	}
	g.stack = g.stack[:len(g.stack)-1]
	g.nodes = append(g.nodes, n)
	return n, err
}

// forPlanning returns a flow as it will be once any full refresh is done: without the old checkpoint, in which its sources
// may have noted their columns, and free to replace the table's schema.
func (n *node) forPlanning(flow QuerySpec) QuerySpec {
	if n.fullRefresh && n.Streaming {
		flow.checkpoint = ""
		flow.Target.Sink = n.replacement.target().Sink
	}
	flow.Frame.pipeline = n.pipeline
	return flow.describedBy(n.describeInput)
}

// analyze sets the node's columns and queries, and sorts its inputs into streams and tables.
func (n *node) analyze(ctx context.Context) error {
	n.columns = slices.Clone(n.Columns)
	n.queries, n.streamInputs, n.tableInputs = nil, nil, nil
	n.statefulFlows = 0
	var stateless []int
	for i, flow := range n.flows {
		if n.Streaming {
			flow = flow.WithCheckpoint(joinAddress(n.checkpoint, catalogKey(flow.Name)))
		} else {
			flow.mode = sinks.Complete
			flow.Target = n.replacement.target()
			flow.Target.Sink = flow.Target.Sink.(sinks.Materializer).ForView(n.name(), n.takesOver)
		}
		analyzed, err := n.forPlanning(flow).analyze(ctx)
		if err != nil {
			return err
		}
		if err := n.classifyInputs(flow, analyzed); err != nil {
			return err
		}
		if n.Streaming && plan.KeepsState(analyzed, flow.mode) {
			n.statefulFlows++
		} else {
			stateless = append(stateless, i)
		}
		if err := n.mergeColumns(flow, stream.SchemaOf(analyzed)); err != nil {
			return err
		}
		flow.Frame.Query = withExpectations(&sql.Derived{At: n.At, Input: flow.Frame.Query, Build: n.alignByName}, n.dataset)
		n.queries = append(n.queries, flow)
	}
	// Only a flow with state has late rows. If there is one, the table's lateRowsTable is meant for it, and not for the others.
	if n.statefulFlows > 0 {
		for _, i := range stateless {
			n.queries[i].Late = stream.Target{}
		}
	}
	return nil
}

// classifyInputs records which inputs a flow reads as streams, and which as tables.
// It refuses a stream where a table belongs, and the reverse.
func (n *node) classifyInputs(flow QuerySpec, analyzed plan.Node) error {
	for _, input := range n.inputs {
		at, isStream := plan.StreamOf(analyzed, input.dataset)
		if isStream && !input.Streaming {
			return fault.Invalid(at, "", "the materialized view %q cannot be read as a stream, since each refresh replaces its rows", input.name()).
				WithHint("read it without STREAM, or make it a streaming table")
		}
		if isStream {
			n.streamInputs = append(n.streamInputs, input)
		}
		if plan.ReadsTable(analyzed, input.dataset) {
			n.tableInputs = append(n.tableInputs, input)
		}
	}
	switch readsStream := plan.IsStreaming(analyzed); {
	case n.Streaming && !readsStream:
		return fault.Invalid(flow.Position, "INVALID_FLOW_QUERY_TYPE.BATCH_RELATION_FOR_STREAMING_TABLE",
			"this query for the streaming table %q reads no stream", n.name()).
			WithHint("read a table with STREAM(name), or use CREATE MATERIALIZED VIEW")
	case !n.Streaming && readsStream:
		return fault.Invalid(flow.Position, "INVALID_FLOW_QUERY_TYPE.STREAMING_RELATION_FOR_MATERIALIZED_VIEW",
			"the materialized view %q reads a stream", n.name()).
			WithHint("leave STREAM out, or use CREATE STREAMING TABLE")
	}
	return nil
}

// explain returns the plans of all flows, or the error of the first that could not start.
func (g *graph) explain(ctx context.Context, printPlan PlanPrinter) (string, error) {
	var text strings.Builder
	for _, n := range g.nodes {
		for _, flow := range n.queries {
			flow = n.forPlanning(flow)
			flow.Trigger = g.pipeline.trigger
			explained, err := flow.Explain(ctx, printPlan)
			if err != nil {
				return "", n.rewordExpectationError(err)
			}
			text.WriteString("Flow " + flow.Name + " of the " + string(n.kind()) + " " + n.name() + "\n" + explained)
		}
	}
	return text.String(), nil
}
