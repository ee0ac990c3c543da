package manual

import (
	"go/scanner"
	"go/token"
	"io/fs"
	"path"
	"regexp"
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

// goFiles returns the text of each, by its path.
func goFiles(t *testing.T) map[string]string {
	files, err := readGoFiles()
	if err != nil {
		t.Fatal(err)
	}
	return files
}

// sourceOf returns the files, but for tests, of the one package whose path ends in a suffix.
func sourceOf(t *testing.T, suffix string) (texts []string) {
	t.Helper()
	folders := map[string]bool{}
	for name, text := range goFiles(t) {
		folder := path.Join("/module", path.Dir(name))
		if strings.HasSuffix(folder, "/"+suffix) && !strings.HasSuffix(name, "_test.go") {
			texts, folders[folder] = append(texts, text), true
		}
	}
	if len(folders) != 1 {
		t.Fatalf("%s must name one package, and names %v", suffix, folders)
	}
	return texts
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

// TestNamesAreInTheCode catches a name that was changed, be it of Go, of an option or of a report's field.
func TestNamesAreInTheCode(t *testing.T) {
	word, known := regexp.MustCompile(`\w+`), map[string]bool{}
	for name, text := range goFiles(t) {
		var s scanner.Scanner
		s.Init(token.NewFileSet().AddFile(name, -1, len(text)), []byte(text), nil, 0)
		for _, kind, literal := s.Scan(); kind != token.EOF; _, kind, literal = s.Scan() {
			if kind == token.IDENT {
				known[literal], known[strings.TrimPrefix(literal, "Benchmark")] = true, true
			} else if kind == token.STRING && !strings.HasSuffix(name, "_test.go") {
				for _, w := range word.FindAllString(literal, -1) {
					known[w] = true
				}
			}
		}
	}
	name := regexp.MustCompile(`^\*?[A-Za-z][\w.]*$`)
	isMixedCase := func(w string) bool { return w != strings.ToLower(w) && w != strings.ToUpper(w) }
	for _, page := range Pages(t) {
		for _, span := range Code(page.Prose) {
			for _, w := range word.FindAllString(span, -1) {
				if name.MatchString(span) && isMixedCase(w) && !known[w] && !slices.Contains(foreign, w) {
					t.Errorf("%s has `%s`, and the code has no %s", page.Name, span, w)
				}
			}
		}
	}
}

// foreign are names of other software's that only the manual speaks of.
var foreign = strings.Fields(`
	DescribeConfigs Dockerfile StreamingQueryListener StreamingQueryProgress StreamingQueryStatus appMasterEnv driverEnv
	applyInPandasWithState groupIdPrefix maxFileAge rowTracking Shift_JIS
	dropDuplicatesWithinWatermark kafkaConsumer maxReplicas pollTimeoutMs ssSSS storeName transformWithState`)

// Each of these tables must list just what a pattern finds in a package.
func TestTablesListWhatTheCodeHas(t *testing.T) {
	column := func(page string, headers ...string) (spans []string) {
		for _, header := range headers {
			spans = append(spans, Column(Read(t, page).Prose, header)...)
		}
		return spans
	}
	found := func(pattern string, packages ...string) (names []string) {
		for _, suffix := range packages {
			for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(strings.Join(sourceOf(t, suffix), "\n"), -1) {
				names = append(names, strings.Join(match[1:], ""))
			}
		}
		return names
	}
	same := func(what string, listed, actual []string) {
		for _, name := range slices.Concat(listed, actual) {
			if inManual, inCode := slices.Contains(listed, name), slices.Contains(actual, name); inManual != inCode {
				t.Errorf("the %s %s: in the manual %t, in the code %t", what, name, inManual, inCode)
			}
		}
		if len(actual) == 0 {
			t.Errorf("no %s was found in the code", what)
		}
	}
	settings := slices.Concat(column("docs/sql.md", "key"), column("docs/watermarks.md", "key"))
	same("setting", slices.DeleteFunc(settings, func(key string) bool { return strings.HasSuffix(key, "*") }),
		found(`"((?:spark|arrowstream)\.[\w.]+\w)"`, "internal/stream", "module"))
	same("metric", column("docs/monitoring.md", "of the process", "of a query"), found(`\.(?:gauge|counter)\("(\w+)"`, "internal/serve/dashboard"))

	common, _, _ := strings.Cut(Read(t, "docs/connectors.md").Prose, "\n## ")
	same("option of every sink", Column(common, "option"), found(`option:"(\w+)"`, "module"))

	routes := append(column("docs/monitoring.md", "path", "`GET`"), "/metrics")
	for i, route := range routes {
		routes[i] = strings.Replace(route, "RUNID", "{runId}", 1)
	}
	same("route", routes, found(`"GET (/[^"]+)"`, "internal/serve/dashboard"))

	// Some properties' names are put together, so those in the table are looked for by their last part.
	properties := slices.Concat(column("docs/kafka.md", "after `kafka.`"), []string{"group.id", "isolation.level"})
	for _, name := range found(`\bp\.(?:text|verbatim|choice|number|millis)\("([a-z.]+[a-z])"`, "internal/io/kafkaclient") {
		if !slices.Contains(properties, name) {
			t.Errorf("docs/kafka.md lacks the property %s", name)
		}
	}
	for _, name := range properties {
		if found(`"(`+regexp.QuoteMeta(name)+`|`+regexp.QuoteMeta(path.Ext(name))+`)"`, "internal/io/kafkaclient") == nil {
			t.Errorf("docs/kafka.md has the property %s, and the code has not", name)
		}
	}
}
