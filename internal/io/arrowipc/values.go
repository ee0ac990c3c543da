package arrowipc

import (
	"fmt"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/decimal"
	"github.com/arrowstream/arrowstream/internal/base/types"
)

// flat returns the converter between two types that are not nested, or nil if there is none.
func (d *Decoder) flat(from arrow.DataType, to *types.Type) converter {
	dt := to.Arrow()
	switch from := from.(type) {
	case arrow.DecimalType:
		return decimals(from.ID(), from.GetScale(), to)
	case *arrow.TimestampType:
		zoned := from.TimeZone != ""
		if to.Kind == types.KindTimestamp && (zoned || d.options.NaiveIsUTC) || to.Kind == types.KindTimestampNTZ && !zoned {
			return micros(from.Unit, dt)
		}
		return nil
	case *arrow.DurationType:
		if to.Kind == types.KindDayTime {
			return micros(from.Unit, dt)
		}
		return nil
	}
	_, isBytes := from.(arrow.BinaryDataType)
	switch id := from.ID(); {
	case to.Kind == types.KindString && isBytes && from.(arrow.BinaryDataType).IsUtf8(),
		to.Kind == types.KindBinary && (isBytes || id == arrow.FIXED_SIZE_BINARY):
		return byteStrings(dt)
	case id == arrow.BOOL && to.Kind == types.KindBoolean:
		return booleans
	case id == dt.ID():
		return unchanged(dt)
	case id == arrow.UINT64 && to.Kind == types.KindDecimal:
		return decimals(id, 0, to)
	case arrow.IsInteger(id):
		return integers(from, to)
	case id == arrow.FLOAT32 && to.Kind == types.KindDouble:
		return mapped(dt, func(v float32) (float64, bool) { return float64(v), true })
	case id == arrow.DATE64 && to.Kind == types.KindDate:
		return mapped(dt, func(millis int64) (int32, bool) { return narrow[int64, int32](floorDivide(millis, 86_400_000)) })
	}
	return nil
}

func booleans(b *budget, in arrow.Array) (arrow.Array, error) {
	return in, b.spend(in.Len(), 1)
}

// unchanged converts fixed-width values that already have the table's representation.
func unchanged(dt arrow.DataType) converter {
	return func(b *budget, in arrow.Array) (arrow.Array, error) {
		return b.wrap(dt, in.Len(), column.Valid(in), column.Raw(in)), b.spend(in.Len(), column.Width(dt))
	}
}

// mapped converts each value by a function that reports whether it fits.
func mapped[From, To any](dt arrow.DataType, convert func(From) (To, bool)) converter {
	return func(b *budget, in arrow.Array) (arrow.Array, error) {
		if err := b.spend(in.Len(), column.Width(dt)); err != nil {
			return nil, err
		}
		values, valid := column.Values[From](in), column.Valid(in)
		out, arr := column.NewFixed[To](b.arena, dt, in.Len(), valid)
		for row, value := range values {
			var fits bool
			out[row], fits = convert(value)
			if !fits && !valid.Null(row) {
				return nil, fmt.Errorf("the value in row %d does not fit the column's type", row)
			}
		}
		return arr, nil
	}
}

type integer interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
}

// integers returns the converter to any type that may hold them exactly, or nil.
func integers(from arrow.DataType, to *types.Type) converter {
	return map[arrow.Type]func(*types.Type) converter{
		arrow.INT8: integersOf[int8], arrow.INT16: integersOf[int16], arrow.INT32: integersOf[int32], arrow.INT64: integersOf[int64],
		arrow.UINT8: integersOf[uint8], arrow.UINT16: integersOf[uint16], arrow.UINT32: integersOf[uint32], arrow.UINT64: integersOf[uint64],
	}[from.ID()](to)
}

func integersOf[From integer](to *types.Type) converter {
	switch dt := to.Arrow(); to.Kind {
	case types.KindByte:
		return mapped(dt, narrow[From, int8])
	case types.KindShort:
		return mapped(dt, narrow[From, int16])
	case types.KindInt:
		return mapped(dt, narrow[From, int32])
	case types.KindLong:
		return mapped(dt, narrow[From, int64])
	case types.KindDouble:
		return mapped(dt, func(v From) (float64, bool) {
			whole, fits := narrow[From, int64](v)
			return float64(whole), fits && -1<<53 <= whole && whole <= 1<<53
		})
	}
	return nil
}

func narrow[From, To integer](v From) (To, bool) {
	return To(v), From(To(v)) == v && (To(v) < 0) == (v < 0)
}

func floorDivide(n, by int64) int64 { return n/by + (n%by)>>63 }

// micros converts times to microseconds. Nanoseconds are rounded down.
func micros(unit arrow.TimeUnit, dt arrow.DataType) converter {
	switch unit {
	case arrow.Microsecond:
		return unchanged(dt)
	case arrow.Nanosecond:
		return mapped(dt, func(v int64) (int64, bool) { return floorDivide(v, 1000), true })
	}
	factor := int64(unit.Multiplier()) / 1000
	limit := math.MaxInt64 / factor
	return mapped(dt, func(v int64) (int64, bool) { return v * factor, -limit <= v && v <= limit })
}

// decimals returns nil if digits after the point would be lost.
func decimals(from arrow.Type, scale int32, to *types.Type) converter {
	if to.Kind != types.KindDecimal || scale < 0 || scale > to.Scale {
		return nil
	}
	digits := to.Precision - (to.Scale - scale)
	factor, limit := decimal128.GetScaleMultiplier(int(to.Scale-scale)), decimal128.GetScaleMultiplier(int(digits))
	fit := func(v decimal.Num) (decimal.Num, bool) {
		return v.Mul(factor), v.Less(limit) && v.Greater(limit.Negate())
	}
	switch dt := to.Arrow(); from {
	case arrow.UINT64:
		return mapped(dt, func(v uint64) (decimal.Num, bool) { return fit(decimal128.FromU64(v)) })
	case arrow.DECIMAL32:
		return mapped(dt, func(v int32) (decimal.Num, bool) { return fit(decimal128.FromI64(int64(v))) })
	case arrow.DECIMAL64:
		return mapped(dt, func(v int64) (decimal.Num, bool) { return fit(decimal128.FromI64(v)) })
	case arrow.DECIMAL128:
		return mapped(dt, fit)
	}
	return nil
}
