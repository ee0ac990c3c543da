// Package arrival wakes a query when its source has new data, and tells whether a file is still being written.
//
// Both are best effort. A query still polls, so a missed wake-up costs only
// latency, and a system that cannot detect writers answers Unknown.
package arrival

// A Signal wakes the goroutine that receives from it. Notifications that have not been received yet are coalesced into one.
type Signal chan struct{}

// NewSignal returns a signal with no pending notification.
func NewSignal() Signal { return make(Signal, 1) }

// Notify wakes the receiver. It never blocks.
func (s Signal) Notify() {
	select {
	case s <- struct{}{}:
	default:
	}
}
