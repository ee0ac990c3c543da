package parquet

import (
	"context"
	"errors"
	"fmt"

	"github.com/parquet-go/parquet-go/deprecated"
	meta "github.com/parquet-go/parquet-go/format"

	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format"
)

// A field is a node of a file's schema as SQL sees it. Parquet's several ways to encode a list or a map are normalized to one.
type field struct {
	name string
	id   int32
	// kind is KindArray, KindMap or KindStruct, unless this is a leaf.
	kind types.Kind
	// present is the lowest definition level at which the field is not NULL.
	present int32
	// children are a struct's fields, an array's element, or a map's entry, which is a struct.
	children []*field
	leaf     *leaf
	// isVariant is set on a struct that is annotated as a variant.
	isVariant bool
}

// A leaf is a column of stored values.
type leaf struct {
	index          int // among a row group's chunks
	path           string
	physical       meta.Type
	width          int // of a decoded value: 1 for a boolean, 0 for a byte array
	maxDef, maxRep int32
	logical        meta.LogicalTypeValue
	// hasValues is false if the footer says that every value is NULL.
	hasValues bool
}

func (l *leaf) isINT96() bool { return l.physical == meta.Int96 }

// InferSchema returns the columns of a file, as a struct.
func InferSchema(ctx context.Context, file format.File) (*types.Type, error) {
	stated, _, err := InferFilled(ctx, file)
	return stated, err
}

// InferFilled is InferSchema with a second result, in which each column that has only NULLs in the file has the null type.
func InferFilled(ctx context.Context, file format.File) (stated, filled *types.Type, err error) {
	footer, err := readFooter(ctx, file)
	if err != nil {
		return nil, nil, err
	}
	stated, err = footer.root.sqlType()
	if err != nil {
		return nil, nil, file.Unreadable("%w", err).WithHint("declare the table's columns, and leave this one out")
	}
	filled, err = footer.root.typeBy(func(l *leaf) *types.Type {
		if !l.hasValues || l.isNullType() {
			return types.Null
		}
		return l.sqlType()
	})
	return stated, filled, err
}

// A group is a node of the schema exactly as the file stores it.
type group struct {
	*meta.SchemaElement
	children []group
}

func (g group) repeated() bool { return g.RepetitionType.V == meta.Repeated }

type schemaParser struct {
	elements []meta.SchemaElement
	leaves   []*leaf
	err      error
}

// parseSchema returns the root of a schema and its leaves.
func parseSchema(elements []meta.SchemaElement) (*field, []*leaf, error) {
	p := schemaParser{elements: elements}
	tree := p.tree(0)
	if p.err != nil {
		return nil, nil, p.err
	}
	root := p.structOf(tree, place{})
	return root, p.leaves, p.err
}

// tree rebuilds the schema's tree from its list of nodes, which is in depth-first order.
func (p *schemaParser) tree(depth int) group {
	switch {
	case len(p.elements) == 0:
		p.err = errors.New("the schema ends too soon")
		return group{}
	case depth > maxDepth:
		p.err = fmt.Errorf("the schema is nested more than %d deep", maxDepth)
		return group{}
	}
	g := group{SchemaElement: &p.elements[0]}
	p.elements = p.elements[1:]
	for i := int32(0); i < g.NumChildren.V && p.err == nil; i++ {
		g.children = append(g.children, p.tree(depth+1))
	}
	return g
}

// A place is a node's path, with its maximum definition and repetition levels.
type place struct {
	path     string
	def, rep int32
}

func (at place) enter(g group) place {
	if at.path != "" {
		at.path += "."
	}
	at.path += g.Name
	if g.RepetitionType.V != meta.Required {
		at.def++
	}
	if g.repeated() {
		at.rep++
	}
	return at
}

// field reads a child of parent. A repeated one outside a LIST or MAP is a list that is never NULL.
func (p *schemaParser) field(g group, parent place) *field {
	f := p.value(g, parent.enter(g))
	f.id = g.FieldID
	if g.repeated() {
		return &field{name: g.Name, id: g.FieldID, kind: types.KindArray, present: parent.def, children: []*field{f}}
	}
	return f
}

