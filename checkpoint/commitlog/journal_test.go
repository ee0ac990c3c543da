package commitlog

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"testing"

	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/sources"
)

var pushedFolder = folderIn(journalsFolder, "pushed")

func appendEntry(t *testing.T, l *Log, number int64) error {
	return l.Journal("pushed").Append(t.Context(), number, func(w io.Writer) error {
		_, err := fmt.Fprint(w, "entry ", number)
		return err
	})
}

// journaled has batches 0 to 16, which each read one entry though a second reading lags by one, and two entries more.
func journaled(t *testing.T) objstore.Store {
	store := &objstore.Memory{}
	l := open(t, store)
	for n := range int64(19) {
		check.OK(t, appendEntry(t, l, n))
		if n > 16 {
			continue
		}
		offsets := Offsets{Batch: n, Sources: map[string]sources.Offset{"pushed": {Entries: n + 1}, "pushed#2": {Entries: n}}}
		check.OK(t, l.Commit(t.Context(), Commit{Offsets: offsets, Readings: map[string][]string{"pushed": {"a", "b"}}}, nil))
		check.OK(t, l.Trim(t.Context()))
	}
	return store
}

func wantRecovered(t *testing.T, store objstore.Store, want ...int64) {
	t.Helper()
	j := open(t, store).Journal("pushed")
	entries, next, err := j.Recover(t.Context())
	check.OK(t, err)
	var got []int64
	for _, e := range entries {
		if data, err := j.Read(t.Context(), e.Number); err != nil || string(data) != fmt.Sprint("entry ", e.Number) {
			t.Errorf("entry %d is %q, %v", e.Number, data, err)
		}
		got = append(got, e.Number)
	}
	if !slices.Equal(got, want) || next != want[len(want)-1]+1 {
		t.Errorf("recovered %v and then %d, want %v", got, next, want)
	}
}

func TestAJournalIsTrimmedBehindTheRetainedBatches(t *testing.T) {
	store := journaled(t)
	report, err := Verify(t.Context(), store)
	check.OK(t, err)
	if len(report.Damage) > 0 || !slices.Equal(report.Restorable, []Span{{13, 16}}) {
		t.Errorf("the batches %v are whole, with the damage %v", report.Restorable, report.Damage)
	}
	wantRecovered(t, store, 15, 16, 17, 18)
	check.Error(t, second(Rollback(t.Context(), store, 12)), "batch 12 cannot be restored")
	check.OK(t, second(Rollback(t.Context(), store, 14)))
	wantRecovered(t, store, 13, 14, 15, 16, 17, 18)
}

func TestABackupHoldsTheEntriesThatAreNotYetRead(t *testing.T) {
	backup, restored := &objstore.Memory{}, &objstore.Memory{}
	check.OK(t, second(Backup(t.Context(), journaled(t), backup)))
	check.OK(t, second(Restore(t.Context(), backup, elsewhere{restored})))
	wantRecovered(t, restored, 15, 16, 17, 18)
}

func TestVerifyFindsADamagedOrLostEntry(t *testing.T) {
	for _, number := range []int64{14, 15, 17} {
		for _, lost := range []bool{false, true} {
			store, name := journaled(t), entryName(pushedFolder, number)
			check.OK(t, objstore.Put(t.Context(), store, name, []byte("other")))
			if lost {
				check.OK(t, store.Delete(t.Context(), name))
			}
			report, err := Verify(t.Context(), store)
			check.OK(t, err)
			check.Error(t, errors.Join(report.Damage...), name)
			if number >= 15 {
				check.Error(t, second(Backup(t.Context(), store, &objstore.Memory{})), name)
			}
		}
	}
}

func TestASupersededRunCannotAcknowledgeAnEntry(t *testing.T) {
	store := &objstore.Memory{}
	older := open(t, store)
	check.OK(t, appendEntry(t, older, 0))
	newer := open(t, store)
	if err := appendEntry(t, older, 1); !errors.Is(err, ErrFenced) {
		t.Errorf("the older run's append gave %v", err)
	}
	if _, _, err := older.Journal("pushed").Recover(t.Context()); !errors.Is(err, ErrFenced) {
		t.Errorf("the older run's recovery gave %v", err)
	}
	if err := appendEntry(t, newer, 1); !objstore.IsTransient(err) {
		t.Errorf("an append over the older run's entry gave %v, and not a reason to restart", err)
	}
	wantRecovered(t, store, 0, 1)
}
