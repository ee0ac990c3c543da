package kafka

import (
	"context"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/task"
	"github.com/arrowstream/arrowstream/internal/io/kafkaclient"
)

// A subscription selects partitions.
type subscription struct {
	// name identifies the selection, whatever the order in which topics or partitions were listed.
	name string
	// topics is empty if there is a pattern.
	topics   []string
	pattern  *regexp.Regexp
	assigned map[string][]int32
	// task, if set, restricts the subscription to this task's share of the partitions.
	task *task.Task
}

func (s Source) subscribe() (sub subscription, err error) {
	option := "subscribe"
	switch {
	case countTrue(len(s.Topics) > 0, s.TopicPattern != "", s.Assign != "") != 1:
		return sub, invalid(option, "for instance: OPTIONS (subscribe 'clicks')",
			"a Kafka source needs exactly one of subscribe, subscribePattern and assign")
	case s.TopicPattern != "":
		if _, err = regexp.Compile(s.TopicPattern); err == nil {
			sub.pattern, err = regexp.Compile("^(?:" + s.TopicPattern + ")$")
		}
		if err != nil {
			return sub, invalid("subscribePattern", "use the syntax of RE2, which has no lookaround", "subscribePattern is malformed: %w", err)
		}
		sub.name = "/" + s.TopicPattern + "/"
		return sub, nil
	case s.Assign != "":
		option = "assign"
		if sub, err = parseAssignment(s.Assign); err != nil {
			return sub, err
		}
	default:
		sub.topics = slices.Compact(slices.Sorted(slices.Values(s.Topics)))
		sub.name = strings.Join(sub.topics, ",")
	}
	for _, topic := range sub.topics {
		if !kafkaclient.IsTopicName(topic) {
			return sub, invalid(option, kafkaclient.TopicNameRule, "%q cannot be a topic", topic)
		}
	}
	return sub, nil
}

func countTrue(conditions ...bool) int {
	return len(slices.DeleteFunc(conditions, func(holds bool) bool { return !holds }))
}

func parseAssignment(text string) (sub subscription, err error) {
	malformed := invalid("assign", `write it as {"clicks":[0,1],"views":[2]}`, "assign must list partitions in JSON")
	if json.Unmarshal([]byte(text), &sub.assigned) != nil || len(sub.assigned) == 0 {
		return sub, malformed
	}
	for topic, numbers := range sub.assigned {
		if len(numbers) == 0 || slices.Min(numbers) < 0 {
			return sub, malformed
		}
		sub.assigned[topic] = slices.Compact(slices.Sorted(slices.Values(numbers)))
	}
	name, err := json.Marshal(sub.assigned)
	sub.name = string(name)
	sub.topics = slices.Sorted(maps.Keys(sub.assigned))
	return sub, err
}

func (s subscription) covers(p partition) bool {
	switch {
	case s.task != nil && !s.task.Reads(p.Number):
		return false
	case s.pattern != nil:
		return s.pattern.MatchString(p.Topic)
	case s.assigned != nil:
		return slices.Contains(s.assigned[p.Topic], p.Number)
	}
	return slices.Contains(s.topics, p.Topic)
}

// latest returns the end of each selected partition that exists.
func (s subscription) latest(ctx context.Context, client *kafkaclient.Client) (place, error) {
	topics, err := client.Topics(ctx, s.topics...)
	if err != nil {
		return place{}, err
	}
	ids, wanted := map[string]string{}, offsets{}
	for name, topic := range topics {
		for number := range topic.Partitions {
			if p := (partition{Topic: name, Number: number}); s.covers(p) {
				ids[name], wanted[p] = topic.ID, kafkaclient.Latest
			}
		}
		if _, read := ids[name]; read {
			if err := s.checkSpread(name, topic.Partitions); err != nil {
				return place{}, err
			}
		}
	}
	ends, epochs, err := client.OffsetsAndEpochsAt(ctx, wanted, client.ReadCommitted)
	return place{offsets: ends, ids: ids, epochs: epochs}, err
}

// checkFound returns an error if the subscription names a topic or partition that does not exist.
func (s subscription) checkFound(ctx context.Context, client *kafkaclient.Client, found offsets) error {
	for _, topic := range s.topics {
		numbers := s.assigned[topic]
		if numbers == nil {
			numbers = []int32{0}
		}
		for _, number := range numbers {
			p := partition{Topic: topic, Number: number}
			if _, exists := found[p]; exists {
				continue
			}
			all, err := client.Topics(ctx)
			if err != nil {
				return err
			}
			if known, exists := all[topic]; exists {
				return fault.Failed("", "there is no %s", p).WithHint("it has partitions 0 to %d", known.Partitions-1)
			}
			return fault.Failed("", "there is no Kafka topic %q", topic).WithHint("%s", fault.Suggest(topic, slices.Sorted(maps.Keys(all))))
		}
	}
	return nil
}
