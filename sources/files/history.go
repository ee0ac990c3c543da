package files

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/sources"
)

const (
	// recentBytes is the size at which the digests in an offset are moved to a note.
	recentBytes = 2 << 10
	// retentionMargin is the number of extra batches for which a merged note is kept, beyond those that
	// the checkpoint must retain. It is needed because the checkpoint trims its log only periodically.
	retentionMargin = 28
	// deletionWindow is the number of successive commits that try to delete an expired note, in case a crash skips one.
	deletionWindow = 3
)

// A name is a file's path in its folder. It is escaped in JSON, which would mangle bytes that are not UTF-8.
type name string

func (n name) MarshalText() ([]byte, error) { return []byte(url.PathEscape(string(n))), nil }

func (n *name) UnmarshalText(escaped []byte) error {
	plain, err := url.PathUnescape(string(escaped))
	*n = name(plain)
	return err
}

// A history is the content of an offset: every file that the stream has read. The latest files are
// in the offset itself, so that most batches write nothing else. Older ones are in immutable
// notes, which are merged as in an LSM tree: each is more than twice as large as the next.
type history struct {
	// last is the number of the latest batch of files, or -1.
	last int64

	Notes []note `json:"notes,omitempty"`
	// Recent, like each note, holds sorted digests.
	Recent []byte `json:"digests,omitempty"`
	// Short is what format 1 stored instead of Recent. It is read but never written.
	Short []byte  `json:"recent,omitempty"`
	Batch []entry `json:"batch"`
	// Retired lists the notes that were merged into others, but that earlier offsets still refer to.
	Retired []retiredNote `json:"retired,omitempty"`
}

// A note is named by the hash of its content, so writing it again after a crash changes nothing, and corruption is detected.
type note struct {
	Name  string `json:"name"`
	Files int    `json:"files"`
}

type retiredNote struct {
	Name string `json:"name"`
	At   int64  `json:"at"`
	// Expired is the first batch at which no retained offset refers to the note, or zero until then.
	Expired int64 `json:"expired,omitempty"`
}

type position struct {
	LogOffset *int64 `json:"logOffset"`
}

func parseHistory(offset sources.Offset) (history, error) {
	h := history{last: -1}
	if len(offset.Position) == 0 {
		return h, nil
	}
	var at position
	parses := json.Unmarshal(offset.Position, &at) == nil && json.Unmarshal(offset.Memo, &h) == nil
	if !parses || at.LogOffset == nil || len(h.Batch) == 0 || len(h.Recent)%digestBytes != 0 || len(h.Short)%shortDigestBytes != 0 {
		return h, fault.Failed("", "the checkpoint's offset %s is damaged, or is not a file source's", offset.Position)
	}
	h.last = *at.LogOffset
	if h.Short != nil {
		h.Recent, h.Short = widened(h.Short), nil
	}
	return h, nil
}

func (h history) offset() (sources.Offset, error) {
	at, err := json.Marshal(position{&h.last})
	if err != nil {
		return sources.Offset{}, err
	}
	memo, err := json.Marshal(h)
	offset := sources.Offset{Position: at, Memo: memo}
	for _, n := range h.Notes {
		offset.Notes = append(offset.Notes, n.Name)
	}
	return offset, err
}

// withBatch returns the history after one more batch. Every note that the result refers to is durable when it returns.
func (h history) withBatch(ctx context.Context, notes sources.Notes, retain int, batch []entry) (history, error) {
	next := history{last: h.last + 1, Notes: slices.Clone(h.Notes), Recent: withDigests(h.Recent, h.Batch), Batch: batch}
	for _, retired := range h.Retired {
		if retired.Expired == 0 && next.last >= retired.At+int64(retain)+retentionMargin {
			retired.Expired = next.last
		}
		if retired.Expired == 0 || next.last < retired.Expired+deletionWindow {
			next.Retired = append(next.Retired, retired)
		}
	}
	if len(next.Recent) < recentBytes {
		return next, nil
	}
	return next, next.moveRecentToNote(ctx, notes)
}

// moveRecentToNote writes the recent digests to a new note, merged with the smallest existing notes.
func (h *history) moveRecentToNote(ctx context.Context, notes sources.Notes) error {
	data, files := h.Recent, len(h.Recent)/digestBytes
	for len(h.Notes) > 0 && h.Notes[len(h.Notes)-1].Files <= 2*files {
		smallest := h.Notes[len(h.Notes)-1]
		older, err := smallest.read(ctx, notes)
		if err != nil {
			return err
		}
		data = slices.Concat(older, data)
		files += smallest.Files
		h.Notes = h.Notes[:len(h.Notes)-1]
		h.Retired = append(h.Retired, retiredNote{Name: smallest.Name, At: h.last})
	}
	slices.SortFunc(column.Cast[digest](data), compareDigests)
	h.Notes = append(h.Notes, note{noteName(data), files})
	h.Recent = nil
	return notes.Put(ctx, noteName(data), data)
}

func noteName(data []byte) string {
	sum := sha256.Sum256(data)
	return fmt.Sprintf("files-%x", sum[:10])
}

func (n note) read(ctx context.Context, notes sources.Notes) ([]byte, error) {
	data, err := notes.Get(ctx, n.Name)
	if _, explained := errors.AsType[*fault.Error](err); explained {
		return nil, err
	}
	if err == nil && noteName(data) != n.Name {
		err = errors.New("it does not match its checksum")
	}
	if err != nil {
		return nil, fault.Failed("", "cannot read the checkpoint's note %s, which lists files already read: %w", n.Name, err).
			WithHint("restore the checkpoint from a backup; going on without the note would read those files again")
	}
	if len(data) == n.Files*shortDigestBytes {
		return widened(data), nil
	}
	return data, nil
}

// deleteRetired removes the notes that no offset in the checkpoint names any more.
func (h history) deleteRetired(ctx context.Context, notes sources.Notes) error {
	for _, retired := range h.Retired {
		if retired.Expired > 0 {
			if err := notes.Delete(ctx, retired.Name); err != nil {
				return err
			}
		}
	}
	return nil
}
