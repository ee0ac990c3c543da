package arrival

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/arrowstream/arrowstream/internal/testing/check"
)

func TestPublishingAFileSignals(t *testing.T) {
	for name, publish := range map[string]func(from, to string) error{
		"rename": os.Rename,
		"link":   func(from, to string) error { return errors.Join(os.Link(from, to), os.Remove(from)) },
	} {
		t.Run(name, func(t *testing.T) {
			folders := WatchFolders()
			if folders == nil {
				t.Skip("the system has no inotify instance to spare")
			}
			dir := t.TempDir()
			folders.Add(dir)
			folders.Add(dir)
			folders.Add(filepath.Join(dir, "missing"))
			if len(folders.watches) != 1 {
				t.Fatalf("there are %d watches", len(folders.watches))
			}
			hidden := filepath.Join(dir, ".part")
			check.OK(t, os.WriteFile(hidden, []byte("x"), 0o666))
			check.OK(t, publish(hidden, filepath.Join(dir, "part")))
			<-folders.Signal()
			check.OK(t, folders.Close())
		})
	}
}

func TestUseOfSeesWritersAndNotReaders(t *testing.T) {
	name := filepath.Join(t.TempDir(), "file")
	writer, err := os.Create(name)
	check.OK(t, err)
	whileWritten := UseOf(name)
	check.OK(t, writer.Close())
	if whileWritten == Unknown {
		t.Skip("this file system has no leases")
	}
	reader, err := os.Open(name)
	check.OK(t, err)
	whileRead := UseOf(name)
	check.OK(t, reader.Close())
	if whileWritten != OpenForWriting || whileRead != Closed {
		t.Errorf("got %v with a writer, and %v with a reader", whileWritten, whileRead)
	}
}
