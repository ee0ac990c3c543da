package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"

	"github.com/arrowstream/arrowstream/tools/internal/typecheck"
)

// enginePackages are the public packages that hold the engine's operators and state. Of their exports, only
// those that an example shows are promised. The manual's Go code counts too, because it is quoted from examples.
var enginePackages = []string{"arrowexec", "window", "join", "kernels", "state"}

// A promise says which exports are recorded.
type promise struct {
	module string
	// shown has every object that an example uses, and the types that the signatures of the engine's ones need.
	shown map[types.Object]bool
}

// isEngine reports whether a package is one of enginePackages.
func (p promise) isEngine(pkg *types.Package) bool {
	return slices.Contains(enginePackages, strings.TrimPrefix(pkg.Path(), p.module+"/"))
}

// findPromise type-checks the examples of a module, whose packages are given.
func findPromise(roots []*packages.Package) (promise, error) {
	p := promise{shown: map[types.Object]bool{}}
	all := typecheck.Importer{}
	for pkg := range packages.Postorder(roots) {
		all[pkg.PkgPath] = pkg
	}
	for _, root := range roots {
		p.module = root.Module.Path
		if err := p.addExamples(root, all); err != nil {
			return p, err
		}
	}
	visited := map[types.Type]bool{}
	for _, root := range roots {
		if !p.isEngine(root.Types) {
			continue
		}
		for _, name := range root.Types.Scope().Names() {
			if object := root.Types.Scope().Lookup(name); p.shown[object] {
				p.addType(object.Type(), visited)
			}
		}
	}
	return p, nil
}

// addExamples adds the objects that a package's examples use. Those are all its files
// if it is under examples/, and otherwise its test files that have an Example function.
func (p promise) addExamples(pkg *packages.Package, importer types.Importer) error {
	isExample := strings.HasPrefix(pkg.PkgPath+"/", p.module+"/examples/")
	pattern := "*_test.go"
	if isExample {
		pattern = "*.go"
	}
	names, err := filepath.Glob(filepath.Join(pkg.Dir, pattern))
	if err != nil {
		return err
	}
	fileSet, byPackage := token.NewFileSet(), map[string][]*ast.File{}
	for _, name := range names {
		file, err := parser.ParseFile(fileSet, name, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		if isExample || slices.ContainsFunc(file.Decls, isExampleFunc) {
			byPackage[file.Name.Name] = append(byPackage[file.Name.Name], file)
		}
	}
	for name, files := range byPackage {
		// Errors are expected, since a file may use helpers from test files that are no examples. The compiler reports real ones.
		config := types.Config{Importer: importer, Error: func(error) {}}
		info := &types.Info{Uses: map[*ast.Ident]types.Object{}}
		_, _ = config.Check(name, fileSet, files, info)
		for _, object := range info.Uses {
			p.shown[origin(object)] = true
		}
	}
	return nil
}

func isExampleFunc(declaration ast.Decl) bool {
	f, ok := declaration.(*ast.FuncDecl)
	return ok && f.Recv == nil && strings.HasPrefix(f.Name.Name, "Example")
}

// origin returns the declared form of a field or method that belongs to an instance of a generic type.
func origin(object types.Object) types.Object {
	switch object := object.(type) {
	case *types.Func:
		return object.Origin()
	case *types.Var:
		return object.Origin()
	}
	return object
}

// addType adds the named types in t. It follows only those fields and methods that are shown.
func (p promise) addType(t types.Type, visited map[types.Type]bool) {
	if visited[t] {
		return
	}
	visited[t] = true
	var parts []types.Type
	var members []types.Object
	switch t := t.(type) {
	case *types.Alias:
		p.shown[t.Obj()] = true
		parts = append(parts, t.Rhs())
	case *types.Named:
		p.shown[t.Obj()] = true
		parts = append(slices.Collect(t.TypeArgs().Types()), t.Origin().Underlying())
		for method := range t.Origin().Methods() {
			members = append(members, method)
		}
	case *types.Struct:
		for field := range t.Fields() {
			members = append(members, field)
		}
	case *types.Interface:
		parts = slices.Collect(t.EmbeddedTypes())
		for method := range t.ExplicitMethods() {
			members = append(members, method)
		}
	case *types.Signature:
		parts = append(parts, t.Params(), t.Results())
	case *types.Tuple:
		for v := range t.Variables() {
			parts = append(parts, v.Type())
		}
	case *types.Map:
		parts = append(parts, t.Key(), t.Elem())
	case interface{ Elem() types.Type }: // a pointer, slice, array or channel
		parts = append(parts, t.Elem())
	}
	for _, member := range members {
		if p.shown[member] {
			parts = append(parts, member.Type())
		}
	}
	for _, part := range parts {
		p.addType(part, visited)
	}
}
