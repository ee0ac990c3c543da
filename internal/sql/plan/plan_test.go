package plan

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/functions"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sources"
)

var update = flag.Bool("update", false, "rewrite the golden files")

var ansi = functions.Settings{ANSI: true}

// A table can be described, which is all that planning asks of a source.
type table struct {
	sources.Source
	name, columns string
}

func (t table) Describe(context.Context) (sources.Description, error) {
	schema, err := types.ParseSchema(t.columns)
	if err != nil {
		return sources.Description{}, err
	}
	return sources.Description{Name: t.name, Schema: schema.Schema()}, nil
}

type catalog map[string]sql.Query

func newCatalog() catalog {
	c := catalog{}
	for name, columns := range map[string]string{
		"events": "k STRING, ts TIMESTAMP, v INT, note STRING",
		"clicks": "k STRING, ts TIMESTAMP, v INT",
		"users":  "k STRING, name STRING, quota BIGINT",
		"orders": "id INT, items ARRAY<STRUCT<sku: STRING, n: INT>>, tags MAP<STRING, INT>, " +
			"place STRUCT<city: STRING, geo: STRUCT<lat: DOUBLE, lon: DOUBLE>>",
	} {
		c[name] = &sql.Source{Source: table{name: name, columns: columns}}
	}
	return c
}

func (c catalog) Lookup(_ context.Context, name *sql.Table) (sql.Query, error) {
	if len(name.Name) == 2 {
		return &sql.Source{At: name.At, Source: table{name: name.Name[0] + "[" + name.Name[1] + "]", columns: "value STRING"}}, nil
	}
	return c[strings.ToLower(name.Ident().Name)], nil
}

func (c catalog) Names() []string { return slices.Sorted(maps.Keys(c)) }

// analyzeScript resolves the query that ends a script of views. SET mode chooses the output mode.
func analyzeScript(script string) (Node, sinks.Mode, error) {
	statements, err := sql.Parse("", script, nil)
	if err != nil {
		return nil, "", err
	}
	c, mode := newCatalog(), sinks.Append
	for _, statement := range statements {
		switch s := statement.(type) {
		case *sql.Set:
			mode = sinks.Mode(s.Value)
		case *sql.CreateView:
			c[strings.ToLower(s.View.Name)] = &sql.Closed{Query: s.Query, Scope: maps.Clone(c)}
		case *sql.Select:
			n, err := Analyze(context.Background(), s.Query, c, ansi)
			if err != nil {
				return nil, "", err
			}
			return n, mode, Check(n, mode)
		}
	}
	return nil, "", fault.Invalid(fault.Position{Line: 1}, "", "no query")
}

// optimize also checks what every plan must satisfy, before and after.
func optimize(t testing.TB, n Node) Node {
	t.Helper()
	before := Explain(n, sinks.Append)
	optimized := Optimize(n)
	if err := errors.Join(validate(n, columnSet{}), validate(optimized, columnSet{})); err != nil {
		t.Fatalf("%v\n%s\n%s", err, before, Explain(optimized, sinks.Append))
	}
	if !slices.Equal(n.Output(), optimized.Output()) {
		t.Fatalf("optimizing changed the output of\n%s", before)
	}
	if Explain(n, sinks.Append) != before {
		t.Fatalf("optimizing changed its argument, which was\n%s", before)
	}
	return optimized
}

// validate checks that each node reads only its inputs' columns, and that each column is produced by one node.
func validate(n Node, made columnSet) error {
	available := columnSet{}
	for _, input := range n.Inputs() {
		if err := validate(input, made); err != nil {
			return err
		}
		available.add(input.Output()...)
	}
	read := reads(n)
	switch n := n.(type) {
	case *Watermark:
		read = append(read, n.Column)
	case *Deduplicate:
		read = append(read, n.Keys...)
	case *Project:
		for _, item := range n.Items {
			if !item.Column.T.Equal(item.Expr.Type()) {
				return fmt.Errorf("%q is %s, but is given %s", item.Column.Name, item.Column.T, item.Expr.Type())
			}
		}
	case *Union:
		for _, part := range n.Parts {
			if !slices.EqualFunc(part.Output(), n.Columns, func(a, b *expr.Column) bool { return a.T.Equal(b.T) }) {
				return errors.New("a part does not match its union")
			}
		}
	}
	for _, c := range read {
		if !available[c] {
			return fmt.Errorf("%T reads %q, which no input gives", n, c.Name)
		}
	}
	if len(setOf(n.Output())) != len(n.Output()) {
		return fmt.Errorf("%T gives a column twice", n)
	}
	for _, c := range n.Output() {
		if !available[c] && made[c] {
			return fmt.Errorf("%q is made twice", c.Name)
		}
		made.add(c)
	}
	return nil
}

