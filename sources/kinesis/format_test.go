package kinesis_test

import (
	"testing"
	"time"

	"github.com/arrowstream/arrowstream/internal/testing/fixture"
)

// formatStream returns a stream that was split at a fixed time, and a consumer of it in the current directory.
func formatStream(t *testing.T) (*fake, *consumer) {
	began := time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)
	f := newFake(t, 1)
	f.change(func() { f.created, f.ahead = began.Add(-time.Hour), time.Until(began) })
	f.put(0, "a", "b")
	f.reshard(2, 0)
	f.put(1, "c")
	c := newConsumer(t, f.URL)
	c.checkpoint = "checkpoint"
	return f, c
}

// A shard has ended, and a batch of its child is logged and not committed.
func TestFormat(t *testing.T) {
	fixture.Check(t, "kinesis", func(t *testing.T) {
		f, c := formatStream(t)
		c.expect(oldest, "a b c")
		f.put(2, "d")
		c.refusal = fixture.ErrCrash
		fixture.WantCrash(t, c.run(oldest))
	}, func(t *testing.T) {
		f, c := formatStream(t)
		f.put(2, "d")
		f.pass(time.Hour)
		f.put(1, "e")
		c.expect("", "d e")
		if len(c.batches[0]) != 1 {
			t.Errorf("the logged batch has changed: %v", c.batches)
		}
	})
}

func TestANewerFormatIsRefused(t *testing.T) {
	fixture.Enter(t, "kinesis")
	fixture.Postdate(t, "checkpoint/log/0*")
	_, c := formatStream(t)
	fixture.WantNewer(t, c.run(""))
}
