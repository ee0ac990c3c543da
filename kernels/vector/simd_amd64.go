//go:build !purego

package vector

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

//go:generate go -C ../../tools run ./avx2 -pkg vector -out ../kernels/vector/avx2_amd64.s -stubs ../kernels/vector/avx2_amd64.go

func start[T any](values []T) *byte { return (*byte)(unsafe.Pointer(unsafe.SliceData(values))) }

func prefetch[T any](values []T, rows []int32) {
	var value T
	prefetchRows(start(values), int(unsafe.Sizeof(value)), rows)
}

// gatherFar is the part of Gather that prefetches, for a source too large for the cache. It returns how many rows it has done.
func gatherFar[T any](to, from []T, rows []int32) int {
	var value T
	switch unsafe.Sizeof(value) {
	case 4:
		return gatherFar4(start(to), start(from), len(from), rows)
	case 8:
		return gatherFar8(start(to), start(from), len(from), rows)
	}
	return 0
}

// maxVectors returns the unsigned maximum of the values that fill whole vectors, and the remaining values.
func maxVectors(values []int32) (maximum uint32, rest []int32) {
	if !cpu.X86.HasAVX2 {
		return 0, values
	}
	var lanes [8]uint32
	greatestAVX2(&lanes, unsafe.SliceData(values), len(values)/8)
	for _, lane := range lanes {
		maximum = max(maximum, lane)
	}
	return maximum, values[len(values)&^7:]
}

// addVectors adds to s the values that fill whole vectors, and returns the remaining values.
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
