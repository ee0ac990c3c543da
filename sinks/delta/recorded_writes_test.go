package delta_test

import (
	"errors"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/internal/testing/check"
)

// The answers in testdata/writes.txt are those of Delta Lake on Spark, as testdata/record_writes.py has recorded them.
func TestWritesGiveSparksAnswers(t *testing.T) {
	file, err := os.ReadFile("testdata/writes.txt")
	check.OK(t, err)
	comments := regexp.MustCompile(`(?m)^#.*\n`)
	for c := range strings.SplitSeq(strings.TrimSpace(string(file)), "\n\n") {
		script, want, _ := strings.Cut(comments.ReplaceAllString(c, ""), "\n----\n")
		if got := answerOf(t, script); got != want {
			t.Errorf("%s\ngave\n%s\nwant\n%s", script, got, want)
		}
	}
}

// answerOf returns the sorted rows of a script's last statement if that is a query, or else its error's condition.
func answerOf(t *testing.T, script string) string {
	l := newLake(t)
	session := l.session()
	check.OK(t, session.Set("spark.sql.warehouse.dir", l.dir))
	statements, query, isQuery := strings.Cut(script, ";\nSELECT ")
	err := session.Exec(t.Context(), statements)
	var rows []string
	if err == nil && isQuery {
		rows, err = arrowstream.Collect[string](t.Context(), session.SQL("SELECT "+query).SelectExpr("to_json(struct(*))"))
	}
	if failure, ok := errors.AsType[*arrowstream.Error](err); ok && failure.Condition != "" {
		return "error " + failure.Condition
	}
	check.OK(t, err)
	slices.Sort(rows)
	return strings.Join(rows, "\n")
}
