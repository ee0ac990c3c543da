package stream

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/options"
)

// A Trigger says when micro-batches run. The zero value runs one whenever there is data.
type Trigger struct {
	// Interval is the time between the starts of batches.
	Interval time.Duration
	// Continuous, if set, has batches delivered without waiting for the checkpoint, and is the time between commits.
	Continuous time.Duration
	// Bounded ends the query at the data that exists when it starts, and Once takes that in one batch.
	Bounded, Once bool
	// Drain has a Bounded query end with a batch that closes every window.
	Drain bool
}

// Continuous returns the continuous trigger. An interval of zero or less means a second.
func Continuous(interval time.Duration) Trigger {
	if interval <= 0 {
		interval = time.Second
	}
	return Trigger{Continuous: interval}
}

// ParseTrigger reads a trigger as the command and SET spell it.
func ParseTrigger(text string) (Trigger, error) {
	named := map[string]Trigger{"available-now": {Bounded: true}, "once": {Bounded: true, Once: true}, "continuous": Continuous(0)}
	if trigger, ok := named[strings.ToLower(text)]; ok {
		return trigger, nil
	}
	name, value, _ := strings.Cut(text, "=")
	name = strings.TrimSpace(name)
	if strings.EqualFold(name, "continuous") {
		interval, err := options.ParseDuration(strings.TrimSpace(value))
		if err != nil || interval == 0 {
			return Trigger{}, errors.New("give the time between checkpoints, as in continuous=1s")
		}
		return Continuous(interval), nil
	}
	if interval, err := options.ParseDuration(text); err == nil {
		return Trigger{Interval: interval}, nil
	}
	if nearest, ok := fault.Nearest(name, []string{"available-now", "once", "continuous"}); ok {
		return Trigger{}, fmt.Errorf("did you mean %q?", nearest)
	}
	return Trigger{}, errors.New("give available-now, once, an interval such as 30s, or continuous=1s")
}

// onArrival reports whether batches run as soon as there is data, and without end.
func (t Trigger) onArrival() bool { return t.Interval == 0 && !t.Bounded }
