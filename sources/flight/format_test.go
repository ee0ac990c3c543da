package flight_test

import (
	"context"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/internal/testing/fixture"
	"github.com/arrowstream/arrowstream/sinks/foreach"
)

func projectHere(t *testing.T) *project {
	return &project{T: t, folder: ".", address: freeAddress(t)}
}

// The journal has an entry that is committed, one that is only acknowledged, and the producer's count.
func TestFormat(t *testing.T) {
	fixture.Check(t, "flight", func(t *testing.T) {
		p := projectHere(t)
		query := p.start(copyEvents(""))
		check.OK(t, p.producer().put(numbered("sensor", 0), 0, 1))
		p.finish(query)

		acknowledged := make(chan struct{})
		p.results = foreach.Batch(func(context.Context, int64, arrow.RecordBatch) error {
			<-acknowledged
			return fixture.ErrCrash
		})
		query = p.start("CREATE TABLE events (id BIGINT) USING flight OPTIONS (listen '${address}'); SELECT * FROM STREAM(events)")
		err := p.producer().put(numbered("sensor", 1), 2, 3)
		close(acknowledged)
		check.OK(t, err)
		fixture.WantCrash(t, query.Await(t.Context()))
	}, func(t *testing.T) {
		p := projectHere(t)
		query := p.start(copyEvents(""))
		sensor := p.producer()
		check.OK(t, sensor.put(numbered("sensor", 1), -1)) // a resend, whose rows are dropped
		check.OK(t, sensor.put(numbered("sensor", 2), 4))
		p.finish(query)
		p.wantIDs(5)
	})
}

func TestANewerFormatIsRefused(t *testing.T) {
	fixture.Enter(t, "flight")
	fixture.Postdate(t, "checkpoint/journals/*/*")
	p := projectHere(t)
	p.trigger = arrowstream.AvailableNow()
	_, err := p.tryStart(copyEvents(""))
	fixture.WantNewer(t, err)
}
