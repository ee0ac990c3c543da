package vector

import (
	"bytes"
	"cmp"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
)

type (
	// Integer is any of Arrow's signed integer types.
	Integer interface{ int8 | int16 | int32 | int64 }
	// Float is either of Arrow's floating-point types.
	Float interface{ float32 | float64 }
)

// A Domain groups the types that compare and hash alike.
type Domain uint8

// The domains.
const (
	DomainOther Domain = iota
	DomainInt8
	DomainInt16
	DomainInt32
	DomainInt64
	DomainFloat32
	DomainFloat64
	DomainDecimal
	DomainBytes
)

// DomainOf returns DomainOther for a nested type, a boolean or a calendar interval.
func DomainOf(dt arrow.DataType) Domain {
	switch dt.ID() {
	case arrow.INT8:
		return DomainInt8
	case arrow.INT16:
		return DomainInt16
	case arrow.INT32, arrow.DATE32, arrow.INTERVAL_MONTHS:
		return DomainInt32
	case arrow.INT64, arrow.TIMESTAMP, arrow.DURATION:
		return DomainInt64
	case arrow.FLOAT32:
		return DomainFloat32
	case arrow.FLOAT64:
		return DomainFloat64
	case arrow.DECIMAL128:
		return DomainDecimal
	case arrow.STRING, arrow.BINARY:
		return DomainBytes
	}
	return DomainOther
}

// An Int128 is a decimal's unscaled value, as Arrow stores it.
type Int128 struct {
	Lo uint64
	Hi int64
}

// Compare returns -1, 0 or 1.
func (x Int128) Compare(y Int128) int {
	if x.Hi != y.Hi {
		return cmp.Compare(x.Hi, y.Hi)
	}
	return cmp.Compare(x.Lo, y.Lo)
}

// IsNaN reports whether v is NaN, which no integer is.
func IsNaN[T Integer | Float](v T) bool { return v != v }

// compareNumber orders as Spark does: NaN equals itself and exceeds all else, and the two zeros are equal.
func compareNumber[T Integer | Float](x, y T) int {
	return int(Bit(x > y)|Bit(IsNaN(x))&^Bit(IsNaN(y))) - int(Bit(x < y)|Bit(IsNaN(y))&^Bit(IsNaN(x)))
}

// Comparator returns a function that compares row i of left with row j of right, and returns -1, 0 or 1. The arrays must have
// one type and not be dictionaries. The order is Spark's ascending one: NULL first, NaN last, strings by their bytes, and
// nested values element by element.
func Comparator(left, right arrow.Array) func(i, j int) int {
	order, l, r := ValueComparator(left, right), column.Valid(left), column.Valid(right)
	if l == nil && r == nil {
		return order
	}
	return func(i, j int) int {
		if lNull, rNull := l.Null(i), r.Null(j); lNull || rNull {
			return int(Bit(rNull)) - int(Bit(lNull))
		}
		return order(i, j)
	}
}

// ValueComparator is Comparator for rows that are not NULL.
func ValueComparator(left, right arrow.Array) func(i, j int) int {
	switch DomainOf(left.DataType()) {
	case DomainInt8:
		return numberComparator[int8](left, right)
	case DomainInt16:
		return numberComparator[int16](left, right)
	case DomainInt32:
		return numberComparator[int32](left, right)
	case DomainInt64:
		return numberComparator[int64](left, right)
	case DomainFloat32:
		return numberComparator[float32](left, right)
	case DomainFloat64:
		return numberComparator[float64](left, right)
	case DomainDecimal:
		l, r := column.Values[Int128](left), column.Values[Int128](right)
		return func(i, j int) int { return l[i].Compare(r[j]) }
	case DomainBytes:
		l, r := column.StringsOf(left), column.StringsOf(right)
		return func(i, j int) int { return strings.Compare(l.String(i), r.String(j)) }
	}
	switch column.LayoutOf(left.DataType()) {
	case column.LayoutBits:
		l, r := column.Bools(left), column.Bools(right)
		return func(i, j int) int { return int(Bit(l.Get(i))) - int(Bit(r.Get(j))) }
	case column.LayoutList:
		return listComparator(left, right)
	case column.LayoutStruct:
		return structComparator(left, right)
	case column.LayoutFixed:
		// Calendar intervals have equality but no order, so any consistent order will do.
		l, r := column.Values[[16]byte](left), column.Values[[16]byte](right)
		return func(i, j int) int { return bytes.Compare(l[i][:], r[j][:]) }
	}
	return func(int, int) int { return 0 }
}

func numberComparator[T Integer | Float](left, right arrow.Array) func(i, j int) int {
	l, r := column.Values[T](left), column.Values[T](right)
	return func(i, j int) int { return compareNumber(l[i], r[j]) }
}

func listComparator(left, right arrow.Array) func(i, j int) int {
	l, lElements := column.Elements(left)
	r, rElements := column.Elements(right)
	order := Comparator(lElements, rElements)
	return func(i, j int) int {
		lLen, rLen := l[i+1]-l[i], r[j+1]-r[j]
		for k := range min(lLen, rLen) {
			if o := order(int(l[i]+k), int(r[j]+k)); o != 0 {
				return o
			}
		}
		return cmp.Compare(lLen, rLen)
	}
}

func structComparator(left, right arrow.Array) func(i, j int) int {
	var orders []func(i, j int) int
	rFields := column.Fields(right)
	for f, field := range column.Fields(left) {
		orders = append(orders, Comparator(field, rFields[f]))
	}
	return func(i, j int) int {
		for _, order := range orders {
			if o := order(i, j); o != 0 {
				return o
			}
		}
		return 0
	}
}
