package sources

import (
	"context"
	"encoding/json"

	"github.com/arrowstream/arrowstream/progress"
)

// A Notifier is a Reader that can tell when data arrives, which spares the engine polling it.
type Notifier interface {
	// Arrivals returns a channel that receives after Next has something new to return, or nil if
	// this stream cannot tell. It is called at most once. The engine still polls now and then.
	Arrivals() <-chan struct{}
}

// A Rationer is a Reader that can limit the size of its micro-batches, so that the
// engine can work through a backlog in bounded steps.
type Rationer interface {
	// Ration limits each later micro-batch to about this many bytes. Next must still make
	// progress when one record is larger. A limit that the user has set takes precedence.
	Ration(bytes int64)
}

// A Partitioner is a Reader whose stream consists of partitions. Each partition is
// ordered, so each can have its own watermark.
type Partitioner interface {
	// Partitions returns the partitions that the last call of Next saw, by name, and
	// whether each has unread rows after the offset.
	Partitions(after Offset) (waiting map[string]bool)
	// PartitionOf returns the partition that a split of the last call of Splits reads. Any goroutine may call it.
	PartitionOf(split int) string
	// Hold pauses the given partitions: Next does not advance them until another call of Hold leaves them out.
	Hold(partitions []string)
}

// A Locator is a Reader that can say where a row came from. The engine asks only about rows that have
// failed an expression, so Locate may be slow, and must cost nothing until it is called.
type Locator interface {
	// Locate names the place of some rows of one of the splits last returned, such as "in/a.json:17" or
	// "topic clicks, partition 0, offset 42". Rows ascend, and count from 0 in the order in which the split
	// emitted them. It is called at most once for a split, after the split has returned, by any goroutine.
	Locate(ctx context.Context, split int, rows []int64) (places []string, err error)
}

// A Reporter is a Reader that adds its own metrics to progress reports.
type Reporter interface {
	// Report returns the backlog that the last call of Next found beyond end, the
	// offset at which a micro-batch ends. It must not block.
	Report(end Offset) Status
}

// A Status says how far a stream is behind.
type Status struct {
	// Latest is the furthest position that is known to exist, or nil.
	Latest json.RawMessage
	// Backlog is nil if the source cannot tell.
	Backlog *progress.Backlog
	// Metrics are numbers, by name.
	Metrics map[string]string
}
