package main

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/arrowstream/arrowstream/sinks"
)

// A Ledger stands for a database that can add rows and record their batch ID in one
// transaction. Its batches are small, so each is staged in its receipt, which the checkpoint keeps.
type Ledger struct {
	mu  sync.Mutex
	ids []int64
	// next is the first batch that has not been added.
	next int64
}

// IDs returns the rows.
func (l *Ledger) IDs() []int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.ids)
}

// Describe checks the columns.
func (*Ledger) Describe(_ context.Context, schema *arrow.Schema) (sinks.Description, error) {
	if schema.NumFields() != 1 || schema.Field(0).Type.ID() != arrow.INT64 {
		return sinks.Description{}, errors.New("a ledger takes one BIGINT column")
	}
	return sinks.Description{Name: "ledger", Modes: []sinks.Mode{sinks.Append}, Durable: true, Staged: true}, nil
}

// Open refuses a checkpoint that would add batches again.
func (l *Ledger) Open(_ context.Context, request sinks.Request) (sinks.Writer, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if request.NextBatch < l.next {
		return nil, errors.New("the checkpoint is older than the ledger")
	}
	return ledgerWriter{l}, nil
}

type ledgerWriter struct{ *Ledger }

func (ledgerWriter) Begin(context.Context, int64) (sinks.Batch, error) { return &ledgerBatch{}, nil }
func (ledgerWriter) Close() error                                      { return nil }

// Publish adds the rows of a receipt. It may be called again after a crash, so it ignores a batch that it has added.
func (w ledgerWriter) Publish(_ context.Context, batchID int64, receipt json.RawMessage) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	var ids []int64
	if err := json.Unmarshal(receipt, &ids); err != nil || batchID < w.next {
		return err
	}
	w.ids = append(w.ids, ids...)
	w.next = batchID + 1
	return nil
}

type ledgerBatch struct{ ids []int64 }

func (b *ledgerBatch) Write(_ context.Context, _ int, rows arrow.RecordBatch) error {
	if rows.Column(0).NullN() > 0 {
		return errors.New("a ledger takes no NULLs")
	}
	b.ids = append(b.ids, rows.Column(0).(*array.Int64).Int64Values()...)
	return nil
}

func (b *ledgerBatch) Stage(context.Context) (json.RawMessage, error) { return json.Marshal(b.ids) }
func (*ledgerBatch) Abort()                                           {}
