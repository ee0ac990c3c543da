package dense

import (
	"bytes"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/column"
	"github.com/arrowstream/arrowstream/internal/vector"
	"github.com/arrowstream/arrowstream/kernels"
)

// cells keep one value of any type for each id, copied out of the batches and
// free of pointers. They take values in the form that column.Flatten gives.
type cells interface {
	// grow makes room for the ids below n. New cells are NULL.
	grow(n int)
	// set stores rows of flat, each in the cell ids[row].
	set(flat arrow.Array, rows, ids []int32)
	// mismatches appends to found those of rows whose value is not the one in the cell ids[row].
	mismatches(found []int32, flat arrow.Array, rows, ids []int32) []int32
	// get returns the values of ids, still flat.
	get(a *kernels.Arena, ids []int32) arrow.Array
	// unset makes cells NULL.
	unset(ids []int32)
	bytes() int64
}

func newCells(dt arrow.DataType) cells { return cellsOf(presence{dt: column.FlatType(dt)}) }

// newDenseCells is for a user that never reads a cell which is new or unset.
func newDenseCells(dt arrow.DataType) cells {
	return cellsOf(presence{dt: column.FlatType(dt), unflagged: true})
}

func cellsOf(base presence) cells {
	if column.LayoutOf(base.dt) == column.LayoutBytes {
		return &textCells{presence: base}
	}
	switch column.Width(base.dt) {
	case 1:
		return &fixedCells[uint8]{presence: base}
	case 2:
		return &fixedCells[uint16]{presence: base}
	case 4:
		return &fixedCells[uint32]{presence: base}
	case 8:
		return &fixedCells[uint64]{presence: base}
	}
	return &fixedCells[[2]uint64]{presence: base}
}

// presence records which cells are not NULL.
type presence struct {
	dt      arrow.DataType
	present []bool
	// heldNull is false until a NULL is stored. Until then a comparison need not look at present.
	heldNull bool
	// unflagged means that fixed cells do without present, as dense ones can until a NULL is stored.
	unflagged bool
}

// validityOf turns flags by id into the validity of an array of ids.
func validityOf(a *kernels.Arena, present []bool, ids []int32) column.Validity {
	var valid column.Validity
	for i, id := range ids {
		if !present[id] {
			if valid == nil {
				valid = column.AllValid(a, len(ids))
			}
			valid.SetNull(i)
		}
	}
	return valid
}

type fixedCells[T comparable] struct {
	presence
	values []T
}

func (c *fixedCells[T]) grow(n int) {
	if c.values = column.Grow(c.values, n); !c.unflagged {
		c.present = column.Grow(c.present, n)
	}
}

func (c *fixedCells[T]) set(flat arrow.Array, rows, ids []int32) {
	from, valid := column.Values[T](flat), column.Valid(flat)
	if c.unflagged && valid == nil {
		values := c.values
		for _, row := range rows {
			values[ids[row]] = from[row]
		}
		return
	}
	if c.unflagged {
		c.present, c.unflagged = make([]bool, len(c.values)), false
		vector.Fill(c.present, true)
	}
	c.heldNull = c.heldNull || valid != nil
	for _, row := range rows {
		c.values[ids[row]], c.present[ids[row]] = from[row], !valid.Null(int(row))
	}
}

func (c *fixedCells[T]) mismatches(found []int32, flat arrow.Array, rows, ids []int32) []int32 {
	given, valid, held := column.Values[T](flat), column.Valid(flat), c.values
	if valid == nil && !c.heldNull {
		if len(rows) == len(ids) {
			return differing(found, held, ids, given)
		}
		for _, row := range rows {
			if held[ids[row]] != given[row] {
				found = append(found, row)
			}
		}
		return found
	}
	for _, row := range rows {
		if id, null := ids[row], valid.Null(int(row)); (c.unflagged || c.present[id]) == null || !null && held[id] != given[row] {
			found = append(found, row)
		}
	}
	return found
}

// differing appends the rows whose given value is not the one held for their id.
//
//go:noinline
func differing[T comparable](found []int32, held []T, ids []int32, given []T) []int32 {
	given = given[:len(ids)]
	for row, id := range ids {
		if held[id] != given[row] {
			found = append(found, int32(row))
		}
	}
	return found
}

func (c *fixedCells[T]) get(a *kernels.Arena, ids []int32) arrow.Array {
	if c.unflagged {
		return fixedOf(a, c.dt, c.values, ids, nil)
	}
	return fixedOf(a, c.dt, c.values, ids, validityOf(a, c.present, ids))
}

func (c *fixedCells[T]) unset(ids []int32) {
	if !c.unflagged {
		scatter(c.present, ids, false)
	}
}

