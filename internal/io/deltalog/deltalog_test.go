package deltalog

import (
	"errors"
	"io/fs"
	"maps"
	"slices"
	"testing"

	"github.com/arrowstream/arrowstream/internal/base/column/columntest"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/testing/check"
)

func fieldOf(t *testing.T, columns string) *Field {
	table, err := types.ParseSchema(columns)
	check.OK(t, err)
	schema, err := NewField("", table)
	check.OK(t, err)
	return schema
}

// newLog returns a table whose version 0 has no files, and whose later versions are the given commits.
func newLog(t *testing.T, id string, commits ...[]Action) Log {
	log := Log{new(objstore.Memory)}
	metadata := &Metadata{ID: id, Format: Format{Provider: "parquet"}, SchemaString: fieldOf(t, "id BIGINT").String()}
	create := []Action{{Protocol: &Protocol{MinReaderVersion: 1, MinWriterVersion: 2}}, {Metadata: metadata}}
	for version, actions := range append([][]Action{create}, commits...) {
		_, err := log.Write(t.Context(), int64(version), actions)
		check.OK(t, err)
	}
	return log
}

func add(path string) Action { return Action{Add: &Add{Path: path, Size: 1}} }

func wantFiles(t *testing.T, s *Snapshot, want ...string) {
	t.Helper()
	if got := slices.Sorted(maps.Keys(s.Files)); !slices.Equal(got, want) {
		t.Errorf("version %d has the files %q, want %q", s.Version, got, want)
	}
}

func TestEachVersionHasItsOwnFiles(t *testing.T) {
	log := newLog(t, "t", []Action{add("a%20b"), add("c")}, []Action{add("c").Add.Removal(true), add("d")})
	listing, err := log.List(t.Context())
	check.OK(t, err)
	for version, want := range [][]string{nil, {"a b", "c"}, {"a b", "d"}} {
		s, err := listing.Load(t.Context(), int64(version), WithFiles)
		check.OK(t, err)
		wantFiles(t, s, want...)
	}
	_, err = listing.Load(t.Context(), 3, WithFiles)
	check.Error(t, err, "it has no version 3", "0 to 2")
}

func TestAVersionIsCommittedOnlyOnce(t *testing.T) {
	log := newLog(t, "t", []Action{add("first")})
	if _, err := log.Write(t.Context(), 1, []Action{add("second")}); !errors.Is(err, fs.ErrExist) {
		t.Errorf("got %v", err)
	}
	s, err := log.Latest(t.Context(), WithFiles)
	check.OK(t, err)
	wantFiles(t, s, "first")
}

func TestACheckpointReplacesTheCommitsBeforeIt(t *testing.T) {
	ctx, txn := t.Context(), Action{Txn: &Txn{AppID: "query", Version: 9}}
	log := newLog(t, "t", []Action{add("a"), add("b"), txn}, []Action{add("a").Add.Removal(true)})
	s, err := log.Latest(ctx, WithTombstones)
	check.OK(t, err)
	check.OK(t, log.WriteCheckpoint(ctx, s))
	check.OK(t, errors.Join(log.Store.Delete(ctx, commitName(0)), log.Store.Delete(ctx, commitName(1))))
	_, err = log.Write(ctx, 3, []Action{add("c")})
	check.OK(t, err)

	s, err = log.Latest(ctx, WithTombstones)
	check.OK(t, err)
	wantFiles(t, s, "b", "c")
	if s.Checkpointed != 2 || s.Tombstones["a"] == nil || s.Txns["query"].Version != 9 {
		t.Errorf("got %+v", s)
	}
}

func TestABrokenLogIsRefused(t *testing.T) {
	for want, commit := range map[string]string{
		"version 1 is missing":       "",
		"the Delta log is damaged":   `{"add": {"path": "a", "si`,
		"lacks its path or size":     `{"add": {"path": "a"}}`,
		"reader feature rowTeleport": `{"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, "readerFeatures": ["rowTeleport"]}}`,
	} {
		log := newLog(t, "t", []Action{add("a")}, []Action{add("b")})
		check.OK(t, log.Store.Delete(t.Context(), commitName(1)))
		if commit != "" {
			check.OK(t, objstore.Put(t.Context(), log.Store, commitName(1), []byte(commit)))
		}
		_, err := log.Latest(t.Context(), WithFiles)
		check.Error(t, err, want)
	}
}

func TestUpdateNoticesThatTheTableWasReplaced(t *testing.T) {
	s, err := newLog(t, "old", []Action{add("old")}).Latest(t.Context(), WithFiles)
	check.OK(t, err)
	s, err = newLog(t, "new", []Action{add("a")}, []Action{add("b")}).Update(t.Context(), s)
	check.OK(t, err)
	wantFiles(t, s, "a", "b")
}

func TestBoundsAllowForInexactWriters(t *testing.T) {
	schema := fieldOf(t, "n INT, x DOUBLE, at TIMESTAMP, big DECIMAL(20,0)")
	stats := (&Add{Stats: new(`{"minValues": {"n": 1, "x": 0.5, "big": 1},
		"maxValues": {"n": 9, "x": 2.5, "at": "2024-01-02T03:04:05.006Z", "big": 2}}`)}).Statistics()
	for name, want := range map[string]string{"n": "[1][9]", "x": "[0.5]", "at": `["2024-01-02T03:04:05.006999Z"]`, "big": ""} {
		got := ""
		lower, upper := stats.Bounds(schema.Part(name))
		if lower != nil {
			got += columntest.JSON(t, lower)
		}
		if upper != nil {
			got += columntest.JSON(t, upper)
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

func TestAProtocolUpgradeKeepsTheImpliedFeatures(t *testing.T) {
	old := &Protocol{MinReaderVersion: 1, MinWriterVersion: 3}
	if old.supporting(featuresUsed(&Metadata{}, fieldOf(t, "at TIMESTAMP"))) != old {
		t.Error("the protocol was upgraded needlessly")
	}
	got := old.supporting(featuresUsed(&Metadata{}, fieldOf(t, "at ARRAY<TIMESTAMP_NTZ>")))
	if want := []string{"appendOnly", "invariants", "checkConstraints", "timestampNtz"}; !slices.Equal(got.WriterFeatures, want) {
		t.Errorf("got %+v", got)
	}
}
