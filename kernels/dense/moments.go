package dense

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

// VarianceOptions choose between the sample and the population variance, and between a variance and a standard deviation.
type VarianceOptions struct {
	// Population divides by the count rather than by one less.
	Population bool
	// Root gives the standard deviation.
	Root bool
}

// NewVariance returns a variance or standard deviation of doubles.
func NewVariance(options VarianceOptions) Accumulator { return &variance{options: options} }

type variance struct {
	options VarianceOptions
	groups  []moments
}

// moments are the running values of Welford's algorithm, which does not lose precision when the mean is large.
type moments struct{ n, mean, squares float64 }

func (m *moments) merge(o moments) {
	if n := m.n + o.n; o.n > 0 {
		delta := o.mean - m.mean
		m.squares += o.squares + delta*(delta/n)*m.n*o.n
		m.mean += delta / n * o.n
		m.n = n
	}
}

func (v *variance) Grow(n int)        { v.groups = column.Grow(v.groups, n) }
func (v *variance) Reset(ids []int32) { scatter(v.groups, ids, moments{}) }
func (v *variance) Bytes() int64      { return column.SizeOf(v.groups) }

func (v *variance) Update(a *kernels.Arena, ids []int32, args []arrow.Array) error {
	ids, values := withoutNulls(a, ids, args[0])
	for i, x := range column.Values[float64](values) {
		m := &v.groups[ids[i]]
		m.n++
		delta := x - m.mean
		step := delta / m.n
		m.mean += step
		m.squares += delta * (delta - step)
	}
	return nil
}

func (v *variance) Merge(_ *kernels.Arena, ids []int32, state []arrow.Array) error {
	n, mean, squares := column.Values[float64](state[0]), column.Values[float64](state[1]), column.Values[float64](state[2])
	for i, id := range ids {
		other := moments{n[i], mean[i], squares[i]}
		if v.groups[id].n == 0 {
			v.groups[id] = other // copy exactly, so that a restart changes no digit
		} else {
			v.groups[id].merge(other)
		}
	}
	return nil
}

func (v *variance) State(a *kernels.Arena, ids []int32) []arrow.Array {
	var parts [3][]float64
	state := make([]arrow.Array, len(parts))
	for i := range parts {
		parts[i], state[i] = column.NewFixed[float64](a, arrow.PrimitiveTypes.Float64, len(ids), nil)
	}
	for i, id := range ids {
		parts[0][i], parts[1][i], parts[2][i] = v.groups[id].n, v.groups[id].mean, v.groups[id].squares
	}
	return state
}

func (v *variance) Result(a *kernels.Arena, ids []int32) (arrow.Array, error) {
	results, out := column.NewFixed[float64](a, arrow.PrimitiveTypes.Float64, len(ids), nil)
	valid := column.AllValid(a, len(ids))
	for i, id := range ids {
		divisor := v.groups[id].n - float64(vector.Bit(!v.options.Population))
		if divisor <= 0 {
			valid.SetNull(i)
		}
		results[i] = v.groups[id].squares / divisor
		if v.options.Root {
			results[i] = math.Sqrt(results[i])
		}
	}
	return column.Mask(a, out, valid), nil
}
