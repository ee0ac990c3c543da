package stream

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/base/fault"
)

// Check says what Start would make of the job's checkpoint, or returns its refusal. It writes nothing.
func Check(ctx context.Context, job Job) (notes []string, err error) {
	defer fault.Recover(&err)
	switch err := job.Prepare(ctx); {
	case err != nil:
		return nil, err
	case !job.IsStreaming():
		return nil, fault.Invalid(job.position(), "", "the query reads no stream, so it uses no checkpoint").WithHint("read a table with STREAM(name)")
	case job.Checkpoint == nil:
		return nil, fault.Invalid(job.position(), "", "the query has no checkpoint to check").WithHint("name its folder with Checkpoint(dir)")
	}
	log, err := commitlog.Look(ctx, job.Checkpoint)
	if err != nil {
		return nil, err
	}
	if log.Last == nil {
		return []string{"no batch has been committed, so the query starts from the beginning"}, nil
	}
	notes, err = dryRun(ctx, job, log)
	names, respelled := errors.AsType[respelling](err)
	if !respelled {
		return notes, err
	}
	if job, err = names.replan(ctx, job); err != nil {
		return nil, err
	}
	return dryRun(ctx, job, log)
}

func dryRun(ctx context.Context, job Job, log *commitlog.Log) (notes []string, err error) {
	a := newAssembly(job)
	defer func() { err = cmp.Or(err, a.env.State.Close()) }()
	if err := a.assemble(ctx, job); err != nil {
		return nil, err
	}
	if err := a.accept(a.masking().Unmask(log.Last)); err != nil {
		return nil, err
	}
	notes = []string{fmt.Sprintf("the query resumes after batch %d", log.Last.Batch)}
	for _, n := range a.notes {
		notes = append(notes, n.text)
	}
	return notes, nil
}
