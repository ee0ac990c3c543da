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

// A topic holds the limits that a record must meet to be accepted.
type topic struct {
	name       string
	partitions int32
	// maxBytes is the maximum size of a batch of records, and so of a record.
	maxBytes  int
	needsKeys bool
}

// topics caches the metadata of the topics that a run writes. It is safe for concurrent use.
type topics struct {
	// ctx is the run's.
	ctx    context.Context
	client *kafkaclient.Client

	// unbounded means that the brokers have not reported some topic's size limit.
	unbounded atomic.Bool

	mu    sync.RWMutex
	known map[string]*topic
}

func (t *topics) cached(name string) *topic {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.known[name]
}

// find returns a topic's metadata. It does not retain name, which may point into an Arrow buffer.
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
	found := &topic{name, described.Partitions, t.client.MaxRequestBytes, strings.Contains(settings["cleanup.policy"], "compact")}
	if limit, err := strconv.Atoi(settings["max.message.bytes"]); err == nil {
		found.maxBytes = min(found.maxBytes, limit)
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
