//go:build interop

package arrowfile_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/arrowstream/arrowstream/internal/io/format"
	"github.com/arrowstream/arrowstream/internal/io/format/arrowfile"
	"github.com/arrowstream/arrowstream/internal/io/format/formattest"
	"github.com/arrowstream/arrowstream/internal/io/format/parquet"
	"github.com/arrowstream/arrowstream/internal/testing/check"
)

// Each peer also writes its rows as Parquet, whose reader shares no code with this one.
func TestFilesOfPeersAreRead(t *testing.T) {
	folder := t.TempDir()
	if out, err := exec.CommandContext(t.Context(), "python3", "testdata/peers.py", folder).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	load := func(path string) format.File {
		data, err := os.ReadFile(path)
		check.OK(t, err)
		return formattest.File(data)
	}
	paths, err := filepath.Glob(filepath.Join(folder, "*.arrow"))
	if err != nil || len(paths) != 17 {
		t.Fatalf("the peers wrote %v: %v", paths, err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			peer, _, _ := strings.Cut(filepath.Base(path), "-")
			file, twin := load(path), load(filepath.Join(folder, peer+".parquet"))
			table, err := arrowfile.InferSchema(t.Context(), file)
			check.OK(t, err)
			scan := formattest.Scan(t, table)
			scan.BatchRows = 333
			got, err := formattest.Read(arrowfile.NewReader(scan), file)
			check.OK(t, err)
			want, err := formattest.Read(parquet.NewReader(scan), twin)
			check.OK(t, err)
			if !slices.Equal(got, want) || (len(got) == 0) != (peer == "empty") {
				t.Errorf("got %d rows, want %d:\n%.900s\n%.900s", len(got), len(want), strings.Join(got, ""), strings.Join(want, ""))
			}
		})
	}
}
