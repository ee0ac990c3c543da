package arrowstream

import (
	"time"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/arrowexec/userstate"
)

// A GroupStateSetup describes the key that a test passes to its function. The zero value is a new key in a query without timeouts.
type GroupStateSetup[S any] struct {
	// State is nil if the key has none.
	State    *S
	Timeout  TimeMode
	TimedOut bool
	// ProcessingTime and Watermark may be zero.
	ProcessingTime, Watermark time.Time
}

// A TestGroupState lets a test call a function for MapGroupsWithState without running a query.
// Pass its GroupState to the function, and then check what the function did.
type TestGroupState[S any] struct{ *GroupState[S] }

// NewTestGroupState returns the state for one call.
func NewTestGroupState[S any](setup GroupStateSetup[S]) TestGroupState[S] {
	moment := &userstate.Moment{
		Time:      userstate.TimeMode(setup.Timeout),
		Clock:     setup.ProcessingTime.UnixMicro(),
		Watermark: arrowexec.NoTime,
	}
	if !setup.Watermark.IsZero() {
		moment.Watermark = setup.Watermark.UnixMicro()
	}
	g := &GroupState[S]{timedOut: setup.TimedOut}
	g.value.cell.Moment = moment
	if setup.State != nil {
		g.value.stored, g.value.cell.Exists = *setup.State, true
	}
	return TestGroupState[S]{g}
}

// Updated reports whether Update was called, and Remove not after it.
func (t TestGroupState[S]) Updated() bool { return t.value.cell.Changed && t.value.cell.Exists }

// Removed reports whether Remove was called, and Update not after it.
func (t TestGroupState[S]) Removed() bool { return t.value.cell.Changed && !t.value.cell.Exists }

// Timeout returns the time that a timeout was set for, if one was.
func (t TestGroupState[S]) Timeout() (time.Time, bool) { return t.timeout.Get() }

// Err returns the misuse of a timeout that would have failed a query, if there was one.
func (t TestGroupState[S]) Err() error { return t.err }
