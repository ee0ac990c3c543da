package avro

import (
	"encoding/binary"
	"errors"
)

var (
	errShort   = errors.New("it ends too soon")
	errRange   = errors.New("a number is out of range")
	errBoolean = errors.New("a boolean is neither 0 nor 1")
	errTooMany = errors.New("its arrays and maps have too many values for its size")
)

// An item of an array can take no bytes at all, so a short record could claim billions of them. A record of n
// bytes may therefore hold valuesPerByte*(n+64) values, and never more than maxValues.
const (
	valuesPerByte = 1024
	maxValues     = 1 << 26
)

// An input is the record being decoded. It keeps the first error and returns zeros
// after it, so that an instruction need not check each read.
type input struct {
	data []byte
	at   int
	// budget is how many more values its arrays and maps may have.
	budget int64
	err    error
	// failedAt is the offset at which the error occurred.
	failedAt int
}

func (in *input) fail(err error) {
	if in.err == nil {
		in.err, in.failedAt, in.at = err, in.at, len(in.data)
	}
}

// long reads a zigzag varint, with a fast path for a single byte.
func (in *input) long() int64 {
	if in.at < len(in.data) && in.data[in.at] < 0x80 {
		b := int64(in.data[in.at])
		in.at++
		return b>>1 ^ -(b & 1)
	}
	n, size := binary.Varint(in.data[in.at:])
	switch {
	case size == 0:
		in.fail(errShort)
	case size < 0:
		in.fail(errRange)
	default:
		in.at += size
	}
	return n
}

// index reads the index of one of n branches or symbols.
func (in *input) index(n int) (at int, ok bool) {
	i := in.long()
	if i < 0 || i >= int64(n) {
		in.fail(errRange)
	}
	return int(i), in.err == nil
}

// take returns the next n bytes, or nil after an error.
func (in *input) take(n int64) []byte {
	if n < 0 || n > int64(len(in.data)-in.at) {
		in.fail(errShort)
		return nil
	}
	in.at += int(n)
	return in.data[in.at-int(n) : in.at]
}

// bytes reads a fixed of the given width or, if the width is 0, a length followed by that many bytes.
func (in *input) bytes(width int64) []byte {
	if width == 0 {
		width = in.long()
	}
	return in.take(width)
}

func (in *input) uint32() uint32 {
	if b := in.take(4); b != nil {
		return binary.LittleEndian.Uint32(b)
	}
	return 0
}

func (in *input) uint64() uint64 {
	if b := in.take(8); b != nil {
		return binary.LittleEndian.Uint64(b)
	}
	return 0
}

// block reads the header of a block of an array or a map, and returns its number of items. Each item is
// charged cost values against the budget. Zero means the end of the array or map.
func (in *input) block(cost int64) int64 {
	count := in.long()
	if count < 0 {
		count = -count
		in.long() // the block's size in bytes
	}
	if count < 0 || count > in.budget || count*cost > in.budget {
		in.fail(errTooMany)
	}
	if in.err != nil {
		return 0
	}
	in.budget -= count * cost
	return count
}

func (in *input) skip(s *Schema) {
	switch s.kind {
	case kindBoolean:
		in.take(1)
	case kindInt, kindLong, kindEnum:
		in.long()
	case kindFloat:
		in.take(4)
	case kindDouble:
		in.take(8)
	case kindBytes, kindString, kindFixed:
		in.bytes(int64(s.width))
	case kindRecord:
		for i := range s.fields {
			in.skip(s.fields[i].schema)
		}
	case kindUnion:
		if at, ok := in.index(len(s.branches)); ok {
			in.skip(s.branches[at])
		}
	case kindArray, kindMap:
		for count := in.block(int64(s.item.size)); count > 0; count = in.block(int64(s.item.size)) {
			for ; count > 0 && in.err == nil; count-- {
				if s.kind == kindMap {
					in.bytes(0)
				}
				in.skip(s.item)
			}
		}
	}
}
