package jsonl

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format"
	"github.com/arrowstream/arrowstream/internal/io/format/lines"
)

// Limits on an inferred schema. Objects that use data as keys would otherwise give one without end.
const (
	maxInferredFields = 10_000
	maxInferredDepth  = 64 // below which values are read as strings
)

// A shape is the narrowest type that holds the values seen so far. Of a struct or an array, seen gives only the kind.
type shape struct {
	seen *types.Type
	// children are a struct's fields, or under the empty name an array's elements.
	children map[string]*shape
}

var anyStruct, anyArray = types.Struct(), types.Array(types.Null)

func newShape(seen *types.Type) *shape { return &shape{seen, map[string]*shape{}} }

type inference struct {
	scanner
	fields int
	// strings makes every number and boolean one.
	strings bool
}

// InferSchema reads files whole and returns a struct of their columns, in
// order of name. If a record is malformed, it has the corrupt column, unless that has no name.
func (o Options) InferSchema(ctx context.Context, files []format.File, options lines.Options) (*types.Type, error) {
	in, corrupt := inference{scanner: scanner{Leniency: o.Leniency}, strings: o.PrimitivesAsString}, options.CorruptColumn
	root := newShape(anyStruct)
	for _, file := range files {
		text, err := lines.Open(ctx, file, options)
		if err != nil {
			return nil, err
		}
		err = text.Each(&lines.Pass{Context: ctx}, o.framing(), func(s *lines.Scanner) bool {
			sound, alone := in.line(root, s.Record())
			if !alone && !s.Recut() && !sound && corrupt != "" {
				root.children[corrupt] = newShape(types.String)
			}
			return in.fields <= maxInferredFields
		})
		if err != nil {
			return nil, err
		}
		if in.fields > maxInferredFields {
			return nil, file.Unreadable("the records have more than %d different keys", maxInferredFields).
				WithHint("declare the table's columns, with a MAP for an object whose keys vary")
		}
	}
	return cmp.Or(root.sqlType(), types.Struct()), nil
}

// TypeOf infers the type of one document, and reports whether it is JSON.
func TypeOf(document []byte) (*types.Type, bool) {
	in, root := inference{scanner: scanner{data: document}}, newShape(types.Null)
	if in.skip(in.space(0), 0) == broken {
		return nil, false
	}
	in.value(root, in.space(0), 0)
	return cmp.Or(root.sqlType(), types.Struct()), true
}

// line checks a record before it learns from it, so that a broken one leaves no trace.
// It is alone if it is sound and nothing follows it.
func (in *inference) line(root *shape, line []byte) (sound, alone bool) {
	in.data = line
	at := in.space(0)
	if at == len(line) {
		return true, true
	}
	if !utf8.Valid(line) || in.skip(at, 0) == broken {
		return false, false
	}
	at = in.rows(at, func(at int) int { return in.value(root, at, 0) })
	return at != broken, at != broken && in.space(at) == len(line)
}

// value widens a shape so that it holds the value at an offset, which is sound.
func (in *inference) value(s *shape, at, depth int) int {
	s.seen = lines.Wider(s.seen, in.typeAt(at, depth))
	if !s.seen.IsNested() || in.peek(at) == 'n' {
		return in.skip(at, depth)
	}
	return in.children(at, depth, func(key []byte, at int) int {
		child := s.children[string(key)]
		if child == nil {
			child = newShape(types.Null)
			s.children[string(key)] = child
			if key != nil {
				in.fields++
			}
		}
		return in.value(child, at, depth+1)
	})
}

func (in *inference) typeAt(at, depth int) *types.Type {
	switch c := in.peek(at); {
	case c == 'n':
		return types.Null
	case c == '{' && depth <= maxInferredDepth:
		return anyStruct
	case c == '[' && depth <= maxInferredDepth:
		return anyArray
	case in.strings || c == '"' || c == '\'' || c == '{' || c == '[':
		return types.String
	case c == 't' || c == 'f':
		return types.Boolean
	}
	end := in.number(at)
	if _, fits := in.integerAt(at, end); fits {
		return types.Long
	}
	digits := len(bytes.TrimPrefix(in.data[at:end], []byte("-")))
	if in.integer && digits <= types.MaxPrecision {
		return types.Decimal(int32(digits), 0)
	}
	return types.Double
}

// sqlType returns nil for objects that never had a key, which Spark leaves out. The shape is nil if an array never had an element.
func (s *shape) sqlType() *types.Type {
	switch {
	case s == nil || s.seen == types.Null:
		return types.String
	case s.seen == anyArray:
		if elem := s.children[""].sqlType(); elem != nil {
			return types.Array(elem)
		}
		return nil
	case s.seen != anyStruct:
		return s.seen
	}
	var fields []types.Field
	for _, name := range slices.Sorted(maps.Keys(s.children)) {
		if t := s.children[name].sqlType(); t != nil {
			fields = append(fields, types.Field{Name: name, Type: t})
		}
	}
	if fields == nil {
		return nil
	}
	return types.Struct(fields...)
}
