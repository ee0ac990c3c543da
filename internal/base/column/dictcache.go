package column

import "github.com/apache/arrow-go/v18/arrow"

// A DictCache caches a result computed from a dictionary's values, for as long as successive batches share those values. The
// zero value is empty.
type DictCache[T any] struct {
	id    arrow.ArrayData
	rows  int
	value T
	ready bool
}

// Get returns the result of compute for d's values, and calls compute at most once for them. It returns false until it has
// seen as many rows as there are values, so that a few rows never pay for a large dictionary. The result must not be in an
// arena.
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

// Cached returns the cached result for d's values, or the zero value if there is none.
func (c *DictCache[T]) Cached(d Dict) (value T) {
	if c.id == d.ID {
		value = c.value
	}
	return value
}
