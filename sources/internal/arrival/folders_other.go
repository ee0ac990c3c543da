//go:build !linux

package arrival

// Folders are watched only on Linux, and polled elsewhere.
type Folders struct{}

// WatchFolders returns nil.
func WatchFolders() *Folders { return nil }

// Add does nothing.
func (*Folders) Add(string) {}

// Signal returns nil.
func (*Folders) Signal() Signal { return nil }

// Close does nothing.
func (*Folders) Close() error { return nil }
