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

// Set replaces the value, and starts its TTL anew.
func (v *ValueState[T]) Set(value T) { v.stored, v.cell.Exists, v.cell.Changed = value, true, true }

// Clear removes the value.
func (v *ValueState[T]) Clear() { v.cell.Exists, v.cell.Changed = false, true }

// hasExpired reports whether an element's TTL is over. One that has none is stored with zero, which compresses best.
func hasExpired(c userstate.Cell, expires int64) bool { return expires != 0 && expires <= c.Clock }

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

func (l *ListState[T]) elements() []listElement[T] {
	if !l.pruned {
		l.stored, l.pruned = slices.DeleteFunc(l.stored, func(e listElement[T]) bool { return hasExpired(l.cell, e.Expires) }), true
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
func (l *ListState[T]) Clear() { l.stored, l.cell.Exists, l.cell.Changed = nil, false, true }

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

func (m *MapState[K, V]) places() map[K]int {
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
func (m *MapState[K, V]) Len() int { return len(m.places()) }

// Get returns a key's value, or the zero value and false if it has none.
func (m *MapState[K, V]) Get(key K) (value V, ok bool) {
	if i, ok := m.places()[typed.AsStored(key)]; ok {
		return m.stored[i].Value, true
	}
	return value, false
}

// Set gives a key a value, and starts that entry's TTL anew.
func (m *MapState[K, V]) Set(key K, value V) {
	key = typed.AsStored(key)
	i, found := m.places()[key]
	if !found {
		i, m.index[key], m.stored = len(m.stored), len(m.stored), append(m.stored, mapEntry[K, V]{})
	}
	m.stored[i], m.cell.Exists, m.cell.Changed = mapEntry[K, V]{key, value, expiryOf(m.cell)}, true, true
}

// Delete removes a key, if it is there.
func (m *MapState[K, V]) Delete(key K) {
	key = typed.AsStored(key)
	i, found := m.places()[key]
	if !found {
		return
	}
	last := len(m.stored) - 1
	m.stored[i], m.index[m.stored[last].Key] = m.stored[last], i
	delete(m.index, key)
	m.stored, m.cell.Exists, m.cell.Changed = m.stored[:last], last > 0, true
}

// All yields the entries as they are now, in an order that is the same in every run. The loop may change the map.
func (m *MapState[K, V]) All() iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		m.places()
		for _, e := range slices.Clone(m.stored) {
			if !yield(e.Key, e.Value) {
				return
			}
		}
	}
}

// Clear removes all entries.
func (m *MapState[K, V]) Clear() {
	m.stored, m.index, m.cell.Exists, m.cell.Changed = nil, nil, false, true
}
