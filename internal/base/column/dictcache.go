package column

import "github.com/apache/arrow-go/v18/arrow"

// A DictCache remembers something computed from a dictionary's values, for as
// long as successive batches share them. The zero value is empty.
type DictCache[T any] struct {
	id    arrow.ArrayData
	rows  int
	value T
	ready bool
}

// Get returns what compute made of d's values. It declines until it has been
// asked about as many rows as there are values, so that a few rows never pay
// for a large dictionary. The result must not live in an arena.
func (c *DictCache[T]) Get(d Dict, compute func() T) (value T, ok bool) {
	if c.id != d.ID {
		*c = DictCache[T]{id: d.ID}
	}
	c.rows += len(d.Codes)
	if !c.ready && c.rows >= d.Values.Len() {
		c.value, c.ready = compute(), true
	}
	return c.value, c.ready
}

// Held returns what is remembered of d's values, or else the zero value.
func (c *DictCache[T]) Held(d Dict) (value T) {
	if c.id == d.ID {
		value = c.value
	}
	return value
}
