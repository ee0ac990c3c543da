package parallel

import (
	"context"
	"errors"
	"runtime"
	"testing"

	"github.com/arrowstream/arrowstream/internal/testing/check"
)

func TestGuardReturnsAPanicOrAnExitAsAnError(t *testing.T) {
	check.Error(t, Guard(func() error { panic("broken") }), "broken")
	check.Error(t, Guard(func() error {
		runtime.Goexit()
		return nil
	}), "ended its goroutine")
}

func TestTheFirstErrorCancelsTheOtherCalls(t *testing.T) {
	err := Each(t.Context(), 3, func(ctx context.Context, i int) error {
		if i == 1 {
			return errors.New("first")
		}
		<-ctx.Done()
		return errors.New("cancelled")
	})
	check.Error(t, err, "first")
}
