package xmlrow

import (
	"maps"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/text"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/base/xmltree"
	"github.com/arrowstream/arrowstream/internal/io/format/lines"
)

// TypeOf infers the type of the row that a document holds.
func (o Options) TypeOf(source string) (*types.Type, error) {
	var document xmltree.Document
	err := document.Parse(source)
	if document.Top == 0 {
		return nil, err
	}
	return withoutNulls(o.structOf(&document, document.Top)), nil
}

func (o *Options) structOf(document *xmltree.Document, node int) *types.Type {
	fields := map[string]*types.Type{}
	for i, part := range document.Parts(node) {
		name, isData := o.fieldName(part)
		if !isData {
			continue
		}
		t := o.typeOf(document, i)
		if earlier := fields[name]; earlier != nil {
			t = o.merge(types.Array(t), earlier)
		}
		fields[name] = t
	}
	return sortedStruct(fields)
}

func sortedStruct(fields map[string]*types.Type) *types.Type {
	t := types.Struct()
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		t.Fields = append(t.Fields, types.Field{Name: name, Type: fields[name]})
	}
	return t
}

func (o *Options) typeOf(document *xmltree.Document, node int) *types.Type {
	for _, part := range document.Parts(node) {
		if _, isData := o.fieldName(part); isData && part.Kind != xmltree.Text {
			return o.structOf(document, node)
		}
	}
	s := o.trim(document.Content(node))
	_, isInteger := text.ParseInt(s)
	_, isNumber := text.ParseNumeral(s)
	_, isDate := o.Times.Parse(types.KindDate, s)
	_, isTimestamp := o.Times.Parse(types.KindTimestamp, s)
	switch {
	case s == "" || o.isNull(s):
		return types.Null
	case isInteger:
		return types.Long
	case isNumber || s == "NaN" || strings.TrimLeft(s, "+-") == "Infinity":
		return types.Double
	case strings.EqualFold(s, "true") || strings.EqualFold(s, "false"):
		return types.Boolean
	case isDate && (o.Times.Patterns[types.KindDate] != nil || len(s) == len("yyyy-MM-dd")):
		return types.Date
	case isTimestamp:
		return types.Timestamp
	}
	return types.String
}

// merge returns the type for two elements of the same name.
func (o *Options) merge(t, u *types.Type) *types.Type {
	if t.Kind > u.Kind {
		t, u = u, t
	}
	switch {
	case t.Kind == types.KindNull:
		return u
	case t.Kind == types.KindArray && u.Kind == types.KindArray:
		return types.Array(o.merge(t.Elem, u.Elem))
	case t.Kind == types.KindArray:
		return types.Array(o.merge(t.Elem, u))
	case u.Kind == types.KindArray:
		return types.Array(o.merge(t, u.Elem))
	case u.Kind != types.KindStruct:
		return lines.Wider(t, u)
	case t.Kind != types.KindStruct:
		t = types.Struct(types.Field{Name: o.ValueTag, Type: t})
	}
	fields := map[string]*types.Type{}
	for _, f := range slices.Concat(t.Fields, u.Fields) {
		if other := fields[f.Name]; other != nil {
			f.Type = o.merge(f.Type, other)
		}
		fields[f.Name] = f.Type
	}
	return sortedStruct(fields)
}

// withoutNulls makes strings of the values that were always empty.
func withoutNulls(t *types.Type) *types.Type {
	switch t.Kind {
	case types.KindNull:
		return types.String
	case types.KindArray:
		return types.Array(withoutNulls(t.Elem))
	case types.KindStruct:
		fields := slices.Clone(t.Fields)
		for i, f := range fields {
			fields[i].Type = withoutNulls(f.Type)
		}
		return types.Struct(fields...)
	}
	return t
}
