package jsonl

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/text"
	"github.com/arrowstream/arrowstream/internal/io/format/render"
)

// A Path picks values out of a document, as in $.items[0].name.
type Path []step

// A step is one component of a Path. It selects a key's value in an object, or one or all of the elements of an array.
type step struct {
	opener byte
	key    string
	index  int
}

var everyElement = step{opener: '[', index: -1}

// pathStep matches one step. Its groups are an index or a star, a key after a dot, and a key in brackets.
var pathStep = regexp.MustCompile(`^(?:\[\s*(\d+|\*)\]|\.\s*([^.\[\s*][^.\[]*)|\['\s*([^'?]+)'\])`)

// ParsePath parses a JSON path. It reports false for a path that can match nothing, which in Spark includes a star in place of a key.
func ParsePath(source string) (path Path, ok bool) {
	rest, ok := strings.CutPrefix(source, "$")
	for ok && rest != "" {
		m := pathStep.FindStringSubmatch(rest)
		switch {
		case m == nil || m[3] == "*":
			return nil, false
		case m[1] == "":
			path = append(path, step{opener: '{', key: m[2] + m[3]})
		case m[1] == "*":
			path = append(path, everyElement)
		default:
			index, err := strconv.Atoi(m[1])
			path, ok = append(path, step{opener: '[', index: index}), err == nil
		}
		rest = rest[len(m[0]):]
	}
	return path, ok
}

func (p Path) startsWithStar() bool { return len(p) > 0 && p[0] == everyElement }

// An Extractor extracts parts of documents that have no schema. Like Spark, it ignores what
// follows the first value. Its results are valid until its next call.
type Extractor struct{ printer }

// A writeStyle says how the values that a path selects are written.
type writeStyle uint8

const (
	bare      writeStyle = iota // a string loses its quotes
	listed                      // as JSON
	flattened                   // as JSON, with arrays replaced by their elements
)

func (x *Extractor) start(document []byte) int {
	x.data, x.out = document, x.out[:0]
	x.Leniency = Leniency{Controls: true, NoNonFinite: true} // as in Spark's path functions
	return x.space(0)
}

// Get returns the text of what a path reaches, and false if that is nothing or the document is malformed.
func (x *Extractor) Get(document []byte, path Path) ([]byte, bool) {
	end, found := x.follow(x.start(document), 0, path, bare)
	return x.out, found && end != broken
}

// Members calls visit with each key of an object, and reports whether the document is one.
// Visit may call value, once, for the text of the key's value, which is nil for null.
func (x *Extractor) Members(document []byte, visit func(key []byte, value func() []byte)) bool {
	at, end := x.start(document), 0
	value := func() []byte {
		x.out = slices.Grow(x.out[:0], 1) // so that an empty string is not nil
		end, _ = x.follow(at, 1, nil, bare)
		if x.peek(at) == 'n' {
			return nil
		}
		return x.out
	}
	return x.peek(at) == '{' && x.children(at, 0, func(key []byte, valueAt int) int {
		at, end = valueAt, 0
		visit(key, value)
		if end == 0 {
			return x.skip(at, 1)
		}
		return end
	}) != broken
}

// Length counts the elements of an array, and reports whether the document is one.
func (x *Extractor) Length(document []byte) (n int, ok bool) {
	at := x.start(document)
	ok = x.peek(at) == '[' && x.children(at, 0, func(_ []byte, at int) int {
		n++
		return x.skip(at, 1)
	}) != broken
	return n, ok
}

