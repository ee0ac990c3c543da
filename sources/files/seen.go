package files

import (
	"bytes"
	"context"
	"encoding/binary"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/sources"
)

// A digest stands for a file that was taken: a hash of its name, the low bytes of its size, its stamp and its checksum.
// A name has several if the file was taken while it was empty, or has since been found unchanged under another stamp.
type digest [digestBytes]byte

const (
	// With hashBytes, the odds that two of a billion names are confused are below one in a hundred billion.
	hashBytes = 12
	// shortDigestBytes end after the size. Checkpoints of format 1 have only those.
	shortDigestBytes = hashBytes + 4
	digestBytes      = shortDigestBytes + 8 + 8
)

func digestOf(e entry) (d digest) {
	hash := xxh3.HashString128(string(e.Name)).Bytes()
	copy(d[:], hash[:hashBytes])
	binary.LittleEndian.PutUint32(d[hashBytes:], uint32(e.Size))
	binary.LittleEndian.PutUint64(d[shortDigestBytes:], e.Stamp)
	binary.LittleEndian.PutUint64(d[shortDigestBytes+8:], e.Sum)
	return d
}

func (d digest) size() uint32  { return binary.LittleEndian.Uint32(d[hashBytes:]) }
func (d digest) stamp() uint64 { return binary.LittleEndian.Uint64(d[shortDigestBytes:]) }
func (d digest) sum() uint64   { return binary.LittleEndian.Uint64(d[shortDigestBytes+8:]) }

// wasEmpty also looks at the checksum, since the low bytes of the size are zero for 4 GiB too.
func (d digest) wasEmpty() bool { return d.size() == 0 && (d.sum() == 0 || d.sum() == emptySum) }

// describes reports whether a listing alone shows a file to be the one that was taken. Without a checksum, only its size can.
func (d digest) describes(e entry) bool {
	return d.size() == uint32(e.Size) && (d.stamp() == e.Stamp || d.sum() == 0)
}

func compareDigests(a, b digest) int { return bytes.Compare(a[:hashBytes], b[:hashBytes]) }

// widened turns short digests into whole ones, without a stamp or a checksum.
func widened(short []byte) []byte {
	var whole []byte
	for d := range slices.Chunk(short, shortDigestBytes) {
		whole = append(append(whole, d...), make([]byte, digestBytes-shortDigestBytes)...)
	}
	return whole
}

// withDigests returns stored digests and those of more files, in order.
func withDigests(stored []byte, files []entry) []byte {
	all := slices.Grow(slices.Clone(column.Cast[digest](stored)), len(files))
	for _, e := range files {
		all = append(all, digestOf(e))
	}
	slices.SortFunc(all, compareDigests)
	return column.Cast[byte](all)
}

// seen is every file that a stream has taken, in a few sorted runs.
type seen struct {
	// runs are by their notes, and the one that is in none under "".
	runs map[string][]digest
}

// seen loads a history's files. Any notes that an earlier set has are not read again.
func (h history) seen(ctx context.Context, notes sources.Notes, earlier *seen) (*seen, error) {
	s := &seen{map[string][]digest{"": column.Cast[digest](withDigests(h.Recent, h.Batch))}}
	for _, n := range h.Notes {
		if earlier != nil && earlier.runs[n.Name] != nil {
			s.runs[n.Name] = earlier.runs[n.Name]
			continue
		}
		stored, err := n.read(ctx, notes)
		if err != nil {
			return nil, err
		}
		s.runs[n.Name] = column.Cast[digest](stored)
	}
	return s, nil
}

// find returns the digest that describes a file, or else one of its name that was taken with some bytes.
func (s *seen) find(e entry) (taken digest, found bool) {
	sought := digestOf(e)
	for _, run := range s.runs {
		first, _ := slices.BinarySearchFunc(run, sought, compareDigests)
		for i := first; i < len(run) && compareDigests(run[i], sought) == 0; i++ {
			if run[i].describes(e) {
				return run[i], true
			}
			if !found || taken.wasEmpty() {
				taken, found = run[i], true
			}
		}
	}
	return taken, found
}

// isNew reports whether a file is to be taken. One that was taken while it was empty gave no rows, so it is taken again once it has some.
func (s *seen) isNew(e entry) bool {
	taken, found := s.find(e)
	return !found || taken.wasEmpty() && e.Size > 0 && !taken.describes(e)
}
