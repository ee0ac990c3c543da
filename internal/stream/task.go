package stream

import (
	"context"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/parallel"
)

// A task is work that runs in the background, beside the micro-batches.
type task struct {
	cancel context.CancelFunc
	done   chan struct{}
	// err and took are set before done is closed.
	err  error
	took time.Duration
}

func launch(ctx context.Context, do func(ctx context.Context) error) *task {
	ctx, cancel := context.WithCancel(ctx)
	t := &task{cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(t.done)
		defer cancel()
		began := time.Now()
		t.err = parallel.Guard(func() error { return do(ctx) })
		t.took = time.Since(began)
	}()
	return t
}

func (t *task) wait() error {
	<-t.done
	return t.err
}

func (t *task) ended() bool {
	select {
	case <-t.done:
		return true
	default:
		return false
	}
}
