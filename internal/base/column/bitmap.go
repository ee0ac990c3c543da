package column

import (
	"crypto/subtle"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
)

// A Bitmap holds a bit for each row, from bit 0. Bits past the last row are arbitrary.
type Bitmap []byte

// bitmapBytes rounds up to whole words, so that a loop may store 64 rows at a time.
func bitmapBytes(n int) int { return (n + 63) / 64 * 8 }

// NewBitmap returns n clear bits, padded to whole 64-bit words.
func NewBitmap(a *Arena, n int) Bitmap {
	bits := Scratch[byte](a, bitmapBytes(n))
	clear(bits)
	return bits
}

// Get reports whether a row's bit is set.
func (b Bitmap) Get(row int) bool { return b[uint(row)>>3]>>(uint(row)&7)&1 != 0 }

// Set sets a row's bit.
func (b Bitmap) Set(row int) { b[uint(row)>>3] |= 1 << (uint(row) & 7) }

// Clear clears a row's bit.
func (b Bitmap) Clear(row int) { b[uint(row)>>3] &^= 1 << (uint(row) & 7) }

// Count returns how many of the first n bits are set.
func (b Bitmap) Count(n int) int { return bitutil.CountSetBits(b, 0, n) }

// A Validity is a bitmap whose clear bits are NULLs. Nil means that there are none.
type Validity []byte

// AllValid returns a validity of n rows without NULLs, on which SetNull may be called.
func AllValid(a *Arena, n int) Validity {
	bits := Scratch[uint64](a, bitmapBytes(n)/8)
	for i := range bits {
		bits[i] = ^uint64(0)
	}
	return Cast[byte](bits)
}

// Null reports whether a row is NULL.
func (v Validity) Null(row int) bool { return v != nil && !Bitmap(v).Get(row) }

// SetNull makes a row NULL. Only a validity from AllValid or CopyValidity may be changed.
func (v Validity) SetNull(row int) { Bitmap(v).Clear(row) }

// Nulls returns how many of the first n rows are NULL.
func (v Validity) Nulls(n int) int {
	if v == nil || n == 0 {
		return 0
	}
	return n - Bitmap(v).Count(n)
}

// CopyValidity returns a copy of v that is not nil and may be changed.
func CopyValidity(a *Arena, v Validity, n int) Validity {
	copied := AllValid(a, n)
	copy(copied, v)
	return copied
}

// Valid returns the validity of arr.
func Valid(arr arrow.Array) Validity {
	switch {
	case arr.DataType().ID() == arrow.NULL:
		return make(Validity, bitmapBytes(arr.Len()))
	case arr.NullN() == 0:
		return nil
	}
	return aligned(arr, 0)
}

// ValidInAll returns the rows that are NULL in none of the arrays.
func ValidInAll(a *Arena, arrays ...arrow.Array) Validity {
	var all Validity
	for _, arr := range arrays {
		all = Intersect(a, all, Valid(arr), arr.Len())
	}
	return all
}

// Intersect returns the rows, of n, that are valid in both v and w.
func Intersect(a *Arena, v, w Validity, n int) Validity {
	switch {
	case v == nil:
		return w
	case w == nil:
		return v
	}
	both := NewBitmap(a, n)
	for i := range (n + 7) / 8 {
		both[i] = v[i] & w[i]
	}
	return Validity(both)
}

// Bools returns the values of a boolean array.
func Bools(arr arrow.Array) Bitmap {
	if arr.Len() == 0 {
		return nil
	}
	return aligned(arr, 1)
}

// Trues returns the rows of a boolean array that are true, and so not NULL.
func Trues(a *Arena, arr arrow.Array) Bitmap {
	return Bitmap(Intersect(a, Validity(Bools(arr)), Valid(arr), arr.Len()))
}

// Invert returns the opposite of the first n bits of b.
func Invert(a *Arena, b Bitmap, n int) Bitmap {
	inverted := AllValid(a, n)
	subtle.XORBytes(inverted, inverted, b[:(n+7)/8])
	return Bitmap(inverted)
}

// aligned returns a bit buffer of arr that starts at its first row. It copies only if arr is a slice that starts inside a byte.
func aligned(arr arrow.Array, buffer int) []byte {
	bits, offset, n := arr.Data().Buffers()[buffer].Bytes(), arr.Data().Offset(), arr.Len()
	if offset%8 == 0 {
		return bits[offset/8 : offset/8+(n+7)/8]
	}
	shifted := make([]byte, bitmapBytes(n))
	bitutil.CopyBitmap(bits, offset, n, shifted, 0)
	return shifted
}
