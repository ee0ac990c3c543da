package arrival

import (
	"path/filepath"
	"testing"
)

func TestNotificationsCoalesceAndNeverBlock(t *testing.T) {
	signal := NewSignal()
	signal.Notify()
	signal.Notify()
	<-signal
	if len(signal) != 0 {
		t.Error("two notifications were not coalesced")
	}
	signal.Notify()
	if len(signal) != 1 {
		t.Error("a later notification was lost")
	}
}

func TestANilWatcherDoesNothing(t *testing.T) {
	var folders *Folders
	folders.Add(t.TempDir())
	if folders.Signal() != nil || folders.Close() != nil {
		t.Error("a nil watcher has a signal or an error")
	}
}

func TestTheUseOfAMissingFileIsUnknown(t *testing.T) {
	if use := UseOf(filepath.Join(t.TempDir(), "missing")); use != Unknown {
		t.Errorf("got %v", use)
	}
}
