package functions

import (
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/kernels/dense"
)

// The bitmap functions count distinct integers exactly. The integers are divided into buckets, and each bucket is a bitmap of this size.
const (
	bitmapBytes = 4096
	bitmapBits  = 8 * bitmapBytes
)

func bitmapFunctions() []function {
	return []function{
		{"bitmap_bucket_number", "n", "The number of the bitmap that holds an integer. Each bitmap holds 32,768 of them.",
			scalar(types.Long, neverFails, pure1(bitmapBucket), types.Long)},
		{"bitmap_bit_position", "n", "The position of an integer in its bitmap.",
			scalar(types.Long, neverFails, pure1(bitmapPosition), types.Long)},
		{"bitmap_count", "bitmap", "The number of bits that are set in a binary value.", func(c *call) expr.Expr {
			c.requireBitmap()
			return c.lifted(types.Long, neverFails, pure1(countBits))
		}},
	}
}

func bitmapBucket(n int64) int64 {
	if n > 0 {
		return 1 + (n-1)/bitmapBits
	}
	return n / bitmapBits
}

func bitmapPosition(n int64) int64 {
	if n > 0 {
		return (n - 1) % bitmapBits
	}
	return -n % bitmapBits
}

func countBits(bitmap string) (count int64) {
	for i := range len(bitmap) {
		count += int64(bits.OnesCount8(bitmap[i]))
	}
	return count
}

func (c *call) requireBitmap() {
	if c.kindOf(0) != types.KindBinary {
		c.mismatch(0, types.Binary)
	}
}

func bindBitmapConstruct(c *call) expr.Expr {
	c.want(types.Long)
	return c.aggregate(types.Binary, func() dense.Accumulator { return &bitmapBuilder{} })
}

// bitmapCombiner binds the OR of bitmaps or, if inverted is set, their AND.
func bitmapCombiner(inverted bool) binding {
	return func(c *call) expr.Expr {
		c.requireBitmap()
		return c.aggregate(types.Binary, func() dense.Accumulator {
			if inverted {
				return &bitmapUnion{invert: 0xFF}
			}
			return &bitmapUnion{}
		})
	}
}

// A bitmapUnion keeps the OR of each group's bitmaps.
type bitmapUnion struct {
	// bitmaps holds the bitmap of each group in turn.
	bitmaps []byte
	// invert is XORed with every byte that comes in or goes out. With all its bits set, the OR becomes an AND.
	invert byte
}

func (b *bitmapUnion) of(id int32) []byte { return b.bitmaps[int(id)*bitmapBytes:][:bitmapBytes] }

func (b *bitmapUnion) Grow(n int)   { b.bitmaps = column.Grow(b.bitmaps, n*bitmapBytes) }
func (b *bitmapUnion) Bytes() int64 { return column.SizeOf(b.bitmaps) }

func (b *bitmapUnion) Reset(ids []int32) {
	for _, id := range ids {
		clear(b.of(id))
	}
}

func (b *bitmapUnion) Update(a *column.Arena, ids []int32, args []arrow.Array) error {
	return b.Merge(a, ids, args)
}

// Merge ignores the bytes beyond the size of a bitmap, and takes those that are missing as zeros.
func (b *bitmapUnion) Merge(_ *column.Arena, ids []int32, state []arrow.Array) error {
	others, valid := column.StringsOf(state[0]), column.Valid(state[0])
	for row, id := range ids {
		if valid.Null(row) {
			continue
		}
		bitmap, other := b.of(id), others.Bytes(row)
		given := min(len(other), bitmapBytes)
		for i, octet := range other[:given] {
			bitmap[i] |= octet ^ b.invert
		}
		for i := given; i < bitmapBytes && b.invert != 0; i++ {
			bitmap[i] = b.invert
		}
	}
	return nil
}

func (b *bitmapUnion) State(a *column.Arena, ids []int32) []arrow.Array {
	offsets, data, state := column.NewBytes(a, arrow.BinaryTypes.Binary, len(ids), len(ids)*bitmapBytes, nil)
	for row, id := range ids {
		offsets[row+1] = offsets[row] + bitmapBytes
		out := data[offsets[row]:]
		for i, octet := range b.of(id) {
			out[i] = octet ^ b.invert
		}
	}
	return []arrow.Array{state}
}

func (b *bitmapUnion) Result(a *column.Arena, ids []int32) (arrow.Array, error) {
	return b.State(a, ids)[0], nil
}

// A bitmapBuilder sets the bit at each position that it is given.
type bitmapBuilder struct{ bitmapUnion }

func (b *bitmapBuilder) Update(_ *column.Arena, ids []int32, args []arrow.Array) error {
	valid := column.Valid(args[0])
	for row, position := range column.Values[int64](args[0]) {
		if valid.Null(row) {
			continue
		}
		if position < 0 || position >= bitmapBits {
			return fault.Failed("INVALID_BITMAP_POSITION", "a bitmap has positions from 0 to %d, but not %d", bitmapBits-1, position).
				WithHint("pass bitmap_bit_position(n), and group by bitmap_bucket_number(n)")
		}
		b.of(ids[row])[position/8] |= 1 << (position % 8)
	}
	return nil
}
