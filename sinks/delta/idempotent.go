package delta

import (
	"context"
	"encoding/json"
	"log/slog"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/options"
	"github.com/arrowstream/arrowstream/internal/io/deltalog"
	"github.com/arrowstream/arrowstream/sinks"
)

// This file makes a batch write idempotent, under the options txnAppId and txnVersion.

func (s Sink) checkTxnOptions() error {
	const condition = "DELTA_INVALID_IDEMPOTENT_WRITES_OPTIONS"
	switch {
	case s.TxnAppID == "" && s.TxnVersion != nil:
		return options.Blame("txnVersion", invalid(condition, "txnVersion needs txnAppId").WithHint("give both or neither"))
	case s.TxnAppID != "" && s.TxnVersion == nil:
		return options.Blame("txnAppId", invalid(condition, "txnAppId needs txnVersion").WithHint("give both or neither"))
	case s.TxnVersion != nil && *s.TxnVersion < 0:
		return options.Blame("txnVersion", invalid(condition, "txnVersion cannot be %d", *s.TxnVersion).WithHint("count from 0"))
	}
	return nil
}

// isRepeated reports whether the application has already committed TxnVersion, or a later one, to a version of the table.
func (t *table) isRepeated(s *deltalog.Snapshot) bool {
	last := s.Txns[t.TxnAppID]
	return t.TxnAppID != "" && last != nil && last.Version >= *t.TxnVersion
}

func (t *table) logRepeated(logger *slog.Logger) {
	logger.Info("the write is skipped, since the Delta table has it already",
		"table", t.Path, "txnAppId", t.TxnAppID, "txnVersion", *t.TxnVersion)
}

// txnActions returns the action that records TxnVersion, or none if the sink has no TxnAppID.
func (t *table) txnActions() []deltalog.Action {
	if t.TxnAppID == "" {
		return nil
	}
	return []deltalog.Action{{Txn: &deltalog.Txn{AppID: t.TxnAppID, Version: *t.TxnVersion, LastUpdated: new(time.Now().UnixMilli())}}}
}

// A skipper drops the rows of a write that the table has already.
type skipper struct{ sinks.Direct }

func (s skipper) Begin(context.Context, int64) (sinks.Batch, error) { return s, nil }
func (skipper) Write(context.Context, int, arrow.RecordBatch) error { return nil }
func (skipper) Stage(context.Context) (json.RawMessage, error)      { return nil, nil }
