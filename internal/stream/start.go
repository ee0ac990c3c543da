package stream

import (
	"cmp"
	"context"
	"errors"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/state"
)

// Start recovers what the checkpoint holds, and runs the job in the background until it or ctx ends.
func Start(ctx context.Context, job Job) (q *Query, err error) {
	defer fault.Recover(&err)
	if err := job.Prepare(ctx); err != nil {
		return nil, err
	}
	if err := job.checkDurable(); err != nil {
		return nil, err
	}
	watched := job.Watcher != nil && job.IsStreaming()
	if watched {
		if err := job.Watcher.Admit(); err != nil {
			return nil, err
		}
	}
	state.SweepSpills(state.Options{SpillDir: job.settings().SpillDir})
	s := &supervisor{job: job, query: newQuery(newID(), newID())}
	s.query.secrets = job.settings().Secrets
	r, err := s.open(ctx, false)
	if errors.As(err, &s.storedNames) {
		if err := s.replan(ctx); err != nil {
			return nil, err
		}
		r, err = s.open(ctx, false)
	}
	if err != nil && !s.canRetryStart(ctx, r, err) {
		return nil, err
	}
	s.query.Name = s.query.secrets.Hide(job.Name)
	s.query.totals.Bounded = job.Trigger.Bounded
	if r.log != nil {
		s.query.ID = r.log.QueryID
	}
	for _, o := range job.Outputs {
		for _, endless := range plan.UnboundedState(o.Plan, o.Mode) {
			job.Logger.Warn(endless.Error())
		}
	}
	if watched {
		s.query.begin(job.Watcher, cmp.Or(job.settings().IdleEvery, defaultIdleEvery))
	}
	go func(openErr error) { s.query.finish(s.run(ctx, r, openErr)) }(err)
	return s.query, nil
}