// follow scans a value, and writes what the path reaches inside it.
func (x *Extractor) follow(at, depth int, path Path, how writeStyle) (end int, found bool) {
	c := x.peek(at)
	switch {
	case len(path) == 0 && how == bare && (c == '"' || c == '\''):
		end = x.string(at)
		if end != broken {
			x.out = append(x.out, x.content(at, end)...)
		}
		return end, true
	case len(path) == 0 && how == flattened && c == '[':
		end, matches := x.followAll(at, depth, nil, how)
		return end, matches > 0
	case len(path) == 0:
		return x.copy(at, depth), true
	case c != path[0].opener:
		return x.skip(at, depth), false
	case path.startsWithStar():
		return x.gather(at, depth, path[1:], how)
	case c == '[' && path[1:].startsWithStar():
		how = listed
	}
	index := -1
	end = x.children(at, depth, func(key []byte, at int) (end int) {
		index++
		if c == '[' && index != path[0].index || c == '{' && (found || string(key) != path[0].key || x.peek(at) == 'n') {
			return x.skip(at, depth+1)
		}
		end, found = x.follow(at, depth+1, path[1:], how)
		return end
	})
	return end, found
}

func (x *Extractor) followAll(at, depth int, path Path, how writeStyle) (end, matches int) {
	end = x.children(at, depth, func(_ []byte, at int) int {
		end, found := x.follow(at, depth+1, path, how)
		if found {
			matches++
		}
		return end
	})
	return end, matches
}

// gather writes an array of what the path selects in each element. For the first
// star in a path, a single match is not wrapped in an array.
func (x *Extractor) gather(at, depth int, path Path, how writeStyle) (end int, found bool) {
	unwraps := how != listed
	if path.startsWithStar() {
		path, how, unwraps = path[1:], flattened, false
	}
	before := len(x.out)
	x.write('[')
	inside := len(x.out)
	end, matches := x.followAll(at, depth, path, max(how, listed))
	switch {
	case !unwraps || matches > 1:
		x.out = append(x.out, ']')
	case matches == 1:
		x.out = slices.Delete(x.out, inside-1, inside)
	default:
		x.out = x.out[:before]
	}
	return end, matches > 0
}

// A printer reformats the values that it scans, as Spark's JSON functions do.
type printer struct {
	scanner
	out []byte
}

// write starts a value or a key, with a comma before it if one is needed.
func (p *printer) write(text ...byte) {
	if n := len(p.out); n > 0 && p.out[n-1] != '[' && p.out[n-1] != '{' && p.out[n-1] != ':' {
		p.out = append(p.out, ',')
	}
	p.out = append(p.out, text...)
}

// writeString writes a JSON string. Like Spark's JSON functions, it escapes the characters beyond U+FFFF.
func (p *printer) writeString(s []byte) {
	p.write()
	start := len(p.out)
	p.out = render.AppendJSONString(p.out, s)
	if slices.ContainsFunc(s, func(b byte) bool { return b >= 0xF0 }) {
		end := len(p.out)
		for _, r := range column.AsString(p.out[start:]) {
			if high, low := utf16.EncodeRune(r); high != utf8.RuneError {
				p.out = fmt.Appendf(p.out, `\u%X\u%X`, high, low)
			} else {
				p.out = utf8.AppendRune(p.out, r)
			}
		}
		p.out = slices.Delete(p.out, start, end)
	}
}

// copy writes a value without whitespace, and formats its strings and fractions as Spark does.
func (p *printer) copy(at, depth int) (end int) {
	c := p.peek(at)
	if c == '{' || c == '[' {
		p.write(c)
		end = p.children(at, depth, func(key []byte, at int) int {
			if c == '{' {
				p.writeString(key)
				p.out = append(p.out, ':')
			}
			return p.copy(at, depth+1)
		})
		p.out = append(p.out, closerOf(c))
		return end
	}
	end = p.skip(at, depth)
	switch {
	case end == broken:
	case c == '"' || c == '\'':
		p.writeString(p.content(at, end))
	case string(p.data[at:end]) == "-0":
		p.write('0')
	case c == 't' || c == 'f' || c == 'n' || p.integer:
		p.write(p.data[at:end]...)
	default:
		f, _ := text.ParseFloat(column.AsString(p.data[at:end]), 64)
		p.write()
		if math.IsInf(f, 0) || math.IsNaN(f) {
			p.out = append(text.AppendFloat(append(p.out, '"'), f, 64), '"')
		} else {
			p.out = text.AppendFloat(p.out, f, 64)
		}
	}
	return end
}
