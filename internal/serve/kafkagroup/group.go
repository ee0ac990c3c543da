// Package kafkagroup shares a pipeline that reads Kafka among processes, in the manner of Kafka Streams.
//
// The work is divided into a fixed number of tasks. Task i of n is an ordinary query, with its own checkpoint, over the
// partitions whose number is i modulo n. Kafka's group coordinator assigns tasks to processes, but correctness does not depend
// on it: if two processes run one task, its checkpoint lets only the later one commit, and the sinks publish each batch once.
package kafkagroup

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/internal/base/task"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/session"
	"github.com/arrowstream/arrowstream/internal/stream"
)

// Options say which group a process joins.
type Options struct {
	// Name is the name of the consumer group.
	Name string
	// Tasks is the number of tasks in a new group. Zero means the number that the group
	// already has or, for a new group, the highest partition count among its topics.
	Tasks int32
	// SessionTimeout is how long a process may be silent before its tasks go to others.
	SessionTimeout time.Duration
	Logger         *slog.Logger
	// Joined, if set, is called whenever the process has received an assignment, even an empty one.
	Joined func()
}

// Run does this process's share of a query's work. Once leave is closed, it finishes the current micro-batches,
// gives up its tasks and returns. It does the same if a task fails. Cancelling ctx abandons the micro-batches.
func Run(ctx context.Context, w arrowstream.Writer, options Options, leave <-chan struct{}) error {
	var (
		store objstore.Store
		proof *proof
	)
	// The sources need the context that the session has given the job.
	var planned context.Context
	session.SpecOf(&w).Review = func(ctx context.Context, job *stream.Job) (err error) {
		planned, store = ctx, job.Checkpoint
		proof, err = prove(job)
		return err
	}
	if _, err := w.Explain(ctx); err != nil {
		return err
	}
	config, err := loadConfig(planned, store, proof, options)
	if err != nil {
		return err
	}
	m := newMember(options, config)
	m.start = func(ctx context.Context, number int32) (*arrowstream.Query, error) {
		folder := fmt.Sprint(tasksFolder, "/", number)
		writer := w.Checkpoint(store.Locate(folder)).QueryName(fmt.Sprint("task-", number))
		spec := session.SpecOf(&writer)
		spec.Task = &task.Task{Group: config.ID, Number: number, Of: config.Tasks, Sources: config.sources}
		spec.Review = m.shareMemory
		return writer.Start(ctx)
	}
	return m.serve(ctx, leave)
}
