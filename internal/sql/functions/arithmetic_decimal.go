package functions

import (
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/arrowstream/arrowstream/internal/base/decimal"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/kernels"
)

// decimalOperands reports whether one operand is a decimal and the other is a decimal or an
// integer. If so, it casts each to a decimal type that fits it.
func (c *call) decimalOperands() bool {
	for i := range c.args {
		if c.kindOf(i) == types.KindNull && c.kindOf(1-i) == types.KindDecimal {
			c.coerce(i, c.typeOf(1-i))
		}
	}
	left, right := c.typeOf(0), c.typeOf(1)
	if !isExact(left) || !isExact(right) || left.IsIntegral() && right.IsIntegral() {
		return false
	}
	for i, arg := range c.args {
		c.args[i] = c.cast(arg, operandDecimal(arg))
	}
	return true
}

// decimalResult is Spark's type for the result of an operation on two decimals.
func decimalResult(op kernels.Operation, x, y *types.Type) *types.Type {
	xWhole, yWhole := x.Precision-x.Scale, y.Precision-y.Scale
	whole, scale := min(xWhole, yWhole), max(x.Scale, y.Scale)
	switch op {
	case kernels.Plus, kernels.Minus:
		whole = max(xWhole, yWhole) + 1
	case kernels.Times:
		whole, scale = xWhole+yWhole+1, x.Scale+y.Scale
	case kernels.Quotient:
		whole, scale = xWhole+y.Scale, max(6, x.Scale+y.Precision+1)
	}
	if whole+scale <= types.MaxPrecision {
		return types.Decimal(whole+scale, scale)
	}
	// To fit the precision, the scale is reduced in favor of the integer digits, but not below six.
	return types.Decimal(types.MaxPrecision, max(types.MaxPrecision-whole, min(scale, 6)))
}

func (c *call) decimalArithmetic(op kernels.Operation) expr.Expr {
	left, right := c.typeOf(0), c.typeOf(1)
	t := decimalResult(op, left, right)
	if op < kernels.Quotient && t.Precision < types.MaxPrecision {
		return c.lifted(t, neverFails, uncheckedDecimals(op, t.Scale-left.Scale, t.Scale-right.Scale))
	}
	return c.lifted(t, failsIfANSI, lift2(func(c *rowState, l, r decimal.Num) decimal.Num {
		x, y := decimal.Of(l, left.Scale), decimal.Of(r, right.Scale)
		switch {
		case op == kernels.Plus:
			x = x.Add(y)
		case op == kernels.Minus:
			x = x.Sub(y)
		case op == kernels.Times:
			x = x.Mul(y)
		case r == decimal.Num{}:
			c.raise(divisionByZero(op))
		case op == kernels.Quotient:
			x = x.Div(y, t.Scale)
		case op == kernels.Remainder:
			x = x.Rem(y)
		default:
			x = x.Mod(y)
		}
		return c.fit(x, t)
	}))
}

// uncheckedDecimals adds, subtracts or multiplies decimals whose result type can hold every possible result, so 128-bit
// arithmetic needs no overflow check. For a sum or difference, leftZeros and rightZeros rescale the operands.
func uncheckedDecimals(op kernels.Operation, leftZeros, rightZeros int32) loop {
	if op == kernels.Times {
		return lift2(func(_ *rowState, l, r decimal.Num) decimal.Num { return l.Mul(r) })
	}
	leftFactor, rightFactor := decimal128.GetScaleMultiplier(int(leftZeros)), decimal128.GetScaleMultiplier(int(rightZeros))
	if op == kernels.Minus {
		rightFactor = rightFactor.Negate()
	}
	return lift2(func(_ *rowState, l, r decimal.Num) decimal.Num { return l.Mul(leftFactor).Add(r.Mul(rightFactor)) })
}

func (c *call) decimalDiv() expr.Expr {
	left, right := c.typeOf(0), c.typeOf(1)
	return c.lifted(types.Long, failsIfANSI, lift2(func(c *rowState, l, r decimal.Num) int64 {
		if r == (decimal.Num{}) {
			c.raise(divisionByZero(kernels.Quotient))
			return 0
		}
		quotient := decimal.Of(l, left.Scale).Div(decimal.Of(r, right.Scale), 0).Round(0, decimal.Down)
		// As in Spark, a quotient that fits a decimal but not a bigint wraps around.
		return int64(c.fit(quotient, widestInteger).LowBits())
	}))
}

var widestInteger = types.Decimal(types.MaxPrecision, 0)
