package functions

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

func randomFunctions() []function {
	return []function{
		{"rand random", "[seed]", "A random double that is at least 0 and less than 1.", randomDoubles((*generator).double)},
		{"randn", "[seed]", "A random double from the standard normal distribution.", randomDoubles((*generator).gaussian)},
		{"uniform", "min, max[, seed]", "A random number from `min` up to `max`. It is an integer if both bounds are.", bindUniform},
		{"randstr", "length[, seed]", "A random string of `length` letters and digits.", bindRandomString},
		{"shuffle", "array[, seed]", "The elements in random order.", bindShuffle},
		{"uuid", "[seed]", "A version 4 UUID. It is predictable, so do not use it as a secret.", bindUUID},
		{"monotonically_increasing_id", "", "A bigint that increases with each row in source order, and jumps ahead with each micro-batch.",
			bindRowID},
	}
}

// seed removes the optional seed argument at index i. It returns a function that derives the
// generator's key for a micro-batch, so that a replay generates the same values.
func (c *call) seed(i int) func(expr.BatchInfo) [32]byte {
	if i == len(c.args) {
		site := c.Site
		return func(m expr.BatchInfo) [32]byte {
			return sha256.Sum256(fmt.Appendf(nil, "%s %d %d %d", m.Query, m.Ordinal, m.Clock, site))
		}
	}
	var seed int64
	switch literal, ok := constant(c.args[i]); {
	case !ok:
		c.refuse("SEED_EXPRESSION_IS_UNFOLDABLE", "the seed of %s must be a constant", c.name)
	case !literal.IsNull() && !literal.T.IsIntegral():
		c.mismatch(i, "an integer")
	case !literal.IsNull():
		seed = literal.Int()
	}
	c.args = c.args[:i]
	return func(m expr.BatchInfo) (key [32]byte) {
		// The large odd multiplier keeps the keys for one seed's micro-batches apart from those for neighboring seeds.
		binary.BigEndian.PutUint64(key[:], uint64(seed)+uint64(m.Ordinal)*0x9E3779B97F4A7C15)
		return key
	}
}

// volatileCall returns a call whose loop is created again for each micro-batch, and which sees the rows in source order.
func (c *call) volatileCall(result *types.Type, start func(expr.BatchInfo) loop) expr.Expr {
	e := c.custom(result, neverFails, nil)
	e.Volatile, e.Start = true, func(m expr.BatchInfo) expr.Kernel { return start(m).kernel(result, false) }
	return e
}

// A generator is Spark's XORShiftRandom, so a seed gives the same values as in Spark's first partition.
type generator struct {
	state uint64
	// Normal values are generated in pairs. If hasSpare is set, spare holds the second of the last pair.
	spare    float64
	hasSpare bool
}

func newGenerator(key [32]byte) *generator {
	const arraySeed = 0x3c074a61
	words := func(seed uint32) uint32 { return murmurLong(seed, binary.LittleEndian.Uint64(key[:])) }
	low := words(arraySeed)
	return &generator{state: uint64(words(low))<<32 | uint64(low)}
}

func (g *generator) next(bits int) uint64 {
	g.state ^= g.state << 21
	g.state ^= g.state >> 35
	g.state ^= g.state << 4
	return g.state & (1<<bits - 1)
}

func (g *generator) double() float64 { return float64(g.next(26)<<27+g.next(27)) / (1 << 53) }

// gaussian returns a value from the standard normal distribution, by Marsaglia's polar method.
func (g *generator) gaussian() float64 {
	g.hasSpare = !g.hasSpare
	if !g.hasSpare {
		return g.spare
	}
	for {
		x, y := 2*g.double()-1, 2*g.double()-1
		if s := float64(x*x) + float64(y*y); 0 < s && s < 1 {
			scale := math.Sqrt(-2 * math.Log(s) / s)
			g.spare = y * scale
			return x * scale
		}
	}
}

func randomDoubles(draw func(*generator) float64) binding {
	return func(c *call) expr.Expr {
		key := c.seed(0)
		return c.volatileCall(types.Double, func(m expr.BatchInfo) loop {
			g := newGenerator(key(m))
			return eachRow(func(*rowState) float64 { return draw(g) })
		})
	}
}

func eachRow[R any](f func(*rowState) R) loop {
	return liftRows(func(r *run, _ []arrow.Array) func(int) R { return func(int) R { return f(&r.rowState) } })
}

func bindUniform(c *call) expr.Expr {
	for i := range 2 {
		if _, ok := constant(c.args[i]); !ok || !c.typeOf(i).IsNumeric() && c.kindOf(i) != types.KindNull {
			return c.mismatch(i, "a constant number")
		}
	}
	var t *types.Type
	switch first, second := c.typeOf(0), c.typeOf(1); {
	case first.Kind == types.KindDecimal && second.IsIntegral():
		t = first
	case second.Kind == types.KindDecimal && first.IsIntegral():
		t = second
	default:
		t = c.unify(c.args[:2])
	}
	if t.Kind == types.KindNull {
		return expr.Null(types.Double)
	}
	low, high := c.cast(c.args[0], types.Double), c.cast(c.args[1], types.Double)
	return c.cast(c.apply("+", low, c.apply("*", c.apply("-", high, low), c.apply("rand", c.args[2:]...))), t)
}

func bindRandomString(c *call) expr.Expr {
	const alphabet, maxLength = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ", 1 << 16
	key := c.seed(1)
	c.want(types.Int)
	length, ok := constant(c.args[0])
	if !ok || length.IsNull() || length.Int() < 0 || length.Int() > maxLength {
		return c.refuse("INVALID_PARAMETER_VALUE.LENGTH", "the length in randstr must be a constant from 0 to %d", maxLength)
	}
	return c.volatileCall(types.String, func(m expr.BatchInfo) loop {
		g := newGenerator(key(m))
		return eachRow(func(c *rowState) string {
			buf := c.buffer()
			for range length.Int() {
				n := int32(g.next(32)) % int32(len(alphabet))
				buf = append(buf, alphabet[max(n, -n)])
			}
			return c.keep(buf)
		})
	})
}

func bindShuffle(c *call) expr.Expr {
	t, key := c.array(0), c.seed(1)
	return c.volatileCall(t, func(m expr.BatchInfo) loop {
		random := rand.New(rand.NewChaCha8(key(m)))
		return selectElements(func(*run, arrow.Array, []arrow.Array) elementSelector {
			return func(_ int, list []int32) []int32 {
				random.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
				return list
			}
		})
	})
}

func bindUUID(c *call) expr.Expr {
	key := c.seed(0)
	return c.volatileCall(types.String, func(m expr.BatchInfo) loop {
		random := rand.NewChaCha8(key(m))
		return eachRow(func(c *rowState) string {
			var id [16]byte
			binary.BigEndian.PutUint64(id[:], random.Uint64()&^0xF000|0x4000)
			binary.BigEndian.PutUint64(id[8:], random.Uint64()>>2|1<<63)
			buf := c.buffer()
			for _, part := range [...][]byte{id[:4], id[4:6], id[6:8], id[8:10], id[10:]} {
				buf = hex.AppendEncode(append(buf, '-'), part)
			}
			return c.keep(buf)[1:]
		})
	})
}

func bindRowID(c *call) expr.Expr {
	const rowBits = 33
	return c.volatileCall(types.Long, func(m expr.BatchInfo) loop {
		last := m.Ordinal<<rowBits - 1
		return eachRow(func(*rowState) int64 {
			last++
			return last
		})
	})
}
