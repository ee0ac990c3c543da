package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	meta "github.com/parquet-go/parquet-go/format"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/types"
)

const (
	microsPerDay = 86_400_000_000
	// julianEpoch is the Julian day number of 1970-01-01. An INT96 timestamp holds a Julian day number.
	julianEpoch = 2_440_588
)

var (
	errOverflow = errors.New("a value is too large for its type")
	errInexact  = errors.New("the column's type would change its value")
)

// A converter fills dst with stored values converted to a fixed-width Arrow type. It is nil
// if the bytes need no conversion, and for booleans and strings.
type converter func(dst []byte, src *values) error

// conversion returns the converter from a leaf to a type, and whether the conversion is
// lossless. Between integers and doubles, the converter checks each value.
func conversion(l *leaf, want *types.Type) (converter, bool) {
	stored := l.sqlType()
	if stored == nil {
		return nil, false
	}
	switch {
	case stored.Kind == types.KindLong && l.physical == meta.Int64 && want.Kind == types.KindDouble:
		return castExactly[int64, float64], true
	case stored.Kind == types.KindLong && want.Kind == types.KindDouble:
		return cast[uint32, float64], true
	case stored.Kind == types.KindDouble && want.Kind == types.KindLong:
		return castExactly[float64, int64], true
	case stored.Kind == types.KindDouble && want.Kind == types.KindInt:
		return castExactly[float64, int32], true
	}
	switch want.Kind {
	case types.KindBoolean, types.KindFloat, types.KindDate:
		return nil, stored.Kind == want.Kind
	case types.KindString, types.KindBinary:
		return nil, stored.Kind == types.KindString || stored.Kind == types.KindBinary
	case types.KindByte:
		return cast[int32, int8], stored.Kind == types.KindByte
	case types.KindShort:
		return cast[int32, int16], stored.IsIntegral() && stored.Kind <= types.KindShort
	case types.KindInt, types.KindYearMonth:
		return nil, stored.IsIntegral() && stored.Kind <= types.KindInt
	case types.KindLong, types.KindDayTime:
		switch {
		case l.physical == meta.Int64:
			return nil, stored.IsIntegral()
		case l.unsigned():
			return cast[uint32, int64], true
		}
		return cast[int32, int64], stored.IsIntegral()
	case types.KindDouble:
		switch stored.Kind {
		case types.KindDouble:
			return nil, true
		case types.KindFloat:
			return cast[float32, float64], true
		}
		return cast[int32, float64], stored.IsIntegral() && stored.Kind <= types.KindInt
	case types.KindTimestamp, types.KindTimestampNTZ:
		return toTimestamp(l, stored, want)
	case types.KindDecimal:
		return toDecimal(l, stored, want)
	}
	return nil, false
}

func (l *leaf) unsigned() bool {
	integer, ok := l.logical.(*meta.IntType)
	return ok && !integer.IsSigned
}

type number interface {
	int8 | int16 | int32 | int64 | uint32 | float32 | float64
}

func cast[From, To number](dst []byte, src *values) error {
	out := column.Cast[To](dst)
	for i, v := range column.Cast[From](src.data) {
		out[i] = To(v)
	}
	return nil
}

func castExactly[From, To int32 | int64 | float64](dst []byte, src *values) error {
	// The result of converting 2^63 to an integer depends on the processor.
	const tooLarge = float64(1 << 63)
	out := column.Cast[To](dst)
	for i, v := range column.Cast[From](src.data) {
		out[i] = To(v)
		if From(out[i]) != v || float64(v) >= tooLarge {
			return fmt.Errorf("%w, %v", errInexact, v)
		}
	}
	return nil
}

func toTimestamp(l *leaf, stored, want *types.Type) (converter, bool) {
	switch {
	case l.physical == meta.Int96:
		return fromInt96, true
	case stored.Kind == types.KindDate:
		return multiply[int32](microsPerDay), want.Kind == types.KindTimestampNTZ
	case !stored.IsTimestamp():
		return nil, false
	}
	switch l.logical.(*meta.TimestampType).Unit.Value.Duration() {
	case time.Millisecond:
		return multiply[int64](1000), true
	case time.Nanosecond:
		return fromNanos, true
	}
	return nil, true
}

func multiply[From int32 | int64](factor int64) converter {
	limit := math.MaxInt64 / factor
	return func(dst []byte, src *values) error {
		out := column.Cast[int64](dst)
		for i, v := range column.Cast[From](src.data) {
			if int64(v) > limit || int64(v) < -limit {
				return errOverflow
			}
			out[i] = int64(v) * factor
		}
		return nil
	}
}

func fromNanos(dst []byte, src *values) error {
	out := column.Cast[int64](dst)
	for i, nanos := range column.Cast[int64](src.data) {
		out[i] = nanos/1000 + nanos%1000>>63 // rounds down, also before 1970
	}
	return nil
}

func fromInt96(dst []byte, src *values) error {
	out := column.Cast[int64](dst)
	for i := range out {
		value := src.data[12*i:]
		nanos, day := int64(binary.LittleEndian.Uint64(value)), int32(binary.LittleEndian.Uint32(value[8:]))
		out[i] = (int64(day)-julianEpoch)*microsPerDay + nanos/1000
	}
	return nil
}

func toDecimal(l *leaf, stored, want *types.Type) (converter, bool) {
	if stored.IsIntegral() {
		stored = types.Decimal([...]int32{3, 5, 10, 20}[stored.Kind-types.KindByte], 0)
	}
	rescale := want.Scale - stored.Scale
	if stored.Kind != types.KindDecimal || rescale < 0 || want.Precision-stored.Precision < rescale {
		return nil, false
	}
	return func(dst []byte, src *values) error {
		out := column.Cast[decimal128.Num](dst)
		if err := l.unscaled(out, src); err != nil || rescale == 0 {
			return err
		}
		for i, v := range out {
			out[i] = v.IncreaseScaleBy(rescale)
		}
		return nil
	}, true
}

// unscaled reads the unscaled values of a decimal from any of its four physical types.
func (l *leaf) unscaled(out []decimal128.Num, src *values) error {
	switch {
	case l.physical == meta.Int32 && l.unsigned():
		widen(out, column.Cast[uint32](src.data))
	case l.physical == meta.Int32:
		widen(out, column.Cast[int32](src.data))
	case l.physical == meta.Int64 && l.unsigned():
		for i, v := range column.Cast[uint64](src.data) {
			out[i] = decimal128.FromU64(v)
		}
	case l.physical == meta.Int64:
		widen(out, column.Cast[int64](src.data))
	default:
		for i := range out {
			var ok bool
			out[i], ok = fromBigEndian(src.at(i, l.width))
			if !ok {
				return errOverflow
			}
		}
	}
	return nil
}

func widen[T int32 | uint32 | int64](out []decimal128.Num, src []T) {
	for i, v := range src {
		out[i] = decimal128.FromI64(int64(v))
	}
}

// fromBigEndian reads a two's complement integer of any length, if it fits.
func fromBigEndian(b []byte) (decimal128.Num, bool) {
	var high, low uint64
	if len(b) > 0 && b[0] >= 0x80 {
		high, low = math.MaxUint64, math.MaxUint64
	}
	sign := byte(high)
	for _, next := range b {
		if byte(high>>56) != sign {
			return decimal128.Num{}, false
		}
		high, low = high<<8|low>>56, low<<8|uint64(next)
	}
	return decimal128.New(int64(high), low), true
}
