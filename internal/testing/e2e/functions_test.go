package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/fn"
	"github.com/arrowstream/arrowstream/internal/base/column/columntest"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/foreach"
	"github.com/arrowstream/arrowstream/sources/files"
)

func TestAReplayDrawsTheSameRandomValues(t *testing.T) {
	for _, query := range []string{
		`SELECT n, rand(), randn(4), uuid(), randstr(3), shuffle(sequence(0, n % 5)), monotonically_increasing_id() FROM STREAM(numbers)`,
		`SELECT n, if(n % 3 = 0, rand(), 0), transform(sequence(0, n % 4), x -> rand()) FROM STREAM(numbers) WHERE n % 2 = 0 OR rand() < 0.5`,
		`SELECT k, n, uuid() FROM (SELECT n % 7 AS k, count(*) AS n FROM STREAM(numbers) GROUP BY 1)`,
		`SELECT floor(rand() * 9), sum(n) FROM STREAM(numbers) GROUP BY 1`,
		`SELECT n, rand() FROM STREAM(numbers) UNION ALL SELECT n, explode(array(rand(), rand())) FROM STREAM(numbers)`,
	} {
		dir := t.TempDir()
		must(t, os.Mkdir(filepath.Join(dir, "in"), 0o777))
		write := func(name string) {
			var lines strings.Builder
			for n := range 40 {
				fmt.Fprintf(&lines, "{\"n\": %d}\n", n)
			}
			must(t, os.WriteFile(filepath.Join(dir, "in", name), []byte(lines.String()), 0o666))
		}
		// run gives the rows of one micro-batch, which then ends with outcome.
		run := func(workers, batchRows int, outcome error) (rows []string) {
			session := arrowstream.NewSession(arrowstream.Options{
				Workers: workers, BatchRows: batchRows, Allocator: columntest.Allocator(t), Sources: files.Connectors(),
			})
			must(t, session.Set("dir", dir))
			err := start(t, session.SQL("CREATE TABLE numbers (n INT) USING json OPTIONS (path '${dir}/in');\n"+query).
				WriteStream(foreach.Batch(func(_ context.Context, _ int64, batch arrow.RecordBatch) error {
					rows = make([]string, batch.NumRows())
					for _, column := range batch.Columns() {
						for row := range rows {
							rows[row] += " " + column.ValueStr(row)
						}
					}
					return outcome
				})).OutputMode(sinks.Update).Checkpoint(filepath.Join(dir, "checkpoint")).Trigger(arrowstream.AvailableNow())).Await(t.Context())
			if !errors.Is(err, outcome) {
				t.Fatalf("%s: %v", query, err)
			}
			slices.Sort(rows)
			return rows
		}
		for _, name := range []string{"1", "2", "3"} {
			write(name)
		}
		broken := errors.New("the sink is down")
		first := run(1, 1000, broken)
		wantLines(t, run(3, 1, broken), first...)
		wantLines(t, run(2, 7, nil), first...)
		for _, name := range []string{"4", "5", "6"} {
			write(name)
		}
		next := run(2, 7, nil)
		if len(first) == 0 || slices.Equal(next, first) {
			t.Errorf("%s: the next micro-batch repeats %v", query, first)
		}
	}
}

func TestFunctionsCanBeListedAndDescribed(t *testing.T) {
	session := newSession(t)
	wantLines(t, csvOf(t, session.SQL("SHOW FUNCTIONS LIKE 'array_m*|ABS|explode|median'")),
		"function", "abs", "array_max", "array_min", "explode", "median")
	wantLines(t, csvOf(t, session.SQL("SHOW ALL FUNCTIONS lcase")), "function", "lcase")
	for _, nothing := range []string{"SHOW USER FUNCTIONS", "SHOW FUNCTIONS 'a.s'"} {
		if rows, err := jsonOf(t, session.SQL(nothing)); err != nil || len(rows) > 0 {
			t.Errorf("%s gives %v, %v", nothing, rows, err)
		}
	}
	wantLines(t, csvOf(t, session.SQL("DESCRIBE FUNCTION EXTENDED UCASE")),
		"function_desc", "Function: upper", "Usage: upper(str) - The string in upper case.", "Family: Strings", `"Names: upper, ucase"`)
	wantLines(t, csvOf(t, session.SQL("DESC FUNCTION &")), "function_desc", "Function: &", "Usage: left & right - Bitwise AND.")
}

