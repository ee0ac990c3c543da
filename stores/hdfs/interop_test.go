//go:build interop

package hdfs

import (
	"bytes"
	"errors"
	"io/fs"
	"testing"

	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/io/objstore/remote"
	"github.com/arrowstream/arrowstream/internal/io/objstore/servertest"
	"github.com/arrowstream/arrowstream/internal/io/objstore/storetest"
	"github.com/arrowstream/arrowstream/internal/testing/check"
)

func TestMiniCluster(t *testing.T) {
	cluster := servertest.HDFS(t)
	cluster.Setenv(t)
	at := func(t *testing.T, folder string) objstore.Store {
		return storetest.At(t, Driver(Options{}), cluster.Address+"/"+folder)
	}
	t.Run("contract", func(t *testing.T) { storetest.Run(t, at(t, "some/folder")) })
	t.Run("pages", func(t *testing.T) { storetest.ListsMany(t, at(t, "pages"), 21) })

	t.Run("an upload outlasts a failover", func(t *testing.T) {
		store, part := at(t, "failover"), bytes.Repeat([]byte("01234567"), remote.PartBytes/8+1)
		upload, err := store.Create(t.Context(), "large")
		check.OK(t, err)
		for range 2 {
			_, err = upload.Write(part)
			check.OK(t, err)
			cluster.FailOver(t)
		}
		check.OK(t, upload.CommitNew())
		stored, err := objstore.Get(t.Context(), store, "large")
		check.OK(t, err)
		if !bytes.Equal(stored, bytes.Repeat(part, 2)) {
			t.Errorf("the %d stored bytes are not the %d written", len(stored), 2*len(part))
		}
	})

	t.Run("another user may not write", func(t *testing.T) {
		store := storetest.At(t, Driver(Options{User: "stranger"}), cluster.Address)
		storetest.Refused(t, objstore.Put(t.Context(), store, "name", []byte("data")), "check the credentials")
	})

	t.Run("nothing is below a file", func(t *testing.T) {
		store := at(t, "file")
		check.OK(t, objstore.Put(t.Context(), store, "name", nil))
		if err := objstore.Probe(t.Context(), store, "name/below"); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("got %v", err)
		}
	})

	t.Run("a colon is refused", func(t *testing.T) {
		storetest.Refused(t, objstore.Put(t.Context(), at(t, "colon"), "10:00", []byte("data")), "10:00")
	})
}
