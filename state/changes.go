package state

import (
	"slices"

	"github.com/arrowstream/arrowstream/internal/base/column"
)

// A changeLog lists the entries that changed, each once.
type changeLog struct {
	flags []uint8 // by id
	ids   []int32
	// saturated means that the last ids had all changed before, as the next then probably have.
	saturated bool
}

const (
	changed uint8 = 1 << iota
	// listed stays set when an entry is removed, so that a reuse of its id is not listed twice.
	listed
	// unsaved marks an entry that no Save has written.
	unsaved
	// hastened marks an entry that is now due sooner than the checkpoint thinks.
	hastened
	// hot marks an entry that was asked for again since the last spill.
	hot
)

func (c *changeLog) grow(n int)   { c.flags = column.Grow(c.flags, n) }
func (c *changeLog) bytes() int64 { return column.SizeOf(c.flags) + column.SizeOf(c.ids) }

// mark returns how many of ids had not changed before. It has no branch to mispredict.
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

// allChanged only reads, where marking makes each row of a hot entry wait for the last.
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
	// If they are many, their values are read far faster in the order in which they lie.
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