func TestCallsThatCannotRunSayWhy(t *testing.T) {
	for query, want := range map[string]string{
		"SELECT SENTENCES('a')":                                      "the function sentences is not supported",
		"DESCRIBE FUNCTION hll_union":                                "the function hll_union is not supported",
		"SELECT * FROM python_worker_logs()":                         "the function python_worker_logs is not supported",
		"SELECT 1 FROM range(1) LATERAL VIEW python_worker_logs() v": "the function python_worker_logs is not supported",
		"DESCRIBE FUNCTION EXTENDED":                                 "a function's name",
		"SELECT array_repeat(sequence(1, 1000), 1000000)":            "larger than the limit",
		"SELECT explod(array(1))":                                    `did you mean "explode"?`,
		"SELECT array_sort(array(1, NULL), (x, y) -> x - y)":         "COMPARATOR_RETURNS_NULL",
		"SELECT aggregate(array(1), 0D, (s, x) -> s + rand())":       "a random value in the lambda of aggregate is not supported",
	} {
		if _, err := jsonOf(t, newSession(t).SQL(query)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives the error %v, want %s", query, err, want)
		}
	}
}

func TestGoLambdasNestAndSeeColumns(t *testing.T) {
	list := fn.Col("list")
	smaller := func(x fn.Column) fn.Column {
		return fn.Size(fn.Filter(list, func(y fn.Column) fn.Column { return y.Lt(x) }))
	}
	wantLines(t, csvOf(t, newSession(t).SQL("SELECT array(5, 1, 3) AS list, 10 AS x").Select(
		fn.ArrayJoin(fn.Transform(list, smaller), "/").As("ranks"),
		fn.Aggregate(list, fn.Col("x"), func(sum, n fn.Column) fn.Column { return sum.Plus(n) }).As("sum"),
		fn.Exists(list, func(n fn.Column) fn.Column { return n.Gt(4) }).As("any"),
		fn.ForAll(list, func(n fn.Column) fn.Column { return n.Gt(4) }).As("all"),
	)), "ranks,sum,any,all", "2/0/1,19,true,false")
}

// The optimizer skips the fields that it sees no use of, which must never show.
func TestFromJSONGivesEveryFieldThatIsRead(t *testing.T) {
	const parsed = `(SELECT from_json(doc, '%s'%s) AS s
		FROM VALUES ('{"a":1,"b":"x","c":[2]}'), ('{"a":"no","b":"y"}'), ('{"a":3,'), (NULL) AS t(doc))`
	plain := fmt.Sprintf(parsed, "a INT, b STRING, c ARRAY<INT>", "")
	twice := "(SELECT s AS p, s AS q FROM " + plain + " WHERE s.a = 1)"
	withCorrupt := fmt.Sprintf(parsed, "a INT, b STRING, _corrupt_record STRING", "")
	for query, want := range map[string][]string{
		"SELECT s.b AS v, s IS NULL AS w FROM " + plain:                               {"v,w", "x,false", "y,false", ",false", ",true"},
		"SELECT s.b AS v, length(s.b) AS w FROM " + plain:                             {"v,w", "x,1", "y,1", ",", ","},
		"SELECT s.b AS v, s.c[0] AS w FROM " + plain + " WHERE s.a = 1":               {"v,w", "x,2"},
		"SELECT s.a AS v, length(to_json(s)) AS w FROM " + plain + " WHERE s.b = 'x'": {"v,w", "1,23"},
		"SELECT s.a AS v, s.a AS w FROM " + plain + " WHERE to_json(s) LIKE '%[2]%'":  {"v,w", "1,1"},
		"SELECT p.b AS v, q.c[0] AS w FROM " + twice + " WHERE rand() >= 0":           {"v,w", "x,2"},
		"SELECT s.b AS v, length(s._corrupt_record) AS w FROM " + withCorrupt:         {"v,w", "x,", "y,18", ",7", ","},
	} {
		wantLines(t, csvOf(t, newSession(t).SQL(query)), want...)
	}
	strict := fmt.Sprintf(parsed, "a INT, b STRING", ", map('mode', 'FAILFAST')")
	_, err := arrowstream.Collect[struct{ B, C *string }](t.Context(), newSession(t).SQL("SELECT s.b, s.b AS c FROM "+strict))
	wantMatch(t, fmt.Sprint(err), `MALFORMED_RECORD_IN_PARSING.*no`)
}
