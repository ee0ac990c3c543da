package plan

import (
	"github.com/arrowstream/arrowstream/arrowexec/userstate"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/sinks"
)

// A Process runs the user's code over the groups of its input, with state for each group.
type Process struct {
	Unary
	Keys []Named
	// Row holds the values that the code reads from each row.
	Row []expr.Expr
	// EventTime, if set, is the time that decides whether a row is late.
	EventTime expr.Expr
	// Initial, if set, is an optimized batch query for the initial state. It outputs the keys and then the values that the code reads.
	Initial  Node
	Step     *userstate.Step
	Columns  []*expr.Column
	Position fault.Position
}

// Output returns the columns that the code emits.
func (p *Process) Output() []*expr.Column { return p.Columns }

func (p *Process) rewrite(r rewriter) {
	p.Keys = r.named(p.Keys)
	p.Row = r.exprs(p.Row)
	p.EventTime = r.optional(p.EventTime)
	p.Columns = r.columns(p.Columns)
}

func (p *Process) explain(pr printer) string {
	return p.Step.Name + " by " + columnList(collect(p.Keys, pr.named)) + ": " + pr.columns(p.Columns)
}

func (*Process) describeState(printer) stateDescription {
	return stateDescription{text: "each key, until its function removes it"}
}

func (p *Process) checkStream(mode sinks.Mode) error {
	return checkFinalInput(p.Input, p.Position, mode)
}

func (*Process) dropsLateRows() bool { return true }

func (p *Process) pruneColumns(columnSet) Node { return pruneInputs(p, nil) }