// value reads one occurrence of g.
func (p *schemaParser) value(g group, at place) *field {
	if len(g.children) == 0 && g.Type.Valid {
		return &field{name: g.Name, present: at.def, leaf: p.leaf(g, at)}
	}
	if len(g.children) != 1 || !g.children[0].repeated() {
		return p.structOf(g, at)
	}
	inner := g.children[0]
	f := &field{name: g.Name, kind: types.KindArray, present: at.def}
	switch logicalType(g.SchemaElement).(type) {
	case *meta.MapType:
		if len(inner.children) == 2 {
			f.kind = types.KindMap
		}
		f.children = []*field{p.structOf(inner, at.enter(inner))}
	case *meta.ListType:
		// In the older, two-level forms the repeated node is itself the element.
		if len(inner.children) != 1 || inner.children[0].repeated() || inner.Name == "array" || inner.Name == g.Name+"_tuple" {
			f.children = []*field{p.value(inner, at.enter(inner))}
		} else {
			f.children = []*field{p.field(inner.children[0], at.enter(inner))}
		}
	default:
		return p.structOf(g, at)
	}
	return f
}

func (p *schemaParser) structOf(g group, at place) *field {
	f := &field{name: g.Name, kind: types.KindStruct, present: at.def}
	if len(g.children) == 0 && at.path != "" {
		p.err = fmt.Errorf("the group %q has no fields", at.path)
	}
	for _, child := range g.children {
		f.children = append(f.children, p.field(child, at))
	}
	_, f.isVariant = g.LogicalType.Value.(*meta.VariantType)
	return f
}

func (p *schemaParser) leaf(g group, at place) *leaf {
	l := &leaf{
		index: len(p.leaves), path: at.path, physical: g.Type.V, width: widthOf(g.SchemaElement),
		maxDef: at.def, maxRep: at.rep, logical: logicalType(g.SchemaElement),
	}
	p.leaves = append(p.leaves, l)
	if l.physical != meta.ByteArray && (l.width <= 0 || l.width > maxFixedWidth) {
		p.err = fmt.Errorf("the column %q has no valid storage type", at.path)
	}
	return l
}

// maxFixedWidth bounds the width of a fixed-length byte array, and so the memory of a batch of them.
const maxFixedWidth = 1 << 20

func widthOf(e *meta.SchemaElement) int {
	switch e.Type.V {
	case meta.Boolean:
		return 1
	case meta.Int32, meta.Float:
		return 4
	case meta.Int64, meta.Double:
		return 8
	case meta.Int96:
		return 12
	case meta.FixedLenByteArray:
		return int(e.TypeLength.V)
	}
	return 0
}

// logicalType returns an element's logical type, translating a legacy converted type if it has only that.
func logicalType(e *meta.SchemaElement) meta.LogicalTypeValue {
	if e.LogicalType.Value != nil || !e.ConvertedType.Valid {
		return e.LogicalType.Value
	}
	switch converted := e.ConvertedType.V; converted {
	case deprecated.UTF8, deprecated.Enum, deprecated.Json:
		return &meta.StringType{}
	case deprecated.Map, deprecated.MapKeyValue:
		return &meta.MapType{}
	case deprecated.List:
		return &meta.ListType{}
	case deprecated.Decimal:
		return &meta.DecimalType{Precision: e.Precision.V, Scale: e.Scale.V}
	case deprecated.Date:
		return &meta.DateType{}
	case deprecated.TimeMillis, deprecated.TimeMicros:
		return &meta.TimeType{}
	case deprecated.TimestampMillis:
		return &meta.TimestampType{IsAdjustedToUTC: true, Unit: meta.TimeUnit{Value: &meta.MilliSeconds{}}}
	case deprecated.TimestampMicros:
		return &meta.TimestampType{IsAdjustedToUTC: true, Unit: meta.TimeUnit{Value: &meta.MicroSeconds{}}}
	case deprecated.Uint8, deprecated.Uint16, deprecated.Uint32, deprecated.Uint64:
		return &meta.IntType{BitWidth: 8 << (converted - deprecated.Uint8)}
	case deprecated.Int8, deprecated.Int16, deprecated.Int32, deprecated.Int64:
		return &meta.IntType{BitWidth: 8 << (converted - deprecated.Int8), IsSigned: true}
	}
	return nil
}

