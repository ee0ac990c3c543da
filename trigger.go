package arrowstream

import (
	"time"

	"github.com/arrowstream/arrowstream/internal/stream"
)

// A Trigger says when micro-batches run. The zero value runs one whenever data has arrived.
type Trigger struct{ trigger stream.Trigger }

// Every starts a micro-batch at each multiple of an interval, if there is work.
func Every(interval time.Duration) Trigger { return Trigger{stream.Trigger{Interval: interval}} }

// Continuous passes rows on as they arrive, and records progress and reports it once in an interval, so a crash
// repeats up to about that much output. It is for a query without state, into a sink that can take rows at
// least once. An interval of zero or less means a second.
func Continuous(interval time.Duration) Trigger { return Trigger{stream.Continuous(interval)} }

// AvailableNow takes the data that exists when the query starts, in as many
// micro-batches as the sources' limits require, and then ends the query.
func AvailableNow() Trigger { return Trigger{stream.Trigger{Bounded: true}} }

// Drain is AvailableNow for input that has ended. A last micro-batch then closes every window,
// session and join, so that the whole output equals that of the batch query, except for late rows.
// A later run on the checkpoint fails if the input has grown.
func Drain() Trigger { return Trigger{stream.Trigger{Bounded: true, Drain: true}} }

// Once runs one micro-batch over all the data that exists, and then ends the query.
func Once() Trigger { return Trigger{stream.Trigger{Bounded: true, Once: true}} }

// UnmarshalText reads available-now, once, an interval such as 30s, or continuous=1s.
func (t *Trigger) UnmarshalText(text []byte) (err error) {
	t.trigger, err = stream.ParseTrigger(string(text))
	return err
}
