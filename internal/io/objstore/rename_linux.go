package objstore

import (
	"os"

	"golang.org/x/sys/unix"
)

// renameIfFree fails with fs.ErrExist if the new name is taken.
func renameIfFree(from, to string) error {
	if err := unix.Renameat2(unix.AT_FDCWD, from, unix.AT_FDCWD, to, unix.RENAME_NOREPLACE); err != nil {
		return &os.LinkError{Op: "rename", Old: from, New: to, Err: err}
	}
	return nil
}
