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

// Rollback makes a batch the checkpoint's last, or empties it for batch -1, in a
// new incarnation. It stops a query that is running, and removes later batches and
// damaged files. It returns the batch that was last before, as far as the files tell.
func Rollback(ctx context.Context, store objstore.Store, batch int64) (was int64, err error) {
	// Looking before the claim spares a running query from being stopped for nothing.
	s, err := surveyFor(ctx, store, batch)
	if err != nil {
		return 0, err
	}
	l := &Log{store: store}
	if err := l.claim(ctx, claim{RunID: rand.Text()}, false, s.found.lastEpoch()); err != nil {
		return 0, l.failed(err)
	}
	if s, err = surveyFor(ctx, store, batch); err != nil {
		return 0, err
	}
	span, _ := s.spanOf(batch)
	l.QueryID, l.lineage, l.retained, l.Incarnation = s.QueryID, s.lineage, span.First, nextIncarnation(s.Incarnation)
	if batch >= 0 {
		l.Last = &s.commits[batch].Commit
	}
	// The start record is the one step from the old checkpoint to the new.
	if err = l.start(ctx, s.found); err == nil {
		err = s.mend(ctx)
	}
	return slices.Max(append(s.batches, s.shownCommitted(s.found))), l.Explain(ctx, l.failed(err))
}

// nextIncarnation goes by the clock, so that a backup that is restored twice gives two.
func nextIncarnation(previous int64) int64 { return max(previous+1, time.Now().UnixMilli()) }

// surveyFor fails unless the checkpoint can be rolled back to a batch.
func surveyFor(ctx context.Context, store objstore.Store, batch int64) (*survey, error) {
	s, err := takeSurvey(ctx, store, true)
	if err != nil {
		return nil, err
	}
	if s.QueryID == "" {
		return nil, advise(ctx, store, s.faults[metadataName])
	}
	if _, whole := s.spanOf(batch); whole || batch == -1 {
		return s, nil
	}
	choices := []string{"-1 for the start"}
	for _, span := range s.whole {
		choices = append(choices, fmt.Sprint(span))
	}
	return nil, fault.Invalid(fault.Position{File: store.Locate("")}, "", "batch %d cannot be restored: the checkpoint does not hold all of it", batch).
		WithHint("choose from: %s", strings.Join(choices, ", "))
}

// mend removes the damaged files, none of which is needed any more, and writes the metadata again.
func (s *survey) mend(ctx context.Context) error {
	for name, flaw := range s.faults {
		if !isMissing(flaw) && name != metadataName && name != twinName {
			if err := s.store.Delete(ctx, name); err != nil {
				return err
			}
		}
	}
	return errors.Join(s.writeMetadata(ctx, twinName), s.writeMetadata(ctx, metadataName))
}
