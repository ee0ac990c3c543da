package byteplane

import (
	"math/rand/v2"
	"testing"
)

func TestPlanesHoldEachByteInItsPlace(t *testing.T) {
	noise := rand.NewChaCha8([32]byte{})
	for _, width := range []int{1, 2, 4, 8, 16} {
		for _, n := range []int{1, 8, 31, 32, 33, 109} {
			values, planes, back := make([]byte, width*n), make([]byte, width*n), make([]byte, width*n)
			_, _ = noise.Read(values)
			Split(planes, values, n)
			Join(back, planes, n)
			for at, b := range values {
				if planes[at%width*n+at/width] != b || back[at] != b {
					t.Fatalf("byte %d of %d values of width %d is out of place", at, n, width)
				}
			}
		}
	}
}
