package main

import (
	. "github.com/mmcloughlin/avo/build"   //nolint:revive // avo is written as assembly is
	. "github.com/mmcloughlin/avo/operand" //nolint:revive // likewise
	"github.com/mmcloughlin/avo/reg"
)

// order compares 64 rows at a time. Right advances by rightStride bytes for each vector, so a stride of zero compares all rows
// with one vector that holds a constant.
func order(name, element string, width int, greaterThan func(...Op), signs func(from, to Op)) {
	TEXT(name, NOSPLIT, "func(less, greater []uint64, left, right *"+element+", rightStride int)")
	Pragma("noescape")
	less, greater := Load(Param("less").Base(), GP64()), Load(Param("greater").Base(), GP64())
	words := Load(Param("less").Len(), GP64())
	left, right := Load(Param("left"), GP64()), Load(Param("right"), GP64())
	stride := Load(Param("rightStride"), GP64())
	repeat(words, func() {
		lessBits, greaterBits := GP64(), GP64()
		XORQ(lessBits, lessBits)
		XORQ(greaterBits, greaterBits)
		lanes := 32 / width
		for vector := range 64 / lanes {
			l, r := YMM(), YMM()
			VMOVDQU(Mem{Base: left, Disp: 32 * vector}, l)
			VMOVDQU(Mem{Base: right}, r)
			ADDQ(stride, right)
			collect := func(smaller, larger Op, into reg.GPVirtual) {
				mask, bits := YMM(), GP64()
				greaterThan(smaller, larger, mask)
				signs(mask, bits.As32())
				SHLQ(U8(vector*lanes), bits)
				ORQ(bits, into)
			}
			collect(l, r, lessBits)
			collect(r, l, greaterBits)
		}
		MOVQ(lessBits, Mem{Base: less})
		MOVQ(greaterBits, Mem{Base: greater})
		ADDQ(U8(8), less)
		ADDQ(U8(8), greater)
		ADDQ(U32(64*width), left)
	})
}

// selectBytes stores eight row numbers for each byte of a bitmap, from a table
// of the positions of its set bits, and advances by as many as are set.
func selectBytes() {
	TEXT("selectAVX2", NOSPLIT, "func(rows []int32, bitmap []byte, positions *[256][8]uint8)")
	Pragma("noescape")
	rows, bitmap := Load(Param("rows").Base(), GP64()), Load(Param("bitmap").Base(), GP64())
	n, positions := Load(Param("bitmap").Len(), GP64()), Load(Param("positions"), GP64())
	first, eight := YMM(), broadcast(8<<32|8)
	VPXOR(first, first, first)
	repeat(n, func() {
		bits, found := GP64(), YMM()
		MOVBQZX(Mem{Base: bitmap}, bits)
		VPMOVZXBD(Mem{Base: positions, Index: bits, Scale: 8}, found)
		VPADDD(first, found, found)
		VMOVDQU(found, Mem{Base: rows})
		POPCNTQ(bits, bits)
		LEAQ(Mem{Base: rows, Index: bits, Scale: 4}, rows)
		VPADDD(eight, first, first)
		INCQ(bitmap)
	})
}

// mix is one round of the hash function, for four rows at a time.
func mix() {
	TEXT("mixAVX2", NOSPLIT, "func(hashes, digests *uint64, vectors int, first, second uint64)")
	Pragma("noescape")
	hashes, digests := Load(Param("hashes"), GP64()), Load(Param("digests"), GP64())
	vectors := Load(Param("vectors"), GP64())
	var multipliers [2][2]reg.VecVirtual // low and high halves
	for i, name := range []string{"first", "second"} {
		low, high := splat(Load(Param(name), GP64())), YMM()
		VPSRLQ(U8(32), low, high)
		multipliers[i] = [2]reg.VecVirtual{low, high}
	}
	repeat(vectors, func() {
		h := YMM()
		VMOVDQU(Mem{Base: hashes}, h)
		VPXOR(Mem{Base: digests}, h, h)
		for _, m := range multipliers {
			// AVX2 multiplies only 32 bits by 32, so a 64-bit product takes three.
			high, cross := YMM(), YMM()
			VPSRLQ(U8(32), h, high)
			VPMULUDQ(m[0], high, high)
			VPMULUDQ(m[1], h, cross)
			VPMULUDQ(m[0], h, h)
			VPADDQ(high, cross, cross)
			VPSLLQ(U8(32), cross, cross)
			VPADDQ(cross, h, h)
			VPSRLQ(U8(32), h, high)
			VPXOR(high, h, h)
		}
		VMOVDQU(h, Mem{Base: hashes})
		ADDQ(U8(32), hashes)
		ADDQ(U8(32), digests)
	})
}

// lookUpBits looks up each code's bit in a table of 32 bits, eight codes at a time.
func lookUpBits() {
	TEXT("lookUpBitsAVX2", NOSPLIT, "func(to []byte, codes *int32, table uint64)")
	Pragma("noescape")
	to, n := Load(Param("to").Base(), GP64()), Load(Param("to").Len(), GP64())
	codes, table := Load(Param("codes"), GP64()), splat(Load(Param("table"), GP64()))
	repeat(n, func() {
		found, bits := YMM(), GP32()
		VPSRLVD(Mem{Base: codes}, table, found)
		VPSLLD(U8(31), found, found)
		VMOVMSKPS(found, bits)
		MOVB(bits.As8(), Mem{Base: to})
		INCQ(to)
		ADDQ(U8(32), codes)
	})
}

// haveLength marks the strings of one length, eight at a time.
func haveLength() {
	TEXT("haveLengthAVX2", NOSPLIT, "func(to []byte, offsets *int32, lengths uint64)")
	Pragma("noescape")
	to, n := Load(Param("to").Base(), GP64()), Load(Param("to").Len(), GP64())
	offsets, length := Load(Param("offsets"), GP64()), splat(Load(Param("lengths"), GP64()))
	repeat(n, func() {
		ends, bits := YMM(), GP32()
		VPADDD(Mem{Base: offsets}, length, ends)
		VPCMPEQD(Mem{Base: offsets, Disp: 4}, ends, ends)
		VMOVMSKPS(ends, bits)
		MOVB(bits.As8(), Mem{Base: to})
		INCQ(to)
		ADDQ(U8(32), offsets)
	})
}

// remainders divides four values at a time by multiplying. It is correct only for non-negative values below 2^31, so it also
// stores the OR of each lane's values in seen, for the caller to check.
func remainders() {
	TEXT("remaindersAVX2", NOSPLIT, "func(out, values *int64, vectors int, divisor, factor, shift uint64, seen *[4]int64)")
	Pragma("noescape")
	out, values := Load(Param("out"), GP64()), Load(Param("values"), GP64())
	divisor, factor := splat(Load(Param("divisor"), GP64())), splat(Load(Param("factor"), GP64()))
	shift, seen := splat(Load(Param("shift"), GP64())), broadcast(0)
	loop(Load(Param("vectors"), GP64()), func() {
		v, whole := YMM(), YMM()
		VMOVDQU(Mem{Base: values}, v)
		VPOR(v, seen, seen)
		VPMULUDQ(factor, v, whole)
		VPSRLVQ(shift, whole, whole)
		VPMULUDQ(divisor, whole, whole)
		VPSUBQ(whole, v, v)
		VMOVDQU(v, Mem{Base: out})
		ADDQ(U8(32), values)
		ADDQ(U8(32), out)
	})
	VMOVDQU(seen, Mem{Base: Load(Param("seen"), GP64())})
	leave()
}
