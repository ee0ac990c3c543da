package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/parquet-go/bitpack"
	meta "github.com/parquet-go/parquet-go/format"

	"github.com/arrowstream/arrowstream/internal/base/column"
)

var errBadDelta = errors.New("a delta-encoded page is damaged")

// A transcoder rewrites a page in one of the rarer encodings as PLAIN, with one byte for each
// boolean. The rest of the reader then handles only PLAIN and dictionary pages.
type transcoder struct {
	out               []byte
	numbers, prefixes []int64
	bools             []int32
}

// plain transcodes a page of at most limit values. Its result is valid until the next call.
func (t *transcoder) plain(l *leaf, encoding meta.Encoding, page []byte, limit int) (out []byte, err error) {
	integer := l.physical == meta.Int32 || l.physical == meta.Int64
	t.out = t.out[:0]
	switch {
	case encoding == meta.Plain && l.physical == meta.Boolean:
		bits := column.Bitmap(page)
		for i := range extend(&t.out, min(limit, 8*len(page))) {
			t.out[i] = bits[i>>3] >> (i & 7) & 1
		}
	case encoding == meta.Plain:
		return page, nil
	case limit > maxPageBytes/8:
		err = fmt.Errorf("a page claims to hold %d values", limit)
	case encoding == meta.RLE && l.physical == meta.Boolean:
		err = t.runsOfBools(page, limit)
	case encoding == meta.DeltaBinaryPacked && integer:
		err = t.deltaIntegers(page, limit, l.width)
	case encoding == meta.DeltaLengthByteArray && l.physical == meta.ByteArray:
		t.prefixes = t.prefixes[:0]
		err = t.deltaStrings(page, limit, l.width)
	case encoding == meta.DeltaByteArray && (l.physical == meta.ByteArray || l.physical == meta.FixedLenByteArray):
		if t.prefixes, page, err = appendDeltas(t.prefixes[:0], page, limit); err == nil {
			err = t.deltaStrings(page, len(t.prefixes), l.width)
		}
	case encoding == meta.ByteStreamSplit && l.width > 0 && l.physical != meta.Boolean:
		n := len(page) / l.width
		out := extend(&t.out, n*l.width)
		for plane := range l.width {
			for i, b := range page[plane*n:][:n] {
				out[i*l.width+plane] = b
			}
		}
	default:
		err = fmt.Errorf("the encoding %s is not supported for %s", encoding, l.physical)
	}
	return t.out, err
}

// runsOfBools decodes run-length encoded booleans. It reads until the runs end, since limit also counts NULLs.
func (t *transcoder) runsOfBools(page []byte, limit int) error {
	data, _, ok := cutPrefixed(page)
	if !ok && len(page) > 0 {
		return errTruncated
	}
	var runs hybrid
	runs.reset(data, 1)
	for len(runs.data) > 0 && len(t.out) < limit {
		if err := runs.nextRun(); err != nil {
			return err
		}
		t.bools = t.bools[:0]
		if err := runs.read(extend(&t.bools, min(runs.repeats+runs.count, limit-len(t.out)))); err != nil {
			return err
		}
		for _, v := range t.bools {
			t.out = append(t.out, byte(v&1))
		}
	}
	return nil
}

func (t *transcoder) deltaIntegers(page []byte, limit, width int) (err error) {
	if t.numbers, _, err = appendDeltas(t.numbers[:0], page, limit); err != nil {
		return err
	}
	if width == 8 {
		t.out = append(t.out, column.Cast[byte](t.numbers)...)
		return nil
	}
	for _, v := range t.numbers {
		t.out = binary.LittleEndian.AppendUint32(t.out, uint32(v))
	}
	return nil
}

// deltaStrings reads lengths and then bytes. Where there are prefixes, each
// value starts with that many bytes of the one before.
func (t *transcoder) deltaStrings(page []byte, limit, width int) (err error) {
	if t.numbers, page, err = appendDeltas(t.numbers[:0], page, limit); err != nil {
		return err
	}
	var previous []byte
	for i, length := range t.numbers {
		shared, own := 0, int(int32(length))
		if i < len(t.prefixes) {
			shared = int(int32(t.prefixes[i]))
		}
		if shared < 0 || shared > len(previous) || own < 0 || own > len(page) || width > 0 && shared+own != width || len(t.out) > maxPageBytes {
			return errBadDelta
		}
		if width == 0 {
			t.out = binary.LittleEndian.AppendUint32(t.out, uint32(shared+own))
		}
		start := len(t.out)
		t.out = append(append(t.out, previous[:shared]...), page[:own]...)
		previous, page = t.out[start:], page[own:]
	}
	return nil
}

// appendDeltas decodes at most limit integers in DELTA_BINARY_PACKED, and returns the rest of page.
func appendDeltas(out []int64, page []byte, limit int) ([]int64, []byte, error) {
	const maxBlockValues = 1 << 20
	if len(page) == 0 {
		return out, nil, nil
	}
	in := cursor{data: page}
	blockSize, miniblocks, count, last := in.varint(), in.varint(), in.varint(), zigzag(in.varint())
	if count > uint64(limit) || blockSize > maxBlockValues || miniblocks == 0 || miniblocks > blockSize || blockSize%(8*miniblocks) != 0 {
		return nil, nil, errBadDelta
	}
	if count > 0 {
		out = append(out, last)
	}
	perMiniblock := blockSize / miniblocks
	for uint64(len(out)) < count && in.err == nil {
		minDelta := zigzag(in.varint())
		for _, width := range in.take(miniblocks) {
			n := min(perMiniblock, count-uint64(len(out)))
			if n == 0 {
				break
			}
			// The last miniblock should be padded to its full size, but not every writer does so.
			packed := in.take(max((n*uint64(width)+7)/8, min(perMiniblock*uint64(width)/8, uint64(len(in.data)))))
			if width > 64 || in.err != nil {
				return nil, nil, errBadDelta
			}
			deltas := extend(&out, int(n))
			clear(deltas)
			if width > 0 {
				bitpack.Unpack(deltas, packed[:len(packed)+padding], uint(width))
			}
			for i, delta := range deltas {
				last += minDelta + delta
				deltas[i] = last
			}
		}
	}
	return out, in.data, in.err
}

func zigzag(v uint64) int64 { return int64(v>>1) ^ -int64(v&1) }
