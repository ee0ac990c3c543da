package lines

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/text/encoding"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format"
)

const (
	// batchBytes is the amount of input after which a batch ends, however few rows it has.
	batchBytes = 16 << 20
	// splitBytes is large enough that a split's setup cost is negligible, and small enough that all cores finish at about the same time.
	splitBytes = 4 << 20
)

// Options say how a file is encoded, and what to do with malformed records.
type Options struct {
	// Charset is that of a file without a byte-order mark. It is nil for UTF-8.
	Charset encoding.Encoding
	// ReplaceInvalid replaces bytes that are invalid in the charset, as Spark does. Otherwise they are an error.
	ReplaceInvalid bool
	// Ask gives the table's conventions.
	Ask Ask
	// Mode is Permissive if it is empty.
	Mode string
	// CorruptColumn names the column that takes the text of a malformed record, and RescueColumn the
	// one for values that fit no other column. The table need not have them.
	CorruptColumn, RescueColumn string
	// Quarantine, if set, creates the file that keeps the malformed records of one split.
	Quarantine func(ctx context.Context, file format.File, split int) (Upload, error)
	// OnRecord, if set, is called with the line of each record and the number of rows that it gave.
	OnRecord func(line, rows int)
	// SplitBytes is the size of a split. Zero means a few megabytes.
	SplitBytes int64
}

// Stored returns the columns of a table that are in its files.
func (o Options) Stored(table *types.Type) *types.Type {
	table, _ = WithoutColumn(table, o.CorruptColumn)
	table, _ = WithoutColumn(table, o.RescueColumn)
	return table
}

// A Reader reads the wanted columns of files of one format.
type Reader struct {
	scan    format.Scan
	choose  Chooser
	options Options
	schema  *arrow.Schema
	// decoded is a struct of the wanted columns that the files store. corrupt and rescue are the
	// indices of the two special columns, or -1 if they are not wanted.
	decoded         *types.Type
	corrupt, rescue int
	workers         sync.Pool
}

// NewReader returns a reader for one scan.
func NewReader(scan format.Scan, choose Chooser, options Options) *Reader {
	output := scan.Output()
	r := &Reader{scan: scan, choose: choose, options: options, schema: output.Schema(), decoded: options.Stored(output)}
	r.workers.New = func() any {
		return &worker{Reader: r, rowType: r.decoded.Arrow(), arena: column.NewArena(scan.Allocator)}
	}
	output, r.rescue = WithoutColumn(output, options.RescueColumn)
	_, r.corrupt = WithoutColumn(output, options.CorruptColumn)
	return r
}

// A part holds the records of one split: from the first record boundary in its byte range up to the
// boundary of the next part. It is empty if its range has no boundary.
type part struct {
	text   *Text
	syntax Syntax
	// index is the number of the range. All ranges have the size rangeBytes.
	index      int
	rangeBytes int64
}

// Splits divides a file into parts of about equal size.
func (r *Reader) Splits(ctx context.Context, file format.File) ([]format.Split, error) {
	text, syntax, err := open(ctx, file, r.choose, r.options)
	if err != nil {
		return nil, err
	}
	first := part{text: text, syntax: syntax, rangeBytes: cmp.Or(r.options.SplitBytes, splitBytes)}
	if syntax.FramesAll || text.size == unknownSize {
		first.rangeBytes = unknownSize
	}
	if syntax.Notices != nil && r.scan.Notice != nil {
		r.scan.Notice(&fault.Error{Position: fault.Position{File: file.Path}, Message: strings.Join(syntax.Notices, "; ")})
	}
	if syntax.Warnings != nil && r.scan.Warn != nil {
		at := fault.Position{File: file.Path, Line: syntax.Start.Lines}
		r.scan.Warn(&fault.Error{Position: at, Message: strings.Join(syntax.Warnings, "; ")})
	}
	var splits []format.Split
	for p := first; p.offset(p.index) < p.text.size; p.index++ {
		splits = append(splits, func(ctx context.Context, emit format.Emit) error {
			w := r.workers.Get().(*worker)
			defer r.workers.Put(w)
			return w.run(ctx, p, emit)
		})
	}
	return splits, nil
}

func open(ctx context.Context, file format.File, choose Chooser, options Options) (text *Text, syntax Syntax, err error) {
	text, err = Open(ctx, file, options)
	if err == nil {
		syntax, err = choose(ctx, text)
	}
	return text, syntax, err
}

// offset returns where a range starts.
func (p part) offset(index int) int64 {
	return max(p.syntax.Start.Offset, p.text.first) + int64(index)*p.rangeBytes
}

// A worker reads one part at a time, and keeps its buffers for the next.
type worker struct {
	*Reader
	rowType arrow.DataType
	arena   *column.Arena
	scanner Scanner
	scratch []byte

	part
	pass    *Pass
	decoder Decoder
	bad     Upload
	// rows, texts and rescued build the current batch: its stored, corrupt record and rescued
	// data columns. The last two are padded with NULLs only when needed.
	rows, texts, rescued *column.Builder
}

