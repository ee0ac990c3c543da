package jsonl

import (
	"github.com/arrowstream/arrowstream/internal/column"
	"github.com/arrowstream/arrowstream/internal/format/render"
	"github.com/arrowstream/arrowstream/internal/types"
)

// Rescue makes a decoder of all the table's columns a lines.Rescuer. It keeps a column's whole value if any part of it was left out.
func (d *Decoder) Rescue(line []byte, add func(members []byte)) {
	faulty := d.misfit.Cause != ""
	row := func(at int) int {
		d.rescued = d.rescued[:0]
		end := d.members(at, 0, func(key []byte, at int) int {
			t, before := d.child(d.root, key), len(d.rescued)
			d.rescued = append(render.AppendJSONString(d.rescued, key), ':')
			end, known := d.survey(t, at)
			if known && (!faulty || d.fits(t, at)) {
				d.rescued = d.rescued[:before]
			} else {
				d.rescued = append(append(d.rescued, line[at:end]...), ',')
			}
			return end
		})
		add(d.rescued)
		return end
	}
	if at := d.space(0); line[at] == '[' {
		d.elements(at, 0, row)
	} else {
		row(at)
	}
}

// child returns the target that a key sets, or nil.
func (d *Decoder) child(t *target, key []byte) *target {
	if index, sets := d.field(t, key); sets {
		return t.children[index]
	}
	return nil
}

// survey scans a value, and reports whether a target, which may be nil, has a field for each key in it.
func (d *Decoder) survey(t *target, at int) (end int, known bool) {
	known = t != nil
	inner := func(t *target, at int) int {
		end, ok := d.survey(t, at)
		known = known && ok
		return end
	}
	switch c := d.peek(at); {
	case known && c == '{' && t.Kind == types.KindStruct:
		end = d.members(at, 0, func(key []byte, at int) int { return inner(d.child(t, key), at) })
	case known && c == '{' && t.Kind == types.KindMap:
		end = d.members(at, 0, func(_ []byte, at int) int { return inner(t.children[0], at) })
	case known && c == '[' && t.Kind == types.KindArray:
		end = d.elements(at, 0, func(at int) int { return inner(t.children[0], at) })
	default:
		end = d.skip(at, 0)
	}
	return end, known
}

func (d *Decoder) fits(t *target, at int) bool {
	d.misfit.Cause = ""
	d.value(t, column.NewBuilder(column.Heap(), t.Arrow(), 1), at)
	return d.misfit.Cause == ""
}
