package main

import (
	. "github.com/mmcloughlin/avo/build"   //nolint:revive // avo is written as assembly is
	. "github.com/mmcloughlin/avo/operand" //nolint:revive // likewise
)

// prefetchRows prefetches the value at each row. A prefetch never faults, so the rows may be out of range.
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

// gatherFar copies values of one width, prefetching as it goes. It stops at a row that is out of range, or when too few rows
// remain to look ahead, and returns how many it has done.
func gatherFar(name string, width uint8, move func(from, to Op)) {
	TEXT(name, NOSPLIT, "func(to, from *byte, size int, rows []int32) int")
	Pragma("noescape")
	to, from, size := Load(Param("to"), GP64()), Load(Param("from"), GP64()), Load(Param("size"), GP64())
	rows, end := Load(Param("rows").Base(), GP64()), Load(Param("rows").Len(), GP64())
	done, row := GP64(), GP64()
	value := map[uint8]Op{4: row.As32(), 8: row}[width]
	XORQ(done, done)
	SUBQ(U8(prefetchDistance), end)
	JLE(LabelRef("done"))
	Label("loop")
	MOVL(Mem{Base: rows, Index: done, Scale: 4, Disp: 4 * prefetchDistance}, row.As32())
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

// greatest reduces unsigned values, eight at a time, to the maximum of each of eight lanes.
func greatest() {
	TEXT("greatestAVX2", NOSPLIT, "func(lanes *[8]uint32, values *int32, vectors int)")
	Pragma("noescape")
	lanes, values := Load(Param("lanes"), GP64()), Load(Param("values"), GP64())
	maximum := YMM()
	VMOVDQU(Mem{Base: lanes}, maximum)
	loop(Load(Param("vectors"), GP64()), func() {
		VPMAXUD(Mem{Base: values}, maximum, maximum)
		ADDQ(U8(32), values)
	})
	VMOVDQU(maximum, Mem{Base: lanes})
	leave()
}

// summarize reduces values, four at a time, to the minimum, maximum and sum of each of four lanes. A new extreme is rare, so a
// branch around the update keeps each comparison from waiting for the previous one.
func summarize() {
	TEXT("summarizeAVX2", NOSPLIT, "func(lanes *[3][4]int64, values *int64, vectors int)")
	Pragma("noescape")
	lanes, values := Load(Param("lanes"), GP64()), Load(Param("values"), GP64())
	held := []Op{YMM(), YMM(), YMM()}
	minimum, maximum, sum := held[0], held[1], held[2]
	for i, vector := range held {
		VMOVDQU(Mem{Base: lanes, Disp: 32 * i}, vector)
	}
	loop(Load(Param("vectors"), GP64()), func() {
		v, below, above, either, bits := YMM(), YMM(), YMM(), YMM(), GP32()
		VMOVDQU(Mem{Base: values}, v)
		VPADDQ(v, sum, sum)
		VPCMPGTQ(v, minimum, below)
		VPCMPGTQ(maximum, v, above)
		VPOR(below, above, either)
		VMOVMSKPD(either, bits)
		TESTL(bits, bits)
		JZ(LabelRef("within"))
		VBLENDVPD(below, v, minimum, minimum)
		VBLENDVPD(above, v, maximum, maximum)
		Label("within")
		ADDQ(U8(32), values)
	})
	for i, vector := range held {
		VMOVDQU(vector, Mem{Base: lanes, Disp: 32 * i})
	}
	leave()
}
