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

// A spill folder is in use for as long as its lock is held. The operating system releases the lock however the process ends.
const (
	folderPrefix = "arrowstream-spill-"
	lockName     = "LOCK"
)

// spillParent returns the canonical path of the folder that holds spill folders. It must be canonical because locks within one
// process are compared by path.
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

// SweepSpills removes the spill folders that killed processes left behind. It skips any that it cannot remove.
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
	case len(names) == 0: // the removal fails if the folder's creator has just added the lock
		return fs.Remove(folder)
	case !slices.Contains(names, lockName): // the lock is created first, so an earlier removal was interrupted
		return fs.RemoveAll(folder)
	}
	lock, err := fs.Lock(fs.PathJoin(folder, lockName))
	if err != nil {
		return err
	}
	return removeLocked(fs, folder, lock)
}

// removeLocked removes a folder while holding its lock, so that a process which has just created the folder cannot start to use it.
func removeLocked(fs vfs.FS, folder string, lock io.Closer) error {
	err := fs.RemoveAll(folder)
	_ = lock.Close() // its file is gone, or is about to be
	if err != nil {
		return fs.RemoveAll(folder) // on Windows, a file cannot be removed while it is open
	}
	return nil
}

// claimFolder creates a spill folder that other users cannot read, and locks it. Another process's sweep may remove the folder
// between those two steps, in which case it tries again with a new one.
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
		_ = d.fs.RemoveAll(d.dir) // the error from lockFolder is the one to report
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
		_ = d.lock.Close() // a sweep has removed the file that was locked
	}
	return err
}
