// Sessions ends a user's visit when they log out, or once half an hour of event time has passed without a click.
package main

import (
	"context"
	"log"
	"slices"
	"time"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/fn"
	"github.com/arrowstream/arrowstream/sinks/console"
	"github.com/arrowstream/arrowstream/sources/memory"
)

// A Click is an event of the input.
type Click struct {
	User, Page string
	At         time.Time
}

// A Visit is a user's state while the visit lasts, and a row of the output once it has ended.
type Visit struct {
	User       string
	Start, End time.Time
	Clicks     int
}

const gap = 30 * time.Minute

// track adds clicks to a user's open visit, and returns the visits that have ended.
func track(user string, clicks []Click, state *arrowstream.GroupState[Visit]) (ended []Visit, _ error) {
	visit, open := state.Get()
	if state.TimedOut() {
		state.Remove()
		return []Visit{visit}, nil
	}
	slices.SortStableFunc(clicks, func(x, y Click) int { return x.At.Compare(y.At) })
	for _, click := range clicks {
		if open && click.At.Sub(visit.End) > gap {
			ended = append(ended, visit)
			open = false
		}
		if !open {
			visit, open = Visit{User: user, Start: click.At, End: click.At}, true
		}
		visit.Start, visit.End = earlier(visit.Start, click.At), later(visit.End, click.At)
		visit.Clicks++
		if click.Page == "/logout" {
			ended = append(ended, visit)
			open = false
		}
	}
	if !open {
		state.Remove()
		return ended, nil
	}
	state.Update(visit)
	state.SetTimeoutTimestamp(later(visit.End.Add(gap), state.Watermark()))
	return ended, nil
}

func earlier(x, y time.Time) time.Time { return slices.MinFunc([]time.Time{x, y}, time.Time.Compare) }
func later(x, y time.Time) time.Time   { return slices.MaxFunc([]time.Time{x, y}, time.Time.Compare) }

func visits(clicks arrowstream.DataFrame) arrowstream.DataFrame {
	byUser := clicks.WithWatermark("At", time.Minute).GroupBy(fn.Col("User"))
	return arrowstream.FlatMapGroupsWithState(byUser, arrowstream.GroupStateOptions{Timeout: arrowstream.EventTime}, track)
}

func at(minute int) time.Time { return time.Date(2025, 1, 1, 9, minute, 0, 0, time.UTC) }

func main() {
	ctx := context.Background()
	clicks := memory.Of(
		Click{"ann", "/home", at(0)}, Click{"bob", "/home", at(2)}, Click{"bob", "/logout", at(3)},
		Click{"ann", "/cart", at(10)}, Click{"eve", "/home", at(55)},
	)
	query, err := visits(arrowstream.NewSession(arrowstream.Options{}).ReadStream(clicks)).
		WriteStream(console.Sink{Format: console.CSV}).Trigger(arrowstream.AvailableNow()).Start(ctx)
	if err == nil {
		err = query.Await(ctx)
	}
	if err != nil {
		log.Fatal(err)
	}
}
