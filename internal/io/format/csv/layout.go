package csv

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format/lines"
)

// The separator and the header are detected from a file's first headRecords records, or from those that start within headBytes.
const (
	headRecords = 32
	headBytes   = 1 << 20
)

// Auto lists the settings that no option has fixed, and that are therefore detected from the files. The zero value reads as Spark does.
type Auto struct {
	Separator, TrimLeading, Escape, MultiLine, Header bool
	// Order maps fields to columns by the header's names.
	Order bool
	// Rest covers title rows, empty rows, and the formats of numbers and dates.
	Rest bool
}

// A layout describes how one file is read: the options, completed by what was detected at the top of the file.
type layout struct {
	Options
	text *lines.Text
	// stored is nil while the columns are being inferred.
	stored *types.Type
	// head holds the file's first records, header the names in its header or nil, and start the position of the first row of data.
	head   []row
	header []string
	start  lines.Mark
	// names has the column name of each field, if fields are mapped by the header. A field that the table lacks keeps the header's name.
	names             []string
	escape            *escapeDetection
	notices, warnings []string
}

// A row is one of a file's first records, with the position of the record after it.
type row struct {
	record []byte
	fields []string
	next   lines.Mark
}

// Chooser returns the lines.Chooser for CSV files whose records have the fields of the struct stored.
func (o Options) Chooser(stored *types.Type) lines.Chooser {
	return func(ctx context.Context, text *lines.Text) (lines.Syntax, error) {
		l, err := o.layoutOf(ctx, text, stored)
		if err != nil {
			return lines.Syntax{}, err
		}
		return l.syntax(), nil
	}
}

func (l *layout) syntax() (syntax lines.Syntax) {
	if l.LineSeparator != "" {
		syntax = lines.Delimited(l.LineSeparator)
	} else if l.Quote != 0 && (l.MultiLine || l.Auto.MultiLine) {
		syntax = lines.Syntax{NewFramer: l.newMultilineFramer, FramesAll: l.MultiLine}
	}
	syntax.NewDecoder = func(pass *lines.Pass, wanted *types.Type) lines.Decoder { return l.newDecoder(pass, wanted) }
	syntax.Start, syntax.Notices, syntax.Warnings = l.start, l.notices, l.warnings
	return syntax
}

func (l *layout) notice(format string, args ...any) {
	l.notices = append(l.notices, fmt.Sprintf(format, args...))
}

func (o Options) layoutOf(ctx context.Context, text *lines.Text, stored *types.Type) (*layout, error) {
	l, err := (&layout{Options: o, text: text, stored: stored}).with(ctx, o.Dialect)
	if err == nil && o.Auto.Separator && len(l.head) > 0 {
		l, err = l.chooseSeparator(ctx)
	}
	if err == nil && o.Auto.TrimLeading && l.isPadded(ctx) {
		padded := l.Dialect
		padded.TrimLeading = true
		l.notice("a space follows each of its separators")
		l, err = l.with(ctx, padded)
	}
	if err != nil {
		return nil, err
	}
	return l, l.takeHeader(ctx)
}

// with returns a copy of the layout that has read the top of the file in a dialect.
func (l *layout) with(ctx context.Context, dialect Dialect) (*layout, error) {
	other := *l
	other.Dialect, other.head, other.escape = dialect, nil, new(escapeDetection)
	// Fields are not yet mapped to columns, so the columns cannot be used to decide where a record ends.
	framing := other
	framing.stored = nil
	err := framing.each(ctx, func(s *lines.Scanner, c *tokenizer) bool {
		other.head = append(other.head, row{bytes.Clone(s.Record()), c.fields(s.Record()), s.Next()})
		return len(other.head) < headRecords && s.Next().Offset < headBytes
	})
	return &other, err
}

