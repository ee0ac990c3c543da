package parquet

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/arrowstream/arrowstream/internal/testing/check"
)

// foreignFiles returns the public files of other writers, if they are available.
func foreignFiles(t testing.TB) map[string][]byte {
	folder := os.Getenv("ARROWSTREAM_OUTSIDE_DATA")
	if folder == "" {
		return nil
	}
	return filesIn(t, filepath.Join(folder, "parquet"))
}

func filesIn(t testing.TB, folder string) map[string][]byte {
	paths, err := filepath.Glob(filepath.Join(folder, "*.parquet"))
	check.OK(t, err)
	files := map[string][]byte{}
	for _, path := range paths {
		files[path], err = os.ReadFile(path)
		check.OK(t, err)
	}
	return files
}
