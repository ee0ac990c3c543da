package parquet

import (
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/types"
)

// NewMappedWriter is like NewWriter, but stores each field under the name and ID that a mapping gives it.
// A field that the mapping lacks keeps its own name. The mapping may be nil.
func NewMappedWriter(table *types.Type, codec Codec, m *Mapping) (*Writer, error) {
	w, err := NewWriter(m.storedType(table), codec)
	if err != nil {
		return nil, err
	}
	schema := schemaParser{elements: w.footer.Schema}
	m.setIDs(schema.tree(0), table)
	return w, nil
}

// part returns the mapping of a struct's field, or nil.
func (m *Mapping) part(name string) *Mapping {
	i := slices.IndexFunc(m.Parts, func(p *Mapping) bool { return strings.EqualFold(p.Name, name) })
	if i < 0 {
		return nil
	}
	return m.Parts[i]
}

// storedType returns a type with its fields renamed as the files have them.
func (m *Mapping) storedType(t *types.Type) *types.Type {
	switch {
	case m == nil:
		return t
	case t.Kind == types.KindArray:
		return types.Array(m.Parts[0].storedType(t.Elem))
	case t.Kind == types.KindMap:
		return types.Map(m.Parts[0].storedType(t.Key), m.Parts[1].storedType(t.Elem))
	case t.Kind != types.KindStruct:
		return t
	}
	fields := slices.Clone(t.Fields)
	for i, f := range fields {
		if part := m.part(f.Name); part != nil {
			fields[i] = types.Field{Name: part.Stored, Type: part.storedType(f.Type)}
		}
	}
	return types.Struct(fields...)
}

// setIDs sets the field IDs in a node of the schema that layoutOf has made for a type.
func (m *Mapping) setIDs(g group, t *types.Type) {
	if m == nil {
		return
	}
	g.FieldID = m.ID
	switch t.Kind {
	case types.KindArray:
		m.Parts[0].setIDs(g.children[0].children[0], t.Elem)
	case types.KindMap:
		m.Parts[0].setIDs(g.children[0].children[0], t.Key)
		m.Parts[1].setIDs(g.children[0].children[1], t.Elem)
	case types.KindStruct:
		for i, f := range t.Fields {
			m.part(f.Name).setIDs(g.children[i], f.Type)
		}
	}
}
