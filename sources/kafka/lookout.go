package kafka

import (
	"context"
	"sync"
	"time"

	"github.com/arrowstream/arrowstream/internal/io/kafkaclient"
	"github.com/arrowstream/arrowstream/sources/internal/arrival"
)

// longestFetch is how long a broker holds a lookout's fetch, and so how soon a new partition is watched too.
const longestFetch = 2 * time.Second

// A lookout wakes an idle query, by keeping a fetch waiting at each broker.
type lookout struct {
	ctx  context.Context
	stop context.CancelFunc
	// client is its own, since a waiting fetch holds up all others on its connection.
	client  *kafkaclient.Client
	bell    arrival.Bell
	running sync.WaitGroup

	mu sync.Mutex
	// ends holds where to wait at each broker, and posted the brokers at which that is being done.
	ends   map[int32]offsets
	posted map[int32]bool
}

// Arrivals leaves a query that waits for a fuller batch to poll.
func (r *reader) Arrivals() <-chan struct{} {
	if r.MinOffsetsPerTrigger > 0 && !r.request.Continuous {
		return nil
	}
	client, err := r.config.NewClient()
	if err != nil {
		return nil
	}
	ctx, stop := context.WithCancel(context.Background())
	r.lookout = &lookout{ctx: ctx, stop: stop, client: client, bell: arrival.NewBell(), posted: map[int32]bool{}}
	return r.lookout.bell
}

// watch has the bell rung once a broker has something beyond its partitions' ends.
func (l *lookout) watch(ends map[int32]offsets) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ends = ends
	for broker := range ends {
		if !l.posted[broker] {
			l.posted[broker] = true
			l.running.Go(func() { l.stand(broker) })
		}
	}
}

// stand gives up on a fault, or on a broker that will not wait. The query's next poll deals with that, and posts it again.
func (l *lookout) stand(broker int32) {
	arrived := false
	for waited := true; waited && !arrived; {
		l.mu.Lock()
		ends := l.ends[broker]
		l.mu.Unlock()
		began := time.Now()
		var err error
		arrived, err = l.client.Await(l.ctx, broker, ends, longestFetch)
		waited = err == nil && len(ends) > 0 && time.Since(began) > longestFetch/2
	}
	l.mu.Lock()
	delete(l.posted, broker)
	l.mu.Unlock()
	if arrived {
		l.bell.Ring()
	}
}

func (l *lookout) close() {
	l.stop()
	l.client.Close()
	l.running.Wait()
}
