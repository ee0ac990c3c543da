package dense

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

// guessBackoff is the number of batches for which guessing is skipped after a guess that was mostly wrong.
const guessBackoff = 32

// guess is a fast path for keys that have a dictionary column. It gives each row the id that its dictionary code last had, if
// the other key columns match too. That avoids hashing and probing when those columns seldom change, as with a window. It
// returns the rows that still need a search, or nil ids if that is most of them.
func (t *KeyTable) guess(a *kernels.Arena, flat []arrow.Array, n int) (ids, missed []int32) {
	if t.backoff > 0 {
		t.backoff--
		return nil, nil
	}
	part, codes, lastIDs := t.dictionaryColumn(flat)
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
		t.backoff = guessBackoff
		return nil, nil
	}
	if unknown == 0 && len(wrong) == 0 {
		return ids, nil
	}
	scatter(ids, wrong, NoID)
	return ids, rowsWithID(a, ids, false)
}

// dictionaryColumn chooses the key column with the largest dictionary. For each code, lastIDs has its last id plus one.
func (t *KeyTable) dictionaryColumn(flat []arrow.Array) (part int, codes, lastIDs []int32) {
	for i, key := range t.keys {
		text, isText := key.(*textCells)
		if !isText || flat[i].NullN() > 0 {
			continue
		}
		if dict, ok := column.DictOf(flat[i]); ok {
			if known := text.equal.Cached(dict); len(known) > len(lastIDs) {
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
