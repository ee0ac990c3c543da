package stream

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/base/fault"
)

// Check is a dry run: it says what Start would do with the job's checkpoint, or returns its refusal.
// It writes nothing.
func Check(ctx context.Context, job Job) (notes []string, err error) {
	defer fault.Recover(&err)
	switch err := job.Prepare(ctx); {
	case err != nil:
		return nil, err
	case !job.IsStreaming():
		return nil, fault.Invalid(job.position(), "", "the query reads no stream, so it uses no checkpoint").
			WithHint("read a table with STREAM(name)")
	case job.Checkpoint == nil:
		return nil, fault.Invalid(job.position(), "", "the query has no checkpoint to check").WithHint("name its folder with Checkpoint(dir)")
	}
	log, err := commitlog.OpenReadOnly(ctx, job.Checkpoint)
	if err != nil {
		return nil, err
	}
	if log.Last == nil {
		return []string{"no batch has been committed, so the query starts from the beginning"}, nil
	}
	notes, err = dryRun(job, log)
	stored, needsRenaming := errors.AsType[storedNames](err)
	if !needsRenaming {
		return notes, err
	}
	if job, err = stored.replan(ctx, job); err != nil {
		return nil, err
	}
	return dryRun(job, log)
}

func dryRun(job Job, log *commitlog.Log) (notes []string, err error) {
	e := newExecution(job)
	defer func() { err = cmp.Or(err, e.Env.State.Close()) }()
	if err := e.build(job); err != nil {
		return nil, err
	}
	if err := e.matchCheckpoint(e.masking().Unmask(log.Last)); err != nil {
		return nil, err
	}
	notes = []string{fmt.Sprintf("the query resumes after batch %d", log.Last.Batch)}
	for _, note := range e.notes {
		notes = append(notes, note.Text)
	}
	return notes, nil
}
