//go:build !purego

package kernels

import (
	"math/bits"
	"unsafe"

	"golang.org/x/sys/cpu"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

//go:generate go -C ../tools run ./avx2 -pkg kernels -out ../kernels/avx2_amd64.s -stubs ../kernels/avx2_amd64.go

func compareInt32(words []uint64, op Comparison, left, right []int32) {
	compareVectors(words, op, left, right, orderInt32AVX2)
}

func compareInt64(words []uint64, op Comparison, left, right []int64) {
	compareVectors(words, op, left, right, orderInt64AVX2)
}

func compareVectors[T int32 | int64](
	words []uint64, op Comparison, left, right []T,
	order func(less, greater []uint64, left, right *T, rightStride int),
) {
	whole := len(left) / 64
	if !cpu.X86.HasAVX2 || whole == 0 {
		compareNumbers(words, op, left, right)
		return
	}
	// Both arrays escape to the heap, so they share one allocation.
	var scratch struct {
		greater  [128]uint64
		constant [8]T
	}
	step := strideOf(len(right))
	vector.Fill(scratch.constant[:], right[0])
	for first := 0; first < whole; first += len(scratch.greater) {
		less, operand := words[first:min(first+len(scratch.greater), whole)], &scratch.constant[0]
		if step != 0 {
			operand = &right[first*64]
		}
		order(less, scratch.greater[:], &left[first*64], operand, 32*step)
		for w := range less {
			less[w] = op.combine(less[w], scratch.greater[w])
		}
	}
	if rest := left[whole*64:]; len(rest) > 0 {
		compareNumbers(words[whole:], op, rest, right[whole*64*step:])
	}
}

// setPositions lists, for each value of a byte, the positions of its set bits.
var setPositions = func() (table [256][8]uint8) {
	for b := range table {
		found := 0
		for position := range uint8(8) {
			table[b][found] = position
			found += b >> position & 1
		}
	}
	return table
}()

func selectWords(rows []int32, bitmap []byte, count int) {
	// The vector loop costs the same at any density, and is faster once about one bit in 16 is set; see BenchmarkSelect.
	if cpu.X86.HasAVX2 && count > len(bitmap)/2 {
		selectAVX2(rows, bitmap, &setPositions)
	} else {
		selectSparse(rows, bitmap)
	}
}

func mixDigests(hashes, digests []uint64) {
	done := 0
	digests = digests[:len(hashes)]
	if cpu.X86.HasAVX2 {
		done = len(hashes) &^ 3
		mixAVX2(unsafe.SliceData(hashes), unsafe.SliceData(digests), done/4, firstMultiplier, secondMultiplier)
	}
	mixScalar(hashes[done:], digests[done:])
}

// lookUpBits is the vectorized part of gatherBits, for a source of at most 32 bits. It does whole words only, and returns how
// many rows it has done.
func lookUpBits(to, from column.Bitmap, size int, rows []int32) int {
	if !cpu.X86.HasAVX2 || size > 32 {
		return 0
	}
	var table uint64
	for i := range size {
		table |= vector.Bit(from.Get(i)) << i
	}
	done := len(rows) &^ 63
	lookUpBitsAVX2(to[:done/8], unsafe.SliceData(rows), table<<32|table)
	return done
}

func haveLength(to column.Bitmap, offsets []int32, length int32) {
	if cpu.X86.HasAVX2 {
		haveLengthAVX2(to, &offsets[0], uint64(length)<<32|uint64(length))
	} else {
		haveLengthScalar(to, offsets, length)
	}
}

// smallRemainders is the vectorized part of constantRemainders. It applies only if the divisor and all values are non-negative
// and below 2^31, and returns how many values it has done.
func smallRemainders(out, values []int64, divisor int64) int {
	if !cpu.X86.HasAVX2 || len(values) < 4 || uint64(divisor|values[0]) >= 1<<31 {
		return 0
	}
	var seen [4]int64
	shift := 31 + uint64(bits.Len64(uint64(divisor-1)))
	remaindersAVX2(&out[:len(values)][0], &values[0], len(values)/4, uint64(divisor), 1<<shift/uint64(divisor)+1, shift, &seen)
	if uint64(seen[0]|seen[1]|seen[2]|seen[3]) >= 1<<31 {
		return 0
	}
	return len(values) &^ 3
}
