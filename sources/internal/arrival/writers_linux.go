package arrival

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"
)

const zfsMagic = 0x2fc12fc1

// localFileSystems are those on which this kernel knows every writer. A network
// file system may refuse a lease for other reasons.
var localFileSystems = []uint32{
	unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC,
	unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC, zfsMagic,
}

// UseOf reports whether a file is open for writing. It requests a read lease, which the kernel refuses while the file has a
// writer, and releases it at once. Only the file's owner, or a process with CAP_LEASE, may request one; others get Unknown.
func UseOf(path string) Use {
	file, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return Unknown
	}
	defer unix.Close(file) //nolint:errcheck // nothing was written
	var system unix.Statfs_t
	if unix.Fstatfs(file, &system) != nil || !slices.Contains(localFileSystems, uint32(system.Type)) {
		return Unknown
	}
	// If a writer opens the file during the lease, the kernel signals this process.
	// The default, SIGIO, would kill it; SIGURG is harmless.
	if _, err := unix.FcntlInt(uintptr(file), unix.F_SETSIG, int(unix.SIGURG)); err != nil {
		return Unknown
	}
	_, err = unix.FcntlInt(uintptr(file), unix.F_SETLEASE, unix.F_RDLCK)
	switch {
	case errors.Is(err, unix.EAGAIN):
		return OpenForWriting
	case err != nil:
		return Unknown
	}
	// Closing would end the lease too, but not if a child process has just inherited the descriptor.
	_, _ = unix.FcntlInt(uintptr(file), unix.F_SETLEASE, unix.F_UNLCK)
	return Closed
}
