package avro

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format/rowcodec"
)

// An Appender adds the encoding of a row to buf, or says why the schema cannot hold it.
type Appender = rowcodec.Appender

// An Encoder makes the Appender for an array. Goroutines may share it.
type Encoder func(arr arrow.Array) Appender

var errNull = errors.New("the value is NULL, which the schema does not allow")

// NewEncoder returns an encoder that writes values of a SQL type in an Avro schema. Fields match by name.
func NewEncoder(t *types.Type, s *Schema) (Encoder, error) {
	// null is the encoding of NULL, if the schema allows one.
	null, nullable := []byte(nil), s.kind == kindNull
	if at := slices.IndexFunc(s.branches, func(b *Schema) bool { return b.kind == kindNull }); at >= 0 {
		null, nullable = binary.AppendVarint(nil, int64(at)), true
	}
	content, err := contentEncoder(t, s)
	return func(arr arrow.Array) Appender {
		valid, appendContent := column.Valid(arr), content(arr)
		if valid == nil {
			return appendContent
		}
		return func(buf []byte, row int) ([]byte, error) {
			switch {
			case !valid.Null(row):
				return appendContent(buf, row)
			case !nullable:
				return buf, errNull
			}
			return append(buf, null...), nil
		}
	}, err
}

// contentEncoder encodes the values that are not NULL.
func contentEncoder(t *types.Type, s *Schema) (Encoder, error) {
	switch {
	case t.Kind == types.KindNull:
		return func(arrow.Array) Appender { return func(buf []byte, _ int) ([]byte, error) { return buf, errNull } }, nil
	case s.kind == kindUnion:
		return unionEncoder(t, s)
	case t.Kind == types.KindStruct && s.kind == kindRecord:
		return recordEncoder(t, s)
	case t.Kind == types.KindArray && s.kind == kindArray, t.Kind == types.KindMap && s.kind == kindMap && t.Key.Kind == types.KindString:
		return itemsEncoder(t, s)
	}
	if encode := scalarEncoder(t, s); encode != nil {
		return encode, nil
	}
	return nil, cannotEncode(t, s)
}

func cannotEncode(t *types.Type, s *Schema) error {
	return fmt.Errorf("a value of type %.200s cannot be written as Avro's %.200s", t, s)
}

// inBranch returns an encoder that writes the index of a union's branch, and then the value.
func inBranch(t *types.Type, union, branch *Schema) (Encoder, error) {
	index := int64(slices.Index(union.branches, branch))
	content, err := contentEncoder(t, branch)
	return func(arr arrow.Array) Appender {
		appendContent := content(arr)
		return func(buf []byte, row int) ([]byte, error) { return appendContent(binary.AppendVarint(buf, index), row) }
	}, err
}

// unionEncoder accepts a struct with a field for each member, as from_avro returns it. For
// any other type, it uses the first branch that can hold the type.
func unionEncoder(t *types.Type, s *Schema) (Encoder, error) {
	members := s.members()
	if len(members) > 1 && len(t.Fields) == len(members) && strings.HasPrefix(t.Fields[0].Name, "member") {
		return membersEncoder(t, s)
	}
	for _, member := range members {
		if encode, err := inBranch(t, s, member); err == nil || len(members) == 1 {
			return encode, err
		}
	}
	return nil, cannotEncode(t, s)
}

func membersEncoder(t *types.Type, s *Schema) (Encoder, error) {
	var encoders []Encoder
	for i, member := range s.members() {
		encode, err := inBranch(t.Fields[i].Type, s, member)
		if err != nil {
			return nil, rowcodec.InField(t.Fields[i].Name, err)
		}
		encoders = append(encoders, encode)
	}
	none, err := NewEncoder(types.Null, s)
	return func(arr arrow.Array) Appender {
		valid, appenders := make([]column.Validity, len(encoders)), make([]Appender, len(encoders))
		for i, member := range column.Fields(arr) {
			valid[i], appenders[i] = column.Valid(member), encoders[i](member)
		}
		appendNone := none(array.NewNull(1))
		return func(buf []byte, row int) ([]byte, error) {
			for i, appendMember := range appenders {
				if !valid[i].Null(row) {
					return appendMember(buf, row)
				}
			}
			return appendNone(buf, 0)
		}
	}, err
}

func recordEncoder(t *types.Type, s *Schema) (Encoder, error) {
	encoders, used := make([]func(fields []arrow.Array) Appender, len(s.fields)), make([]bool, len(t.Fields))
	for i, f := range s.fields {
		at := findField(t, f.name, used)
		if at < 0 {
			data, err := absent(f)
			if err != nil {
				return nil, rowcodec.InField(f.name, err)
			}
			appendData := func(buf []byte, _ int) ([]byte, error) { return append(buf, data...), nil }
			encoders[i] = func([]arrow.Array) Appender { return appendData }
			continue
		}
		encode, err := NewEncoder(t.Fields[at].Type, f.schema)
		if err != nil {
			return nil, rowcodec.InField(f.name, err)
		}
		encoders[i], used[at] = func(fields []arrow.Array) Appender { return encode(fields[at]) }, true
	}
	if extra := slices.Index(used, false); extra >= 0 {
		return nil, fmt.Errorf("the %s has no field %s", s, t.Fields[extra].Name)
	}
	return func(arr arrow.Array) Appender {
		fields, appenders := column.Fields(arr), make([]Appender, len(encoders))
		for i, encode := range encoders {
			appenders[i] = encode(fields)
		}
		return func(buf []byte, row int) (_ []byte, err error) {
			for i, appendField := range appenders {
				if buf, err = appendField(buf, row); err != nil {
					return buf, rowcodec.InField(s.fields[i].name, err)
				}
			}
			return buf, nil
		}
	}, nil
}

// findField returns the index of the first unused field with a name, or -1. It prefers a match in the same letter case.
func findField(t *types.Type, name string, used []bool) int {
	found := -1
	for i, f := range t.Fields {
		switch {
		case used[i]:
		case f.Name == name:
			return i
		case found < 0 && strings.EqualFold(f.Name, name):
			found = i
		}
	}
	return found
}

// absent encodes a field that the struct lacks: as NULL if the schema allows that, and otherwise as its default.
func absent(f field) ([]byte, error) {
	if null, err := encodeDefault(field{schema: f.schema}, new(int)); err == nil {
		return null, nil
	}
	if !f.hasDefault {
		return nil, errors.New("the struct has no value, and the schema no default")
	}
	return encodeDefault(f, new(int))
}

func itemsEncoder(t *types.Type, s *Schema) (Encoder, error) {
	encode, err := NewEncoder(t.Elem, s.item)
	return func(arr arrow.Array) Appender {
		offsets, items := column.Elements(arr)
		var keys column.Strings
		if s.kind == kindMap {
			entries := column.Fields(items)
			keys, items = column.StringsOf(entries[0]), entries[1]
		}
		appendItem := encode(items)
		return func(buf []byte, row int) (_ []byte, err error) {
			buf = appendCount(buf, int(offsets[row+1]-offsets[row]))
			for i := int(offsets[row]); i < int(offsets[row+1]) && err == nil; i++ {
				if s.kind == kindMap {
					buf = appendBytes(buf, keys.Bytes(i))
				}
				buf, err = appendItem(buf, i)
			}
			return append(buf, 0), err
		}
	}, err
}

// appendCount starts the single block of an array or a map. An empty one has no block.
func appendCount(buf []byte, count int) []byte {
	if count == 0 {
		return buf
	}
	return binary.AppendVarint(buf, int64(count))
}
