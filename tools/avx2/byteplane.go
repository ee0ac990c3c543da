package main

import (
	"slices"

	. "github.com/mmcloughlin/avo/build"   //nolint:revive // avo is written as assembly is
	. "github.com/mmcloughlin/avo/operand" //nolint:revive // likewise
	"github.com/mmcloughlin/avo/reg"
)

// split makes byte planes of 32 values at a time, 16 in each half of the vectors. Each round puts all even bytes before all
// odd ones, which rotates the bits of a byte's position by one.
func split(name string, width int) {
	TEXT(name, NOSPLIT, "func(planes, values *byte, stride, groups int)")
	Pragma("noescape")
	planes, values := Load(Param("planes"), GP64()), Load(Param("values"), GP64())
	stride, groups := Load(Param("stride"), GP64()), Load(Param("groups"), GP64())
	low := broadcast(0x00FF00FF00FF00FF)
	repeat(groups, func() {
		// The registers are fixed because avo would otherwise allocate some that only AVX-512 has.
		vectors := []reg.VecPhysical{reg.Y2, reg.Y3, reg.Y4, reg.Y5, reg.Y6, reg.Y7, reg.Y8, reg.Y9}[:width]
		even, other := reg.Y10, reg.Y11
		for i := range vectors {
			VMOVDQU(Mem{Base: values, Disp: 16 * i}, vectors[i].AsX())
			VINSERTI128(U8(1), Mem{Base: values, Disp: 16 * (width + i)}, vectors[i], vectors[i])
		}
		for round := 1; round < width; round *= 2 {
			var evens, odds []reg.VecPhysical
			for pair := range slices.Chunk(vectors, 2) {
				VPAND(low, pair[0], even)
				VPAND(low, pair[1], other)
				VPACKUSWB(other, even, even)
				VPSRLW(U8(8), pair[0], pair[0])
				VPSRLW(U8(8), pair[1], pair[1])
				VPACKUSWB(pair[1], pair[0], pair[0])
				evens, odds, even = append(evens, even), append(odds, pair[0]), pair[1]
			}
			vectors = slices.Concat(evens, odds)
		}
		plane := GP64()
		MOVQ(planes, plane)
		for _, vector := range vectors {
			VMOVDQU(vector, Mem{Base: plane})
			ADDQ(stride, plane)
		}
		ADDQ(U8(32), planes)
		ADDQ(U32(32*width), values)
	})
}
