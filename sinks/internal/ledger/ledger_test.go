package ledger

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/sinks"
)

func resuming(incarnation, next int64) sinks.Request {
	return sinks.Request{QueryID: "q", Incarnation: incarnation, NextBatch: next, Logger: slog.New(slog.DiscardHandler)}
}

var errLoss = errors.New("batches were lost")

// A guard refuses every loss, and records the queries that it is asked about.
type guard struct{ held []string }

func (*guard) AcceptLoss() error { return errLoss }

func (g *guard) Admit(_ context.Context, held map[string]json.RawMessage) (json.RawMessage, error) {
	g.held = slices.Sorted(maps.Keys(held))
	return json.RawMessage(`"ours"`), nil
}

func TestAStaleCheckpointIsRefusedUnlessItWasRolledBack(t *testing.T) {
	_, err := Open("out", Mark{Next: 5}, resuming(0, 4))
	check.Error(t, err, "older than the output in out")
	_, err = Open("out", Mark{Incarnation: 1, Next: 1}, resuming(0, 4))
	check.Error(t, err, "older than the output in out")

	var logged strings.Builder
	request := resuming(1, 3)
	request.Logger = slog.New(slog.NewTextHandler(&logged, nil))
	_, err = Open("out", Mark{Next: 5}, request)
	check.OK(t, err)
	if !strings.Contains(logged.String(), "batches 3 to 4 are written to out again") {
		t.Errorf("the log is %q", &logged)
	}
}

func TestEachBatchIsSentOnce(t *testing.T) {
	l, err := Open("out", Mark{Next: 2}, resuming(0, 2))
	check.OK(t, err)
	stamp := l.Stamp()
	check.Error(t, l.Publish(2, stamp, func(Mark) error { return errors.New("the server is down") }), "is down")
	var sent []Mark
	for _, batch := range []int64{1, 2, 2, 3} {
		check.OK(t, l.Publish(batch, stamp, func(mark Mark) error {
			sent = append(sent, mark)
			return nil
		}))
	}
	if want := []Mark{{Next: 3}, {Next: 4}}; !slices.Equal(sent, want) {
		t.Errorf("sent %v, want %v", sent, want)
	}
}

func TestAMarkFromBeforeARollbackDoesNotCoverALaterBatch(t *testing.T) {
	l, err := Open("out", Mark{Next: 5}, resuming(1, 3))
	check.OK(t, err)
	var sent Mark
	check.OK(t, l.Publish(2, Stamp{After: 2, Incarnation: 1}, func(mark Mark) error {
		sent = mark
		return nil
	}))
	if want := (Mark{Incarnation: 1, Next: 3}); sent != want {
		t.Errorf("sent %v, want %v", sent, want)
	}
}

func TestADestinationThatLostBatchesIsNoticed(t *testing.T) {
	for name, c := range map[string]struct {
		found   Mark
		staged  Stamp
		sendErr error
		want    string
	}{
		"restored from a backup":  {Mark{Next: 2}, Stamp{After: 4}, nil, "no record of the batches from 2 on"},
		"removed":                 {Mark{}, Stamp{After: 4}, nil, errLoss.Error()},
		"removed, an empty batch": {Mark{}, Stamp{After: 4, Empty: true}, nil, errLoss.Error()},
		"removed, its only batch": {Mark{}, Stamp{}, fs.ErrNotExist, errLoss.Error()},
	} {
		t.Run(name, func(t *testing.T) {
			request := resuming(0, 5)
			request.Guard = &guard{}
			l, err := Open("out", c.found, request)
			check.OK(t, err)
			check.Error(t, l.Publish(4, c.staged, func(Mark) error { return c.sendErr }), c.want)
		})
	}
}

func TestARunIsFencedWhenTheMarkMovesWithoutIt(t *testing.T) {
	l, err := Open("out", Mark{Next: 2}, resuming(0, 2))
	check.OK(t, err)
	check.OK(t, l.CheckOwnership(2, Mark{Next: 2}))
	check.Error(t, l.CheckOwnership(2, Mark{Next: 3}), "another run of this query")
	check.Error(t, l.CheckOwnership(2, Mark{Incarnation: 1}), "another run of this query")
}

func TestAdmitAsksOnlyAboutRowsThatStillExist(t *testing.T) {
	marks := map[string]Mark{"q": {Next: 1}, "old": {Next: 3}, "unused": {}}
	foundEmptyAt := func(next int64) map[string]Record {
		return map[string]Record{"third": {Gone: map[string]Mark{"old": {Next: next}}}}
	}
	for name, c := range map[string]struct {
		contents   Contents
		held, gone []string
	}{
		"both have rows":        {Contents{Marks: marks}, []string{"old", "q"}, nil},
		"shared":                {Contents{Marks: marks, Shared: true}, []string{"q"}, nil},
		"empty":                 {Contents{Marks: marks, Empty: true}, []string{"q"}, []string{"old"}},
		"once empty":            {Contents{Marks: marks, Records: foundEmptyAt(3)}, []string{"q"}, []string{"old"}},
		"written to since then": {Contents{Marks: marks, Records: foundEmptyAt(2)}, []string{"old", "q"}, nil},
	} {
		asked := &guard{}
		record, err := Admit(t.Context(), sinks.Request{QueryID: "q", Guard: asked}, c.contents)
		check.OK(t, err)
		gone := slices.Sorted(maps.Keys(record.Gone))
		if !slices.Equal(asked.held, c.held) || !slices.Equal(gone, c.gone) || string(record.Provenance) != `"ours"` {
			t.Errorf("%s: asked about %v, and returned %+v", name, asked.held, record)
		}
	}
}

func TestADamagedRecordIsMissingAndANewerOneIsRefused(t *testing.T) {
	record, err := DecodeRecord("r", Record{Version: recordVersion, Run: "a", Epoch: 7}.Encode())
	if err != nil || record.Run != "a" || record.Epoch != 7 {
		t.Errorf("a valid record gave %+v, %v", record, err)
	}
	if record, err := DecodeRecord("r", []byte(`{"version":1,"run":"a"`)); err != nil || record.Run != "" {
		t.Errorf("a truncated record gave %+v, %v", record, err)
	}
	if _, err := DecodeRecord("r", []byte(`{"version":99}`)); !fault.IsNewerFormat(err) {
		t.Errorf("a newer record gave %v", err)
	}
}
