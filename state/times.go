package state

import (
	"cmp"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
)

// A timeIndex groups entries into buckets by expiry time. Rescheduling or removing an entry leaves its id in the old bucket.
// Such stale ids are dropped when the bucket is next read.
type timeIndex struct {
	// grain is the width of a bucket in microseconds. Zero disables the index.
	grain int64
	due   []int64 // by id
	// buckets are in order of time. New ones are mostly added at the end, and old ones are removed from the front.
	buckets []*bucket
	// listings is the number of ids in all buckets, stale ones included.
	listings int
	// recent caches buckets by number, so that those in use are found without a search.
	recent [64]*bucket
	// latest is the bucket that was last scheduled into. Most entries go to the same one, which is then found without a division.
	latest *bucket
	// read marks the ids already seen while a bucket is compacted.
	read []bool
}

type bucket struct {
	number int64
	// first and last are the least and the greatest time that belong to it. Never belongs to none.
	first, last int64
	// earliestDue is a lower bound on the expiry of every entry in the bucket.
	earliestDue int64
	ids         []int32
}

func (b *bucket) holds(at int64) bool { return uint64(at-b.first) <= uint64(b.last-b.first) }

func (x *timeIndex) grow(n int) {
	if x.grain == 0 {
		return
	}
	old := len(x.due)
	x.due, x.read = column.Grow(x.due, n), column.Grow(x.read, n)
	for id := old; id < n; id++ {
		x.due[id] = Never
	}
}

func (x *timeIndex) bytes() int64 {
	const bucketBytes = 72
	return column.SizeOf(x.due) + column.SizeOf(x.read) + 4*int64(x.listings) + bucketBytes*int64(len(x.buckets))
}

// numberOf returns the number of a time's bucket. It rounds toward zero, which makes bucket 0 wider but keeps the order.
func (x *timeIndex) numberOf(at int64) int64 { return at / x.grain }

func (x *timeIndex) search(number int64) (int, bool) {
	return slices.BinarySearchFunc(x.buckets, number, func(b *bucket, n int64) int { return cmp.Compare(b.number, n) })
}

func (x *timeIndex) schedule(id int32, at int64) {
	before := x.due[id]
	x.due[id] = at
	if at == Never || at == before {
		return
	}
	b := x.latest
	if b == nil || !b.holds(at) {
		b = x.bucketFor(x.numberOf(at))
		x.latest = b
	}
	b.earliestDue = min(b.earliestDue, at)
	if !b.holds(before) {
		b.ids = append(b.ids, id)
		x.listings++
	}
}

func (x *timeIndex) bucketFor(number int64) *bucket {
	if b := x.recent[uint64(number)%uint64(len(x.recent))]; b != nil && b.number == number {
		return b
	}
	return x.open(number)
}

func (x *timeIndex) open(number int64) *bucket {
	at, found := x.search(number)
	if !found {
		x.buckets = slices.Insert(x.buckets, at, x.newBucket(number))
	}
	x.recent[uint64(number)%uint64(len(x.recent))] = x.buckets[at]
	return x.buckets[at]
}

func (x *timeIndex) newBucket(number int64) *bucket {
	b := &bucket{number: number, first: number * x.grain, last: number * x.grain, earliestDue: Never}
	if number >= 0 {
		b.last = min(b.last, Never-x.grain) + x.grain - 1
	}
	if number <= 0 {
		b.first = max(b.first, math.MinInt64+x.grain-1) - (x.grain - 1)
	}
	return b
}

func (x *timeIndex) forget(ids []int32) {
	if x.grain == 0 {
		return
	}
	for _, id := range ids {
		x.due[id] = Never
	}
}

// dropLastListings removes from their buckets the ids that were scheduled most recently, so that they leave nothing stale.
func (x *timeIndex) dropLastListings(ids []int32) {
	if x.grain == 0 {
		return
	}
	for _, id := range slices.Backward(ids) {
		if x.due[id] == Never {
			continue
		}
		if b := x.bucketFor(x.numberOf(x.due[id])); len(b.ids) > 0 && b.ids[len(b.ids)-1] == id {
			b.ids = b.ids[:len(b.ids)-1]
			x.listings--
		}
	}
}

// compact drops the ids in a bucket that are stale or repeated.
func (x *timeIndex) compact(b *bucket) {
	kept, due, read, earliest := b.ids[:0], x.due, x.read, int64(Never)
	for _, id := range b.ids {
		if at := due[id]; b.holds(at) && !read[id] {
			kept = append(kept, id)
			read[id] = true
			earliest = min(earliest, at)
		}
	}
	for _, id := range kept {
		read[id] = false
	}
	b.earliestDue = earliest
	x.listings -= len(b.ids) - len(kept)
	b.ids = kept
}

// between returns the entries due from one time to another, both included.
func (x *timeIndex) between(from, to int64) (ids []int32) {
	first, _ := x.search(x.numberOf(from))
	for _, b := range x.buckets[first:] {
		if b.number > x.numberOf(to) {
			break
		}
		if b.earliestDue > to {
			continue
		}
		x.compact(b)
		if from <= b.first && b.last <= to {
			ids = append(ids, b.ids...)
			continue
		}
		ids = slices.Grow(ids, len(b.ids))
		for _, id := range b.ids {
			if at := x.due[id]; from <= at && at <= to {
				ids = append(ids, id)
			}
		}
	}
	return ids
}

// earliest returns the first expiry at or after from, or Never.
func (x *timeIndex) earliest(from int64) int64 {
	first, _ := x.search(x.numberOf(from))
	for _, b := range x.buckets[first:] {
		earliest := int64(Never)
		for _, id := range b.ids {
			if at := x.due[id]; at >= from && b.holds(at) {
				earliest = min(earliest, at)
				if earliest == max(from, b.earliestDue) {
					break
				}
			}
		}
		if earliest != Never {
			return earliest
		}
	}
	return Never
}

// discard drops the buckets before the one that holds through. No entry in them may still be due.
func (x *timeIndex) discard(through int64) {
	if x.grain == 0 {
		return
	}
	end, _ := x.search(x.numberOf(through))
	for _, b := range x.buckets[:end] {
		x.listings -= len(b.ids)
	}
	clear(x.buckets[:end])
	x.buckets = x.buckets[end:]
	x.recent, x.latest = [64]*bucket{}, nil
}

// DefaultExpiryBucket is the bucket width for a table whose entries expire at arbitrary times. At about a second, few entries share
// the bucket that the watermark falls in.
const DefaultExpiryBucket = 1 << 20

// endOfInput is a time that the watermark reaches only when the query is drained. It leaves a margin for joins, which hold the
// watermark back.
const endOfInput = 1<<62 - 1<<58

// ScheduleRows sets the expiry of the entry ids[row], for each of rows, to the row's time plus lifetime. If the time is NULL,
// the entry expires when the query is drained.
func (t *Table) ScheduleRows(ids, rows []int32, times arrow.Array, lifetime int64) {
	values, valid := column.Values[int64](times), column.Valid(times)
	for _, row := range rows {
		if valid.Null(int(row)) {
			t.Schedule(ids[row], endOfInput)
		} else {
			t.Schedule(ids[row], min(values[row], Never-lifetime)+lifetime)
		}
	}
}
