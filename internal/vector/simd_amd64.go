//go:build !purego

package vector

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

//go:generate go -C ../../tools run ./avx2 -pkg vector -out ../internal/vector/avx2_amd64.s -stubs ../internal/vector/avx2_amd64.go

func prefetch[T any](values []T, rows []int32) {
	var value T
	prefetchRows((*byte)(unsafe.Pointer(unsafe.SliceData(values))), int(unsafe.Sizeof(value)), rows)
}

// greatestVectors returns the greatest of the first values, unsigned, and the values that are left.
func greatestVectors(values []int32) (most uint32, rest []int32) {
	if !cpu.X86.HasAVX2 {
		return 0, values
	}
	var lanes [8]uint32
	greatestAVX2(&lanes, unsafe.SliceData(values), len(values)/8)
	for _, lane := range lanes {
		most = max(most, lane)
	}
	return most, values[len(values)&^7:]
}

// addVectors adds the first values to s, and returns those that are left.
func (s *Summary) addVectors(values []int64) (rest []int64) {
	if !cpu.X86.HasAVX2 {
		return values
	}
	lanes := [3][4]int64{{s.Min, s.Min, s.Min, s.Min}, {s.Max, s.Max, s.Max, s.Max}}
	summarizeAVX2(&lanes, unsafe.SliceData(values), len(values)/4)
	for lane := range 4 {
		*s = Summary{min(s.Min, lanes[0][lane]), max(s.Max, lanes[1][lane]), s.Sum + lanes[2][lane]}
	}
	return values[len(values)&^3:]
}
