package lines

import (
	"context"
	"encoding/json"
	"io"
	"unicode/utf8"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/format/render"
)

// An Upload is a file that appears whole, once it is committed.
type Upload interface {
	io.Writer
	Commit() error
	Abort()
}

// handleProblem handles the problem, which may be nil, of a record that has just added the rows from first on.
func (w *worker) handleProblem(ctx context.Context, record []byte, problem *Problem, first int) error {
	if w.options.OnRecord != nil {
		defer func() { w.options.OnRecord(w.scanner.place(0).Line, w.rows.Len()-first) }()
	}
	if problem != nil && w.pass.refusal != nil {
		return fault.At(w.scanner.place(problem.Offset), w.pass.refusal)
	}
	if problem != nil && problem.Fatal != nil {
		return fault.At(w.scanner.place(problem.Offset), problem.Fatal)
	}
	if w.rescue >= 0 && problem != nil && problem.Rescuable {
		problem = &Problem{Offset: problem.Offset, Cause: problem.Cause + "; it is kept in " + w.options.RescueColumn, Tolerated: true}
	}
	if problem != nil && !problem.Tolerated {
		return w.malformed(ctx, record, problem, first)
	}
	if problem != nil && w.scan.Warn != nil {
		w.scan.Warn(&fault.Error{Position: w.scanner.place(problem.Offset), Message: problem.Cause})
	}
	return nil
}

func (w *worker) addRescued(row int, members []byte) {
	resize(w.rescued, row)
	w.scratch = append(append(append(w.scratch[:0], '{'), members...), `"_file_path":`...)
	w.scratch = append(render.AppendJSONString(w.scratch, []byte(w.text.Path)), '}')
	w.rescued.AppendBytes(w.scratch)
}

// resize cuts a column to a number of rows, or pads it with NULLs.
func resize(texts *column.Builder, rows int) {
	for texts.Len() < rows {
		texts.AppendNull()
	}
	texts.Truncate(rows)
}

// malformed applies the parse mode to a malformed record.
func (w *worker) malformed(ctx context.Context, record []byte, problem *Problem, first int) error {
	at := w.scanner.place(problem.Offset)
	resize(w.rescued, first)
	switch {
	case w.options.Mode == FailFast:
		return fault.At(at, fault.Failed("FAILED_READ_FILE.NO_HINT", "malformed record: %s", problem.Cause).
			WithHint("fix the record, or set mode to PERMISSIVE or DROPMALFORMED to go on past it"))
	case w.options.Mode == DropMalformed:
		w.rows.Truncate(first)
	case w.corrupt >= 0:
		resize(w.texts, first)
		for range w.rows.Len() - first {
			w.texts.AppendBytes(record)
		}
	}
	if w.scan.Malformed != nil {
		w.scan.Malformed(&fault.Error{Position: at, Condition: "MALFORMED_RECORD_IN_PARSING.WITHOUT_SUGGESTION", Message: problem.Cause})
	}
	if w.options.Quarantine == nil {
		return nil
	}
	return w.quarantine(ctx, at, problem.Cause)
}

// A badRecord is a line of a file in badRecordsPath. It has the fields that Databricks writes, and the line and column.
type badRecord struct {
	Path   string `json:"path"`
	Record string `json:"record"`
	Reason string `json:"reason"`
	Line   int    `json:"line"`
	Column int    `json:"column"`
	// Bytes is set if the record is not valid UTF-8, because Record is then not exact.
	Bytes []byte `json:"bytes,omitempty"`
}

func (w *worker) quarantine(ctx context.Context, at fault.Position, cause string) error {
	if w.bad == nil {
		upload, err := w.options.Quarantine(ctx, w.text.File, w.index)
		if err != nil {
			return quarantineError(err)
		}
		w.bad = upload
	}
	record := w.scanner.Record()
	bad := badRecord{Path: at.File, Record: string(record), Reason: cause, Line: at.Line, Column: at.Column}
	if !utf8.Valid(record) {
		bad.Bytes = record
	}
	return quarantineError(json.NewEncoder(w.bad).Encode(bad))
}

// endQuarantine commits the file of a split's bad records, or aborts it if the split has failed.
func (w *worker) endQuarantine(failure error) error {
	bad := w.bad
	w.bad = nil
	if bad == nil {
		return failure
	}
	if failure != nil {
		bad.Abort()
		return failure
	}
	return quarantineError(bad.Commit())
}

func quarantineError(err error) error {
	if err == nil {
		return nil
	}
	return fault.Failed("", "cannot keep a bad record: %w", err).WithHint("check that badRecordsPath may be written to")
}
