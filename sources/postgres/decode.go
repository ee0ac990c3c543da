package postgres

import (
	"encoding/binary"
	"errors"
	"math"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/civil"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/pg"
)

// A decoder appends a non-NULL value that is in PostgreSQL's binary format.
type decoder func(b *column.Builder, value []byte) error

var (
	errMalformed  = errors.New("the server sent a malformed value")
	errNaN        = errors.New("a decimal cannot hold NaN")
	errDimensions = errors.New("an array has more than one dimension")
	errTooLate    = errors.New("a timestamp is out of range")
)

// The server's infinities become the first day of the year 1 and the last of the year 9999.
const (
	firstDay, lastDay = -719_162, 2_932_896
	firstMoment       = firstDay * 86_400_000_000
	lastMoment        = (lastDay+1)*86_400_000_000 - 1000
)

// decoderOf returns the type to which the server should cast a column, and the
// decoder that reads it as t. The decoder is nil if t is not supported.
func decoderOf(t *types.Type, stored pg.OID, zone *time.Location) (cast string, decode decoder) {
	switch t.Kind {
	case types.KindBoolean:
		decode = fixed(1, func(b *column.Builder, v []byte) { b.AppendBool(v[0] != 0) })
	case types.KindShort:
		decode = fixed(2, func(b *column.Builder, v []byte) { column.Append(b, binary.BigEndian.Uint16(v)) })
	case types.KindInt, types.KindFloat:
		decode = fixed(4, func(b *column.Builder, v []byte) { column.Append(b, binary.BigEndian.Uint32(v)) })
	case types.KindLong, types.KindDouble:
		decode = fixed(8, func(b *column.Builder, v []byte) { column.Append(b, binary.BigEndian.Uint64(v)) })
	case types.KindDate:
		decode = fixed(4, decodeDate)
	case types.KindString, types.KindBinary:
		decode = func(b *column.Builder, value []byte) error {
			b.AppendBytes(value)
			return nil
		}
	case types.KindDecimal:
		decode = func(b *column.Builder, value []byte) error {
			n, ok := pg.ReadNumeric(value, t.Scale)
			column.Append(b, n)
			if !ok {
				return errNaN
			}
			return nil
		}
	case types.KindTimestamp, types.KindTimestampNTZ:
		return timestampDecoder(t, stored == pg.TimestampTZ, zone)
	case types.KindArray:
		if cast, element := decoderOf(t.Elem, elements[stored], zone); element != nil && !t.Elem.IsNested() {
			return cast + "[]", func(b *column.Builder, value []byte) error { return decodeArray(b, value, element) }
		}
	}
	return pg.TypeName(t), decode
}

func fixed(width int, add func(b *column.Builder, value []byte)) decoder {
	return func(b *column.Builder, value []byte) error {
		if len(value) != width {
			return errMalformed
		}
		add(b, value)
		return nil
	}
}

func decodeDate(b *column.Builder, value []byte) {
	switch days := int32(binary.BigEndian.Uint32(value)); days {
	case math.MinInt32:
		column.Append[int32](b, firstDay)
	case math.MaxInt32:
		column.Append[int32](b, lastDay)
	default:
		column.Append(b, days+pg.EpochDays)
	}
}

// timestampDecoder converts between instants and local times on the client, since the server's time zone is not the session's.
func timestampDecoder(t *types.Type, storesInstants bool, zone *time.Location) (string, decoder) {
	cast, convert := "timestamp", civil.Instant
	if storesInstants {
		cast, convert = "timestamptz", civil.Local
	}
	if storesInstants == (t.Kind == types.KindTimestamp) {
		zone = time.UTC
	}
	return cast, func(b *column.Builder, value []byte) error {
		if len(value) != 8 {
			return errMalformed
		}
		switch micros := int64(binary.BigEndian.Uint64(value)); {
		case micros == math.MinInt64:
			column.Append[int64](b, firstMoment)
		case micros == math.MaxInt64:
			column.Append[int64](b, lastMoment)
		case micros > math.MaxInt64-2*pg.EpochMicros:
			return errTooLate
		default:
			column.Append(b, convert(micros+pg.EpochMicros, zone))
		}
		return nil
	}
}

// decodeArray reads PostgreSQL's binary array format: the number of dimensions, flags, the
// element type, two words for each dimension, and then each element preceded by its size.
func decodeArray(b *column.Builder, value []byte, element decoder) error {
	if len(value) < 12 {
		return errMalformed
	}
	if binary.BigEndian.Uint32(value) > 1 {
		return errDimensions
	}
	for value = value[min(20, len(value)):]; len(value) >= 4; {
		size := int(int32(binary.BigEndian.Uint32(value)))
		value = value[4:]
		if size < 0 {
			b.Child(0).AppendNull()
			continue
		}
		if size > len(value) {
			return errMalformed
		}
		if err := element(b.Child(0), value[:size]); err != nil {
			return err
		}
		value = value[size:]
	}
	b.EndList()
	return nil
}
