package delta

import (
	"cmp"
	"encoding/json"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/sources"
)

// A position is the point in a stream just after the file numbered Index in a version. Its JSON names are Spark's.
type position struct {
	Table   string `json:"reservoirId"`
	Version int64  `json:"reservoirVersion"`
	Index   int    `json:"index"`
	// Whole means that Index counts the files of the version's whole snapshot, rather than the files that the version adds.
	Whole bool `json:"isStartingVersion"`
}

func (p position) compare(q position) int {
	return cmp.Or(cmp.Compare(p.Version, q.Version), cmp.Compare(p.Index, q.Index))
}

// startOf returns the position before the files that a version adds.
func (p position) startOf(version int64) position {
	return position{Table: p.Table, Version: version, Index: -1}
}

func parsePosition(offset sources.Offset, data json.RawMessage) (p position, err error) {
	if json.Unmarshal(data, &p) != nil || p.Table == "" || p.Version < 0 {
		return p, errForeignOffset(offset)
	}
	return p, nil
}

func (p position) encode() json.RawMessage {
	data, _ := json.Marshal(p) // Marshaling strings and numbers cannot fail.
	return data
}

func errForeignOffset(offset sources.Offset) error {
	return fault.Failed("", "the checkpoint's offset %s is damaged, or is not a Delta source's", offset.Position)
}

func (t *table) errReplaced() error {
	return t.Unreadable("DIFFERENT_DELTA_TABLE_READ_BY_STREAMING_SOURCE",
		"it is not the table that the query has been reading, which was deleted or replaced").
		WithHint("start the query with a new checkpoint")
}
