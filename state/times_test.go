package state

import (
	"math"
	"testing"
)

func TestABucketHoldsJustTheTimesOfItsNumber(t *testing.T) {
	for _, grain := range []int64{1, 10, DefaultExpiryBucket} {
		x := &timeIndex{grain: grain}
		times := []int64{math.MinInt64, math.MinInt64 + 1, -grain - 1, -grain, 1 - grain, 0, grain - 1, grain, 2 * grain, Never - 2, Never - 1}
		for _, own := range times {
			b := x.newBucket(x.numberOf(own))
			for _, at := range append(times, Never) {
				if want := at != Never && x.numberOf(at) == b.number; b.holds(at) != want {
					t.Errorf("with a width of %d, the bucket of %d holds %d: %t", grain, own, at, !want)
				}
			}
		}
	}
}
