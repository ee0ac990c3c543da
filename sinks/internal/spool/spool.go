// Package spool writes exactly once to a server whose open transactions do not survive a crash of the client.
//
// A batch is staged in the query's checkpoint, and published in one transaction that also stores the query's
// progress mark. After a crash, the mark tells whether to send the batch again. docs/format.md has the format.
package spool

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"iter"
	"os"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/internal/ledger"
)

// A Target is one run's connection to a server, on which earlier runs are already fenced.
type Target interface {
	// Encode appends rows in the form that Send takes. Lanes call it concurrently. It must reject
	// every row that it can tell the server would reject, since a committed batch cannot be skipped.
	Encode(chunk []byte, lane int, rows arrow.RecordBatch) ([]byte, error)
	// Send delivers the chunks and stores the mark, in one transaction. Each chunk is valid only until the next.
	// Send is called again after a transient error, and must then do nothing if the mark was stored after all.
	Send(ctx context.Context, mark ledger.Mark, chunks iter.Seq2[[]byte, error]) error
	Close() error
}

// folder is the spool's folder in a checkpoint. Each run has a sub-folder, named by its epoch.
const folder = "sink"

// A writer stages batches in the spool, and publishes them to the target.
type writer struct {
	name    string
	target  Target
	request sinks.Request
	store   objstore.Store
	// temporary is the folder that holds the spool if the query has no checkpoint.
	temporary string
	ledger    *ledger.Ledger
	swept     bool
}

// Open starts a run on a target, and takes ownership of the target even if it fails. found is
// the mark that the server holds for the query, and name is the sink's name, for messages.
func Open(ctx context.Context, name string, target Target, found ledger.Mark, request sinks.Request) (sinks.Writer, error) {
	w := &writer{name: name, target: target, request: request}
	var err error
	w.ledger, err = ledger.Open(name, found, request)
	if err == nil && request.Checkpoint == "" {
		w.temporary, err = os.MkdirTemp("", "arrowstream-spool-")
	}
	if err == nil {
		w.store, err = objstore.At(ctx, cmp.Or(request.Checkpoint, w.temporary))
	}
	if err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}

func (w *writer) Begin(ctx context.Context, batchID int64) (sinks.Batch, error) {
	if !w.swept {
		if err := w.sweep(ctx); err != nil {
			return nil, w.failed(err)
		}
		w.swept = true
	}
	return &batch{writer: w, ctx: ctx, id: batchID, lanes: make([]lane, w.request.Lanes)}, nil
}

// sweep removes the files of earlier runs, which by now are either published or never will be.
func (w *writer) sweep(ctx context.Context) error {
	runs, err := w.store.List(ctx, folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, run := range runs {
		if epoch, parseErr := strconv.ParseInt(run.Name, 10, 64); parseErr == nil && epoch < w.request.Epoch {
			err = errors.Join(err, w.store.Delete(ctx, folder+"/"+run.Name))
		}
	}
	return err
}

func (w *writer) failed(err error) error {
	if err == nil {
		return nil
	}
	return fault.Failed("TASK_WRITE_FAILED", "cannot spool rows in %s: %w", w.store.Locate(folder), err).WithHint("%s", objstore.Remedy(err))
}

func (w *writer) Publish(ctx context.Context, batchID int64, data json.RawMessage) error {
	var staged receipt
	if err := json.Unmarshal(data, &staged); err != nil || len(staged.Parts) == 0 && !staged.Empty {
		return fault.Failed("", "the checkpoint's receipt for batch %d is not one of %s", batchID, w.name)
	}
	if err := w.ledger.Publish(batchID, staged.Stamp, func(mark ledger.Mark) error { return w.send(ctx, mark, staged.Parts) }); err != nil {
		return err
	}
	for _, p := range staged.Parts {
		if p.File != "" {
			if err := w.store.Delete(ctx, p.File); err != nil {
				return w.failed(err)
			}
		}
	}
	return nil
}

func (w *writer) send(ctx context.Context, mark ledger.Mark, parts []part) error {
	batchID := mark.Next - 1
	// Keep any error from reading the spool, since the target may report it as its own, or as transient.
	var readErr error
	err := w.target.Send(ctx, mark, func(yield func([]byte, error) bool) {
		for _, p := range parts {
			more, err := p.read(ctx, w.store, func(chunk []byte) bool { return yield(chunk, nil) })
			readErr = err
			if err != nil {
				yield(nil, err)
			}
			if err != nil || !more {
				return
			}
		}
	})
	if fault.IsNewerFormat(readErr) {
		return fault.At(fault.Position{File: w.store.Locate(folder)}, readErr)
	} else if readErr != nil {
		return fault.Failed("", "cannot read batch %d from the spool in %s: %w", batchID, w.store.Locate(folder), readErr).
			WithHint("to compute the batch again, run: %s", fault.RollbackCommand(w.request.Checkpoint, batchID-1))
	}
	return err
}

func (w *writer) Close() error {
	err := w.target.Close()
	if w.temporary != "" {
		err = errors.Join(err, os.RemoveAll(w.temporary))
	}
	return err
}
