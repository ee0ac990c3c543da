package decimal

import (
	"math/big"
	"math/rand/v2"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

func ten(digits int32) *big.Int {
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(digits)), nil)
}

// draw favours the digits that make ties and carries.
func draw(r *rand.Rand) (Exact, *big.Rat) {
	n, digits := new(big.Int), []string{"0123456789", "05", "9", "09"}[r.IntN(4)]
	for range r.IntN(maxDigits + 1) {
		n.Mul(n, ten(1)).Add(n, big.NewInt(int64(digits[r.IntN(len(digits))]-'0')))
	}
	if r.IntN(2) == 0 {
		n.Neg(n)
	}
	scale := r.Int32N(maxDigits + 1)
	return Of(decimal128.FromBigInt(n), scale), new(big.Rat).SetFrac(n, ten(scale))
}

func rounded(x *big.Rat, scale int32, mode Rounding) *big.Int {
	whole, rest := new(big.Int).QuoRem(new(big.Int).Mul(x.Num(), ten(scale)), x.Denom(), new(big.Int))
	sign := rest.Sign()
	half := rest.Lsh(rest, 1).CmpAbs(x.Denom())
	away := map[Rounding]bool{HalfUp: half >= 0, HalfEven: half > 0 || half == 0 && whole.Bit(0) == 1, Floor: sign < 0, Ceiling: sign > 0}
	if away[mode] {
		whole.Add(whole, big.NewInt(int64(sign)))
	}
	return whole
}

func TestArithmeticAgreesWithRationals(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		x, bigX := draw(r)
		y, bigY := draw(r)
		scale, mode := r.Int32N(maxDigits+1), Rounding(r.IntN(int(Ceiling)+1))
		check := func(name string, got Exact, exact *big.Rat, mode Rounding) {
			want := rounded(exact, scale, mode)
			if n, ok := got.Fit(maxDigits, scale); ok != (want.CmpAbs(ten(maxDigits)) < 0) || ok && n.BigInt().Cmp(want) != 0 {
				t.Fatalf("%s of %s and %s at scale %d: got %s, %t, want %s", name, bigX, bigY, scale, n.BigInt(), ok, want)
			}
		}
		check("round", x.Round(scale, mode), bigX, mode)
		check("add", x.Add(y), new(big.Rat).Add(bigX, bigY), HalfUp)
		check("sub", x.Sub(y), new(big.Rat).Sub(bigX, bigY), HalfUp)
		check("mul", x.Mul(y), new(big.Rat).Mul(bigX, bigY), HalfUp)
		if bigY.Sign() != 0 {
			quotient := new(big.Rat).Quo(bigX, bigY)
			check("div", x.Div(y, scale), quotient, HalfUp)
			multiple := new(big.Rat).SetInt(rounded(quotient, 0, Down))
			check("rem", x.Rem(y), multiple.Sub(bigX, multiple.Mul(multiple, bigY)), HalfUp)
		}
	}
}
