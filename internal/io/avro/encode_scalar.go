package avro

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/civil"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/decimal"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format/rowcodec"
)

// scalarEncoder returns nil if the schema cannot hold the type.
func scalarEncoder(t *types.Type, s *Schema) Encoder {
	integer := s.kind == kindInt || s.kind == kindLong
	switch from := t.Kind; {
	case from == types.KindBoolean && s.kind == kindBoolean:
		return func(arr arrow.Array) Appender {
			values := column.Bools(arr)
			return func(buf []byte, row int) ([]byte, error) { return appendBool(buf, values.Get(row)), nil }
		}
	case from == types.KindByte && integer:
		return rowcodec.Fixed(appendInteger[int8])
	case from == types.KindShort && integer:
		return rowcodec.Fixed(appendInteger[int16])
	case from == types.KindInt && integer, (from == types.KindDate || from == types.KindYearMonth) && s.kind == kindInt:
		return rowcodec.Fixed(appendInteger[int32])
	case (from == types.KindLong || from == types.KindDayTime) && s.kind == kindLong:
		return rowcodec.Fixed(appendInteger[int64])
	case t.IsTimestamp() && s.kind == kindLong && (s.logical == "" || s.scalarType().Kind == from):
		unit := cmp.Or(timeUnits[s.logical], 1000) // to Spark, a plain long is milliseconds
		return rowcodec.Fixed(func(buf []byte, micros int64) ([]byte, error) {
			return appendInteger(buf, civil.FloorDiv(micros, unit))
		})
	case from == types.KindFloat && s.kind == kindFloat:
		return rowcodec.Fixed(func(buf []byte, bits uint32) ([]byte, error) { return binary.LittleEndian.AppendUint32(buf, bits), nil })
	case from == types.KindFloat && s.kind == kindDouble:
		return rowcodec.Fixed(appendDouble[float32])
	case from == types.KindDouble && s.kind == kindDouble:
		return rowcodec.Fixed(appendDouble[float64])
	case from == types.KindDecimal && s.logical == "decimal" && t.Scale <= s.scale && s.scale <= types.MaxPrecision:
		return rowcodec.Fixed(func(buf []byte, n decimal.Num) ([]byte, error) { return appendDecimal(buf, decimal.Of(n, t.Scale), s) })
	case from == types.KindString && s.kind == kindString, from == types.KindBinary && s.kind == kindBytes:
		return rowcodec.Bytes(func(buf, value []byte) ([]byte, error) { return appendBytes(buf, value), nil })
	case from == types.KindString && s.kind == kindEnum:
		return symbolEncoder(s)
	case from == types.KindBinary && s.kind == kindFixed:
		return rowcodec.Bytes(func(buf, value []byte) ([]byte, error) {
			if len(value) != s.width {
				return buf, fmt.Errorf("the %s takes %d bytes, not %d", s, s.width, len(value))
			}
			return append(buf, value...), nil
		})
	}
	return nil
}

func appendBool(buf []byte, value bool) []byte {
	if value {
		return append(buf, 1)
	}
	return append(buf, 0)
}

func appendInteger[T int8 | int16 | int32 | int64](buf []byte, n T) ([]byte, error) {
	return binary.AppendVarint(buf, int64(n)), nil
}

func appendDouble[T float32 | float64](buf []byte, value T) ([]byte, error) {
	return binary.LittleEndian.AppendUint64(buf, math.Float64bits(float64(value))), nil
}

func appendBytes(buf, value []byte) []byte {
	return append(binary.AppendVarint(buf, int64(len(value))), value...)
}

func appendDecimal(buf []byte, x decimal.Exact, s *Schema) ([]byte, error) {
	n, ok := x.Fit(min(s.precision, types.MaxPrecision), s.scale)
	if !ok {
		return buf, fmt.Errorf("the value is too large for a %s", s)
	}
	var whole [16]byte
	binary.BigEndian.PutUint64(whole[:], uint64(n.HighBits()))
	binary.BigEndian.PutUint64(whole[8:], n.LowBits())
	digits, sign := whole[:], byte(n.HighBits()>>63)
	for len(digits) > 1 && digits[0] == sign && (digits[1]^sign) < 0x80 {
		digits = digits[1:]
	}
	if s.kind == kindBytes {
		return appendBytes(buf, digits), nil
	}
	for range s.width - len(digits) {
		buf = append(buf, sign)
	}
	return append(buf, digits...), nil
}

func symbolEncoder(s *Schema) Encoder {
	indices := map[string]int64{}
	for i, symbol := range s.symbols {
		indices[symbol] = int64(i)
	}
	return rowcodec.Bytes(func(buf, value []byte) ([]byte, error) {
		index, ok := indices[string(value)]
		if !ok {
			return buf, fmt.Errorf("the %s has no symbol %.80q", s, value)
		}
		return appendInteger(buf, index)
	})
}
