package stream

import (
	"strings"
	"testing"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/names"
	"github.com/arrowstream/arrowstream/internal/testing/check"
)

func TestTheBatchLimitFollowsTheTimeOfMicroBatches(t *testing.T) {
	const start = 100 * minBatchBytes
	for _, c := range []struct {
		name           string
		quickest, took time.Duration
		leftBacklog    bool
		want           int64
	}{
		{"a slow one lowers it", time.Second, 2 * targetBatchTime, false, start / 2},
		{"a quick one with a backlog raises it by at most the growth", 0, time.Millisecond, true, start * maxBatchGrowth},
		{"a quick one without a backlog leaves it", 0, time.Millisecond, false, start},
		{"it rises if every one is slow", 10 * time.Second, 10 * time.Second, true, 2 * start},
		{"it has a minimum", time.Second, time.Hour, true, minBatchBytes},
	} {
		l := &batchLimit{quickest: c.quickest}
		l.next.Store(start)
		l.adjust(start, c.took, c.leftBacklog)
		if got := l.next.Load(); got != c.want {
			t.Errorf("%s: got %d, want %d", c.name, got, c.want)
		}
	}
}

func TestTheWatermarkWaitsOnlyForActiveParts(t *testing.T) {
	if got := slowest([]candidate{{5, true}, {9, false}, {7, false}}); got != (candidate{7, false}) {
		t.Errorf("with an idle part: got %v", got)
	}
	if got := slowest([]candidate{{5, true}, {9, true}}); got != (candidate{9, true}) {
		t.Errorf("with only idle parts: got %v", got)
	}
}

func TestAWatermarkIsInWholeMillisecondsAndNeverNegative(t *testing.T) {
	c := &clause{delay: 2000}
	for eventTime, want := range map[int64]int64{5999: 3000, 1000: 0, -5000: 0} {
		if got := c.propose(eventTime); got != want {
			t.Errorf("for %d: got %d, want %d", eventTime, got, want)
		}
	}
}

func TestReadingsMustKeepTheirOrder(t *testing.T) {
	for now, want := range map[string]bool{"a b": true, "a c": true, "a b c": true, "a": true, "b a": false, "b": false, "a b a": false} {
		if got := keepOrder(strings.Fields(now), []string{"a", "b"}); got != want {
			t.Errorf("from a b to %s: got %t", now, got)
		}
	}
}

func TestACodeAcceptsOnlyItsOwnRefusal(t *testing.T) {
	code := names.Digest("rows would be lost")[:acceptDigits]
	check.Error(t, refuseUnless(nil, fault.Failed("", "rows would be lost")), "--accept "+code)
	check.OK(t, refuseUnless([]string{code}, fault.Failed("", "rows would be lost")))
	check.Error(t, refuseUnless([]string{code}, fault.Failed("", "other rows would be lost")), "--accept")
}

func TestParseTrigger(t *testing.T) {
	for text, want := range map[string]Trigger{
		"Available-Now":   {Bounded: true},
		"once":            {Bounded: true, Once: true},
		"30s":             {Interval: 30 * time.Second},
		"continuous = 2s": {Continuous: 2 * time.Second},
	} {
		if got, err := ParseTrigger(text); err != nil || got != want {
			t.Errorf("%s: got %+v, %v", text, got, err)
		}
	}
	_, err := ParseTrigger("availablenow")
	check.Error(t, err, `did you mean "available-now"`)
}
