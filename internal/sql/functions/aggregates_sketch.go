package functions

import (
	"math"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/kernels/dense"
)

func bindApproxCountDistinct(c *call) expr.Expr {
	const minBits, maxBits = 4, 18
	c.optional(1, expr.Fixed(types.Double, 0.05))
	c.coerce(1, types.Double)
	deviation, ok := constant(c.args[1])
	if !ok || deviation.IsNull() {
		return c.mismatch(1, "a constant")
	}
	precision := math.Ceil(2 * math.Log(1.106/column.Values[float64](deviation.Value)[0]) / math.Ln2)
	if !(minBits <= precision && precision <= maxBits) {
		return c.refuse("FAILED_FUNCTION_CALL", "the relative deviation in %s must be from 0.0022 to 0.39", c.name)
	}
	c.requireOrdered(c.typeOf(0))
	return c.aggregate(types.Long, func() dense.Accumulator { return &hyperLogLog{precision: int(precision)} })
}

// A hyperLogLog estimates the number of distinct values in each group. It uses the same hash and registers as Spark.
type hyperLogLog struct {
	// precision is the number of hash bits that select a register.
	precision int
	// registers holds the registers of each group in turn. Each is one more than the
	// maximum number of leading zeros seen in the remaining hash bits.
	registers []uint8
}

func (h *hyperLogLog) of(id int32) []uint8 {
	return h.registers[int(id)<<h.precision:][:1<<h.precision]
}

func (h *hyperLogLog) Grow(n int)   { h.registers = column.Grow(h.registers, n<<h.precision) }
func (h *hyperLogLog) Bytes() int64 { return column.SizeOf(h.registers) }

func (h *hyperLogLog) Reset(ids []int32) {
	for _, id := range ids {
		clear(h.of(id))
	}
}

func (h *hyperLogLog) Update(a *column.Arena, ids []int32, args []arrow.Array) error {
	hashes := xxh64.hashes(&run{arena: a, dt: arrow.PrimitiveTypes.Int64, rows: len(ids)}, args[:1])
	valid := column.Valid(args[0])
	for row, hash := range column.Values[uint64](hashes) {
		if !valid.Null(row) {
			register := &h.of(ids[row])[hash>>(64-h.precision)]
			*register = max(*register, uint8(bits.LeadingZeros64(hash<<h.precision|1<<(h.precision-1))+1))
		}
	}
	return nil
}

func (h *hyperLogLog) State(a *column.Arena, ids []int32) []arrow.Array {
	offsets, data, state := column.NewBytes(a, arrow.BinaryTypes.Binary, len(ids), len(ids)<<h.precision, nil)
	for i, id := range ids {
		offsets[i+1] = offsets[i] + int32(copy(data[offsets[i]:], h.of(id)))
	}
	return []arrow.Array{state}
}

func (h *hyperLogLog) Merge(_ *column.Arena, ids []int32, state []arrow.Array) error {
	others := column.StringsOf(state[0])
	for i, id := range ids {
		registers := h.of(id)
		for r, other := range others.Bytes(i) {
			registers[r] = max(registers[r], other)
		}
	}
	return nil
}

func (h *hyperLogLog) Result(a *column.Arena, ids []int32) (arrow.Array, error) {
	counts, out := column.NewFixed[int64](a, arrow.PrimitiveTypes.Int64, len(ids), nil)
	for i, id := range ids {
		counts[i] = int64(math.Round(estimate(h.of(id))))
	}
	return out, nil
}

// estimate applies Flajolet's estimator: a harmonic mean or, for small counts, linear counting of the empty registers.
func estimate(registers []uint8) float64 {
	var inverses, empty float64
	for _, register := range registers {
		inverses += 1 / float64(uint64(1)<<register)
		if register == 0 {
			empty++
		}
	}
	m := float64(len(registers))
	alpha := 0.7213 / (1 + 1.079/m)
	switch m {
	case 16:
		alpha = 0.673
	case 32:
		alpha = 0.697
	case 64:
		alpha = 0.709
	}
	if raw := alpha * m * m / inverses; raw > 2.5*m || empty == 0 {
		return raw
	}
	return m * math.Log(m/empty)
}
