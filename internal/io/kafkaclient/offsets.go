package kafkaclient

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"sync"
)

// A Partition identifies one partition of a topic.
type Partition struct {
	Topic  string
	Number int32
}

func (p Partition) String() string { return fmt.Sprintf("partition %d of topic %s", p.Number, p.Topic) }

var topicName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)
})

// TopicNameRule describes, for messages, what IsTopicName checks.
const TopicNameRule = "a topic's name has 1 to 249 letters, digits, dots, hyphens and underscores"

// IsTopicName reports whether Kafka allows a topic of that name.
func IsTopicName(name string) bool {
	return topicName().MatchString(name) && name != "." && name != ".."
}

// Offsets hold an offset, or a time, for each partition. Their JSON is Spark's: {"topic":{"0":23}}.
type Offsets map[Partition]int64

// Partitions returns the partitions in order of topic and number.
func (o Offsets) Partitions() []Partition {
	return slices.SortedFunc(maps.Keys(o), func(a, b Partition) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Number, b.Number))
	})
}

// All returns the same partitions, each with the given value.
func (o Offsets) All(value int64) Offsets {
	all := make(Offsets, len(o))
	for p := range o {
		all[p] = value
	}
	return all
}

func (o Offsets) byTopic() map[string]map[int32]int64 {
	topics := map[string]map[int32]int64{}
	for p, offset := range o {
		if topics[p.Topic] == nil {
			topics[p.Topic] = map[int32]int64{}
		}
		topics[p.Topic][p.Number] = offset
	}
	return topics
}

// MarshalJSON is deterministic: equal Offsets give the same text.
func (o Offsets) MarshalJSON() ([]byte, error) { return json.Marshal(o.byTopic()) }

// UnmarshalJSON is the inverse of MarshalJSON.
func (o *Offsets) UnmarshalJSON(data []byte) error {
	var topics map[string]map[int32]*int64
	if err := json.Unmarshal(data, &topics); err != nil {
		return err
	}
	*o = Offsets{}
	for topic, partitions := range topics {
		for number, offset := range partitions {
			if offset == nil {
				return fmt.Errorf("%s is null", Partition{topic, number})
			}
			(*o)[Partition{topic, number}] = *offset
		}
	}
	return nil
}
