package options

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/text"
)

// ParseBool reads true or false, in any case.
func ParseBool(text string) (bool, error) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true":
		return true, nil
	case "false":
		return false, nil
	}
	return false, errors.New("give true or false")
}

var (
	quantity      = regexp.MustCompile(`^\s*(\d+(?:\.\d+)?)\s*([a-z]*)\s*$`)
	durationUnits = map[string]float64{
		"": 1e9, "microsecond": 1e3, "millisecond": 1e6, "second": 1e9, "sec": 1e9, "min": 60e9, "minute": 60e9,
		"hour": 3600e9, "d": 86400e9, "day": 86400e9,
	}
	sizeUnits = map[string]float64{"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40}
)

// ParseDuration reads a length of time as Go or Spark writes it: 1m30s, "10 seconds", or bare seconds.
func ParseDuration(text string) (time.Duration, error) {
	if d, err := time.ParseDuration(strings.ReplaceAll(text, " ", "")); err == nil && d >= 0 {
		return d, nil
	}
	nanos, ok := parseQuantity(strings.TrimSuffix(strings.ToLower(text), "s"), durationUnits)
	if !ok {
		return 0, errors.New(`give a length of time, such as 30s or "5 minutes"`)
	}
	return time.Duration(nanos), nil
}

// ParseSize reads a number of bytes, such as 512MiB or 2g. All units are powers of 1024, as in Spark.
func ParseSize(text string) (int64, error) {
	bytes, ok := parseQuantity(strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(text), "b"), "i"), sizeUnits)
	if !ok {
		return 0, errors.New("give a size, such as 512MiB or 2g")
	}
	return bytes, nil
}

func parseQuantity(text string, units map[string]float64) (int64, bool) {
	parts := quantity.FindStringSubmatch(text)
	if parts == nil {
		return 0, false
	}
	number, err := strconv.ParseFloat(parts[1], 64)
	unit, known := units[parts[2]]
	return int64(number * unit), err == nil && known && number*unit < math.MaxInt64
}

// parseTime reads a time option. It refuses the zero time, which means that the option is not set.
func parseTime(written, unit string) (time.Time, error) {
	if unit == "millis" {
		millis, err := strconv.ParseInt(strings.TrimSpace(written), 10, 64)
		if err != nil || millis < 0 {
			return time.Time{}, errors.New("give milliseconds since 1970")
		}
		return time.UnixMilli(millis).UTC(), nil
	}
	micros, ok := text.ParseTimestamp(text.Trim(written), time.UTC)
	if at := time.UnixMicro(micros).UTC(); ok && !at.IsZero() {
		return at, nil
	}
	return time.Time{}, errors.New("give a timestamp such as '2024-01-31 12:00:00'")
}
