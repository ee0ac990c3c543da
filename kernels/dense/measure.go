package dense

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/gather"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

// A Measure is one aggregate over the columns of a batch. It has no exported fields or methods, because package arrowexec
// exposes it to users.
type Measure struct {
	create  func() Accumulator
	args    []int
	filters []int
}

// NewMeasure returns a measure that aggregates the columns args, with accumulators made by create.
func NewMeasure(create func() Accumulator, args ...int) Measure {
	return Measure{create: create, args: slices.Clone(args)}
}

// Filtered returns a copy of m that aggregates only the rows in which a boolean column is true.
func Filtered(m Measure, filter int) Measure {
	m.filters = append(slices.Clip(m.filters), filter)
	return m
}

// Measures hold the accumulators of several aggregates, for groups identified by ids.
type Measures struct {
	Stores
	measures     []Measure
	accumulators []Accumulator
}

// NewMeasures returns empty accumulators for the measures.
func NewMeasures(measures []Measure) *Measures {
	m := &Measures{measures: measures}
	for _, measure := range measures {
		accumulator := measure.create()
		m.accumulators = append(m.accumulators, accumulator)
		m.Add(accumulator)
	}
	return m
}

// Update adds row i of in to the group ids[i].
func (m *Measures) Update(a *kernels.Arena, ids []int32, in column.Batch) error {
	for i, measure := range m.measures {
		args, groups := in.Pick(measure.args), ids
		var passed column.Validity
		for _, filter := range measure.filters {
			passed = column.Intersect(a, passed, column.Validity(column.Trues(a, in.Columns[filter])), in.Rows)
		}
		if passed != nil {
			rows := kernels.SelectBits(a, passed, in.Rows)
			args, groups = gather.Selected(a, args, rows), vector.Pick(a, ids, rows)
		}
		for c, arg := range args.Columns {
			args.Columns[c] = kernels.Decode(a, arg)
		}
		if err := m.accumulators[i].Update(a, groups, args.Columns); err != nil {
			return err
		}
	}
	return nil
}

// Results returns a column for each measure.
func (m *Measures) Results(a *kernels.Arena, ids []int32) ([]arrow.Array, error) {
	results := make([]arrow.Array, len(m.accumulators))
	for i, accumulator := range m.accumulators {
		var err error
		if results[i], err = accumulator.Result(a, ids); err != nil {
			return nil, err
		}
	}
	return results, nil
}
