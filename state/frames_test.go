package state

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/arrowstream/arrowstream/internal/testing/check"
)

func TestPlanesOfEveryKindShrinkAndComeBack(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	c, err := newCodec(1)
	check.OK(t, err)
	for name, kind := range map[string]struct {
		at func(i int) int
		// percent is the most of its size that the plane may keep.
		percent int
	}{
		"constant":   {func(int) int { return 7 }, 2},
		"counter":    {func(i int) int { return 3 * i }, 9},
		"runs":       {func(i int) int { return (i / 50) * (i / 50) }, 15},
		"skewed":     {func(int) int { return r.IntN(4) }, 30},
		"noise":      {func(int) int { return r.Int() }, 102},
		"misleading": {func(i int) int { return r.Int() * min(1, i%(framedPlane/8)/50) }, 102},
	} {
		for _, n := range []int{framedPlane, mostFramed, mostFramed + 1, 2*mostFramed + framedPlane} {
			s := &spelling{bytes: []byte("head")}
			for range 2 {
				s.planes = append(s.planes, extent{len(s.bytes), len(s.bytes) + n})
				for i := range n {
					s.bytes = append(s.bytes, byte(kind.at(i)))
				}
			}
			s.bytes = append(s.bytes, "tail"...)
			frames := c.compress(nil, s)
			got, err := c.decoder.DecodeAll(frames, nil)
			check.OK(t, err)
			size, err := contentSize(frames)
			check.OK(t, err)
			if !bytes.Equal(got, s.bytes) || int(size) != len(got) || 100*len(frames) > kind.percent*len(got) {
				t.Errorf("%s planes of %d take %d bytes, and come back as %d, stated as %d", name, n, len(frames), len(got), size)
			}
		}
	}
}

// Noise with short runs looks skewed to a sample, and a Huffman code then saves next to nothing.
func TestPlanesThatBarelyShrinkComeBack(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	c, err := newCodec(1)
	check.OK(t, err)
	for range 3000 {
		plane, repeats, zeros := make([]byte, framedPlane+r.IntN(50)), r.Float64()*0.7, r.Float64()*0.03
		for i := 1; i < len(plane); i++ {
			if r.Float64() < repeats {
				plane[i] = plane[i-1]
			} else if r.Float64() > zeros {
				plane[i] = byte(r.Int())
			}
		}
		got, err := c.decoder.DecodeAll(c.compress(nil, &spelling{plane, []extent{{0, len(plane)}}}), nil)
		check.OK(t, err)
		if !bytes.Equal(got, plane) {
			t.Fatal("a plane came back changed")
		}
	}
}
