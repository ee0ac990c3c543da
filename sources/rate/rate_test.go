package rate

import (
	"slices"
	"testing"
	"time"
)

func TestTheRateRampsUpAndTimesStayInTheirSeconds(t *testing.T) {
	began := time.UnixMilli(50_000)
	c := &clocked{Source: Source{RowsPerSecond: 10, RampUpTime: 4 * time.Second}, bounded: true}
	at, counts := place{Millis: began.UnixMilli()}, []int64{}
	for second := range int64(6) {
		c.opened = began.Add(time.Duration(second)*time.Second + 1999*time.Millisecond)
		next := c.next(at, true)
		rows, timeOf := next.Value-at.Value, c.times(at, next)
		if first, last := timeOf(0), timeOf(rows-1); first != 50_000+1000*second || last != first+1000*(rows-1)/rows {
			t.Errorf("second %d runs from %d to %d", second, first, last)
		}
		if again := c.next(next, true); again != next {
			t.Errorf("the same moment gives %+v and then %+v", next, again)
		}
		at, counts = next, append(counts, rows)
	}
	if want := []int64{2, 4, 6, 8, 10, 10}; !slices.Equal(counts, want) {
		t.Errorf("the seconds hold %v rows, want %v", counts, want)
	}
}

func TestContinuousRowsComeAsTheyFallDue(t *testing.T) {
	for _, rate := range []int64{1, 7, 1000, 100_003} {
		c := &clocked{Source: Source{RowsPerSecond: rate}, continuous: true}
		var at place
		for now := range int64(2000) {
			next := c.reach(at, now)
			if rows := next.Value - at.Value; rows > 0 && (c.times(at, next)(0) != now || c.times(at, next)(rows-1) > now) {
				t.Fatalf("at %d a second, millisecond %d goes from %+v to %+v", rate, now, at, next)
			}
			at = next
		}
		if at.Value != 2*rate {
			t.Errorf("at %d a second, two seconds hold %d rows", rate, at.Value)
		}
		// Another trigger goes on from the middle of a second.
		at = c.reach(at, 2400)
		c.continuous = false
		if c.reach(at, 4999) != (place{Value: 4 * rate, Millis: 4000, Second: 4}) {
			t.Errorf("at %d a second, %+v is followed by %+v", rate, at, c.reach(at, 4999))
		}
	}
}
