// Adclicks pairs each impression of an ad with its clicks in the next ten minutes, or reports that it had none.
package main

import (
	"context"
	"log"
	"time"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/fn"
	"github.com/arrowstream/arrowstream/sinks/console"
	"github.com/arrowstream/arrowstream/sources/memory"
)

// An Event is an impression or a click.
type Event struct {
	Ad string
	At time.Time
}

func at(minute int) time.Time { return time.Date(2025, 1, 1, 9, minute, 0, 0, time.UTC) }

func main() {
	ctx := context.Background()
	session := arrowstream.NewSession(arrowstream.Options{})
	impressions := session.ReadStream(memory.Of(Event{"shoes", at(0)}, Event{"hats", at(1)}, Event{"socks", at(40)})).
		WithWatermark("At", time.Minute).As("impression")
	clicks := session.ReadStream(memory.Of(Event{"shoes", at(4)}, Event{"hats", at(30)})).
		WithWatermark("At", 2*time.Minute).As("click")

	// The time bound lets the join evict old rows, and know when an impression can no longer get a click.
	soonAfter := fn.Expr("click.Ad = impression.Ad AND click.At BETWEEN impression.At AND impression.At + INTERVAL 10 MINUTES")
	query, err := impressions.Join(clicks, soonAfter, arrowstream.LeftOuter).
		SelectExpr("impression.Ad", "date_format(impression.At, 'HH:mm') AS shown", "date_format(click.At, 'HH:mm') AS clicked").
		WriteStream(console.Sink{Format: console.CSV}).Trigger(arrowstream.AvailableNow()).Start(ctx)
	if err == nil {
		err = query.Await(ctx)
	}
	if err != nil {
		log.Fatal(err)
	}
}
