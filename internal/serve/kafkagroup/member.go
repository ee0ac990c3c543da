package kafkagroup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/stream"
)

// A member runs the tasks that the coordinator gives one process.
type member struct {
	Options
	config groupConfig
	start  starter
	// ctx is the parent context of all tasks, and failures holds the first reason to leave the group.
	ctx      context.Context
	failures chan error
	// count is the number of running tasks, which share the process's memory.
	count atomic.Int64

	mu sync.Mutex
	// held holds each task from its assignment until it has ended.
	held    map[int32]*assignment
	leaving bool
}

type starter func(ctx context.Context, task int32) (*arrowstream.Query, error)

// An assignment is one period in which the process runs a task. release stops it
// after the current micro-batch, and abort stops it at once.
type assignment struct {
	release, abort context.CancelFunc
	done           chan struct{}
}

func newMember(options Options, config groupConfig) *member {
	return &member{Options: options, config: config, failures: make(chan error, 1), held: map[int32]*assignment{}}
}

// shareMemory divides the process's memory among the tasks that it runs.
func (m *member) shareMemory(_ context.Context, job *stream.Job) error {
	for _, o := range job.Outputs {
		o.Settings.MemorySharers = func() int { return int(m.count.Load()) }
	}
	return nil
}

// leaveTimeout is how long a process tries to leave the group cleanly. If it
// cannot, the group waits for its session to time out.
const leaveTimeout = 5 * time.Second

// serve joins the group and runs its tasks until leave is closed, ctx ends or a task fails. It then hands the tasks over.
func (m *member) serve(ctx context.Context, leave <-chan struct{}) (err error) {
	m.ctx = ctx
	connected, disconnect := context.WithCancel(context.WithoutCancel(ctx))
	defer disconnect()
	kafka, err := m.join(connected)
	if err != nil {
		return err
	}
	var listening sync.WaitGroup
	listening.Go(func() { m.listen(connected, kafka) })
	select {
	case <-leave:
	case <-ctx.Done():
	case err = <-m.failures:
	}

	// Heartbeats continue until the tasks have committed, so that no other process takes one over too early.
	m.mu.Lock()
	m.leaving = true
	tasks := slices.Sorted(maps.Keys(m.held))
	m.mu.Unlock()
	m.handOver(kafka, tasks)
	defer time.AfterFunc(leaveTimeout, disconnect).Stop()
	kafka.Close()
	listening.Wait()
	select {
	case failure := <-m.failures:
		return cmp.Or(err, failure)
	default:
		return cmp.Or(err, context.Cause(ctx))
	}
}

func (m *member) fail(err error) {
	select {
	case m.failures <- err:
	default:
	}
}

// take starts tasks concurrently, since one task's recovery may wait for a transaction that only another's recovery can end.
func (m *member) take(kafka *kgo.Client, tasks []int32) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.leaving {
		return
	}
	tasks = slices.DeleteFunc(slices.Sorted(slices.Values(tasks)), func(number int32) bool { return m.held[number] != nil })
	if len(tasks) > 0 {
		m.Logger.Info(fmt.Sprint("taking tasks ", tasks))
	}
	m.count.Add(int64(len(tasks)))
	for _, number := range tasks {
		running, abort := context.WithCancel(m.ctx)
		wanted, release := context.WithCancel(running)
		h := &assignment{release, abort, make(chan struct{})}
		m.held[number] = h
		go func() {
			defer close(h.done)
			defer abort()
			if err := m.run(running, wanted, kafka, number); err != nil && running.Err() == nil {
				m.fail(fmt.Errorf("task %d: %w", number, err))
			}
			m.count.Add(-1)
			m.mu.Lock()
			defer m.mu.Unlock()
			delete(m.held, number)
		}()
	}
	if m.Joined != nil {
		m.Joined()
	}
}

func (m *member) handOver(_ *kgo.Client, tasks []int32) {
	if ended := m.end(tasks, func(h *assignment) { h.release() }); ended != nil {
		m.Logger.Info(fmt.Sprint("handed over tasks ", ended))
	}
}

func (m *member) abandon(_ *kgo.Client, tasks []int32) {
	if ended := m.end(tasks, func(h *assignment) { h.abort() }); ended != nil {
		m.Logger.Warn(fmt.Sprint("lost tasks ", ended, ", which go on from their checkpoints"))
	}
}

// end stops the given tasks, waits for them, and returns those that were running.
func (m *member) end(tasks []int32, how func(*assignment)) (ended []int32) {
	m.mu.Lock()
	held := maps.Clone(m.held)
	m.mu.Unlock()
	for _, number := range slices.Sorted(slices.Values(tasks)) {
		if h := held[number]; h != nil {
			how(h)
			ended = append(ended, number)
		}
	}
	for _, number := range ended {
		<-held[number].done
	}
	return ended
}

// run runs a task for as long as it is wanted. Another process that was paused while starting the task may wake up
// and fence this one. That process then finds that it is no longer a member, and this one starts the task again.
func (m *member) run(ctx, wanted context.Context, kafka *kgo.Client, number int32) error {
	for wanted.Err() == nil {
		if m.isMember(wanted, kafka) {
			err := m.runOnce(ctx, wanted, number)
			if err == nil || ctx.Err() != nil || !isFenced(err) && m.isMember(ctx, kafka) {
				return err
			}
			m.Logger.Warn(fmt.Sprintf("task %d has stopped, and starts again if it is still this process's", number), "cause", err)
		}
		select {
		case <-wanted.Done():
		case <-time.After(heartbeat):
		}
	}
	return nil
}

func (m *member) runOnce(ctx, wanted context.Context, number int32) error {
	query, err := m.start(ctx, number)
	if err != nil {
		return err
	}
	_ = query.Await(wanted) // Stop returns the query's own error.
	return query.Stop(context.WithoutCancel(ctx))
}

// isFenced reports whether the checkpoint or a sink has rejected a run because another has taken over.
func isFenced(err error) bool {
	failure, ok := errors.AsType[*fault.Error](err)
	return ok && failure.Condition == "CONCURRENT_QUERY"
}
