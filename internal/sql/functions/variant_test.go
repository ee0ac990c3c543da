package functions

import (
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/testing/check"
)

// pipelines are calls that apply one after another to a column of strings. Each has a function's name and its further arguments.
var pipelines = []struct {
	name, row string
	calls     [][]string
}{
	{"parse_json", `{"id":12345,"user":{"name":"Ann","tags":["a","b"]},"price":12.50}`, [][]string{{"parse_json"}}},
	{"variant_get", `{"id":12345,"user":{"name":"Ann","tags":["a","b"]},"price":12.50}`,
		[][]string{{"parse_json"}, {"variant_get", "$.user"}, {"variant_get", "$.tags[1]", "string"}}},
	{"to_json", `{"id":12345,"a key that is longer than thirty-two bytes":[1.5,"x"]}`, [][]string{{"parse_json"}, {"to_json"}}},
	{"aes", "a secret of some forty bytes, or so about", [][]string{{"aes_encrypt", "0000111122223333"}, {"aes_decrypt", "0000111122223333"}}},
	{"lookbehind", "price: $42, and 17 more", [][]string{{"regexp_extract", `(?<=\$)(\d+)`}}},
}

// compilePipeline returns a function that evaluates calls over a batch in which every row is the same.
func compilePipeline(t testing.TB, row string, rows int, calls [][]string) func() {
	typ, _ := parseColumn(t, "string: null")
	values := column.NewBuilder(column.Heap(), typ.Arrow(), rows)
	for range rows {
		values.AppendString(row)
	}
	in := &expr.Column{T: typ}
	var e expr.Expr = in
	for _, call := range calls {
		args := []expr.Expr{e}
		for _, constant := range call[1:] {
			args = append(args, expr.String(constant))
		}
		var err error
		e, err = Binder{Settings: ansiMode}.Call(call[0], args...)
		check.OK(t, err)
	}
	compiled, a := expr.Compile(e, []*expr.Column{in}, nil), column.NewArena(new(column.Pool))
	batch := column.Batch{Columns: []arrow.Array{values.Finish()}, Rows: rows}
	return func() {
		_, err := compiled.Eval(a, batch)
		check.OK(t, err)
		a.Reset()
	}
}

func TestPipelinesDoNotAllocateForEachRow(t *testing.T) {
	const rows = 2000
	for _, p := range pipelines {
		if allocations := testing.AllocsPerRun(2, compilePipeline(t, p.row, rows, p.calls)); allocations > rows/4 && !raceDetector() {
			t.Errorf("%s takes %v allocations for %d rows", p.name, allocations, rows)
		}
	}
}

func BenchmarkPipelines(b *testing.B) {
	const rows = 8192
	for _, p := range pipelines {
		b.Run(p.name, func(b *testing.B) {
			evaluate := compilePipeline(b, p.row, rows, p.calls)
			for b.Loop() {
				evaluate()
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*rows), "ns/row")
		})
	}
}

func TestDeepJSONIsRefused(t *testing.T) {
	checkExamples(t, ansiMode, []example{
		{"parse_json", of(`string: "` + strings.Repeat("[", 1001) + strings.Repeat("]", 1001) + `"`),
			"MALFORMED_RECORD_IN_PARSING.WITHOUT_SUGGESTION"},
	})
}
