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

// A Rationer is a Reader that can cut a backlog into micro-batches of a size that the engine chooses.
type Rationer interface {
	// Ration has Next take about so many bytes from now on, and always something. A limit that the user has set wins.
	Ration(bytes int64)
}

// A Partitioner is a Reader whose stream has parts that each keep their own order, and so can each have a watermark.
type Partitioner interface {
	// Partitions returns the name of each, as of the last Next, and whether rows wait in it after an offset.
	Partitions(after Offset) (waiting map[string]bool)
	// PartitionOf names the partition that is read by one of the splits last returned. Any goroutine may call it.
	PartitionOf(split int) string
	// Hold has Next leave some partitions where they are, until it is called again.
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

// A Reporter is a Reader with figures of its own for progress reports.
type Reporter interface {
	// Report is given the offset at which a micro-batch ends, and tells what the last Next found beyond it. It must not wait.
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
