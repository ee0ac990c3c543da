package lines

import (
	"bytes"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/arrowstream/arrowstream/internal/base/fault"
)

const (
	// MaxRecordBytes is the longest line or record that is read.
	MaxRecordBytes = 64 << 20
	// readBytes fits a core's cache along with the batch being built.
	readBytes = 128 << 10
	// unknownLines is the value of Mark.Lines when the lines have not been counted.
	unknownLines = -1
)

// A Scanner yields the records in a range of a text. They are lines, unless Reframe has handed over to the framer.
type Scanner struct {
	text    *Text
	content io.ReaderAt
	from    Mark
	stop    int64
	// source supplies the text that follows buf. final is set once it has ended.
	source io.Reader
	final  bool

	buf    []byte
	offset int64 // of buf in the text
	// The current record is buf[start:end], and the next starts at next.
	start, end, next int
	// lines and column give the position of next, and line and lead the position of start. Lines count from the start of the range.
	lines, column, line, lead int

	framer Framer
	// framing is set while the framer finds the records, and wasFramed if it found the current one.
	framing, wasFramed, framesAll bool
	// suspect is set while buf may hold invalid text, and hasCR while it holds a carriage return.
	suspect, hasCR bool
	err            error
}

func (s *Scanner) open(text *Text, content io.ReaderAt, from Mark, stop int64, framer Framer, framesAll bool) {
	from.Offset = max(from.Offset, text.first)
	*s = Scanner{text: text, content: content, from: from, stop: stop, buf: s.buf[:0], offset: from.Offset}
	s.framer, s.framing, s.framesAll = framer, framer != nil, framesAll
	s.source, s.err = text.reader(content, from.Offset)
}

// Record returns the current record, which is valid until the next Scan.
func (s *Scanner) Record() []byte { return s.buf[s.start:s.end] }

// Next returns where the following record starts.
func (s *Scanner) Next() Mark { return Mark{s.position(), s.from.Lines + s.lines} }

func (s *Scanner) position() int64 { return s.offset + int64(s.next) }

// Scan moves to the next record, and reports whether there is one.
func (s *Scanner) Scan() bool {
	s.wasFramed = s.framing
	for s.position() < s.stop && s.err == nil {
		s.start, s.line, s.lead = s.next, s.lines, s.column
		rest := s.buf[s.start:]
		var end, next int
		switch {
		case len(rest) == 0:
		case s.framing:
			end, next = s.cut(rest)
		case s.hasCR || s.final:
			end, next = CutLine(rest, s.final)
		default:
			end = bytes.IndexByte(rest, '\n')
			next = end + 1
		}
		if next == 0 {
			s.fill()
			continue
		}
		s.end, s.next = s.start+max(end, 0), s.start+next
		if !s.wasFramed {
			s.lines++
		}
		if s.suspect && !s.text.ReplaceInvalid && s.invalidAt() >= 0 {
			invalid := fault.Failed("MALFORMED_CHARACTER_CODING", "the text is not valid in its encoding, which is UTF-8 by default").
				WithHint("set the option encoding, such as to windows-1252; or set mode, to go on past such bytes as Spark does")
			s.err = fault.At(s.place(s.invalidAt()), invalid)
		}
		if end >= 0 {
			return s.err == nil
		}
	}
	return false
}

// Reframe makes the next Scan find the current record again, with the framer. It reports false if that would change nothing.
func (s *Scanner) Reframe() bool {
	if s.wasFramed || s.framer == nil {
		return false
	}
	s.next, s.lines, s.framing = s.start, s.line, true
	return true
}

