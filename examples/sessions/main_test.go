package main

import (
	"testing"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/streamtest"
)

// The function can be tested by itself, without a query.
func TestAClickExtendsTheVisitAndItsTimeout(t *testing.T) {
	state := arrowstream.NewTestGroupState(arrowstream.GroupStateSetup[Visit]{
		State: &Visit{"ann", at(0), at(5), 2}, Timeout: arrowstream.EventTime, Watermark: at(4),
	})
	ended, err := track("ann", []Click{{"ann", "/cart", at(9)}}, state.GroupState)
	if err != nil || state.Err() != nil || len(ended) > 0 {
		t.Fatalf("got %v, %v and %v", ended, err, state.Err())
	}
	if visit, _ := state.Get(); !state.Updated() || visit != (Visit{"ann", at(0), at(9), 3}) {
		t.Errorf("the state is %v", visit)
	}
	if timeout, _ := state.Timeout(); timeout != at(39) {
		t.Errorf("the timeout is %v", timeout)
	}
}

func TestATimeoutEndsTheVisit(t *testing.T) {
	visit := Visit{"ann", at(0), at(5), 2}
	state := arrowstream.NewTestGroupState(arrowstream.GroupStateSetup[Visit]{State: &visit, Timeout: arrowstream.EventTime, TimedOut: true})
	if ended, _ := track("ann", nil, state.GroupState); len(ended) != 1 || ended[0] != visit || !state.Removed() {
		t.Errorf("got %v, and removed is %t", ended, state.Removed())
	}
}

// The harness runs the whole query.
func TestAVisitOutlivesARestart(t *testing.T) {
	h := streamtest.New[Visit](t)
	clicks := streamtest.NewInput[Click](h)
	h.Start(visits(clicks.DataFrame), sinks.Append)

	clicks.Add(Click{"ann", "/home", at(0)})
	h.Restart()
	clicks.Add(Click{"ann", "/cart", at(10)}, Click{"bob", "/home", at(41)})
	h.Expect()

	clicks.Add(Click{"bob", "/cart", at(42)})
	h.Expect(Visit{"ann", at(0), at(10), 2})
}

func Example() {
	main()
	// Output:
	// User,Start,End,Clicks
	// bob,2025-01-01 09:02:00,2025-01-01 09:03:00,2
	// ann,2025-01-01 09:00:00,2025-01-01 09:10:00,2
}
