package files

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/sources"
)

func TestMovingAFileInWakesTheQuery(t *testing.T) {
	dir, outside := t.TempDir(), t.TempDir()
	put(t, dir, "sub/a", "a", 1)
	s := start(t, Source{Format: Text, Path: dir, RecursiveFileLookup: true}, streaming)
	defer func() { check.OK(t, s.reader.Close()) }()
	arrivals := s.reader.(sources.Notifier).Arrivals()
	if arrivals == nil {
		t.Skip("the system has no inotify instance to spare")
	}
	s.expect("a", "")
	for _, name := range []string{"b", "sub/c"} {
		put(t, outside, "next", name, 2)
		check.OK(t, os.Rename(filepath.Join(outside, "next"), filepath.Join(dir, name)))
		<-arrivals
		s.expect(name)
	}
}
