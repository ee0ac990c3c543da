package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/options"
	"github.com/arrowstream/arrowstream/internal/io/kafkaclient"
)

// groupOffsets returns what a group has committed. A partition that it has not read starts at its earliest offset.
func (r *reader) groupOffsets(ctx context.Context, group string) (offsets, error) {
	var committed kadm.OffsetResponses
	err := r.client.Retry(ctx, "read the offsets of the group "+group, func() (err error) {
		// Wait for offsets that an open transaction has not committed yet.
		if committed, err = r.client.Admin.FetchOffsets(kadm.RequireStable(ctx), group); errors.Is(err, kerr.GroupIDNotFound) {
			return nil
		}
		return cmp.Or(err, committed.Error())
	})
	if err != nil {
		return nil, err
	}
	start, unread := r.latest.offsets.All(kafkaclient.Earliest), 0
	for p := range start {
		if found, ok := committed.Lookup(p.Topic, p.Number); ok && found.At >= 0 {
			start[p] = found.At
		} else {
			unread++
		}
	}
	if unread == len(start) {
		return nil, options.Blame("startingGroup", fault.Failed("", "the group %q has no offsets for %s", group, r.subscription.name).
			WithHint("check its name; Kafka forgets an idle group's offsets after a week by default, and Spark commits none"))
	}
	if unread > 0 {
		r.request.Warn(fmt.Errorf("the group %q has no offsets for %d of %d partitions, which are read from their earliest",
			group, unread, len(start)))
	}
	return r.resolve(ctx, bound{each: start}, false)
}

// A committer commits a stream's offsets to a consumer group, in the background.
// Only lag monitoring depends on them, so it never delays or fails a batch.
type committer struct {
	// due holds the latest offsets that have not been sent yet.
	due  chan offsets
	done chan struct{}
}

func (r *reader) startCommitter(ctx context.Context) *committer {
	c := &committer{due: make(chan offsets, 1), done: make(chan struct{})}
	go func() {
		defer close(c.done)
		for ends := range c.due {
			var commit kadm.Offsets
			for p, offset := range ends {
				commit.AddOffset(p.Topic, p.Number, offset, -1)
			}
			err := r.client.Retry(ctx, "commit offsets", func() error {
				answers, err := r.client.Admin.CommitOffsets(ctx, r.config.Group, commit)
				return cmp.Or(err, answers.Error())
			})
			if err != nil {
				r.request.Warn(fault.Failed("", "the group %q was not told how far the query has come: %w", r.config.Group, err))
			}
		}
	}()
	return c
}

// commit queues offsets, replacing any that have not been sent.
func (c *committer) commit(ends offsets) {
	select {
	case <-c.due:
	default:
	}
	c.due <- ends
}

// finish waits up to five seconds for the last commit.
func (c *committer) finish() {
	close(c.due)
	select {
	case <-c.done:
	case <-time.After(5 * time.Second):
	}
}
