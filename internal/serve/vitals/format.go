package vitals

import (
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/arrowstream/arrowstream/progress"
)

// Count formats a number to about three digits, as in 1.25M.
func Count(n float64) string { return scaled(n, 1000, "", "k", "M", "G", "T") }

func counted(n int64, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return Count(float64(n)) + " " + many
}

// Bytes formats a size, as in 1.25 MiB.
func Bytes(n int64) string { return scaled(float64(n), 1024, " B", " KiB", " MiB", " GiB", " TiB") }

func scaled(n, step float64, units ...string) string {
	for len(units) > 1 && n >= 999.5 {
		n, units = n/step, units[1:]
	}
	if n >= 99.5 {
		return strconv.FormatFloat(n, 'f', 0, 64) + units[0]
	}
	return strconv.FormatFloat(math.Round(n*100)/100, 'g', 3, 64) + units[0]
}

// Percent formats a share as a percentage.
func Percent(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) }

// Seconds formats a duration to the nearest second, as in 1m5s.
func Seconds(s float64) string {
	const maxSeconds = 1e9 // Well within the range of a Duration.
	return (time.Duration(math.Round(max(-maxSeconds, min(s, maxSeconds)))) * time.Second).String()
}

// Amount formats a backlog in rows if they are known, and otherwise in bytes.
func Amount(b progress.Backlog) string {
	switch {
	case b.Rows > 0:
		return Count(float64(b.Rows)) + " rows"
	case b.Bytes > 0:
		return Bytes(b.Bytes)
	}
	return "more input"
}
