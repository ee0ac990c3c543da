package parquet

import (
	"time"

	"github.com/arrowstream/arrowstream/internal/base/civil"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/text"
	"github.com/arrowstream/arrowstream/internal/base/types"
)

var (
	// gregorianStart is the first day of the Gregorian calendar. Java's legacy hybrid calendar is Julian before it.
	gregorianStart = civil.Date(1582, 10, 15)
	// Before zonesStart, Java's legacy time zones use their present standard offset and ignore history.
	zonesStart = civil.Date(1900, 1, 1) * civil.Day
)

// A calendar says which of a file's dates and times are in the hybrid calendar of Spark 2, and so have to be rebased.
type calendar struct {
	legacy, legacyINT96 bool
	// zone is the one that the file was written in.
	zone *time.Location
}

// calendarOf finds a file's calendar from the metadata that Spark writes in the footer.
func calendarOf(metadata []keyValue) calendar {
	values := map[string]*string{}
	for i, pair := range metadata {
		values[pair.Key] = &metadata[i].Value
	}
	c := calendar{zone: time.UTC}
	if version := values["org.apache.spark.version"]; version != nil {
		c.legacy = *version < "3.0.0" || values["org.apache.spark.legacyDateTime"] != nil
		c.legacyINT96 = *version < "3.1.0" || values["org.apache.spark.legacyINT96"] != nil
	}
	if name := values["org.apache.spark.timeZone"]; name != nil {
		if zone, err := text.ParseZone(*name); err == nil {
			c.zone = zone
		}
	}
	return c
}

// rebasing wraps a leaf's converter, if necessary, so that it returns the dates and times that the file's writer meant.
func (c calendar) rebasing(l *leaf, want *types.Type, convert converter) converter {
	isLegacy := c.legacy
	if l.isINT96() {
		isLegacy = c.legacyINT96
	}
	switch stored := l.sqlType(); {
	case !isLegacy:
	case stored.Kind == types.KindDate && want.Kind == types.KindDate:
		return thenEach(convert, func(day int32) int32 { return int32(rebaseDay(int64(day))) })
	case stored.Kind == types.KindDate:
		return thenEach(convert, func(midnight int64) int64 { return rebaseDay(midnight/civil.Day) * civil.Day })
	case stored.Kind == types.KindTimestamp && want.Kind == types.KindTimestamp:
		winter, summer := civil.Date(2037, 1, 1)*civil.Day, civil.Date(2037, 7, 1)*civil.Day
		standard := min(civil.Offset(winter, c.zone), civil.Offset(summer, c.zone))
		return thenEach(convert, func(instant int64) int64 {
			if instant >= zonesStart {
				return instant
			}
			day, clock := civil.FloorDiv(instant+standard, civil.Day), civil.FloorMod(instant+standard, civil.Day)
			return civil.Instant(rebaseDay(day)*civil.Day+clock, c.zone)
		})
	}
	return convert
}

// thenEach returns a converter that runs first, which may be nil, and then applies change to each value.
func thenEach[T int32 | int64](first converter, change func(T) T) converter {
	return func(dst []byte, src *values) error {
		if first == nil {
			copy(dst, src.data)
		} else if err := first(dst, src); err != nil {
			return err
		}
		out := column.Cast[T](dst)
		for i, v := range out {
			out[i] = change(v)
		}
		return nil
	}
}

// rebaseDay converts a day in the hybrid calendar to the day with the same year, month and day in the proleptic
// Gregorian calendar. A 29 February that only the Julian calendar has becomes 1 March.
func rebaseDay(day int64) int64 {
	if day >= gregorianStart {
		return day
	}
	// Years are counted from 1 March of year 0, so that a leap day is the last of every fourth.
	const julianMarch, cycle = -719_470, 4*365 + 1
	cycles, inCycle := civil.FloorDiv(day-julianMarch, cycle), civil.FloorMod(day-julianMarch, cycle)
	years := min(inCycle/365, 3)
	return civil.Date(int(4*cycles+years), 3, 1) + inCycle - 365*years
}
