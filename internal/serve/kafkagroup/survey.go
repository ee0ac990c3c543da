package kafkagroup

import (
	"cmp"
	"context"
	"io/fs"
	"maps"
	"slices"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/kafkaclient"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/sources"
)

// A surveyor is the Kafka source's reader, which can describe its cluster and topics.
type surveyor interface {
	Survey(ctx context.Context) (*kafkaclient.Config, map[string]kafkaclient.Topic, error)
}

// A survey holds a stream's origin, and the current state of its cluster.
type survey struct {
	origin
	// known means that the checkpoint has the origin.
	known   bool
	cluster *kafkaclient.Config
	// now holds the current partition count of each topic.
	now map[string]int32
}

// surveyStream opens a whole stream as a query would, which makes the source choose its starting offsets if it has none yet.
func surveyStream(ctx context.Context, store objstore.Store, scan *plan.Scan, options Options) (_ *survey, err error) {
	s, name := &survey{now: map[string]int32{}}, scan.Description.Name
	if s.known, err = read(ctx, store, originName(name), &s.origin); err != nil {
		return nil, err
	}
	warn := func(err error) { options.Logger.Warn(err.Error()) }
	reader, err := scan.Source.Open(ctx, sources.Request{Streaming: true, Workers: 1, Notes: startNote{&s.origin}, Warn: warn, Notice: warn})
	if err != nil {
		return nil, err
	}
	defer func() { err = cmp.Or(err, reader.Close()) }()
	var topics map[string]kafkaclient.Topic
	if s.cluster, topics, err = reader.(surveyor).Survey(ctx); err != nil {
		return nil, err
	}
	for name, topic := range topics {
		s.now[name] = topic.Partitions
	}
	switch {
	case s.cluster.Group == options.Name:
		return nil, refuse(scan.Position, "give it another name",
			"kafka.group.id is the name of the group itself, whose coordinator would refuse the offsets")
	case s.known:
	case len(topics) == 0:
		return nil, fault.Failed("", "%s has no topic yet, so a group cannot share it out", name).WithHint("create one first")
	default:
		s.Version = version
		s.Name = name
		s.Partitions = maps.Clone(s.now)
	}
	return s, nil
}

// startNote implements sources.Notes by keeping the Kafka source's only note in an origin.
type startNote struct{ *origin }

func (n startNote) Get(context.Context, string) ([]byte, error) {
	if n.Start == nil {
		return nil, fs.ErrNotExist
	}
	return n.Start, nil
}

func (n startNote) Put(_ context.Context, _ string, data []byte) error {
	n.Start = data
	return nil
}

func (startNote) Delete(context.Context, string) error { return nil }

type surveys []*survey

// widest returns the topic with the most partitions, or the first of them if there are several.
func (all surveys) widest() (topic string, partitions int32) {
	for _, s := range all {
		for _, name := range slices.Sorted(maps.Keys(s.now)) {
			if s.now[name] > partitions {
				topic, partitions = name, s.now[name]
			}
		}
	}
	return topic, partitions
}
