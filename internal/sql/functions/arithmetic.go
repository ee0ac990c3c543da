package functions

import (
	"math"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/decimal"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format/render"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/kernels"
)

func arithmeticFunctions() []function {
	const operands = "left, right"
	return []function{
		{"+", operands, "Adds numbers or intervals, or adds an interval or a number of days to a date, or an interval to a timestamp.",
			arithmetic(kernels.Plus)},
		{"-", operands, "Subtracts numbers, intervals, dates or timestamps, or moves a date or timestamp back in time.",
			arithmetic(kernels.Minus)},
		{"*", operands, "Multiplies a number or an interval by a number.", arithmetic(kernels.Times)},
		{"/", operands, "Divides a number or an interval by a number. Dividing integers gives a double.", arithmetic(kernels.Quotient)},
		{"% mod", operands, "The remainder of a division. It has the sign of `left`.", arithmetic(kernels.Remainder)},
		{"pmod", operands, "The remainder of a division. It is never negative if `right` is positive.", arithmetic(kernels.Modulo)},
		{"div", operands, "The integer part of a quotient, as a bigint.", bindDiv},
		{"try_add", operands, "Like +, but NULL on overflow.", tryVariant(arithmetic(kernels.Plus))},
		{"try_subtract", operands, "Like -, but NULL on overflow.", tryVariant(arithmetic(kernels.Minus))},
		{"try_multiply", operands, "Like *, but NULL on overflow.", tryVariant(arithmetic(kernels.Times))},
		{"try_divide", operands, "Like /, but NULL for a divisor of zero.", tryVariant(arithmetic(kernels.Quotient))},
		{"try_mod", operands, "Like %, but NULL for a divisor of zero.", tryVariant(arithmetic(kernels.Remainder))},
		{"negative", "expr", "The number or interval with its sign reversed: -expr.", signChange(false)},
		{"positive", "expr", "The number or interval itself: +expr.", func(c *call) expr.Expr {
			c.signed()
			return c.args[0]
		}},
		{"abs", "expr", "The absolute value of a number or an interval.", signChange(true)},
		{"&", operands, "Bitwise AND.", bitwise(func(x, y int64) int64 { return x & y })},
		{"|", operands, "Bitwise OR.", bitwise(func(x, y int64) int64 { return x | y })},
		{"^", operands, "Bitwise exclusive OR.", bitwise(func(x, y int64) int64 { return x ^ y })},
		{"~", "expr", "Bitwise NOT.", bindComplement},
		{"bit_count", "expr", "The number of bits that are set in an integer or a boolean, after it is widened to a bigint.", bindBitCount},
		{"<< shiftleft", "expr, bits", "Shifts left.", shift(func(x int64, by, _ int32) int64 { return x << by })},
		{">> shiftright", "expr, bits", "Shifts right, keeping the sign.", shift(func(x int64, by, _ int32) int64 { return x >> by })},
		{">>> shiftrightunsigned", "expr, bits", "Shifts right, filling with zeros.",
			shift(func(x int64, by, width int32) int64 { return int64(uint64(x) << (64 - width) >> (64 - width + by)) })},
	}
}

func arithmetic(op kernels.Operation) binding {
	return func(c *call) expr.Expr {
		if isTemporal(c.typeOf(0)) || isTemporal(c.typeOf(1)) {
			return c.temporalArithmetic(op)
		}
		if c.decimalOperands() {
			return c.decimalArithmetic(op)
		}
		t := c.numericOperands()
		if op == kernels.Quotient {
			t = types.Double
			c.castOperands(t)
		}
		if op < kernels.Quotient && (t.IsFloating() || !c.ANSI && !c.try) {
			return c.calculate(t, op, neverFails, "")
		}
		if op < kernels.Quotient && t.Kind < types.KindInt {
			return c.calculate(t, op, failsIfANSI, "BINARY_ARITHMETIC_OVERFLOW")
		}
		return c.calculate(t, op, failsIfANSI, "ARITHMETIC_OVERFLOW")
	}
}

