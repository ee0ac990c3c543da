package delta

import (
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/column/columntest"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/deltalog"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/sinks"
	deltasink "github.com/arrowstream/arrowstream/sinks/delta"
	"github.com/arrowstream/arrowstream/sources"
	"github.com/arrowstream/arrowstream/sources/internal/sourcetest"
)

// These tests call the reader directly. Those that run whole queries are in sinks/delta.

var ids = types.Struct(types.Field{Name: "id", Type: types.Int})

// insert commits a version of one file for each JSON list.
func insert(t *testing.T, dir string, lists ...string) {
	for _, list := range lists {
		request := sinks.Request{Schema: ids.Schema(), Lanes: 1, Logger: slog.New(slog.DiscardHandler)}
		w, err := deltasink.Sink{Path: dir}.Open(t.Context(), request)
		check.OK(t, err)
		batch, err := w.Begin(t.Context(), 0)
		check.OK(t, err)
		check.OK(t, batch.Write(t.Context(), 0, sourcetest.Column(t, ids, list)))
		receipt, err := batch.Stage(t.Context())
		check.OK(t, errors.Join(err, w.Publish(t.Context(), 0, receipt), w.Close()))
	}
}

func open(t *testing.T, source Source, request sources.Request) sources.Reader {
	request.Schema, request.Columns = ids.Schema(), []int{0}
	request.BatchRows, request.Allocator = 2, columntest.Allocator(t)
	r, err := source.Open(t.Context(), request)
	check.OK(t, err)
	t.Cleanup(func() { check.OK(t, r.Close()) })
	return r
}

var streaming = sources.Request{Streaming: true}

func TestAFirstBatchIsReplayedFromItsOwnStart(t *testing.T) {
	dir := t.TempDir()
	insert(t, dir, "[1]", "[2]")
	source := Source{Path: dir, StartingVersion: "latest"}
	r := open(t, source, streaming)
	insert(t, dir, "[3]")
	first := sourcetest.WantNext(t, r, sources.Offset{}, "[3]")
	insert(t, dir, "[4]")

	restarted := open(t, source, streaming)
	if got := sourcetest.Read(t, restarted, sources.Offset{}, first); got != "[3]" {
		t.Errorf("the replay gave %s", got)
	}
	sourcetest.WantNext(t, restarted, first, "[4]")
}

func TestLimitsOnAMicroBatch(t *testing.T) {
	dir := t.TempDir()
	insert(t, dir, "[1]", "[2]", "[3]")
	source := Source{Path: dir, StartingVersion: "0", MaxFilesPerTrigger: 2}
	limited := open(t, source, streaming)
	bounded := open(t, source, sources.Request{Streaming: true, Bounded: true, Unlimited: true})
	insert(t, dir, "[4]")

	first := sourcetest.WantNext(t, limited, sources.Offset{}, "[1][2]")
	if waiting := limited.(sources.Reporter).Report(first).Metrics["numFilesOutstanding"]; waiting != "2" {
		t.Errorf("%s files are outstanding", waiting)
	}
	sourcetest.WantNext(t, limited, first, "[3][4]")
	sourcetest.WantNext(t, bounded, sources.Offset{}, "[1][2][3]")
}

func TestRowsBeforeADeletionAreDeliveredFirst(t *testing.T) {
	dir := t.TempDir()
	insert(t, dir, "[1]")
	log := deltalog.Log{Store: objstore.Local(dir)}
	snapshot, err := log.Latest(t.Context(), deltalog.WithFiles)
	check.OK(t, err)
	_, err = log.Write(t.Context(), 1, []deltalog.Action{snapshot.Ordered()[0].Removal(true)})
	check.OK(t, err)
	insert(t, dir, "[2]")

	r := open(t, Source{Path: dir, StartingVersion: "0"}, streaming)
	first := sourcetest.WantNext(t, r, sources.Offset{}, "[1]")
	_, err = r.Next(t.Context(), first)
	check.Error(t, err, "version 1 deletes rows")
	sourcetest.WantNext(t, open(t, Source{Path: dir, IgnoreDeletes: true}, streaming), first, "[2]")
	sourcetest.WantNext(t, open(t, Source{Path: dir}, sources.Request{}), sources.Offset{}, "[2]")
	sourcetest.WantNext(t, open(t, Source{Path: dir, VersionAsOf: new(int64(0))}, sources.Request{}), sources.Offset{}, "[1]")
}

func TestTheOffsetOfAnotherTableOrSourceIsRefused(t *testing.T) {
	dir := t.TempDir()
	insert(t, dir, "[1]")
	r := open(t, Source{Path: dir}, streaming)
	_, err := r.Next(t.Context(), sources.Offset{Position: position{Table: "another"}.encode()})
	check.Error(t, err, "deleted or replaced")
	_, err = r.Next(t.Context(), sources.Offset{Position: []byte(`{"logOffset":3}`)})
	check.Error(t, err, "is not a Delta source's")
}

func TestDescribeRefuses(t *testing.T) {
	dir := t.TempDir()
	insert(t, dir, "[1]")
	for want, source := range map[string]Source{
		"needs a path":           {},
		"no Delta table":         {Path: t.TempDir()},
		`cannot be "first"`:      {Path: dir, StartingVersion: "first"},
		"and not both":           {Path: dir, VersionAsOf: new(int64(0)), TimestampAsOf: time.Unix(1, 0)},
		`has no column "di"`:     {Path: dir, Schema: "di INT"},
		"at version 0, and not ": {Path: dir, Schema: "id STRING"},
	} {
		_, err := source.Describe(t.Context())
		check.Error(t, err, want)
	}
}
