package jsonl

import (
	"bytes"

	"github.com/arrowstream/arrowstream/internal/io/format/lines"
)

// A framer is the lines.Framer for JSON. It finds objects regardless of line breaks, and steps into the arrays that enclose them.
// A record spans lines only if it is well formed, so a truncated record never swallows the next one.
type framer struct {
	scanner
	// open counts the arrays that are not yet closed, and indent the spaces at the start of the current line.
	open, indent int
}

func (c *framer) Cut(text []byte, final bool) (end, next int) {
	c.data = text
	start, following := c.space(0), c.space(1)
	switch first := c.peek(0); {
	case !final && c.mayContinue(start), !final && following == len(text):
		return 0, 0
	case start > 0:
		c.indent = start - bytes.LastIndexAny(text[:start], "\r\n") - 1
		return -1, start
	case first == '[' && (c.peek(following) == '{' || c.peek(following) == ']' || c.isAlone()):
		c.open++
		return -1, 1
	case first == ']' && c.open > 0:
		c.open--
		return -1, 1
	case first == ',' && (c.open > 0 || following == len(text) || text[following] == '{'):
		return -1, 1
	}
	end = c.skip(0, 0)
	if end == broken {
		if !final && c.mayContinue(c.syntax.Offset) {
			return 0, 0
		}
		end = c.brokenEnd()
	}
	rest := bytes.TrimLeft(text[end:], ", \t")
	if len(rest) > 0 && (rest[0] == '{' || c.Comments && rest[0] == '/' || c.open > 0 && rest[0] != '\r' && rest[0] != '\n') {
		return end, end
	}
	// The rest of the line is included in the record, so that the decoder reports what is wrong with it.
	restEnd, restNext := lines.CutLine(rest, final)
	if restNext == 0 && !final {
		return 0, 0
	}
	c.indent = 0
	lineEnd := len(text) - len(rest) + restEnd
	if restEnd > 0 {
		end = lineEnd
	}
	return end, lineEnd + restNext - restEnd
}

// mayContinue reports whether the token at an offset may be a literal, an escape or a comment that continues past the buffered text.
func (c *framer) mayContinue(at int) bool {
	return at+len("+Infinity") > len(c.data) || c.Comments && c.has(at, "/*")
}

// isAlone reports whether the first character of the text is the only one on its line.
func (c *framer) isAlone() bool {
	rest := bytes.TrimLeft(c.data[1:], " \t")
	return len(rest) > 0 && (rest[0] == '\r' || rest[0] == '\n')
}

// brokenEnd returns the end of a record that is not valid JSON: where its brackets close, or at the latest the end of
// its line. A pretty-printed object extends to the next object that is not indented further.
func (c *framer) brokenEnd() int {
	if comma := c.nextElement(); comma > 0 {
		return comma
	}
	text, depth := c.data, 0
	isPrinted, inString := text[0] == '{' && c.isAlone(), false
	for at := 0; at < len(text); at++ {
		switch b := text[at]; {
		case b == '\r' || b == '\n':
			line := bytes.TrimLeft(text[at+1:], " \t")
			isNext := len(line) > 0 && bytes.IndexByte([]byte("{[]"), line[0]) >= 0 && len(text)-len(line)-at-1 <= c.indent
			if !isPrinted || isNext {
				return len(bytes.TrimRight(text[:at], "\r"))
			}
			inString = false
		case b == '"':
			inString = !inString
		case inString && b == '\\' && c.peek(at+1) >= ' ':
			at++
		case inString:
		case b == '{' || b == '[':
			depth++
		case (b == ',' || b == ']') && depth == 0 && c.open > 0 && at > 0:
			return at
		case b == '}' || b == ']':
			depth--
			if depth <= 0 {
				return at + 1
			}
		}
	}
	return len(text)
}

// nextElement returns the offset of the comma that follows a truncated array element, or 0. Scanning such an element fails
// in the next one: either just inside its first key, or before it, in the remains of a literal.
func (c *framer) nextElement() int {
	failed := c.syntax.Offset
	behind := len(bytes.TrimRight(c.data[:failed], `{" `)) - 1
	ahead := len(c.data) - len(bytes.TrimLeftFunc(c.data[failed:], func(r rune) bool { return isNameByte(byte(r)) }))
	for _, comma := range [...]int{behind, ahead} {
		brace := c.space(comma + 1)
		first := c.peek(c.space(brace + 1))
		if c.open > 0 && c.peek(comma) == ',' && c.peek(brace) == '{' && (first == '"' || first == ',') {
			return comma
		}
	}
	return 0
}

// Boundary finds an object that starts a line directly after another value has ended. That cannot occur inside a JSON value.
func (*framer) Boundary(window []byte) int {
	for at := 1; at < len(window); at++ {
		if (window[at] == '{' || window[at] == '[') && (window[at-1] == '\n' || window[at-1] == '\r') {
			before := bytes.TrimRight(window[:at], " \t\r\n")
			if bytes.HasSuffix(before, []byte("}")) || bytes.HasSuffix(before, []byte("]")) {
				return at
			}
		}
	}
	return 0
}

func (c *framer) Unfinished() string {
	if c.open > 0 {
		return "the array is not closed, so the file may be cut short"
	}
	return ""
}
