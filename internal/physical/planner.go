package physical

import (
	"cmp"
	"fmt"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/secret"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/functions"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/sinks"
)

// A Query is one output of a job, as the planner needs it.
type Query struct {
	// Logical has been checked and optimized.
	Logical plan.Node
	Mode    sinks.Mode
	Workers int
	// Parallel means that the sink takes rows from all workers at once. Otherwise it gets them from one, in order if they have one.
	Parallel bool
	// Late is nil unless late rows are kept.
	Late *LateTable
	// Failed is nil unless the rows that fail an expression are kept. It is a FailedTable, with the projections that fit it to its sink.
	Failed plan.Node
	// Secrets are hidden in the rows that describe late and failed ones. It may be nil.
	Secrets *secret.Set
}

// A Plan is the physical plan of a query.
type Plan struct {
	Query
	Root Node
}

// NewPlan plans a query. It does no I/O.
func NewPlan(q Query) (*Plan, error) {
	p := &planner{Query: q, current: q.Logical}
	root := p.pick(p.lower(q.Logical, requireAll(q.Logical)), q.Logical.Output())
	if !q.Parallel {
		root = p.gather(root)
	}
	return &Plan{Query: q, Root: root}, p.err
}

// A planner lowers a logical plan to a physical one, from the leaves up.
type planner struct {
	Query
	// current is the logical node that is being lowered.
	current plan.Node
	// err is the first error. Planning goes on after it, and its result is discarded.
	err error
}

// A requirement is what a node asks of its input.
type requirement struct {
	// columns are those that it reads. The input may give more.
	columns []*expr.Column
	// order means that its result depends on the order of the rows, so the input must have one.
	order bool
}

func requireAll(n plan.Node) requirement { return requirement{columns: n.Output()} }

// lower returns the physical plan of a logical node.
func (p *planner) lower(n plan.Node, required requirement) Node {
	return p.lowerWith(n, required, func() Node { return p.lowerNode(n, required) })
}

// lowerWith calls lower to plan n, and then makes sure that the result has an order if one is required.
func (p *planner) lowerWith(n plan.Node, required requirement, lower func() Node) Node {
	outer := p.current
	p.current = n
	defer func() { p.current = outer }()

	out := lower()
	if out.Props().logical != n { // The logical node needs no work here, but its rows are still counted.
		out = p.project(out, passThrough(out.Props().Columns))
	}
	props := out.Props()
	props.completes = true
	if required.order && props.Order.Kind == Unordered {
		props.Order = Order{Kind: ByValue, Columns: props.Columns}
	}
	return out
}

func (p *planner) lowerNode(n plan.Node, required requirement) Node {
	switch n := n.(type) {
	case *plan.Scan:
		return p.lowerScan(n, nil)
	case *plan.Values:
		return p.lowerValues(n)
	case *plan.Range:
		return p.lowerRange(n)
	case *plan.Project:
		return p.lowerProject(n, required)
	case *plan.Filter:
		return p.lowerFilter(n, required)
	case *plan.Generate:
		return p.lowerGenerate(n, required)
	case *plan.Watermark:
		return p.lowerWatermark(n, required)
	case *plan.Window:
		return p.lowerWindow(n, required)
	case *plan.Observe:
		return p.lowerObserve(n, required)
	case *plan.Union:
		return p.lowerUnion(n, required)
	case *plan.Aggregate:
		return p.lowerAggregate(n)
	case *plan.Deduplicate:
		return p.lowerDeduplicate(n, required)
	case *plan.Process:
		return p.lowerProcess(n)
	case *plan.Join:
		return p.lowerJoin(n, required)
	case *plan.Sort:
		return p.lowerSort(n, 0)
	case *plan.Limit:
		return p.lowerLimit(n)
	case *plan.Over:
		return p.lowerOver(n)
	case *plan.Recursion:
		return p.lowerRecursion(n)
	case *plan.PreviousLevel:
		return &PreviousLevel{leaf: p.source(n.Columns), Loop: n.Loop}
	}
	p.err = cmp.Or(p.err, fmt.Errorf("physical: there is no operator for %T", n))
	return &Values{leaf: p.source(n.Output())}
}

// lowerInput plans the first input of n. If n draws random values, one worker gets all
// the rows in order, so that each row gets the same value however many workers there are.
func (p *planner) lowerInput(n plan.Node, required requirement) Node {
	if !plan.IsVolatile(n) {
		return p.lower(n.Inputs()[0], required)
	}
	required.order = true
	return p.gather(p.lower(n.Inputs()[0], required))
}

// lowerWholeInput is lowerInput for a node that takes all the columns of its input.
func (p *planner) lowerWholeInput(n plan.Node, order bool) Node {
	return p.lowerInput(n, requirement{columns: n.Inputs()[0].Output(), order: order})
}

// source starts a node that reads rows in splits.
func (p *planner) source(columns []*expr.Column) leaf {
	return leaf{Properties{Columns: columns, Partitioning: BySplit, Order: Order{Kind: ByArrival}, logical: p.current}}
}

// above starts a node over an input, with the properties of that input.
func (p *planner) above(in Node) unary {
	u := unary{Properties: *in.Props(), Input: in}
	u.logical, u.completes = p.current, false
	return u
}

// call binds a built-in function.
func (p *planner) call(at fault.Position, name string, args ...expr.Expr) expr.Expr {
	bound, err := functions.Binder{Position: at}.Call(name, args...)
	if err != nil {
		p.err = cmp.Or(p.err, err)
		return expr.Bool(false)
	}
	return bound
}
