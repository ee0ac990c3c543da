package sql

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/lex"
)

var update = flag.Bool("update", false, "rewrite the golden files")

// dump writes a tree on one line, without positions and zero fields.
func dump(node any) string {
	switch n := node.(type) {
	case *Name:
		return strings.Join(n.Parts, ".")
	case *Number:
		return n.Text
	case *Literal:
		return dump(n.Value)
	case *expr.Literal:
		return fmt.Sprintf("%s:%s", n.T, n.Value.ValueStr(0))
	case fmt.Stringer:
		return n.String()
	}
	var parts []string
	switch v := reflect.Indirect(reflect.ValueOf(node)); v.Kind() {
	case reflect.Slice:
		for i := range v.Len() {
			parts = append(parts, dump(v.Index(i).Interface()))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case reflect.Struct:
		for field, value := range v.Fields() {
			switch {
			case field.Name == "At" || value.IsZero():
			case v.Type().Name() == "Call" && (field.Name == "Syntax" || field.Name == "Unit"): // They affect only a column's name.
			case value.Kind() == reflect.Bool:
				parts = append(parts, field.Name)
			default:
				parts = append(parts, dump(value.Interface()))
			}
		}
		return strings.TrimPrefix(v.Type().Name(), "Call") + "(" + strings.Join(parts, " ") + ")"
	case reflect.String:
		return fmt.Sprintf("%q", node)
	}
	return fmt.Sprint(node)
}

var variables = &lex.Variables{
	Values: map[string]string{"n": "-5", "dir": "in", "sly": "x' OR 1=1; --"},
	Env:    func(name string) (string, bool) { return "secret", name == "TOKEN" },
}

// TestGolden compares each script in testdata with the tree, or the error, written under it.
func TestGolden(t *testing.T) {
	const divider = "\n----\n"
	for path, refused := range map[string]bool{"testdata/trees.txt": false, "testdata/errors.txt": true} {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		cases := strings.Split(strings.TrimSpace(string(data)), "\n\n")
		for i, c := range cases {
			script, want, _ := strings.Cut(c, divider)
			statements, err := Parse("q.sql", script, variables)
			got := strings.TrimSuffix(dump(statements)[1:], "]")
			if err != nil {
				got = err.Error()
			}
			if fault.IsInvalid(err) != refused || got != want && !*update {
				t.Errorf("%s\ngot:  %s\nwant: %s", script, got, want)
			}
			cases[i] = script + divider + got
		}
		if *update {
			if err := os.WriteFile(path, []byte(strings.Join(cases, "\n\n")+"\n"), 0o644); err != nil {
				t.Fatal(err)
			}
		}
	}
}

// FuzzParse checks that any text gives a tree, or an error with a position in it.
func FuzzParse(f *testing.F) {
	for _, path := range []string{"testdata/trees.txt", "testdata/errors.txt"} {
		data, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		for c := range strings.SplitSeq(string(data), "\n\n") {
			script, _, _ := strings.Cut(c, "\n----\n")
			f.Add(script)
		}
	}
	f.Fuzz(func(t *testing.T, script string) {
		_, scriptErr := Parse("q.sql", script, variables)
		if e, ok := errors.AsType[*fault.Error](scriptErr); scriptErr != nil && (!ok || !e.Invalid || e.Position.Line == 0) {
			t.Errorf("as a script: %v", scriptErr)
		}
		for _, parse := range []func(string) (Expr, error){ParseExpr, ParseName} {
			if e, err := parse(script); (e == nil) != fault.IsInvalid(err) {
				t.Errorf("as an expression: %v, %v", e, err)
			}
		}
	})
}

func TestEquivalentExpressions(t *testing.T) {
	for text, same := range map[string]string{
		"a + b * c - d":                      "(a + (b * c)) - d",
		"a | b ^ c & d << 1 + e":             "a | (b ^ (c & (d << (1 + e))))",
		"a OR b AND NOT c = d":               "a OR (b AND (NOT (c = d)))",
		"a = b IS NULL":                      "isnull(a = b)",
		"a NOT BETWEEN b + 1 AND c AND d":    "(NOT (a BETWEEN (b + 1) AND c)) AND d",
		"-a.b[0]::int % 2":                   "negative(CAST((a.b)[0] AS INTEGER)) % 2",
		"a <> b AND a == b AND !c":           "a != b AND a = b AND NOT c",
		"a IS NOT DISTINCT FROM b":           "a <=> b",
		"a IS NOT TRUE":                      "NOT (a <=> true)",
		"a NOT LIKE ALL ('x', 'y')":          "NOT like(a, 'x') AND NOT like(a, 'y')",
		"a ILIKE b ESCAPE '!'":               "ilike(a, b, '!')",
		"(a, b AS c)":                        "struct(a, b AS c)",
		"substring(a FROM 2 FOR 3)":          "substring(a, 2, 3)",
		"position(a IN b)":                   "position(a, b)",
		"overlay(a PLACING b FROM 2)":        "overlay(a, b, 2)",
		"trim(LEADING '0' FROM a)":           "built-in ltrim('0', a)",
		"trim(BOTH FROM a)":                  "trim(a)",
		"trim(both)":                         "trim(`both`)",
		"extract(year FROM a)":               "extract('year', a)",
		"date_add(day, 1, a)":                "built-in timestampadd('DAY', 1, a)",
		"date_add(day, 1)":                   "date_add(`day`, 1)",
		"INTERVAL 1 DAY -'2' hours - a":      "INTERVAL '1 day -2 hours' - a",
		"first(a) IGNORE NULLS":              "first(a IGNORE NULLS)",
		"'a' \"b\" total":                    "'ab' AS total",
		"from / (interval + 1) + date + end": "`from` / (`interval` + 1) + `date` + `end`",
	} {
		got, err := ParseExpr(text)
		same, builtIn := strings.CutPrefix(same, "built-in ")
		want, wantErr := ParseExpr(same)
		if builtIn {
			want.(*Call).BuiltIn = true
		}
		if err := errors.Join(err, wantErr); err != nil {
			t.Error(err)
		} else if dump(got) != dump(want) {
			t.Errorf("%s\ngot:  %s\nwant: %s", text, dump(got), dump(want))
		}
	}
}

func TestParseName(t *testing.T) {
	for text, want := range map[string]Expr{
		"order id":     &Name{Parts: []string{"order id"}},
		"a.`b.``c`.d":  &Name{Parts: []string{"a", "b.`c", "d"}},
		"count(1)":     &Name{Parts: []string{"count(1)"}},
		"*":            &Star{},
		"c.*":          &Star{Target: []string{"c"}},
		"":             nil,
		"a..b":         nil,
		"a.":           nil,
		"`a":           nil,
		"`a`b":         nil,
		"back`quoted`": nil,
	} {
		if got, err := ParseName(text); !reflect.DeepEqual(got, want) || (err != nil) != (want == nil) {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
}

func TestDepthIsLimited(t *testing.T) {
	wrapped := func(before, inner, after string) func(int) string {
		return func(n int) string { return "SELECT " + strings.Repeat(before, n) + inner + strings.Repeat(after, n) }
	}
	for name, script := range map[string]func(n int) string{
		"brackets":          wrapped("(", "1", ")"),
		"signs":             wrapped("- ", "a", ""),
		"calls":             wrapped("f(", "1", ")"),
		"sum":               wrapped("", "1", " + 1"),
		"subscripts":        wrapped("", "a", "[0]"),
		"fields":            wrapped("", "a", ".b"),
		"predicates":        wrapped("", "a", " IS NULL"),
		"unions":            wrapped("", "1", " UNION SELECT 1"),
		"joins":             wrapped("", "1 FROM t", " JOIN t"),
		"commas":            wrapped("", "1 FROM t", ", t"),
		"lateral views":     wrapped("", "1 FROM t", " LATERAL VIEW explode(a) b AS c"),
		"scalar subqueries": wrapped("(SELECT ", "1", ")"),
		"EXISTS":            wrapped("EXISTS (SELECT ", "1", ")"),
		"windows":           wrapped("sum(a) OVER (ORDER BY ", "1", ")"),
		"frames":            wrapped("sum(a) OVER (ROWS ", "1", " PRECEDING)"),
		"intersections":     wrapped("", "1", " INTERSECT SELECT 1"),
		"pivots":            wrapped("", "1 FROM t", " PIVOT (sum(a) FOR b IN (1))"),
		"lateral joins":     wrapped("", "1 FROM t", ", LATERAL (SELECT 1)"),
		"grouping sets": func(n int) string {
			return "SELECT 1 GROUP BY " + strings.Repeat("GROUPING SETS (", n) + "a" + strings.Repeat(")", n)
		},
		"subqueries": wrapped("* FROM (SELECT ", "1", ")"),
		"tables":     func(n int) string { return "SELECT 1 FROM " + strings.Repeat("(", n) + "t" + strings.Repeat(")", n) },
		"types":      func(n int) string { return "SELECT a::" + strings.Repeat("array<", n) + "int" + strings.Repeat(">", n) },
		"chained chains": func(n int) string {
			return wrapped("(", "1", strings.Repeat(" + 1", 100)+")")(min(n/100, 20))
		},
	} {
		if _, err := Parse("", script(lex.MaxDepth/5), nil); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		_, err := Parse("", script(100*lex.MaxDepth), nil)
		if e, ok := errors.AsType[*fault.Error](err); !ok || e.Condition != "FAILED_TO_PARSE_TOO_COMPLEX" {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if _, err := Parse("", "SELECT a IN (0"+strings.Repeat(", 1 + 1", 10*lex.MaxDepth)+")", nil); err != nil {
		t.Errorf("a long list is not deep: %v", err)
	}
}

func TestVariablesCannotGrowWithoutEnd(t *testing.T) {
	_, err := Parse("", "SET a = x;"+strings.Repeat("SET a = ${a}${a};", 25), nil)
	if !fault.IsInvalid(err) || !strings.Contains(err.Error(), "more than 16 MiB") {
		t.Errorf("got %v", err)
	}
}
