package kafka

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/kafkaclient"
	"github.com/arrowstream/arrowstream/sources"
)

// A startRecord is the content of the start note.
type startRecord struct {
	sources.Offset
	Task string `json:"task,omitempty"`
}

// loadStart returns where a stream began. The first run determines that, and stores it in a note.
func (r *reader) loadStart(ctx context.Context) (place, error) {
	var noted startRecord
	data, err := r.request.Notes.Get(ctx, startNote)
	if err == nil {
		err = json.Unmarshal(data, &noted)
	}
	if err == nil && noted.Task != r.subscription.taskName() {
		return place{}, fault.Invalid(fault.Position{}, "",
			"the checkpoint is that of %s, and would go on with other partitions", cmp.Or(noted.Task, "a query that ran alone")).
			WithHint("give a group its whole checkpoint, with --group, and leave the folders in that as they are")
	} else if err == nil {
		return decodePlace(noted.Offset)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return place{}, err
	}
	start, err := r.findStart(ctx)
	if err != nil {
		return start, err
	}
	// A start that cannot be read is not stored, so that the user can still correct the options.
	if r.failsOnLoss() {
		if _, err := r.skipLosses(ctx, start); err != nil {
			return start, err
		}
	}
	if noted.Offset, err = start.encode(); err != nil {
		return start, err
	}
	record := startRecord{Offset: sources.Offset{Position: noted.Position, Memo: noted.Memo}, Task: r.subscription.taskName()}
	if data, err = json.Marshal(record); err != nil {
		return start, err
	}
	return start, r.request.Notes.Put(ctx, startNote, data)
}

// findStart returns where the options start a new query.
func (r *reader) findStart(ctx context.Context) (start place, err error) {
	if r.subscription.task != nil {
		return r.subscription.startOfTask()
	}
	if err := r.subscription.checkFound(ctx, r.client, r.latest.offsets); err != nil {
		return start, err
	}
	start.ids, start.epochs = r.latest.ids, r.latest.epochs
	switch {
	case r.StartingGroup != "":
		start.offsets, err = r.groupOffsets(ctx, r.StartingGroup)
	case r.StartingSparkCheckpoint != "":
		start.offsets, err = r.sparkOffsets(ctx, r.StartingSparkCheckpoint)
	case r.starting.option != "":
		start.offsets, err = r.resolve(ctx, r.starting, !strings.EqualFold(r.StartingOffsetsByTimestampStrategy, "latest"))
	case r.request.Streaming:
		start.offsets = r.latest.offsets
		if slices.ContainsFunc(slices.Collect(maps.Values(start.offsets)), func(end int64) bool { return end > 0 }) {
			r.request.Warn(fault.Failed("",
				"a new stream of %s starts at the latest offsets, and skips the records that are already there", r.subscription.sourceName()).
				WithHint("to read them, set startingOffsets 'earliest' and use a new checkpoint; 'latest' silences this"))
		}
	default:
		start.offsets, err = r.resolve(ctx, bound{all: kafkaclient.Earliest}, false)
	}
	return start, err
}
