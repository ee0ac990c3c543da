package kafka

import (
	"encoding/json"
	"errors"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/kafkaclient"
	"github.com/arrowstream/arrowstream/sources"
)

type (
	partition = kafkaclient.Partition
	offsets   = kafkaclient.Offsets
)

// A place is a decoded sources.Offset: a position in every partition. docs/format.md has the format.
type place struct {
	// offsets holds the next offset to read. A partition without one is read from 0.
	offsets offsets
	// ids holds the ID of each topic that the offsets belong to.
	ids map[string]string
	// jumps holds, for each partition in which the batch that ends here skipped lost records, the offset at which it resumed.
	jumps offsets
	// epochs holds the epoch of a leader whose log is known to reach the offset. A partition may have none.
	epochs offsets
}

type memo struct {
	Version int               `json:"version"`
	IDs     map[string]string `json:"topicIds"`
	Jumps   offsets           `json:"jumps,omitempty"`
	Epochs  offsets           `json:"leaderEpochs,omitempty"`
}

const (
	memoVersion = 1
	// startNote holds the place at which the query began, so that "latest" means the same after a crash in the first batch.
	startNote = "start"
)

func (p place) encode() (sources.Offset, error) {
	position, err := json.Marshal(p.offsets)
	if err != nil {
		return sources.Offset{}, err
	}
	rest, err := json.Marshal(memo{memoVersion, p.ids, p.jumps, p.epochs})
	return sources.Offset{Position: position, Memo: rest, Notes: []string{startNote}}, err
}

func decodePlace(offset sources.Offset) (p place, err error) {
	var m memo
	malformed := errors.Join(json.Unmarshal(offset.Position, &p.offsets), json.Unmarshal(offset.Memo, &m))
	if err := fault.CheckFormat("the Kafka source's offset in the checkpoint", m.Version, memoVersion); err != nil {
		return p, err
	}
	if malformed != nil || m.Version < 1 {
		return p, fault.Failed("", "the checkpoint's offsets are not those of a Kafka source").WithHint("start with %s", fault.FreshStart)
	}
	p.ids, p.jumps, p.epochs = m.IDs, m.Jumps, m.Epochs
	return p, nil
}

// epoch returns kafkaclient.NoEpoch for a partition that has none.
func (p place) epoch(of partition) int32 {
	if epoch, known := p.epochs[of]; known {
		return int32(epoch)
	}
	return kafkaclient.NoEpoch
}

// isOtherTopic reports whether a topic is known to have been replaced between two places.
func (p place) isOtherTopic(later place, topic string) bool {
	return p.ids[topic] != "" && later.ids[topic] != "" && p.ids[topic] != later.ids[topic]
}
