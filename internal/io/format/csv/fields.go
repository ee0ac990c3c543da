package csv

import (
	"bytes"
	"cmp"
	"strings"
	"unicode/utf8"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/options"
)

// A Dialect is how records divide into fields.
type Dialect struct {
	// Separator is not empty.
	Separator string
	// Quote and Comment are zero if there is none.
	Quote, Comment byte
	// Escape is the character that escapes a quote inside quotes. Zero means that both a backslash and a doubled quote do.
	Escape                    byte
	TrimLeading, TrimTrailing bool
}

// NewDialect parses a table's options. An empty string, or a nil quote, selects the default.
func NewDialect(separator string, quote *string, escape, comment string) (Dialect, error) {
	d := Dialect{Separator: strings.NewReplacer(`\t`, "\t", `\\`, `\`).Replace(cmp.Or(separator, ","))}
	for _, option := range []struct {
		name, value string
		char        *byte
	}{{"quote", *cmp.Or(quote, new(`"`)), &d.Quote}, {"escape", escape, &d.Escape}, {"comment", comment, &d.Comment}} {
		if len(option.value) > 1 || !utf8.ValidString(option.value) {
			return d, options.Blame(option.name,
				fault.Invalid(fault.Position{}, "", "%s must be one ASCII character, not %q", option.name, option.value))
		}
		if option.value != "" {
			*option.char = option.value[0]
		}
	}
	if strings.ContainsAny(d.Separator, "\r\n") || d.Quote != 0 && strings.IndexByte(d.Separator, d.Quote) >= 0 {
		return d, options.Blame("sep", fault.Invalid(fault.Position{}, "", "the separator cannot hold a line break or the quote"))
	}
	return d, nil
}

// blank reports whether a line holds no record.
func (d *Dialect) blank(line []byte) bool {
	return len(trimLeft(line)) == 0 || d.Comment != 0 && line[0] == d.Comment
}

// isEmpty reports whether a record has only separators, as an empty row of a spreadsheet does.
func (d *Dialect) isEmpty(record []byte) bool {
	return record[0] == d.Separator[0] && len(bytes.Trim(record, d.Separator)) == 0
}

func trimLeft(b []byte) []byte {
	for len(b) > 0 && b[0] <= ' ' {
		b = b[1:]
	}
	return b
}

func trimRight(b []byte) []byte {
	for len(b) > 0 && b[len(b)-1] <= ' ' {
		b = b[:len(b)-1]
	}
	return b
}

// A tokenizer splits one record into its fields, one at a time.
type tokenizer struct {
	Dialect
	record []byte
	// at is where the next field starts. It is past the record's end after the last one.
	at int
	// unclosed is set when the record ends inside quotes.
	unclosed bool
	// stray is set when a quote neither ends a field nor is escaped.
	stray bool
	// isRFC, if set, is called at the first backslash that could be an escape. It reports whether the
	// file follows RFC 4180, in which a backslash is an ordinary character.
	isRFC     func() bool
	unescaped []byte
}

func (c *tokenizer) reset(record []byte) {
	c.record, c.at, c.unclosed, c.stray = record, 0, false, false
}

func (c *tokenizer) more() bool { return c.at <= len(c.record) }

// next returns the next field's value, which is valid until the next call, and whether it was quoted.
func (c *tokenizer) next() (value []byte, quoted bool) {
	if c.TrimLeading {
		c.at = c.skipSpace(c.at)
	}
	if c.at < len(c.record) && c.record[c.at] == c.Quote && c.Quote != 0 {
		return c.quoted(c.at + 1), true
	}
	value = c.until(c.at, c.at)
	if c.TrimTrailing {
		value = trimRight(value)
	}
	return value, false
}

// until returns the text from start to the first separator at or after from, and moves past that.
func (c *tokenizer) until(start, from int) []byte {
	var i int
	if len(c.Separator) == 1 {
		i = bytes.IndexByte(c.record[from:], c.Separator[0])
	} else {
		i = bytes.Index(c.record[from:], []byte(c.Separator))
	}
	if i < 0 {
		i = len(c.record) - from
	}
	c.at = from + i + len(c.Separator)
	return c.record[start : from+i]
}

func (c *tokenizer) endsField(at int) bool {
	rest := c.record[at:]
	return len(rest) == 0 || len(rest) >= len(c.Separator) && string(rest[:len(c.Separator)]) == c.Separator
}

func (c *tokenizer) skipSpace(at int) int {
	for !c.endsField(at) && c.record[at] <= ' ' {
		at++
	}
	return at
}

// quoted reads a field, starting just after its opening quote. As in Spark, a field with
// a stray quote is taken literally, up to the next separator.
func (c *tokenizer) quoted(start int) []byte {
	escape, doubling := c.Escape, c.Escape == c.Quote
	if escape == 0 {
		escape, doubling = '\\', true
	}
	record, copied := c.record, start // the text before copied is already in c.unescaped
	c.unescaped = c.unescaped[:0]
	upTo := func(end int) []byte {
		if copied == start {
			return record[start:end]
		}
		c.unescaped = append(c.unescaped, record[copied:end]...)
		return c.unescaped
	}
	for at := start; at < len(record); at++ {
		b := record[at]
		if b != c.Quote && b != escape {
			continue
		}
		if at+1 < len(record) && (b == escape || doubling) && (record[at+1] == c.Quote || record[at+1] == b) {
			if b != c.Quote && c.isRFC != nil {
				if c.isRFC() {
					c.Escape = c.Quote
				}
				c.isRFC = nil
				return c.quoted(start)
			}
			c.unescaped = append(c.unescaped, record[copied:at]...)
			at++
			copied = at
		} else if b == c.Quote {
			end := c.skipSpace(at + 1)
			if !c.endsField(end) {
				c.stray = true
				return c.until(max(start-1, 0), at)
			}
			c.at = end + len(c.Separator)
			return upTo(at)
		}
	}
	c.at, c.unclosed = len(record)+1, true
	return upTo(len(record))
}

// fields returns copies of a record's values. It stops after maxColumns+1 of them.
func (c *tokenizer) fields(record []byte) (fields []string) {
	for c.reset(record); c.more() && len(fields) <= maxColumns; {
		value, _ := c.next()
		fields = append(fields, string(value))
	}
	return fields
}
