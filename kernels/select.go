package kernels

import (
	"encoding/binary"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

// Select returns the rows of a boolean array that are true. NULL is not true.
func Select(a *Arena, mask arrow.Array) []int32 {
	return SelectBits(a, column.Trues(a, mask), mask.Len())
}

// SelectBits returns the rows, of the first n, whose bits are set in an Arrow bitmap.
func SelectBits(a *Arena, bitmap []byte, n int) []int32 {
	if n == 0 {
		return nil
	}
	count, found := column.Bitmap(bitmap).Count(n), column.Bitmap(bitmap).Count(n&^63)
	rows := column.Scratch[int32](a, count+selectSlack)
	selectWords(rows, bitmap[:n/64*8], found)
	for row := n &^ 63; row < n; row++ {
		rows[found] = int32(row)
		found += int(vector.Bit(column.Bitmap(bitmap).Get(row)))
	}
	return rows[:count]
}

// selectSlack is how many elements the selection loops may write past the last row found.
const selectSlack = 8

// selectSparse lists the set bits of a bitmap of whole words. Its cost is proportional to their number.
func selectSparse(rows []int32, bitmap []byte) {
	found := 0
	for at := 0; at < len(bitmap); at += 8 {
		for word := binary.LittleEndian.Uint64(bitmap[at:]); word != 0; word &= word - 1 {
			rows[found] = int32(at*8 + bits.TrailingZeros64(word))
			found++
		}
	}
}
