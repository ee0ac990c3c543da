package csv

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format/lines"
)

// takeHeader finds the header, moves the start past it and any title rows above it, and maps fields to columns by its names.
func (l *layout) takeHeader(ctx context.Context) error {
	at := l.findHeader(ctx)
	if at < 0 {
		return nil
	}
	if at > 0 {
		l.notice("the %d rows above its header are left out", at)
	}
	l.header, l.start = l.head[at].fields, l.head[at].next
	if l.stored == nil {
		return nil
	}
	return l.arrange()
}

// findHeader returns the index of the header among the first records, or -1.
func (l *layout) findHeader(ctx context.Context) int {
	if len(l.head) == 0 || !l.Header && !l.Auto.Header {
		return -1
	}
	at := -1
	if l.Auto.Rest && l.stored == nil {
		at = l.inferHeader()
	} else if l.Auto.Rest {
		at = l.findNames(ctx)
	}
	if l.Header {
		return max(at, 0)
	}
	return at
}

// findNames returns the index of the first record that names the table's columns, or -1 if a row of data comes first.
func (l *layout) findNames(ctx context.Context) int {
	columns, isRow := len(l.stored.Fields), l.newRowTest(ctx)
	for i, r := range l.head {
		found, named := l.match(r.fields)
		filled, isComplete := countFilled(r.fields), len(slices.DeleteFunc(found, func(col int) bool { return col < 0 })) == columns
		if named > 1 && (2*named > columns || named == filled) || named == 1 && isComplete && i == 0 {
			return i
		}
		if isRow(r.record) && (2*filled > columns || slices.ContainsFunc(r.fields, l.isValue)) {
			break
		}
	}
	return -1
}

// inferHeader finds the header of a file whose columns are unknown, or returns -1. The candidate is the first record that is not a
// title and has only words. It is the header if one of its words stands above numbers, dates or booleans. If the options say that
// there is a header, it is enough that an empty row precedes it, or that only the titles lack the separator.
func (l *layout) inferHeader() int {
	width, count := usualWidth(l.head)
	hasValue := func(r row) bool { return slices.ContainsFunc(r.fields, l.isValue) }
	at := slices.IndexFunc(l.head, func(r row) bool { return !hasValue(r) && (width == 1 || countFilled(r.fields[1:]) > 0) })
	if at < 0 || slices.ContainsFunc(l.head[:at], func(r row) bool { return hasValue(r) && len(r.fields) >= width }) {
		return -1
	}
	if at > 0 && l.Header {
		above := l.head[at-1]
		isSetApart := countFilled(above.fields) == 0 || l.head[at].next.Lines > above.next.Lines+1
		isRegular := len(l.head[0].fields) == 1 && count == len(l.head)-at && (l.Separator == "," || !l.Auto.Separator)
		if isSetApart || isRegular {
			return at
		}
	}
	for i, field := range l.head[at].fields {
		hasBelow := func(is func(string) bool) bool {
			return slices.ContainsFunc(l.head[at+1:], func(r row) bool { return i < len(r.fields) && is(r.fields[i]) })
		}
		if l.isWord(field) && hasBelow(l.isValue) && !hasBelow(l.isWord) {
			return at
		}
	}
	return -1
}

// isValue reports whether a field is a number, a date or a boolean in any supported format.
func (l *layout) isValue(field string) bool {
	field = strings.TrimSpace(field)
	_, isDate := (&lines.Times{Pass: &lines.Pass{}}).Parse(types.KindDate, field)
	return isDate || l.typeOf(field) != types.String || plainNumber(nil, field, decimalComma) != ""
}

func (l *layout) isWord(field string) bool {
	return strings.TrimSpace(field) != "" && field != l.Null && !l.isValue(field)
}

// match returns the column that each field of a header names, or -1, and the number of matches.
func (l *layout) match(fields []string) (columns []int, matched int) {
	columns, taken := slices.Repeat([]int{-1}, len(fields)), make([]bool, len(l.stored.Fields))
	// A name that equals the inferred one, ignoring letter case, takes precedence over one that is only similar.
	names := name(fields, l.Null)
	for _, key := range []func(string) string{strings.ToLower, plainName} {
		free := map[string]int{}
		for col, f := range slices.Backward(l.stored.Fields) {
			if !taken[col] {
				free[key(f.Name)] = col
			}
		}
		for i, f := range names {
			col, ok := free[key(f.Name)]
			if !ok {
				col, ok = free[key(fields[i])]
			}
			if ok && columns[i] < 0 && !taken[col] {
				columns[i], taken[col] = col, true
				matched += countFilled(fields[i : i+1])
			}
		}
	}
	return columns, matched
}

// plainName returns a name without its letter case, spaces, hyphens and underscores.
func plainName(name string) string {
	isGap := func(r rune) bool { return unicode.IsSpace(r) || r == '_' || r == '-' }
	return strings.Join(strings.FieldsFunc(strings.ToLower(name), isGap), "")
}

// arrange maps fields to columns by the header's names, as far as the options allow, and records the notices and warnings.
func (l *layout) arrange() error {
	columns, matched := l.match(l.header)
	moved := -1
	for i, col := range slices.Backward(columns) {
		if col >= 0 && col != i {
			moved = i
		}
	}
	all := l.stored.Names()
	if l.CheckHeader && (moved >= 0 || matched < len(all)) {
		const differs = "its header has %s where the table has %s, and enforceSchema is false"
		return l.text.Unreadable(differs, strings.Join(l.header, ", "), strings.Join(all, ", "))
	}
	// If the number of fields is right and no known name is out of position, the other fields are the same columns under other names.
	renamed := moved < 0 && matched < len(all) && len(columns) == len(all)
	if !l.Auto.Order || matched == 0 || renamed {
		if moved >= 0 && moved < len(all) {
			const misplaced = "the header's %q is read into the column %q, since fields go to columns by position"
			l.warnings = append(l.warnings, fmt.Sprintf(misplaced, l.header[moved], all[moved]))
		}
		return nil
	}
	var unknown []string
	for i, f := range name(l.header, l.Null) {
		if columns[i] >= 0 {
			l.names = append(l.names, all[columns[i]])
			continue
		}
		unknown = append(unknown, f.Name)
		if slices.Contains(all, f.Name) {
			f.Name += fmt.Sprint(i)
		}
		l.names = append(l.names, f.Name)
	}
	if moved >= 0 {
		l.notice("its header has the columns in another order")
	}
	if unknown != nil {
		l.notice("the table has no column for its %s", strings.Join(unknown, ", "))
	}
	absent := slices.DeleteFunc(all, func(name string) bool { return slices.Contains(l.names, name) })
	if len(absent) > 0 {
		l.warnings = append(l.warnings, "its header lacks "+strings.Join(absent, ", ")+", which is read as NULL")
	}
	return nil
}

// columnNames returns the column of each field of a record.
func (l *layout) columnNames() []string {
	if l.names != nil {
		return l.names
	}
	return l.stored.Names()
}
