package main

import (
	"fmt"
	"go/format"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/types/typeutil"
	"golang.org/x/tools/txtar"
)

const preamble = `The exported API, as declarations of Go. Written by "go -C tools run ./api -w ..": do not edit.
An internal package is here for those of its types to which a public alias gives a name.
Of arrowexec, window, join, kernels and state, only the names, fields and methods that examples use are here.

`

// record returns an archive with a file of declarations for each package, named by its path.
func record(public []*types.Package, promised promise) ([]byte, error) {
	exports := map[*types.Package][]types.Object{}
	partial := map[types.Object]bool{}
	for _, p := range public {
		for _, name := range p.Scope().Names() {
			object := p.Scope().Lookup(name)
			if !object.Exported() || promised.isEngine(p) && !promised.shown[object] {
				continue
			}
			partial[object] = promised.isEngine(p)
			exports[p] = append(exports[p], object)
			hidden := aliased(object)
			if hidden == nil {
				continue
			}
			if !slices.Contains(exports[hidden.Pkg()], hidden) {
				exports[hidden.Pkg()] = append(exports[hidden.Pkg()], hidden)
				partial[hidden] = true
			}
			partial[hidden] = partial[hidden] && partial[object] // Any alias outside the engine promises all of it.
		}
	}
	archive := &txtar.Archive{Comment: []byte(preamble)}
	for p, objects := range exports {
		f := &file{own: p, imports: map[string]string{}, partial: partial, shown: promised.shown}
		source, err := f.declare(objects)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", p.Path(), err)
		}
		archive.Files = append(archive.Files, txtar.File{Name: p.Path(), Data: append(source, '\n')})
	}
	slices.SortFunc(archive.Files, func(a, b txtar.File) int { return strings.Compare(a.Name, b.Name) })
	return txtar.Format(archive), nil
}

// aliased returns the internal type T if object is an alias of T or of *T. Otherwise it returns nil.
func aliased(object types.Object) types.Object {
	if name, ok := object.(*types.TypeName); !ok || !name.IsAlias() {
		return nil
	}
	target := types.Unalias(object.Type())
	if pointer, ok := target.(*types.Pointer); ok {
		target = pointer.Elem()
	}
	if named, ok := target.(*types.Named); ok && named.Obj().Pkg() != nil && isInternal(named.Obj().Pkg().Path()) {
		return named.Obj()
	}
	return nil
}

// A file gathers the declarations of one package, and the imports that they need.
type file struct {
	strings.Builder
	own *types.Package
	// imports holds each path by its local name.
	imports map[string]string
	// partial has the types of which only the shown fields and methods are declared.
	partial, shown map[types.Object]bool
}

// isPromised reports whether a field or method of a type is declared.
func (f *file) isPromised(owner *types.Named, member types.Object) bool {
	return member.Exported() && (!f.partial[owner.Obj()] || f.shown[member])
}

func (f *file) declare(objects []types.Object) ([]byte, error) {
	slices.SortFunc(objects, func(a, b types.Object) int { return strings.Compare(a.Name(), b.Name()) })
	for _, object := range objects {
		switch object := object.(type) {
		case *types.Const:
			typ := f.typeString(object.Type())
			if strings.HasPrefix(typ, "untyped ") {
				typ = ""
			}
			fmt.Fprintln(f, "const", object.Name(), typ, "=", object.Val().ExactString())
		case *types.TypeName:
			if err := f.declareType(object); err != nil {
				return nil, err
			}
		default:
			fmt.Fprintln(f, types.ObjectString(object, f.qualify))
		}
	}
	var imports string
	for name, path := range f.imports {
		imports += fmt.Sprintf("%s %q\n", name, path) // formatting sorts them
	}
	return format.Source(fmt.Appendf(nil, "package %s\nimport (\n%s)\n%s", f.own.Name(), imports, f.String()))
}

