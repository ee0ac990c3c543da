package objstore

import (
	"os"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// Restrict creates a folder that only its owner may access, or restricts an existing one that is still empty, and reports whether it
// did. A folder that holds anything keeps its permissions. So does a remote store, which has its own access policy.
func Restrict(store Store, folder string) bool {
	const ownerOnly = 0o700
	l, isLocal := store.(*local)
	if !isLocal || l.disk != vfs.Default {
		return false
	}
	path := l.Locate(folder)
	// The folders above may be for others too. A failure to make them is reported by the first write.
	if os.MkdirAll(filepath.Dir(path), 0o777) != nil {
		return false
	}
	if os.Mkdir(path, ownerOnly) == nil {
		return true
	}
	entries, err := os.ReadDir(path)
	return err == nil && len(entries) == 0 && os.Chmod(path, ownerOnly) == nil
}
