package manual

import (
	"go/ast"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"math"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
)

var (
	constantMark = regexp.MustCompile(`<!-- ([\w/]+)\.(\w+) -->`)
	figure       = regexp.MustCompile("([0-9][0-9,]*)`? ?(|KiB|MiB|GiB|ms|second|minute)s?$")
	units        = map[string]int64{
		"": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30,
		"ms": int64(time.Millisecond), "second": int64(time.Second), "minute": int64(time.Minute),
	}
	// standard has the constants of Go's own packages that ours are made of.
	standard = map[string]int64{
		"math.MaxInt32": math.MaxInt32, "time.Millisecond": units["ms"], "time.Second": units["second"], "time.Minute": units["minute"],
	}
)

func TestFiguresAreThoseOfTheCode(t *testing.T) {
	for _, page := range Pages(t) {
		for line := range strings.Lines(page.Prose) {
			for _, at := range constantMark.FindAllStringSubmatchIndex(line, -1) {
				mark, written := line[at[0]:at[1]], figure.FindStringSubmatch(line[:at[0]])
				if written == nil {
					t.Fatalf("%s: no figure comes before %s", page.Name, mark)
				}
				number, _ := strconv.ParseInt(strings.ReplaceAll(written[1], ",", ""), 10, 64)
				if actual := valueOf(t, line[at[2]:at[3]], line[at[4]:at[5]]); actual.String() != strconv.FormatInt(number*units[written[2]], 10) {
					t.Errorf("%s has %s for %s, which is %s", page.Name, written[0], mark, actual)
				}
			}
		}
	}
}

func TestEveryLimitNamesItsConstant(t *testing.T) {
	rows := regexp.MustCompile(`(?m)^\|[^|]*\|(.*[0-9].*)$`).FindAllStringSubmatch(Read(t, "docs/limits.md").Prose, -1)
	for _, row := range rows {
		if !constantMark.MatchString(row[1]) {
			t.Errorf("nothing checks %s", row[0])
		}
	}
	if len(rows) == 0 {
		t.Error("no limit was found")
	}
}

// valueOf works a constant out from its source, since most are not exported.
func valueOf(t *testing.T, pkg, name string) constant.Value {
	if value, ok := standard[pkg+"."+name]; ok {
		return constant.MakeInt64(value)
	}
	var definitions []ast.Expr
	for _, text := range sourceOf(t, pkg) {
		if !strings.Contains(text, name) {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), "", text, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			if spec, ok := node.(*ast.ValueSpec); ok {
				for i, value := range spec.Values {
					if spec.Names[i].Name == name {
						definitions = append(definitions, value)
					}
				}
			}
		}
	}
	if len(definitions) != 1 {
		t.Fatalf("%s has %d constants named %s", pkg, len(definitions), name)
	}
	return evaluate(t, pkg, definitions[0])
}

func evaluate(t *testing.T, pkg string, e ast.Expr) constant.Value {
	switch e := ast.Unparen(e).(type) {
	case *ast.BasicLit:
		return constant.MakeFromLiteral(e.Value, e.Kind, 0)
	case *ast.Ident:
		return valueOf(t, pkg, e.Name)
	case *ast.SelectorExpr:
		return valueOf(t, types.ExprString(e.X), e.Sel.Name)
	case *ast.BinaryExpr:
		x, y := evaluate(t, pkg, e.X), evaluate(t, pkg, e.Y)
		if bits, _ := constant.Uint64Val(y); e.Op == token.SHL {
			return constant.Shift(x, e.Op, uint(bits))
		}
		return constant.BinaryOp(x, e.Op, y)
	}
	t.Fatalf("cannot work out %s in %s", types.ExprString(e), pkg)
	return nil
}
