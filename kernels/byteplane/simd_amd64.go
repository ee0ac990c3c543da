//go:build !purego

package byteplane

import "golang.org/x/sys/cpu"

//go:generate go -C ../../tools run ./avx2 -pkg byteplane -out ../kernels/byteplane/avx2_amd64.s -stubs ../kernels/byteplane/avx2_amd64.go

// splitVectors is the vectorized part of Split. It returns how many values it has done.
func splitVectors(planes, values []byte, n int) int {
	planes = planes[:len(values)]
	switch {
	case cpu.X86.HasAVX2 && len(values) == 4*n:
		split4AVX2(&planes[0], &values[0], n, n/32)
	case cpu.X86.HasAVX2 && len(values) == 8*n:
		split8AVX2(&planes[0], &values[0], n, n/32)
	default:
		return 0
	}
	return n &^ 31
}
