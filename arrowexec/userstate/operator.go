package userstate

import (
	"fmt"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/typed"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/dense"
	"github.com/arrowstream/arrowstream/state"
)

type operator[K, R, S, O any] struct {
	*bound[K, R, S, O]
	env     arrowexec.Env
	arena   *kernels.Arena
	clock   *int64
	scratch bool
	// keyCount is the number of key columns.
	keyCount int
	moment   Moment

	// pending holds two lists for each key of the micro-batch: its rows, and its initial state.
	pending *state.Table
	lists   [2]dense.Accumulator
	// variableTables has one for each variable. The last holds the timers.
	variableTables []*variableTable
	// fired is the time through which timers fire in this micro-batch.
	fired int64
}

func newOperator[K, R, S, O any](b *bound[K, R, S, O], keys []types.Field, env arrowexec.Env, clock *int64, scratch bool) Operator {
	o := &operator[K, R, S, O]{bound: b, env: env, arena: env.NewArena(), clock: clock, scratch: scratch, keyCount: len(keys)}
	var keyTypes []arrow.DataType
	for _, key := range keys {
		keyTypes = append(keyTypes, key.Type.Arrow())
	}
	o.pending = env.NewTable(state.Spec{Keys: keyTypes, Scratch: true, NewValues: func() dense.Store {
		both := &dense.Stores{}
		for i, c := range []columns{b.row, b.initial} {
			o.lists[i] = dense.NewCollect(arrow.ListOf(c.structType()))
			both.Add(o.lists[i])
		}
		return both
	}})
	for i, v := range b.variables {
		o.variableTables = append(o.variableTables, newVariableTable(env, v, keyTypes, scratch, i == len(b.variables)-1))
	}
	return o
}

func (c columns) structType() arrow.DataType {
	if c.all == nil {
		return arrow.StructOf()
	}
	return c.all.Arrow()
}

func (o *operator[K, R, S, O]) Push(in arrowexec.Batch, _ arrowexec.Emit) error {
	return o.hold(in, 0, o.row)
}

type pushFunc func(arrowexec.Batch) error

func (f pushFunc) Push(in arrowexec.Batch, _ arrowexec.Emit) error { return f(in) }

func (o *operator[K, R, S, O]) Initial() arrowexec.Operator {
	return pushFunc(func(in arrowexec.Batch) error { return o.hold(in, 1, o.initial) })
}

// hold appends each row to one of the two pending lists of its key.
func (o *operator[K, R, S, O]) hold(in arrowexec.Batch, list int, of columns) error {
	a := o.arena
	return state.InChunks(a, in, func(in arrowexec.Batch) error {
		ids, _, err := o.pending.Insert(a, in.Columns[:o.keyCount], in.Rows)
		if err != nil {
			return err
		}
		var fields []arrow.Array
		for _, col := range in.Columns[o.keyCount:] {
			fields = append(fields, kernels.Decode(a, col))
		}
		return o.lists[list].Update(a, ids, []arrow.Array{column.NewStruct(a, of.structType(), in.Rows, fields, nil)})
	}, o.pending)
}

// EndBatch calls the keys that have rows, and then those whose timers are due.
func (o *operator[K, R, S, O]) EndBatch(watermark arrowexec.Watermark, emit arrowexec.Emit) error {
	o.moment, o.fired = Moment{o.Time, *o.clock, watermark.Current}, math.MinInt64
	last := len(o.variableTables) - 1
	for _, s := range o.variableTables[:last] {
		if err := s.table.Expire(o.moment.Clock, nil); err != nil {
			return err
		}
	}
	err := o.pending.All(func(a *kernels.Arena, ids []int32) error {
		pending := arrowexec.Batch{Columns: append(o.pending.Keys(a, ids), o.pending.Values(a, ids)...), Rows: len(ids)}
		return state.InChunks(o.arena, pending, func(part arrowexec.Batch) error { return o.callWithRows(part, emit) }, o.tables()...)
	})
	if err != nil {
		return err
	}
	if err := o.pending.Clear(); err != nil || o.Time == NoTime || o.scratch {
		return err
	}
	o.fired = o.moment.Clock
	if o.Time == EventTime {
		o.fired = o.moment.Watermark
	}
	timers := o.variableTables[last].table
	return timers.Expire(o.fired, func(a *kernels.Arena, ids []int32) error {
		due := arrowexec.Batch{Columns: timers.Keys(a, ids), Rows: len(ids)}
		return state.InChunks(o.arena, due, func(part arrowexec.Batch) error {
			these := ids[:part.Rows]
			ids = ids[part.Rows:]
			return o.callWithTimers(part, these, emit)
		}, o.tables()[:last]...)
	})
}

// A callGroup is some keys for which the user's code is about to be called, with their states.
type callGroup[K, S any] struct {
	columns arrowexec.Batch
	keys    []K
	states  []S
	at      typed.Addresses
}

