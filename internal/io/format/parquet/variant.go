package parquet

import (
	"bytes"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	meta "github.com/parquet-go/parquet-go/format"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/base/variant"
)

// A variant is stored as a group. It has the variant's metadata, and then its encoded value, a typed value, or both. A writer
// that "shreds" variants moves the parts that have a regular type to the typed value, whose elements and fields are again such
// groups, without the metadata. This package reads both forms, and writes only the encoded value.
const (
	metadataName = "metadata"
	valueName    = "value"
	typedName    = "typed_value"
)

// addVariant adds the group of a variant, which e begins.
func (l *layout) addVariant(path []string, e meta.SchemaElement) {
	e.LogicalType.Value = &meta.VariantType{SpecificationVersion: 1}
	e.NumChildren.Set(2)
	l.elements = append(l.elements, e)
	l.add(path, valueName, types.Binary, meta.Required)
	l.add(path, metadataName, types.Binary, meta.Required)
}

// part returns the index of the child with exactly that name, or -1.
func (f *field) part(name string) int {
	return slices.IndexFunc(f.children, func(child *field) bool { return child.name == name })
}

// isInVariant reports whether the leaf at a path below f is a part of a variant. The path must lead only through structs.
func (f *field) isInVariant(path []string) bool {
	for _, name := range path[:len(path)-1] {
		f = f.children[f.part(name)]
	}
	return f.isVariant
}

// isBinary reports whether f has a child of that name which holds bytes.
func (f *field) isBinary(name string) bool {
	i := f.part(name)
	return i >= 0 && f.children[i].leaf != nil && f.children[i].leaf.sqlType() == types.Binary
}

// holdsVariants reports whether f is laid out as a variant. The annotation is not required, since Spark 4.0 writes none.
func (f *field) holdsVariants() bool { return f.isBinary(metadataName) && f.holdsVariantPart() }

func (f *field) holdsVariantPart() bool {
	if f.kind != types.KindStruct || f.part(valueName) >= 0 && !f.isBinary(valueName) {
		return false
	}
	if f.part(typedName) < 0 {
		return f.part(valueName) >= 0
	}
	typed := f.children[f.part(typedName)]
	if typed.leaf != nil {
		return typed.leaf.sqlType() != nil && (!typed.leaf.isUUID() || typed.leaf.width == 16)
	}
	return !slices.ContainsFunc(typed.children, func(part *field) bool { return !part.holdsVariantPart() })
}

func (l *leaf) isUUID() bool {
	_, isUUID := l.logical.(*meta.UUIDType)
	return isUUID
}

// matchVariant makes n read all the leaves of a variant's group, as the struct that they form.
func (p *projection) matchVariant(n *node, path string) error {
	group := *n.field
	group.isVariant = false
	stored, err := group.sqlType()
	if err != nil {
		return err
	}
	parts := &node{dt: stored.Arrow(), field: &group, chunk: n.chunk}
	n.children, n.isVariant = []*node{parts}, true
	// Keys are case-sensitive in a variant, unlike the names of columns.
	exact := p.exactNames
	p.exactNames = true
	parts.children, err = p.matchFields(&group, stored, path+".")
	p.exactNames = exact
	return err
}

// variants builds an array of variants from the array of their group, and checks each of them.
func (a *assembler) variants(n *node, group arrow.Array) (arrow.Array, error) {
	f, valid := n.field, column.Valid(group)
	metadata := column.StringsOf(column.Fields(group)[f.part(metadataName)])
	out := column.NewBuilder(a.batch, n.dt, group.Len())
	var u unshredder
	var builder variant.Builder
	part := u.part(f, group)
	for row := range group.Len() {
		if valid.Null(row) {
			out.AppendNull()
			continue
		}
		if next := metadata.Bytes(row); len(next) == 0 || !bytes.Equal(next, u.metadata) {
			if err := variant.ValidateMetadata(next); err != nil {
				return nil, err
			}
			u.metadata = next
		}
		if part.isEncoded(row) && !part.isTyped(row) {
			if err := variant.New(u.metadata, part.values.Bytes(row)).Validate(); err != nil {
				return nil, err
			}
			variant.Append(out, u.metadata, part.values.Bytes(row))
			continue
		}
		part.encode(&builder, row)
		if err := builder.Finish(out); err != nil {
			return nil, err
		}
	}
	return out.Finish(), nil
}

