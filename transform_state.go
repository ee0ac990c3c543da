package arrowstream

import (
	"iter"
	"slices"

	"github.com/arrowstream/arrowstream/arrowexec/userstate"
	"github.com/arrowstream/arrowstream/internal/base/typed"
	"github.com/arrowstream/arrowstream/state"
)

// A ValueState is one value of a key's state in TransformWithState.
type ValueState[T any] struct {
	cell   userstate.Cell
	stored T
}

// Get returns the value, or the zero value and false if there is none. Changing it has no effect without Set.
func (v *ValueState[T]) Get() (value T, ok bool) {
	if !v.cell.Exists {
		return value, false
	}
	return v.stored, true
}

// Set replaces the value, and restarts its TTL.
func (v *ValueState[T]) Set(value T) {
	v.stored = value
	v.cell.Exists, v.cell.Changed = true, true
}

// Clear removes the value.
func (v *ValueState[T]) Clear() { v.cell.Exists, v.cell.Changed = false, true }

// hasExpired reports whether an element's TTL is over. An element without a TTL is stored with zero, which compresses best.
func hasExpired(c userstate.Cell, expires int64) bool { return expires != 0 && expires <= c.Clock }

// expiryOf returns the expiry to store with an element that is written now.
func expiryOf(c userstate.Cell) int64 {
	if c.Moment == nil || c.Expiry == state.Never {
		return 0
	}
	return c.Expiry
}

// A ListState is a list in a key's state in TransformWithState. It is read whole, and written whole if it changes.
type ListState[T any] struct {
	cell   userstate.Cell
	stored []listElement[T]
	pruned bool
}

type listElement[T any] struct {
	Value   T
	Expires int64
}

// elements returns the live elements. The first call removes those that have expired.
func (l *ListState[T]) elements() []listElement[T] {
	if !l.pruned {
		l.stored = slices.DeleteFunc(l.stored, func(e listElement[T]) bool { return hasExpired(l.cell, e.Expires) })
		l.pruned = true
	}
	return l.stored
}

// Len returns the number of elements.
func (l *ListState[T]) Len() int { return len(l.elements()) }

// Get returns a copy of the elements, in the order in which they were added.
func (l *ListState[T]) Get() []T {
	values := make([]T, l.Len())
	for i, e := range l.stored {
		values[i] = e.Value
	}
	return values
}

// Append adds elements, each with a TTL of its own.
func (l *ListState[T]) Append(values ...T) {
	for _, value := range values {
		l.stored = append(l.elements(), listElement[T]{value, expiryOf(l.cell)})
		l.cell.Exists, l.cell.Changed = true, true
	}
}

// Set replaces the elements.
func (l *ListState[T]) Set(values []T) {
	l.Clear()
	l.Append(values...)
}

// Clear removes all elements.
func (l *ListState[T]) Clear() {
	l.stored = nil
	l.cell.Exists, l.cell.Changed = false, true
}

// A MapState is a map in a key's state in TransformWithState. It is read whole, and written whole if it changes.
// Times in keys are compared as instants, to the microsecond. A key cannot have a pointer.
type MapState[K comparable, V any] struct {
	cell   userstate.Cell
	stored []mapEntry[K, V]
	index  map[K]int
}

type mapEntry[K comparable, V any] struct {
	Key     K
	Value   V
	Expires int64
}

// positions returns each key's index in stored. The first call removes the entries that have expired.
func (m *MapState[K, V]) positions() map[K]int {
	if m.index == nil {
		m.stored = slices.DeleteFunc(m.stored, func(e mapEntry[K, V]) bool { return hasExpired(m.cell, e.Expires) })
		m.index = make(map[K]int, len(m.stored))
		for i, e := range m.stored {
			m.index[e.Key] = i
		}
	}
	return m.index
}

// Len returns the number of entries.
func (m *MapState[K, V]) Len() int { return len(m.positions()) }

// Get returns a key's value, or the zero value and false if it has none.
func (m *MapState[K, V]) Get(key K) (value V, ok bool) {
	if i, ok := m.positions()[typed.AsStored(key)]; ok {
		return m.stored[i].Value, true
	}
	return value, false
}

// Set gives a key a value, and restarts that entry's TTL.
func (m *MapState[K, V]) Set(key K, value V) {
	key = typed.AsStored(key)
	i, found := m.positions()[key]
	if !found {
		i = len(m.stored)
		m.index[key] = i
		m.stored = append(m.stored, mapEntry[K, V]{})
	}
	m.stored[i] = mapEntry[K, V]{key, value, expiryOf(m.cell)}
	m.cell.Exists, m.cell.Changed = true, true
}

// Delete removes a key, if it is there.
func (m *MapState[K, V]) Delete(key K) {
	key = typed.AsStored(key)
	i, found := m.positions()[key]
	if !found {
		return
	}
	last := len(m.stored) - 1
	m.stored[i] = m.stored[last] // The last entry fills the gap.
	m.index[m.stored[i].Key] = i
	delete(m.index, key)
	m.stored = m.stored[:last]
	m.cell.Exists, m.cell.Changed = last > 0, true
}

// All yields the entries as they are now, in an order that is the same in every run. The loop may change the map.
func (m *MapState[K, V]) All() iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		m.positions()
		for _, e := range slices.Clone(m.stored) {
			if !yield(e.Key, e.Value) {
				return
			}
		}
	}
}

// Clear removes all entries.
func (m *MapState[K, V]) Clear() {
	m.stored, m.index = nil, nil
	m.cell.Exists, m.cell.Changed = false, true
}
