package arrowipc

import (
	"encoding/binary"
	"fmt"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/arrowstream/arrowstream/internal/base/column"
)

// byteStrings converts strings or binaries of any layout.
func byteStrings(to arrow.DataType) converter {
	return func(b *budget, in arrow.Array) (_ arrow.Array, err error) {
		var s column.Strings
		if views, ok := in.(*array.BinaryView); ok {
			s, err = b.gatherViews(views)
		} else {
			s, err = b.contiguous(in)
		}
		valid := column.Valid(in)
		if err == nil && to.ID() == arrow.STRING {
			err = checkUTF8(s, valid)
		}
		if err != nil {
			return nil, err
		}
		return b.wrap(to, in.Len(), valid, column.Cast[byte](s.Offsets), s.Data), nil
	}
}

func (b *budget) contiguous(in arrow.Array) (column.Strings, error) {
	offsets, first, err := b.offsets(in)
	if err != nil {
		return column.Strings{}, err
	}
	data, size := bufferOf(in, len(in.Data().Buffers())-1), int(offsets[in.Len()])
	return column.Strings{Offsets: offsets, Data: data[first:][:size]}, b.spend(size, 1)
}

// gatherViews copies the values into one buffer. Views may overlap, so it checks their total size first.
func (b *budget) gatherViews(views *array.BinaryView) (column.Strings, error) {
	rows, valid, size := views.Len(), column.Valid(views), 0
	for row := range rows {
		if !valid.Null(row) {
			size += views.ValueLen(row)
		}
	}
	if err := b.spend(size+4*rows, 1); err != nil {
		return column.Strings{}, err
	}
	s := column.Strings{Offsets: make([]int32, rows+1), Data: make([]byte, 0, size)}
	for row := range rows {
		if !valid.Null(row) {
			s.Data = append(s.Data, views.Value(row)...)
		}
		s.Offsets[row+1] = int32(len(s.Data))
	}
	return s, nil
}

// checkUTF8 validates all the bytes at once, and goes row by row only if that fails.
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
