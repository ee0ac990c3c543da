package stream

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/arrowstream/arrowstream/internal/base/fault"
)

// A task is work that goes on beside the micro-batches.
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
		t.err = guard(func() error { return do(ctx) })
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

// guard returns a panic in do as an error. It gives do a goroutine of its own, as the
// user's code may end that, which would otherwise pass for success or leave the query hanging.
func guard(do func() error) error {
	outcome := make(chan error)
	go func() {
		err := errExited
		defer func() { outcome <- err }()
		defer fault.Recover(&err)
		err = do()
	}()
	return <-outcome
}

var errExited error = fault.Failed("FAILED_EXECUTE_UDF", "Go code that the query called has ended its goroutine, as runtime.Goexit and a test's Fatal do").
	WithHint("return an error instead")

// each calls do for 0 to n-1 at once, and returns the first error or panic, which cancels the others.
func each(ctx context.Context, n int, do func(ctx context.Context, i int) error) error {
	if n == 1 {
		return guard(func() error { return do(ctx, 0) })
	}
	group, ctx := errgroup.WithContext(ctx)
	for i := range n {
		group.Go(func() error { return guard(func() error { return do(ctx, i) }) })
	}
	return group.Wait()
}
