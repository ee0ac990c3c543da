package arrowstream

import (
	"cmp"
	"errors"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/arrowstream/arrowstream/arrowexec/userstate"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/typed"
	"github.com/arrowstream/arrowstream/internal/sql/dsl"
)

// A Processor is the code of TransformWithState. S is a struct whose fields are
// each a ValueState, ListState or MapState. They are stored by name, so fields
// may be added and removed between runs. K, R and O are as for FlatMapGroupsWithState.
type Processor[K, R, S, O any] struct {
	// OnRows is called once in each micro-batch for each key that has rows, with all of them in source order.
	OnRows func(key K, rows []R, state *S, timers *Timers) ([]O, error)
	// OnTimer is called after OnRows, for each timer that is due. One key's timers fire in order.
	OnTimer func(key K, at time.Time, state *S, timers *Timers) ([]O, error)
	// Time is the clock that timers follow.
	Time TimeMode
	// TTL gives, by the name of a field of S, the processing time for which a value,
	// an element or an entry lasts after it was written. Fields without a TTL never expire.
	TTL map[string]time.Duration
	// EventTimeColumn names a field of O as the output's event time, for stateful operators that follow.
	EventTimeColumn string
}

// withTimers is everything that is stored for a key: the user's state and the timers.
type withTimers[S any] struct {
	state  S
	timers Timers
}

// TransformWithState runs a processor over the groups, and gives the rows that it returns.
func TransformWithState[K, R, S, O any](g Grouped, p Processor[K, R, S, O]) DataFrame {
	const name = "TransformWithState"
	variables, err := variablesOf(reflect.TypeFor[S](), p.TTL)
	if err == nil && p.OnTimer != nil && p.Time == 0 {
		err = fault.Invalid(dsl.Caller().Pos(), "", "OnTimer would never be called").WithHint("set Time to ProcessingTime or EventTime")
	}
	return g.process(nil, cmp.Or(err, checkCall(name, p.Time, p.OnRows == nil)), userstate.Program[K, R, withTimers[S], O]{
		Name: name, SparkName: "transformWithStateExec", Time: userstate.TimeMode(p.Time), OutputTime: p.EventTimeColumn,
		Variables: append(variables, userstate.Variable{Name: "_timers", Field: reflect.TypeFor[withTimers[S]]().Field(1)}),
		OnRows: func(out []O, key K, rows []R, s *withTimers[S]) ([]O, error) {
			results, err := p.OnRows(key, rows, &s.state, &s.timers)
			if err == nil && s.timers.cell.Exists && s.timers.cell.Changed && p.OnTimer == nil {
				err = errors.New("a timer was registered, but the Processor has no OnTimer and Time")
			}
			return append(out, results...), err
		},
		OnTimers: func(out []O, key K, s *withTimers[S]) ([]O, error) {
			for _, at := range s.timers.due() {
				if !s.timers.remove(at) || p.OnTimer == nil {
					continue
				}
				results, err := p.OnTimer(key, at, &s.state, &s.timers)
				out = append(out, results...)
				if err != nil {
					return out, err
				}
			}
			return out, nil
		},
	})
}

// variablesOf returns a state variable for each field of the user's state struct, and checks the TTLs against them.
func variablesOf(state reflect.Type, ttls map[string]time.Duration) (variables []userstate.Variable, err error) {
	at := dsl.Caller().Pos()
	const hint = "make it a struct whose fields are each a ValueState, ListState or MapState"
	if state.Kind() != reflect.Struct || userstate.IsVariable(state) {
		return nil, fault.Invalid(at, "", "the state's type is %s", state).WithHint("%s", hint)
	}
	var names []string
	for field := range state.Fields() {
		if !userstate.IsVariable(field.Type) || field.Type == reflect.TypeFor[Timers]() || field.Name[0] == '_' {
			return nil, fault.Invalid(at, "", "the field %s of the state %s would not be stored", field.Name, state).WithHint("%s", hint)
		}
		if index, isMap := field.Type.FieldByName("index"); isMap && !typed.KeepsEquality(index.Type.Key()) {
			return nil, fault.Invalid(at, "", "a key of %s would not be found again once it is stored", field.Name).
				WithHint("use a key type without pointers or skipped fields, in place of %s", index.Type.Key())
		}
		variables = append(variables, userstate.Variable{Name: field.Name, Field: field, TTL: ttls[field.Name]})
		names = append(names, field.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(ttls)) {
		if !slices.Contains(names, name) {
			return nil, fault.Invalid(at, "", "there is a TTL for %q, which is no field of %s", name, state).
				WithHint("%s", fault.Suggest(name, names))
		}
		if ttls[name] < time.Millisecond {
			return nil, fault.Invalid(at, "", "the TTL of %s is %s", name, ttls[name]).WithHint("give a millisecond or more, or leave it out")
		}
	}
	return variables, nil
}

// Timers holds one key's timers, and is valid only during one call. Timers have millisecond precision, and are stored with the state.
type Timers struct {
	cell   userstate.Cell
	stored []time.Time // in order
}

// ProcessingTime returns when the micro-batch started. A replay of it sees the same time.
func (t *Timers) ProcessingTime() time.Time { return clockOf(t.cell) }

// Watermark returns the micro-batch's watermark, or the zero time if the input has none.
func (t *Timers) Watermark() time.Time { return watermarkOf(t.cell) }

// List returns the timers, in order.
func (t *Timers) List() []time.Time { return slices.Clone(t.stored) }

// Register sets a timer, unless there is one for that time. A timer that is already due
// fires in this micro-batch, unless OnTimer has set it, in which case it fires in a later one.
func (t *Timers) Register(at time.Time) {
	at = at.UTC().Truncate(time.Millisecond)
	if i, found := slices.BinarySearchFunc(t.stored, at, time.Time.Compare); !found {
		t.set(slices.Insert(t.stored, i, at))
	}
}

// Delete removes the timer for a time, if there is one.
func (t *Timers) Delete(at time.Time) { t.remove(at.Truncate(time.Millisecond)) }

func (t *Timers) remove(at time.Time) bool {
	i, found := slices.BinarySearchFunc(t.stored, at, time.Time.Compare)
	if found && i == 0 {
		t.set(t.stored[1:])
	} else if found {
		t.set(slices.Delete(t.stored, i, i+1))
	}
	return found
}

func (t *Timers) set(times []time.Time) {
	t.stored = times
	t.cell.Exists = len(times) > 0
	t.cell.Changed = true
	if t.cell.Exists {
		t.cell.Expiry = times[0].UnixMicro()
	}
}

// due returns a copy of the timers that the clock has reached.
func (t *Timers) due() []time.Time {
	now := t.ProcessingTime()
	if t.cell.Time == userstate.EventTime {
		now = t.Watermark()
	}
	end, _ := slices.BinarySearchFunc(t.stored, now.Add(1), time.Time.Compare)
	return slices.Clone(t.stored[:end])
}
