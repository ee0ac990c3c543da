package parquet

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

// A slot selects the entries of a leaf that start a value of some node. An entry does so if its repetition level is at most that of
// the innermost enclosing list, and its definition level reaches that list's elements. The zero slot is that of a top-level column.
type slot struct{ rep, def int32 }

func (s slot) startsAt(c *chunk, entry int) bool {
	return c.maxRep == 0 || c.reps[entry] <= s.rep && c.defs[entry] >= s.def
}

// An assembler builds the arrays of one row group from the levels and values of its leaves, as in Dremel's record assembly.
type assembler struct {
	// batch holds one batch's arrays, and shared the dictionaries.
	batch, shared *column.Arena
	chunks        []*chunk
}

// column reads the next rows of a top-level column, whose leaves are the chunks from n.chunk up to end.
func (a *assembler) column(n *node, end, rows int) (arrow.Array, error) {
	if n.field != nil && n.field.leaf != nil {
		return a.flatColumn(n, rows)
	}
	for _, c := range a.chunks[n.chunk:end] {
		if err := c.read(rows); err != nil {
			return nil, c.wrapError(err)
		}
		c.materializeDefs()
	}
	return a.array(n, slot{}, rows)
}

// flatColumn is the fast path: numbers are decoded in their Arrow buffer, and strings keep their dictionary.
func (a *assembler) flatColumn(n *node, rows int) (arrow.Array, error) {
	c := a.chunks[n.chunk]
	layout := column.LayoutOf(n.dt)
	var arr arrow.Array
	var out []byte
	if layout == column.LayoutFixed && n.convert == nil {
		own := c.values.data
		defer func() { c.values.data = own }()
		out, arr = column.NewFixed[byte](a.batch, n.dt, rows, nil)
		c.values.data = out
	}
	if err := c.read(rows); err != nil {
		return nil, c.wrapError(err)
	}
	var valid column.Validity
	if c.present < rows {
		valid = a.flatValidity(c.defs)
	}
	switch {
	case arr != nil:
		spread(out, c.width, c.present, valid)
		return column.Mask(a.batch, arr, valid), nil
	case layout == column.LayoutBytes && len(c.codes) > 0:
		return a.dictionary(n, c, valid)
	}
	return a.leafArray(n, c, rows, valid)
}

// flatValidity packs definition levels that are each 0 or 1 into a bitmap.
func (a *assembler) flatValidity(defs []int32) column.Validity {
	bits := column.NewBitmap(a.batch, len(defs))
	for row, def := range defs {
		bits[row>>3] |= byte(def) << (row & 7)
	}
	return column.Validity(bits)
}

func (a *assembler) dictionary(n *node, c *chunk, valid column.Validity) (arrow.Array, error) {
	if !vector.AllBelow(c.codes, c.dictSize) {
		return nil, c.wrapError(errBadCode)
	}
	if c.dictArray == nil {
		c.dictArray = byteArray(a.shared, n.dt, &c.dict, 0, c.dictSize, nil)
	}
	codes, arr := column.NewDict(a.batch, c.dictArray.Data(), c.entries, valid)
	copy(codes, c.codes)
	spreadValues(codes, c.present, valid)
	return arr, nil
}

// array builds the array of a node, whose parent expects count values.
func (a *assembler) array(n *node, in slot, count int) (arrow.Array, error) {
	if n.field == nil {
		return column.NewNulls(a.batch, n.dt, count), nil
	}
	if n.isVariant {
		group, err := a.array(n.children[0], in, count)
		if err != nil {
			return nil, err
		}
		return a.variants(n, group)
	}
	c := a.chunks[n.chunk]
	valid, ok := a.validity(c, in, n.field.present, count)
	if !ok {
		return nil, c.wrapError(errBadLevels)
	}
	switch column.LayoutOf(n.dt) {
	case column.LayoutList:
		inner := slot{in.rep + 1, n.field.present + 1}
		offsets := a.offsets(c, in, inner, count)
		elements, err := a.array(n.children[0], inner, int(offsets[count]))
		if err != nil {
			return nil, err
		}
		if n.dt.ID() == arrow.MAP && column.Fields(elements)[0].NullN() > 0 {
			return nil, c.wrapError(errNullKey)
		}
		return column.NewList(a.batch, n.dt, offsets, elements, valid), nil
	case column.LayoutStruct:
		fields := make([]arrow.Array, len(n.children))
		for i, child := range n.children {
			var err error
			if fields[i], err = a.array(child, in, count); err != nil {
				return nil, err
			}
		}
		return column.NewStruct(a.batch, n.dt, count, fields, valid), nil
	}
	return a.leafArray(n, c, count, valid)
}

