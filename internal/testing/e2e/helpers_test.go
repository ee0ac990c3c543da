package e2e

import (
	"bytes"
	"context"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/internal/base/column/columntest"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/sinks/console"
	"github.com/arrowstream/arrowstream/sources/memory"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// ended returns a context with which Stop asks a query to stop and does not wait.
func ended() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

// newSession returns a session that splits even a few rows among workers and batches, and checks its memory.
func newSession(t *testing.T) *arrowstream.Session {
	return arrowstream.NewSession(arrowstream.Options{Workers: 3, BatchRows: 2, Allocator: columntest.Allocator(t)})
}

// A feed is a memory source that takes rows as JSON.
type feed struct {
	*memory.Source
	schema *arrow.Schema
}

func newFeed(t testing.TB, columns string) feed {
	row, err := types.ParseSchema(columns)
	must(t, err)
	return feed{memory.New(row.Schema()), row.Schema()}
}

func (f feed) add(t testing.TB, objects ...string) feed {
	t.Helper()
	rows, _, err := array.RecordFromJSON(arrowmemory.DefaultAllocator, f.schema, strings.NewReader("["+strings.Join(objects, ",")+"]"))
	must(t, err)
	must(t, f.Add(rows))
	return f
}

// csvOf runs a batch query, and returns its header and rows.
func csvOf(t *testing.T, df arrowstream.DataFrame) []string {
	t.Helper()
	var printed bytes.Buffer
	must(t, df.Write(t.Context(), console.Sink{Output: &printed, Format: console.CSV}))
	return strings.Split(strings.TrimSuffix(printed.String(), "\n"), "\n")
}

func wantLines(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got\n\t%s\nwant\n\t%s", strings.Join(got, "\n\t"), strings.Join(want, "\n\t"))
	}
}

func wantMatch(t *testing.T, got, pattern string) {
	t.Helper()
	if !regexp.MustCompile("(?s)" + pattern).MatchString(got) {
		t.Errorf("got\n\t%s\nwant a match of\n\t%s", got, pattern)
	}
}
