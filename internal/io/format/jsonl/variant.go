package jsonl

import (
	"fmt"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/text"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/base/variant"
)

// A VariantParser converts standard JSON to variants, as parse_json does. One goroutine uses it at a time.
type VariantParser struct {
	scanner
	builder variant.Builder
}

// Parse appends the first value of a document to a column of variants. After an error, it appends nothing.
func (p *VariantParser) Parse(document []byte, out *column.Builder) error {
	p.data, p.Leniency = document, Leniency{NoSingleQuotes: true, NoNonFinite: true}
	start := p.space(0)
	end := p.variant(&p.builder, start, 0)
	// Like Spark, ignore what follows the value, unless it could be taken for a part of a number or a word.
	if end != broken && end < len(document) {
		isNumber, isWord := document[start] == '-' || document[start]-'0' <= 9, strings.IndexByte("tfn", document[start]) >= 0
		if isNumber && p.skipSpace(end) == end || isWord && isNameByte(document[end]) {
			end = p.expected("the end of the value", end)
		}
	}
	if end == broken {
		p.builder.Reset()
		return fmt.Errorf("%s, at byte %d", p.syntax.Cause, p.syntax.Offset)
	}
	return p.builder.Finish(out)
}

// variant scans any value, which is nested depth levels deep, and adds it to b.
func (s *scanner) variant(b *variant.Builder, at, depth int) (end int) {
	switch c := s.peek(at); c {
	case '"', '\'':
		end = s.string(at)
		if end != broken {
			b.String(s.content(at, end))
		}
	case '{', '[':
		mark := b.Begin()
		end = s.children(at, depth, func(key []byte, at int) int {
			if c == '{' {
				b.Key(column.AsString(key))
			} else {
				b.Element()
			}
			return s.variant(b, at, depth+1)
		})
		if c == '{' {
			b.EndObject(mark)
		} else {
			b.EndArray(mark)
		}
	case 't', 'f':
		end = s.skip(at, depth)
		b.Bool(c == 't')
	case 'n':
		end = s.skip(at, depth)
		b.Null()
	default:
		end = s.number(at)
		if end != broken {
			addNumber(b, column.AsString(s.data[at:end]))
		}
	}
	return end
}

// addNumber adds a number as an integer if it can, then as a decimal unless it has an exponent, and otherwise as a double.
func addNumber(b *variant.Builder, number string) {
	if n, ok := text.ParseInt(number); ok {
		b.Int(n)
		return
	}
	if numeral, ok := text.ParseNumeral(number); ok && !strings.ContainsAny(number, "eE") {
		if precision, scale := numeral.Size(); precision <= types.MaxPrecision {
			digits, _ := numeral.Fit(types.MaxPrecision, int32(scale))
			b.Decimal(digits, int32(scale))
			return
		}
	}
	f, _ := text.ParseFloat(number, 64) // the scanner has checked it
	b.Double(f)
}

// variantValue adds the value at an offset to a column of variants. It does not fit if an object in it repeats a key.
func (d *Decoder) variantValue(t *target, b *column.Builder, at int) (end int, fits bool) {
	end = d.variant(&d.variants, at, t.depth)
	if end == broken {
		d.variants.Reset()
		return end, false
	}
	return end, d.variants.Finish(b) == nil
}