const divider = "----\n"

// TestGolden compares each script in testdata with the optimized plan, or the error, written under it.
func TestGolden(t *testing.T) {
	for path, archive := range goldenFiles(t) {
		for i, file := range archive.Files {
			script, want, _ := strings.Cut(string(file.Data), divider)
			t.Run(filepath.Base(path)+"/"+file.Name, func(t *testing.T) {
				n, mode, err := analyzeScript(script)
				got := fmt.Sprintln(err)
				if err == nil {
					got = Explain(optimize(t, n), mode)
				}
				if refused := strings.Contains(path, "errors"); refused != (err != nil) || refused && !fault.IsInvalid(err) {
					t.Errorf("unexpected outcome: %s", got)
				}
				archive.Files[i].Data = []byte(script + divider + got + "\n")
				if !*update && got+"\n" != want {
					t.Errorf("%s\ngot:\n%swant:\n%s", script, got, want)
				}
			})
		}
		if *update {
			if err := os.WriteFile(path, txtar.Format(archive), 0o644); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func goldenFiles(t testing.TB) map[string]*txtar.Archive {
	paths, err := filepath.Glob("testdata/*.txtar")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no golden files: %v", err)
	}
	archives := map[string]*txtar.Archive{}
	for _, path := range paths {
		if archives[path], err = txtar.ParseFile(path); err != nil {
			t.Fatal(err)
		}
	}
	return archives
}

// FuzzPlan checks that any text gives a valid plan or an error with a position.
func FuzzPlan(f *testing.F) {
	for _, archive := range goldenFiles(f) {
		for _, file := range archive.Files {
			script, _, _ := strings.Cut(string(file.Data), divider)
			f.Add(script)
		}
	}
	f.Fuzz(func(t *testing.T, script string) {
		n, _, err := analyzeScript(script)
		if err == nil {
			optimize(t, n)
		} else if e, ok := errors.AsType[*fault.Error](err); !ok || e.Position.Line == 0 || e.Condition == "INTERNAL_ERROR" {
			t.Fatalf("%q: %v", script, err)
		}
	})
}

func repeat(n int, format, separator string) string {
	parts := make([]string, n)
	for i := range parts {
		parts[i] = strings.NewReplacer("$i", fmt.Sprint(i), "$j", fmt.Sprint(i+1)).Replace(format)
	}
	return strings.Join(parts, separator)
}

func TestHugeQueriesAreRefused(t *testing.T) {
	for name, script := range map[string]string{
		"doubling views": "WITH t0 AS (SELECT 1 AS a), " +
			repeat(40, "t$j AS (SELECT * FROM t$i UNION ALL SELECT * FROM t$i)", ",") + " SELECT * FROM t40",
		"doubling columns": "WITH t0 AS (SELECT 1 AS a), " + repeat(40, "t$j AS (SELECT *, * FROM t$i)", ",") + " SELECT * FROM t40",
		"chained views":    "WITH t0 AS (SELECT 1 AS a), " + repeat(5000, "t$j AS (SELECT * FROM t$i)", ",") + " SELECT * FROM t5000",
		"wide cube":        "SELECT 1 FROM events GROUP BY CUBE (" + repeat(40, "v + $i", ",") + ")",
		"many subqueries":  "SELECT " + repeat(5000, "(SELECT $i)", ",") + " FROM events",
		"many windows":     "SELECT " + repeat(5000, "rank() OVER (ORDER BY v + $i)", ",") + " FROM events",
		"nested NOT IN":    "SELECT v FROM events" + repeat(40, " WHERE v NOT IN (SELECT v FROM events", "") + repeat(40, ")", ""),
		"nested HAVING":    "SELECT 1 AS a" + repeat(40, " HAVING a = (SELECT 1 AS a", "") + repeat(40, ") + nothing", ""),
		"doubling domains": "WITH t0 AS (SELECT 1 AS a), " +
			repeat(40, "t$j AS (SELECT (SELECT max(v) FROM events WHERE v < a) AS a FROM t$i)", ",") + " SELECT * FROM t40",
		"nested BETWEEN":   "SELECT v > 0" + repeat(60, " BETWEEN true AND v > 1", "") + " FROM events",
		"doubling aliases": "SELECT v AS a0, " + repeat(60, "a$i + a$i AS a$j", ",") + " FROM events GROUP BY v",
	} {
		t.Run(name, func(t *testing.T) {
			_, _, err := analyzeScript(script)
			if e, ok := errors.AsType[*fault.Error](err); !ok || e.Condition != "FAILED_TO_PARSE_TOO_COMPLEX" {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestPlansGrowLinearly(t *testing.T) {
	for name, script := range map[string]string{
		"doubling projections": "WITH t0 AS (SELECT v, ts FROM STREAM(events) WATERMARK ts DELAY OF INTERVAL 1 SECOND), " +
			repeat(100, "t$j AS (SELECT v + v AS v FROM t$i)", ",") + " SELECT * FROM t100 WHERE v > 0",
		"long sum":   "SELECT v" + repeat(900, " + v", "") + " FROM events",
		"long union": repeat(900, "SELECT v + $i FROM events", " UNION ALL "),
		"many joins": "SELECT 1 FROM STREAM(events) t0 " + repeat(200, "JOIN users t$j ON t$i.k = t$j.k", " "),
	} {
		n, mode, err := analyzeScript(script)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if text := Explain(optimize(t, n), mode); len(text) > 50*len(script) {
			t.Errorf("%s: a script of %d bytes has a plan of %d", name, len(script), len(text))
		}
	}
}

func parseExpr(t *testing.T, text string) sql.Expr {
	t.Helper()
	e, err := sql.ParseExpr(text)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

// TestDataFrameOperators covers the syntax trees that only the DataFrame API builds.
func TestDataFrameOperators(t *testing.T) {
	e := func(text string) sql.Expr { return parseExpr(t, text) }
	clicks := &sql.Source{Source: table{name: "clicks", columns: "k STRING, ts TIMESTAMP, v INT"}, Streaming: true}
	timed := &sql.Watermark{Input: clicks, Time: e("ts"), Delay: e("'1 minute'")}
	keys := []sql.Expr{e("window(ts, INTERVAL 5 MINUTES)"), e("upper(k) AS u")}
	renamed := &sql.WithColumnRenamed{Input: clicks, From: "K", To: "key"}
	pair := func(a, b string) sql.Query { return &sql.Project{Input: clicks, Items: []sql.Expr{e(a), e(b)}} }
	for _, test := range []struct {
		query sql.Query
		want  string
	}{
		{&sql.WithColumn{Input: &sql.WithColumn{Input: clicks, Name: "V", Expr: e("v + 1")}, Name: "w", Expr: e("k")}, `
Project k, ts, (v + 1) AS V, k AS w
  Stream clicks: k, ts, v`},
		{&sql.Filter{Input: &sql.Drop{Input: renamed, Names: []string{"v", "ts", "absent"}}, Condition: e("v > 1")}, `
Project k AS key
  Project k
    Filter v > 1
      Stream clicks: k, v`},
		{&sql.Union{Left: pair("k", "v"), Right: pair("ts", "k"), ByName: true, AllowMissing: true}, `
Union k, v, ts
  Project k, v, NULL AS ts
    Stream clicks: k, v
  Project k#2, NULL AS v#2, ts#2
    Stream clicks: k#2, ts#2`},
		{&sql.Aggregate{Input: timed, Keys: keys, Items: slices.Concat(keys, []sql.Expr{e("count(*) AS count")})}, `
Project window, u, count(1) AS count
  Aggregate by window(ts, 5 minutes) AS window, upper(k) AS u: count(1)
  | state: each group, until the watermark reaches window.end
    Watermark 0 on ts, delay 1 minute
      Project k, ts
        Stream clicks: k, ts`},
		{&sql.DistinctOn{Input: clicks}, `
Deduplicate on k, ts, v
| state: each key, for ever: no key is an event time with a watermark
  Stream clicks: k, ts, v`},
	} {
		n, err := Analyze(t.Context(), test.query, nil, ansi)
		if err != nil {
			t.Fatal(err)
		}
		if got := Explain(optimize(t, n), sinks.Append); got != test.want[1:]+"\n" {
			t.Errorf("got:\n%swant:%s", got, test.want)
		}
	}
}

func TestVolatileWorkStaysInPlace(t *testing.T) {
	n, _, err := analyzeScript("SELECT r - r AS zero FROM (SELECT abs(v) AS r, v FROM events) WHERE v > 0")
	if err != nil {
		t.Fatal(err)
	}
	find(n, func(n Node) bool {
		rewrite(n, func(e expr.Expr) expr.Expr {
			if call, ok := e.(*expr.Call); ok && call.Name == "abs" {
				call.Volatile = true
			}
			return e
		})
		return false
	})
	const want = `Project (r - r) AS zero
  Project r
    Filter v > 0
      Project v, abs(v) AS r
        Scan events: v
`
	if got := Explain(optimize(t, n), sinks.Append); got != want {
		t.Errorf("got:\n%swant:\n%s", got, want)
	}
}

func TestStore(t *testing.T) {
	n, _, err := analyzeScript("SELECT k, v FROM events")
	if err != nil {
		t.Fatal(err)
	}
	for columns, condition := range map[string]string{
		"key STRING, total BIGINT": "",
		"key INT, total BIGINT":    "INCOMPATIBLE_DATA_FOR_TABLE.CANNOT_SAFELY_CAST",
		"key STRING":               "INSERT_COLUMN_ARITY_MISMATCH.TOO_MANY_DATA_COLUMNS",
		"a STRING, b INT, c INT":   "INSERT_COLUMN_ARITY_MISMATCH.NOT_ENOUGH_DATA_COLUMNS",
	} {
		schema, err := types.ParseSchema(columns)
		if err != nil {
			t.Fatal(err)
		}
		stored, err := Store(n, schema.Fields, ansi, fault.Position{})
		if e, failed := errors.AsType[*fault.Error](err); failed != (condition != "") || failed && e.Condition != condition {
			t.Errorf("%s: got %v, want %q", columns, err, condition)
		} else if !failed {
			got := collect(optimize(t, stored).Output(), func(c *expr.Column) types.Field { return types.Field{Name: c.Name, Type: c.T} })
			if !types.Struct(got...).Equal(schema) {
				t.Errorf("%s: stored %s", columns, types.Struct(got...))
			}
		}
	}
}

// TestDefaultNames holds the names that Spark 4.1.2 gives.
func TestDefaultNames(t *testing.T) {
	for item, want := range map[string]string{
		"a<>1": "(NOT (a = 1))", "a BETWEEN 1 AND 2": "between(a, 1, 2)", "s NOT LIKE 'a'": "(NOT s LIKE a)", "s||s": "concat(s, s)",
		"(a=1) IS TRUE": "((a = 1) <=> true)", "a div 2": "(a div 2)", "~a": "~a", "-a": "(- a)", "t.a+st.p": "(a + st.p)",
		"s RLIKE 'a'": "RLIKE(s, a)", "try_cast(a+1 AS decimal(4,1))": "TRY_CAST((a + 1) AS DECIMAL(4,1))", "CAST(a AS STRING)": "a",
		"CAST(st.p AS string)": "CAST(st.p AS STRING)", "st.p": "p", "CASE a WHEN 1 THEN 2 END": "CASE WHEN (a = 1) THEN 2 END",
		"struct(a,1)": "struct(a, 1)", "UPPER(s)": "upper(s)", "if(true,1,2)": "(IF(true, 1, 2))", "7L": "7", "1e2": "100.0",
		"DATE'2024-01-01'": "DATE '2024-01-01'", "INTERVAL 10 MINUTES": "INTERVAL '10' MINUTE", "X'0A'": "X'0A'", "NULL": "NULL",
		"current_date IS NULL": "(current_date() IS NULL)", "A+1": "(A + 1)", "a IN (1, 2)": "(a IN (1, 2))",
		"count(*)": "count(1)", "count(DISTINCT a)": "count(DISTINCT a)", "sum(a) FILTER (WHERE a>0)": "sum(a) FILTER (WHERE (a > 0))",
	} {
		n, _, err := analyzeScript("SELECT " + item + " FROM VALUES (1, 'x', named_struct('p', 1)) AS t(a, s, st)")
		if err != nil {
			t.Errorf("%s: %v", item, err)
		} else if got := n.Output()[0].Name; got != want {
			t.Errorf("%s is named %s, want %s", item, got, want)
		}
	}
}

func TestAFieldWithoutAnAliasIsNeverTakenForAnotherColumn(t *testing.T) {
	const parsed = "(SELECT from_json(note, 'id INT').id FROM events)"
	for _, query := range []string{
		"SELECT id FROM " + parsed,
		"SELECT p.id FROM " + parsed + " p",
		"SELECT * FROM " + parsed + " JOIN range(3) USING (id)",
		"SELECT * FROM " + parsed + " NATURAL JOIN range(3)",
		"SELECT * FROM range(3) NATURAL JOIN " + parsed,
		"SELECT * FROM range(3) WHERE EXISTS (SELECT 1 FROM " + parsed + " WHERE id = 1)",
	} {
		_, _, err := analyzeScript(query)
		if e, ok := errors.AsType[*fault.Error](err); !ok || !strings.Contains(e.Hint, "add AS `id`") {
			t.Errorf("%s: got %v", query, err)
		}
		_, _, err = analyzeScript(strings.Replace(query, ").id", ").id AS `id`", 1))
		if err != nil {
			t.Errorf("%s, with the alias: %v", query, err)
		}
	}
}
