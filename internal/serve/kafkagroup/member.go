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
	terms terms
	start starter
	// ctx is that of all tasks, and failures holds the first reason to leave the group.
	ctx      context.Context
	failures chan error
	// count is how many tasks share the process's memory.
	count atomic.Int64

	mu sync.Mutex
	// held has each task from when it is given until it has ended.
	held    map[int32]*holding
	leaving bool
}

type starter func(ctx context.Context, task int32) (*arrowstream.Query, error)

// A holding is one spell of running a task. Release has it finish the batch in hand, and abort does not.
type holding struct {
	release, abort context.CancelFunc
	done           chan struct{}
}

func newMember(options Options, terms terms, start starter) *member {
	return &member{Options: options, terms: terms, start: start, failures: make(chan error, 1), held: map[int32]*holding{}}
}

// leavePatience is how long a process waits to say goodbye. Without that, the group waits for its session to time out.
const leavePatience = 5 * time.Second

func (m *member) serve(ctx context.Context, leave <-chan struct{}) (err error) {
	m.ctx = stream.WithReview(ctx, func(_ context.Context, job *stream.Job) error {
		for _, o := range job.Outputs {
			o.Settings.MemorySharers = func() int { return int(m.count.Load()) }
		}
		return nil
	})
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

	// Heartbeats go on until the tasks have committed, so that nobody takes one over before.
	m.mu.Lock()
	m.leaving = true
	tasks := slices.Sorted(maps.Keys(m.held))
	m.mu.Unlock()
	m.handOver(kafka, tasks)
	defer time.AfterFunc(leavePatience, disconnect).Stop()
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

// take starts tasks side by side: one's recovery may wait for a transaction that only another's can end.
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
		h := &holding{release, abort, make(chan struct{})}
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
	if ended := m.end(tasks, func(h *holding) { h.release() }); ended != nil {
		m.Logger.Info(fmt.Sprint("handed over tasks ", ended))
	}
}

func (m *member) abandon(_ *kgo.Client, tasks []int32) {
	if ended := m.end(tasks, func(h *holding) { h.abort() }); ended != nil {
		m.Logger.Warn(fmt.Sprint("lost tasks ", ended, ", which go on from their checkpoints"))
	}
}

// end returns those of the tasks that were running, once they have ended.
func (m *member) end(tasks []int32, how func(*holding)) (ended []int32) {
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

// run runs a task for as long as it is wanted. A process that was paused as it started the
// task may wake and fence this one; it then finds that it is no member, and this one starts again.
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
	_ = query.Await(wanted) // Stop returns the query's own error
	return query.Stop(context.WithoutCancel(ctx))
}

// isFenced reports whether the checkpoint or a sink has turned a run away for another.
func isFenced(err error) bool {
	failure, ok := errors.AsType[*fault.Error](err)
	return ok && failure.Condition == "CONCURRENT_QUERY"
}
