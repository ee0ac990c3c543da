// Package arrival tells a query that a source has something new, and whether a file is complete.
package arrival

// A Bell wakes whoever receives from it. Rings that nobody has heard yet count as one.
type Bell chan struct{}

// NewBell returns a bell that has not rung.
func NewBell() Bell { return make(Bell, 1) }

// Ring never waits.
func (b Bell) Ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}
