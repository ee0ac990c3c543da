package fn

import (
	"cmp"
	"errors"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/typed"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/dsl"
	"github.com/arrowstream/arrowstream/internal/sql/functions"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/dense"
)

// An Aggregator is a user-defined aggregate function. It folds a group's rows into a State, which starts as
// the zero value, and is checkpointed and spilled like the state of a built-in aggregate.
// If In is a struct, its fields are the arguments in order. Rows with a NULL that In cannot hold are skipped.
type Aggregator[In, State, Out any] struct {
	// Add folds one row into the state.
	Add func(state *State, row In) error
	// Merge adds the rows of other to state, and may keep references into other. Rows and states come in no fixed order.
	Merge func(state *State, other State)
	// Result returns the aggregate's value. It must not change the state.
	Result func(state State) Out
}

// Named returns the aggregator as a function that a session can register.
func (g Aggregator[In, State, Out]) Named(name string) Function {
	in, inErr := typed.For[In]()
	state, stateErr := typed.For[State]()
	out, outErr := typed.For[Out]()
	if g.Add == nil || g.Merge == nil || g.Result == nil {
		inErr = errors.New("an Aggregator needs Add, Merge and Result")
	}
	if err := cmp.Or(inErr, stateErr, outErr); err != nil {
		return Function(dsl.NewFunction(nil, err))
	}
	user := &functions.User{Name: name, Params: in.Row().FieldTypes(), Result: out.SQL, ByName: true}
	user.Accumulator = func(given []*types.Type) (func() dense.Accumulator, error) {
		decode, err := in.Row().ArgumentDecoder(name, given)
		empty := accumulator[In, State, Out]{user: g, name: name, decode: decode, state: state, restore: state.StateDecoder(), out: out}
		return func() dense.Accumulator { return new(empty) }, err
	}
	return Function(dsl.NewFunction(user, nil))
}

// An accumulator runs an Aggregator as a dense.Accumulator. It holds one Go value of type State for each group.
type accumulator[In, State, Out any] struct {
	user       Aggregator[In, State, Out]
	name       string
	decode     typed.RowDecoder
	restore    typed.Decoder
	state, out *typed.Shape

	states []State
	// used marks the groups that have had a row. The others are stored as NULL.
	used []bool
	// stateBytes is the mean size of the states that were last encoded.
	// Encoding is the only way to learn how much memory a state points to.
	stateBytes int64
	// rows counts the rows folded so far, and rowsAtEstimate is its value when stateBytes was last estimated.
	rows, rowsAtEstimate int
}

func (g *accumulator[In, State, Out]) Grow(n int) {
	g.states, g.used = column.Grow(g.states, n), column.Grow(g.used, n)
}

func (g *accumulator[In, State, Out]) Bytes() int64 {
	return column.SizeOf(g.states) + int64(len(g.states))*(1+g.stateBytes)
}

func (g *accumulator[In, State, Out]) Reset(ids []int32) {
	var zero State
	for _, id := range ids {
		g.states[id], g.used[id] = zero, false
	}
}

func (g *accumulator[In, State, Out]) Update(a *kernels.Arena, ids []int32, args []arrow.Array) (err error) {
	defer fault.RecoverUser(&err, g.name)
	rows := make([]In, len(ids))
	at := typed.Each(rows)
	if err := g.decode(a, args, at); err != nil {
		return err
	}
	for row, id := range ids {
		if at[row] == nil {
			continue
		}
		if err := g.user.Add(&g.states[id], rows[row]); err != nil {
			return fault.OfUser(g.name, err)
		}
		g.used[id] = true
	}
	g.estimateSize(a, len(ids))
	return nil
}

// estimateSize encodes a sample of the states each time the number of rows has grown by a quarter,
// so that states count towards the memory limit even if they are never checkpointed.
func (g *accumulator[In, State, Out]) estimateSize(a *kernels.Arena, rows int) {
	g.rows += rows
	if g.rows <= g.rowsAtEstimate+g.rowsAtEstimate/4 {
		return
	}
	const sampleSize = 32
	var sample []int32
	for id := 0; id < len(g.states); id += 1 + len(g.states)/sampleSize {
		sample = append(sample, int32(id))
	}
	defer a.Rewind(a.Mark())
	g.State(a, sample)
	g.rowsAtEstimate = g.rows
}

func (g *accumulator[In, State, Out]) State(a *kernels.Arena, ids []int32) []arrow.Array {
	at := make(typed.Addresses, len(ids))
	for i, id := range ids {
		if g.used[id] {
			at[i] = unsafe.Pointer(&g.states[id])
		}
	}
	stored := g.state.Encode(a, at)
	if len(ids) > 0 {
		g.stateBytes = int64(stored.Data().SizeInBytes()) / int64(len(ids))
	}
	return []arrow.Array{stored}
}

func (g *accumulator[In, State, Out]) Merge(a *kernels.Arena, ids []int32, stored []arrow.Array) (err error) {
	defer fault.RecoverUser(&err, g.name)
	others, valid := make([]State, len(ids)), column.Valid(stored[0])
	if err := g.restore(a, stored[0], typed.Each(others)); err != nil {
		return err
	}
	for row, id := range ids {
		switch {
		case valid.Null(row):
		case g.used[id]:
			g.user.Merge(&g.states[id], others[row])
		default:
			g.states[id], g.used[id] = others[row], true
		}
	}
	g.estimateSize(a, len(ids))
	return nil
}

func (g *accumulator[In, State, Out]) Result(a *kernels.Arena, ids []int32) (_ arrow.Array, err error) {
	defer fault.RecoverUser(&err, g.name)
	results := make([]Out, len(ids))
	for i, id := range ids {
		results[i] = g.user.Result(g.states[id])
	}
	return g.out.Encode(a, typed.Each(results)), nil
}
