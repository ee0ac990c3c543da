package kinesis

import (
	"cmp"
	"encoding/json"
	"errors"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/sources"
)

// A position is a place in every shard. Its times are the service's, in milliseconds. docs/format.md has the format.
type position struct {
	// Created distinguishes the stream from earlier ones of the same name.
	Created int64 `json:"created"`
	// Start is the time of the first record that the query wants, or 0 for the oldest.
	Start int64 `json:"start,omitempty"`
	// Since is when the query began, or last resumed after a loss.
	Since  int64            `json:"since"`
	Shards map[string]place `json:"shards,omitempty"`
}

// A place is how far a shard has been read. The zero value means that it has not been read.
type place struct {
	// Sequence and Arrival are the last record's, if there was one.
	Sequence string `json:"sequence,omitempty"`
	Arrival  int64  `json:"arrival,omitempty"`
	// Time is the time up to which all records have been read. It advances in an idle shard too.
	Time  int64 `json:"time,omitempty"`
	Ended bool  `json:"ended,omitempty"`
}

// A memo holds how many records each shard gave to the batch that ends at an offset.
type memo struct {
	Version int            `json:"version"`
	Records map[string]int `json:"records,omitempty"`
}

const offsetVersion = 1

func offsetOf(p position, records map[string]int) (offset sources.Offset) {
	// Marshaling these types cannot fail.
	offset.Position, _ = json.Marshal(p)
	offset.Memo, _ = json.Marshal(memo{offsetVersion, records})
	return offset
}

func readOffset(offset sources.Offset) (p position, m memo, err error) {
	if offset.Position == nil {
		return p, m, nil
	}
	malformed := errors.Join(json.Unmarshal(offset.Position, &p), json.Unmarshal(offset.Memo, &m))
	err = fault.CheckFormat("the Kinesis source's offset in the checkpoint", m.Version, offsetVersion)
	if err == nil && (malformed != nil || m.Version < 1) {
		err = fault.Failed("", "the checkpoint's offset is not that of a Kinesis source").WithHint("start with %s", fault.FreshStart)
	}
	return p, m, err
}

// compareSequences orders sequence numbers, which are decimals of up to 129 digits without leading zeros. "" comes first.
func compareSequences(a, b string) int {
	return cmp.Or(cmp.Compare(len(a), len(b)), strings.Compare(a, b))
}
