package kafka

import (
	"context"
	"sync"
	"time"

	"github.com/arrowstream/arrowstream/internal/io/kafkaclient"
	"github.com/arrowstream/arrowstream/sources/internal/arrival"
)

// maxFetchWait is how long a broker holds a watcher's fetch. It also bounds the time until a new partition is watched.
const maxFetchWait = 2 * time.Second

// A watcher wakes an idle query when records arrive, by keeping a long-polling fetch open at each broker.
type watcher struct {
	ctx  context.Context
	stop context.CancelFunc
	// client is the watcher's own, since a waiting fetch blocks all others on its connection.
	client  *kafkaclient.Client
	signal  arrival.Signal
	running sync.WaitGroup

	mu sync.Mutex
	// ends holds the offsets to wait at, by broker, and polling holds the brokers that are being polled.
	ends    map[int32]offsets
	polling map[int32]bool
}

// Arrivals returns nil for a query that delays small batches with minOffsetsPerTrigger, which polls instead.
func (r *reader) Arrivals() <-chan struct{} {
	if r.MinOffsetsPerTrigger > 0 && !r.request.Continuous {
		return nil
	}
	client, err := r.config.NewClient()
	if err != nil {
		return nil
	}
	ctx, stop := context.WithCancel(context.Background())
	r.watcher = &watcher{ctx: ctx, stop: stop, client: client, signal: arrival.NewSignal(), polling: map[int32]bool{}}
	return r.watcher.signal
}

// watch arranges for the signal to be notified once any broker has records beyond these offsets.
func (w *watcher) watch(ends map[int32]offsets) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ends = ends
	for broker := range ends {
		if !w.polling[broker] {
			w.polling[broker] = true
			w.running.Go(func() { w.poll(broker) })
		}
	}
}

// poll long-polls one broker until records arrive. It gives up after an error, or if the broker
// answers without waiting. The query's next call of Next handles the error and starts it again.
func (w *watcher) poll(broker int32) {
	arrived := false
	for waited := true; waited && !arrived; {
		w.mu.Lock()
		ends := w.ends[broker]
		w.mu.Unlock()
		began := time.Now()
		var err error
		arrived, err = w.client.Await(w.ctx, broker, ends, maxFetchWait)
		waited = err == nil && len(ends) > 0 && time.Since(began) > maxFetchWait/2
	}
	w.mu.Lock()
	delete(w.polling, broker)
	w.mu.Unlock()
	if arrived {
		w.signal.Notify()
	}
}

func (w *watcher) close() {
	w.stop()
	w.client.Close()
	w.running.Wait()
}
