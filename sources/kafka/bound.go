package kafka

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/options"
	"github.com/arrowstream/arrowstream/internal/io/kafkaclient"
)

// A bound is the start or end of a query, as the options give it.
type bound struct {
	// option is the option that set the bound, or empty for the default.
	option string
	// each holds a value for every partition. If it is nil, every partition has the value all.
	each offsets
	all  int64
	// timed means that the values are timestamps. Otherwise they are offsets, or the markers Earliest and Latest.
	timed bool
}

// parseBound parses the three options that start with prefix. As in Spark, at overrides byTime, which overrides byOffset.
func parseBound(prefix, byOffset, byTime string, at time.Time) (b bound, err error) {
	text, minValue := byOffset, int64(kafkaclient.Earliest)
	switch word := strings.ToLower(strings.TrimSpace(byOffset)); {
	case !at.IsZero():
		b = bound{option: prefix + "Timestamp", all: at.UnixMilli(), timed: true}
		text = ""
		minValue = 0
	case byTime != "":
		b, text, minValue = bound{option: prefix + "OffsetsByTimestamp", timed: true}, byTime, 0
	case word == "earliest":
		return bound{option: prefix + "Offsets", all: kafkaclient.Earliest}, nil
	case word == "latest":
		return bound{option: prefix + "Offsets", all: kafkaclient.Latest}, nil
	case byOffset != "":
		b.option = prefix + "Offsets"
	}
	hint := `give earliest, latest, or JSON such as {"clicks":{"0":23,"1":-2}}, in which -2 is earliest and -1 latest`
	if b.timed {
		hint = `give milliseconds since 1970; by partition, as JSON such as {"clicks":{"0":1700000000000}}`
	}
	if text != "" && json.Unmarshal([]byte(text), &b.each) != nil || slices.Min(b.values()) < minValue {
		return b, invalid(b.option, hint, "%s is malformed", b.option)
	}
	return b, nil
}

func (b bound) values() []int64 { return append(slices.Collect(maps.Values(b.each)), b.all) }

func (s settings) checkStart() error {
	if countTrue(s.starting.option != "", s.StartingGroup != "", s.StartingSparkCheckpoint != "") > 1 {
		return invalid(s.starting.option, "keep one", "startingGroup, startingSparkCheckpoint and the other starting options exclude each other")
	}
	if strategy := s.StartingOffsetsByTimestampStrategy; !slices.Contains([]string{"", "error", "latest"}, strings.ToLower(strategy)) {
		return invalid("startingOffsetsByTimestampStrategy", "choose from error, latest",
			"startingOffsetsByTimestampStrategy cannot be %q", strategy)
	}
	return nil
}

// checkUse refuses the bounds that make no sense for a stream, or for a batch query.
func (s settings) checkUse(streaming bool) error {
	switch {
	case streaming && s.ending.option != "":
		return invalid(s.ending.option, "remove it, or read the table without STREAM", "a stream cannot have %s", s.ending.option)
	case !streaming && slices.Contains(s.starting.values(), kafkaclient.Latest):
		return invalid(s.starting.option, "start earlier, or read the table with STREAM", "a batch query cannot start at the latest offsets")
	case slices.Contains(s.ending.values(), kafkaclient.Earliest):
		return invalid(s.ending.option, "end later", "a query cannot end at the earliest offsets")
	}
	return nil
}

// resolve turns a bound into offsets. A time after a partition's last record is an
// error if strict is set, and otherwise means the partition's end.
func (r *reader) resolve(ctx context.Context, b bound, strict bool) (offsets, error) {
	latest := r.latest.offsets
	resolved := latest.All(b.all)
	if b.each != nil {
		if err := b.checkPartitions(latest); err != nil {
			return nil, err
		}
		resolved = maps.Clone(b.each)
	}
	asked := maps.Clone(resolved)
	maps.DeleteFunc(asked, func(_ partition, value int64) bool { return !b.timed && value != kafkaclient.Earliest })
	found, err := r.client.OffsetsAt(ctx, asked, r.config.ReadCommitted)
	if err != nil {
		return nil, err
	}
	maps.Copy(resolved, found)
	for _, p := range resolved.Partitions() {
		if resolved[p] >= 0 {
			continue
		}
		if b.timed && strict {
			return nil, options.Blame(b.option, fault.Failed("", "%s has no record at or after the time %d", p, asked[p]).
				WithHint("to start such a partition at its end, add startingOffsetsByTimestampStrategy 'latest'"))
		}
		resolved[p] = latest[p]
	}
	return resolved, nil
}

func (b bound) checkPartitions(existing offsets) error {
	const hint = "list every partition that is read, and no other"
	for _, p := range existing.Partitions() {
		if _, listed := b.each[p]; !listed {
			return invalid(b.option, hint, "%s leaves out %s", b.option, p)
		}
	}
	for _, p := range b.each.Partitions() {
		if _, exists := existing[p]; !exists {
			return invalid(b.option, hint, "%s lists %s, which the source does not have", b.option, p)
		}
	}
	return nil
}

// findEnd returns where a batch query ends.
func (r *reader) findEnd(ctx context.Context) (offsets, error) {
	if r.ending.option == "" {
		return r.latest.offsets, nil
	}
	ends, err := r.resolve(ctx, r.ending, false)
	if err != nil {
		return nil, err
	}
	for _, p := range ends.Partitions() {
		if start := r.start.offsets[p]; ends[p] < start {
			return nil, invalid(r.ending.option, "start earlier, or end later",
				"%s would end at offset %d, before its start at %d", p, ends[p], start)
		}
		if latest := r.latest.offsets[p]; !r.ending.timed && ends[p] > latest {
			if err := r.reportLoss(0, "%s is to be read up to offset %d, but ends at %d", p, ends[p], latest); err != nil {
				return nil, err
			}
		}
	}
	return ends, nil
}
