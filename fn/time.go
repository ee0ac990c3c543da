package fn

// CurrentTimestamp is when the micro-batch was planned. A replay sees the same time.
func CurrentTimestamp() Column { return builtIn("current_timestamp") }

// CurrentDate is the date of CurrentTimestamp.
func CurrentDate() Column { return builtIn("current_date") }

// ToDate is the date of a timestamp in the session's time zone, or the date parsed from a string.
func ToDate(value Column) Column { return builtIn("to_date", value) }

// ToTimestamp parses a string by a pattern such as "yyyy-MM-dd HH:mm". Without a pattern, use Cast.
func ToTimestamp(text Column, pattern string) Column { return builtIn("to_timestamp", text, pattern) }

// DateFormat formats a date or timestamp by a pattern.
func DateFormat(c Column, pattern string) Column { return builtIn("date_format", c, pattern) }

// DateTrunc rounds a timestamp down to a unit such as "hour" or "month".
func DateTrunc(unit string, c Column) Column { return builtIn("date_trunc", unit, c) }

// DateAdd is the date the given number of days later.
func DateAdd(date Column, days any) Column { return builtIn("date_add", date, days) }

// DateSub is the date the given number of days earlier.
func DateSub(date Column, days any) Column { return builtIn("date_sub", date, days) }

// DateDiff counts the days from start to end.
func DateDiff(end, start Column) Column { return builtIn("datediff", end, start) }

// AddMonths is the date the given number of months later.
func AddMonths(date Column, months any) Column { return builtIn("add_months", date, months) }

// Year is the year of a date or timestamp.
func Year(c Column) Column { return builtIn("year", c) }

// Month is the month, from 1 to 12.
func Month(c Column) Column { return builtIn("month", c) }

// Day is the day of the month.
func Day(c Column) Column { return builtIn("day", c) }

// DayOfWeek runs from 1 for Sunday to 7 for Saturday.
func DayOfWeek(c Column) Column { return builtIn("dayofweek", c) }

// Hour is the hour in the session's time zone.
func Hour(c Column) Column { return builtIn("hour", c) }

// Minute is the minute of the hour.
func Minute(c Column) Column { return builtIn("minute", c) }

// Second is the whole second of the minute.
func Second(c Column) Column { return builtIn("second", c) }

// UnixTimestamp counts the seconds since 1970.
func UnixTimestamp(c Column) Column { return builtIn("unix_timestamp", c) }

// UnixMillis counts the milliseconds since 1970.
func UnixMillis(c Column) Column { return builtIn("unix_millis", c) }

// TimestampSeconds is the time the given number of seconds after 1970.
func TimestampSeconds(seconds Column) Column { return builtIn("timestamp_seconds", seconds) }

// TimestampMillis is the time the given number of milliseconds after 1970.
func TimestampMillis(millis Column) Column { return builtIn("timestamp_millis", millis) }

// FromUTCTimestamp shifts a time from UTC to the wall-clock time of a zone.
func FromUTCTimestamp(c Column, zone any) Column { return builtIn("from_utc_timestamp", c, zone) }

// ToUTCTimestamp is the inverse of FromUTCTimestamp.
func ToUTCTimestamp(c Column, zone any) Column { return builtIn("to_utc_timestamp", c, zone) }
