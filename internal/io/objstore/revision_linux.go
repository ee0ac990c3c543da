package objstore

import (
	"io/fs"
	"math/bits"
	"syscall"
)

// revisionOf combines a file's inode number with its ctime, which no program can set.
func revisionOf(info fs.FileInfo) uint64 {
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok {
		return 0
	}
	return uint64(stat.Ctim.Nano()) ^ bits.Reverse64(stat.Ino)
}