// begin loads the keys' states. Timers are the ids of their timers, if that table is being visited.
func (o *operator[K, R, S, O]) begin(keys arrowexec.Batch, timers []int32) (r callGroup[K, S], err error) {
	r = callGroup[K, S]{columns: keys, keys: make([]K, keys.Rows), states: make([]S, keys.Rows)}
	r.at = typed.Each(r.states)
	if err := o.keys.decode(o.arena, keys.Pick(o.keys.reads).Columns, typed.Each(r.keys)); err != nil {
		return r, fault.At(o.at, err)
	}
	for _, s := range o.variableTables {
		ids := timers
		if !s.isTimers || timers == nil {
			if ids, err = s.table.Find(o.arena, keys.Columns, keys.Rows); err != nil {
				return r, err
			}
		}
		if err := s.load(o.arena, ids, r.at, &o.moment); err != nil {
			return r, fault.At(o.at, err)
		}
	}
	return r, nil
}

func (o *operator[K, R, S, O]) callWithRows(pending arrowexec.Batch, emit arrowexec.Emit) error {
	a := o.arena
	r, err := o.begin(arrowexec.Batch{Columns: pending.Columns[:o.keyCount], Rows: pending.Rows}, nil)
	if err != nil {
		return err
	}
	if err := o.initialize(r, pending.Columns[o.keyCount+1]); err != nil {
		return fault.At(o.at, err)
	}
	offsets, all := column.Elements(pending.Columns[o.keyCount])
	first, end := offsets[0], offsets[pending.Rows]
	rows := make([]R, end-first)
	if err := o.row.decode(a, column.Fields(column.Slice(a, all, int(first), int(end))), typed.Each(rows)); err != nil {
		return fault.At(o.at, err)
	}
	return o.call(r, nil, emit, func(out []O, i int) ([]O, error) {
		return o.OnRows(out, r.keys[i], slices.Clip(rows[offsets[i]-first:offsets[i+1]-first]), &r.states[i])
	})
}

// initialize gives the first variable its value from the keys' lists of initial states.
func (o *operator[K, R, S, O]) initialize(r callGroup[K, S], lists arrow.Array) error {
	offsets, all := column.Elements(lists)
	if offsets[0] == offsets[len(r.keys)] {
		return nil
	}
	var to typed.Addresses
	for i, state := range r.at.Field(o.variables[0].stored) {
		switch offsets[i+1] - offsets[i] {
		case 0:
		case 1:
			cell := o.variables[0].cellOf(r.at[i])
			cell.Exists, cell.Changed = true, true
			to = append(to, state)
		default:
			return fault.Failed("STATEFUL_PROCESSOR_CANNOT_REINITIALIZE_STATE_ON_KEY",
				"the initial state has several rows for the key %v", r.keys[i]).
				WithHint("aggregate it, or drop its duplicates")
		}
	}
	return o.initial.decode(o.arena, column.Fields(column.Slice(o.arena, all, int(offsets[0]), int(offsets[len(r.keys)]))), to)
}

func (o *operator[K, R, S, O]) callWithTimers(keys arrowexec.Batch, timers []int32, emit arrowexec.Emit) error {
	r, err := o.begin(keys, timers)
	if err != nil {
		return err
	}
	return o.call(r, timers, emit, func(out []O, i int) ([]O, error) { return o.OnTimers(out, r.keys[i], &r.states[i]) })
}

// call runs the user's code for each key of a callGroup, emits what it gives, and stores what it has changed.
func (o *operator[K, R, S, O]) call(r callGroup[K, S], timers []int32, emit arrowexec.Emit, each func(out []O, i int) ([]O, error)) error {
	a := o.arena
	var out []O
	for next := 0; next < len(r.keys); out = out[:0] {
		err := func() (err error) {
			defer fault.RecoverUser(&err, o.Name)
			for ; next < len(r.keys) && len(out) < o.env.Rows(); next++ {
				if out, err = each(out, next); err != nil {
					return fault.OfUser(fmt.Sprintf("%s for the key %v", o.Name, r.keys[next]), err)
				}
			}
			return nil
		}()
		if err != nil {
			return fault.At(o.at, err)
		}
		err = o.env.Chunks(a, len(out), func(from, to int) error { return emit(o.output.EncodeRows(a, typed.Each(out[from:to]))) })
		if err != nil {
			return err
		}
	}
	for _, s := range o.variableTables {
		if s.isTimers && timers != nil {
			s.rearm(a, timers, r.at, o.fired)
		} else if err := s.store(a, r.columns, r.at); err != nil {
			return err
		}
	}
	return nil
}

func (o *operator[K, R, S, O]) Tables() []*state.Table { return o.tables() }

func (o *operator[K, R, S, O]) tables() (tables []*state.Table) {
	for _, s := range o.variableTables {
		tables = append(tables, s.table)
	}
	return tables
}

func (o *operator[K, R, S, O]) NextTimer() (int64, error) {
	return o.variableTables[len(o.variableTables)-1].table.Earliest(math.MinInt64)
}

// TakeCounts leaves the timers out, as Spark does.
func (o *operator[K, R, S, O]) TakeCounts() (updated, removed int64) {
	for _, s := range o.variableTables[:len(o.variableTables)-1] {
		updated += s.table.Stats().Updated
		removed += s.table.Stats().Removed
	}
	return updated, removed
}
