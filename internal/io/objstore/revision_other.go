//go:build !linux

package objstore

import "io/fs"

func revisionOf(fs.FileInfo) uint64 { return 0 }
