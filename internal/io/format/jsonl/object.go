package jsonl

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"unsafe"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format/lines"
	"github.com/arrowstream/arrowstream/internal/io/format/render"
)

// Limits on the keys that a target caches.
const (
	maxMembers     = 1024
	maxPrefixBytes = 128
)

// A member is a key exactly as some document wrote it. Documents from one writer mostly repeat their keys in the same order,
// so each member predicts the next, and a correct prediction costs only a comparison of two words.
type member struct {
	// prefix is the text from the end of the previous value to the start of this one, such as `, "id": `.
	prefix string
	// words hold the first sixteen bytes of prefix, and masks select the bytes that it really has.
	words, masks [2]uint64
	// field is the index of the field that the key names, ignoring letter case, or
	// -1. target is that field's type if the key may set it.
	field  int
	target *target
	next   *member
}

func (m *member) remember(prefix []byte) {
	m.prefix = string(prefix)
	for i := range m.words {
		m.words[i] = wordAt(prefix, 8*i)
		m.masks[i] = 1<<(8*max(len(prefix)-8*i, 0)) - 1
	}
}

// startsAs reports whether two words of text match the prefix, up to the length of the shorter.
func (m *member) startsAs(low, high uint64) bool {
	return (low^m.words[0])&m.masks[0]|(high^m.words[1])&m.masks[1] == 0
}

// load returns eight bytes, which the caller knows to be within data's capacity.
func load(data []byte, at int) uint64 {
	return binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(data)), at))[:])
}

// plainString is the fast path for a string in double quotes without escapes. If one starts at the
// given offset, it returns the offset of the closing quote, and otherwise 0.
func plainString(data []byte, at int) int {
	if uint(at) >= uint(len(data)) || data[at] != '"' {
		return 0
	}
	for at++; at+8 <= cap(data) && at < len(data); at += 8 {
		if special := specials(load(data, at), ones*'"'); special != 0 {
			at += bits.TrailingZeros64(special) >> 3
			if at < len(data) && data[at] == '"' {
				return at
			}
			break
		}
	}
	return 0
}

// plainInteger is the fast path for a short positive integer that a comma follows. It returns the integer's length, or 0.
func plainInteger(data []byte, at int) int {
	if at+9 > len(data) || data[at] == '0' {
		return 0
	}
	if n := leadingDigits(load(data, at)); data[at+n] == ',' {
		return n
	}
	return 0
}

// object appends a struct from the object whose opening brace is at the given offset. A field whose
// value does not fit is NULL. If a key is repeated, the last value wins.
func (d *Decoder) object(t *target, b *column.Builder, at int) int {
	data, row, set := d.data, b.Len(), 0
	miscased, miscasedAt := -1, 0
	for m := &t.start; at != broken; {
		from := at
		switch next := m.next; {
		case next != nil && at+16 <= len(data) && len(next.prefix) <= 16 && next.startsAs(load(data, at), load(data, at+8)),
			next != nil && d.has(at, next.prefix):
			m, at = next, at+len(next.prefix)
		case d.peek(at) == '}':
			m, at = nil, at+1
		default:
			m, at = d.nextMember(t, m, at)
		}
		if m == nil {
			break
		}
		quote := plainString(data, at)
		if m.target == nil {
			if m.field >= 0 {
				miscased, miscasedAt = m.field, at
			}
			if quote > 0 {
				at = quote + 1
			} else if digits := plainInteger(data, at); digits > 0 {
				at += digits
			} else {
				at = d.skip(d.space(at), t.depth+1)
			}
			if d.rescue != nil {
				d.leaveOut(t, from, at)
			}
			continue
		}
		field := b.Child(m.field)
		if field.Len() > row {
			field.Truncate(row)
		} else {
			set++
		}
		switch {
		case quote > 0 && m.target.Kind == types.KindString:
			field.AppendBytes(data[at+1 : quote])
			at = quote + 1
		case quote > 0 && d.fromString(m.target, field, data[at+1:quote]):
			at = quote + 1
		default:
			at, _ = d.value(m.target, field, d.space(at))
			if d.rescue != nil && d.hasLeftOut {
				d.leaveOut(t, from, at)
			}
		}
	}
	if miscased >= 0 && b.Child(miscased).Len() == row {
		cause := fmt.Sprintf("%q is NULL, because its key is in another letter case here", t.children[miscased].name)
		d.warning = lines.Problem{Offset: miscasedAt, Cause: cause, Tolerated: true}
	}
	for i := 0; set < len(t.children); i++ {
		if field := b.Child(i); field.Len() == row {
			field.AppendNull()
			set++
		}
	}
	if len(d.rescued) > 0 && t == d.root {
		d.rescue(row, d.rescued)
		d.rescued = d.rescued[:0]
	}
	b.EndStruct()
	return at
}

// leaveOut records that part of a member was not stored in any field. The whole top-level
// member that contains it is rescued. The member's prefix starts at from.
func (d *Decoder) leaveOut(t *target, from, to int) {
	d.hasLeftOut = t != d.root
	if t == d.root && to != broken {
		key, at := d.key(d.space(d.space(from) + 1))
		d.rescued = append(render.AppendJSONString(d.rescued, key), ':')
		d.rescued = append(append(d.rescued, d.data[at:to]...), ',')
	}
}

// field returns the index of the field that a key names, or -1, and whether the key may set that field. A key in another letter
// case may set it, unless some file of the table has both spellings, in which case they are different keys.
func (d *Decoder) field(t *target, key []byte) (index int, sets bool) {
	index, exact := t.fields[string(key)]
	if !exact {
		index = t.Index(column.AsString(key))
	}
	pass := d.times.Pass
	if index < 0 || pass == nil {
		return index, exact
	}
	child := t.children[index]
	child.hasKey, child.hasMiscasedKey = child.hasKey || exact, child.hasMiscasedKey || !exact
	if exact && (pass.Ask != nil || !child.hasMiscasedKey) {
		return index, true
	}
	shown := ""
	if child.hasKey && pass.Ask == nil {
		shown = "matters"
	}
	return index, pass.Find("letter case of "+child.name, shown, "").Answer == "" || exact
}

// nextMember is the slow path after a wrong prediction. It scans up to the next value, and updates the
// prediction. It returns no member at the end of the object or after a syntax error.
func (d *Decoder) nextMember(t *target, previous *member, from int) (*member, int) {
	at, first := from, previous == &t.start
	if first {
		at++
	}
	at = d.space(at)
	switch {
	case d.peek(at) == '}':
		return nil, at + 1
	case first:
	case d.peek(at) == ',':
		at = d.space(at + 1)
	default:
		return nil, d.expected("a comma or }", at)
	}
	key, at := d.key(at)
	if at == broken {
		return nil, broken
	}
	prefix := d.data[from:at]
	m := t.members[string(prefix)]
	if m == nil {
		m = &t.uncached
		*m = (member{})
		if len(t.members) < maxMembers && len(prefix) <= maxPrefixBytes {
			m = &member{}
			m.remember(prefix)
			t.members[m.prefix] = m
		}
		if d.unmatched != nil && d.unmatched.Index(column.AsString(key)) >= 0 {
			d.unmatched = nil
		}
		field, sets := d.field(t, key)
		m.field = field
		if sets {
			m.target = t.children[field]
		}
	}
	if m != &t.uncached {
		previous.next = m
	}
	return m, at
}
