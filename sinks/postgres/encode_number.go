package postgres

import (
	"encoding/binary"
	"math"

	"github.com/arrowstream/arrowstream/internal/base/decimal"
	"github.com/arrowstream/arrowstream/internal/base/text"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/pg"
)

func numberEncoder(from *types.Type, to *valueType) encoder {
	switch from.Kind {
	case types.KindByte:
		return integerEncoder[int8](to)
	case types.KindShort:
		return integerEncoder[int16](to)
	case types.KindInt:
		return integerEncoder[int32](to)
	case types.KindLong:
		return integerEncoder[int64](to)
	case types.KindFloat:
		return floatEncoder[float32](to)
	case types.KindDouble:
		return floatEncoder[float64](to)
	}
	return decimalEncoder(from.Scale, to)
}

func integerEncoder[T int8 | int16 | int32 | int64](to *valueType) encoder {
	switch to.oid {
	case pg.Int2, pg.Int4, pg.Int8:
		return each(func(buf []byte, v T) ([]byte, error) { return appendInteger(buf, int64(v), to.oid) })
	case pg.Float4, pg.Float8:
		return each(func(buf []byte, v T) ([]byte, error) { return appendFloat(buf, float64(v), to.oid) })
	case pg.Numeric:
		n := numericOf(to.modifier, 0)
		return each(func(buf []byte, v T) ([]byte, error) { return n.append(buf, decimal.OfInt(int64(v), 0)) })
	}
	return nil
}

func floatEncoder[T float32 | float64](to *valueType) encoder {
	precision, scale, limited := pg.NumericLimits(to.modifier)
	switch {
	case to.oid == pg.Float4, to.oid == pg.Float8:
		return each(func(buf []byte, v T) ([]byte, error) { return appendFloat(buf, float64(v), to.oid) })
	case to.oid == pg.Numeric && limited && max(precision, scale) <= types.MaxPrecision:
		n := numericOf(to.modifier, types.MaxPrecision)
		return each(func(buf []byte, v T) ([]byte, error) {
			if math.IsNaN(float64(v)) || math.IsInf(float64(v), 0) {
				return buf, errRange
			}
			return n.append(buf, text.DecimalOfFloat(float64(v)))
		})
	}
	return nil
}

func decimalEncoder(scale int32, to *valueType) encoder {
	switch to.oid {
	case pg.Int2, pg.Int4, pg.Int8:
		return each(func(buf []byte, v decimal.Num) ([]byte, error) {
			whole, fits := decimal.Of(v, scale).Round(0, decimal.HalfUp).Int64()
			if !fits {
				return buf, errRange
			}
			return appendInteger(buf, whole, to.oid)
		})
	case pg.Float4, pg.Float8:
		return each(func(buf []byte, v decimal.Num) ([]byte, error) {
			return appendFloat(buf, text.FloatOfDecimal(v, scale, 64), to.oid)
		})
	case pg.Numeric:
		n := numericOf(to.modifier, scale)
		return each(func(buf []byte, v decimal.Num) ([]byte, error) { return n.append(buf, decimal.Of(v, scale)) })
	}
	return nil
}

func appendInteger(buf []byte, v int64, to pg.OID) ([]byte, error) {
	switch {
	case to == pg.Int8:
		return binary.BigEndian.AppendUint64(buf, uint64(v)), nil
	case to == pg.Int4 && v == int64(int32(v)):
		return binary.BigEndian.AppendUint32(buf, uint32(v)), nil
	case to == pg.Int2 && v == int64(int16(v)):
		return binary.BigEndian.AppendUint16(buf, uint16(v)), nil
	}
	return buf, errRange
}

func appendFloat(buf []byte, v float64, to pg.OID) ([]byte, error) {
	if to == pg.Float8 {
		return binary.BigEndian.AppendUint64(buf, math.Float64bits(v)), nil
	}
	if math.IsInf(float64(float32(v)), 0) && !math.IsInf(v, 0) {
		return buf, errRange
	}
	return binary.BigEndian.AppendUint32(buf, math.Float32bits(float32(v))), nil
}

// A numeric fits numbers to a NUMERIC column as the server would. It rounds to the column's scale,
// which may be negative, and sends at most digits digits, of which places follow the decimal point.
type numeric struct{ scale, digits, places int32 }

// numericOf returns the numeric for a column's type modifier, and for values with at most the given number of decimal places.
func numericOf(modifier, places int32) numeric {
	precision, scale, limited := pg.NumericLimits(modifier)
	if !limited {
		return numeric{places, types.MaxPrecision, places}
	}
	places = min(max(scale, 0), places)
	return numeric{scale, min(max(precision-scale+places, 0), types.MaxPrecision), places}
}

func (n numeric) append(buf []byte, x decimal.Exact) ([]byte, error) {
	fitted, ok := x.Round(n.scale, decimal.HalfUp).Fit(n.digits, n.places)
	if !ok {
		return buf, errRange
	}
	return pg.AppendNumeric(buf, fitted, n.places), nil
}
