package statestore

import (
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/column/columntest"
	"github.com/arrowstream/arrowstream/internal/io/format/formattest"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/sources"
	"github.com/arrowstream/arrowstream/state"
)

var counts = commitlog.Operator{Name: "counts", Kind: commitlog.KindAggregate, Tables: []commitlog.Table{{
	Name:   "groups",
	Keys:   []commitlog.Column{{Name: "word", Type: "string"}},
	Values: []commitlog.Column{{Name: "count", Type: "bigint"}},
}}}

// checkpoint returns a folder with two batches of counts. The second changes b, deletes a and adds c.
func checkpoint(t *testing.T) string {
	dir := t.TempDir()
	log, err := commitlog.Open(t.Context(), objstore.Local(dir), commitlog.Options{QueryID: "q", RunID: "run"})
	check.OK(t, err)
	layout, err := counts.Tables[0].Layout()
	check.OK(t, err)
	store := state.NewStore(state.Options{})
	defer func() { check.OK(t, store.Close()) }()
	groups := store.NewMap(state.MapOptions{Keys: layout.Keys, Values: layout.Values})
	a := columntest.Arena(t)
	words := func(list string) []arrow.Array { return []arrow.Array{columntest.Parse(t, layout.Keys[0], list)} }
	numbers := func(list string) []arrow.Array { return []arrow.Array{columntest.Parse(t, layout.Values[0], list)} }
	commit := func(batch int64) {
		written := log.NewState(t.Context(), batch)
		check.OK(t, groups.Table().Save(func(block []byte) error { return written.Write(counts.BlockName(0), block) }))
		record := commitlog.Commit{Offsets: commitlog.Offsets{Batch: batch}, Operators: []commitlog.Operator{counts}}
		check.OK(t, log.Commit(t.Context(), record, written))
	}

	check.OK(t, groups.Set(a, words(`["a","b"]`), numbers("[1,2]")))
	commit(0)
	check.OK(t, groups.Set(a, words(`["b","c"]`), numbers("[3,4]")))
	check.OK(t, groups.Delete(a, words(`["a"]`)))
	commit(1)
	return dir
}

func TestStateIsReadAsOfABatch(t *testing.T) {
	dir := checkpoint(t)
	for want, source := range map[string]Source{
		`[{"word":"b"},{"count":3}] [{"word":"c"},{"count":4}]`: {Path: dir},
		`[{"word":"a"},{"count":1}] [{"word":"b"},{"count":2}]`: {Path: dir, BatchID: new(int64(0)), Operator: "COUNTS"},
	} {
		r, err := source.Open(t.Context(), sources.Request{Columns: []int{0, 1}, BatchRows: 1, Allocator: columntest.Allocator(t)})
		check.OK(t, err)
		splits, err := r.Splits(t.Context(), sources.Offset{}, sources.Offset{})
		check.OK(t, err)
		var rows []string
		for _, split := range splits {
			check.OK(t, split(t.Context(), formattest.Collect(&rows)))
		}
		slices.Sort(rows)
		if got := strings.Join(rows, " "); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestDescribeRefuses(t *testing.T) {
	dir := checkpoint(t)
	for want, source := range map[string]Source{
		"needs a path":            {},
		"it has 0 (counts)":       {Path: dir, OperatorID: 1},
		`has no operator "sums"`:  {Path: dir, Operator: "sums"},
		"both choose an operator": {Path: dir, Operator: "counts", OperatorID: 1},
		"is not a join":           {Path: dir, JoinSide: "left"},
		`has no variable "total"`: {Path: dir, Variable: "total"},
	} {
		_, err := source.Describe(t.Context())
		check.Error(t, err, want)
	}
}

func TestViewsShowWindowsAndARowForEachSession(t *testing.T) {
	for name, c := range map[string]struct {
		operator commitlog.Operator
		table    commitlog.Table
		columns  []string
		want     string
	}{
		"tumbling windows": {
			commitlog.Operator{Kind: commitlog.KindAggregate, Window: &commitlog.Window{Size: 10, Slide: 10}},
			commitlog.Table{Keys: []commitlog.Column{{Type: "bigint", Part: commitlog.PartPane}}},
			[]string{"[20]"},
			`[{"window":{"end":30,"start":20}}]`,
		},
		"sliding windows": {
			commitlog.Operator{Kind: commitlog.KindAggregate, Window: &commitlog.Window{Size: 10, Slide: 5}},
			commitlog.Table{Keys: []commitlog.Column{{Type: "bigint", Part: commitlog.PartPane}}},
			[]string{"[20]"},
			`[{"pane":{"end":25,"start":20}}]`,
		},
		"sessions": {
			commitlog.Operator{Kind: commitlog.KindSessions},
			commitlog.Table{Keys: []commitlog.Column{{Name: "k", Type: "int"}}, Values: []commitlog.Column{
				{Type: "array<bigint>", Part: commitlog.PartStart},
				{Type: "array<bigint>", Part: commitlog.PartEnd},
			}},
			[]string{"[7,8,9]", "[[1,5],[],[2]]", "[[3,6],[],[4]]"},
			`[{"k":7},{"k":7},{"k":9}]`,
		},
	} {
		v, err := newView(c.operator, c.table)
		check.OK(t, err)
		layout, err := c.table.Layout()
		check.OK(t, err)
		var entries column.Batch
		for i, dt := range slices.Concat(layout.Keys, layout.Values) {
			entries.Columns = append(entries.Columns, columntest.Parse(t, dt, c.columns[i]))
		}
		entries.Rows = entries.Columns[0].Len()
		rows := v.rows(columntest.Arena(t), entries, len(layout.Keys))
		if keys := columntest.JSON(t, rows.Columns[0]); keys != c.want {
			t.Errorf("%s: the keys are %s, want %s", name, keys, c.want)
		}
	}
}
