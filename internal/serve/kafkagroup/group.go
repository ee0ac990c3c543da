// Package kafkagroup shares a pipeline that reads Kafka among processes, in the manner of Kafka Streams.
//
// The work is cut into a fixed number of tasks. Each is an ordinary query over the partitions
// whose number leaves its remainder, with a checkpoint of its own. Kafka's group coordinator
// says which process runs which task, and that is only advice: should two run one task,
// its checkpoint lets only the later commit, and the sinks publish each batch once.
package kafkagroup

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/internal/base/task"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/stream"
)

// Options say which group a process joins.
type Options struct {
	// Name is that of the consumer group.
	Name string
	// Tasks is how many a new group has. Zero means as many as the widest topic has partitions, or as the group has already.
	Tasks int32
	// SessionTimeout is how long a process may be silent before its tasks go to others.
	SessionTimeout time.Duration
	Logger         *slog.Logger
	// Joined, if set, is called whenever the process has been told its tasks, even if they are none.
	Joined func()
}

// Run does this process's share of a query's work. Once leave is closed, it finishes the batches in hand,
// gives its tasks up and returns. It does the same if a task fails. Ending ctx abandons the batches.
func Run(ctx context.Context, w arrowstream.Writer, options Options, leave <-chan struct{}) error {
	var (
		store objstore.Store
		proof *proof
	)
	// The sources need the context that the session has given the job.
	var planned context.Context
	_, err := w.Explain(stream.WithReview(ctx, func(ctx context.Context, job *stream.Job) (err error) {
		planned, store = ctx, job.Checkpoint
		proof, err = prove(job)
		return err
	}))
	if err != nil {
		return err
	}
	terms, err := agree(planned, store, proof, options)
	if err != nil {
		return err
	}
	m := newMember(options, terms, func(ctx context.Context, number int32) (*arrowstream.Query, error) {
		ctx = task.With(ctx, &task.Task{Group: terms.ID, Number: number, Of: terms.Tasks, Sources: terms.sources})
		folder := fmt.Sprint(tasksFolder, "/", number)
		return w.Checkpoint(store.Locate(folder)).QueryName(fmt.Sprint("task-", number)).Start(ctx)
	})
	return m.serve(ctx, leave)
}
