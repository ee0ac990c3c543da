// Package ledger publishes each batch exactly once to a destination that can store
// a progress mark in the same transaction as the rows.
//
// Comparing the mark with the checkpoint shows whether a batch has been published, whether
// the checkpoint is stale, and whether the destination has lost batches. A Record beside
// the rows lets a stream with another checkpoint tell that it would repeat them.
package ledger

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"sync/atomic"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/sinks"
)

// A Mark says that an incarnation of a query has published all its batches before
// Next. The zero Mark means that nothing was published.
type Mark struct {
	Incarnation int64 `json:"incarnation,omitempty"`
	Next        int64 `json:"next"`
}

// Covers reports whether m is equal to or later than other.
func (m Mark) Covers(other Mark) bool {
	return cmp.Or(cmp.Compare(m.Incarnation, other.Incarnation), cmp.Compare(m.Next, other.Next)) >= 0
}

// A Ledger tracks which batches are published, for one run of a query.
type Ledger struct {
	name    string
	request sinks.Request
	next    atomic.Int64
	// incarnation is that of the destination's mark. Only Publish uses it.
	incarnation int64
}

// A Stamp records the ledger's state when a batch was staged. It is stored in the batch's receipt.
type Stamp struct {
	// After is the first batch that was not yet known to be published at that time.
	After       int64 `json:"after,omitempty"`
	Incarnation int64 `json:"incarnation,omitempty"`
	// Empty means that the batch has nothing to send, and that the stamp is its whole receipt.
	Empty bool `json:"empty,omitempty"`
}

// Open compares the destination's mark with the checkpoint. It refuses a stale checkpoint,
// and warns if a rollback will write rows again. name is the sink's name, for messages.
func Open(name string, found Mark, request sinks.Request) (*Ledger, error) {
	l, resumed := &Ledger{name: name, request: request, incarnation: found.Incarnation}, Mark{request.Incarnation, request.NextBatch}
	if !resumed.Covers(found) {
		return nil, fault.Failed("",
			"the checkpoint is older than the output in %s, so going on from batch %d would write rows twice", name, resumed.Next).
			WithHint("use the latest checkpoint; or accept that, with: %s", fault.RollbackCommand(request.Checkpoint, resumed.Next-1))
	}
	if found.Next > resumed.Next {
		request.Logger.Warn(fmt.Sprintf("the checkpoint was rolled back, so the rows of batches %d to %d are written to %s again",
			resumed.Next, found.Next-1, name))
	}
	l.next.Store(min(found.Next, resumed.Next))
	return l, nil
}

// CheckOwnership is called before a batch is published, with the destination's current mark. If that is ahead
// of what this run has published, another run is writing: a later one, or one on a copy of the checkpoint.
func (l *Ledger) CheckOwnership(batchID int64, found Mark) error {
	if batchID >= l.request.NextBatch && found.Covers(Mark{l.request.Incarnation, l.next.Load() + 1}) {
		return Fenced(l.name)
	}
	return nil
}

// Stamp returns the stamp for a batch that is being staged.
func (l *Ledger) Stamp() Stamp {
	return Stamp{After: l.next.Load(), Incarnation: l.request.Incarnation}
}

// EmptyReceipt returns the receipt of a batch that has nothing to send. A run that resumes
// from that batch needs it to detect that the destination has lost earlier batches.
func (l *Ledger) EmptyReceipt() (json.RawMessage, error) {
	stamp := l.Stamp()
	stamp.Empty = true
	if stamp.After == 0 {
		return nil, nil
	}
	return json.Marshal(stamp)
}

// Publish calls send to store a batch with its mark, unless the batch is already published. If the staged
// data is gone, as it is after publishing, send must return an error that matches fs.ErrNotExist.
func (l *Ledger) Publish(batchID int64, staged Stamp, send func(Mark) error) error {
	next, after := l.next.Load(), staged.After
	switch {
	case batchID < next && staged.Incarnation <= l.incarnation:
		// Already published. A mark from before a rollback proves nothing about a batch staged after it.
		return nil
	case next > 0 && next < after:
		return fault.Failed("",
			"%s has no record of the batches from %d on, which were written to it; it may have been restored from a backup", l.name, next).
			WithHint("to write them again, run: %s; to go on without them, remove the query's mark from it",
				fault.RollbackCommand(l.request.Checkpoint, next-1))
	case next < after:
		if err := AcceptLoss(l.request); err != nil {
			return err
		}
	}
	if staged.Empty {
		return nil
	}
	err := send(Mark{l.request.Incarnation, batchID + 1})
	if next == 0 && batchID < l.request.NextBatch && errors.Is(err, fs.ErrNotExist) {
		// The destination has no mark and the batch is no longer staged, so it was
		// published to a destination that has since been removed.
		return AcceptLoss(l.request)
	}
	if err != nil {
		return err
	}
	l.next.Store(batchID + 1)
	l.incarnation = l.request.Incarnation
	return nil
}
