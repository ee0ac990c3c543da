package typecheck

import (
	"os"
	"strings"
	"testing"
	"testing/fstest"
)

func TestAnErrorIsFoundOnlyForTheTargetThatHasIt(t *testing.T) {
	folder := t.TempDir()
	err := os.CopyFS(folder, fstest.MapFS{
		"go.mod":       {Data: []byte("module example\n\ngo 1.24\n")},
		"a.go":         {Data: []byte("package example\n\nfunc Size() int { return size }\n")},
		"a_linux.go":   {Data: []byte("package example\n\nconst size = 1\n")},
		"a_windows.go": {Data: []byte("package example\n\nconst size = \"one\"\n")},
	})
	if err != nil {
		t.Fatal(err)
	}
	roots, err := Module(folder, "linux/arm64")
	if err != nil || roots[0].Types.Scope().Lookup("Size") == nil {
		t.Errorf("for Linux: got %v, %v", roots, err)
	}
	if _, err := Module(folder, "windows/amd64"); err == nil || !strings.Contains(err.Error(), "a.go:3") {
		t.Errorf("for Windows: got %v", err)
	}
}
