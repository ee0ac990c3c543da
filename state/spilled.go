package state

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"github.com/zeebo/xxh3"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/kernels"
)

// spilled is the part of a table that is in Pebble, where it has two key ranges:
//
//	table 'e' expiry key  ->  journal position and rescheduledEarlier flag, value
//	table 'k' key         ->  expiry
//
// Expiring and scanning thus read sequentially, and a lookup takes two seeks. A table without expiries has no second range,
// and its lookups take one seek. Each key is prefixed with a digest, four bytes of its hash, so that entries can be sorted
// without comparing their bytes.
type spilled struct {
	disk    *disk
	table   uint32
	expires bool
	entries int
	rows    int64
	// entryBytes estimates the size of the most recently written entries.
	entryBytes int
	filter     filter
	journal    journal
}

const (
	entryRange, pointerRange = 'e', 'k'
	prefixSize               = 5
	expirySize               = 8
	digestSize               = 4
)

// A record is one spilled entry. Its bytes are on the Go heap.
type record struct {
	key, value         []byte
	expiry             int64
	position           int64
	rescheduledEarlier bool
	// row is the input row that looked the entry up.
	row int32
}

func newSpilled(store *Store, expires bool) (*spilled, error) {
	disk, err := store.openDisk()
	if err != nil {
		return nil, err
	}
	return &spilled{disk: disk, table: disk.numbers.Add(1), expires: expires, filter: newFilter(0, 0), journal: journal{disk: disk}}, nil
}

func (s *spilled) bytes() int64 { return s.filter.bytes() + s.journal.bytes() }

func (s *spilled) appendPrefix(buf []byte, kind byte) []byte {
	return append(binary.BigEndian.AppendUint32(buf, s.table), kind)
}

// appendExpiry flips the sign bit, so that the bytes sort in the order of the times.
func appendExpiry(buf []byte, expiry int64) []byte {
	return binary.BigEndian.AppendUint64(buf, uint64(expiry^math.MinInt64))
}

func readExpiry(buf []byte) int64 { return int64(binary.BigEndian.Uint64(buf)) ^ math.MinInt64 }

func appendDigest(buf []byte, digest uint32) []byte {
	return binary.BigEndian.AppendUint32(buf, digest)
}

func (s *spilled) appendEntryKey(buf []byte, expiry int64, key []byte) []byte {
	return append(appendExpiry(s.appendPrefix(buf, entryRange), expiry), key...)
}

func (s *spilled) entryKey(expiry int64, key []byte) []byte {
	return s.appendEntryKey(nil, expiry, key)
}

// digestOf takes the bits of a hash that also choose its block in the filter. Keys in Pebble's order then fill the filter
// sequentially.
func digestOf(hash uint64) uint32 { return uint32(hash >> 32) }

// candidates returns a record for each of rows whose key passes the filter, and so may be on disk.
func (s *spilled) candidates(a *kernels.Arena, keys encoder, rows []int32) (wanted []record) {
	var key, kept []byte
	hashes, hits := column.Scratch[uint64](a, len(rows)), column.Scratch[bool](a, len(rows))
	for i, row := range rows {
		key = keys.append(key[:0], int(row))
		hashes[i] = xxh3.Hash(key)
	}
	s.filter.test(hits, hashes)
	for i, row := range rows {
		if hits[i] {
			start := len(kept)
			kept = keys.append(appendDigest(kept, digestOf(hashes[i])), int(row))
			wanted = append(wanted, record{key: kept[start:], expiry: Never, row: row})
		}
	}
	return wanted
}

func byEntryKey(x, y record) int {
	if x.expiry != y.expiry {
		return cmp.Compare(x.expiry, y.expiry)
	}
	return bytes.Compare(x.key, y.key)
}

