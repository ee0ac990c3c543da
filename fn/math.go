package fn

// Abs is the absolute value.
func Abs(c Column) Column { return builtIn("abs", c) }

// Round rounds half away from zero.
func Round(c Column, places int) Column { return builtIn("round", c, places) }

// Floor rounds down.
func Floor(c Column) Column { return builtIn("floor", c) }

// Ceil rounds up.
func Ceil(c Column) Column { return builtIn("ceil", c) }

// Sqrt is the square root.
func Sqrt(c Column) Column { return builtIn("sqrt", c) }

// Pow raises a base to a power.
func Pow(base, exponent any) Column { return builtIn("pow", base, exponent) }

// Exp raises e to a power.
func Exp(c Column) Column { return builtIn("exp", c) }

// Log is the natural logarithm.
func Log(c Column) Column { return builtIn("ln", c) }

// Log10 is the logarithm to base 10.
func Log10(c Column) Column { return builtIn("log10", c) }

// Pmod is the remainder of a division. With a positive divisor, it is never negative.
func Pmod(c Column, divisor any) Column { return builtIn("pmod", c, divisor) }

// TryDivide is c / divisor, or NULL where the divisor is zero.
func TryDivide(c Column, divisor any) Column { return builtIn("try_divide", c, divisor) }

// IsNaN tests for NaN.
func IsNaN(c Column) Column { return builtIn("isnan", c) }
