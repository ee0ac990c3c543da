package sinks

import (
	"context"
	"encoding/json"
)

// Direct provides empty Publish, Abort and Close methods. Embed it in a Writer that is also its own
// Batch, and that has delivered its rows when Stage returns. Such a sink delivers at least once.
type Direct struct{}

// Publish does nothing.
func (Direct) Publish(context.Context, int64, json.RawMessage) error { return nil }

// Abort does nothing.
func (Direct) Abort() {}

// Close does nothing.
func (Direct) Close() error { return nil }
