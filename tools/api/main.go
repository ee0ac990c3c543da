// Command api checks a module against the exported API that is recorded in its file api.txt:
//
//	api FOLDER       fails unless the record is up to date
//	api -w FOLDER    brings it up to date
//
// Both fail on a change that could break a program, as judged by apidiff, and
// on an export whose type users cannot name. Of the packages arrowexec, window,
// join, kernels and state, the record has only the names that examples use.
package main

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"go/types"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/tools/go/packages"

	"github.com/arrowstream/arrowstream/tools/internal/typecheck"
)

func main() {
	write := flag.Bool("w", false, "record compatible changes")
	flag.Parse()
	if err := run(flag.Arg(0), *write); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(folder string, write bool) error {
	roots, err := typecheck.Module(folder, "linux/amd64")
	if err != nil {
		return err
	}
	var public []*types.Package
	dependencies := map[string]*types.Package{}
	for p := range packages.Postorder(roots) {
		if p.Module == nil || !p.Module.Main {
			dependencies[p.PkgPath] = p.Types
		} else if p.Name != "main" && !isInternal(p.PkgPath) {
			public = append(public, p.Types)
		}
	}
	promised, err := findPromise(roots)
	if err != nil {
		return err
	}
	current, err := record(public, promised)
	if err != nil {
		return err
	}
	after, err := read(current, dependencies)
	if err != nil {
		return fmt.Errorf("an export has a type that users cannot name:\n%w", err)
	}

	path := filepath.Join(folder, "api.txt")
	recorded, err := os.ReadFile(path)
	if err != nil && (!write || !errors.Is(err, fs.ErrNotExist)) {
		return err
	}
	before, err := read(recorded, dependencies)
	if err != nil {
		return fmt.Errorf("%s names what no longer exists:\n%w", path, err)
	}
	switch broken := breaks(before, after); {
	case len(broken) > 0:
		return fmt.Errorf("these changes would break programs that use the released API:\n\t%s", strings.Join(broken, "\n\t"))
	case write:
		return os.WriteFile(path, current, 0o666)
	case !bytes.Equal(current, recorded):
		return errors.New("the API has changed, compatibly: record that with `go -C tools run ./api -w ..`, and commit api.txt")
	}
	return nil
}

// machinery matches the subpackages that hold the workings of a public package. They change with the engine, as internal ones do.
var machinery = regexp.MustCompile(`/(arrowexec|window|join|kernels|state|checkpoint)/|/sinks/(rowedit|tabledef)$`)

func isInternal(path string) bool {
	return strings.Contains(path+"/", "/internal/") || machinery.MatchString(path)
}
