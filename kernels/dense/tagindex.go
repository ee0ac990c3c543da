package dense

import (
	"math"
	"math/bits"
	"slices"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

// A tagIndex is an open-addressing hash index from a tag, the high 32 bits of a key's hash, to the ids of the keys with that tag.
type tagIndex struct {
	// slots is probed linearly, starting from the top bits of a tag. An empty slot is zero. Any other has the tag in its high
	// half, and the id plus one in its low half.
	slots []uint64
	shift uint8
	tags  []uint32 // by id
	free  []int32
	// unpurged is how many ids at the end of free still occupy their slots, until the next purge.
	unpurged int
}

const (
	// cachedSlots is roughly how many slots fit in a core's cache along with the batches; see BenchmarkKeyTable.
	cachedSlots = 1 << 14
	// prefetchSlots is how many slots are prefetched at a time. It is small enough that their pages stay in the TLB until they
	// are used.
	prefetchSlots = 512
	// slotSlack is the number of empty slots past the end, which a vector load may read.
	slotSlack = 4
)

func (x *tagIndex) len() int { return len(x.tags) - len(x.free) }

func (x *tagIndex) bytes() int64 {
	return column.SizeOf(x.slots) + column.SizeOf(x.tags) + column.SizeOf(x.free)
}

// A probe is the state of one batch's search.
type probe struct {
	hashes []uint64
	stops  []uint32 // by row: the slot that its search has reached
	ids    []int32  // by row
	// matched are the rows that found their tag, and added are those that took an empty slot.
	matched, added []int32
}

func newProbe(a *kernels.Arena, hashes []uint64) *probe {
	n := len(hashes)
	return &probe{
		hashes: hashes, stops: column.Scratch[uint32](a, n), ids: column.Scratch[int32](a, n),
		matched: column.Scratch[int32](a, n)[:0], added: column.Scratch[int32](a, n)[:0],
	}
}

// probe advances each row to the first slot that has its tag, or else to an empty slot, which it takes if insert is set.
func (x *tagIndex) probe(a *kernels.Arena, p *probe, insert bool) {
	missed := column.Scratch[int32](a, min(len(p.hashes), prefetchSlots))
	for from := 0; from < len(p.hashes); from += prefetchSlots {
		to, before := min(from+prefetchSlots, len(p.hashes)), len(p.matched)
		found := x.locate(p, from, to, p.matched[before:before+to-from], missed)
		p.matched = p.matched[:before+found]
		if insert {
			x.advance(p, missed[:to-from-found], true)
		}
	}
}

// locateScalar probes for a range of rows, and sets their stops and ids. It lists the rows that found their tag in matched and
// the others in missed, and returns the number matched.
func (x *tagIndex) locateScalar(p *probe, from, to int, matched, missed []int32) (found int) {
	slots, mask, shift := x.slots, uint32(len(x.slots)-1), (x.shift+32)&63
	if len(slots) > cachedSlots {
		var sum uint64
		for _, hash := range p.hashes[from:to] {
			sum += slots[hash>>shift]
		}
		vector.Use(sum)
	}
	for i, hash := range p.hashes[from:to] {
		row, at := int32(from+i), uint32(hash>>shift)
		for slots[at]>>32 != hash>>32 && slots[at] != 0 {
			at = (at + 1) & mask
		}
		p.stops[row], p.ids[row], matched[found], missed[i-found] = at, int32(slots[at])-1, row, row
		found += int(vector.Bit(slots[at] != 0))
	}
	return found
}

// probeNext continues probing for rows that found their tag with a different key.
func (x *tagIndex) probeNext(p *probe, rows []int32, insert bool) {
	for _, row := range rows {
		p.stops[row]++
	}
	p.matched = p.matched[:0]
	x.advance(p, rows, insert)
}

// advance probes for each row from its stop onwards.
func (x *tagIndex) advance(p *probe, rows []int32, insert bool) {
	slots, mask := x.slots, uint32(len(x.slots)-1)
	hashes, stops, ids := p.hashes, p.stops[:len(p.hashes)], p.ids[:len(p.hashes)]
	matched, added := p.matched, p.added
	for _, row := range rows {
		tag, at := hashes[row]>>32, stops[row]&mask
		slot := slots[at]
		for slot != 0 && slot>>32 != tag {
			at = (at + 1) & mask
			slot = slots[at]
		}
		if slot != 0 {
			matched = append(matched, row)
		} else if insert {
			slot = tag<<32 | uint64(x.newID(uint32(tag))+1)
			slots[at], added = slot, append(added, row)
		}
		stops[row], ids[row] = at, int32(slot)-1
	}
	p.matched, p.added = matched, added
}

func (x *tagIndex) newID(tag uint32) int32 {
	id := int32(len(x.tags))
	if last := len(x.free) - 1; last >= 0 {
		id, x.free = x.free[last], x.free[:last]
	} else {
		x.tags = x.tags[:id+1]
	}
	x.tags[id] = tag
	return id
}

// reserve makes room for n more keys, with the slots at most five-eighths full.
func (x *tagIndex) reserve(n int) {
	if len(x.tags)+n > math.MaxInt32/2 {
		panic(fault.Failed("", "one worker would hold more than a billion keys").WithHint("use more workers"))
	}
	if len(x.tags)+n > cap(x.tags) {
		x.tags = column.Grow(x.tags, len(x.tags)+n)[:len(x.tags)]
	}
	needed := (x.len() + n) * 8 / 5
	if needed < len(x.slots) {
		return
	}
	old, width := x.slots, bits.Len(uint(needed))
	x.slots, x.shift = column.Grow([]uint64(nil), 1<<width+slotSlack)[:1<<width], uint8(32-width)
	x.move(old)
}

// move rehashes: it empties the given runs of slots in order, and reinserts the entries that are still in use.
func (x *tagIndex) move(runs ...[]uint64) {
	// Bit zero stands for an empty slot.
	dead := make(column.Bitmap, len(x.tags)/8+1)
	dead.Set(0)
	for _, id := range x.free[len(x.free)-x.unpurged:] {
		dead.Set(int(id) + 1)
	}
	x.unpurged = 0
	slots, mask, shift := x.slots, uint32(len(x.slots)-1), (x.shift+32)&63
	var live [prefetchSlots]uint64
	for _, run := range runs {
		for some := range slices.Chunk(run, len(live)) {
			n := 0
			for _, slot := range some {
				live[n] = slot
				n += int(^dead[uint32(slot)>>3] >> (slot & 7) & 1)
			}
			clear(some)
			for _, slot := range live[:n] {
				at := uint32(slot >> shift)
				for slots[at] != 0 {
					at = (at + 1) & mask
				}
				slots[at] = slot
			}
		}
	}
}

func (x *tagIndex) remove(ids []int32) {
	if len(ids) == x.len() && len(ids)+x.unpurged >= len(x.slots)/64 {
		clear(x.slots)
		x.tags, x.free, x.unpurged = x.tags[:0], x.free[:0], 0
		return
	}
	x.free, x.unpurged = append(x.free, ids...), x.unpurged+len(ids)
}

// purge empties the slots of removed keys, and must be called before a probe. Deferring it until then lets an eviction, which
// arrives in chunks, be done in one pass over the slots.
func (x *tagIndex) purge() {
	if x.unpurged > len(x.slots)/16 {
		// No probe sequence crosses an empty slot. So if rehashing starts at one, each key lands at or before its old slot.
		empty := slices.Index(x.slots, 0)
		x.move(x.slots[empty:], x.slots[:empty])
	}
	if x.unpurged == 0 {
		return
	}
	for some := range slices.Chunk(x.free[len(x.free)-x.unpurged:], prefetchSlots) {
		if len(x.slots) > cachedSlots {
			var sum uint64
			for _, id := range some {
				sum += x.slots[x.tags[id]>>x.shift]
			}
			vector.Use(sum)
		}
		for _, id := range some {
			x.deleteSlot(id)
		}
	}
	x.unpurged = 0
}

// deleteSlot empties an id's slot and shifts later entries back into the hole, so that probes never meet tombstones.
func (x *tagIndex) deleteSlot(id int32) {
	hole, mask := x.tags[id]>>x.shift, uint32(len(x.slots)-1)
	for int32(x.slots[hole]) != id+1 {
		hole = (hole + 1) & mask
	}
	for at := (hole + 1) & mask; x.slots[at] != 0; at = (at + 1) & mask {
		home := uint32(x.slots[at]>>32) >> x.shift
		if (at-home)&mask >= (at-hole)&mask {
			x.slots[hole], hole = x.slots[at], at
		}
	}
	x.slots[hole] = 0
}
