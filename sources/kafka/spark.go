package kafka

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"strconv"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/options"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
)

// sparkOffsets returns where the last batch that a Spark checkpoint has committed ended.
func (r *reader) sparkOffsets(ctx context.Context, address string) (offsets, error) {
	store, err := objstore.At(ctx, address)
	if err != nil {
		return nil, err
	}
	failed := func(cause error) error {
		return options.Blame("startingSparkCheckpoint", fault.Failed("",
			"cannot start from the Spark checkpoint %s: %w", store.Locate(""), cause).
			WithHint("give the query's checkpointLocation; or paste a line of its last committed file under offsets/ as startingOffsets"))
	}
	committed, err := lastSparkBatch(ctx, store, "commits")
	if err != nil {
		return nil, failed(err)
	}
	begun, err := lastSparkBatch(ctx, store, "offsets")
	if err != nil {
		return nil, failed(err)
	}
	var lines []string
	from := fmt.Sprint("offsets/", committed)
	switch {
	case committed >= 0:
		lines, err = sparkEntry(ctx, store, from)
	case begun == 0:
		from = "sources/"
		lines, err = sparkOrigins(ctx, store)
	default:
		err = errors.New("it has no batch under commits/")
	}
	if err != nil {
		return nil, failed(err)
	}
	start, err := r.subscription.findAmong(lines)
	if err != nil {
		return nil, failed(fmt.Errorf("%s %w", from, err))
	}
	if begun > committed {
		doubt := fault.Failed("",
			"batch %d of the Spark query was begun and not committed, so Spark may have written rows that would be read here again", begun)
		return start, r.request.Refuse(doubt.WithHint("let Spark finish it, by one more run with the trigger availableNow"))
	}
	return start, nil
}

// lastSparkBatch returns -1 if a log is empty. With asynchronous progress tracking, the numbers have gaps.
func lastSparkBatch(ctx context.Context, store objstore.Store, log string) (int64, error) {
	entries, err := store.List(ctx, log)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return 0, err
	}
	last := int64(-1)
	for _, entry := range entries {
		if batch, err := strconv.ParseInt(entry.Name, 10, 64); err == nil {
			last = max(last, batch)
		}
	}
	return last, nil
}

// sparkEntry returns the lines of a Spark log entry that follow its version. In
// the offset log, those are a line of settings and a line for each source.
func sparkEntry(ctx context.Context, store objstore.Store, name string) ([]string, error) {
	entry, err := objstore.Get(ctx, store, name)
	if err != nil {
		return nil, err
	}
	lines := strings.Split(string(entry), "\n")
	if strings.TrimSpace(lines[0]) != "v1" {
		return nil, fmt.Errorf("%s is not an offset log of version 1", name)
	}
	return lines[1:], nil
}

// sparkOrigins returns the initial offsets of each Kafka source. Spark stores them after a zero byte and a version.
func sparkOrigins(ctx context.Context, store objstore.Store) (lines []string, err error) {
	folders, err := store.List(ctx, "sources")
	if err != nil {
		return nil, err
	}
	for _, folder := range folders {
		if !folder.Folder {
			continue
		}
		note, err := objstore.Get(ctx, store, "sources/"+folder.Name+"/0")
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if line, ok := strings.CutPrefix(string(note), "\x00v1\n"); ok {
			lines = append(lines, line)
		}
	}
	return lines, nil
}

// findAmong picks this source's offsets from the lines of a Spark log entry.
func (s subscription) findAmong(lines []string) (found offsets, err error) {
	for _, line := range lines {
		var candidate offsets
		if json.Unmarshal([]byte(line), &candidate) != nil {
			continue // The line holds the settings, or the offset of another kind of source.
		}
		maps.DeleteFunc(candidate, func(p partition, _ int64) bool { return !s.covers(p) })
		if len(candidate) == 0 {
			continue
		}
		if found != nil && !maps.Equal(found, candidate) {
			return nil, fmt.Errorf("has several sources that read %s, at different offsets", s.name)
		}
		found = candidate
	}
	if found == nil {
		return nil, fmt.Errorf("has no source that reads %s", s.name)
	}
	return found, nil
}