// validity marks as NULL those of a node's values whose definition level is below
// present. It reports whether there are exactly count values.
func (a *assembler) validity(c *chunk, in slot, present int32, count int) (column.Validity, bool) {
	valid, found := column.AllValid(a.batch, count), 0
	for entry, def := range c.defs {
		if in.startsAt(c, entry) {
			if def < present && found < count {
				valid.SetNull(found)
			}
			found++
		}
	}
	return valid, found == count
}

func (a *assembler) offsets(c *chunk, lists, elements slot, count int) []int32 {
	offsets, seen := column.Scratch[int32](a.batch, count+1)[:0], int32(0)
	for entry := range c.defs {
		if lists.startsAt(c, entry) {
			offsets = append(offsets, seen)
		}
		if elements.startsAt(c, entry) {
			seen++
		}
	}
	return append(offsets, seen)
}

// leafArray converts a chunk's values, and spreads them over the rows that are not NULL.
func (a *assembler) leafArray(n *node, c *chunk, count int, valid column.Validity) (arrow.Array, error) {
	if err := c.decodeCodes(); err != nil {
		return nil, c.wrapError(err)
	}
	switch column.LayoutOf(n.dt) {
	case column.LayoutBytes:
		return byteArray(a.batch, n.dt, &c.values, c.width, count, valid), nil
	case column.LayoutBits:
		bits, arr := column.NewBools(a.batch, count, valid)
		stored := c.values.data
		for row := range count {
			if !valid.Null(row) {
				bits[row>>3] |= stored[0] << (row & 7)
				stored = stored[1:]
			}
		}
		return arr, nil
	}
	out, arr := column.NewFixed[byte](a.batch, n.dt, count, valid)
	width := column.Width(n.dt)
	if n.convert == nil {
		copy(out, c.values.data)
	} else if err := n.convert(out[:c.present*width], &c.values); err != nil {
		return nil, c.wrapError(err)
	}
	spread(out, width, c.present, valid)
	return arr, nil
}

func byteArray(a *column.Arena, dt arrow.DataType, v *values, width, count int, valid column.Validity) arrow.Array {
	offsets, data, arr := column.NewBytes(a, dt, count, len(v.data), valid)
	copy(data, v.data)
	if width == 0 && valid == nil {
		copy(offsets, v.offsets)
		return arr
	}
	taken := 0
	for row := range count {
		if !valid.Null(row) {
			taken++
		}
		if width == 0 {
			offsets[row+1] = v.offsets[taken]
		} else {
			offsets[row+1] = int32(taken * width)
		}
	}
	return arr
}

// spread moves the first present values of out to the rows that are valid.
func spread(out []byte, width, present int, valid column.Validity) {
	switch width {
	case 1:
		spreadValues(out, present, valid)
	case 2:
		spreadValues(column.Cast[uint16](out), present, valid)
	case 4:
		spreadValues(column.Cast[uint32](out), present, valid)
	case 8:
		spreadValues(column.Cast[uint64](out), present, valid)
	default:
		spreadValues(column.Cast[[2]uint64](out), present, valid)
	}
}

func spreadValues[T any](out []T, present int, valid column.Validity) {
	var zero T
	for row := len(out) - 1; row >= present; row-- {
		if column.Bitmap(valid).Get(row) {
			present--
			out[row] = out[present]
		} else {
			out[row] = zero
		}
	}
}
