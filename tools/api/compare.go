package main

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"reflect"
	"slices"
	"strings"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/txtar"
)

// A reader type-checks the packages of a record (the contents of api.txt), each when it is first imported.
type reader struct {
	sources               map[string][]byte
	checked, dependencies map[string]*types.Package
	fileSet               *token.FileSet
	errs                  []error
}

// read returns the packages of a record, by path.
func read(record []byte, dependencies map[string]*types.Package) (map[string]*types.Package, error) {
	r := &reader{sources: map[string][]byte{}, checked: map[string]*types.Package{}, dependencies: dependencies, fileSet: token.NewFileSet()}
	for _, file := range txtar.Parse(record).Files {
		r.sources[file.Name] = file.Data
	}
	for _, path := range slices.Sorted(maps.Keys(r.sources)) {
		if _, err := r.Import(path); err != nil {
			return nil, err
		}
	}
	return r.checked, errors.Join(r.errs...)
}

func (r *reader) Import(path string) (*types.Package, error) {
	switch {
	case r.checked[path] != nil:
		return r.checked[path], nil
	case r.dependencies[path] != nil:
		return r.dependencies[path], nil
	case r.sources[path] == nil:
		return nil, errors.New("it has no public types")
	}
	file, err := parser.ParseFile(r.fileSet, path, r.sources[path], parser.SkipObjectResolution)
	if err != nil {
		return nil, err
	}
	config := types.Config{Importer: r, IgnoreFuncBodies: true, Error: func(err error) {
		if detail, _ := errors.AsType[types.Error](err); !detail.Soft { // a missing function body is a soft error
			r.errs = append(r.errs, err)
		}
	}}
	r.checked[path], _ = config.Check(path, r.fileSet, []*ast.File{file}, nil) // config.Error has collected every error
	return r.checked[path], nil
}

// breaks describes each incompatible change.
func breaks(before, after map[string]*types.Package) (broken []string) {
	for path, old := range before {
		if after[path] == nil {
			broken = append(broken, path+": removed")
			continue
		}
		for _, change := range apidiff.Changes(old, after[path]).Changes {
			if !change.Compatible {
				broken = append(broken, path+": "+change.Message)
			}
		}
		kept := tagNames(after[path])
		for _, name := range tagNames(old) {
			if !slices.Contains(kept, name) {
				broken = append(broken, path+": "+name+": removed")
			}
		}
	}
	slices.Sort(broken)
	return broken
}

// tagNames lists what the fields of a package's structs are called in SQL and in JSON, which apidiff ignores.
func tagNames(p *types.Package) (names []string) {
	for _, typeName := range p.Scope().Names() {
		fields, ok := p.Scope().Lookup(typeName).Type().Underlying().(*types.Struct)
		for i := 0; ok && i < fields.NumFields(); i++ {
			tag := reflect.StructTag(fields.Tag(i))
			for _, key := range []string{"option", "json", "sql"} {
				spellings := strings.Split(tag.Get(key), ",")
				if key != "option" { // only in an option tag are the later words aliases
					spellings = spellings[:1]
				}
				for _, spelling := range spellings {
					if spelling != "" {
						names = append(names, fmt.Sprintf("%s name %q of %s.%s", key, spelling, typeName, fields.Field(i).Name()))
					}
				}
			}
		}
	}
	return names
}
