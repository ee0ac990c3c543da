package arrowipc

import "encoding/binary"

// A flatbuffer is the metadata of one message. The generated readers trust every offset and
// length in it; this one reads zeros outside the buffer, and remembers that it had to.
type flatbuffer struct {
	data   []byte
	broken bool
}

// bytes returns n bytes from a place, or none.
func (f *flatbuffer) bytes(at, n int64) []byte {
	if at < 0 || n < 0 || at+n > int64(len(f.data)) {
		f.broken = true
		return nil
	}
	return f.data[at : at+n]
}

// number reads an unsigned integer of up to 8 bytes.
func (f *flatbuffer) number(at, width int64) int64 {
	var word [8]byte
	copy(word[:], f.bytes(at, width))
	return int64(binary.LittleEndian.Uint64(word[:]))
}

// follow returns the table that the offset at a place points to.
func (f *flatbuffer) follow(at int64) table { return table{f, at + f.number(at, 4)} }

// A table is a flatbuffer's record, whose fields are numbered as in Arrow's Schema.fbs and Message.fbs.
// One that is absent is at 0, and has no fields.
type table struct {
	*flatbuffer
	at int64
}

func (t table) exists() bool { return t.at != 0 }

// place returns where a field is, or 0 if it is absent.
func (t table) place(field int64) int64 {
	if !t.exists() {
		return 0
	}
	index, slot := t.at-int64(int32(t.number(t.at, 4))), 4+2*field
	if slot >= t.number(index, 2) || t.number(index+slot, 2) == 0 {
		return 0
	}
	return t.at + t.number(index+slot, 2)
}

func (t table) scalar(field, width, otherwise int64) int64 {
	if at := t.place(field); at != 0 {
		return t.number(at, width)
	}
	return otherwise
}

func (t table) child(field int64) table {
	if at := t.place(field); at != 0 {
		return t.follow(at)
	}
	return table{t.flatbuffer, 0}
}

// vector returns the bytes of a vector's elements, and where they start.
func (t table) vector(field, width int64) (elements []byte, at int64) {
	v := t.child(field)
	if !v.exists() {
		return nil, 0
	}
	return t.bytes(v.at+4, width*t.number(v.at, 4)), v.at + 4
}

// A numbers is a vector of 64-bit integers, or of structs of them, that is read from its front.
type numbers []byte

func (t table) numbers(field, each int64) numbers {
	elements, _ := t.vector(field, 8*each)
	return elements
}

// next returns -1 past the end, which no length or offset may be.
func (n *numbers) next() int64 {
	if len(*n) < 8 {
		return -1
	}
	value := int64(binary.LittleEndian.Uint64(*n))
	*n = (*n)[8:]
	return value
}
