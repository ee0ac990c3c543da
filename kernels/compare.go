package kernels

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

// A Comparison is a bit set of the outcomes (less, equal, greater) for which it is true.
type Comparison uint8

// The comparisons.
const (
	Less Comparison = 1 << iota
	Equal
	Greater
	LessOrEqual    = Less | Equal
	GreaterOrEqual = Greater | Equal
	NotEqual       = Less | Greater
)

// Flip returns the comparison that holds with the operands swapped.
func (op Comparison) Flip() Comparison { return op&Equal | op&Less<<2 | op&Greater>>2 }

// isTrueOf returns 1 if op is true for an order of -1, 0 or 1, and otherwise 0.
func (op Comparison) isTrueOf(order int) byte { return byte(op) >> uint(order+1) & 1 }

// Compare returns left op right for each row. A row is NULL if either operand is. The order is Spark's: NaN equals itself and
// is greater than any other number, strings compare by their bytes, and nested values compare element by element. Right has
// left's type, and either left's length or a single row, which is then used for every row.
func Compare(a *Arena, op Comparison, left, right arrow.Array) arrow.Array {
	n, scalar := left.Len(), right.Len() == 1
	valid := column.Valid(left)
	switch {
	case !scalar:
		valid = column.Intersect(a, valid, column.Valid(right), n)
	case column.Valid(right).Null(0):
		return column.NewNulls(a, arrow.FixedWidthTypes.Boolean, n)
	}
	bits, out := column.NewBools(a, n, valid)
	words := column.Cast[uint64](bits)
	switch vector.DomainOf(left.DataType()) {
	case vector.DomainInt8:
		compareNumbers(words, op, column.Values[int8](left), column.Values[int8](right))
	case vector.DomainInt16:
		compareNumbers(words, op, column.Values[int16](left), column.Values[int16](right))
	case vector.DomainInt32:
		compareInt32(words, op, column.Values[int32](left), column.Values[int32](right))
	case vector.DomainInt64:
		compareInt64(words, op, column.Values[int64](left), column.Values[int64](right))
	case vector.DomainFloat32:
		compareNumbers(words, op, column.Values[float32](left), column.Values[float32](right))
	case vector.DomainFloat64:
		compareNumbers(words, op, column.Values[float64](left), column.Values[float64](right))
	case vector.DomainDecimal:
		compareDecimals(bits, op, left, right)
	case vector.DomainBytes:
		compareBytes(bits, op, left, right)
	default:
		order, step := vector.ValueComparator(left, right), strideOf(right.Len())
		for row := range n {
			if !valid.Null(row) {
				bits[row>>3] |= op.isTrueOf(order(row, row*step)) << (row & 7)
			}
		}
	}
	return out
}

// strideOf returns how far to advance in an operand for each row: 0 if it is a single value, and otherwise 1.
func strideOf(length int) int { return int(vector.Bit(length != 1)) }

// compareNumbers has no branches, since the processor cannot predict the outcome of a filter.
func compareNumbers[T vector.Integer | vector.Float](words []uint64, op Comparison, left, right []T) {
	step := strideOf(len(right))
	for w := range (len(left) + 63) / 64 {
		var less, greater uint64
		for i, l := range left[w*64 : min(w*64+64, len(left))] {
			r := right[(w*64+i)*step]
			lNaN, rNaN := vector.Bit(vector.IsNaN(l)), vector.Bit(vector.IsNaN(r))
			less |= (vector.Bit(l < r) | rNaN&^lNaN) << (uint(i) & 63)
			greater |= (vector.Bit(l > r) | lNaN&^rNaN) << (uint(i) & 63)
		}
		words[w] = op.combine(less, greater)
	}
}

// combine returns the bits for which op holds, given those that are less and those that are greater.
func (op Comparison) combine(less, greater uint64) uint64 {
	return less&-uint64(op.isTrueOf(-1)) | ^(less|greater)&-uint64(op.isTrueOf(0)) | greater&-uint64(op.isTrueOf(1))
}

func compareDecimals(bits column.Bitmap, op Comparison, left, right arrow.Array) {
	rights, step := column.Values[vector.Int128](right), strideOf(right.Len())
	for row, l := range column.Values[vector.Int128](left) {
		bits[row>>3] |= op.isTrueOf(l.Compare(rights[row*step])) << (row & 7)
	}
}

func compareBytes(bits column.Bitmap, op Comparison, left, right arrow.Array) {
	l, r, step := column.StringsOf(left), column.StringsOf(right), strideOf(right.Len())
	if op == Equal || op == NotEqual {
		done := 0
		if step == 0 {
			done = equalConstant(bits, op, l, left.Len(), r.Bytes(0))
		}
		// Testing equality is faster than ordering, as most unequal strings differ in length.
		for row := done; row < left.Len(); row++ {
			bits[row>>3] |= byte(vector.Bit((l.String(row) == r.String(row*step)) == (op == Equal))) << (row & 7)
		}
		return
	}
	for row := range left.Len() {
		bits[row>>3] |= op.isTrueOf(strings.Compare(l.String(row), r.String(row*step))) << (row & 7)
	}
}

// equalConstant compares strings with a constant: first by length, then by the first eight bytes, and only then in full. It
// stops before it would read past the end of the data, and returns how many of the n rows it has compared.
func equalConstant(out column.Bitmap, op Comparison, values column.Strings, n int, constant []byte) (done int) {
	var padded, mask [8]byte
	vector.Fill(mask[:copy(padded[:], constant)], 0xFF)
	head, headMask := binary.LittleEndian.Uint64(padded[:]), binary.LittleEndian.Uint64(mask[:])
	done = n &^ 63
	for done > 0 && int(values.Offsets[done])+8 > len(values.Data) {
		done -= 64
	}
	haveLength(out[:done/8], values.Offsets[:done+1], int32(len(constant)))
	words := column.Cast[uint64](out[:done/8])
	for w, equal := range words {
		offsets := (*[64]int32)(values.Offsets[w*64:])
		for rest := equal; rest != 0; rest &= rest - 1 {
			start := int(offsets[bits.TrailingZeros64(rest)&63])
			equal ^= rest & -rest & -vector.Bit(binary.LittleEndian.Uint64(values.Data[start:start+8])&headMask != head)
		}
		for rest := equal; rest != 0 && len(constant) > 8; rest &= rest - 1 {
			equal ^= rest & -rest & -vector.Bit(!bytes.Equal(values.Bytes(w*64+bits.TrailingZeros64(rest)), constant))
		}
		words[w] = equal ^ -vector.Bit(op == NotEqual)
	}
	return done
}

// haveLengthScalar sets the bit of each string that has the given length. The bitmap must start clear.
func haveLengthScalar(to column.Bitmap, offsets []int32, length int32) {
	for row, end := range offsets[1:] {
		to[row>>3] |= byte(vector.Bit(end-offsets[row] == length)) << (row & 7)
	}
}
