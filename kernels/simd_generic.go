//go:build !amd64 || purego

package kernels

import "github.com/arrowstream/arrowstream/internal/base/column"

func compareInt32(words []uint64, op Comparison, left, right []int32) {
	compareNumbers(words, op, left, right)
}
func compareInt64(words []uint64, op Comparison, left, right []int64) {
	compareNumbers(words, op, left, right)
}
func selectWords(rows []int32, bitmap []byte, _ int) { selectSparse(rows, bitmap) }
func mixDigests(hashes, digests []uint64)            { mixScalar(hashes, digests) }

func lookUpBits(_, _ column.Bitmap, _ int, _ []int32) int { return 0 }

func haveLength(to column.Bitmap, offsets []int32, length int32) {
	haveLengthScalar(to, offsets, length)
}

func smallRemainders(_, _ []int64, _ int64) int { return 0 }
