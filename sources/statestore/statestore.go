// Package statestore reads the state of a query's stateful operator from its checkpoint, as of a
// committed batch. It only reads, so the query need not be running, and is not disturbed if it is.
package statestore

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/options"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/sources"
)

// Connector lets SQL say USING statestore.
func Connector() sources.Connector {
	return sources.Connector{Name: "statestore", New: func(string) sources.Source { return &Source{} }}
}

// A Source is a table with a row for each group, session, remembered key or stored
// row. Its columns are the structs key and value, unless one would have no fields.
type Source struct {
	// Path is the address of the checkpoint.
	Path string `option:"path"`
	// BatchID is a batch that the checkpoint still retains. Nil means the last.
	BatchID *int64 `option:"batchId"`
	// OperatorID numbers the stateful operators from 0, in the order of that batch's progress report.
	OperatorID int `option:"operatorId" zero:"allowed"`
	// Operator selects the operator by its name in the checkpoint instead. Edits to the query do not change that name.
	Operator string `option:"operator"`
	// Variable names the field of a TransformWithState's state to read. Empty means the first.
	Variable string `option:"stateVarName"`
	// JoinSide is "left" or "right" for a join of two streams, and otherwise empty or "none".
	JoinSide string `option:"joinSide"`
}

// Describe finds the state's columns in the checkpoint.
func (s Source) Describe(ctx context.Context) (sources.Description, error) {
	r, err := s.locate(ctx)
	if err != nil {
		return sources.Description{}, err
	}
	return sources.Description{Name: fmt.Sprintf("statestore[%s]", r.address), Schema: r.view.schema}, nil
}

// Open reads the state once. It cannot be read as a stream.
func (s Source) Open(ctx context.Context, request sources.Request) (sources.Reader, error) {
	if request.Streaming {
		return nil, invalid("state cannot be read as a stream").WithHint("leave out STREAM()")
	}
	r, err := s.locate(ctx)
	if err != nil {
		return nil, err
	}
	if request.Schema != nil && !request.Schema.Equal(r.view.schema) {
		return nil, fault.Failed("", "the state has other columns than when the query was planned").WithHint("run it again, or give a batchId")
	}
	r.request = request
	return r, nil
}

func invalid(format string, args ...any) *fault.Error {
	return fault.Invalid(fault.Position{}, "", format, args...)
}

// locate finds the commit, the operator and the tables that the options select.
func (s Source) locate(ctx context.Context) (*reader, error) {
	if s.Path == "" {
		return nil, invalid("statestore needs a path").WithHint("give the folder of a checkpoint, as in OPTIONS (path 'checkpoint')")
	}
	store, err := objstore.At(ctx, s.Path)
	if err != nil {
		return nil, err
	}
	r := &reader{address: store.Locate("")}
	if r.log, err = commitlog.OpenReadOnly(ctx, store); err != nil {
		return nil, err
	}
	r.commit = r.log.Last
	if r.commit == nil {
		return nil, invalid("the checkpoint %s has no committed batch", r.address).WithHint("let its query run first")
	}
	if s.BatchID != nil {
		if r.commit, err = r.log.CommitAt(ctx, *s.BatchID); err != nil {
			return nil, err
		}
	}
	if r.operator, err = s.choose(r.commit.Operators); err != nil {
		return nil, err
	}
	if r.tables, err = s.tables(r.operator); err != nil {
		return nil, err
	}
	r.view, err = newView(r.operator, r.operator.Tables[r.tables[0]])
	return r, err
}

func (s Source) choose(operators []commitlog.Operator) (op commitlog.Operator, err error) {
	at := s.OperatorID
	option := "operatorId"
	asked := fmt.Sprint(s.OperatorID)
	if s.Operator != "" {
		at = slices.IndexFunc(operators, func(op commitlog.Operator) bool { return strings.EqualFold(op.Name, s.Operator) })
		option, asked = "operator", fmt.Sprintf("%q", s.Operator)
	}
	switch {
	case len(operators) == 0:
		return op, invalid("the checkpoint's query keeps no state").WithHint("only aggregates, deduplication, limits and joins of two streams do")
	case s.Operator != "" && s.OperatorID != 0:
		return op, options.Blame(option, invalid("operator and operatorId both choose an operator").WithHint("give one of them"))
	case at >= 0 && at < len(operators):
		return operators[at], nil
	}
	var known []string
	for id, op := range operators {
		known = append(known, fmt.Sprintf("%d (%s)", id, op.Name))
	}
	return op, options.Blame(option, invalid("the checkpoint has no operator %s", asked).WithHint("it has %s", strings.Join(known, ", ")))
}

// tables returns the indexes of op's tables that are to be read.
func (s Source) tables(op commitlog.Operator) ([]int, error) {
	switch side, isJoin := strings.ToLower(s.JoinSide), op.Kind == commitlog.KindJoin; {
	case isJoin && side == "left":
		return []int{0, 1}, nil
	case isJoin && side == "right":
		return []int{2, 3}, nil
	case isJoin:
		return nil, options.Blame("joinSide", invalid("a join's state is read one side at a time").WithHint("set joinSide to 'left' or 'right'"))
	case side != "" && side != "none":
		return nil, options.Blame("joinSide", invalid("%s is not a join, so it has no sides", op.Name).
			WithHint("leave joinSide out, or choose another operator"))
	}
	var names []string
	for _, table := range op.Tables {
		names = append(names, table.Name)
	}
	at := slices.IndexFunc(names, func(name string) bool { return s.Variable == "" || strings.EqualFold(name, s.Variable) })
	if at < 0 {
		return nil, options.Blame("stateVarName", invalid("%s has no variable %q", op.Name, s.Variable).
			WithHint("%s", fault.Suggest(s.Variable, names)))
	}
	return []int{at}, nil
}
