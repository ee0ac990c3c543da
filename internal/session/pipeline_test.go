package session

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/arrowstream/arrowstream/internal/stream"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/noop"
)

// medallion defines each dataset before the ones that it reads.
const medallion = `
	CREATE TABLE ticks USING rate;
	CREATE MATERIALIZED VIEW gold AS SELECT count(*) AS n FROM silver;
	CREATE STREAMING TABLE silver AS SELECT value FROM STREAM(bronze);
	CREATE STREAMING TABLE bronze AS SELECT * FROM STREAM(ticks);`

func pipeline(t *testing.T, s *Session, text string) Pipeline {
	t.Helper()
	p, err := s.Pipeline("test.sql", text, noop.Sink{})
	check.OK(t, err)
	return p
}

func graphOf(t *testing.T, p Pipeline) *graph {
	t.Helper()
	g, err := p.buildGraph(t.Context())
	check.OK(t, err)
	return g
}

func namesOf(nodes []*node) string {
	var names []string
	for _, n := range nodes {
		names = append(names, n.name())
	}
	return strings.Join(names, " ")
}

func runToEnd(t *testing.T, p Pipeline) error {
	t.Helper()
	run, err := p.WithTrigger(stream.Trigger{Bounded: true}).Start(t.Context(), stream.Start)
	check.OK(t, err)
	return run.Await(t.Context())
}

func TestDatasetsAreOrderedAndWaitForWhatTheyRead(t *testing.T) {
	s, _ := newSession(t)
	g := graphOf(t, pipeline(t, s, medallion))
	if got := namesOf(g.nodes); got != "bronze silver gold" {
		t.Fatalf("the order is %s", got)
	}
	// Silver reads bronze only as a stream, but must wait for it because gold waits for silver.
	prerequisites := g.prerequisites(nil)
	for i, want := range []string{"", "bronze", "silver"} {
		if got := namesOf(prerequisites[g.nodes[i]]); got != want {
			t.Errorf("%s waits for %q, want %q", g.nodes[i].name(), got, want)
		}
	}
	if entries, err := os.ReadDir(s.warehouse); err != nil || len(entries) > 0 {
		t.Errorf("analysis wrote %v: %v", entries, err)
	}
}

func TestAFullRefreshSpreadsAlongStreams(t *testing.T) {
	s, _ := newSession(t)
	p := pipeline(t, s, medallion)
	p.Refresh = []string{"Bronze"}
	refreshed := slices.DeleteFunc(graphOf(t, p).nodes, func(n *node) bool { return !n.fullRefresh })
	if got := namesOf(refreshed); got != "bronze silver" {
		t.Errorf("the full refresh is of %q, want bronze and silver", got)
	}
}

func TestACycleIsRefused(t *testing.T) {
	s, _ := newSession(t)
	p := pipeline(t, s, "CREATE MATERIALIZED VIEW a AS SELECT * FROM b; CREATE MATERIALIZED VIEW b AS SELECT * FROM a")
	_, err := p.buildGraph(t.Context())
	check.Error(t, err, `"a" depends on itself: a reads b reads a`)
}

func TestAFailedDefinitionLeavesTheCatalogAsItWas(t *testing.T) {
	s, _ := newSession(t)
	_, err := s.Pipeline("", medallion+"CREATE STREAMING TABLE unfilled", nil)
	check.Error(t, err, `no query fills the streaming table "unfilled"`)
	if names := s.catalog.Names(); len(names) != 0 {
		t.Errorf("the catalog has %v", names)
	}
}

func TestStatementsAreSplitAtTheLastDefinition(t *testing.T) {
	s, _ := newSession(t)
	p := pipeline(t, s, `
		SELECT 1; CREATE MATERIALIZED VIEW a AS SELECT 1 AS n;
		SELECT * FROM a; CREATE MATERIALIZED VIEW b AS SELECT 1 AS n;
		SELECT * FROM b`)
	if len(p.before) != 2 || len(p.after) != 1 {
		t.Errorf("%d statements come before the datasets and %d after, want 2 and 1", len(p.before), len(p.after))
	}
	check.Error(t, runToEnd(t, p), `"a" is not yet up to date`)
}

func TestATableThatLostItsCheckpointsNeedsAFullRefresh(t *testing.T) {
	s, warnings := newSession(t)
	input := "delta.`" + filepath.ToSlash(t.TempDir()) + "`"
	countRows(t, script(t, s, "INSERT INTO "+input+" SELECT id FROM range(5)")[0])
	p := pipeline(t, s, `
		CREATE STREAMING TABLE small (CONSTRAINT low EXPECT (id < 3) ON VIOLATION DROP ROW)
		AS SELECT * FROM STREAM(`+input+`)`)
	check.OK(t, runToEnd(t, p))
	if !strings.Contains(warnings.String(), "2 dropped") {
		t.Errorf("no count of the violations in %q", warnings)
	}

	check.OK(t, os.RemoveAll(filepath.Join(s.warehouse, "small", "_checkpoint")))
	check.Error(t, runToEnd(t, p), "has rows and there is no checkpoint", "--full-refresh small")

	p.RefreshAll = true
	check.OK(t, runToEnd(t, p))
	if rows := countRows(t, script(t, s, "SELECT * FROM small")[0]); rows != 3 {
		t.Errorf("the table has %d rows after the full refresh, want 3", rows)
	}
}

func TestADatasetsTableGetsItsValidProperties(t *testing.T) {
	s, _ := newSession(t)
	check.OK(t, runToEnd(t, pipeline(t, s, `
		CREATE MATERIALIZED VIEW v TBLPROPERTIES (delta.enableChangeDataFeed = true, delta.enableRowTracking = true, other = 1)
		AS SELECT 1 AS n`)))
	detail, err := s.catalog.find("v").dataset.table.sink.(sinks.Versioned).Detail(t.Context())
	check.OK(t, err)
	if !maps.Equal(detail.Properties, map[string]string{"delta.enableChangeDataFeed": "true"}) {
		t.Errorf("the properties are %v", detail.Properties)
	}
}
