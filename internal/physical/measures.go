package physical

import (
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/names"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/internal/sql/signature"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/dense"
)

// dependsOnOrder reports whether any of some aggregates, such as first or collect_list, depends on the order of its rows.
func dependsOnOrder(measures []plan.Measure) bool {
	return slices.ContainsFunc(measures, func(m plan.Measure) bool { return m.Aggregate.Ordered })
}

// bindMeasures returns aggregates that read their arguments from columns, and those columns after the given keys.
// Each argument is computed once. None shares a key's column, because an operator may replace that, as a time by its pane.
func bindMeasures(measures []plan.Measure, keys []plan.Named) (bound []arrowexec.Measure, items []plan.Named) {
	var args []plan.Named
	columnFor := func(e expr.Expr) int { return len(keys) + indexOrAdd(&args, e) }
	for _, m := range measures {
		bound = append(bound, bindMeasure(m.Aggregate, columnFor))
	}
	return bound, slices.Concat(keys, args)
}

func bindMeasure(aggregate *expr.Aggregate, columnFor func(expr.Expr) int) arrowexec.Measure {
	var columns []int
	var argTypes []arrow.DataType
	for _, arg := range aggregate.Args {
		if aggregate.Filter != nil && expr.CanFail(arg) { // A row that the filter rejects must not fail the query.
			arg = &expr.Case{When: []expr.Expr{aggregate.Filter}, Then: []expr.Expr{arg}, Else: expr.Null(arg.Type())}
		}
		columns = append(columns, columnFor(arg))
		argTypes = append(argTypes, arg.Type().Arrow())
	}
	measure := dense.NewMeasure(func() dense.Accumulator {
		if aggregate.Distinct {
			return positioned{dense.NewDistinct(aggregate.New(), argTypes), aggregate.Position}
		}
		return positioned{aggregate.New(), aggregate.Position}
	}, columns...)
	if aggregate.Filter != nil {
		return dense.Filtered(measure, columnFor(aggregate.Filter))
	}
	return measure
}

// positioned adds the aggregate's place in the query to an accumulator's errors.
type positioned struct {
	dense.Accumulator
	at fault.Position
}

func (p positioned) Update(a *kernels.Arena, ids []int32, args []arrow.Array) error {
	return fault.At(p.at, p.Accumulator.Update(a, ids, args))
}

func (p positioned) Merge(a *kernels.Arena, ids []int32, state []arrow.Array) error {
	return fault.At(p.at, p.Accumulator.Merge(a, ids, state))
}

func (p positioned) Result(a *kernels.Arena, ids []int32) (arrow.Array, error) {
	result, err := p.Accumulator.Result(a, ids)
	return result, fault.At(p.at, err)
}

// accumulatorParts names the columns of an aggregate's state in the checkpoint. Those of other aggregates are numbered.
var accumulatorParts = map[string][]string{
	"avg": {"sum", "count"}, "try_avg": {"sum", "count"},
	"min_by": {"", "order"}, "max_by": {"", "order"},
	"first": {"", "marker"}, "last": {"", "marker"},
	"var_samp": {"n", "mean", "m2"}, "var_pop": {"n", "mean", "m2"},
	"stddev_samp": {"n", "mean", "m2"}, "stddev_pop": {"n", "mean", "m2"},
}

// measureColumns describes the state of n's aggregates for the checkpoint, and adds its empty values to op.Empty.
func (op *StatefulOperator) measureColumns(n *plan.Aggregate, bound []arrowexec.Measure, prefix string) (columns []commitlog.Column) {
	for i, m := range n.Measures {
		accumulator := dense.NewMeasures(bound[i : i+1])
		accumulator.Grow(1)
		empty := accumulator.State(column.Heap(), []int32{0})
		meaning, partNames := signature.Of(n, m.Column), accumulatorParts[m.Aggregate.Name]
		for at := range empty {
			part := ""
			if len(partNames) == len(empty) && !m.Aggregate.Distinct {
				part = partNames[at]
			} else if len(empty) > 1 {
				part = strconv.Itoa(at + 1)
			}
			part = names.Plain(prefix + " " + part)
			columns = append(columns, commitlog.Column{Name: names.Plain(meaning.Expr + " " + part), Meaning: meaning, Part: part})
		}
		op.Empty = append(op.Empty, empty...)
	}
	return columns
}
