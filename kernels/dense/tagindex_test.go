package dense

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/arrowstream/arrowstream/internal/base/column/columntest"
)

// The tags crowd the last slots, so that probes are long and wrap around. Few or many keys go at a time, for both ways of purging.
func TestAnIndexFindsItsTagsInCrowdedSlots(t *testing.T) {
	a, r := columntest.Arena(t), rand.New(rand.NewPCG(7, 8))
	hashes := make([]uint64, 700)
	for i := range hashes {
		hashes[i] = uint64(-r.Uint32N(1<<(26+i%7-1))&^0x3FF|uint32(i)) << 32
	}
	hashes[0] = 0
	x, model := &tagIndex{}, slices.Repeat([]int32{NoID}, len(hashes))
	for round := range 200 {
		from := r.IntN(len(hashes))
		inserted := newProbe(a, hashes[from:min(from+r.IntN(300), len(hashes))])
		x.reserve(len(inserted.hashes))
		x.purge()
		x.probe(a, inserted, true)
		for _, row := range inserted.added {
			model[from+int(row)] = inserted.ids[row]
		}
		for range r.IntN(400) >> (round % 2 * 5) {
			if i := r.IntN(len(hashes)); model[i] != NoID {
				x.remove(model[i : i+1])
				model[i] = NoID
			}
		}
		x.purge()
		fast, slow := newProbe(a, hashes), newProbe(a, hashes)
		x.probe(a, fast, false)
		slow.matched = slow.matched[:x.locateScalar(slow, 0, len(hashes), slow.matched[:len(hashes)], make([]int32, len(hashes)))]
		if !slices.Equal(fast.ids, model) || !slices.Equal(slow.ids, model) || len(fast.matched) != x.len() {
			t.Fatalf("round %d: got the ids %v and %v, want %v", round, fast.ids, slow.ids, model)
		}
		if !slices.Equal(fast.stops, slow.stops) || !slices.Equal(fast.matched, slow.matched) {
			t.Fatalf("round %d: the vector loop and its twin differ", round)
		}
		a.Reset()
	}
}
