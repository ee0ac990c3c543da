package e2e

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/internal/base/column/columntest"
	"github.com/arrowstream/arrowstream/sinks/console"
)

// TestQueries runs the batch queries under testdata/queries, whose answers are recorded from Spark.
func TestQueries(t *testing.T) {
	paths, err := filepath.Glob("testdata/queries/*.test")
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no cases: %v", err)
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".test"), func(t *testing.T) {
			t.Parallel()
			shared := newSession(t)
			for _, c := range readQueryCases(t, path) {
				switch {
				case manyRows.MatchString(c.setup + c.query):
					c.check(t, arrowstream.NewSession(arrowstream.Options{Workers: 3, BatchRows: 199, Allocator: columntest.Allocator(t)}))
				case c.setup != "":
					c.check(t, newSession(t)) // its settings and views must not outlast it
				default:
					c.check(t, shared)
				}
			}
		})
	}
}

// manyRows finds the cases that would take seconds in batches of two rows.
var manyRows = regexp.MustCompile(`range\([^)]*\d{4}`)

type queryCase struct {
	setup, query string
	ordered      bool
	// heading is "types" and the columns' types, or "error" and a condition.
	heading string
	rows    []string
}

var queryCaseForm = regexp.MustCompile(`^(?:#.*\n)*query( ordered)?\n((?s:.*;\n))?((?s:.*?))\n----\n(.*)\n?((?s:.*))$`)

func readQueryCases(t *testing.T, path string) (cases []queryCase) {
	text, err := os.ReadFile(path)
	must(t, err)
	for block := range strings.SplitSeq(strings.TrimSpace(string(text)), "\n\n") {
		m := queryCaseForm.FindStringSubmatch(block)
		if m == nil {
			t.Fatalf("this is not a recorded case:\n%s", block)
		}
		cases = append(cases, queryCase{ordered: m[1] != "", setup: m[2], query: m[3], heading: m[4], rows: slices.Collect(strings.Lines(m[5]))})
	}
	return cases
}

func (c queryCase) check(t *testing.T, session *arrowstream.Session) {
	rows, err := jsonOf(t, session.SQL(c.setup+c.query))
	if condition, refused := strings.CutPrefix(c.heading, "error "); refused {
		// Where Spark gave no condition, its text stands in parentheses.
		if want := regexp.MustCompile(`^[A-Z_0-9]*`).FindString(condition); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s%s\ngave %v and the error %v\nwant %s", c.setup, c.query, rows, err, c.heading)
		}
		return
	}
	if err != nil {
		t.Errorf("%s%s\nfailed: %v\nwant %s", c.setup, c.query, err, strings.Join(c.rows, ""))
		return
	}
	if !sameRows(t, rows, c.rows, c.ordered) {
		t.Errorf("%s%s\ngave\n%swant\n%s", c.setup, c.query, strings.Join(rows, ""), strings.Join(c.rows, ""))
	}
	if heading := typesHeading(t, session, c.query); heading != c.heading {
		t.Errorf("%s%s\nhas  %s\nwant %s", c.setup, c.query, heading, c.heading)
	}
}

func typesHeading(t *testing.T, session *arrowstream.Session, query string) string {
	described, err := jsonOf(t, session.SQL("DESCRIBE QUERY "+query))
	must(t, err)
	for i, line := range described {
		var fields map[string]string
		must(t, json.Unmarshal([]byte(line), &fields))
		described[i] = fields["data_type"]
	}
	return "types " + strings.Join(described, "; ")
}

// jsonOf runs a batch query, and returns a line for each row.
func jsonOf(t *testing.T, df arrowstream.DataFrame) ([]string, error) {
	var printed bytes.Buffer
	err := df.Write(t.Context(), console.Sink{Output: &printed, Format: console.JSONL})
	return slices.Collect(strings.Lines(printed.String())), err
}
