package csv

import (
	"bytes"
	"context"
	"sync"

	"github.com/arrowstream/arrowstream/internal/io/format/lines"
)

const (
	// An offset is assumed to be outside quotes if no quote closes within boundaryBytes after it.
	// If a longer field turns out to span the offset, the query fails.
	boundaryBytes = 64 << 10
	// decisiveLead is the number of records by which one escape style must lead for detection to stop early.
	decisiveLead = 16
)

// An escapeDetection finds out whether backslashes are escapes in a file. It runs at most once, and only if a value depends on it.
type escapeDetection struct {
	once sync.Once
	// lead is the number of records that are valid only under RFC 4180, minus those that are valid only with backslash escapes.
	lead int
	err  error
}

func (l *layout) newTokenizer(pass *lines.Pass) tokenizer {
	c := tokenizer{Dialect: l.Dialect}
	if l.Auto.Escape {
		c.isRFC = func() bool {
			l.escape.once.Do(func() { l.detectEscapes(pass.Context) })
			pass.Fail(l.escape.err)
			return l.escape.lead > 0
		}
	}
	return c
}

func (l *layout) detectEscapes(ctx context.Context) {
	rfc := layout{Options: l.Options, text: l.text}
	rfc.Escape, rfc.Auto.Escape = l.Quote, false
	backslash := tokenizer{Dialect: l.Dialect}
	backslash.Escape = '\\'
	l.escape.err = rfc.each(ctx, func(s *lines.Scanner, doubling *tokenizer) bool {
		backslash.measure(s.Record(), false)
		if doubling.isWellFormed() {
			l.escape.lead++
		}
		if backslash.isWellFormed() {
			l.escape.lead--
		}
		return max(l.escape.lead, -l.escape.lead) < decisiveLead
	})
}

// measure scans a line, which starts inside quotes if inside is set, and counts its separators. It sets unclosed and stray.
func (c *tokenizer) measure(line []byte, inside bool) (separators int) {
	c.reset(line)
	if inside {
		c.quoted(0)
		separators++
	}
	for ; c.more(); separators++ {
		value, quoted := c.next()
		c.stray = c.stray || !quoted && bytes.IndexByte(value, c.Quote) >= 0
	}
	return separators - 1
}

// isWellFormed reports whether every quote in the measured line opens a field, closes one, or is escaped.
func (c *tokenizer) isWellFormed() bool { return !c.unclosed && !c.stray }

// A multilineFramer is the lines.Framer that finds records whose quoted fields contain line breaks.
type multilineFramer struct {
	tokenizer
	// required is set by the option multiLine.
	required bool
	// A well-formed record has between minFields and maxFields fields.
	minFields, maxFields int
	// isRow is nil if the columns are unknown or are all strings.
	isRow func(record []byte) bool
}

func (l *layout) newMultilineFramer(pass *lines.Pass) lines.Framer {
	s := &multilineFramer{tokenizer: l.newTokenizer(pass), required: l.MultiLine, minFields: 1, maxFields: maxColumns}
	if l.stored != nil {
		s.minFields = len(l.columnNames())
		s.maxFields = s.minFields + 1 // a separator may end the record
	}
	if l.stored != nil && hasTypes(l.stored.Fields) {
		s.isRow = l.newRowTest(pass.Context)
	}
	return s
}

// Cut extends a record across lines until its open quote closes. Without multiLine, it does so only if the lines form one
// well-formed record, so that a quote which was left open by mistake affects only its own line.
func (s *multilineFramer) Cut(text []byte, final bool) (end, next int) {
	lineEnd, lineNext := lines.CutLine(text, final)
	if lineNext == 0 || s.blank(text[:lineEnd]) {
		return lineEnd, lineNext
	}
	fields := 1 + s.measure(text[:lineEnd], false)
	for end, next = lineEnd, lineNext; s.unclosed && (s.required || !s.stray && fields <= s.maxFields); {
		length, skip := lines.CutLine(text[next:], final)
		if skip == 0 && !final && (s.required || len(text) <= lines.MaxRecordBytes) {
			return 0, 0
		}
		if skip == 0 {
			break
		}
		fields += s.measure(text[next:next+length], true)
		end, next = next+length, next+skip
	}
	if s.required || end > lineEnd && s.isWellFormed() && s.minFields <= fields && fields <= s.maxFields && !s.areRows(text[:end]) {
		return end, next
	}
	return lineEnd, lineNext
}

// areRows reports whether each line of a record is a valid row by itself. If so, they are read as separate rows, as in Spark.
func (s *multilineFramer) areRows(record []byte) bool {
	for separator := []byte(s.Separator); len(record) > 0; {
		end, next := lines.CutLine(record, true)
		isShort := end > 0 && bytes.Count(record[:end], separator) < s.minFields-1
		if s.isRow == nil || isShort || bytes.HasPrefix(record, separator) || !s.isRow(record[:end]) {
			return false
		}
		record = record[next:]
	}
	return true
}

// Boundary scans lines on the assumption that a quote is open before them. If that leads to a stray
// quote, or no quote closes, the assumption was false and a record starts there.
func (s *multilineFramer) Boundary(window []byte) int {
	_, start := lines.CutLine(window, false)
	for at := start; at > 0 && at-start < boundaryBytes; {
		end, next := lines.CutLine(window[at:], false)
		if next == 0 {
			return 0
		}
		line := window[at : at+end]
		at += next
		if bytes.IndexByte(line, s.Quote) < 0 {
			continue
		}
		separators := s.measure(line, true)
		if s.stray {
			break
		}
		if separators > 0 || !s.unclosed {
			start = at // the line may end a field that began earlier
		}
	}
	return start
}

func (*multilineFramer) Unfinished() string { return "" }