// numericOperands casts both operands to one numeric type, and returns it.
func (c *call) numericOperands() *types.Type {
	for i := range c.args {
		if c.kindOf(i) == types.KindString && !c.ANSI {
			c.coerce(i, types.Double)
		}
	}
	t := c.wider(c.typeOf(0), c.typeOf(1))
	if t != nil && t.Kind == types.KindNull {
		t = types.Double
	}
	if c.castOperands(t) && !t.IsNumeric() {
		c.wrongOperands("numbers")
	}
	if c.err != nil {
		return types.Double
	}
	return t
}

func (c *call) wrongOperands(wanted string) expr.Expr {
	return c.report(fault.Failed("DATATYPE_MISMATCH.BINARY_OP_WRONG_TYPE", "%s takes %s, not %s", c.name, wanted, c.typeOf(0)).
		WithHint("convert the operands with CAST"))
}

// calculate returns a call of kernels.Calculate. An overflow fails with the error condition overflow, or wraps around if that is empty.
func (c *call) calculate(t *types.Type, op kernels.Operation, p failurePolicy, overflow string) expr.Expr {
	scalar, isScalar := constant(c.args[1])
	if isScalar && op >= kernels.Quotient && isSafeDivisor(scalar) {
		p = neverFails
	}
	wraps := op == kernels.Quotient && t.IsIntegral() && !c.try
	name, raises, operands := c.name, c.raises(p), [2]*types.Type{c.typeOf(0), c.typeOf(1)}
	return c.strict(t, p, func(a *column.Arena, _ int, args []arrow.Array) (arrow.Array, error) {
		right := args[1]
		if isScalar {
			right = scalar.Value
		}
		result, failedRows := kernels.Calculate(a, op, args[0], right)
		switch {
		case len(failedRows) == 0 || overflow == "":
			return result, nil
		case !raises && wraps:
			divisors := column.Values[int64](args[1])
			return withNulls(a, result, slices.DeleteFunc(failedRows, func(row int32) bool { return divisors[row] != 0 })), nil
		case !raises:
			return withNulls(a, result, failedRows), nil
		}
		show := func(i int) []byte { return render.Text(args[i], operands[i], nil)(nil, int(failedRows[0])) }
		if op >= kernels.Quotient && string(show(1)) != "-1" {
			return nil, addHint(divisionByZero(op))
		}
		return nil, addHint(fault.Failed(overflow, "%s %s %s does not fit in %s", show(0), name, show(1), t))
	})
}

// isSafeDivisor reports whether division by the constant succeeds for every dividend.
func isSafeDivisor(l *expr.Literal) bool {
	switch {
	case l.IsNull():
		return true
	case l.T.Kind == types.KindDouble:
		return column.Values[float64](l.Value)[0] != 0
	}
	return l.T.IsIntegral() && l.Int() != 0 && l.Int() != -1
}

func divisionByZero(op kernels.Operation) error {
	if op == kernels.Quotient {
		return fault.Failed("DIVIDE_BY_ZERO", "division by zero")
	}
	return fault.Failed("REMAINDER_BY_ZERO", "remainder of a division by zero")
}

func withNulls(a *column.Arena, arr arrow.Array, rows []int32) arrow.Array {
	valid := column.AllValid(a, arr.Len())
	for _, row := range rows {
		valid.SetNull(int(row))
	}
	return column.Mask(a, arr, valid)
}

func bindDiv(c *call) expr.Expr {
	switch {
	case isANSIInterval(c.typeOf(0)) && c.kindOf(0) == c.kindOf(1):
		for i, arg := range c.args {
			c.args[i] = c.converted(arg, types.Long, asLong(arg.Type()))
		}
	case c.decimalOperands():
		return c.decimalDiv()
	case c.kindOf(0) == types.KindNull && c.kindOf(1) == types.KindNull:
	case !c.numericOperands().IsIntegral():
		return c.wrongOperands("integers, decimals or intervals")
	}
	c.castOperands(types.Long)
	return c.calculate(types.Long, kernels.Quotient, failsIfANSI, "ARITHMETIC_OVERFLOW")
}

// converted applies a conversion that is not a SQL cast, such as from an interval to its underlying integer.
func (c *call) converted(e expr.Expr, to *types.Type, convert conversion) expr.Expr {
	return fold(&expr.Call{
		Name: "reinterpret", Args: []expr.Expr{e}, T: to,
		Kernel: convert.kernel, Nulls: nullIfAnyIs, Strict: true, Total: !convert.fails, Position: c.Position,
	})
}

