// Package commitlog reads and writes the files of a checkpoint, which record how far a query has come.
//
// A micro-batch's commit is stored after its state is stored and its output is staged, so a restart repeats only work that was
// never published. If a sink makes rows visible before the commit, the batch's offsets are stored before it runs, and a
// restart repeats it over the same input.
//
// Each run claims an epoch, and puts that epoch in the name of every file that it writes. If two runs use one checkpoint, the
// earlier is fenced and only the later can publish. docs/format.md has the format.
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
	// Watermarks holds the watermark that each output runs under, by the output's key. Zero watermarks are left out.
	Watermarks map[string]int64 `json:"watermarks,omitempty"`
	// Sources holds where the batch ends in each source, by name.
	Sources map[string]sources.Offset `json:"sources"`
	// Folders holds the folder of the notes for the second or a later reading of a source, if the source's name is masked.
	Folders map[string]string `json:"folders,omitempty"`
	// Tables holds the version of each changeable table that the batch is joined with.
	Tables map[string]sources.Offset `json:"tables,omitempty"`
	// Backlogs says, for each partition of each source, whether more rows were waiting beyond the batch. It is set only if a
	// watermark depends on that. A source without partitions has one entry, with the empty name.
	Backlogs map[string]map[string]bool `json:"backlogs,omitempty"`
}

// A Commit says that a micro-batch's state is stored and its output staged.
type Commit struct {
	Offsets
	Outputs []Output `json:"outputs"`
	// Operators are the stateful operators, in the order of the batch's progress report.
	Operators []Operator `json:"operators,omitempty"`
	// Readings has, for each source, one digest for each time that the query reads it. The digest covers what the query first
	// does with those rows.
	Readings map[string][]string `json:"readings,omitempty"`
	// Origins identifies the data that each source reads.
	Origins map[string]origin.Origin `json:"origins,omitempty"`
	// TimeZone is the session's time zone.
	TimeZone string `json:"timeZone,omitempty"`
	// Base is the snapshot that this batch's state builds on. Weight is the cost of restoring from that snapshot, counted in entries.
	Base   Snapshot `json:"base"`
	Weight int64    `json:"weight"`
	// FromFirstRelease means that the commit was read from a file in format 1.
	FromFirstRelease bool `json:"-"`
}

// An Output is one of a query's results, such as an INSERT.
type Output struct {
	// Key identifies the output in this checkpoint, and stays the same when the query is edited. The first output's key is empty.
	Key string `json:"key,omitempty"`
	// Reads is a digest of the output's sources and filters. It is used only to distinguish outputs that have the same sink.
	Reads string `json:"reads,omitempty"`
	// Fields are the paths of all fields that the output's input has ever had. They distinguish a new field from one that was
	// merely unused.
	Fields []string `json:"fields,omitempty"`
	Delivery
	// Late is the delivery of its late rows, and Failed that of the rows that failed an expression, if they are kept.
	Late   Delivery `json:"late,omitzero"`
	Failed Delivery `json:"failed,omitzero"`
	// Clauses holds the highest watermark candidate of each WATERMARK clause, keyed by what the clause watches. NextWatermark
	// is the watermark that they give the next batch.
	Clauses       map[string]int64 `json:"clauses,omitempty"`
	NextWatermark int64            `json:"nextWatermark,omitempty"`
	// Parts holds the parts of each clause, if the watermark is kept by partition or has an idle timeout.
	Parts map[string]map[string]Part `json:"parts,omitempty"`
}

// A Part is some of the input of a WATERMARK clause: a partition, a source, or all of it.
type Part struct {
	// Time is the part's highest watermark candidate.
	Time int64 `json:"time,omitempty"`
	// LastSeen is the clock of the last batch in which the part had an event time or, if it never had one, of the batch in which
	// it was first seen.
	LastSeen int64 `json:"heard"`
}

// Drained is the watermark of an output whose input has ended, which closes every window.
const Drained = 1 << 62

// A Delivery holds the receipt that the named sink needs to publish a batch.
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
	// Size is the size of the file that Merge wrote. Zero means that the batch itself saved all of its state.
	Size int64 `json:"size,omitempty"`
}

// commitRecord is a Commit as it is stored, with the location of its state.
type commitRecord struct {
	Commit
	// State holds the batch's blocks inline if they are small. Otherwise they are in a state file of StateSize bytes.
	State     []byte `json:"state,omitempty"`
	StateSize int64  `json:"stateSize,omitempty"`
	// Retained is the oldest batch that is meant to stay restorable. It distinguishes a lost file from a trimmed one.
	Retained int64 `json:"retained,omitempty"`
}

// A record is a line with the version and a checksum of the rest, and then JSON.
const recordHeader = "arrowstream %d %08x"

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }

func encodeRecord(value any) ([]byte, error) {
	body, err := json.Marshal(value)
	return withChecksum(append(body, '\n')), err
}

func putRecord(ctx context.Context, store objstore.Store, name string, value any) error {
	data, err := encodeRecord(value)
	if err != nil {
		return err
	}
	return objstore.PutNew(ctx, store, name, data)
}

func getRecord(ctx context.Context, store objstore.Store, name string, value any) error {
	_, err := getVersionedRecord(ctx, store, name, value)
	return err
}

// getVersionedRecord is like getRecord, and also returns the format that the record was stored in.
func getVersionedRecord(ctx context.Context, store objstore.Store, name string, value any) (version int, err error) {
	body, version, err := getVersioned(ctx, store, name)
	if err == nil && json.Unmarshal(body, value) != nil {
		return 0, damaged(store, name, whyMisnamed)
	}
	return version, err
}

// withChecksum puts the header line before body.
func withChecksum(body []byte) []byte {
	return append(firstLine(checksum(body)), body...)
}

func firstLine(sum uint32) []byte { return fmt.Appendf(nil, recordHeader+"\n", Version, sum) }

// getChecked reads a file, verifies its version and checksum, and returns what follows the header line.
func getChecked(ctx context.Context, store objstore.Store, name string) ([]byte, error) {
	body, _, err := getVersioned(ctx, store, name)
	return body, err
}

func getVersioned(ctx context.Context, store objstore.Store, name string) (body []byte, version int, err error) {
	data, err := objstore.Get(ctx, store, name)
	if err != nil {
		return nil, 0, orMissing(store, name, err)
	}
	header, body, _ := bytes.Cut(data, []byte("\n"))
	var sum uint32
	parsed, _ := fmt.Sscanf(string(header), recordHeader, &version, &sum)
	switch {
	case parsed > 0 && version > Version:
		return nil, 0, tooNew(store, name, version)
	case parsed < 2 || version < 1 || string(header) != fmt.Sprintf(recordHeader, version, sum):
		return nil, 0, damaged(store, name, "it does not start as arrowstream's files do")
	case sum != checksum(body):
		return nil, 0, damaged(store, name, "its checksum is wrong")
	}
	return body, version, nil
}
