package xmltree

import (
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/arrowstream/arrowstream/internal/testing/check"
)

// The results of paths are recorded from Spark, in testdata/queries/xml.test.

func TestEntitiesAreNeverExpanded(t *testing.T) {
	file := filepath.Join(t.TempDir(), "entity.txt")
	check.OK(t, os.WriteFile(file, []byte("content"), 0o600))
	for _, declaration := range []string{`"content"`, `SYSTEM "file://` + filepath.ToSlash(file) + `"`} {
		var d Document
		err := d.Parse(`<!DOCTYPE a [<!ENTITY e ` + declaration + `>]><a>&e;</a>`)
		if err == nil || !strings.Contains(err.Error(), "&e;") {
			t.Errorf("%s: %v", declaration, err)
		}
	}
}

func TestMalformedDocuments(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("<a>", depth) + strings.Repeat("</a>", depth) }
	var d Document
	check.OK(t, d.Parse(nested(MaxDepth)))
	for source, want := range map[string]string{
		nested(MaxDepth + 1): "nested more than", "": "ends before", "<a>": "ends before", "</a>": "matches no open",
		"<a></b>": "matches no open", "<a/><b/>": "second element", "x<a/>": "text outside",
	} {
		if err := d.Parse(source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20s: %v, want %s", source, err, want)
		}
	}
}

func TestAnyPathCompilesOrIsRefused(t *testing.T) {
	var d Document
	check.OK(t, d.Parse(`<a k="1"><!--c--><b>2</b><?p q?></a>`))
	random := rand.New(rand.NewPCG(1, 2))
	pieces := strings.Fields(`/ / // a b * @ . .. [ ] ( ) | = - 1 ' 'x' div , count( name( text() node() ` + strings.Join(axes, ":: ") + "::")
	compiled := 0
	for range 20_000 {
		var source string
		for range random.IntN(7) {
			source += pieces[random.IntN(len(pieces))]
		}
		if path, err := Compile(source); err == nil {
			compiled++
			v, err := path.Evaluate(&d)
			check.OK(t, err)
			if path.SelectsNodes() != (v.kind == nodesKind) {
				t.Fatalf("%s gives %q, of the wrong kind", source, v)
			}
		}
	}
	if compiled < 500 {
		t.Errorf("only %d compiled", compiled)
	}
}

func TestNestedPredicatesReachTheLimit(t *testing.T) {
	var d Document
	check.OK(t, d.Parse(strings.Repeat("<a>", 200)+strings.Repeat("</a>", 200)))
	for source, want := range map[string]error{"//a[//a[//a[//a[//a[//a]]]]]": ErrTooManyVisits, "//a[a]": nil} {
		path, err := Compile(source)
		check.OK(t, err)
		_, err = path.evaluate(&d, 10_000)
		if !errors.Is(err, want) {
			t.Errorf("%s: %v, want %v", source, err, want)
		}
	}
}
