package functions

import (
	"cmp"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/kernels/dense"
)

// bindHistogram collects each group's values in source order, and builds the histogram from them at the end. Merging
// partial histograms would take less memory, but the result would depend on how the rows are divided among workers.
func bindHistogram(c *call) expr.Expr {
	if t := c.typeOf(0); !t.IsNumeric() && !isDatetime(t) && !isANSIInterval(t) {
		c.coerce(0, types.Double)
	}
	c.coerce(1, types.Int)
	limit, ok := constant(c.args[1])
	if !ok || limit.IsNull() || limit.Int() < 2 {
		return c.refuse("DATATYPE_MISMATCH.VALUE_OUT_OF_RANGE", "the number of bins in %s must be a constant of 2 or more", c.name)
	}
	t := c.typeOf(0)
	toDouble, fromDouble := asDouble(t), convertNumber(types.Double, t)
	if t.IsNumeric() {
		k := caster{Settings: Settings{TimeZone: c.TimeZone}}
		toDouble, fromDouble = k.conversion(t, types.Double), k.conversion(types.Double, t)
	}
	result := types.Array(types.Struct(types.Field{Name: "x", Type: t}, types.Field{Name: "y", Type: types.Double}))
	h := histogramBuilder{maxBins: int(limit.Int()), toDouble: toDouble, fromDouble: fromDouble, dt: result.Arrow().(*arrow.ListType)}
	values := types.Array(t).Arrow().(*arrow.ListType)
	return c.aggregate(result, func() dense.Accumulator { return dense.NewDerived(h.build, dense.NewCollect(values)) }).inOrder()
}

// A histogramBuilder turns lists of values into histograms.
type histogramBuilder struct {
	maxBins              int
	toDouble, fromDouble conversion
	dt                   *arrow.ListType
}

func (b histogramBuilder) build(a *column.Arena, lists []arrow.Array) (arrow.Array, error) {
	groups := unnest(a, lists[0])
	doubles, err := b.toDouble.apply(a, groups.elements)
	if err != nil {
		return nil, err
	}
	values, rows := column.Values[float64](doubles), groups.rows()
	centers := column.NewBuilder(a, arrow.PrimitiveTypes.Float64, rows)
	heights := column.NewBuilder(a, arrow.PrimitiveTypes.Float64, rows)
	offsets, valid := column.Scratch[int32](a, rows+1), column.AllValid(a, rows)
	offsets[0] = 0
	var h histogram
	for row := range rows {
		h = histogram{bins: h.bins[:0], random: newJavaRandom(histogramSeed)}
		for _, value := range values[groups.offsets[row]:groups.offsets[row+1]] {
			h.add(value, b.maxBins)
		}
		for _, bin := range h.bins {
			column.Append(centers, bin.center)
			column.Append(heights, bin.height)
		}
		offsets[row+1] = offsets[row] + int32(len(h.bins))
		if len(h.bins) == 0 {
			valid.SetNull(row)
		}
	}
	converted, err := b.fromDouble.apply(a, centers.Finish())
	if err != nil {
		return nil, err
	}
	bins := column.NewStruct(a, b.dt.Elem(), converted.Len(), []arrow.Array{converted, heights.Finish()}, nil)
	return column.NewList(a, b.dt, offsets, bins, valid), nil
}

// histogramSeed is the seed with which Spark breaks ties between equally close bins.
const histogramSeed = 31183

// A histogram is Ben-Haim and Tom-Tov's: each new value starts a bin, and when there are too many, the two closest are merged.
type histogram struct {
	bins   []histogramBin // in ascending order
	random javaRandom
}

type histogramBin struct{ center, height float64 }

func (h *histogram) add(value float64, maxBins int) {
	at, found := slices.BinarySearchFunc(h.bins, value, func(bin histogramBin, value float64) int { return cmp.Compare(bin.center, value) })
	if found {
		h.bins[at].height++
		return
	}
	h.bins = slices.Insert(h.bins, at, histogramBin{center: value, height: 1})
	if len(h.bins) <= maxBins {
		return
	}
	at = h.closestPair()
	left, right := h.bins[at], h.bins[at+1]
	height := left.height + right.height
	center := float64(left.center*(left.height/height)) + float64(right.center/height*right.height)
	h.bins = slices.Replace(h.bins, at, at+2, histogramBin{center: center, height: height})
}

// closestPair returns the index of the first of the two closest bins. It chooses at random among equally close pairs.
func (h *histogram) closestPair() (closest int) {
	smallest, ties := h.bins[1].center-h.bins[0].center, 1.0
	for i := 1; i < len(h.bins)-1; i++ {
		switch gap := h.bins[i+1].center - h.bins[i].center; {
		case gap < smallest:
			smallest, closest, ties = gap, i, 1
		case gap == smallest:
			ties++
			if h.random.double() <= 1/ties {
				closest = i
			}
		}
	}
	return closest
}

// A javaRandom is the linear congruential generator that the specification of java.util.Random defines.
type javaRandom uint64

const javaMultiplier = 0x5DEECE66D

func newJavaRandom(seed uint64) javaRandom { return javaRandom(seed ^ javaMultiplier) }

func (r *javaRandom) next(bits int) uint64 {
	*r = (*r*javaMultiplier + 11) & (1<<48 - 1)
	return uint64(*r) >> (48 - bits)
}

func (r *javaRandom) double() float64 { return float64(r.next(26)<<27+r.next(27)) / (1 << 53) }
