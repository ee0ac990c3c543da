package fn

import (
	"fmt"
	"time"
)

// Window puts a timestamp in a tumbling window: a struct of start and end, named window.
func Window(eventTime Column, size time.Duration) Column {
	return builtIn("window", eventTime, intervalText(size))
}

// SlidingWindow puts a timestamp in every window that contains it. Windows have the given size, and one starts every slide.
func SlidingWindow(eventTime Column, size, slide time.Duration) Column {
	return builtIn("window", eventTime, intervalText(size), intervalText(slide))
}

// SessionWindow is a key for GroupBy that groups rows which are no further apart than the gap.
// A session is a struct of start and end, named session_window.
func SessionWindow(eventTime Column, gap time.Duration) Column {
	return builtIn("session_window", eventTime, intervalText(gap))
}

// DynamicSessionWindow is SessionWindow with a gap for each row: an interval, or a string
// such as "5 minutes". A row whose gap is NULL, zero or negative is in no session.
func DynamicSessionWindow(eventTime, gap Column) Column {
	return builtIn("session_window", eventTime, gap)
}

// WindowTime is the last instant of a window or session, which can serve as the event time of a later operator.
func WindowTime(window Column) Column { return builtIn("window_time", window) }

func intervalText(d time.Duration) string { return fmt.Sprint(d.Microseconds(), " microseconds") }

// If is then where the condition is true, and otherwise where it is false or NULL.
func If(condition Column, then, otherwise any) Column {
	return builtIn("if", condition, then, otherwise)
}

// Coalesce is the first of its arguments that is not NULL.
func Coalesce(values ...any) Column { return builtIn("coalesce", values...) }

// NullIf is NULL where c equals value, and c elsewhere.
func NullIf(c Column, value any) Column { return builtIn("nullif", c, value) }

// Greatest is the largest of its arguments that is not NULL.
func Greatest(values ...any) Column { return builtIn("greatest", values...) }

// Least is the smallest of its arguments that is not NULL.
func Least(values ...any) Column { return builtIn("least", values...) }

// Rand is a random double from 0 up to 1. A replayed micro-batch gets the same values.
func Rand() Column { return builtIn("rand") }

// Randn is a random double from the standard normal distribution. A replayed micro-batch gets the same values.
func Randn() Column { return builtIn("randn") }

// UUID is a random UUID. A replayed micro-batch gets the same values.
func UUID() Column { return builtIn("uuid") }

// Hash is Spark's 32-bit hash of the values.
func Hash(columns ...Column) Column { return builtIn("hash", asArguments(columns)...) }

// XXHash64 is Spark's 64-bit hash of the values.
func XXHash64(columns ...Column) Column { return builtIn("xxhash64", asArguments(columns)...) }
