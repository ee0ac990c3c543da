package objstore

import (
	"errors"
	"io/fs"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/arrowstream/arrowstream/internal/testing/check"
)

// withoutLinks refuses hard links as an SMB share does.
type withoutLinks struct{ vfs.FS }

func (withoutLinks) Link(string, string) error { return syscall.EOPNOTSUPP }

func TestANameIsTakenOnceWithoutHardLinks(t *testing.T) {
	store := OnDisk(withoutLinks{vfs.Default}, t.TempDir())
	check.OK(t, PutNew(t.Context(), store, "name", []byte("first")))
	if err := PutNew(t.Context(), store, "name", []byte("second")); !errors.Is(err, fs.ErrExist) {
		t.Errorf("the second write gave %v", err)
	}
	if data, err := Get(t.Context(), store, "name"); err != nil || string(data) != "first" {
		t.Errorf("the object holds %q, %v", data, err)
	}
}

func TestAFileSystemThatCannotRefuseATakenNameIsRefused(t *testing.T) {
	store := &local{disk: withoutLinks{vfs.Default}, root: t.TempDir(), renameIfFree: func(string, string) error { return syscall.EINVAL }}
	check.Error(t, PutNew(t.Context(), store, "name", nil), "give the bucket's own address")
	if entries, err := store.List(t.Context(), ""); err != nil || len(entries) != 0 {
		t.Errorf("the folder holds %v, %v", entries, err)
	}
}
