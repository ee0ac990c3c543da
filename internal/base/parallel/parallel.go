// Package parallel runs functions that may call a user's code, and turns each way in which they can end into an error.
package parallel

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/arrowstream/arrowstream/internal/base/fault"
)

var errExited error = fault.Failed("FAILED_EXECUTE_UDF",
	"Go code that the query called has ended its goroutine, as runtime.Goexit and a test's Fatal do").
	WithHint("return an error instead")

// Guard calls do, and returns a panic in it as an error. It runs do on a goroutine of its own, because the user's
// code may call runtime.Goexit, which would otherwise look like success or leave the query hanging.
func Guard(do func() error) error {
	outcome := make(chan error)
	go func() {
		err := errExited
		defer func() { outcome <- err }()
		defer fault.Recover(&err)
		err = do()
	}()
	return <-outcome
}

// Each calls do for 0 to n-1 concurrently, and waits for all the calls. It returns the first error or panic, which cancels the others.
func Each(ctx context.Context, n int, do func(ctx context.Context, i int) error) error {
	if n == 1 {
		return Guard(func() error { return do(ctx, 0) })
	}
	group, ctx := errgroup.WithContext(ctx)
	for i := range n {
		group.Go(func() error {
			return Guard(func() error { return do(ctx, i) })
		})
	}
	return group.Wait()
}