// cut asks the framer for a record. It switches back to scanning lines once a record is exactly one line.
func (s *Scanner) cut(rest []byte) (end, next int) {
	end, next = s.framer.Cut(rest, s.final)
	if s.position()+int64(next) > s.stop {
		s.err = fault.At(s.place(0), fault.Failed("", "the record is too long to be found across lines").WithHint("set multiLine to true"))
	}
	breaks, last := countLines(rest[:next])
	if breaks > 0 {
		s.column = 0
	}
	s.lines, s.column = s.lines+breaks, s.column+utf8.RuneCount(last)
	isLine := end >= 0 && s.lead == 0 && breaks == 1 && s.column == 0
	s.framing = s.framesAll || !isLine || s.framer.Unfinished() != ""
	return end, next
}

// CutLine returns the end of the first line and the start of the next, which is 0 if more text is needed.
// A line ends with LF, CRLF or CR, or at the end of the text if final is set.
func CutLine(text []byte, final bool) (end, next int) {
	const step = 256 // so that a text with only one kind of line end is not searched to its end for the other
	for from := 0; from < len(text); from += step {
		chunk := text[from:min(from+step, len(text))]
		lf := bytes.IndexByte(chunk, '\n')
		if lf >= 0 {
			chunk = chunk[:lf]
		}
		cr := bytes.IndexByte(chunk, '\r')
		switch after := from + cr + 1; {
		case cr < 0 && lf < 0:
		case cr < 0:
			return from + lf, from + lf + 1
		case after < len(text) && text[after] == '\n':
			return from + cr, after + 1
		case after < len(text) || final:
			return from + cr, after
		}
	}
	if final {
		return len(text), len(text)
	}
	return 0, 0
}

// countLines returns the number of line breaks in a text, and what follows the last.
func countLines(text []byte) (breaks int, last []byte) {
	for {
		end, next := CutLine(text, true)
		if end == next {
			return breaks, text
		}
		breaks, text = breaks+1, text[next:]
	}
}

// fill drops what is before the current record, and reads more.
func (s *Scanner) fill() {
	kept := len(s.buf) - s.start
	if kept > MaxRecordBytes {
		s.err = fault.At(s.place(0), fault.Failed("FAILED_READ_FILE.NO_HINT", "the record is longer than 64 MiB"))
		return
	}
	from := s.offset + int64(len(s.buf))
	// Read only a little past the end of the range, since only the last record extends there.
	more := int(min(int64(max(readBytes, kept)), max(s.stop-from, int64(kept))+1024))
	size := min(kept+more, MaxRecordBytes+len("\r\n"))
	s.buf = slices.Grow(append(s.buf[:0], s.buf[s.start:]...), size-kept)
	s.offset, s.start, s.end, s.next = s.offset+int64(s.start), 0, 0, 0
	for len(s.buf) < size && s.err == nil {
		n, err := s.source.Read(s.buf[len(s.buf):size])
		s.buf, s.err = s.buf[:len(s.buf)+n], err
	}
	end := s.offset + int64(len(s.buf))
	if s.err == io.EOF && (s.text.size == end || s.text.size == unknownSize) { //nolint:errorlint // a wrapped EOF is a failure
		s.final, s.stop, s.err = true, min(s.stop, end), nil
	}
	s.err = s.text.readError(s.err)
	s.hasCR = bytes.IndexByte(s.buf, '\r') >= 0
	s.suspect = s.text.firstInvalid(s.buf) >= 0
}

// invalidAt returns the offset in the current record of the first bytes that are invalid in the charset, or -1.
func (s *Scanner) invalidAt() int { return s.text.firstInvalid(s.Record()) }

// place returns the file position of an offset in the current record. It has no line if the lines before the range cannot be counted.
func (s *Scanner) place(offset int) fault.Position {
	if s.from.Lines == unknownLines {
		s.from.Lines = s.text.linesBefore(s.content, s.from.Offset)
	}
	breaks, last := countLines(s.buf[s.start:min(s.start+offset, len(s.buf))])
	at := fault.Position{File: s.text.Path, Line: s.from.Lines + s.line + breaks + 1, Column: utf8.RuneCount(last) + 1}
	if s.from.Lines == unknownLines {
		at.Line = 0
	}
	if breaks == 0 {
		at.Column += s.lead
	}
	return at
}
