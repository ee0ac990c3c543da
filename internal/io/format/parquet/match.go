package parquet

import (
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	meta "github.com/parquet-go/parquet-go/format"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
)

// A node makes arrays of one wanted type from a field of one file.
type node struct {
	dt arrow.DataType
	// field is nil if the file lacks it, and then every value is NULL.
	field    *field
	children []*node
	// chunk is the index, among the leaves that are read, of the leaf whose levels describe this node.
	chunk   int
	convert converter
	// isVariant means that the only child reads the group from which the variants are made.
	isVariant bool
}

// A projection maps the wanted columns to the fields and leaves of one file.
type projection struct {
	columns  []*node
	leaves   []*leaf
	calendar calendar
	// exactNames is set while fields are matched whose letter case matters.
	exactNames bool
}

func project(file footer, want *types.Type) (*projection, error) {
	p := &projection{calendar: file.calendar}
	columns, err := p.matchFields(file.root, want, "")
	p.columns = columns
	return p, err
}

func (p *projection) matchFields(parent *field, want *types.Type, path string) ([]*node, error) {
	nodes := make([]*node, len(want.Fields))
	for i, wanted := range want.Fields {
		found, err := parent.child(wanted.Name, p.exactNames)
		if err != nil {
			return nil, err
		}
		if nodes[i], err = p.match(found, wanted.Type, path+wanted.Name); err != nil {
			return nil, err
		}
	}
	return nodes, nil
}

// child finds a field by its name, in any case unless exact is set, or returns nil.
func (f *field) child(name string, exact bool) (found *field, err error) {
	for _, child := range f.children {
		if !strings.EqualFold(child.name, name) || exact && child.name != name {
			continue
		}
		if found != nil {
			return nil, fault.Failed("FAILED_READ_FILE.NO_HINT", "the column %q matches both %q and %q in the file", name, found.name, child.name)
		}
		found = child
	}
	return found, nil
}

func (p *projection) match(f *field, want *types.Type, path string) (n *node, err error) {
	n = &node{dt: want.Arrow(), chunk: len(p.leaves)}
	if f == nil || f.leaf != nil && f.leaf.isNullType() {
		return n, nil
	}
	n.field = f
	switch {
	case f.leaf != nil:
		convert, ok := conversion(f.leaf, want)
		if !ok && !f.leaf.hasValues {
			n.field = nil // NULLs fit any type
			return n, nil
		}
		if !ok {
			return nil, mismatch(f, want, path)
		}
		n.convert = p.calendar.rebasing(f.leaf, want, convert)
	case want.Kind == types.KindVariant && f.holdsVariants():
		err = p.matchVariant(n, path)
	case want.Kind == types.KindVariant && f.isVariant:
		return nil, fault.Failed("INVALID_VARIANT_SHREDDING_SCHEMA", "the variant %q is stored in a form that is not supported", path).
			WithHint("write it without shredding, or leave the column out of the query")
	case f.kind != want.Kind:
		return nil, mismatch(f, want, path)
	case f.kind == types.KindStruct:
		n.children, err = p.matchFields(f, want, path+".")
	case f.kind == types.KindArray:
		n.children = make([]*node, 1)
		n.children[0], err = p.match(f.children[0], want.Elem, path+".element")
	default:
		entry := &node{dt: n.dt.(*arrow.MapType).Elem(), field: f.children[0], chunk: n.chunk, children: make([]*node, 2)}
		n.children = []*node{entry}
		if entry.children[0], err = p.match(entry.field.children[0], want.Key, path+".key"); err == nil {
			entry.children[1], err = p.match(entry.field.children[1], want.Elem, path+".value")
		}
	}
	// If no leaf has been added yet, this is a leaf, or a group with no wanted leaf that still needs one for its levels.
	if len(p.leaves) == n.chunk {
		p.leaves = append(p.leaves, f.firstLeaf())
	}
	return n, err
}

func (l *leaf) isNullType() bool {
	_, null := l.logical.(*meta.NullType)
	return null
}

const typeMismatch = "FAILED_READ_FILE.PARQUET_COLUMN_DATA_TYPE_MISMATCH"

func mismatch(f *field, want *types.Type, path string) error {
	stored, err := f.sqlType()
	if err != nil {
		return fault.Failed(typeMismatch, "%w", err).WithHint("leave the column out of the query")
	}
	return fault.Failed(typeMismatch, "the column %q is declared as %s, but the file holds %s", path, want, stored).
		WithHint("declare it as %s, and CAST it in the query", stored)
}

// A Mapping says how a table's files identify one of its fields: by ID or, if that is zero, by the name Stored.
type Mapping struct {
	Name, Stored string
	ID           int32
	// Parts are a struct's fields, an array's element, or a map's key and value.
	Parts []*Mapping
}

// rename gives the fields inside f their names in the table. A field that the table lacks gets the empty name.
func (f *field) rename(m *Mapping) {
	if len(m.Parts) == 0 { // The parts of a variant keep their names.
		return
	}
	children := f.children
	if f.kind == types.KindMap {
		children = children[0].children
	}
	for i, child := range children {
		if f.kind == types.KindStruct {
			i = slices.IndexFunc(m.Parts, func(p *Mapping) bool {
				return p.ID != 0 && p.ID == child.id || (p.ID == 0 || child.id == 0) && strings.EqualFold(p.Stored, child.name)
			})
			child.name = ""
			if i >= 0 {
				child.name = m.Parts[i].Name
			}
		}
		if 0 <= i && i < len(m.Parts) {
			child.rename(m.Parts[i])
		}
	}
}
