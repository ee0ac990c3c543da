// Avx2 generates the AVX2 loops of the package that -pkg names. Run it with `go generate ./kernels/...`.
//
// Each loop does whole vectors only, and leaves the rest to its Go twin.
package main

import (
	"flag"

	. "github.com/mmcloughlin/avo/build" //nolint:revive // avo is written as assembly is
	"github.com/mmcloughlin/avo/gotypes"
	. "github.com/mmcloughlin/avo/operand" //nolint:revive // likewise
	"github.com/mmcloughlin/avo/reg"
)

func main() {
	ConstraintExpr("!purego")
	flag.Parse()
	switch flag.Lookup("pkg").Value.String() {
	case "kernels":
		order("orderInt32AVX2", "int32", 4, VPCMPGTD, VMOVMSKPS)
		order("orderInt64AVX2", "int64", 8, VPCMPGTQ, VMOVMSKPD)
		selectBytes()
		mix()
		lookUpBits()
		haveLength()
		remainders()
	case "vector":
		prefetchRows()
		gatherFar("gatherFar4", 4, MOVL)
		gatherFar("gatherFar8", 8, MOVQ)
		greatest()
		summarize()
	case "dense":
		locate()
	case "byteplane":
		split("split4AVX2", 4)
		split("split8AVX2", 8)
	}
	Generate()
}

// repeat runs body count times, which may be none, and returns from the function.
func repeat(count reg.Register, body func()) {
	loop(count, body)
	leave()
}

func loop(count reg.Register, body func()) {
	TESTQ(count, count)
	JZ(LabelRef("done"))
	Label("loop")
	body()
	DECQ(count)
	JNZ(LabelRef("loop"))
	Label("done")
}

func leave() {
	VZEROUPPER()
	RET()
}

// ahead is how many rows before its use a value is prefetched: enough to cover a trip to memory.
const ahead = 48

// memory is an argument where it lies, which spares a register.
func memory(argument gotypes.Component) Mem {
	resolved, err := argument.Resolve()
	if err != nil {
		panic(err)
	}
	return resolved.Addr
}

func broadcast(value uint64) reg.VecVirtual {
	scalar := GP64()
	MOVQ(U64(value), scalar)
	return splat(scalar)
}

func splat(scalar reg.Register) reg.VecVirtual {
	vector := YMM()
	VMOVQ(scalar, vector.AsX())
	VPBROADCASTQ(vector.AsX(), vector)
	return vector
}
