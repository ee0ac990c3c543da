package main

import (
	. "github.com/mmcloughlin/avo/build"   //nolint:revive // avo is written as assembly is
	. "github.com/mmcloughlin/avo/operand" //nolint:revive // likewise
)

// locate probes four slots at a time, so that a short probe has no branch to mispredict. One comparison detects both ways in
// which a probe ends: a low half that is zero, or a high half that equals the tag. There must be at least one row.
func locate() {
	TEXT("locateAVX2", NOSPLIT,
		"func(slots []uint64, shift uint64, hashes []uint64, from, to int, stops *uint32, ids, matched, missed *int32) int")
	Pragma("noescape")
	slots, size := Load(Param("slots").Base(), GP64()), Load(Param("slots").Len(), GP64())
	hashes := Load(Param("hashes").Base(), GP64())
	shift, row := Load(Param("shift"), GP64()), GP64()
	Load(Param("from"), row)
	stops, ids := Load(Param("stops"), GP64()), Load(Param("ids"), GP64())
	matched, missed := Load(Param("matched"), GP64()), Load(Param("missed"), GP64())
	highHalves, wanted, equal, at, bits := broadcast(0xFFFFFFFF<<32), YMM(), YMM(), GP64(), GP64()

	Label("row")
	LEAQ(Mem{Base: row, Disp: prefetchDistance}, at)
	CMPQ(at, memory(Param("hashes").Len()))
	CMOVQCC(row, at)
	SHRXQ(shift, Mem{Base: hashes, Index: at, Scale: 8}, at)
	PREFETCHT0(Mem{Base: slots, Index: at, Scale: 8})
	PREFETCHT0(Mem{Base: slots, Index: at, Scale: 8, Disp: 24})
	SHRXQ(shift, Mem{Base: hashes, Index: row, Scale: 8}, at)
	VPBROADCASTQ(Mem{Base: hashes, Index: row, Scale: 8}, wanted)
	VPAND(highHalves, wanted, wanted)
	Label("look")
	VPCMPEQD(Mem{Base: slots, Index: at, Scale: 8}, wanted, equal)
	VMOVMSKPS(equal, bits.As32())
	TZCNTL(bits.As32(), bits.As32())
	JCS(LabelRef("further"))
	SHRL(U8(1), bits.As32())
	ADDQ(bits, at)
	CMPQ(at, size)
	JAE(LabelRef("wrap"))
	MOVL(at.As32(), Mem{Base: stops, Index: row, Scale: 4})
	MOVL(Mem{Base: slots, Index: at, Scale: 8}, bits.As32())
	DECQ(bits)
	MOVL(bits.As32(), Mem{Base: ids, Index: row, Scale: 4})
	MOVL(row.As32(), Mem{Base: matched})
	MOVL(row.As32(), Mem{Base: missed})
	SARQ(U8(63), bits)
	LEAQ(Mem{Base: matched, Index: bits, Scale: 4, Disp: 4}, matched)
	NEGQ(bits)
	LEAQ(Mem{Base: missed, Index: bits, Scale: 4}, missed)
	INCQ(row)
	CMPQ(row, memory(Param("to")))
	JB(LabelRef("row"))
	SUBQ(Load(Param("matched"), GP64()), matched)
	SHRQ(U8(2), matched)
	Store(matched, ReturnIndex(0))
	leave()

	Label("further")
	ADDQ(U8(4), at)
	JMP(LabelRef("look"))
	Label("wrap")
	XORQ(at, at)
	JMP(LabelRef("look"))
}
