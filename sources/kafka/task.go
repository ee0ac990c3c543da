package kafka

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/task"
	"github.com/arrowstream/arrowstream/internal/io/kafkaclient"
	"github.com/arrowstream/arrowstream/sources"
)

// Survey tells a group of processes which topics and partitions there are to divide among them, and how to reach the cluster.
func (r *reader) Survey(ctx context.Context) (*kafkaclient.Config, map[string]kafkaclient.Topic, error) {
	if len(r.latest.ids) == 0 {
		return r.config, nil, nil
	}
	topics, err := r.client.Topics(ctx, slices.Collect(maps.Keys(r.latest.ids))...)
	return r.config, topics, err
}

func (s subscription) sourceName() string { return "kafka[" + s.name + "]" }

// taskName is empty for a query that runs alone.
func (s subscription) taskName() string {
	if s.task == nil {
		return ""
	}
	return fmt.Sprintf("task %d of %d", s.task.Number, s.task.Of)
}

// startOfTask returns this task's share of the group's starting offsets, so that it does not matter when a task first runs.
func (s subscription) startOfTask() (place, error) {
	var noted sources.Offset
	if err := json.Unmarshal(s.task.Sources[s.sourceName()].Start, &noted); err != nil {
		return place{}, err
	}
	start, err := decodePlace(noted)
	maps.DeleteFunc(start.offsets, func(p partition, _ int64) bool { return !s.covers(p) })
	return start, err
}

// isKeyed reports whether the query is a task whose state relies on seeing all the records of its keys.
func (s subscription) isKeyed() bool {
	return s.task != nil && s.task.Sources[s.sourceName()].Spread > 0
}

// checkSpread stops a keyed task if the topic's partition count has changed in a way that moves keys between tasks.
func (s subscription) checkSpread(topic string, partitions int32) error {
	if !s.isKeyed() || task.Spread(partitions, s.task.Of) == s.task.Sources[s.sourceName()].Spread {
		return nil
	}
	return fault.Failed("", "the topic %s now has %d partitions, which sends keys to tasks that do not have their state", topic, partitions).
		WithHint("start a new group with a new checkpoint; docs/scaling.md says how a topic can grow without that")
}

var errKeyless error = fault.Failed("", "a record has no key, so each task of the group would keep its own state for the NULL key").
	WithHint("give every record a key, or run without --group; it is safe only if the query filters such records out")
