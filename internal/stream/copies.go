package stream

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/base/fault"
)

// A sink stops a run when a run from a copy of its checkpoint has written there. The stopped run's last micro-batch is
// then committed but not published, although the sink's mark, which the copy wrote, may say that it is.
// A note in the checkpoint keeps the next run from trusting that mark.
const (
	ownNotes   = ""
	copiedNote = "copied"
)

func (r *runner) copiedMark(batch int64) string { return fmt.Sprint(r.log.Incarnation, " ", batch) }

// noteIfCopied takes the error with which publishing has failed, and returns it. It writes the note if the error points to a copy.
func (r *runner) noteIfCopied(ctx context.Context, commit *commitlog.Commit, cause error) error {
	failure, ok := errors.AsType[*fault.Error](cause)
	if !ok || failure.Condition != fault.ConcurrentQuery {
		return cause
	}
	// This fails, as it should, if the other run is a later one on this very checkpoint.
	_ = r.log.Notes(ownNotes).Put(ctx, copiedNote, []byte(r.copiedMark(commit.Batch)))
	return cause
}

// checkNotCopied refuses to go on from a micro-batch that a sink has rejected.
func (r *runner) checkNotCopied(ctx context.Context) error {
	noted, err := r.log.Notes(ownNotes).Get(ctx, copiedNote)
	if errors.Is(err, fs.ErrNotExist) || err == nil && string(noted) != r.copiedMark(r.last.Batch) {
		return nil
	}
	if err != nil {
		return err
	}
	refusal := fault.Failed(fault.ConcurrentQuery,
		"a copy of this checkpoint took over the output at batch %d, so going on from here may lose or repeat rows", r.last.Batch)
	refusal = refusal.WithHint("go on with the other copy, and remove this one; it is safe to use only if the other has written nothing")
	return r.unlessAccepted(refusal)
}
