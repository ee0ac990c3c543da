package arrival

import (
	"os"
	"syscall"
)

// published selects the events that publish a complete file: a rename, or the removal of the temporary
// name after a hard link. Waking on creation would catch a file that is written in place while it is
// still empty. fsnotify cannot tell creation from a rename, so inotify is used directly.
const published = syscall.IN_MOVED_TO | syscall.IN_DELETE | syscall.IN_ONLYDIR

// maxFolders limits our inotify watches, to leave some for the user's other programs.
const maxFolders = 1024

// Folders signals when a file is published in a watched local folder. The methods of a nil *Folders do nothing.
type Folders struct {
	signal     Signal
	descriptor int
	events     *os.File
	// watches holds the watch descriptor of each folder.
	watches map[int]bool
}

// WatchFolders returns a new watcher, or nil if the system has no inotify instance to spare.
func WatchFolders() *Folders {
	descriptor, err := syscall.InotifyInit1(syscall.IN_CLOEXEC | syscall.IN_NONBLOCK)
	if err != nil {
		return nil
	}
	f := &Folders{signal: NewSignal(), descriptor: descriptor, events: os.NewFile(uintptr(descriptor), "inotify"), watches: map[int]bool{}}
	go func() {
		for buffer := make([]byte, 16<<10); ; f.signal.Notify() {
			if _, err := f.events.Read(buffer); err != nil {
				return
			}
		}
	}()
	return f
}

// Add watches a folder. It ignores failure, since polling finds whatever a watch
// misses. A folder may be added again, for example after it was replaced.
func (f *Folders) Add(path string) {
	if f == nil || len(f.watches) == maxFolders {
		return
	}
	if watch, err := syscall.InotifyAddWatch(f.descriptor, path, published); err == nil {
		f.watches[watch] = true
	}
}

// Signal returns the signal that is notified of new files, or nil if nothing is watched.
func (f *Folders) Signal() Signal {
	if f == nil {
		return nil
	}
	return f.signal
}

// Close ends all watches.
func (f *Folders) Close() error {
	if f != nil {
		go f.events.Close() //nolint:errcheck // nothing was written, and the kernel takes milliseconds over it
	}
	return nil
}