// get looks up the wanted keys and returns the records that it finds. It seeks in ascending order, which is fastest in Pebble.
func (s *spilled) get(wanted []record) ([]record, error) {
	var found []record
	err := s.disk.iterate(s.appendPrefix(nil, 0), s.appendPrefix(nil, math.MaxUint8), func(it *pebble.Iterator) error {
		var target, kept []byte
		seek := func() bool { return it.SeekGE(target) && bytes.Equal(it.Key(), target) }
		slices.SortFunc(wanted, byEntryKey)
		if s.expires {
			pointed := wanted[:0]
			for _, r := range wanted {
				target = append(s.appendPrefix(target[:0], pointerRange), r.key...)
				if seek() {
					r.expiry = readExpiry(it.Value())
					pointed = append(pointed, r)
				} else if it.Error() != nil {
					return it.Error()
				}
			}
			wanted = pointed
			slices.SortFunc(wanted, byEntryKey)
		}
		for _, r := range wanted {
			target = s.appendEntryKey(target[:0], r.expiry, r.key)
			if seek() {
				kept = r.setValue(kept, it.Value())
				found = append(found, r)
			} else if it.Error() != nil {
				return it.Error()
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return found, nil
}

// setValue decodes the value that Pebble stores for r, and copies its bytes to the end of kept.
func (r *record) setValue(kept, stored []byte) []byte {
	tag, n := binary.Uvarint(stored)
	start := len(kept)
	kept = append(kept, stored[n:]...)
	r.position, r.rescheduledEarlier, r.value = int64(tag>>1), tag&1 != 0, kept[start:]
	return kept
}

// read returns up to limit entries, starting at the Pebble key from, that expire at or before to.
func (s *spilled) read(from []byte, to int64, limit int) ([]record, error) {
	var found []record
	err := s.disk.iterate(from, s.appendPrefix(nil, entryRange+1), func(it *pebble.Iterator) error {
		var kept []byte
		for ok := it.First(); ok && len(found) < limit && len(kept) < visitBytes; ok = it.Next() {
			r, start := record{expiry: readExpiry(it.Key()[prefixSize:])}, len(kept)
			if r.expiry > to {
				break
			}
			kept = append(kept, it.Key()[prefixSize+expirySize:]...)
			r.key = kept[start:]
			kept = r.setValue(kept, it.Value())
			found = append(found, r)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return found, nil
}

func (s *spilled) delete(records []record) error {
	return s.disk.write(func(batch *pebble.Batch) (err error) {
		var key []byte
		for _, r := range records {
			key = s.appendEntryKey(key[:0], r.expiry, r.key)
			err = cmp.Or(err, batch.Delete(key, nil))
			if s.expires {
				key = append(s.appendPrefix(key[:0], pointerRange), r.key...)
				err = cmp.Or(err, batch.Delete(key, nil))
			}
		}
		return err
	})
}

func (s *spilled) clear() error {
	if s.entries == 0 {
		return nil
	}
	s.entries, s.rows, s.filter = 0, 0, newFilter(0, 0)
	return s.disk.write(func(batch *pebble.Batch) error {
		return batch.DeleteRange(s.appendPrefix(nil, 0), s.appendPrefix(nil, math.MaxUint8), nil)
	})
}

// rebuildFilter replaces a full filter with a larger one of at most maxBytes. That also drops the keys that are no longer on disk.
func (s *spilled) rebuildFilter(maxBytes int64) error {
	if !s.filter.full() {
		return nil
	}
	kind, skip := byte(entryRange), prefixSize+expirySize+digestSize
	if s.expires {
		kind, skip = pointerRange, prefixSize+digestSize
	}
	s.filter = filter{} // free it first
	fresh := newFilter(s.entries, maxBytes)
	err := s.disk.iterate(s.appendPrefix(nil, kind), s.appendPrefix(nil, kind+1), func(it *pebble.Iterator) error {
		for ok := it.First(); ok; ok = it.Next() {
			fresh.add(xxh3.Hash(it.Key()[skip:]))
		}
		return nil
	})
	if err == nil {
		s.filter = fresh
	}
	return err
}

// A pair is a key and value for Pebble.
type pair struct{ key, value []byte }

// pairs collects the pairs for one chunk of a table.
type pairs struct {
	*spilled
	bytes []byte
	list  []pair
}

func (s *spilled) newPairs(n int) *pairs {
	return &pairs{spilled: s, bytes: make([]byte, 0, 64*n), list: make([]pair, 0, n)}
}

func (p *pairs) addEntry(r record) {
	start, tag := len(p.bytes), uint64(r.position)<<1
	if r.rescheduledEarlier {
		tag |= 1
	}
	p.bytes = p.appendEntryKey(p.bytes, r.expiry, r.key)
	middle := len(p.bytes)
	p.bytes = append(binary.AppendUvarint(p.bytes, tag), r.value...)
	p.list = append(p.list, pair{p.bytes[start:middle], p.bytes[middle:]})
}

func (p *pairs) addPointer(r record) {
	start := len(p.bytes)
	p.bytes = appendExpiry(append(p.appendPrefix(p.bytes, pointerRange), r.key...), r.expiry)
	p.list = append(p.list, pair{p.bytes[start : len(p.bytes)-expirySize], p.bytes[len(p.bytes)-expirySize:]})
}

func (p *pairs) sorted() []pair {
	slices.SortFunc(p.list, func(x, y pair) int { return bytes.Compare(x.key, y.key) })
	return p.list
}
