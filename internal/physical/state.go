package physical

import (
	"cmp"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/arrowexec/userstate"
	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/names"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/internal/sql/signature"
	"github.com/arrowstream/arrowstream/state"
	"github.com/arrowstream/arrowstream/window"
)

// A StateSpec describes a node that keeps state from one micro-batch to the next. A batch query has none.
type StateSpec struct {
	Logical  plan.Node
	Position fault.Position
	// Kind is its kind in the checkpoint, and SparkName its name in progress reports.
	Kind, SparkName string
	// Input is the watermark of its input.
	Input Watermark
	// UsesWatermark means that it drops late rows or evicts state.
	UsesWatermark bool
	// RunsWhenIdle means that a later watermark calls for a micro-batch even without new rows.
	// As in Spark, that may be so although the operator has nothing to evict.
	RunsWhenIdle bool
	// KeepsLateRows means that the rows which it drops go to the table of late rows.
	KeepsLateRows bool
}

// stateSpec returns the spec of the logical node that is being lowered, or nil if that reads no stream.
func (p *planner) stateSpec(at fault.Position, kind, sparkName string, input Watermark) *StateSpec {
	if !plan.IsStreaming(p.current) {
		return nil
	}
	return &StateSpec{Logical: p.current, Position: at, Kind: kind, SparkName: sparkName, Input: input}
}

// noWatermark is that of an operator which has none.
var noWatermark = arrowexec.Watermark{Late: arrowexec.NoTime, Current: arrowexec.NoTime}

// A StatefulOperator is the running form of a StateSpec.
type StatefulOperator struct {
	Spec *StateSpec
	// Operator describes it for the checkpoint, but for the Steps of its inputs, which Description adds.
	// The caller may change its Name and Output to those of the stored state that it continues.
	commitlog.Operator
	// Parts has an instance for each partition.
	Parts []arrowexec.Stateful
	// Watermark is set by the caller before each micro-batch.
	Watermark arrowexec.Watermark
	// LateFilters drop its late rows, and count them.
	LateFilters []*window.LateFilter
	// Timed are its parts, if they have processing-time timers.
	Timed []userstate.Operator

	// Empty holds, for each value column of an aggregation's table, the state of a group that has had no rows.
	Empty []arrow.Array
	// SideKeys are the signatures of a join's keys on each side.
	SideKeys [2][]commitlog.Meaning

	// upstream has, for each input, the stateful operators that its rows have passed last.
	upstream [][]*StatefulOperator
}

// operatorFor returns the operator of a spec. The nodes that filter its input ask for it before it is registered.
func (p *Program) operatorFor(spec *StateSpec) *StatefulOperator {
	if p.bySpec[spec] == nil {
		p.bySpec[spec] = &StatefulOperator{Spec: spec, Watermark: noWatermark}
	}
	return p.bySpec[spec]
}

// register names the operator of a spec, once its inputs are built. For a nil spec it returns one that is never checkpointed.
func (p *Program) register(spec *StateSpec) *StatefulOperator {
	if spec == nil {
		return &StatefulOperator{Watermark: noWatermark}
	}
	op := p.operatorFor(spec)
	op.Kind = spec.Kind
	op.Name = names.Unique(spec.Kind, p.runtime.HasOperator)
	for _, input := range spec.Logical.Inputs() {
		op.Inputs = append(op.Inputs, commitlog.Input{Sources: signature.Sources(input), Filter: signature.Filters(input)})
		op.upstream = append(op.upstream, p.lastOperators(input))
	}
	p.Operators = append(p.Operators, op)
	p.runtime.Operators = append(p.runtime.Operators, op)
	return op
}

// HasOperator reports whether any stateful operator has the name.
func (r *Runtime) HasOperator(name string) bool {
	return slices.ContainsFunc(r.Operators, func(op *StatefulOperator) bool { return op.Name == name })
}

// lastOperators returns the stateful operators that the rows of n have passed last.
func (p *Program) lastOperators(n plan.Node) (last []*StatefulOperator) {
	if at := slices.IndexFunc(p.Operators, func(op *StatefulOperator) bool { return op.Spec.Logical == n }); at >= 0 {
		return []*StatefulOperator{p.Operators[at]}
	}
	for _, input := range n.Inputs() {
		last = append(last, p.lastOperators(input)...)
	}
	return last
}

// AllTables returns the state tables of all parts.
func (op *StatefulOperator) AllTables() (all []*state.Table) {
	for _, part := range op.Parts {
		all = append(all, part.Tables()...)
	}
	return all
}

// Description returns what a commit stores of the operator. It has the current names of the operators upstream.
func (op *StatefulOperator) Description() commitlog.Operator {
	described := op.Operator
	described.Inputs = slices.Clone(op.Inputs)
	for i, operators := range op.upstream {
		for _, upstream := range operators {
			described.Inputs[i].Steps = append(described.Inputs[i].Steps, upstream.Name)
		}
		slices.Sort(described.Inputs[i].Steps)
	}
	return described
}

// addTable describes the operator's next table. The columns are in the order in which the table saves them, and get their types from it.
func (op *StatefulOperator) addTable(name string, keys, values []commitlog.Column) {
	layout := op.Parts[0].Tables()[len(op.Tables)].Layout()
	if len(keys) != len(layout.Keys) || len(values) != len(layout.Values) {
		panic("physical: the description of " + op.Name + " does not match its table")
	}
	op.Tables = append(op.Tables, commitlog.Table{
		Name:    name,
		Keys:    typedColumns(keys, layout.Keys),
		Expires: layout.Expires,
		Values:  typedColumns(values, layout.Values),
	})
}

// typedColumns returns a copy of some columns with the given types, and with names that differ from each other.
func typedColumns(columns []commitlog.Column, dts []arrow.DataType) []commitlog.Column {
	columns = slices.Clone(columns)
	for i, c := range columns {
		columns[i].Type = types.Of(dts[i]).DDL()
		if c.Name != "" {
			columns[i].Name = names.UniqueColumn(c.Name, func(name string) bool {
				return slices.ContainsFunc(columns[:i], func(earlier commitlog.Column) bool { return strings.EqualFold(earlier.Name, name) })
			})
		}
	}
	return columns
}

// keyColumns describes keys that are output columns of n.
func keyColumns(n plan.Node, keys ...*expr.Column) (described []commitlog.Column) {
	for _, key := range keys {
		described = append(described, commitlog.Column{Name: cmp.Or(key.Name, "key"), Meaning: signature.Of(n, key)})
	}
	return described
}
