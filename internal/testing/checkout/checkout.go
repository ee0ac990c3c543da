// Package checkout finds the module's folder, for tests that read files outside their own package's.
package checkout

import (
	"os"
	"path/filepath"
)

// Root is the module's folder. It is found before any test changes the working directory.
var Root = findRoot()

func findRoot() string {
	folder, _ := os.Getwd() // If this fails, no file is found, which fails the test.
	for ; folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		if _, err := os.Stat(filepath.Join(folder, "go.mod")); err == nil {
			break
		}
	}
	return folder
}
