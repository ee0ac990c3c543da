package xmlrow

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format/render"
)

// A Printer prints the rows of one array of structs, which it borrows.
type Printer struct {
	Options
	rows *source

	buf, scratch []byte
	depth        int
	// inTag means that a start tag still lacks its closing bracket. afterElement means that an element was printed last.
	inTag, afterElement bool
	// validNames holds the names that have been checked.
	validNames map[string]bool
	err        error
}

// A source gives access to an array of any type.
type source struct {
	kind  types.Kind
	valid column.Validity
	// text prints the value, for a type that is not nested.
	text render.Appender
	// parts are a struct's fields, or else the elements of an array or the values of a map, which offsets delimit.
	parts   []*source
	names   []string
	keys    render.Appender
	offsets []int32
}

// NewPrinter returns the printer of an array of structs.
func (o Options) NewPrinter(arr arrow.Array, t *types.Type) *Printer {
	return &Printer{Options: o, rows: o.newSource(arr, t), validNames: map[string]bool{}}
}

func (o *Options) newSource(arr arrow.Array, t *types.Type) *source {
	s := &source{kind: t.Kind, valid: column.Valid(arr), names: t.Names()}
	switch t.Kind {
	case types.KindStruct:
		for i, field := range column.Fields(arr) {
			s.parts = append(s.parts, o.newSource(field, t.Fields[i].Type))
		}
	case types.KindArray, types.KindMap:
		var elements arrow.Array
		s.offsets, elements = column.Elements(arr)
		if t.Kind == types.KindMap {
			entry := column.Fields(elements)
			s.keys, elements = render.Text(entry[0], t.Key, o.Printing.TimeZone), entry[1]
		}
		s.parts = []*source{o.newSource(elements, t.Elem)}
	case types.KindDate, types.KindTimestamp, types.KindTimestampNTZ:
		quoted := render.JSON(arr, t, o.Printing)
		s.text = func(buf []byte, row int) []byte {
			start := len(buf)
			buf = quoted(buf, row)
			return slices.Delete(buf[:len(buf)-1], start, start+1)
		}
	default:
		s.text = render.Text(arr, t, o.Printing.TimeZone)
	}
	return s
}

// Append adds the document of a row to buf. It fails on a name or a character that XML cannot hold.
func (p *Printer) Append(buf []byte, row int) ([]byte, error) {
	p.buf, p.err = buf, nil
	p.element(p.RowTag, p.rows, row)
	if p.Indent == "" {
		p.buf = append(p.buf, '\n')
	}
	return p.buf, p.err
}

func (p *Printer) element(name string, s *source, row int) {
	p.checkName(name)
	p.closeTag()
	if p.depth > 0 {
		p.newLine()
	}
	p.buf = append(append(p.buf, '<'), name...)
	p.inTag, p.afterElement = true, false
	p.depth++
	p.content(s, row)
	p.depth--
	if p.afterElement {
		p.newLine()
	}
	if p.inTag {
		p.buf = append(p.buf, "/>"...)
	} else {
		p.buf = append(append(append(p.buf, "</"...), name...), '>')
	}
	p.inTag, p.afterElement = false, true
}

func (p *Printer) closeTag() {
	if p.inTag {
		p.buf, p.inTag = append(p.buf, '>'), false
	}
}

func (p *Printer) newLine() {
	if p.Indent != "" {
		p.buf = append(p.buf, '\n')
	}
	for range p.depth {
		p.buf = append(p.buf, p.Indent...)
	}
}

func (p *Printer) content(s *source, row int) {
	switch {
	case s.valid.Null(row) || s.text != nil:
		p.closeTag()
		p.appendText(s, row, false)
		p.afterElement = false
	case s.kind == types.KindArray:
		p.child(p.ArrayElementName, s, row)
	default:
		p.members(s, row, true)
		p.members(s, row, false)
	}
}

// members prints those fields of a struct, or entries of a map, that are attributes, or else all the others.
func (p *Printer) members(s *source, row int, attributes bool) {
	member := func(name string, value *source, at int) {
		bare, isAttribute := strings.CutPrefix(name, p.AttributePrefix)
		switch isAttribute = isAttribute && name != p.ValueTag; {
		case isAttribute != attributes:
		case isAttribute:
			p.attribute(bare, value, at)
		default:
			p.child(name, value, at)
		}
	}
	if s.kind == types.KindStruct {
		for i, field := range s.parts {
			member(s.names[i], field, row)
		}
		return
	}
	for i := int(s.offsets[row]); i < int(s.offsets[row+1]); i++ {
		member(string(s.keys(nil, i)), s.parts[0], i)
	}
}

func (p *Printer) isLeftOut(s *source, row int) bool { return p.Null == nil && s.valid.Null(row) }

func (p *Printer) attribute(name string, s *source, row int) {
	if p.isLeftOut(s, row) {
		return
	}
	if s.text == nil {
		p.fail("the attribute %q cannot hold a nested value", name)
		return
	}
	p.checkName(name)
	p.buf = append(append(append(p.buf, ' '), name...), `="`...)
	p.appendText(s, row, true)
	p.buf = append(p.buf, '"')
}

// child prints a value under a name, and for an array each of its elements.
func (p *Printer) child(name string, s *source, row int) {
	from, to := row, row+1
	if s.kind == types.KindArray && !s.valid.Null(row) {
		from, to, s = int(s.offsets[row]), int(s.offsets[row+1]), s.parts[0]
	}
	for i := from; i < to; i++ {
		switch {
		case p.isLeftOut(s, i):
		case name == p.ValueTag && s.text != nil:
			p.content(s, i)
		default:
			p.element(name, s, i)
		}
	}
}

func (p *Printer) appendText(s *source, row int, inAttribute bool) {
	if s.valid.Null(row) {
		p.scratch = append(p.scratch[:0], *p.Null...)
	} else {
		p.scratch = s.text(p.scratch[:0], row)
	}
	for i, c := range p.scratch {
		switch {
		case c == '<':
			p.buf = append(p.buf, "&lt;"...)
		case c == '&':
			p.buf = append(p.buf, "&amp;"...)
		case c == '"' && inAttribute:
			p.buf = append(p.buf, "&quot;"...)
		case c == '>' && !inAttribute && (i == 0 || p.scratch[i-1] == ']'): // Only ]]> is forbidden.
			p.buf = append(p.buf, "&gt;"...)
		case c == '\r', inAttribute && (c == '\n' || c == '\t'):
			p.buf = fmt.Appendf(p.buf, "&#x%x;", c)
		case c < ' ' && c != '\n' && c != '\t':
			p.fail("XML cannot hold the character %U", rune(c))
		default:
			p.buf = append(p.buf, c)
		}
	}
}

var validName = regexp.MustCompile(`^[\pL_:][\pL\pN\pM_:.·-]*$`)

func (p *Printer) checkName(name string) {
	if p.validNames[name] {
		return
	}
	p.validNames[name] = validName.MatchString(name)
	if !p.validNames[name] {
		p.fail("%.80q is not a valid name in XML", name)
	}
}

func (p *Printer) fail(format string, args ...any) {
	if p.err == nil {
		p.err = fault.Failed("", format, args...).WithHint("rename or convert the field, or leave it out")
	}
}
