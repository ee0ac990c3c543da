package kernels

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/zeebo/xxh3"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

// HashName identifies the hash function in checkpoints, whose key groups depend on it. It must change if the function ever does.
const HashName = "mix64-xxh3"

const (
	hashSeed   = 0x243F6A8885A308D3
	nullDigest = 0x13198A2E03707344
	// Any odd multipliers with well-spread bits would do. These are splitmix64's.
	firstMultiplier  = 0xBF58476D1CE4E5B9
	secondMultiplier = 0x94D049BB133111EB
)

// A Hasher hashes keys. The result is the same on every processor. It is also the same for every NaN, for both zeros, for a
// number at any width, and for a string whether or not it is dictionary-encoded. The zero value is ready for one goroutine to
// use.
type Hasher struct {
	digests []column.DictCache[[]uint64]
}

// Hash returns a hash for each of the n rows of keys.
func (h *Hasher) Hash(a *Arena, keys []arrow.Array, n int) []uint64 {
	hashes := column.Scratch[uint64](a, n)
	vector.Fill(hashes, hashSeed)
	h.digests = column.Grow(h.digests, len(keys))
	for i, key := range keys {
		if layout := column.LayoutOf(key.DataType()); layout != column.LayoutFixed {
			key = column.FlattenKey(a, key)
		}
		mixDigests(hashes, digest(a, key, &h.digests[i]))
	}
	return hashes
}

// mixScalar mixes one column's digests into the hashes.
func mixScalar(hashes, digests []uint64) {
	digests = digests[:len(hashes)]
	for row, h := range hashes {
		h = (h ^ digests[row]) * firstMultiplier
		h = (h ^ h>>32) * secondMultiplier
		hashes[row] = h ^ h>>32
	}
}

// digest reduces each value of a flat array to 64 bits.
func digest(a *Arena, key arrow.Array, cache *column.DictCache[[]uint64]) []uint64 {
	domain, valid := vector.DomainOf(key.DataType()), column.Valid(key)
	if domain == vector.DomainInt64 && valid == nil {
		return column.Values[uint64](key)
	}
	digests := column.Scratch[uint64](a, key.Len())
	switch {
	case domain == vector.DomainInt8:
		widen(digests, column.Values[int8](key))
	case domain == vector.DomainInt16:
		widen(digests, column.Values[int16](key))
	case domain == vector.DomainInt32:
		widen(digests, column.Values[int32](key))
	case domain == vector.DomainInt64:
		copy(digests, column.Values[uint64](key))
	case domain == vector.DomainFloat32:
		digestFloats(digests, column.Values[float32](key))
	case domain == vector.DomainFloat64:
		digestFloats(digests, column.Values[float64](key))
	case column.LayoutOf(key.DataType()) == column.LayoutFixed:
		for row, v := range column.Values[vector.Int128](key) {
			// The second term is zero for a value that fits 64 bits.
			digests[row] = v.Lo ^ uint64(v.Hi-int64(v.Lo)>>63)*firstMultiplier
		}
	default:
		digestTexts(digests, key, cache)
	}
	if valid != nil {
		for _, row := range SelectBits(a, column.Invert(a, column.Bitmap(valid), key.Len()), key.Len()) {
			digests[row] = nullDigest
		}
	}
	return digests
}

func widen[T vector.Integer](digests []uint64, values []T) {
	for row, v := range values {
		digests[row] = uint64(v)
	}
}

func digestFloats[T vector.Float](digests []uint64, values []T) {
	for row, v := range values {
		digests[row] = math.Float64bits(column.Canonical(float64(v)))
	}
}

// digestTexts hashes strings. For a dictionary that recurs, it hashes each distinct value only once.
func digestTexts(digests []uint64, key arrow.Array, cache *column.DictCache[[]uint64]) {
	if dict, ok := column.DictOf(key); ok {
		perCode, ok := cache.Get(dict, func() []uint64 {
			perCode := make([]uint64, dict.Values.Len())
			digestTexts(perCode, dict.Values, nil)
			return perCode
		})
		if ok {
			vector.Gather(digests, perCode, dict.Codes)
			return
		}
	}
	values := vector.TextsOf(key)
	if values.Codes == nil {
		start := values.Offsets[0]
		for row, end := range values.Offsets[1:][:len(digests)] {
			digests[row], start = xxh3.Hash(values.Data[start:end]), end
		}
		return
	}
	for row := range digests {
		digests[row] = xxh3.Hash(values.At(int32(row)))
	}
}
