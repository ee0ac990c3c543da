// Package commitlog records how far a query has come. A micro-batch's commit is
// stored once its state is and its output is staged, so a restart repeats only
// what was never published. For a sink that shows rows before that, the batch's
// offsets are stored before it runs, and it is repeated over the same input.
//
// Each run claims an epoch, and names all it writes by that epoch. Of two runs
// on one checkpoint only the later can publish. docs/format.md has the format.
package commitlog

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/io/origin"
	"github.com/arrowstream/arrowstream/sources"
)

// Version is the format that this package writes, and the newest that it reads.
const Version = 2

// Offsets fix a micro-batch's input, so that running it again gives the same output.
type Offsets struct {
	Batch int64 `json:"batch"`
	// Clock is when the batch was planned, in microseconds.
	Clock int64 `json:"clock"`
	// Watermarks holds the one that each output runs under, by its key, unless that is zero.
	Watermarks map[string]int64 `json:"watermarks,omitempty"`
	// Sources holds where the batch ends in each source, by name.
	Sources map[string]sources.Offset `json:"sources"`
	// Folders holds the folder of the notes of a second or later reading, if its source's name is masked.
	Folders map[string]string `json:"folders,omitempty"`
	// Tables holds the version of each table that the batch is joined with, if that can change.
	Tables map[string]sources.Offset `json:"tables,omitempty"`
	// Backlogs says for each partition of each source whether rows waited beyond the batch, if a watermark
	// depends on that. A source without partitions has one, with the empty name.
	Backlogs map[string]map[string]bool `json:"backlogs,omitempty"`
}

// A Commit says that a micro-batch's state is stored and its output staged.
type Commit struct {
	Offsets
	Outputs []Output `json:"outputs"`
	// Operators are the stateful steps, in the order of the batch's progress report.
	Operators []Operator `json:"operators,omitempty"`
	// Readings has, for each source, a digest of what the query first does with each reading of it.
	Readings map[string][]string `json:"readings,omitempty"`
	// Origins has, for each source, what it reads.
	Origins map[string]origin.Origin `json:"origins,omitempty"`
	// TimeZone is the session's.
	TimeZone string `json:"timeZone,omitempty"`
	// Base is the snapshot that this batch's state builds on, and Weight
	// what it costs to restore from there, counted in entries.
	Base   Snapshot `json:"base"`
	Weight int64    `json:"weight"`
}

// An Output is one of a query's results, such as an INSERT.
type Output struct {
	// Key names it in this checkpoint, and stays through edits. That of the first is empty.
	Key string `json:"key,omitempty"`
	// Reads is a digest of its sources and filters. It only tells apart outputs with one sink.
	Reads string `json:"reads,omitempty"`
	// Fields are the paths of all the fields that its input has had. They tell a field that is new from one that was not used.
	Fields []string `json:"fields,omitempty"`
	Delivery
	// Late is the delivery of its late rows, and Failed that of the rows that failed an expression, if they are kept.
	Late   Delivery `json:"late,omitzero"`
	Failed Delivery `json:"failed,omitzero"`
	// Clauses holds the greatest time that each WATERMARK clause has vouched for, by
	// what it watches, and NextWatermark the watermark that they give the next batch.
	Clauses       map[string]int64 `json:"clauses,omitempty"`
	NextWatermark int64            `json:"nextWatermark,omitempty"`
	// Parts holds those of each clause, if the watermark is by partition or has an idle timeout.
	Parts map[string]map[string]Part `json:"parts,omitempty"`
}

// A Part is some of the input of a WATERMARK clause: a partition, a source, or all of it.
type Part struct {
	// Time is the greatest that it has vouched for.
	Time int64 `json:"time,omitempty"`
	// Heard is the clock of the last batch in which it gave an event time, or else from when it was first known.
	Heard int64 `json:"heard"`
}

// Drained is the watermark of an output whose input has ended, which closes every window.
const Drained = 1 << 62

// A Delivery has what the sink of that name needs to publish a batch.
type Delivery struct {
	Sink    string          `json:"sink"`
	Receipt json.RawMessage `json:"receipt,omitempty"`
}

// Output returns the output with a key, or else the zero Output.
func (c *Commit) Output(key string) Output {
	if at := slices.IndexFunc(c.Outputs, func(o Output) bool { return o.Key == key }); at >= 0 {
		return c.Outputs[at]
	}
	return Output{}
}

// A Snapshot is all the state after a batch.
type Snapshot struct {
	Batch int64 `json:"batch"`
	// Size is that of the file which Merge wrote. Zero means that the batch itself wrote all its state.
	Size int64 `json:"size,omitempty"`
}

// commitRecord is a Commit and the place of its state.
type commitRecord struct {
	Commit
	// State is the batch's blocks if they are few. Otherwise StateSize is the size of their file.
	State     []byte `json:"state,omitempty"`
	StateSize int64  `json:"stateSize,omitempty"`
	// Retained is the oldest batch that is meant to stay restorable, which tells a lost file from a trimmed one.
	Retained int64 `json:"retained,omitempty"`
}

// A record is a line with the version and a checksum of the rest, and then JSON.
const recordHeader = "arrowstream %d %08x"

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }

func encodeRecord(value any) ([]byte, error) {
	body, err := json.Marshal(value)
	return seal(append(body, '\n')), err
}

func putRecord(ctx context.Context, store objstore.Store, name string, value any) error {
	data, err := encodeRecord(value)
	if err != nil {
		return err
	}
	return objstore.PutNew(ctx, store, name, data)
}

func getRecord(ctx context.Context, store objstore.Store, name string, value any) error {
	body, err := getSealed(ctx, store, name)
	if err == nil && json.Unmarshal(body, value) != nil {
		return damaged(store, name, whyMisnamed)
	}
	return err
}

func seal(body []byte) []byte {
	return append(firstLine(checksum(body)), body...)
}

func firstLine(sum uint32) []byte { return fmt.Appendf(nil, recordHeader+"\n", Version, sum) }

func getSealed(ctx context.Context, store objstore.Store, name string) ([]byte, error) {
	data, err := objstore.Get(ctx, store, name)
	if err != nil {
		return nil, orMissing(store, name, err)
	}
	header, body, _ := bytes.Cut(data, []byte("\n"))
	var version int
	var sum uint32
	parsed, _ := fmt.Sscanf(string(header), recordHeader, &version, &sum)
	switch {
	case parsed > 0 && version > Version:
		return nil, tooNew(store, name, version)
	case parsed < 2 || version < 1 || string(header) != fmt.Sprintf(recordHeader, version, sum):
		return nil, damaged(store, name, "it does not start as arrowstream's files do")
	case sum != checksum(body):
		return nil, damaged(store, name, "its checksum is wrong")
	}
	return body, nil
}
