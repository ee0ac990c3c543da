package arrowstream

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/arrowexec/userstate"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/dsl"
)

// A TimeMode says which clock drives timeouts and timers. The zero value means that there are none.
type TimeMode uint8

const (
	// ProcessingTime is the time at which each micro-batch starts.
	ProcessingTime = TimeMode(userstate.ProcessingTime)
	// EventTime is the watermark. The input needs one, and its late rows are dropped.
	EventTime = TimeMode(userstate.EventTime)
)

// GroupStateOptions configure MapGroupsWithState and FlatMapGroupsWithState. The zero value works.
type GroupStateOptions struct {
	Timeout TimeMode
	// Initial, if set, is a batch query that gives the state with which the query first starts, in one row for each key.
	// It has the grouping columns, matched by name, and its other columns are that key's state.
	// The first micro-batch calls the function for each of these keys, even if it has no rows.
	Initial *DataFrame
}

// FlatMapGroupsWithState calls f once in each micro-batch for each key that has rows, with
// all of them in source order, and gives the rows that f returns. It then calls f without
// rows for each key whose timeout has passed. Calls for different keys may run at the same time.
//
// K is filled from the key's columns and R from a row's, as in Rows. S is the state, which is checkpointed and
// may gain or lose fields between runs. An error or a panic in f fails the query.
func FlatMapGroupsWithState[K, R, S, O any](
	g Grouped, options GroupStateOptions, f func(key K, rows []R, state *GroupState[S]) ([]O, error),
) DataFrame {
	return withGroupState(g, "FlatMapGroupsWithState", options, f == nil, func(out []O, key K, rows []R, state *GroupState[S]) ([]O, error) {
		results, err := f(key, rows, state)
		return append(out, results...), err
	})
}

// MapGroupsWithState is FlatMapGroupsWithState for a function that gives one row from each call.
func MapGroupsWithState[K, R, S, O any](
	g Grouped, options GroupStateOptions, f func(key K, rows []R, state *GroupState[S]) (O, error),
) DataFrame {
	return withGroupState(g, "MapGroupsWithState", options, f == nil, func(out []O, key K, rows []R, state *GroupState[S]) ([]O, error) {
		result, err := f(key, rows, state)
		return append(out, result), err
	})
}

// withGroupState runs f, which appends its results to its first argument. IsNil says whether the user's function is nil.
func withGroupState[K, R, S, O any](
	g Grouped, name string, options GroupStateOptions, isNil bool, f func([]O, K, []R, *GroupState[S]) ([]O, error),
) DataFrame {
	call := func(out []O, key K, rows []R, state *GroupState[S]) (_ []O, err error) {
		before := state.begin()
		out, err = f(out, key, rows, state)
		state.end(before)
		return out, cmp.Or(state.err, err)
	}
	fields := reflect.TypeFor[GroupState[S]]()
	return g.process(options.Initial, checkCall(name, options.Timeout, isNil), userstate.Program[K, R, GroupState[S], O]{
		Name: name, SparkName: "flatMapGroupsWithState", Time: userstate.TimeMode(options.Timeout),
		Variables: []userstate.Variable{{Name: "state", Field: fields.Field(0)}, {Name: "timeout", Field: fields.Field(1)}},
		OnRows:    call,
		OnTimers: func(out []O, key K, state *GroupState[S]) ([]O, error) {
			state.timedOut = true
			return call(out, key, nil, state)
		},
	})
}

func checkCall(name string, mode TimeMode, isNil bool) error {
	switch {
	case isNil:
		return fault.Invalid(dsl.Caller().Pos(), "", "the function for %s is nil", name)
	case mode > EventTime:
		return fault.Invalid(dsl.Caller().Pos(), "", "there is no time mode %d", mode).WithHint("use ProcessingTime, EventTime or zero")
	}
	return nil
}

