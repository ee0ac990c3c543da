package state

import (
	"cmp"
	"crypto/rand"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// A spill folder is in use for as long as its lock is held. The system frees the lock however the process ends.
const (
	folderPrefix = "arrowstream-spill-"
	lockName     = "LOCK"
)

// spillParent spells the folder in one way, since the locks of one process are told apart by their paths.
func spillParent(options Options) string {
	parent := cmp.Or(options.SpillDir, os.TempDir())
	if options.fs != nil {
		return parent
	}
	if absolute, err := filepath.Abs(parent); err == nil {
		parent = absolute
	}
	if resolved, err := filepath.EvalSymlinks(parent); err == nil {
		return resolved
	}
	return parent
}

// SweepSpills removes the spill folders that killed processes have left. What it cannot remove, it leaves.
func SweepSpills(options Options) {
	fs, parent := cmp.Or(options.fs, vfs.Default), spillParent(options)
	names, _ := fs.List(parent) // at worst, nothing is swept
	for _, name := range names {
		if strings.HasPrefix(name, folderPrefix) {
			_ = removeIfAbandoned(fs, fs.PathJoin(parent, name)) // it is in use, or another user's
		}
	}
}

func removeIfAbandoned(fs vfs.FS, folder string) error {
	names, err := fs.List(folder)
	switch {
	case err != nil:
		return err
	case len(names) == 0: // this fails if its maker has just added the lock
		return fs.Remove(folder)
	case !slices.Contains(names, lockName): // the lock is the first file, so a removal was cut short
		return fs.RemoveAll(folder)
	}
	lock, err := fs.Lock(fs.PathJoin(folder, lockName))
	if err != nil {
		return err
	}
	return removeLocked(fs, folder, lock)
}

// removeLocked holds the lock during the removal, so that a process which has just made the folder cannot start to use it.
func removeLocked(fs vfs.FS, folder string, lock io.Closer) error {
	err := fs.RemoveAll(folder)
	_ = lock.Close() // its file is gone, or is about to be
	if err != nil {
		return fs.RemoveAll(folder) // Windows removes no file that is open
	}
	return nil
}

// claimFolder makes a spill folder that is closed to other users, and locks it.
// Another's sweep may take the folder between those two steps, and then it makes a new one.
func (d *disk) claimFolder(parent string) (err error) {
	const attempts = 5
	d.dir = parent
	if err := d.fs.MkdirAll(parent, 0o777); err != nil {
		return err
	}
	for range attempts {
		d.dir = d.fs.PathJoin(parent, folderPrefix+rand.Text())
		if err = d.lockFolder(); err == nil {
			return nil
		}
		_ = d.fs.RemoveAll(d.dir) // the first error says more
	}
	return err
}

func (d *disk) lockFolder() (err error) {
	if err := d.fs.MkdirAll(d.dir, 0o700); err != nil {
		return err
	}
	if d.lock, err = pebble.LockDirectory(d.dir, d.fs); err != nil {
		return err
	}
	if _, err = d.fs.Stat(d.fs.PathJoin(d.dir, lockName)); err != nil {
		_ = d.lock.Close() // it is of a file that was removed
	}
	return err
}
