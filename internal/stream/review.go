package stream

import "context"

type reviewKey struct{}

// WithReview returns a context in which each job that has been prepared is shown to review, which may
// refuse it or change its settings. It is for the commands that run a pipeline on more than one machine.
func WithReview(ctx context.Context, review func(context.Context, *Job) error) context.Context {
	return context.WithValue(ctx, reviewKey{}, review)
}

func (job *Job) review(ctx context.Context) error {
	if review, ok := ctx.Value(reviewKey{}).(func(context.Context, *Job) error); ok {
		return review(ctx, job)
	}
	return nil
}
