package main

import (
	. "github.com/mmcloughlin/avo/build"   //nolint:revive // avo is written as assembly is
	. "github.com/mmcloughlin/avo/operand" //nolint:revive // likewise
)

// prefetchRows asks for a value at each row. A prefetch never faults, so the rows may be any.
func prefetchRows() {
	TEXT("prefetchRows", NOSPLIT, "func(values *byte, width int, rows []int32)")
	Pragma("noescape")
	values, width := Load(Param("values"), GP64()), Load(Param("width"), GP64())
	rows, n := Load(Param("rows").Base(), GP64()), Load(Param("rows").Len(), GP64())
	loop(n, func() {
		at := GP64()
		MOVLQSX(Mem{Base: rows}, at)
		IMULQ(width, at)
		PREFETCHT0(Mem{Base: values, Index: at, Scale: 1})
		ADDQ(U8(4), rows)
	})
	RET()
}

// gatherFar copies values of one width, and prefetches as it goes. It stops at a row that is out of
// range, or so far before the last that it can still look ahead, and returns how many it has done.
func gatherFar(name string, width uint8, move func(from, to Op)) {
	TEXT(name, NOSPLIT, "func(to, from *byte, size int, rows []int32) int")
	Pragma("noescape")
	to, from, size := Load(Param("to"), GP64()), Load(Param("from"), GP64()), Load(Param("size"), GP64())
	rows, end := Load(Param("rows").Base(), GP64()), Load(Param("rows").Len(), GP64())
	done, row := GP64(), GP64()
	value := map[uint8]Op{4: row.As32(), 8: row}[width]
	XORQ(done, done)
	SUBQ(U8(ahead), end)
	JLE(LabelRef("done"))
	Label("loop")
	MOVL(Mem{Base: rows, Index: done, Scale: 4, Disp: 4 * ahead}, row.As32())
	PREFETCHT0(Mem{Base: from, Index: row, Scale: width})
	MOVLQSX(Mem{Base: rows, Index: done, Scale: 4}, row)
	CMPQ(row, size)
	JAE(LabelRef("done"))
	move(Mem{Base: from, Index: row, Scale: width}, value)
	move(value, Mem{Base: to, Index: done, Scale: width})
	INCQ(done)
	CMPQ(done, end)
	JB(LabelRef("loop"))
	Label("done")
	Store(done, ReturnIndex(0))
	RET()
}

// greatest folds eight unsigned values at a time into eight lanes.
func greatest() {
	TEXT("greatestAVX2", NOSPLIT, "func(lanes *[8]uint32, values *int32, vectors int)")
	Pragma("noescape")
	lanes, values := Load(Param("lanes"), GP64()), Load(Param("values"), GP64())
	most := YMM()
	VMOVDQU(Mem{Base: lanes}, most)
	loop(Load(Param("vectors"), GP64()), func() {
		VPMAXUD(Mem{Base: values}, most, most)
		ADDQ(U8(32), values)
	})
	VMOVDQU(most, Mem{Base: lanes})
	leave()
}

// summarize folds four values at a time into four lanes each of the least, the greatest and the sum.
// A new extreme is rare, so a branch keeps the comparisons from waiting for one another.
func summarize() {
	TEXT("summarizeAVX2", NOSPLIT, "func(lanes *[3][4]int64, values *int64, vectors int)")
	Pragma("noescape")
	lanes, values := Load(Param("lanes"), GP64()), Load(Param("values"), GP64())
	held := []Op{YMM(), YMM(), YMM()}
	least, most, sum := held[0], held[1], held[2]
	for i, vector := range held {
		VMOVDQU(Mem{Base: lanes, Disp: 32 * i}, vector)
	}
	loop(Load(Param("vectors"), GP64()), func() {
		v, below, above, either, bits := YMM(), YMM(), YMM(), YMM(), GP32()
		VMOVDQU(Mem{Base: values}, v)
		VPADDQ(v, sum, sum)
		VPCMPGTQ(v, least, below)
		VPCMPGTQ(most, v, above)
		VPOR(below, above, either)
		VMOVMSKPD(either, bits)
		TESTL(bits, bits)
		JZ(LabelRef("within"))
		VBLENDVPD(below, v, least, least)
		VBLENDVPD(above, v, most, most)
		Label("within")
		ADDQ(U8(32), values)
	})
	for i, vector := range held {
		VMOVDQU(vector, Mem{Base: lanes, Disp: 32 * i})
	}
	leave()
}