func (w *worker) run(ctx context.Context, p part, emit format.Emit) error {
	w.part, w.pass = p, &Pass{Context: ctx, Ask: w.options.Ask}
	if w.rescue >= 0 {
		w.pass.Rescue = w.addRescued
	}
	return p.text.With(ctx, func(text io.ReaderAt) (err error) {
		framer, start := p.syntax.framer(w.pass), p.syntax.Start
		if p.index > 0 {
			start.Lines = unknownLines
			start.Offset, err = w.boundary(text, framer, p.index)
			if start.Offset == 0 || err != nil {
				return err
			}
		}
		var stop int64
		for index := p.index + 1; stop == 0; index++ {
			stop, err = w.boundary(text, framer, index)
			if err != nil {
				return err
			}
		}
		w.decoder = p.syntax.NewDecoder(w.pass, w.decoded)
		w.scanner.open(p.text, text, start, stop, framer, p.syntax.FramesAll)
		return w.endQuarantine(w.read(ctx, emit))
	})
}

// boundary returns an offset in a range at which a record certainly starts, or 0 if it finds none. The parts
// before and after the boundary compute the same offset, so no record is lost or repeated.
func (w *worker) boundary(text io.ReaderAt, framer Framer, index int) (int64, error) {
	offset := w.offset(index)
	if offset >= w.text.size {
		return w.text.size, nil
	}
	for _, size := range [...]int64{2 << 10, readBytes} {
		size = min(size, w.text.size-offset)
		w.scratch = slices.Grow(w.scratch[:0], int(size))[:size]
		if err := format.ReadAt(text, w.scratch, offset); err != nil {
			return 0, w.text.readError(err)
		}
		_, at := CutLine(w.scratch, false)
		if framer != nil {
			at = framer.Boundary(w.scratch)
		}
		if err := w.pass.failed(); err != nil || int64(at) > w.rangeBytes {
			return 0, err
		}
		if at > 0 {
			return offset + int64(at), nil
		}
	}
	return 0, nil
}

func (w *worker) read(ctx context.Context, emit format.Emit) error {
	defer w.arena.Reset()
	s := &w.scanner
	for s.position() < s.stop && s.err == nil {
		w.begin(int(min(int64(w.scan.BatchRows), s.stop-s.position())))
		for limit := s.position() + batchBytes; w.rows.Len() < w.scan.BatchRows && s.position() < limit && s.Scan(); {
			if err := w.decode(ctx); err != nil {
				return cmp.Or(w.pass.failed(), err)
			}
		}
		if err := w.pass.failed(); err != nil {
			return err
		}
		if err := w.flush(emit); err != nil {
			return err
		}
		w.arena.Reset()
	}
	if s.err != nil || s.framer == nil || s.framer.Unfinished() == "" {
		return s.err
	}
	w.begin(0)
	s.end = s.start
	return w.malformed(ctx, nil, &Problem{Cause: s.framer.Unfinished()}, 0)
}

func (w *worker) begin(room int) {
	w.rows = column.NewBuilder(w.arena, w.rowType, room)
	w.texts = column.NewBuilder(w.arena, arrow.BinaryTypes.String, 0)
	w.rescued = column.NewBuilder(w.arena, arrow.BinaryTypes.String, 0)
}

// decode appends the current record. If that is a line which fails to decode, it has the scanner
// frame the record again, since the line may be part of a multi-line record.
func (w *worker) decode(ctx context.Context) error {
	record, before := w.scanner.Record(), w.rows.Len()
	if w.scanner.suspect && w.scanner.invalidAt() >= 0 {
		return w.decodeInvalid(ctx, record)
	}
	problem := w.decoder.Decode(record, w.rows)
	if problem == nil && w.options.OnRecord == nil {
		return nil
	}
	if problem != nil && w.scanner.Reframe() {
		w.rows.Truncate(before)
		resize(w.rescued, before)
		w.pass.refusal = nil
		return nil
	}
	return w.handleProblem(ctx, record, problem, before)
}

// decodeInvalid decodes a record that has bytes which are invalid in the file's charset.
func (w *worker) decodeInvalid(ctx context.Context, record []byte) error {
	if w.scanner.Reframe() {
		return nil
	}
	repaired, before := bytes.ToValidUTF8(record, []byte("\uFFFD")), w.rows.Len()
	problem := &Problem{Offset: w.scanner.invalidAt(), Cause: "the text has invalid bytes; the option encoding can name its charset"}
	problem.Tolerated = !w.syntax.StrictUTF8 || utf8.Valid(record)
	if !problem.Tolerated {
		w.rows.AppendNull()
	} else if worse := w.decoder.Decode(repaired, w.rows); worse != nil && !worse.Tolerated {
		problem = worse
	}
	return w.handleProblem(ctx, repaired, problem, before)
}

// flush emits the current batch. It emits more than one only if the last record held many rows.
func (w *worker) flush(emit format.Emit) error {
	all := column.Batch{Rows: w.rows.Len(), Columns: column.Fields(w.rows.Finish())}
	insert := func(at int, texts *column.Builder) {
		if at >= 0 {
			resize(texts, all.Rows)
			all.Columns = slices.Insert(all.Columns, at, texts.Finish())
		}
	}
	insert(w.corrupt, w.texts)
	insert(w.rescue, w.rescued)
	for from := 0; from < all.Rows; from += w.scan.BatchRows {
		batch := all.Slice(w.arena, from, min(from+w.scan.BatchRows, all.Rows))
		if err := emit(column.Record(w.arena, w.schema, batch)); err != nil {
			return err
		}
	}
	return nil
}
