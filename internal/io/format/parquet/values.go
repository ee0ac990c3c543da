package parquet

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

var (
	errBadCode  = errors.New("a value refers to no entry of the dictionary")
	errTooLarge = errors.New("one batch would hold more than 2 GiB of it; lower spark.sql.execution.arrow.maxRecordsPerBatch")
)

// values are a leaf's values as stored, without gaps for NULLs.
type values struct {
	data []byte
	// offsets bound the values of a byte array column. They start with 0.
	offsets []int32
}

func (v *values) reset() { v.data, v.offsets = v.data[:0], append(v.offsets[:0], 0) }

// at returns a value of a leaf of the given width.
func (v *values) at(i, width int) []byte {
	if width == 0 {
		return v.data[v.offsets[i]:v.offsets[i+1]]
	}
	return v.data[i*width:][:width]
}

// appendPlain adds n values in the PLAIN encoding, and returns the rest of page.
func (v *values) appendPlain(page []byte, n, width int) ([]byte, error) {
	if width > 0 {
		if n > len(page)/width {
			return nil, errTruncated
		}
		v.data = append(v.data, page[:n*width]...)
		return page[n*width:], nil
	}
	if n > len(page)/4 {
		return nil, errTruncated
	}
	ends, data := extend(&v.offsets, n), v.data
	for i := range ends {
		value, rest, ok := cutPrefixed(page)
		if !ok {
			return nil, errTruncated
		}
		data, page = append(data, value...), rest
		ends[i] = int32(len(data))
	}
	v.data = data
	if len(data) > math.MaxInt32 {
		return nil, errTooLarge
	}
	return page, nil
}

// cutPrefixed splits a value with a four-byte length prefix off the front of data.
func cutPrefixed(data []byte) (value, rest []byte, ok bool) {
	if len(data) < 4 {
		return nil, nil, false
	}
	size := uint64(binary.LittleEndian.Uint32(data))
	data = data[4:]
	if size > uint64(len(data)) {
		return nil, nil, false
	}
	return data[:size], data[size:], true
}

func appendPrefixed(buf, value []byte) []byte {
	return append(binary.LittleEndian.AppendUint32(buf, uint32(len(value))), value...)
}

// appendCoded adds the entries of a dictionary that codes name.
func (v *values) appendCoded(dict *values, codes []int32, width int) error {
	switch width {
	case 4:
		return gather(column.Cast[uint32](extend(&v.data, 4*len(codes))), column.Cast[uint32](dict.data), codes)
	case 8:
		return gather(column.Cast[uint64](extend(&v.data, 8*len(codes))), column.Cast[uint64](dict.data), codes)
	}
	entries := len(dict.offsets) - 1
	if width > 0 {
		entries = len(dict.data) / width
	}
	if !vector.AllBelow(codes, entries) {
		return errBadCode
	}
	for _, code := range codes {
		v.data = append(v.data, dict.at(int(code), width)...)
		if len(v.data) > math.MaxInt32 {
			return errTooLarge
		}
		if width == 0 {
			v.offsets = append(v.offsets, int32(len(v.data)))
		}
	}
	return nil
}

func gather[T uint32 | uint64](dst, dict []T, codes []int32) error {
	if !vector.AllBelow(codes, len(dict)) {
		return errBadCode
	}
	vector.Gather(dst, dict, codes)
	return nil
}
