package arrowexec

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/dense"
)

// A Measure is one aggregate over the columns of a batch. Each leaves NULLs out.
type Measure = dense.Measure

// Count counts the rows in which none of the columns is NULL, and so without columns all rows.
func Count(columns ...int) Measure { return dense.NewMeasure(dense.NewCount, columns...) }

// Sum adds up a column of type dt, which is int64, float64, a duration or a decimal. Overflow is an error.
func Sum(column int, dt arrow.DataType) Measure {
	return dense.NewMeasure(func() dense.Accumulator { return dense.NewSum(dt, true) }, column)
}

// Min is the least value of a column of type dt, in the order of kernels.Compare.
func Min(column int, dt arrow.DataType) Measure { return extreme(column, dt, kernels.Less) }

// Max is the greatest value of a column of type dt, in the order of kernels.Compare.
func Max(column int, dt arrow.DataType) Measure { return extreme(column, dt, kernels.Greater) }

func extreme(column int, dt arrow.DataType, wins kernels.Comparison) Measure {
	return dense.NewMeasure(func() dense.Accumulator { return dense.NewExtreme(dt, wins) }, column)
}
