// Package typecheck type-checks a module from source. It reads only the
// declarations of dependencies, and so takes seconds where compiling them takes minutes.
package typecheck

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"strings"

	"golang.org/x/tools/go/packages"
)

// Module returns the packages of the module in a folder, as built for a target such as linux/arm64.
func Module(folder, target string) ([]*packages.Package, error) {
	system, processor, _ := strings.Cut(target, "/")
	roots, err := packages.Load(&packages.Config{
		Dir: folder, Env: append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+processor),
		Mode: packages.NeedName | packages.NeedFiles | packages.NeedImports | packages.NeedDeps | packages.NeedModule,
	}, "./...")
	if err != nil {
		return nil, err
	}
	var errs []error
	fileSet := token.NewFileSet()
	for p := range packages.Postorder(roots) {
		if p.PkgPath == "unsafe" {
			p.Types = types.Unsafe
			continue
		}
		for _, err := range p.Errors {
			errs = append(errs, err)
		}
		var files []*ast.File
		for _, name := range p.GoFiles {
			file, err := parser.ParseFile(fileSet, name, nil, parser.SkipObjectResolution)
			if err != nil {
				return nil, err
			}
			files = append(files, file)
		}
		config := types.Config{
			Importer: Importer(p.Imports), Sizes: types.SizesFor("gc", processor), IgnoreFuncBodies: p.Module == nil || !p.Module.Main,
			Error: func(err error) { errs = append(errs, err) },
		}
		p.Types, _ = config.Check(p.PkgPath, fileSet, files, nil) // config.Error has collected every error
	}
	return roots, errors.Join(errs...)
}

// An Importer gives the types of packages that Module has checked, by their import paths.
type Importer map[string]*packages.Package

// Import implements types.Importer.
func (i Importer) Import(path string) (*types.Package, error) {
	if i[path] == nil {
		return nil, fmt.Errorf("there is no package %s", path)
	}
	return i[path].Types, nil
}
