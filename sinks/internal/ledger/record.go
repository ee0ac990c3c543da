package ledger

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/sinks"
)

// A Record is what a stream keeps beside its rows, so that a stream with another checkpoint can tell whether it would repeat them.
type Record struct {
	Version int `json:"version"`
	// Provenance is the engine's description of where the query's rows come from.
	Provenance json.RawMessage `json:"provenance,omitempty"`
	// Gone holds the marks that other queries had when this one found the destination
	// empty. Their rows up to those marks no longer exist.
	Gone map[string]Mark `json:"gone,omitempty"`
	// Run is the run that stored the record, and Epoch and Incarnation are that run's.
	Run         string `json:"run"`
	Epoch       int64  `json:"epoch"`
	Incarnation int64  `json:"incarnation,omitempty"`
}

const recordVersion = 1

// DecodeRecord parses a stored record. what names it in messages. A corrupt record is treated as missing.
func DecodeRecord(what string, data []byte) (r Record, err error) {
	malformed := json.Unmarshal(data, &r)
	if err := fault.CheckFormat(what, r.Version, recordVersion); err != nil || malformed != nil {
		return Record{}, err
	}
	return r, nil
}

// Encode returns the record as it is stored.
func (r Record) Encode() []byte {
	data, _ := json.Marshal(r) // This cannot fail, since the provenance is already JSON.
	return data
}

// GetRecord reads the record in a file. It returns the zero Record if the file is missing.
func GetRecord(ctx context.Context, store objstore.Store, name string) (Record, error) {
	data, err := objstore.Get(ctx, store, name)
	if errors.Is(err, fs.ErrNotExist) {
		return Record{}, nil
	}
	if err != nil {
		return Record{}, err
	}
	return DecodeRecord("the record "+store.Locate(name), data)
}

// ListRecords reads the records in a folder. Each file's name is its query's ID and an extension.
func ListRecords(ctx context.Context, store objstore.Store, folder string) (map[string]Record, error) {
	entries, err := store.List(ctx, folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	records := map[string]Record{}
	for _, entry := range entries {
		query, _, _ := strings.Cut(entry.Name, ".")
		if query == "" || entry.Folder {
			continue
		}
		if records[query], err = GetRecord(ctx, store, folder+"/"+entry.Name); err != nil {
			return nil, err
		}
	}
	return records, nil
}

// Contents say whose rows a destination holds.
type Contents struct {
	// Marks holds the mark of each query that has published to the destination, and Records
	// holds the records that queries have stored there. Both are keyed by query ID.
	Marks   map[string]Mark
	Records map[string]Record
	// Empty means that the destination has no rows at all.
	Empty bool
	// Shared means that other queries' rows are allowed, because the user has said so
	// or because writing a row twice changes nothing.
	Shared bool
}

// Admit refuses a stream that would repeat rows which a destination holds. Otherwise it returns the record to store there.
func Admit(ctx context.Context, request sinks.Request, contents Contents) (Record, error) {
	ours := Record{Version: recordVersion, Gone: map[string]Mark{}, Run: request.RunID, Epoch: request.Epoch, Incarnation: request.Incarnation}
	held := map[string]json.RawMessage{}
	for id, mark := range contents.Marks {
		switch {
		case mark.Next == 0:
		case id == request.QueryID && contents.isGone(id):
			// Another query may have refilled the destination.
		case id == request.QueryID:
			held[id] = contents.Records[id].Provenance
		case contents.Empty || contents.isGone(id):
			ours.Gone[id] = mark
		case !contents.Shared:
			held[id] = contents.Records[id].Provenance
		}
	}
	if request.Guard == nil {
		// A program is driving the sink directly, so nothing is known of the sources.
		if _, hasWritten := held[request.QueryID]; len(held) > 0 && !hasWritten {
			return ours, fault.Failed("",
				"the sink holds the output of a stream with another checkpoint, and this one may write the same rows again").
				WithHint("resume with that stream's checkpoint; or to add to these rows all the same, set the sink's option shared to true")
		}
		return ours, nil
	}
	var err error
	ours.Provenance, err = request.Guard.Admit(ctx, held)
	return ours, err
}

// isGone reports whether a query has published nothing since another found the destination empty.
func (c Contents) isGone(query string) bool {
	for _, record := range c.Records {
		if mark, ok := record.Gone[query]; ok && mark == c.Marks[query] {
			return true
		}
	}
	return false
}

// AcceptLoss asks whether a stream may go on although its destination has lost its batches.
func AcceptLoss(request sinks.Request) error {
	if request.Guard == nil {
		request.Logger.Warn("the sink has no mark of this query; its last batch may be written again, and earlier ones are not")
		return nil
	}
	return request.Guard.AcceptLoss()
}

// Fenced returns the error for a run which finds that another run of its query has written to the named sink.
func Fenced(name string) error {
	return fault.Failed(fault.ConcurrentQuery, "another run of this query has taken over %s, so this one stops", name).
		WithHint("run one process at a time, on one copy of the checkpoint")
}
