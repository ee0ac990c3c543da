package inbox

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/arrowipc"
)

// version is the format of the entries that this package writes, and the latest format that it reads.
const version = 1

// A header is the first line of an entry, and is followed by an Arrow IPC stream. It
// lists every producer, so the latest entry is enough to detect a duplicate batch.
type header struct {
	Version   int        `json:"version"`
	Producers []producer `json:"producers,omitempty"`
}

func (in *Inbox) write(ctx context.Context, e entry, head header) (err error) {
	defer fault.Recover(&err)
	return in.request.Journal.Append(ctx, e.number, func(w io.Writer) error {
		if err := json.NewEncoder(w).Encode(head); err != nil {
			return err
		}
		return arrowipc.WriteStream(w, in.request.Schema, e.batches)
	})
}

func (in *Inbox) read(ctx context.Context, number int64) (head header, stream []byte, err error) {
	data, err := in.request.Journal.Read(ctx, number)
	if err != nil {
		return head, nil, err
	}
	line, stream, _ := bytes.Cut(data, []byte("\n"))
	what := fmt.Sprintf("entry %d in the journal of %s", number, in.options.Name)
	malformed := json.Unmarshal(line, &head)
	if err := fault.CheckFormat(what, head.Version, version); err != nil {
		return head, nil, err
	}
	if malformed != nil || head.Version < 1 {
		return head, nil, fault.Failed("", "%s was not written by this source", what).
			WithHint("restore a backup, or start with %s", fault.FreshStart)
	}
	return head, stream, nil
}

// readRows reads an entry with the table's current schema, which may have gained or lost columns since the entry was written.
func (in *Inbox) readRows(ctx context.Context, number int64) ([]arrow.RecordBatch, error) {
	_, stream, err := in.read(ctx, number)
	if err != nil {
		return nil, err
	}
	row, err := types.FromSchema(in.request.Schema)
	if err != nil {
		return nil, err
	}
	batches, err := arrowipc.ReadStream(stream, arrowipc.Options{Row: row, MaxBytes: 1 << 30, AllowMissing: true, IgnoreUnknown: true})
	if err != nil {
		return nil, fault.Failed("", "%s has stored rows that do not fit its columns: %w", in.options.Name, err).
			WithHint("run the query with the earlier columns and the available-now trigger, and then change them")
	}
	return batches, nil
}
