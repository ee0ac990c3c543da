package delta_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/arrowstream/arrowstream/internal/testing/check"
)

var changeSteps = flag.Int("change-steps", 12, "how many random changes are made to each kind of table")

// A modelRow is a row of the table. Its id need not be unique, and p may partition it.
type modelRow struct{ id, n, p int }

func (r modelRow) String() string { return fmt.Sprintf("(%d, %d, %d)", r.id, r.n, r.p) }

const modelRowSQL = "format_string('(%d, %d, %d)', id, n, p)"

// A model is a table as a plain slice, with the change feed of its last statement.
type model struct {
	random *rand.Rand
	rows   []modelRow
	feed   []string
}

const modelIDs = 40

// edit applies a function to each row. That returns the new row, or nil to delete it, and whether a statement has touched it.
func (m *model) edit(change func(modelRow) (*modelRow, bool)) {
	var rows []modelRow
	for _, old := range m.rows {
		switch changed, touched := change(old); {
		case !touched:
			rows = append(rows, old)
		case changed == nil:
			m.feed = append(m.feed, "delete"+old.String())
		default:
			m.feed = append(m.feed, "update_preimage"+old.String(), "update_postimage"+changed.String())
			rows = append(rows, *changed)
		}
	}
	m.rows = rows
}

func (m *model) insert(row modelRow) {
	m.rows = append(m.rows, row)
	m.feed = append(m.feed, "insert"+row.String())
}

func (m *model) has(id int) bool {
	return slices.ContainsFunc(m.rows, func(r modelRow) bool { return r.id == id })
}

// source returns random rows with different ids, and the query for them.
func (m *model) source() (rows []modelRow, query string) {
	var values []string
	for _, id := range m.random.Perm(modelIDs)[:1+m.random.IntN(15)] {
		rows = append(rows, modelRow{id, m.random.IntN(100), m.random.IntN(3)})
		values = append(values, rows[len(rows)-1].String())
	}
	return rows, "SELECT * FROM VALUES " + strings.Join(values, ", ") + " AS v(id, n, p)"
}

// step makes a random change, and returns its SQL.
func (m *model) step() string {
	m.feed = nil
	k, p := m.random.IntN(modelIDs), m.random.IntN(3)
	switch m.random.IntN(8) {
	case 0:
		m.edit(func(r modelRow) (*modelRow, bool) { return nil, r.id >= k && r.id < k+6 })
		return fmt.Sprintf("DELETE FROM t WHERE id >= %d AND id < %d", k, k+6)
	case 1:
		m.edit(func(r modelRow) (*modelRow, bool) { return nil, r.p == p })
		return fmt.Sprintf("DELETE FROM t WHERE p = %d", p)
	case 2:
		m.edit(func(r modelRow) (*modelRow, bool) { return &modelRow{r.id, r.n + r.p, p}, r.id < k })
		return fmt.Sprintf("UPDATE t SET p = %d, n = n + p WHERE id < %d", p, k)
	case 3:
		return m.upsert()
	case 4:
		m.edit(func(r modelRow) (*modelRow, bool) { return nil, r.id < k/2+1 })
		m.insert(modelRow{0, k, p})
		return fmt.Sprintf("INSERT INTO t REPLACE WHERE id <= %d VALUES (0, %d, %d)", k/2, k, p)
	case 5:
		rows, query := m.source()
		for _, row := range rows {
			m.insert(row)
		}
		return "INSERT INTO t " + query
	}
	return m.merge(p)
}

