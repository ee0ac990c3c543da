package files

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"sync"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/format/lines"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/sources"
)

// conventionsNote stores a stream's decisions, as a JSON object whose keys are the questions.
const conventionsNote = "conventions"

// conventions holds the decisions on how a table's values are written, such as which
// character is the decimal mark. Each question is decided once for the whole table.
//
// Nothing is decided until a decoder meets a value that depends on it. The batch's files are then scanned in order and the
// first evidence wins, so the answer is the same whichever split asks first. It is stored durably before the decoder gets it.
type conventions struct {
	mu      sync.Mutex
	decided map[string]decision

	// batch is the number of the current batch, and files are the files to scan for evidence.
	batch int64
	files []entry
	// shown holds the evidence found so far, and surveyed is the number of files that have been scanned to their end.
	shown    map[string]lines.Finding
	surveyed int
}

// A decision applies from the batch that made it onwards. An earlier batch that is
// replayed ignores it, and so gives the same rows.
type decision struct {
	lines.Finding
	Batch int64 `json:"batch"`
}

// begin starts a batch. No split of an earlier one is running.
func (c *conventions) begin(batch int64, files []entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.batch, c.files, c.shown, c.surveyed = batch, files, map[string]lines.Finding{}, 0
}

// hasConventions reports whether the table's values may depend on a convention that has to be detected.
func (t *table) hasConventions() bool {
	return t.Format == JSON && t.decoding.json.AutoValues || t.Format == CSV && t.decoding.csv.Auto.Rest
}

// loadConventions reads the decisions of a stream's earlier runs.
func (r *rows) loadConventions(ctx context.Context) error {
	if !r.hasConventions() {
		return nil
	}
	data, err := r.request.Notes.Get(ctx, conventionsNote)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		err = json.Unmarshal(data, &r.conventions.decided)
	}
	if err != nil {
		return fmt.Errorf("cannot read the checkpoint's note on how the files spell their values: %w", err)
	}
	return nil
}

// nameConventions adds the note to an offset, so that a backup includes whatever
// the batch goes on to decide. It stores an empty note if there is none yet.
func (r *rows) nameConventions(ctx context.Context, at *sources.Offset) error {
	if !r.hasConventions() {
		return nil
	}
	at.Notes = append(at.Notes, conventionsNote)
	r.conventions.mu.Lock()
	defer r.conventions.mu.Unlock()
	if r.conventions.decided != nil {
		return nil
	}
	return r.decide(ctx, map[string]decision{})
}

// decide replaces the decisions. A stream stores them in its checkpoint first.
func (r *rows) decide(ctx context.Context, decided map[string]decision) error {
	if r.request.Notes != nil {
		data, _ := json.Marshal(decided) // Marshaling strings and numbers cannot fail.
		err := r.request.Notes.Put(ctx, conventionsNote, data)
		if _, explained := errors.AsType[*fault.Error](err); explained {
			return err
		}
		if err != nil {
			return fault.Failed("", "cannot write to the checkpoint: %w", err).WithHint("%s", objstore.Remedy(err))
		}
	}
	r.conventions.decided = decided
	return nil
}

// ask is a lines.Ask. It continues to scan the batch's files until one answers the
// question. If none does, the answer is usual.
func (r *rows) ask(ctx context.Context, question, usual string) (lines.Finding, error) {
	c := &r.conventions
	c.mu.Lock()
	defer c.mu.Unlock()
	if known, ok := c.decided[question]; ok && known.Batch <= c.batch {
		return known.Finding, nil
	}
	for c.shown[question].Answer == "" && c.surveyed < len(c.files) {
		e := c.files[c.surveyed]
		pass := &lines.Pass{Context: ctx, Known: c.shown, File: string(e.Name)}
		stored := r.decoding.lines.Stored(r.storedIn(e))
		err := pass.Detect(r.folder.file(e), r.decoding.chooser(stored, r.request.TimeZone), r.decoding.lines, stored, question)
		if err != nil && !r.ignores(err) {
			return lines.Finding{}, err
		}
		if c.shown[question].Answer == "" {
			c.surveyed++
		}
	}
	found := cmp.Or(c.shown[question], lines.Finding{Answer: usual})
	if found.Answer == "" {
		return found, nil
	}
	decided := map[string]decision{}
	maps.Copy(decided, c.decided)
	decided[question] = decision{found, c.batch}
	return found, r.decide(ctx, decided)
}
