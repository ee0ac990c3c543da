// Avx2 generates the AVX2 loops of the package that -pkg names. Run it with `go generate ./kernels/...`.
//
// Each loop handles whole vectors only, and leaves the remaining values to the equivalent loop in Go.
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

// repeat runs body count times, which may be zero, and then returns from the function.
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

// prefetchDistance is how many rows ahead a value is prefetched. It is enough to hide the latency of main memory.
const prefetchDistance = 48

// memory returns an argument's address on the stack. Using it in place saves a register.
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
