package functions

import (
	"slices"
	"strconv"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// Coerce applies the implicit cast that Spark allows for a function's argument. It reports false if there is none.
func (b Binder) Coerce(e expr.Expr, to *types.Type) (expr.Expr, bool) {
	if e.Type().Equal(to) {
		return e, true
	}
	allowed := convertible(e.Type(), to, func(from, to *types.Type) bool {
		parsed := from.Kind == types.KindString && !to.IsNested() && (b.ANSI || to.Kind != types.KindBoolean)
		return parsed || storable(from, to)
	})
	cast, err := b.Cast(e, to)
	if !allowed || err != nil {
		return nil, false
	}
	return fold(cast), true
}

// Store casts e as INSERT does when it writes to a column. It follows the SQL standard's rules for store
// assignment, even without ANSI mode: strings are never parsed, and overflow is an error.
func (b Binder) Store(e expr.Expr, to *types.Type) (expr.Expr, error) {
	if !convertible(e.Type(), to, storable) {
		return nil, fault.Invalid(b.Position, "INCOMPATIBLE_DATA_FOR_TABLE.CANNOT_SAFELY_CAST",
			"a column of %s cannot safely hold %s", to, e.Type()).
			WithHint("convert the value with CAST, or change the column's type")
	}
	b.ANSI = true
	return b.castWith("cast", caster{Settings: b.Settings, raises: true, overflow: "CAST_OVERFLOW_IN_TABLE_INSERT"}, e, to)
}

func storable(from, to *types.Type) bool {
	return from.Kind == to.Kind || from.IsNumeric() && to.IsNumeric() || isDatetime(from) && isDatetime(to) ||
		to.Kind == types.KindString && !from.IsNested()
}

// convertible reports whether two types have the same nested structure, and allow holds for each pair of their leaf types.
func convertible(from, to *types.Type, allow func(from, to *types.Type) bool) bool {
	switch {
	case from.Kind == types.KindNull:
		return true
	case from.Kind != to.Kind || !from.IsNested():
		return allow(from, to)
	case from.Kind == types.KindStruct:
		return slices.EqualFunc(from.Fields, to.Fields, func(f, g types.Field) bool { return convertible(f.Type, g.Type, allow) })
	}
	return convertible(from.Elem, to.Elem, allow) && (from.Key == nil || convertible(from.Key, to.Key, allow))
}

func isDatetime(t *types.Type) bool { return t.Kind == types.KindDate || t.IsTimestamp() }

// isANSIInterval reports whether t is a year-month or a day-time interval, as opposed to a calendar interval.
func isANSIInterval(t *types.Type) bool {
	return t.Kind == types.KindYearMonth || t.Kind == types.KindDayTime
}

func isInterval(t *types.Type) bool { return isANSIInterval(t) || t.Kind == types.KindCalendar }

// isExact reports whether t is an integer or a decimal.
func isExact(t *types.Type) bool { return t.IsIntegral() || t.Kind == types.KindDecimal }

// CommonType returns the type to which values of all the given ones widen, as in UNION, VALUES and CASE.
func (b Binder) CommonType(ts ...*types.Type) (*types.Type, bool) {
	if !b.ANSI {
		// A string can be the common type of types that have no other, so widening starts from it.
		if i := slices.IndexFunc(ts, types.String.Equal); i > 0 {
			ts = append([]*types.Type{types.String}, ts...)
		}
	}
	common := types.Null
	for _, t := range ts {
		common = b.wider(common, t)
		if common == nil {
			return nil, false
		}
	}
	return common, true
}

// wider returns the common type of t and u, or nil if there is none.
func (s Settings) wider(t, u *types.Type) *types.Type {
	if t.Kind > u.Kind {
		t, u = u, t
	}
	switch {
	case t.Kind == types.KindNull || t.Equal(u):
		return u
	case t.IsNumeric() && u.IsNumeric():
		return s.widerNumber(t, u)
	case t.Kind == types.KindString:
		return s.widerThanString(u)
	case u.Kind == types.KindString:
		return s.widerThanString(t)
	case t.Kind == types.KindDate && u.IsTimestamp():
		return u
	case t.IsTimestamp() && u.IsTimestamp():
		return types.Timestamp
	case t.Kind != u.Kind:
		return nil
	case isANSIInterval(t):
		return types.Interval(min(t.From, u.From), max(t.To, u.To))
	}
	return s.widerNested(t, u)
}

// widerNumber returns the common type of two numeric types. The kind of t must not be greater than that of u.
func (s Settings) widerNumber(t, u *types.Type) *types.Type {
	switch {
	case u.Kind == types.KindDecimal:
		t = asDecimal(t)
		whole := max(t.Precision-t.Scale, u.Precision-u.Scale)
		scale := min(max(t.Scale, u.Scale), types.MaxPrecision-whole)
		return types.Decimal(whole+scale, scale)
	case u.Kind == types.KindFloat && (s.ANSI || t.Kind == types.KindDecimal):
		return types.Double
	}
	return u
}

// widerThanString returns the common type of a string and t. In ANSI mode the
// string is parsed, and otherwise t is formatted as a string.
func (s Settings) widerThanString(t *types.Type) *types.Type {
	switch {
	case t.IsNested() || t.Kind == types.KindCalendar:
		return nil
	case !s.ANSI && (t.Kind == types.KindBoolean || t.Kind == types.KindBinary):
		return nil
	case !s.ANSI:
		return types.String
	case isANSIInterval(t):
		return nil
	case t.IsIntegral():
		return types.Long
	case t.IsNumeric():
		return types.Double
	}
	return t
}

func (s Settings) widerNested(t, u *types.Type) *types.Type {
	wide := &types.Type{Kind: t.Kind, Fields: slices.Clone(t.Fields)}
	ok := len(t.Fields) == len(u.Fields)
	if t.Elem != nil {
		wide.Elem = s.wider(t.Elem, u.Elem)
		ok = wide.Elem != nil
	}
	if t.Key != nil {
		wide.Key = s.wider(t.Key, u.Key)
		ok = ok && wide.Key != nil
	}
	for i := 0; ok && i < len(t.Fields); i++ {
		wide.Fields[i].Type = s.wider(t.Fields[i].Type, u.Fields[i].Type)
		ok = wide.Fields[i].Type != nil && strings.EqualFold(t.Fields[i].Name, u.Fields[i].Name)
	}
	if !ok {
		return nil
	}
	return wide
}

// asDecimal returns the decimal type that Spark uses for a numeric type.
func asDecimal(t *types.Type) *types.Type {
	switch t.Kind {
	case types.KindDecimal:
		return t
	case types.KindByte:
		return types.Decimal(3, 0)
	case types.KindShort:
		return types.Decimal(5, 0)
	case types.KindInt:
		return types.Decimal(10, 0)
	case types.KindLong:
		return types.Decimal(20, 0)
	case types.KindFloat:
		return types.Decimal(14, 7)
	}
	return types.Decimal(30, 15)
}

// operandDecimal is like asDecimal, except that an integer that is written as a literal gets only as many digits as it has.
func operandDecimal(e expr.Expr) *types.Type {
	if l, ok := e.(*expr.Literal); ok && !l.Computed && l.T.IsIntegral() && l.T.Kind != types.KindByte && !l.IsNull() {
		return types.Decimal(int32(len(strings.TrimPrefix(strconv.FormatInt(l.Int(), 10), "-"))), 0)
	}
	return asDecimal(e.Type())
}

// castOperands casts both operands of an operator to t. If t is nil, it reports that their types are incompatible and returns false.
func (c *call) castOperands(t *types.Type) bool {
	if t == nil {
		c.report(fault.Failed("DATATYPE_MISMATCH.BINARY_OP_DIFF_TYPES", "%s cannot combine %s with %s", c.name, c.typeOf(0), c.typeOf(1)).
			WithHint("convert one side with CAST"))
		return false
	}
	c.args[0], c.args[1] = c.cast(c.args[0], t), c.cast(c.args[1], t)
	return true
}

// requireOrdered reports an error if values of the type cannot be compared.
func (c *call) requireOrdered(t *types.Type) {
	if t.Contains(types.KindMap) || t.Contains(types.KindCalendar) || t.Contains(types.KindVariant) {
		c.refuse("DATATYPE_MISMATCH.INVALID_ORDERING_TYPE", "%s cannot compare values of %s", c.name, t)
	}
}