// An unshredder puts shredded variants together again.
type unshredder struct {
	// metadata is that of the current row.
	metadata []byte
}

// A variantPart reads the array of one group of a variant.
type variantPart struct {
	*unshredder
	// Each of these is unset if the group has no such column.
	values                 *column.Strings
	typed                  variant.Encoder
	validValue, validTyped column.Validity
}

func (u *unshredder) part(f *field, group arrow.Array) *variantPart {
	p, arrays := &variantPart{unshredder: u}, column.Fields(group)
	if i := f.part(valueName); i >= 0 {
		p.values, p.validValue = new(column.StringsOf(arrays[i])), column.Valid(arrays[i])
	}
	if i := f.part(typedName); i >= 0 {
		p.typed, p.validTyped = p.typedEncoder(f.children[i], arrays[i]), column.Valid(arrays[i])
	}
	return p
}

func (p *variantPart) isEncoded(row int) bool { return p.values != nil && !p.validValue.Null(row) }
func (p *variantPart) isTyped(row int) bool   { return p.typed != nil && !p.validTyped.Null(row) }

func (p *variantPart) encode(b *variant.Builder, row int) {
	if p.isTyped(row) {
		p.typed(b, row)
	} else if v := p.encoded(b, row); v.Exists() {
		b.Value(v)
	} else {
		b.Null()
	}
}

// encoded returns a row's encoded value, which does not exist if it is NULL or malformed. The latter also fails the builder.
func (p *variantPart) encoded(b *variant.Builder, row int) variant.Value {
	if !p.isEncoded(row) {
		return variant.Value{}
	}
	v := variant.New(p.metadata, p.values.Bytes(row))
	if err := v.Validate(); err != nil {
		b.Fail(err)
		return variant.Value{}
	}
	return v
}

func (p *variantPart) typedEncoder(f *field, arr arrow.Array) variant.Encoder {
	switch {
	case f.leaf != nil && f.leaf.isUUID():
		ids := column.StringsOf(arr)
		return func(b *variant.Builder, row int) { b.UUID(ids.Bytes(row)) }
	case f.leaf != nil:
		return variant.NewEncoder(arr, f.leaf.sqlType())
	case f.kind == types.KindArray:
		offsets, elements := column.Elements(arr)
		return variant.ArrayEncoder(offsets, p.part(f.children[0], elements).encode)
	}
	return p.objectEncoder(f, arr)
}

// objectEncoder merges the shredded fields of an object with the others, which are in the encoded value.
func (p *variantPart) objectEncoder(f *field, arr arrow.Array) variant.Encoder {
	fields := make([]*variantPart, len(f.children))
	for i, group := range column.Fields(arr) {
		fields[i] = p.part(f.children[i], group)
	}
	return func(b *variant.Builder, row int) {
		mark := b.Begin()
		for i, field := range fields {
			if field.isTyped(row) || field.isEncoded(row) {
				b.Key(f.children[i].name)
				field.encode(b, row)
			}
		}
		switch rest := p.encoded(b, row); {
		case !rest.Exists():
		case rest.Kind() != variant.Object:
			b.Fail(fault.Failed("MALFORMED_VARIANT", "a variant is malformed: it is stored both as an object and as another value"))
		default:
			others := rest.Members()
			for i := range others.Len {
				b.Key(others.Key(i))
				b.Value(others.Value(i))
			}
		}
		b.EndObject(mark)
	}
}
