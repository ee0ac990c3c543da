package userstate

import (
	"slices"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/base/typed"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/dense"
	"github.com/arrowstream/arrowstream/kernels/gather"
	"github.com/arrowstream/arrowstream/kernels/vector"
	"github.com/arrowstream/arrowstream/state"
)

// A variableTable stores one variable for all the keys of a worker.
type variableTable struct {
	variable
	isTimers bool
	table    *state.Table
	values   *dense.Values
}

// uncounted is a store whose entries do not count as rows of state in progress reports.
type uncounted struct{ dense.Store }

func (uncounted) Rows() int64 { return 0 }

func newVariableTable(env arrowexec.Env, v variable, keys []arrow.DataType, scratch, isTimers bool) *variableTable {
	s := &variableTable{variable: v, isTimers: isTimers}
	spec := state.Spec{Keys: keys, PartitionKeys: len(keys), ExpiryBucket: state.DefaultExpiryBucket, Scratch: scratch}
	spec.NewValues = func() dense.Store {
		s.values = dense.NewValues(v.shape.SQL.Arrow())
		if isTimers {
			return uncounted{s.values}
		}
		return s.values
	}
	s.table = env.NewTable(spec)
	return s
}

func (v variable) cellOf(state unsafe.Pointer) *Cell { return (*Cell)(unsafe.Add(state, v.cell)) }

// load fills the variable in states[i] from the entry ids[i].
func (s *variableTable) load(a *kernels.Arena, ids []int32, states typed.Addresses, moment *Moment) error {
	expiry := int64(state.Never)
	if s.ttl > 0 {
		expiry = moment.Clock + s.ttl
	}
	var found []int32
	var to typed.Addresses
	for i, id := range ids {
		*s.cellOf(states[i]) = Cell{Moment: moment, Exists: id != dense.NoID, Expiry: expiry}
		if id != dense.NoID {
			found = append(found, id)
			to = append(to, unsafe.Add(states[i], s.stored))
		}
	}
	return s.decode(a, s.values.Get(a, found), to)
}

// changed returns the rows of states in which the variable was written, or those in which it was removed.
func (s *variableTable) changed(states typed.Addresses, exists bool) (rows []int32) {
	for row, state := range states {
		if cell := s.cellOf(state); cell.Changed && cell.Exists == exists {
			rows = append(rows, int32(row))
		}
	}
	return rows
}

// store saves the variable of each of states in which it has changed.
func (s *variableTable) store(a *kernels.Arena, keys arrowexec.Batch, states typed.Addresses) error {
	if rows := s.changed(states, false); len(rows) > 0 {
		ids, err := s.table.Find(a, gather.Selected(a, keys, rows).Columns, len(rows))
		if err != nil {
			return err
		}
		s.table.Delete(a, slices.DeleteFunc(ids, func(id int32) bool { return id == dense.NoID }))
	}
	rows := s.changed(states, true)
	if len(rows) == 0 {
		return nil
	}
	ids, _, err := s.table.Insert(a, gather.Selected(a, keys, rows).Columns, len(rows))
	if err == nil {
		s.write(a, ids, rows, states, arrowexec.NoTime)
	}
	return err
}

// rearm is store for timers that are being fired. Those that are not written stay due, and so are removed.
func (s *variableTable) rearm(a *kernels.Arena, ids []int32, states typed.Addresses, fired int64) {
	rows := s.changed(states, true)
	s.write(a, vector.Pick(a, ids, rows), rows, states, fired)
}

// write stores the variable of states[rows[i]] in the entry ids[i]. No entry expires at or before the time after.
func (s *variableTable) write(a *kernels.Arena, ids, rows []int32, states typed.Addresses, after int64) {
	from := make(typed.Addresses, len(rows))
	s.table.Touch(ids)
	for i, row := range rows {
		from[i] = unsafe.Add(states[row], s.stored)
		s.table.Schedule(ids[i], max(s.cellOf(states[row]).Expiry, after+1))
	}
	s.values.Set(a, ids, s.shape.Encode(a, from))
}
