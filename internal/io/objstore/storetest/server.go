package storetest

import (
	"errors"
	"io/fs"
	"strings"
	"testing"

	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/io/objstore/servertest"
)

// RunOn checks a driver, set up by the environment, against a server.
func RunOn(t *testing.T, server servertest.Server, newDriver func() *objstore.Driver) {
	server.Setenv(t)
	t.Run("contract", func(t *testing.T) { Run(t, At(t, newDriver(), server.Address+"/some/folder")) })
	t.Run("root", func(t *testing.T) { contract{t, At(t, newDriver(), server.Address)}.lists("", "some/") })
	t.Run("no bucket", func(t *testing.T) {
		_, err := At(t, newDriver(), strings.Replace(server.Address, "bucket", "missing", 1)).List(t.Context(), "log")
		Refused(t, err, "create it first")
	})
}

// Refused checks that err contains says, reveals no secret, and is neither a missing object nor a transient error.
func Refused(t *testing.T, err error, says string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), says) || strings.Contains(err.Error(), servertest.Secret) ||
		errors.Is(err, fs.ErrNotExist) || objstore.IsTransient(err) {
		t.Errorf("got %v, want a permanent error that says %q", err, says)
	}
}