func (c *fixedCells[T]) bytes() int64 { return column.SizeOf(c.values) + column.SizeOf(c.present) }

// fixedOf makes an array of the values of ids.
func fixedOf[T any](a *kernels.Arena, dt arrow.DataType, values []T, ids []int32, valid column.Validity) arrow.Array {
	to, out := column.NewFixed[T](a, dt, len(ids), valid)
	vector.Gather(to, values, ids)
	return out
}

func scatter[T any](to []T, ids []int32, value T) {
	for ; len(ids) >= 4; ids = ids[4:] {
		to[ids[0]], to[ids[1]], to[ids[2]], to[ids[3]] = value, value, value, value
	}
	for _, id := range ids {
		to[id] = value
	}
}

// textCells keep their bytes end to end in one heap, compacted once half of it is garbage.
type textCells struct {
	presence
	spans   []span
	heap    []byte
	garbage int
	// equal holds, for each code of a dictionary, one more than an id known to
	// hold its value. That spares most rows a comparison of bytes.
	equal column.DictCache[[]int32]
}

type span struct{ start, end int }

func (c *textCells) grow(n int) {
	c.spans, c.present = column.Grow(c.spans, n), column.Grow(c.present, n)
}

func (c *textCells) value(id int32) []byte { return c.heap[c.spans[id].start:c.spans[id].end] }

func (c *textCells) set(flat arrow.Array, rows, ids []int32) {
	from, valid := vector.TextsOf(flat), column.Valid(flat)
	for _, row := range rows {
		id, start := ids[row], len(c.heap)
		c.garbage += len(c.value(id))
		if c.present[id] = !valid.Null(int(row)); c.present[id] {
			value := from.At(row)
			c.heap = column.Grow(c.heap, start+len(value))
			copy(c.heap[start:], value)
		}
		c.spans[id] = span{start, len(c.heap)}
	}
	c.compact()
}

func (c *textCells) mismatches(found []int32, flat arrow.Array, rows, ids []int32) []int32 {
	given, valid := vector.TextsOf(flat), column.Valid(flat)
	var equal []int32
	if dict, ok := column.DictOf(flat); ok {
		equal, _ = c.equal.Get(dict, func() []int32 { return make([]int32, dict.Values.Len()) })
	} else if valid == nil {
		return c.differing(found, given.Strings, rows, ids)
	}
	for _, row := range rows {
		id := ids[row]
		switch {
		case valid.Null(int(row)):
			if c.present[id] {
				found = append(found, row)
			}
		case equal != nil && equal[given.Codes[row]] == id+1:
		case !c.present[id] || !bytes.Equal(c.value(id), given.At(row)):
			found = append(found, row)
		case equal != nil:
			equal[given.Codes[row]] = id + 1
		}
	}
	return found
}

// differing is mismatches for plain values without NULLs.
func (c *textCells) differing(found []int32, given column.Strings, rows, ids []int32) []int32 {
	heap, spans := c.heap, c.spans
	for _, row := range rows {
		// A NULL cell is empty, so only then does its flag matter.
		if held := spans[ids[row]]; string(heap[held.start:held.end]) != string(given.Bytes(int(row))) || held.start == held.end && !c.present[ids[row]] {
			found = append(found, row)
		}
	}
	return found
}

func (c *textCells) get(a *kernels.Arena, ids []int32) arrow.Array {
	size := 0
	for _, id := range ids {
		size += c.spans[id].end - c.spans[id].start
	}
	offsets, data, out := column.NewBytes(a, c.dt, len(ids), size, validityOf(a, c.present, ids))
	for i, id := range ids {
		offsets[i+1] = offsets[i] + int32(copy(data[offsets[i]:], c.value(id)))
	}
	return out
}

func (c *textCells) unset(ids []int32) {
	for _, id := range ids {
		c.garbage += len(c.value(id))
		c.spans[id], c.present[id] = span{}, false
	}
	c.equal = column.DictCache[[]int32]{}
	c.compact()
}

func (c *textCells) compact() {
	// Compacting visits every span, so the garbage must also pay for that.
	if c.garbage <= len(c.heap)/2 || c.garbage < len(c.spans) {
		return
	}
	heap := make([]byte, 0, len(c.heap)-c.garbage/2)
	for id, s := range c.spans {
		start := len(heap)
		heap = append(heap, c.heap[s.start:s.end]...)
		c.spans[id] = span{start, len(heap)}
	}
	c.heap, c.garbage = heap, 0
}

func (c *textCells) bytes() int64 {
	return column.SizeOf(c.spans) + column.SizeOf(c.present) + column.SizeOf(c.heap)
}
