package state

import (
	"slices"

	"github.com/arrowstream/arrowstream/internal/base/column"
)

// A changeLog lists the entries that changed since the last Save, each once.
type changeLog struct {
	flags []uint8 // by id
	ids   []int32
	// saturated means that every id in the last call of mark had already changed, so those of the next call probably have too.
	saturated bool
}

const (
	// changed marks an entry that the next Save must write.
	changed uint8 = 1 << iota
	// listed marks an id that is in the log. It stays set when the entry is removed, so that a reused id is not listed twice.
	listed
	// unsaved marks an entry that no Save has written.
	unsaved
	// rescheduledEarlier marks an entry that is due sooner than its saved version says, so its removal needs a tombstone.
	rescheduledEarlier
	// hot marks an entry that was looked up again since the last spill.
	hot
)

func (c *changeLog) grow(n int)   { c.flags = column.Grow(c.flags, n) }
func (c *changeLog) bytes() int64 { return column.SizeOf(c.flags) + column.SizeOf(c.ids) }

// mark records that ids have changed, and returns how many had not changed before. Its loop has no branch to mispredict.
func (c *changeLog) mark(ids []int32) (fresh int) {
	if len(ids) == 0 || c.saturated && c.allChanged(ids) {
		return 0
	}
	n := len(c.ids)
	log, flags := column.Grow(c.ids, n+len(ids)), c.flags
	for _, id := range ids {
		before := flags[id]
		log[n] = id
		n += int(^before & listed / listed)
		fresh += int(^before & changed)
		flags[id] = before | changed | listed
	}
	c.ids, c.saturated = log[:n], fresh == 0
	return fresh
}

// allChanged reports whether all of ids have already changed. It is faster than mark on hot keys because it only reads,
// whereas in mark each row must wait for the previous row's write to the same flags.
func (c *changeLog) allChanged(ids []int32) bool {
	all, flags := changed, c.flags
	for _, id := range ids {
		all &= flags[id]
	}
	return all != 0
}

func (c *changeLog) flag(ids []int32, flag uint8) {
	for _, id := range ids {
		c.flags[id] |= flag
	}
}

func (c *changeLog) forget(ids []int32) {
	for _, id := range ids {
		c.flags[id] &= listed
	}
}

// list returns the changed entries, and drops the removed ones from the log.
func (c *changeLog) list() []int32 {
	kept := c.ids[:0]
	for _, id := range c.ids {
		if c.flags[id]&changed != 0 {
			kept = append(kept, id)
		} else {
			c.flags[id] &^= listed
		}
	}
	// Many values are read far faster in order of id, which is their order in memory.
	c.ids = kept
	if len(kept) > max(column.DefaultBatchRows, len(c.flags)/8) && !slices.IsSorted(kept) {
		for id, n := 0, 0; n < len(kept); id++ {
			kept[n] = int32(id)
			n += int(c.flags[id] & changed)
		}
	}
	return kept
}

func (c *changeLog) reset() {
	for _, id := range c.ids {
		c.flags[id] &= hot
	}
	c.ids = c.ids[:0]
}
