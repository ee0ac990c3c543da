package civil

import (
	"math"
	"testing"
	"time"
)

func TestCalendarAgreesWithPackageTime(t *testing.T) {
	for date := int64(-1_000_000); date < 1_000_000; date += 13 {
		want := time.Unix(date*86400, 0).UTC()
		year, month, day := Split(date)
		weekYear, week := Week(date)
		wantWeekYear, wantWeek := want.ISOWeek()
		got := [...]int{year, month, day, YearDay(date), (Weekday(date) + 1) % 7, weekYear, week, DaysIn(year, month)}
		last := time.Date(want.Year(), want.Month()+1, 0, 0, 0, 0, 0, time.UTC).Day()
		if got != [...]int{want.Year(), int(want.Month()), want.Day(), want.YearDay(), int(want.Weekday()), wantWeekYear, wantWeek, last} {
			t.Fatalf("%s has the fields %v", want, got)
		}
		if back := Date(year, month, day); back != date {
			t.Fatalf("%s is date %d, not %d", want, date, back)
		}
	}
}

func TestJoinReportsOverflow(t *testing.T) {
	for _, end := range []int64{math.MinInt64, math.MaxInt64} {
		date, micros := FloorDiv(end, Day), FloorMod(end, Day)
		if local, ok := Join(date, micros); !ok || local != end {
			t.Errorf("Join gives %d, %t for %d", local, ok, end)
		}
		if _, ok := Join(date, micros+end/(math.MaxInt64)); ok {
			t.Errorf("Join passes %d", end)
		}
	}
}

func TestInstantAroundTransitions(t *testing.T) {
	zone, err := time.LoadLocation("America/New_York")
	if err != nil {
		t.Skip(err)
	}
	skipped, repeated := Date(2024, 3, 10)*Day+150*Minute, Date(2024, 11, 3)*Day+90*Minute
	for name, c := range map[string]struct{ got, want int64 }{
		"skipped":       {Instant(skipped, zone), skipped + 5*Hour},
		"after a skip":  {Instant(skipped+Hour, zone), skipped + 5*Hour},
		"repeated":      {Instant(repeated, zone), repeated + 4*Hour},
		"near a winter": {InstantNear(repeated, repeated+Day, zone), repeated + 5*Hour},
	} {
		if c.got != c.want {
			t.Errorf("%s: got %d, want %d", name, c.got, c.want)
		}
	}
}
