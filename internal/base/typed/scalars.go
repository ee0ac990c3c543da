package typed

import (
	"math"
	"reflect"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/decimal"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/text"
	"github.com/arrowstream/arrowstream/internal/base/types"
)

// scalars returns the decoder for a type that is not nested, or nil if that type cannot hold the column's values.
func (b binding) scalars(s *Shape, from *types.Type) Decoder {
	is := func(to types.Kind, kinds ...types.Kind) bool {
		return s.SQL.Kind == to && slices.Contains(kinds, from.Kind)
	}
	switch {
	case s.SQL.IsIntegral() && from.IsIntegral(), is(types.KindDate, types.KindDate):
		return b.integers(s)
	case s.SQL.Kind == types.KindFloat && from.IsNumeric():
		return floats[float32](from)
	case s.SQL.Kind == types.KindDouble && from.IsNumeric():
		return floats[float64](from)
	case is(types.KindTimestamp, types.KindTimestamp, types.KindTimestampNTZ):
		return converting(func(micros int64) time.Time { return time.UnixMicro(micros).UTC() })
	case is(types.KindTimestamp, types.KindDate):
		return converting(arrow.Date32.ToTime)
	case is(types.KindDayTime, types.KindDayTime):
		return b.durations(s)
	case is(types.KindString, types.KindDecimal):
		return converting(func(n decimal.Num) string { return string(text.AppendDecimal(nil, n, from.Scale)) })
	case is(types.KindString, types.KindString):
		return decodeStrings
	case is(types.KindBinary, types.KindBinary, types.KindString):
		return decodeBytes
	case is(types.KindBoolean, types.KindBoolean):
		return decodeBools
	}
	return nil
}

func converting[From, To any](convert func(From) To) Decoder {
	return func(_ *column.Arena, col arrow.Array, to Addresses) error {
		for row, value := range column.Values[From](col) {
			if to[row] != nil {
				*(*To)(to[row]) = convert(value)
			}
		}
		return nil
	}
}

func widen[From, To number](a *column.Arena, col arrow.Array) []To {
	wide := column.Scratch[To](a, col.Len())
	for row, value := range column.Values[From](col) {
		wide[row] = To(value)
	}
	return wide
}

func asLongs(a *column.Arena, col arrow.Array) []int64 {
	switch column.Width(col.DataType()) {
	case 1:
		return widen[int8, int64](a, col)
	case 2:
		return widen[int16, int64](a, col)
	case 4:
		return widen[int32, int64](a, col)
	}
	return column.Values[int64](col)
}

func (b binding) overflow(s *Shape, value int64) error {
	return fault.Failed("CAST_OVERFLOW", "%s is %d in a row, which Go's %s cannot hold", b.name, value, s.goType).
		WithHint("use a wider Go type")
}

func (b binding) integers(s *Shape) Decoder {
	store := map[reflect.Kind]func([]int64, Addresses) int{
		reflect.Int8: narrow[int8], reflect.Int16: narrow[int16], reflect.Int32: narrow[int32],
		reflect.Int64: narrow[int64], reflect.Int: narrow[int],
		reflect.Uint8: narrow[uint8], reflect.Uint16: narrow[uint16], reflect.Uint32: narrow[uint32],
	}[s.goType.Kind()]
	return func(a *column.Arena, col arrow.Array, to Addresses) error {
		values := asLongs(a, col)
		if row := store(values, to); row >= 0 {
			return b.overflow(s, values[row])
		}
		return nil
	}
}

// narrow stores values as a narrower integer type. It returns the first row that does not fit, or -1.
func narrow[To integer](values []int64, to Addresses) int {
	for row, value := range values {
		if to[row] == nil {
			continue
		}
		*(*To)(to[row]) = To(value)
		if int64(To(value)) != value {
			return row
		}
	}
	return -1
}

func (b binding) durations(s *Shape) Decoder {
	return func(_ *column.Arena, col arrow.Array, to Addresses) error {
		for row, micros := range column.Values[int64](col) {
			if to[row] == nil {
				continue
			}
			*(*time.Duration)(to[row]) = time.Duration(micros) * time.Microsecond
			if micros > math.MaxInt64/1000 || micros < math.MinInt64/1000 {
				return b.overflow(s, micros)
			}
		}
		return nil
	}
}

func floats[To float32 | float64](from *types.Type) Decoder {
	switch from.Kind {
	case types.KindDecimal:
		return converting(func(n decimal.Num) To { return To(text.FloatOfDecimal(n, from.Scale, 64)) })
	case types.KindFloat:
		return func(_ *column.Arena, col arrow.Array, to Addresses) error {
			return store[To](column.Values[float32](col), to)
		}
	case types.KindDouble:
		return func(_ *column.Arena, col arrow.Array, to Addresses) error {
			return store[To](column.Values[float64](col), to)
		}
	}
	return func(a *column.Arena, col arrow.Array, to Addresses) error { return store[To](asLongs(a, col), to) }
}

func store[To, From number](values []From, to Addresses) error {
	for row, value := range values {
		if to[row] != nil {
			*(*To)(to[row]) = To(value)
		}
	}
	return nil
}

func decodeBools(_ *column.Arena, col arrow.Array, to Addresses) error {
	bits := column.Bools(col)
	for row, p := range to {
		if p != nil {
			*(*bool)(p) = bits.Get(row)
		}
	}
	return nil
}

// blockBytes is the size of an allocation that strings share. A caller that keeps one string keeps its whole block alive.
const blockBytes = 4 << 10

// eachCopy calls set with a copy of each value whose address is not nil.
func eachCopy(col arrow.Array, to Addresses, set func(row int, value []byte)) {
	values, block := column.StringsOf(col), []byte{}
	for row, p := range to {
		if p == nil {
			continue
		}
		value := values.Bytes(row)
		if len(value) > cap(block)-len(block) {
			block = make([]byte, 0, max(len(value), min(blockBytes, int(values.Offsets[len(to)]-values.Offsets[row]))))
		}
		start := len(block)
		block = append(block, value...)
		set(row, slices.Clip(block[start:]))
	}
}

func decodeStrings(_ *column.Arena, col arrow.Array, to Addresses) error {
	eachCopy(col, to, func(row int, value []byte) { *(*string)(to[row]) = column.AsString(value) })
	return nil
}

func decodeBytes(_ *column.Arena, col arrow.Array, to Addresses) error {
	eachCopy(col, to, func(row int, value []byte) { *(*[]byte)(to[row]) = value })
	return nil
}
