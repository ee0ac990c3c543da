package layout

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const (
	module = "github.com/arrowstream/arrowstream"
	root   = "../../.."
)

// layers lists the packages from the top down. One may import those of later lines, and those
// that its own entry covers: "x/..." is x and all under it. Tests may import anything.
var layers = [][]string{
	{"cmd/...", "bench", "examples/...", "internal/testing/e2e", "internal/testing/layout"},
	{
		"streamtest", "internal/testing/fixture", "internal/testing/manual",
		"internal/serve/dashboard", "internal/serve/kafkagroup", "internal/serve/submit",
	},
	{"internal/serve/vitals"},
	{"."},
	{"fn", "internal/session"},
	{"internal/sql/dsl", "internal/stream"},
	{"internal/stream/evolve"},
	{"internal/physical"},
	{"internal/sql/signature", "internal/testing/plantest"},
	{"internal/sql/widen"},
	{"internal/sql/plan"},
	{"internal/sql"},
	{"internal/sql/functions/..."},
	{"internal/sql/expr"},
	{"window", "join", "arrowexec/over", "arrowexec/userstate", "window/eventtime", "arrowexec/exchange", "arrowexec/limit"},
	{"arrowexec", "sources/statestore"},
	{"checkpoint"},
	{"checkpoint/commitlog"},
	{"state"},
	{"sources/...", "sinks/...", "stores/..."},
	{"internal/io/format/avrofile", "internal/io/format/arrowfile"},
	{
		"internal/io/deltalog", "internal/io/flightserver", "internal/io/kafkaclient/...",
		"internal/io/avro", "internal/io/metastore", "internal/io/pg", "internal/io/protobuf",
	},
	{"internal/io/awsconfig", "internal/io/schemaregistry"},
	{"internal/io/arrowipc", "internal/io/format/...", "internal/io/objstore/...", "internal/base/typed"},
	{"internal/base/options"},
	{"internal/base/text", "internal/base/variant", "internal/base/backtrack", "internal/base/xmltree"},
	{"kernels/dense"},
	{"kernels/gather"},
	{"kernels", "kernels/byteplane"},
	{"internal/base/column/columntest"},
	{"kernels/vector"},
	{"internal/base/column", "internal/base/types", "internal/base/names", "internal/base/parallel", "internal/base/shared"},
	{"internal/sql/lex", "internal/io/origin", "internal/base/secret", "internal/base/sparkconf"},
	{
		"internal/testing/check", "internal/testing/checkout", "internal/base/fault", "internal/base/civil",
		"internal/base/decimal", "internal/base/task", "progress",
	},
}

// place returns a package's layer and entry, or -1.
func place(pkg string) (layer int, entry string) {
	for layer, entries := range layers {
		for _, entry := range entries {
			if tree, ok := strings.CutSuffix(entry, "/..."); pkg == tree || ok && strings.HasPrefix(pkg, tree+"/") {
				return layer, entry
			}
		}
	}
	return -1, ""
}

func mayImport(from, to string) bool {
	fromLayer, fromEntry := place(from)
	toLayer, toEntry := place(to)
	return toLayer > fromLayer || toEntry == fromEntry
}

// imports returns what each Go file of the module imports, whatever its build tags.
func imports(t *testing.T) map[string][]string {
	t.Helper()
	files := map[string][]string{}
	err := fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case entry.IsDir():
			if _, err := os.Stat(path.Join(root, name, "go.mod")); err == nil || entry.Name() == "testdata" || entry.Name()[0] == '.' {
				return fs.SkipDir
			}
		case path.Ext(name) == ".go":
			file, err := parser.ParseFile(token.NewFileSet(), path.Join(root, name), nil, parser.ImportsOnly)
			if err != nil {
				return err
			}
			files[name] = nil
			for _, spec := range file.Imports {
				imported, _ := strconv.Unquote(spec.Path.Value) // the parser has checked it
				files[name] = append(files[name], imported)
			}
		}
		return nil
	})
	if err != nil || len(files) == 0 {
		t.Fatalf("found %d Go files: %v", len(files), err)
	}
	return files
}

func TestImportsPointDown(t *testing.T) {
	for file, imported := range imports(t) {
		from := path.Dir(file)
		if layer, _ := place(from); layer < 0 {
			t.Errorf("%s: the package is in no layer; add it to the table", file)
		}
		if strings.HasSuffix(file, "_test.go") {
			continue
		}
		for _, to := range imported {
			if rest, ours := strings.CutPrefix(to, module); ours && !mayImport(from, path.Clean("."+rest)) {
				t.Errorf("%s imports %s, which is not below it", file, to)
			}
		}
	}
}

func TestRule(t *testing.T) {
	forbidden := [][2]string{
		{"kernels", "state"}, {"fn", "."}, {".", "internal/serve/dashboard"},
		{"window", "join"}, {"sinks/noop", "sources"}, {"state", "unplaced"},
	}
	for _, pair := range forbidden {
		if mayImport(pair[0], pair[1]) {
			t.Errorf("%s may import %s", pair[0], pair[1])
		}
	}
}

func TestNoCgo(t *testing.T) {
	for file, imported := range imports(t) {
		if slices.Contains(imported, "C") {
			t.Errorf("%s uses cgo", file)
		}
	}
}

func TestNoReplace(t *testing.T) {
	text, err := os.ReadFile(path.Join(root, "go.mod"))
	if err != nil {
		t.Fatal(err)
	}
	if regexp.MustCompile(`(?m)^\s*replace\b`).Match(text) {
		t.Error("go.mod has a replace line, which go install refuses")
	}
}
