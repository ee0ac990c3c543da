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

// Limits on an inferred schema. Without them, objects that use data as keys would make it grow without bound.
const (
	maxInferredFields = 10_000
	maxInferredDepth  = 64 // deeper values are read as strings
)

// A shape is the narrowest type that holds the values seen so far. For a struct or an array, seen gives only the kind.
type shape struct {
	seen *types.Type
	// children are a struct's fields by name, or an array's element under the empty name.
	children map[string]*shape
}

var anyStruct, anyArray = types.Struct(), types.Array(types.Null)

func newShape(seen *types.Type) *shape { return &shape{seen, map[string]*shape{}} }

type inference struct {
	scanner
	fields int
	// strings infers every number and boolean as a string.
	strings bool
}

// InferSchema reads the files in full, and returns a struct of their columns sorted by name. If a record is
// malformed and the corrupt record column has a name, the struct includes that column.
func (o Options) InferSchema(ctx context.Context, files []format.File, options lines.Options) (*types.Type, error) {
	in, corrupt := inference{scanner: scanner{Leniency: o.Leniency}, strings: o.PrimitivesAsString}, options.CorruptColumn
	root := newShape(anyStruct)
	for _, file := range files {
		text, err := lines.Open(ctx, file, options)
		if err != nil {
			return nil, err
		}
		err = text.Each(&lines.Pass{Context: ctx}, o.framing(), func(s *lines.Scanner) bool {
			wellFormed, alone := in.line(root, s.Record())
			if !alone && !s.Reframe() && !wellFormed && corrupt != "" {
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

// line adds a record to the inferred shape. It validates the record first, so that a malformed one has no effect.
// The result alone means that the record is well formed and that nothing follows it.
func (in *inference) line(root *shape, line []byte) (wellFormed, alone bool) {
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

// value widens a shape so that it holds the well-formed value at an offset.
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

// sqlType returns the inferred type. It returns nil for objects that never had a key, which Spark leaves
// out. The receiver is nil for the element of an array that was always empty.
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