// signed casts the first argument to a double unless it is a number or an interval, and returns its type.
func (c *call) signed() *types.Type {
	if t := c.typeOf(0); !t.IsNumeric() && !isInterval(t) {
		c.coerce(0, types.Double)
	}
	return c.typeOf(0)
}

// signChange binds unary minus or, if abs is set, the absolute value.
func signChange(abs bool) binding {
	return func(c *call) expr.Expr {
		t := c.signed()
		switch storageKind(t) {
		case types.KindByte:
			return negation[int8](c, abs)
		case types.KindShort:
			return negation[int16](c, abs)
		case types.KindInt:
			return negation[int32](c, abs)
		case types.KindLong:
			return negation[int64](c, abs)
		case types.KindFloat:
			return floatNegation[float32](c, abs)
		case types.KindDouble:
			return floatNegation[float64](c, abs)
		}
		switch {
		case t.Kind == types.KindDecimal && abs:
			return c.lifted(t, neverFails, pure1(decimal.Num.Abs))
		case t.Kind == types.KindDecimal:
			return c.lifted(t, neverFails, pure1(decimal.Num.Negate))
		case abs:
			return c.mismatch(0, "a number, or an interval with a sign")
		}
		return c.apply("-", expr.Fixed(t, calendar{}), c.args[0])
	}
}

func negation[T anyInt](c *call, abs bool) expr.Expr {
	t, p := c.typeOf(0), failsIfANSI
	if isANSIInterval(t) {
		p = alwaysFails
	}
	return c.lifted(t, p, lift1(func(c *rowState, n T) T {
		if n < 0 && -n < 0 && c.raises {
			c.fail("ARITHMETIC_OVERFLOW", "the opposite of %d does not fit in %s", n, t)
		}
		if abs && n > 0 {
			return n
		}
		return -n
	}))
}

func floatNegation[T float32 | float64](c *call, abs bool) expr.Expr {
	return c.lifted(c.typeOf(0), neverFails, lift1(func(_ *rowState, f T) T {
		if abs {
			return T(math.Abs(float64(f)))
		}
		return -f
	}))
}

// onLongs returns a call of a loop over bigints. The arguments are widened first, and the result is truncated to t.
func (c *call) onLongs(t *types.Type, p failurePolicy, l loop) expr.Expr {
	c.want(types.Long)
	inner := conversion{kernel: l.kernel(types.Long, c.raises(p))}
	return c.strict(t, p, inner.then(convertNumber(types.Long, t)).kernel)
}

func bitwise(f func(x, y int64) int64) binding {
	return func(c *call) expr.Expr {
		t := c.wider(c.typeOf(0), c.typeOf(1))
		if t != nil && t.Kind == types.KindNull {
			t = types.Int
		}
		if !c.castOperands(t) || !t.IsIntegral() {
			return c.wrongOperands("integers")
		}
		return c.onLongs(t, neverFails, pure2(f))
	}
}

func bindBitCount(c *call) expr.Expr {
	if c.kindOf(0) == types.KindBoolean {
		c.args[0] = c.cast(c.args[0], types.Long)
	}
	c.want(types.Long)
	return c.lifted(types.Int, neverFails, pure1(func(n int64) int32 { return int32(bits.OnesCount64(uint64(n))) }))
}

func bindComplement(c *call) expr.Expr {
	if c.kindOf(0) == types.KindNull {
		c.coerce(0, types.Int)
	}
	if !c.typeOf(0).IsIntegral() {
		return c.mismatch(0, "an integer")
	}
	return c.onLongs(c.typeOf(0), neverFails, pure1(func(n int64) int64 { return ^n }))
}

// shift binds a shift of an int or a bigint. As in Java, the distance is taken modulo the width.
func shift(f func(x int64, by, width int32) int64) binding {
	return func(c *call) expr.Expr {
		t, width := types.Int, int32(32)
		if c.kindOf(0) == types.KindLong {
			t, width = types.Long, 64
		}
		c.want(t, types.Int)
		return c.onLongs(t, neverFails, pure2(func(x, by int64) int64 { return f(x, int32(by)&(width-1), width) }))
	}
}
