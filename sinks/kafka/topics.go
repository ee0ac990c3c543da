package kafka

import (
	"context"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/kafkaclient"
)

// A topic is what a record must respect to be accepted by one.
type topic struct {
	name       string
	partitions int32
	// mostBytes bounds a batch of records, and so a record.
	mostBytes int
	needsKeys bool
}

// topics remembers the topics that a run writes. It is safe for concurrent use.
type topics struct {
	// ctx is the run's.
	ctx    context.Context
	client *kafkaclient.Client

	// unbounded means that the brokers have not told some topic's limit on size.
	unbounded atomic.Bool

	mu    sync.RWMutex
	known map[string]*topic
}

func (t *topics) cached(name string) *topic {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.known[name]
}

// find only borrows the name.
func (t *topics) find(name string) (*topic, error) {
	if known := t.cached(name); known != nil {
		return known, nil
	}
	return t.lookUp(strings.Clone(name))
}

func (t *topics) lookUp(name string) (*topic, error) {
	if !kafkaclient.IsTopicName(name) {
		return nil, fault.Failed("", "a row's topic cannot be %.260q", name).WithHint(kafkaclient.TopicNameRule)
	}
	described, err := t.client.Writable(t.ctx, name)
	if err != nil {
		return nil, err
	}
	settings, err := t.client.TopicSettings(t.ctx, name)
	if err != nil {
		return nil, err
	}
	found := &topic{name, described.Partitions, t.client.MostRequestBytes, strings.Contains(settings["cleanup.policy"], "compact")}
	if most, err := strconv.Atoi(settings["max.message.bytes"]); err == nil {
		found.mostBytes = min(found.mostBytes, most)
	} else {
		t.unbounded.Store(true)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.known == nil {
		t.known = map[string]*topic{}
	}
	t.known[name] = found
	return found, nil
}
