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

// A digest identifies a file that was read: a hash of its name, the low 32 bits of its size, its stamp and its checksum. A
// name has several digests if the file was read while it was empty, or was later found unchanged under another stamp.
type digest [digestBytes]byte

const (
	// hashBytes is long enough that the odds of a collision among a billion names are below one in a hundred billion.
	hashBytes = 12
	// shortDigestBytes is the length of a digest in format 1, which ends after the size.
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

// describes reports whether the listing alone proves that a file is the one that
// was read. A digest without a checksum can compare only the size.
func (d digest) describes(e entry) bool {
	return d.size() == uint32(e.Size) && (d.stamp() == e.Stamp || d.sum() == 0)
}

func compareDigests(a, b digest) int { return bytes.Compare(a[:hashBytes], b[:hashBytes]) }

// widened converts short digests to full ones, with a zero stamp and checksum.
func widened(short []byte) []byte {
	var whole []byte
	for d := range slices.Chunk(short, shortDigestBytes) {
		whole = append(append(whole, d...), make([]byte, digestBytes-shortDigestBytes)...)
	}
	return whole
}

// withDigests returns the stored digests and those of the files, sorted.
func withDigests(stored []byte, files []entry) []byte {
	all := slices.Grow(slices.Clone(column.Cast[digest](stored)), len(files))
	for _, e := range files {
		all = append(all, digestOf(e))
	}
	slices.SortFunc(all, compareDigests)
	return column.Cast[byte](all)
}

// seen is the set of files that a stream has read, as a few sorted runs of digests.
type seen struct {
	// runs is keyed by note name. The digests that are in no note have the key "".
	runs map[string][]digest
}

// seen loads the set of files in a history. It reuses the notes that an earlier set has already loaded.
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

// find returns the digest that describes a file. Failing that, it returns a digest
// of the same name, preferring a non-empty one.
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

// isNew reports whether a file should be read. A file that was read while it was
// empty gave no rows, so it is read again once it has content.
func (s *seen) isNew(e entry) bool {
	taken, found := s.find(e)
	return !found || taken.wasEmpty() && e.Size > 0 && !taken.describes(e)
}