// each calls visit for every record that is not blank, until it returns false. The tokenizer has just measured that record.
func (l *layout) each(ctx context.Context, visit func(*lines.Scanner, *tokenizer) bool) error {
	pass := &lines.Pass{Context: ctx}
	c := l.newTokenizer(pass)
	return l.text.Each(pass, l.syntax(), func(s *lines.Scanner) bool {
		c.measure(s.Record(), false)
		return c.blank(s.Record()) || c.unclosed && s.Reframe() || visit(s, &c)
	})
}

// chooseSeparator keeps the comma, unless Excel's first line names another separator or one fits the records better.
func (l *layout) chooseSeparator(ctx context.Context) (*layout, error) {
	dialect := l.Dialect
	if named, ok := bytes.CutPrefix(l.head[0].record, []byte("sep=")); ok && len(named) == 1 {
		dialect.Separator, l.start = string(named), l.head[0].next
		l.notice("its first line gives %q as the separator", named)
		return l.with(ctx, dialect)
	}
	best := l
	for _, separator := range []byte{';', '\t', '|'} {
		isUsed := slices.ContainsFunc(l.head, func(r row) bool { return bytes.IndexByte(r.record, separator) >= 0 })
		if !isUsed || separator == l.Quote || l.stored != nil && len(l.stored.Fields) < 2 {
			continue
		}
		dialect.Separator = string(separator)
		other, err := l.with(ctx, dialect)
		if err != nil {
			return nil, err
		}
		if other.score(ctx) > best.score(ctx) {
			best = other
			best.notice("its separator is %q", best.Separator)
		}
	}
	return best, nil
}

// score rates how well the first records fit the table. If the columns are unknown, it rates first how
// many records have the same number of fields, and then how large that number is.
func (l *layout) score(ctx context.Context) (score int) {
	if l.stored == nil {
		width, count := usualWidth(l.head)
		if width < 2 || 2*count < len(l.head) || len(l.head[0].fields) != width && l.inferHeader() <= 0 {
			return 0
		}
		return count*maxColumns + width
	}
	isRow := l.newRowTest(ctx)
	for _, r := range l.head {
		if _, matched := l.match(r.fields); matched > 1 {
			return 2*headRecords + matched
		}
		if isRow(r.record) {
			score++
		}
		if len(r.fields) == len(l.stored.Fields) {
			score++
		}
	}
	return score
}

// usualWidth returns the most common number of fields, and how many rows have it. A tie goes to the larger number.
func usualWidth(rows []row) (width, count int) {
	counts := map[int]int{}
	for _, r := range rows {
		n := len(r.fields)
		counts[n]++
		if counts[n] > count || counts[n] == count && n > width {
			width, count = n, counts[n]
		}
	}
	return width, count
}

// newRowTest returns a function that reports whether a record has a valid value, in any supported format, for each column.
func (l *layout) newRowTest(ctx context.Context) func(record []byte) bool {
	d, rows := l.newDecoder(&lines.Pass{Context: ctx}, l.stored), column.NewBuilder(column.Heap(), l.stored.Arrow(), 1)
	return func(record []byte) bool {
		rows.Truncate(0)
		problem := d.Decode(record, rows)
		return problem == nil || problem.Tolerated
	}
}

// isPadded reports whether a space follows every separator and is clearly not part of the values. That is clear if
// the file has a header with the same spaces, or if some of the values are not strings.
func (l *layout) isPadded(ctx context.Context) bool {
	rows := 0
	for _, r := range l.head {
		spaces := bytes.Count(r.record, []byte(l.Separator+" "))
		if spaces < countFilled(r.fields[1:]) {
			return false
		}
		rows += min(spaces, 1)
	}
	isTyped := l.stored != nil && len(l.stored.Fields) > 0 && hasTypes(l.stored.Fields[1:])
	return rows > 1 && (isTyped || l.findHeader(ctx) >= 0)
}

func hasTypes(columns []types.Field) bool {
	return slices.ContainsFunc(columns, func(f types.Field) bool { return f.Type.Kind != types.KindString })
}

func countFilled(fields []string) (n int) {
	for _, field := range fields {
		if strings.TrimSpace(field) != "" {
			n++
		}
	}
	return n
}
