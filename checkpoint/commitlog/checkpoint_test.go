package commitlog

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/testing/check"
)

func open(t *testing.T, store objstore.Store) *Log {
	t.Helper()
	l, err := Open(t.Context(), store, Options{QueryID: fmt.Sprintf("query %p", t), Retain: 3})
	check.OK(t, err)
	return l
}

// commit runs a batch whose state is one block, which starts with text. Every third is too large to be inline.
func commit(t *testing.T, l *Log, batch, base int64, text string) error {
	offsets := Offsets{Batch: batch, Clock: l.Epoch}
	check.OK(t, l.Begin(t.Context(), offsets))
	w := l.NewState(t.Context(), batch)
	check.OK(t, w.Write("table", append([]byte(text+" "), make([]byte, inlineBytes*(batch%3/2))...)))
	return l.Commit(t.Context(), Commit{Offsets: offsets, Base: Snapshot{Batch: base}}, w)
}

func stateOf(t *testing.T, l *Log) (texts []string, err error) {
	err = l.ReadState(t.Context(), l.Last, func(_ string, block []byte) error {
		text, _, _ := bytes.Cut(block, []byte(" "))
		texts = append(texts, string(text))
		return nil
	})
	return texts, err
}

func wantState(t *testing.T, l *Log, want ...string) {
	t.Helper()
	if got, err := stateOf(t, l); err != nil || !slices.Equal(got, want) {
		t.Errorf("the state is %q, %v; want %q", got, err, want)
	}
}

func TestABatchThatBeganStaysPendingUntilItCommits(t *testing.T) {
	store := objstore.Local(t.TempDir())
	first := open(t, store)
	check.OK(t, commit(t, first, 0, 0, "a"))
	check.OK(t, first.Begin(t.Context(), Offsets{Batch: 1, Clock: 42}))
	for range 3 {
		if l := open(t, store); l.QueryID != first.QueryID || l.Last.Batch != 0 || l.Pending == nil || l.Pending.Clock != 42 {
			t.Fatalf("found %+v and then %+v", l.Last, l.Pending)
		}
	}
	check.OK(t, commit(t, open(t, store), 1, 0, "b"))
	check.OK(t, commit(t, open(t, store), 2, 0, "c"))
	l := open(t, store)
	wantState(t, l, "a", "b", "c")
	if l.Pending != nil {
		t.Errorf("%+v is still pending", l.Pending)
	}
}

func TestWhatASupersededRunWritesNeverCounts(t *testing.T) {
	store := &objstore.Memory{}
	oldest := open(t, store)
	check.OK(t, commit(t, oldest, 0, 0, "a"))
	older, newest := open(t, store), open(t, store)
	for _, stale := range []*Log{oldest, older} {
		if err := commit(t, stale, 1, 0, "stale"); !errors.Is(err, ErrFenced) {
			t.Fatalf("a superseded run's commit gave %v", err)
		}
	}
	check.OK(t, commit(t, newest, 1, 0, "b"))
	if err := commit(t, older, 2, 0, "stale"); !errors.Is(err, ErrFenced) {
		t.Fatalf("a superseded run's commit gave %v", err)
	}
	wantState(t, open(t, store), "a", "b")
}

func TestTrimKeepsTheRetainedBatchesRestorable(t *testing.T) {
	store := &objstore.Memory{}
	l := open(t, store)
	for batch := range int64(199) {
		if batch%7 == 0 {
			l = open(t, store)
		}
		check.OK(t, commit(t, l, batch, batch/5*5, fmt.Sprint(batch)))
		check.OK(t, l.Trim(t.Context()))
	}
	l = open(t, store)
	wantState(t, l, "195", "196", "197", "198")
	files, err := store.List(t.Context(), logFolder)
	check.OK(t, err)
	if len(files) > 3*(trimEvery+5+3) || len(l.lineage) > 6 {
		t.Errorf("%d files and %d runs are kept", len(files), len(l.lineage))
	}
}

func TestDamageIsNamedAndNeverTakenForAnEmptyState(t *testing.T) {
	for _, name := range []string{
		"metadata", "epochs/000001.start", "log/000000000000.000001.commit", "log/000000000002.000001.state", "log/000000000003.000001.commit",
	} {
		for damage, change := range map[string]func([]byte) []byte{
			"a flipped bit": func(data []byte) []byte {
				data[len(data)-3] ^= 1
				return data
			},
			"cut short": func(data []byte) []byte { return data[:len(data)/2] },
			"emptied":   func([]byte) []byte { return []byte{} },
			"removed":   func([]byte) []byte { return nil },
		} {
			store := &objstore.Memory{}
			l := open(t, store)
			for batch := range int64(4) {
				check.OK(t, commit(t, l, batch, 0, "x"))
			}
			check.OK(t, l.Begin(t.Context(), Offsets{Batch: 4}))
			data, err := objstore.Get(t.Context(), store, name)
			check.OK(t, err)
			check.OK(t, store.Delete(t.Context(), name))
			if change(slices.Clone(data)) != nil {
				check.OK(t, objstore.Put(t.Context(), store, name, change(data)))
			}
			if l, err = Open(t.Context(), store, Options{}); err == nil {
				_, err = stateOf(t, l)
			}
			if folder, _, _ := strings.Cut(name, "/"); err == nil || !strings.HasPrefix(err.Error(), folder) {
				t.Errorf("%s, %s: got %v", name, damage, err)
			}
		}
	}
}

func TestANewerFormatIsRefused(t *testing.T) {
	store := &objstore.Memory{}
	check.OK(t, objstore.Put(t.Context(), store, metadataName, []byte("arrowstream 3 anything")))
	if _, err := Open(t.Context(), store, Options{}); err == nil || !strings.Contains(err.Error(), "has format 3") {
		t.Errorf("got %v", err)
	}
}

func TestARestartDoesNotTakeTheCheckpointBack(t *testing.T) {
	store := &objstore.Memory{}
	reopen := func(runID string, again bool) error {
		_, err := Open(t.Context(), store, Options{RunID: runID, Reopen: again})
		return err
	}
	check.OK(t, errors.Join(reopen("first", false), reopen("first", true), reopen("second", false)))
	if err := reopen("first", true); !errors.Is(err, ErrFenced) {
		t.Errorf("got %v", err)
	}
	check.OK(t, reopen("second", true))
}