func (f *file) qualify(p *types.Package) string {
	if p == f.own {
		return ""
	}
	name := p.Name()
	for f.imports[name] != "" && f.imports[name] != p.Path() {
		name += "_"
	}
	f.imports[name] = p.Path()
	return name
}

func (f *file) typeString(t types.Type) string { return types.TypeString(t, f.qualify) }

func (f *file) declareType(name *types.TypeName) error {
	named, ok := name.Type().(*types.Named)
	if !ok {
		fmt.Fprintln(f, types.ObjectString(name, f.qualify))
		return nil
	}
	fields, isStruct := named.Underlying().(*types.Struct)
	methods, isInterface := named.Underlying().(*types.Interface)
	switch {
	case isStruct:
		if err := f.declareStruct(named, fields); err != nil {
			return err
		}
	case isInterface && f.partial[name]:
		f.declarePartialInterface(named, methods)
	default:
		fmt.Fprintln(f, "type", f.typeString(named), f.typeString(named.Underlying()))
	}
	for _, method := range slices.SortedFunc(named.Methods(), func(a, b *types.Func) int { return strings.Compare(a.Name(), b.Name()) }) {
		if f.isPromised(named, method) {
			fmt.Fprintf(f, "func (%s) %s\n", f.typeString(method.Signature().Recv().Type()), f.methodString(method))
		}
	}
	return nil
}

func (f *file) methodString(method *types.Func) string {
	return method.Name() + strings.TrimPrefix(f.typeString(method.Signature()), "func")
}

// declarePartialInterface declares the methods that are shown. An unexported one stands
// for all others, which tells apidiff that users may call the interface but not implement it.
func (f *file) declarePartialInterface(named *types.Named, methods *types.Interface) {
	fmt.Fprintln(f, "type", f.typeString(named), "interface {")
	for embedded := range methods.EmbeddedTypes() {
		fmt.Fprintln(f, f.typeString(embedded))
	}
	for method := range methods.ExplicitMethods() {
		if f.isPromised(named, method) {
			fmt.Fprintln(f, f.methodString(method))
		}
	}
	fmt.Fprintln(f, "others()\n}")
}

// declareStruct declares a struct's promised fields. It replaces the others with a blank field that preserves
// whether the struct is comparable. A partial struct may gain any field, so it never is.
func (f *file) declareStruct(named *types.Named, fields *types.Struct) error {
	fmt.Fprintln(f, "type", f.typeString(named), "struct {")
	var hidden []*types.Var
	for i := range fields.NumFields() {
		field, tag := fields.Field(i), fields.Tag(i)
		if tag != "" {
			tag = "`" + tag + "`"
		}
		switch {
		case f.partial[named.Obj()] && !f.isPromised(named, field):
		case field.Exported() && field.Embedded():
			fmt.Fprintln(f, f.typeString(field.Type()), tag)
		case field.Exported():
			fmt.Fprintln(f, field.Name(), f.typeString(field.Type()), tag)
		case field.Embedded() && promotes(field.Type()):
			return fmt.Errorf("%s embeds %s, whose members would be exported unseen: name the field", named.Obj().Name(), field.Name())
		default:
			hidden = append(hidden, field)
		}
	}
	if f.partial[named.Obj()] || slices.ContainsFunc(hidden, func(field *types.Var) bool { return !types.Comparable(field.Type()) }) {
		fmt.Fprintln(f, "_ func()")
	} else if hidden != nil {
		fmt.Fprintln(f, "_ int")
	}
	fmt.Fprintln(f, "}")
	return nil
}

// promotes reports whether a struct gains exported members by embedding a type.
func promotes(embedded types.Type) bool {
	if pointer, ok := embedded.(*types.Pointer); ok {
		embedded = pointer.Elem()
	}
	if fields, ok := embedded.Underlying().(*types.Struct); ok {
		for field := range fields.Fields() {
			if field.Exported() || field.Embedded() {
				return true
			}
		}
	}
	return slices.ContainsFunc(typeutil.IntuitiveMethodSet(embedded, nil), func(m *types.Selection) bool { return m.Obj().Exported() })
}
