package parquet

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/parquet-go/bitpack"

	"github.com/arrowstream/arrowstream/kernels/vector"
)

// padding is the spare capacity that follows every page in memory, since
// vectorized unpacking reads past the last value.
const padding = 64

// A hybrid decodes Parquet's RLE/bit-packing hybrid encoding, which is used for levels and dictionary codes. The data is
// a sequence of runs, each of which either repeats one value or packs groups of eight values.
type hybrid struct {
	data  []byte
	width uint

	repeats int // left in a repeating run
	value   int32

	packed []byte // the rest of a packed run
	count  int    // values left in packed

	group [8]int32 // a group that was only partly read
	held  []int32  // the unread part of group
}

func (h *hybrid) reset(data []byte, width int) { *h = hybrid{data: data, width: uint(width)} }

// nextRun reads a run's header.
func (h *hybrid) nextRun() error {
	header, n := binary.Uvarint(h.data)
	if n <= 0 || header > math.MaxUint32 {
		return errTruncated
	}
	h.data = h.data[n:]
	length, width := int(header>>1), int(h.width)
	if header&1 == 0 {
		size := (width + 7) / 8
		if size > len(h.data) {
			return errTruncated
		}
		var value [4]byte
		copy(value[:], h.data[:size])
		h.repeats, h.value, h.data = length, int32(binary.LittleEndian.Uint32(value[:])), h.data[size:]
		return nil
	}
	if width == 0 {
		h.repeats, h.value = 8*length, 0
		return nil
	}
	size := min(length*width, len(h.data)) // some writers leave the last group short
	h.packed, h.count, h.data = h.data[:size], size*8/width, h.data[size:]
	return nil
}

// skipRepeats skips the next n values if they are all in one run that repeats value, and reports whether it did.
func (h *hybrid) skipRepeats(value int32, n int) bool {
	if h.repeats == 0 && h.count == 0 && len(h.held) == 0 && h.nextRun() != nil {
		h.data = nil // so that read reports it
	}
	if h.repeats < n || h.value != value {
		return false
	}
	h.repeats -= n
	return true
}

// read fills dst.
func (h *hybrid) read(dst []int32) error {
	for len(dst) > 0 {
		var n int
		switch {
		case len(h.held) > 0:
			n = copy(dst, h.held)
			h.held = h.held[n:]
		case h.repeats > 0:
			n = min(len(dst), h.repeats)
			vector.Fill(dst[:n], h.value)
			h.repeats -= n
		case h.count >= 8 && len(dst) >= 8:
			n = min(len(dst), h.count) &^ 7
			h.unpack(dst[:n])
		case h.count > 0:
			h.held = h.group[:min(8, h.count)]
			h.unpack(h.held)
		default:
			if err := h.nextRun(); err != nil {
				return err
			}
		}
		dst = dst[n:]
	}
	return nil
}

func (h *hybrid) unpack(dst []int32) {
	bitpack.Unpack(dst, h.packed[:len(h.packed)+padding], h.width)
	h.packed, h.count = h.packed[len(dst)*int(h.width)/8:], h.count-len(dst)
}

// extend lengthens a slice by n arbitrary values, and returns them.
func extend[T any](s *[]T, n int) []T {
	at := len(*s)
	*s = slices.Grow(*s, n)[:at+n]
	return (*s)[at:]
}

// padded returns n arbitrary bytes followed by padding, in buf if they fit.
func padded(buf []byte, n int) []byte { return slices.Grow(buf[:0], n+padding)[:n] }

// appendHybrid encodes values. It looks for repeats only from the start of a
// group of eight, since a packed run cannot end elsewhere.
func appendHybrid(buf []byte, values []int32, width int) []byte {
	const worthRepeating = 16
	packedFrom := 0
	for at := 0; at+worthRepeating <= len(values); {
		end := at + 1
		if values[at+worthRepeating-1] == values[at] {
			for end < len(values) && values[end] == values[at] {
				end++
			}
		}
		if end-at < worthRepeating {
			at += 8
			continue
		}
		buf = appendPacked(buf, values[packedFrom:at], width)
		buf = appendRepeats(buf, values[at], end-at, width)
		packedFrom, at = end, end
	}
	return appendPacked(buf, values[packedFrom:], width)
}

func appendRepeats(buf []byte, value int32, count, width int) []byte {
	buf = binary.AppendUvarint(buf, uint64(count)<<1)
	return binary.LittleEndian.AppendUint32(buf, uint32(value))[:len(buf)+(width+7)/8]
}

func appendPacked(buf []byte, values []int32, width int) []byte {
	// Readers unpack a whole run at once, so runs are kept short.
	const maxRun = 512
	for run := range slices.Chunk(values, maxRun) {
		groups := (len(run) + 7) / 8
		buf = slices.Grow(binary.AppendUvarint(buf, uint64(groups)<<1|1), groups*width+padding)
		packed := extend(&buf, groups*width)
		clear(packed)
		bitpack.Pack(packed, run, uint(width))
	}
	return buf
}
