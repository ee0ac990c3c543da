package postgres

import (
	"encoding/binary"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/civil"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/pg"
)

// The server's dates run from 4714 BC to the end of AD 5874897, and its timestamps
// end later than ours. These limits count from 1970.
const (
	firstDay, lastDay = -2_440_588, 2_145_042_905
	firstMoment       = firstDay * 86_400_000_000
)

func timeEncoder(from *types.Type, to *valueType, zone *time.Location) encoder {
	switch {
	case from.Kind == types.KindDate && to.oid == pg.Date:
		return each(func(buf []byte, day int32) ([]byte, error) {
			if day < firstDay || day > lastDay {
				return buf, errRange
			}
			return binary.BigEndian.AppendUint32(buf, uint32(day-pg.EpochDays)), nil
		})
	case from.IsTimestamp() && (to.oid == pg.Timestamp || to.oid == pg.TimestampTZ):
		return timestampEncoder(from.Kind == types.KindTimestamp, to.oid == pg.TimestampTZ, zone)
	case to.oid != pg.Interval:
	case from.Kind == types.KindYearMonth:
		return each(func(buf []byte, months int32) ([]byte, error) { return appendInterval(buf, months, 0, 0), nil })
	case from.Kind == types.KindDayTime:
		const day = 86_400_000_000
		return each(func(buf []byte, micros int64) ([]byte, error) {
			return appendInterval(buf, 0, int32(micros/day), micros%day), nil
		})
	case from.Kind == types.KindCalendar:
		return each(func(buf []byte, v arrow.MonthDayNanoInterval) ([]byte, error) {
			return appendInterval(buf, v.Months, v.Days, v.Nanoseconds/1000), nil
		})
	}
	return nil
}

// timestampEncoder moves between instants and local times in the session's time zone.
func timestampEncoder(fromInstants, toInstants bool, zone *time.Location) encoder {
	convert := civil.Local
	if toInstants {
		convert = civil.Instant
	}
	if fromInstants == toInstants {
		zone = time.UTC
	}
	return each(func(buf []byte, micros int64) ([]byte, error) {
		converted := convert(micros, zone)
		if min(micros, converted) < firstMoment {
			// Checking both also catches an overflow in the conversion.
			return buf, errRange
		}
		return binary.BigEndian.AppendUint64(buf, uint64(converted-pg.EpochMicros)), nil
	})
}

func appendInterval(buf []byte, months, days int32, micros int64) []byte {
	buf = binary.BigEndian.AppendUint64(buf, uint64(micros))
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(buf, uint32(days)), uint32(months))
}