// process returns the DataFrame that runs a stateful function over the groups. Err is any mistake in its arguments.
func (g Grouped) process(initial *DataFrame, err error, processor userstate.Processor) DataFrame {
	df := g.input.withError(err)
	node := &sql.Process{Input: df.frame.Query, Processor: processor}
	if initial != nil {
		df = df.withError(initial.check())
		node.Initial = initial.frame.Query
	}
	return df.then(g.keys, func(at sql.At, keys []sql.Expr) sql.Query {
		node.At, node.Keys = at, keys
		return node
	})
}

// A GroupState is one key's state and timeout, and is valid only during one call.
// Each call starts with no timeout, so it must set one again to keep one.
type GroupState[S any] struct {
	value    ValueState[S]
	timeout  ValueState[time.Time]
	timedOut bool
	// err is the first misuse, which fails the query when the call returns.
	err error
}

// begin clears the timeout before a call, and returns the old one.
func (g *GroupState[S]) begin() (before ValueState[time.Time]) {
	before = g.timeout
	g.timeout.cell.Exists = false
	return before
}

// end marks the timeout to be stored only if the call has left it different from before.
func (g *GroupState[S]) end(before ValueState[time.Time]) {
	now := &g.timeout
	now.cell.Changed = now.cell.Exists != before.cell.Exists || now.cell.Exists && !now.stored.Equal(before.stored)
	// A timeout fires only when the clock is strictly past it, and the clocks count in milliseconds.
	now.cell.Expiry = now.stored.UnixMicro() + 1000
}

// Get returns the state, or the zero value and false if there is none. Changing it has no effect without Update.
func (g *GroupState[S]) Get() (S, bool) { return g.value.Get() }

// Update replaces the state.
func (g *GroupState[S]) Update(state S) { g.value.Set(state) }

// Remove deletes the state. Nothing else does, not even a timeout.
func (g *GroupState[S]) Remove() { g.value.Clear() }

// TimedOut reports whether this call is for the key's timeout, and so has no rows.
func (g *GroupState[S]) TimedOut() bool { return g.timedOut }

// ProcessingTime returns when the micro-batch started. A replay of it sees the same time.
func (g *GroupState[S]) ProcessingTime() time.Time { return clockOf(g.value.cell) }

// Watermark returns the micro-batch's watermark, or the zero time if the input has none.
func (g *GroupState[S]) Watermark() time.Time { return watermarkOf(g.value.cell) }

func clockOf(c userstate.Cell) time.Time { return time.UnixMicro(c.Clock).UTC() }

func watermarkOf(c userstate.Cell) time.Time {
	if c.Watermark == arrowexec.NoTime {
		return time.Time{}
	}
	return time.UnixMicro(c.Watermark).UTC()
}

// SetTimeoutDuration has the key time out once the processing time has moved on by more than d.
func (g *GroupState[S]) SetTimeoutDuration(d time.Duration) {
	switch {
	case g.value.cell.Time != userstate.ProcessingTime:
		g.err = cmp.Or(g.err, errors.New("SetTimeoutDuration needs the option Timeout: ProcessingTime"))
	case d < time.Millisecond:
		g.err = cmp.Or(g.err, fmt.Errorf("the timeout %s is less than a millisecond", d))
	default:
		g.timeout.Set(g.ProcessingTime().Add(d).Truncate(time.Millisecond))
	}
}

// SetTimeoutTimestamp has the key time out once the watermark passes a time. The time must not be before the watermark.
func (g *GroupState[S]) SetTimeoutTimestamp(at time.Time) {
	switch {
	case g.value.cell.Time != userstate.EventTime:
		g.err = cmp.Or(g.err, errors.New("SetTimeoutTimestamp needs the option Timeout: EventTime"))
	case at.Before(g.Watermark()):
		g.err = cmp.Or(g.err, fmt.Errorf("the timeout %s is before the watermark %s; use the later of the two",
			at.UTC().Format(time.RFC3339Nano), g.Watermark().Format(time.RFC3339Nano)))
	default:
		g.timeout.Set(at.UTC().Truncate(time.Millisecond))
	}
}