// sqlType returns the type that holds the field's values.
func (f *field) sqlType() (*types.Type, error) { return f.typeBy((*leaf).sqlType) }

func (f *field) typeBy(typeOf func(*leaf) *types.Type) (*types.Type, error) {
	if l := f.leaf; l != nil {
		if t := typeOf(l); t != nil {
			return t, nil
		}
		return nil, fmt.Errorf("the column %q has the Parquet type %s %v, which has no SQL type", l.path, l.physical, l.logical)
	}
	if f.isVariant {
		return types.Variant, nil
	}
	fields := make([]types.Field, len(f.children))
	for i, child := range f.children {
		t, err := child.typeBy(typeOf)
		if err != nil {
			return nil, err
		}
		fields[i] = types.Field{Name: child.name, Type: t}
	}
	switch f.kind {
	case types.KindArray:
		return types.Array(fields[0].Type), nil
	case types.KindMap:
		entry := fields[0].Type.Fields
		return types.Map(entry[0].Type, entry[1].Type), nil
	}
	return types.Struct(fields...), nil
}

// sqlType returns nil if no type holds the leaf's values.
func (l *leaf) sqlType() *types.Type {
	isBytes := l.physical == meta.ByteArray || l.physical == meta.FixedLenByteArray
	switch logical := l.logical.(type) {
	case nil, *meta.NullType, *meta.BsonType, *meta.UUIDType:
		return [...]*types.Type{
			meta.Boolean: types.Boolean, meta.Int32: types.Int, meta.Int64: types.Long, meta.Int96: types.Timestamp,
			meta.Float: types.Float, meta.Double: types.Double, meta.ByteArray: types.Binary, meta.FixedLenByteArray: types.Binary,
		}[l.physical]
	case *meta.StringType, *meta.EnumType, *meta.JsonType:
		if isBytes {
			return types.String
		}
	case *meta.IntType:
		return integerType(l.physical, logical)
	case *meta.DecimalType:
		fits := 0 < logical.Precision && logical.Precision <= types.MaxPrecision && 0 <= logical.Scale && logical.Scale <= logical.Precision
		if fits && (isBytes || l.physical == meta.Int32 || l.physical == meta.Int64) {
			return types.Decimal(logical.Precision, logical.Scale)
		}
	case *meta.DateType:
		if l.physical == meta.Int32 {
			return types.Date
		}
	case *meta.TimestampType:
		switch {
		case l.physical != meta.Int64 || logical.Unit.Value == nil:
		case logical.IsAdjustedToUTC:
			return types.Timestamp
		default:
			return types.TimestampNTZ
		}
	}
	return nil
}

// integerType gives an unsigned integer the next wider type, as Spark does.
func integerType(physical meta.Type, logical *meta.IntType) *types.Type {
	var signed, unsigned *types.Type
	switch {
	case physical == meta.Int64:
		signed, unsigned = types.Long, types.Decimal(20, 0)
	case physical != meta.Int32:
	case logical.BitWidth == 8:
		signed, unsigned = types.Byte, types.Short
	case logical.BitWidth == 16:
		signed, unsigned = types.Short, types.Int
	default:
		signed, unsigned = types.Int, types.Long
	}
	if logical.IsSigned {
		return signed
	}
	return unsigned
}

// firstLeaf returns a leaf whose levels tell where f is NULL.
func (f *field) firstLeaf() *leaf {
	for f.leaf == nil {
		f = f.children[0]
	}
	return f.leaf
}
