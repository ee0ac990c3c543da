package files

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestALargeFileHasAPartialChecksum(t *testing.T) {
	half := strings.Repeat("x", fullChecksumBytes/2)
	dir, copied := t.TempDir(), t.TempDir()
	put(t, dir, "export", half+"1"+half, 0)
	s := start(t, Source{Format: Text, Path: dir}, streaming)
	s.run(s.plan())

	put(t, copied, "export", half+"1"+half, 0)
	s.source.Path = copied
	s.restart()
	s.expect("")

	put(t, copied, "export", half+"2"+half, 1)
	s.stops(filepath.Join(copied, "export"), "rows between may differ")

	s.request.Accepted = func(error) error { return nil }
	s.restart()
	s.expect("")
	put(t, copied, "export", half+"2"+half[1:]+"y", 2)
	s.stops("changed or replaced")
}
