package jsonl

import (
	"context"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/arrowstream/arrowstream/internal/format"
	"github.com/arrowstream/arrowstream/internal/format/lines"
	"github.com/arrowstream/arrowstream/internal/types"
)

// Limits on an inferred schema. Objects that use data as keys would otherwise give one without end.
const (
	maxInferredFields = 10_000
	maxInferredDepth  = 64 // below which values are read as strings
)

// A shape is the narrowest type that holds the values seen so far.
type shape struct {
	kind   types.Kind
	digits int32 // of the longest integer
	elem   *shape
	fields map[string]*shape
}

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
	root := &shape{kind: types.KindStruct, fields: map[string]*shape{}}
	for _, file := range files {
		text, err := lines.Open(ctx, file, options)
		if err != nil {
			return nil, err
		}
		err = text.Each(&lines.Pass{Context: ctx}, o.framing(), func(s *lines.Scanner) bool {
			sound, alone := in.line(root, s.Record())
			if !alone && !s.Recut() && !sound && corrupt != "" {
				root.fields[corrupt] = &shape{kind: types.KindString}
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
	if schema := root.sqlType(); schema != nil {
		return schema, nil
	}
	return types.Struct(), nil
}

// line checks a record before it learns from it, so that a broken one leaves no trace.
// It is alone if it is sound and nothing follows it.
func (in *inference) line(root *shape, line []byte) (sound, alone bool) {
	in.data = line
	at := in.space(0)
	if at == len(line) {
		return true, true
	}
	row := func(at int) int {
		if in.peek(at) != '{' {
			return broken
		}
		return in.value(root, at, 0)
	}
	switch {
	case !utf8.Valid(line) || in.skip(at, 0) == broken:
		return false, false
	case line[at] == '[':
		at = in.elements(at, 0, row)
	default:
		at = row(at)
	}
	return at != broken, at != broken && in.space(at) == len(line)
}

func (in *inference) value(s *shape, at, depth int) int {
	c := in.peek(at)
	switch {
	case depth > maxInferredDepth:
	case c == '{' && s.widen(types.KindStruct):
		return in.members(at, depth, func(key []byte, at int) int { return in.value(in.field(s, key), at, depth+1) })
	case c == '[' && s.widen(types.KindArray):
		if s.elem == nil {
			s.elem = &shape{}
		}
		return in.elements(at, depth, func(at int) int { return in.value(s.elem, at, depth+1) })
	}
	end := in.skip(at, depth)
	if in.strings && c != 'n' {
		c = '"'
	}
	switch c {
	case 'n':
	case 't', 'f':
		s.widen(types.KindBoolean)
	case '"', '\'', '{', '[':
		s.widen(types.KindString)
	default:
		s.widen(in.numberKind(s, at, end))
	}
	return end
}

func (in *inference) numberKind(s *shape, from, to int) types.Kind {
	if _, fits := in.integerAt(from, to); fits {
		s.digits = max(s.digits, 20)
		return types.KindLong
	}
	if in.data[from] == '-' {
		from++
	}
	if !in.integer || to-from > types.MaxPrecision {
		return types.KindDouble
	}
	s.digits = max(s.digits, int32(to-from))
	return types.KindDecimal
}

func (in *inference) field(s *shape, name []byte) *shape {
	field := s.fields[string(name)]
	if field == nil {
		if s.fields == nil {
			s.fields = map[string]*shape{}
		}
		field = &shape{}
		s.fields[string(name)] = field
		in.fields++
	}
	return field
}

// widen makes s hold values of a kind, and reports whether it is now of that kind.
func (s *shape) widen(kind types.Kind) bool {
	numeric := func(k types.Kind) bool { return types.KindLong <= k && k <= types.KindDouble }
	switch {
	case s.kind == types.KindNull || s.kind == kind:
		s.kind = kind
	case numeric(s.kind) && numeric(kind):
		s.kind = max(s.kind, kind)
	default:
		s.kind = types.KindString
	}
	return s.kind == kind
}

// sqlType returns nil for objects that never had a key, which Spark leaves out.
func (s *shape) sqlType() *types.Type {
	switch s.kind {
	case types.KindNull:
		return types.String
	case types.KindDecimal:
		return types.Decimal(s.digits, 0)
	case types.KindArray:
		if elem := s.elem.sqlType(); elem != nil {
			return types.Array(elem)
		}
		return nil
	case types.KindStruct:
		var fields []types.Field
		for _, name := range slices.Sorted(maps.Keys(s.fields)) {
			if t := s.fields[name].sqlType(); t != nil {
				fields = append(fields, types.Field{Name: name, Type: t})
			}
		}
		if fields == nil {
			return nil
		}
		return types.Struct(fields...)
	}
	return &types.Type{Kind: s.kind}
}
