package arrowipc

import (
	"encoding/binary"
	"fmt"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
)

// byteStrings converts strings or binaries of any layout.
func byteStrings(from, to arrow.DataType) converter {
	return func(b *body, n *node) (arrow.Array, error) {
		valid, err := b.validity(n)
		if err != nil {
			return nil, err
		}
		var s column.Strings
		if _, isView := from.(arrow.BinaryViewDataType); isView {
			s, err = b.gatherViews(n, valid)
		} else {
			s, err = b.contiguous(from, n)
		}
		if err == nil && to.ID() == arrow.STRING {
			err = checkUTF8(s, valid)
		}
		if err != nil {
			return nil, err
		}
		return b.wrap(to, n.rows, valid, column.Cast[byte](s.Offsets), s.Data), nil
	}
}

func (b *body) contiguous(dt arrow.DataType, n *node) (column.Strings, error) {
	data, err := b.inflate(n.buffers[len(n.buffers)-1])
	if err != nil {
		return column.Strings{}, err
	}
	offsets, first, err := b.offsets(dt, n, len(data))
	if err != nil {
		return column.Strings{}, err
	}
	size := int(offsets[n.rows])
	return column.Strings{Offsets: offsets, Data: data[first:][:size]}, b.spend(size, 1)
}

// A view is a value's length, and then either the value or its first four bytes, its buffer and its offset.
type view [4]uint32

const inlineBytes = 12

func (b *body) gatherViews(n *node, valid column.Validity) (s column.Strings, err error) {
	views, err := valuesOf[view](b, n.buffers[0], n.rows)
	if err != nil {
		return s, err
	}
	buffers := make([][]byte, len(n.buffers)-1)
	for i := range buffers {
		if buffers[i], err = b.inflate(n.buffers[1+i]); err != nil {
			return s, err
		}
	}
	size := 0
	for row, v := range views {
		if !valid.Null(row) {
			size += int(v[0])
		}
	}
	if err := b.spend(size+4*n.rows, 1); err != nil {
		return s, err
	}
	s = column.Strings{Offsets: make([]int32, n.rows+1), Data: make([]byte, 0, size)}
	for row, v := range views {
		switch length, buffer, at := int(v[0]), int(v[2]), int(v[3]); {
		case valid.Null(row):
		case length <= inlineBytes:
			s.Data = append(s.Data, column.Cast[byte](views[row][1:])[:length]...)
		case buffer < len(buffers) && at+length <= len(buffers[buffer]):
			s.Data = append(s.Data, buffers[buffer][at:at+length]...)
		default:
			return s, fmt.Errorf("the view in row %d is out of range", row)
		}
		s.Offsets[row+1] = int32(len(s.Data))
	}
	return s, nil
}

// checkUTF8 looks at all the bytes at once, and at each row only if that finds a fault.
func checkUTF8(s column.Strings, valid column.Validity) error {
	if isASCII(s.Data) || utf8.Valid(s.Data) && startOnRunes(s) {
		return nil
	}
	for row := range len(s.Offsets) - 1 {
		if !valid.Null(row) && !utf8.Valid(s.Bytes(row)) {
			return fmt.Errorf("the string in row %d is not UTF-8", row)
		}
	}
	return nil
}

func isASCII(data []byte) bool {
	var seen uint64
	for ; len(data) >= 32; data = data[32:] {
		seen |= word(data) | word(data[8:]) | word(data[16:]) | word(data[24:])
	}
	for _, c := range data {
		seen |= uint64(c)
	}
	return seen&0x8080808080808080 == 0
}

func word(data []byte) uint64 { return binary.LittleEndian.Uint64(data) }

func startOnRunes(s column.Strings) bool {
	for _, offset := range s.Offsets {
		if int(offset) < len(s.Data) && !utf8.RuneStart(s.Data[offset]) {
			return false
		}
	}
	return true
}
