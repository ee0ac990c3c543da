package functions

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/cespare/xxhash/v2"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/decimal"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// A hashAlgorithm is one of Spark's two hash functions. Values are hashed in turn, each with the hash so far as its seed.
type hashAlgorithm[H uint32 | uint64] struct {
	int   func(H, uint32) H
	long  func(H, uint64) H
	bytes func(H, []byte) H
}

var (
	murmur3 = hashAlgorithm[uint32]{murmurInt, murmurLong, murmurBytes}
	xxh64   = hashAlgorithm[uint64]{
		func(h uint64, n uint32) uint64 {
			return xxhBytes(h, binary.LittleEndian.AppendUint32(make([]byte, 0, 4), n))
		},
		func(h, n uint64) uint64 { return xxhBytes(h, binary.LittleEndian.AppendUint64(make([]byte, 0, 8), n)) },
		xxhBytes,
	}
)

func xxhBytes(seed uint64, data []byte) uint64 {
	var digest xxhash.Digest
	digest.ResetWithSeed(seed)
	_, _ = digest.Write(data) // it never fails
	return digest.Sum64()
}

func murmurMix(h, word uint32) uint32 {
	return bits.RotateLeft32(h^bits.RotateLeft32(word*0xcc9e2d51, 15)*0x1b873593, 13)*5 + 0xe6546b64
}

func murmurEnd(h uint32, length int) uint32 {
	h ^= uint32(length)
	h = (h ^ h>>16) * 0x85ebca6b
	h = (h ^ h>>13) * 0xc2b2ae35
	return h ^ h>>16
}

func murmurInt(h, n uint32) uint32 { return murmurEnd(murmurMix(h, n), 4) }

func murmurLong(h uint32, n uint64) uint32 {
	return murmurEnd(murmurMix(murmurMix(h, uint32(n)), uint32(n>>32)), 8)
}

// murmurBytes follows Spark, which differs from standard MurmurHash3: each trailing byte is sign-extended and mixed as a whole word.
func murmurBytes(h uint32, data []byte) uint32 {
	rest := data
	for ; len(rest) >= 4; rest = rest[4:] {
		h = murmurMix(h, binary.LittleEndian.Uint32(rest))
	}
	for _, b := range rest {
		h = murmurMix(h, uint32(int8(b)))
	}
	return murmurEnd(h, len(data))
}

func (k hashAlgorithm[H]) binding(result *types.Type) binding {
	return func(c *call) expr.Expr {
		if slices.ContainsFunc(c.args, func(e expr.Expr) bool { return e.Type().Contains(types.KindMap) }) {
			return c.report(fault.Failed("DATATYPE_MISMATCH.HASH_MAP_TYPE", "%s cannot take a map, whose entries have no fixed order", c.name).
				WithHint("hash array_sort(map_entries(...)) in its place"))
		}
		if slices.ContainsFunc(c.args, holdsVariant) {
			return c.report(fault.Failed("DATATYPE_MISMATCH.HASH_VARIANT_TYPE", "%s cannot take a variant", c.name).
				WithHint("hash to_json(...) in its place"))
		}
		return c.custom(result, neverFails, loop(k.hashes).kernel(result, false))
	}
}

func (k hashAlgorithm[H]) hashes(r *run, args []arrow.Array) arrow.Array {
	const seed = 42
	hashes, out := column.NewFixed[H](r.arena, r.dt, r.rows, nil)
	for row := range hashes {
		hashes[row] = seed
	}
	for _, arg := range args {
		add := k.adder(arg)
		for row, h := range hashes {
			hashes[row] = add(h, row)
		}
	}
	return out
}

// adder returns a function that mixes a row's value into a hash. A NULL leaves the hash unchanged.
func (k hashAlgorithm[H]) adder(arr arrow.Array) func(h H, row int) H {
	add, valid := k.valueAdder(arr), column.Valid(arr)
	if valid == nil {
		return add
	}
	return func(h H, row int) H {
		if valid.Null(row) {
			return h
		}
		return add(h, row)
	}
}

func (k hashAlgorithm[H]) valueAdder(arr arrow.Array) func(h H, row int) H {
	switch dt := arr.DataType(); dt.ID() {
	case arrow.NULL:
		return func(h H, _ int) H { return h }
	case arrow.BOOL:
		bools := column.Bools(arr)
		return func(h H, row int) H { return k.int(h, uint32(bools[row>>3]>>(row&7)&1)) }
	case arrow.INT8:
		return adding(arr, func(h H, n int8) H { return k.int(h, uint32(n)) })
	case arrow.INT16:
		return adding(arr, func(h H, n int16) H { return k.int(h, uint32(n)) })
	case arrow.INT32, arrow.DATE32, arrow.INTERVAL_MONTHS:
		return adding(arr, k.int)
	case arrow.FLOAT32:
		return adding(arr, func(h H, f float32) H { return k.int(h, math.Float32bits(column.Canonical(f))) })
	case arrow.FLOAT64:
		return adding(arr, func(h H, f float64) H { return k.long(h, math.Float64bits(column.Canonical(f))) })
	case arrow.DECIMAL128:
		if dt.(*arrow.Decimal128Type).Precision <= 18 {
			return adding(arr, func(h H, n decimal.Num) H { return k.long(h, n.LowBits()) })
		}
		buf := make([]byte, 16)
		return adding(arr, func(h H, n decimal.Num) H { return k.bytes(h, shortestBytes(buf, n)) })
	case arrow.INTERVAL_MONTH_DAY_NANO:
		return adding(arr, func(h H, i calendar) H {
			return k.int(k.int(k.long(h, uint64(i.Nanoseconds/1000)), uint32(i.Days)), uint32(i.Months))
		})
	case arrow.STRING, arrow.BINARY:
		values := column.StringsOf(arr)
		return func(h H, row int) H { return k.bytes(h, values.Bytes(row)) }
	case arrow.LIST:
		offsets, elements := column.Elements(arr)
		add := k.adder(elements)
		return func(h H, row int) H {
			for i := offsets[row]; i < offsets[row+1]; i++ {
				h = add(h, int(i))
			}
			return h
		}
	case arrow.STRUCT:
		var fields []func(H, int) H
		for _, field := range column.Fields(arr) {
			fields = append(fields, k.adder(field))
		}
		return func(h H, row int) H {
			for _, add := range fields {
				h = add(h, row)
			}
			return h
		}
	}
	return adding(arr, k.long)
}

func adding[H, T any](arr arrow.Array, add func(H, T) H) func(H, int) H {
	values := column.Values[T](arr)
	return func(h H, row int) H { return add(h, values[row]) }
}

// shortestBytes returns the shortest big-endian two's-complement form of n, like Java's
// BigInteger.toByteArray. It writes to buf, which must be 16 bytes long.
func shortestBytes(buf []byte, n decimal.Num) []byte {
	binary.BigEndian.PutUint64(buf, uint64(n.HighBits()))
	binary.BigEndian.PutUint64(buf[8:], n.LowBits())
	for len(buf) > 1 && int8(buf[0]) == int8(buf[1])>>7 {
		buf = buf[1:]
	}
	return buf
}
