package shared

import "testing"

func TestASessionHasOneValueOfEachType(t *testing.T) {
	first, second := With(t.Context(), Environment{Values: &Values{}}), With(t.Context(), Environment{Values: &Values{}})
	*Of[int](first) = 7
	if got := *Of[int](first); got != 7 {
		t.Errorf("the same session has %d, want 7", got)
	}
	if *Of[int64](first) != 0 || *Of[int](second) != 0 {
		t.Error("another type or another session shares the value")
	}
}

func TestNothingIsSharedOutsideASession(t *testing.T) {
	*Of[int](t.Context()) = 7
	if got := *Of[int](t.Context()); got != 0 {
		t.Errorf("got %d, want a new value", got)
	}
}