func (m *model) merge(p int) string {
	rows, query := m.source()
	inserted := slices.DeleteFunc(slices.Clone(rows), func(s modelRow) bool { return m.has(s.id) || s.n < 10 })
	m.edit(func(r modelRow) (*modelRow, bool) {
		at := slices.IndexFunc(rows, func(s modelRow) bool { return s.id == r.id })
		switch {
		case at < 0 && r.n%5 == 0:
			return nil, true
		case at < 0:
			return &modelRow{r.id, r.n + 1, r.p}, r.p == p
		case rows[at].n < 20:
			return nil, true
		}
		return &modelRow{r.id, r.n + rows[at].n, rows[at].p}, rows[at].n < 90
	})
	for _, row := range inserted {
		m.insert(row)
	}
	return fmt.Sprintf(`MERGE INTO t USING (%s) s ON t.id = s.id
		WHEN MATCHED AND s.n < 20 THEN DELETE WHEN MATCHED AND s.n < 90 THEN UPDATE SET n = t.n + s.n, p = s.p
		WHEN NOT MATCHED AND n >= 10 THEN INSERT *
		WHEN NOT MATCHED BY SOURCE AND n %% 5 = 0 THEN DELETE WHEN NOT MATCHED BY SOURCE AND p = %d THEN UPDATE SET n = n + 1`, query, p)
}

// upsert gives some keys twice. The later row wins.
func (m *model) upsert() string {
	earlier, first := m.source()
	rows, second := m.source()
	for _, row := range earlier {
		if !slices.ContainsFunc(rows, func(later modelRow) bool { return later.id == row.id }) {
			rows = append(rows, row)
		}
	}
	for _, row := range rows {
		replaced := false
		m.edit(func(r modelRow) (*modelRow, bool) {
			if r.id != row.id || replaced {
				return nil, r.id == row.id
			}
			replaced = true
			return &row, true
		})
		if !replaced {
			m.insert(row)
		}
	}
	return "CREATE TABLE keyed USING delta OPTIONS (path '${t}', primaryKey 'id', autoCompact false);" +
		"INSERT INTO keyed " + first + " UNION ALL " + second
}

// withoutWhichRowIsUpdated hides which of the rows with one key an upsert counts as updated, since that is arbitrary.
func withoutWhichRowIsUpdated(feed []string) (lines []string) {
	for _, line := range feed {
		if row, ok := strings.CutPrefix(line, "update_preimage"); ok {
			lines = append(lines, "update_preimage", "delete"+row)
		} else {
			lines = append(lines, line)
		}
	}
	slices.Sort(lines)
	return lines
}

func TestRandomChangesEqualAModel(t *testing.T) {
	const feed = "'delta.enableChangeDataFeed' 'true'"
	for seed, options := range []string{
		"OPTIONS (maxRecordsPerFile 5)",
		"OPTIONS (" + feed + ") PARTITIONED BY (p)",
		"OPTIONS (" + feed + ", 'delta.enableDeletionVectors' 'true')",
		"OPTIONS (" + feed + ", 'delta.enableDeletionVectors' 'true', 'delta.columnMapping.mode' 'id') PARTITIONED BY (p)",
	} {
		l, m := newLake(t), &model{random: rand.New(rand.NewPCG(19, uint64(seed))), rows: []modelRow{{}}}
		l.want(options, "INSERT INTO t SELECT 0 AS id, 0 AS n, 0 AS p", "")
		for step := range *changeSteps {
			version, statement := l.snapshot().Version+1, m.step()
			_, err := l.try(options, statement)
			check.OK(t, err)
			var want []string
			for _, row := range m.rows {
				want = append(want, row.String())
			}
			slices.Sort(want)
			if got := l.lines("SELECT " + modelRowSQL + " FROM t"); !slices.Equal(got, want) {
				t.Fatalf("%s, step %d: %s\ngave %v\nwant %v", options, step, statement, got, want)
			}
			if strings.Contains(options, feed) && m.feed != nil {
				got := l.lines(feedFrom(version) + "SELECT _change_type || " + modelRowSQL + " FROM feed")
				want = slices.Sorted(slices.Values(m.feed))
				if strings.Contains(statement, "keyed") {
					got, want = withoutWhichRowIsUpdated(got), withoutWhichRowIsUpdated(want)
				}
				if !slices.Equal(got, want) {
					t.Fatalf("%s, step %d: %s\nhas the feed %v\nwant %v", options, step, statement, got, want)
				}
			}
			if step%8 == 7 {
				_, err := l.try("", "OPTIMIZE t")
				check.OK(t, err)
			}
		}
	}
}
