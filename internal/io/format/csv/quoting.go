package csv

import (
	"bytes"
	"context"
	"sync"

	"github.com/arrowstream/arrowstream/internal/io/format/lines"
)

const (
	// A place is taken to be outside quotes if none closes within boundaryBytes. If a longer field then proves to span it, the query stops.
	boundaryBytes = 64 << 10
	// decisiveLead is by how many records one way of escaping must be ahead for a survey to end early.
	decisiveLead = 16
)

// An escapeSurvey finds, once and only if a value depends on it, whether backslashes escape anything in a file.
type escapeSurvey struct {
	once sync.Once
	// lead counts the records that only RFC 4180 can read, less those that only backslashes explain.
	lead int
	err  error
}

func (l *layout) newCutter(pass *lines.Pass) cutter {
	c := cutter{Dialect: l.Dialect}
	if l.Auto.Escape {
		c.isRFC = func() bool {
			l.escape.once.Do(func() { l.surveyEscapes(pass.Context) })
			pass.Fail(l.escape.err)
			return l.escape.lead > 0
		}
	}
	return c
}

func (l *layout) surveyEscapes(ctx context.Context) {
	rfc := layout{Options: l.Options, text: l.text}
	rfc.Escape, rfc.Auto.Escape = l.Quote, false
	backslash := cutter{Dialect: l.Dialect}
	backslash.Escape = '\\'
	l.escape.err = rfc.each(ctx, func(s *lines.Scanner, doubling *cutter) bool {
		backslash.measure(s.Record(), false)
		if doubling.isSound() {
			l.escape.lead++
		}
		if backslash.isSound() {
			l.escape.lead--
		}
		return max(l.escape.lead, -l.escape.lead) < decisiveLead
	})
}

// measure passes over a line, which may start inside quotes, and counts the separators between its fields.
func (c *cutter) measure(line []byte, inside bool) (separators int) {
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

// isSound reports whether each quote that was measured opens a field, closes one, or is escaped.
func (c *cutter) isSound() bool { return !c.unclosed && !c.stray }

// A spanner finds the records whose quoted fields hold line breaks.
type spanner struct {
	cutter
	// demanded is set by the option multiLine.
	demanded bool
	// A sound record has from fewest to most fields.
	fewest, most int
	// isRow is nil if the columns are not known, or would take any text.
	isRow func(record []byte) bool
}

func (l *layout) newSpanner(pass *lines.Pass) lines.Cutter {
	s := &spanner{cutter: l.newCutter(pass), demanded: l.MultiLine, fewest: 1, most: maxColumns}
	if l.stored != nil {
		s.fewest = len(l.columnNames())
		s.most = s.fewest + 1 // a separator may end the record
	}
	if l.stored != nil && hasTypes(l.stored.Fields) {
		s.isRow = l.newRowTest(pass.Context)
	}
	return s
}

// Cut follows an open quote to its close. Unless multiLine demands that, it does so only if the lines make one sound record.
// So a quote that was left open costs its own line, and no other.
func (s *spanner) Cut(text []byte, final bool) (end, next int) {
	lineEnd, lineNext := lines.CutLine(text, final)
	if lineNext == 0 || s.blank(text[:lineEnd]) {
		return lineEnd, lineNext
	}
	fields := 1 + s.measure(text[:lineEnd], false)
	for end, next = lineEnd, lineNext; s.unclosed && (s.demanded || !s.stray && fields <= s.most); {
		length, skip := lines.CutLine(text[next:], final)
		if skip == 0 && !final && (s.demanded || len(text) <= lines.MaxRecordBytes) {
			return 0, 0
		}
		if skip == 0 {
			break
		}
		fields += s.measure(text[next:next+length], true)
		end, next = next+length, next+skip
	}
	if s.demanded || end > lineEnd && s.isSound() && s.fewest <= fields && fields <= s.most && !s.areRows(text[:end]) {
		return end, next
	}
	return lineEnd, lineNext
}

// areRows reports whether each line of a record is by itself a row, whose values fit their types. Spark's reading then stands.
func (s *spanner) areRows(record []byte) bool {
	for separator := []byte(s.Separator); len(record) > 0; {
		end, next := lines.CutLine(record, true)
		isShort := end > 0 && bytes.Count(record[:end], separator) < s.fewest-1
		if s.isRow == nil || isShort || bytes.HasPrefix(record, separator) || !s.isRow(record[:end]) {
			return false
		}
		record = record[next:]
	}
	return true
}

// Boundary reads lines as if a quote were open before them. If that proves false, or nothing closes it, a record starts there.
func (s *spanner) Boundary(window []byte) int {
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

func (*spanner) Unfinished() string { return "" }
