package commitlog

import (
	"strings"
	"testing"

	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/testing/check"
)

func TestLookReadsWithoutStoppingTheQuery(t *testing.T) {
	store := &objstore.Memory{}
	if _, err := OpenReadOnly(t.Context(), store); err == nil || !strings.Contains(err.Error(), "no checkpoint here") {
		t.Errorf("an empty folder gave %v", err)
	}
	running := open(t, store)
	check.OK(t, commit(t, running, 0, 0, "a"))
	check.OK(t, commit(t, running, 1, 0, "b"))
	l, err := OpenReadOnly(t.Context(), store)
	check.OK(t, err)
	wantState(t, l, "a", "b")
	l.Last, err = l.CommitAt(t.Context(), 0)
	check.OK(t, err)
	wantState(t, l, "a")
	if _, err := l.CommitAt(t.Context(), 2); err == nil || !strings.Contains(err.Error(), "from 0 to 1") {
		t.Errorf("a batch to come gave %v", err)
	}
	check.OK(t, commit(t, running, 2, 0, "c"))
}
