package parquet

import (
	"encoding/binary"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/kernels"
)

// absent is the row of an entry that has no value, because one of its ancestors is NULL or an empty list.
const absent = -1

// A descent holds a batch's entries while they are shredded from the root of the schema down to its
// leaves. For each entry, it has the levels so far and the row in the current array.
type descent struct {
	rows, reps, defs []int32
	depth            int32 // the number of enclosing lists
}

// A shredder splits nested arrays into levels and values, as in Dremel, and passes those of each leaf to the next encoder.
type shredder struct {
	arena    *column.Arena
	encoders []*encoder
}

func (s *shredder) nextEncoder() *encoder {
	e := s.encoders[0]
	s.encoders = s.encoders[1:]
	return e
}

func (s *shredder) column(f *field, arr arrow.Array) error {
	n := arr.Len()
	if f.leaf != nil && arr.NullN() == 0 {
		return s.nextEncoder().add(s.arena, nil, nil, arr)
	}
	root := descent{rows: column.Scratch[int32](s.arena, n), reps: column.Scratch[int32](s.arena, n)}
	for row := range root.rows {
		root.rows[row] = int32(row)
	}
	clear(root.reps)
	root.defs = root.reps
	return s.field(f, arr, root)
}

func (s *shredder) field(f *field, arr arrow.Array, d descent) error {
	d = s.enter(d, column.Valid(arr), f.present)
	if f.leaf != nil {
		present := column.Scratch[int32](s.arena, len(d.rows))[:0]
		for _, row := range d.rows {
			if row != absent {
				present = append(present, row)
			}
		}
		if len(present) != count(d.defs, f.present) {
			return errNullKey // a map's key is the only field that cannot be NULL
		}
		return s.nextEncoder().add(s.arena, d.reps, d.defs, kernels.Take(s.arena, arr, present))
	}
	if column.LayoutOf(arr.DataType()) == column.LayoutList {
		offsets, elements := column.Elements(arr)
		return s.field(f.children[0], elements, s.expand(d, offsets))
	}
	for i, child := range column.Fields(arr) {
		if err := s.field(f.children[i], child, d); err != nil {
			return err
		}
	}
	return nil
}

// enter marks the entries whose value is NULL as absent, and raises the others to the definition level present.
func (s *shredder) enter(d descent, valid column.Validity, present int32) descent {
	rows, defs := column.Scratch[int32](s.arena, len(d.rows)), column.Scratch[int32](s.arena, len(d.rows))
	for i, row := range d.rows {
		if row == absent || valid.Null(int(row)) {
			rows[i], defs[i] = absent, d.defs[i]
		} else {
			rows[i], defs[i] = row, present
		}
	}
	return descent{rows, d.reps, defs, d.depth}
}

// expand replaces the entry of each list that has elements with an entry for each of them.
func (s *shredder) expand(d descent, offsets []int32) descent {
	maxEntries := len(d.rows) + int(offsets[len(offsets)-1]-offsets[0])
	room := func() []int32 { return column.Scratch[int32](s.arena, maxEntries)[:0] }
	out := descent{room(), room(), room(), d.depth + 1}
	add := func(row, rep, def int32) {
		out.rows, out.reps, out.defs = append(out.rows, row), append(out.reps, rep), append(out.defs, def)
	}
	for i, row := range d.rows {
		if row == absent || offsets[row] == offsets[row+1] {
			add(absent, d.reps[i], d.defs[i])
			continue
		}
		rep := d.reps[i]
		for element := offsets[row]; element < offsets[row+1]; element++ {
			add(element, rep, d.defs[i]+1)
			rep = out.depth
		}
	}
	return out
}

// stored converts fixed-width values or booleans to the bytes that a leaf of the given width stores.
func stored(a *column.Arena, arr arrow.Array, width int) []byte {
	switch arr.DataType().ID() {
	case arrow.BOOL:
		out, bits := column.Scratch[byte](a, arr.Len()), column.Bools(arr)
		for row := range out {
			out[row] = bits[row>>3] >> (row & 7) & 1
		}
		return out
	case arrow.INT8:
		return toInt32(a, column.Values[int8](arr))
	case arrow.INT16:
		return toInt32(a, column.Values[int16](arr))
	case arrow.DECIMAL128:
		out := column.Scratch[byte](a, arr.Len()*width)[:0]
		for _, v := range column.Values[decimal128.Num](arr) {
			switch width {
			case 4:
				out = binary.LittleEndian.AppendUint32(out, uint32(v.LowBits()))
			case 8:
				out = binary.LittleEndian.AppendUint64(out, v.LowBits())
			default:
				out = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(out, uint64(v.HighBits())), v.LowBits())
			}
		}
		return out
	}
	return column.Raw(arr)
}

func toInt32[T int8 | int16](a *column.Arena, values []T) []byte {
	out := column.Scratch[int32](a, len(values))
	for i, v := range values {
		out[i] = int32(v)
	}
	return column.Cast[byte](out)
}
