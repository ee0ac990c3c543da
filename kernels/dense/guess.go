package dense

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

// guessRest is how many batches go without a guess after one that was mostly wrong.
const guessRest = 32

// guess gives each row the id that its dictionary code had last, if the key's other parts agree. That spares
// hashing and probing where those seldom change, as a window does. It returns the rows that are left to
// search for, or no ids if that is most of them.
func (t *KeyTable) guess(a *kernels.Arena, flat []arrow.Array, n int) (ids, missed []int32) {
	if t.resting > 0 {
		t.resting--
		return nil, nil
	}
	part, codes, lastIDs := t.codedPart(flat)
	if lastIDs == nil {
		return nil, nil
	}
	ids = column.Scratch[int32](a, n)[:len(codes)]
	var unknown int32
	for row, code := range codes {
		id := lastIDs[code] - 1
		ids[row] = id
		unknown -= id >> 31
	}
	if int(unknown) > n/2 {
		return nil, nil
	}
	guessed := vector.Sequence(a, 0, n)
	if unknown > 0 {
		guessed = rowsWithID(a, ids, true)
	}
	wrong := column.Scratch[int32](a, n)[:0]
	for i, key := range t.keys {
		if i != part {
			wrong = key.mismatches(wrong, flat[i], guessed, ids)
		}
	}
	if len(wrong) > 3*n/4 {
		t.resting = guessRest
		return nil, nil
	}
	if unknown == 0 && len(wrong) == 0 {
		return ids, nil
	}
	scatter(ids, wrong, NoID)
	return ids, rowsWithID(a, ids, false)
}

// codedPart chooses the part of the key with the largest dictionary, and returns one more than the last id of each code.
func (t *KeyTable) codedPart(flat []arrow.Array) (part int, codes, lastIDs []int32) {
	for i, key := range t.keys {
		text, isText := key.(*textCells)
		if !isText || flat[i].NullN() > 0 {
			continue
		}
		if dict, ok := column.DictOf(flat[i]); ok {
			if known := text.equal.Held(dict); len(known) > len(lastIDs) {
				part, codes, lastIDs = i, dict.Codes, known
			}
		}
	}
	return part, codes, lastIDs
}

// rowsWithID returns the rows that have an id, or those that have none.
func rowsWithID(a *kernels.Arena, ids []int32, with bool) []int32 {
	rows, found := column.Scratch[int32](a, len(ids)), uint64(0)
	for row, id := range ids {
		rows[found] = int32(row)
		found += vector.Bit((id != NoID) == with)
	}
	return rows[:found]
}
