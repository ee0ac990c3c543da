package commitlog

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
)

// Rollback makes a batch the checkpoint's last, or empties the checkpoint if batch is -1, and starts a new incarnation. It
// stops a running query, and removes later batches and damaged files. It returns the previous last batch, as far as the files
// show it.
func Rollback(ctx context.Context, store objstore.Store, batch int64) (was int64, err error) {
	// Checking before the claim keeps a rollback that will be refused from fencing a running query.
	s, err := auditForRollback(ctx, store, batch)
	if err != nil {
		return 0, err
	}
	l := &Log{store: store}
	if err := l.claim(ctx, claim{RunID: rand.Text()}, false, s.found.lastEpoch()); err != nil {
		return 0, l.failed(err)
	}
	if s, err = auditForRollback(ctx, store, batch); err != nil {
		return 0, err
	}
	span, _ := s.spanOf(batch)
	l.QueryID, l.lineage, l.retained, l.Incarnation = s.QueryID, s.lineage, span.First, nextIncarnation(s.Incarnation)
	if batch >= 0 {
		l.Last = &s.commits[batch].Commit
	}
	// Writing the start record switches atomically from the old checkpoint to the new.
	if err = l.start(ctx, s.found); err == nil {
		err = s.repair(ctx)
	}
	return slices.Max(append(s.batches, s.lastCommitted(s.found))), l.Explain(ctx, l.failed(err))
}

// nextIncarnation uses the clock, so that restoring one backup twice gives two different incarnations.
func nextIncarnation(previous int64) int64 { return max(previous+1, time.Now().UnixMilli()) }

// auditForRollback fails unless the checkpoint can be rolled back to a batch.
func auditForRollback(ctx context.Context, store objstore.Store, batch int64) (*audit, error) {
	s, err := runAudit(ctx, store, true)
	if err != nil {
		return nil, err
	}
	if s.QueryID == "" {
		return nil, withRollbackHint(ctx, store, s.faults[metadataName])
	}
	if _, restorable := s.spanOf(batch); restorable || batch == -1 {
		return s, nil
	}
	choices := []string{"-1 for the start"}
	for _, span := range s.restorable {
		choices = append(choices, fmt.Sprint(span))
	}
	at := fault.Position{File: store.Locate("")}
	return nil, fault.Invalid(at, "", "batch %d cannot be restored: the checkpoint does not hold all of it", batch).
		WithHint("choose from: %s", strings.Join(choices, ", "))
}

// repair removes the damaged files, none of which is needed any more, and writes the metadata again.
func (s *audit) repair(ctx context.Context) error {
	for name, fileErr := range s.faults {
		if !isMissing(fileErr) && name != metadataName && name != metadataCopyName {
			if err := s.store.Delete(ctx, name); err != nil {
				return err
			}
		}
	}
	return errors.Join(s.writeMetadata(ctx, metadataCopyName), s.writeMetadata(ctx, metadataName))
}
