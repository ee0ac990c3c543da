package manual

import (
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
)

var readGoFiles = sync.OnceValues(func() (map[string]string, error) {
	files := map[string]string{}
	return files, fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (entry.Name() == "testdata" || entry.Name() == ".git"):
			return fs.SkipDir
		case path.Ext(name) == ".go":
			data, err := fs.ReadFile(root, name)
			files[name] = string(data)
			return err
		}
		return nil
	})
})

// goFiles returns the text of every Go file in the module, by its path.
func goFiles(t *testing.T) map[string]string {
	files, err := readGoFiles()
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func TestGoExamplesAreCompiled(t *testing.T) {
	// Indentation and alignment depend on the lines around a snippet.
	words := func(code string) string { return strings.Join(strings.Fields(code), " ") }
	var compiled []string
	for _, text := range goFiles(t) {
		compiled = append(compiled, words(text))
	}
	for _, page := range Pages(t) {
		for _, block := range page.Blocks {
			snippet := words(block.Text)
			if block.Language == "go" && !slices.ContainsFunc(compiled, func(file string) bool { return strings.Contains(file, snippet) }) {
				t.Errorf("%s:%d: no Go file has this code; copy it from an example, or to snippets_test.go", page.Name, block.Line)
			}
		}
	}
}
