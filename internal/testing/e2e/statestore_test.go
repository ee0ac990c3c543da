package e2e

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"testing"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/sinks/noop"
)

// withState returns a session with the pipeline's state as the table state, and its input as a and b.
func (p *pipeline) withState(options string) (*arrowstream.Session, error) {
	session := p.session()
	_, err := session.Script("", fmt.Sprintf(`
		CREATE TABLE a (%[1]s) USING json OPTIONS (path '%[2]s/a');
		CREATE TABLE b (%[1]s) USING json OPTIONS (path '%[2]s/b');
		CREATE TABLE state USING statestore OPTIONS (path '%[2]s/checkpoint' %[3]s)`, plainColumns, filepath.ToSlash(p.dir), options), nil)
	return session, err
}

func TestStateIsReadAsATable(t *testing.T) {
	unwatermarked := func(v version) version { return completing(v.with("FROM a", "FROM rawA").query) }
	for name, c := range map[string]struct {
		query         version
		options       string
		state, answer string
	}{
		"groups": {totals.with("min(v)", "avg(v)"), "", "key.k, key.j, value.avg_v_sum, value.avg_v_count, value.max_v",
			"SELECT k, j, double(sum(v)), count(v), max(v) FROM a GROUP BY k, j"},
		"an earlier batch": {totals, ", batchId 1, operatorId 0", "key.*, value.*",
			"SELECT k, j, min(v), max(v) FROM a WHERE batch <= 1 GROUP BY k, j"},
		"no columns": {totals, "", "count(*)", "SELECT count(DISTINCT k, j) FROM a"},
		"open windows": {windowed, ", operator 'aggregate'", "key.window.end, key.k, key.j, value.*",
			"SELECT * FROM (" + windowed.query + ") WHERE unix_seconds(end) > 128"},
		"panes":    {unwatermarked(sliding), "", "key.pane.end, key.k, key.j, value.min_v, value.max_v", windowed.with("20 sec", "10 sec").query},
		"sessions": {unwatermarked(sessions), "", "value.session_window.end, key.*, value.min_v, value.max_v", sessions.query},
		"keys":     {appending("SELECT DISTINCT ON (k, s) * FROM rawA"), "", "key.*", "SELECT DISTINCT k, s FROM a"},
		"a limit":  {appending("SELECT * FROM rawA LIMIT 100"), "", "value.count", "SELECT 100"},
		"left":     {hotJoin, ", joinSide 'left'", "value.v, value.k", "SELECT v, k FROM a"},
		"right":    {hotJoin, ", joinSide 'Right'", "value.v, value.f", "SELECT v, f FROM b"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPipeline(t)
			p.run(c.query, 0, 1, 2, 3)
			before := p.files()
			session, err := p.withState(c.options)
			must(t, err)
			rows := func(query string) []string { return slices.Sorted(slices.Values(csvOf(t, session.SQL(query))[1:])) }
			want := rows(c.answer)
			wantLines(t, rows("SELECT "+c.state+" FROM state"), want...)
			if len(want) == 0 {
				t.Error("the answer has no rows")
			}
			if !maps.Equal(p.files(), before) {
				t.Error("the checkpoint has changed")
			}
		})
	}
}

func TestStateThatIsNotThereIsRefused(t *testing.T) {
	p := newPipeline(t)
	p.run(leftJoin, 0)
	for options, want := range map[string]string{
		"":                               "set joinSide",
		", joinSide 'up'":                "set joinSide",
		", operatorId 1":                 `no operator 1.*it has 0 \(join\)`,
		", operatorId '-1'":              "no operator -1",
		", operator 'limit'":             `no operator "limit"`,
		", joinSide 'left', batchId 100": "100",
	} {
		session, err := p.withState(options)
		if err == nil {
			err = session.SQL("SELECT * FROM state").Write(t.Context(), noop.Sink{})
		}
		wantMatch(t, fmt.Sprint(err), want)
	}
	session, err := p.withState(", joinSide 'left'")
	must(t, err)
	_, err = session.SQL("SELECT * FROM STREAM(state)").WriteStream(noop.Sink{}).Start(t.Context())
	wantMatch(t, fmt.Sprint(err), "cannot be read as a stream")
}
