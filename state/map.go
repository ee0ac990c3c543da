package state

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/dense"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

// MapOptions describe a Map. The types must be ones that package kernels supports.
type MapOptions struct {
	// Keys and Values are the types of an entry's columns. There must be at least one key.
	Keys, Values []arrow.DataType
	// Expires means that an entry is due at the timestamp in Values[Time] plus Lifetime microseconds.
	Expires  bool
	Time     int
	Lifetime int64
}

// A Map holds a row of values for each key, and is read and written whole columns at a time.
// NULL is a key like any other. One goroutine uses it. Like a kernel, it borrows the
// columns that it is given, and what it returns belongs to the arena.
type Map struct {
	options MapOptions
	table   *Table
	// values holds the value columns. They are replaced whenever the table spills.
	values []*dense.Values
}

// NewMap returns an empty map.
func (s *Store) NewMap(options MapOptions) *Map {
	m := &Map{options: options}
	spec := Spec{Keys: options.Keys, PartitionKeys: len(options.Keys), NewValues: m.newValues}
	if options.Expires {
		spec.ExpiryBucket = DefaultExpiryBucket
	}
	m.table = s.NewTable(spec)
	return m
}

func (m *Map) newValues() dense.Store {
	var all dense.Stores
	m.values = nil
	for _, dt := range m.options.Values {
		values := dense.NewValues(dt)
		m.values = append(m.values, values)
		all.Add(values)
	}
	return &all
}

// Table returns the table that holds the entries, to save or restore them.
func (m *Map) Table() *Table { return m.table }

// Set stores each row of values under the same row of keys. If a key is repeated, the last row wins.
func (m *Map) Set(a *kernels.Arena, keys, values []arrow.Array) error {
	if err := cmp.Or(match("key", keys, m.options.Keys, keys), match("value", values, m.options.Values, keys)); err != nil {
		return err
	}
	ids, _, err := m.table.Insert(a, keys, keys[0].Len())
	if err != nil {
		return err
	}
	m.table.Touch(ids)
	for i, stored := range m.values {
		stored.Set(a, ids, values[i])
	}
	if m.options.Expires {
		m.table.ScheduleRows(ids, vector.Sequence(a, 0, len(ids)), values[m.options.Time], m.options.Lifetime)
	}
	return nil
}

// Get returns the rows of keys that have an entry, in ascending order, and a row of values for each of those.
func (m *Map) Get(a *kernels.Arena, keys []arrow.Array) (found []int32, values []arrow.Array, err error) {
	found, ids, err := m.find(a, keys)
	if err != nil {
		return nil, nil, err
	}
	return found, m.table.Values(a, ids), nil
}

// Delete removes those of keys that have an entry.
func (m *Map) Delete(a *kernels.Arena, keys []arrow.Array) error {
	_, ids, err := m.find(a, keys)
	if err != nil {
		return err
	}
	slices.Sort(ids)
	m.table.Delete(a, slices.Compact(ids))
	return nil
}

// Expire removes the entries that are due at or before a time, in microseconds since 1970. The time must not decrease from one
// call to the next. Unless visit is nil, it is first called with the entries, a chunk at a time, and must not use the map. If
// a micro-batch may have set an entry that is already due, call Expire before saving it.
func (m *Map) Expire(through int64, visit func(keys, values []arrow.Array) error) error {
	if visit == nil {
		return m.table.Expire(through, nil)
	}
	return m.table.Expire(through, func(a *kernels.Arena, ids []int32) error {
		return visit(m.table.Keys(a, ids), m.table.Values(a, ids))
	})
}

func (m *Map) find(a *kernels.Arena, keys []arrow.Array) (rows, ids []int32, err error) {
	if err := match("key", keys, m.options.Keys, keys); err != nil {
		return nil, nil, err
	}
	all, err := m.table.Find(a, keys, keys[0].Len())
	if err != nil {
		return nil, nil, err
	}
	rows = slices.DeleteFunc(vector.Sequence(a, 0, len(all)), func(row int32) bool { return all[row] == dense.NoID })
	return rows, vector.Pick(a, all, rows), nil
}

// match checks that columns have the given types, or are dictionaries of them, and are as long as the first key column.
func match(what string, columns []arrow.Array, types []arrow.DataType, keys []arrow.Array) error {
	if len(keys) == 0 {
		return errors.New("state: a map needs a key")
	}
	if len(columns) != len(types) {
		return fmt.Errorf("state: the map has %d %s columns, not %d", len(types), what, len(columns))
	}
	for i, col := range columns {
		dt := col.DataType()
		if dict, ok := dt.(*arrow.DictionaryType); ok && dict.IndexType.ID() == arrow.INT32 && arrow.IsBaseBinary(dict.ValueType.ID()) {
			dt = dict.ValueType
		}
		if !arrow.TypeEqual(dt, types[i]) || col.Len() != keys[0].Len() {
			return fmt.Errorf("state: %s %d should be %d rows of %s, not %d of %s", what, i, keys[0].Len(), types[i], col.Len(), col.DataType())
		}
	}
	return nil
}
