//go:build interop

package s3

import (
	"testing"

	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/io/objstore/servertest"
	"github.com/arrowstream/arrowstream/internal/io/objstore/storetest"
)

func TestMinIO(t *testing.T) {
	server := servertest.MinIO(t)
	newDriver := func() *objstore.Driver { return Driver(Options{}) }
	storetest.RunOn(t, server, newDriver)
	t.Run("pages", func(t *testing.T) { storetest.ListsMany(t, storetest.At(t, newDriver(), "s3a://bucket/pages"), 1001) })
	t.Run("flaky", func(t *testing.T) {
		storetest.Run(t, storetest.At(t, Driver(Options{Endpoint: server.Flaky(t).URL}), "s3://bucket/flaky"))
	})
	t.Run("wrong key", func(t *testing.T) {
		t.Setenv("AWS_SECRET_ACCESS_KEY", servertest.Secret+"wrong")
		_, err := storetest.At(t, newDriver(), server.Address).Open(t.Context(), "any")
		storetest.Refused(t, err, "check the credentials")
	})
}
