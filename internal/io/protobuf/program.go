package protobuf

import (
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
)

// Options are Spark's. The zero value has its defaults.
type Options struct {
	// MaxRecursion is how often a message may occur within itself, counting the outermost. Zero refuses a recursive message.
	MaxRecursion int
	// EmitDefaults gives the zero value, rather than NULL, for an absent field that has no explicit presence.
	EmitDefaults bool
	// RetainEmpty keeps a field whose message has no fields, as a struct with a placeholder.
	RetainEmpty bool

	AnyAsJSON, EnumsAsInts, UpcastUnsigned, UnwrapWrappers bool
}

// The limits of a message's SQL type. Its size counts a message each time that it is used.
const (
	// MaxRecursion is the largest value of the option.
	MaxRecursion = 10
	maxDepth     = 100
	maxFields    = 100_000
)

// placeholder is the one field of the struct for a message that has none.
const placeholder = "__dummy_field_in_empty_struct"

// An op says how a value from the wire is added to a builder.
type op uint8

const (
	opBool op = iota
	op32
	op64
	opZigZag32
	opZigZag64
	opUnsigned32 // as a BIGINT
	opUnsigned64 // as a DECIMAL
	opEnumName
	opBytes
	opString        // invalid UTF-8 is malformed
	opLenientString // invalid UTF-8 is replaced, as proto2 allows it
	opStruct
	opTime // seconds and nanoseconds
	opWrapper
	opAnyJSON
	opDropped // it has no column
)

// A value is a field's value in wire format: a number or bytes.
type value struct {
	number uint64
	data   []byte
	set    bool
}

// A field is a compiled field of a message.
type field struct {
	name string
	op   op
	wire protowire.Type
	// column is the field's index in the enclosing struct.
	column             int
	repeated, required bool
	// implicit means that the field has no explicit presence, so zero is the same as absent.
	implicit bool
	// absent is the value to use if the field is not on the wire. If it is not set, the column is NULL.
	absent value
	// oneof is the index of the slot that records which field of this field's oneof is set, or zero.
	oneof   int
	enum    *enum
	message *message
}

type enum struct {
	name  string
	names map[int32]string
	// closed means that a number without a name counts as an unknown field.
	closed bool
}

// A message is a compiled message type.
type message struct {
	fields []field
	// small maps a field's number to its index plus one. large maps the numbers that are too large for small to their indices.
	small []int32
	large map[protowire.Number]int
	// slots is the number of scratch values that the message's own fields and oneofs need. allSlots includes those of nested messages.
	slots, allSlots int
	hasPlaceholder  bool
}

// A Program decodes one type of message. Goroutines may share it.
type Program struct {
	// Type is the struct that it gives.
	Type *types.Type
	name protoreflect.Name
	root *message
	// known are the types that an Any may hold.
	known *dynamicpb.Types
}

// Compile maps one of a schema's messages to a SQL type.
func (s *Schema) Compile(m Message, options Options) (*Program, error) {
	c := compiler{Options: options, within: map[protoreflect.FullName]int{}, enums: map[protoreflect.FullName]*enum{}}
	root, t, err := c.message(m)
	return &Program{Type: t, name: m.Name(), root: root, known: dynamicpb.NewTypes(s.files)}, err
}

type compiler struct {
	Options
	// within counts the occurrences of each message on the way to the current field.
	within      map[protoreflect.FullName]int
	enums       map[protoreflect.FullName]*enum
	depth, size int
}

func (c *compiler) message(described Message) (*message, *types.Type, error) {
	c.within[described.FullName()]++
	c.depth++
	defer func() {
		c.within[described.FullName()]--
		c.depth--
	}()
	count := described.Fields().Len()
	c.size += count
	if c.depth > maxDepth || c.size > maxFields {
		return nil, nil, fault.Failed("UNSUPPORTED_DATATYPE", "the message nests more than %d deep, or has more than %d fields in all",
			maxDepth, maxFields).WithHint("lower recursive.fields.max.depth, or give a schema with only the fields that the query needs")
	}
	m := &message{slots: count + described.Oneofs().Len(), small: make([]int32, 2*count+16), large: map[protowire.Number]int{}}
	var columns []types.Field
	for i := range count {
		fd := described.Fields().Get(i)
		f, t, err := c.field(fd)
		if err != nil {
			return nil, nil, err
		}
		if oneof := fd.ContainingOneof(); oneof != nil && !oneof.IsSynthetic() {
			f.oneof = count + oneof.Index()
		}
		if t != nil {
			f.column, columns = len(columns), append(columns, types.Field{Name: f.name, Type: t})
		}
		if f.message != nil {
			m.allSlots = max(m.allSlots, f.message.allSlots)
		}
		if int(fd.Number()) < len(m.small) {
			m.small[fd.Number()] = int32(i + 1)
		} else {
			m.large[fd.Number()] = i
		}
		m.fields = append(m.fields, f)
	}
	m.allSlots += m.slots
	if columns == nil && c.RetainEmpty {
		m.hasPlaceholder, columns = true, []types.Field{{Name: placeholder, Type: types.String}}
	}
	return m, types.Struct(columns...), nil
}

// field compiles a field. It returns no type for a field that is dropped.
func (c *compiler) field(fd protoreflect.FieldDescriptor) (f field, t *types.Type, err error) {
	f = field{name: string(fd.Name()), wire: wireType(fd.Kind()), repeated: fd.Cardinality() == protoreflect.Repeated}
	f.required, f.implicit = fd.Cardinality() == protoreflect.Required, !f.repeated && !fd.HasPresence()
	if fd.Message() == nil {
		f.op, t = c.scalar(fd)
		f.enum = c.enum(fd.Enum())
	} else {
		t, err = c.nested(&f, fd)
		if t == nil {
			f.op, f.message = opDropped, nil
			return f, nil, err
		}
	}
	if fd.HasDefault() || f.implicit && c.EmitDefaults || fd.ContainingMessage().IsMapEntry() {
		f.absent = defaultOf(fd)
	}
	if f.repeated && !fd.IsMap() {
		t = types.Array(t)
	}
	return f, t, nil
}

func (c *compiler) nested(f *field, fd protoreflect.FieldDescriptor) (t *types.Type, err error) {
	described := fd.Message()
	if seen := c.within[described.FullName()]; seen > 0 && !fd.IsMap() {
		if c.MaxRecursion < 1 || c.MaxRecursion > MaxRecursion {
			return nil, fault.Failed("RECURSIVE_PROTOBUF_SCHEMA", "the message %s contains itself, in the field %s",
				described.FullName(), fd.FullName()).
				WithHint("set recursive.fields.max.depth to how many levels to read, from 1 to %d", MaxRecursion)
		}
		if seen >= c.MaxRecursion {
			return nil, nil
		}
	}
	if f.message, t, err = c.message(described); err != nil {
		return nil, err
	}
	f.op = opStruct
	switch {
	case fd.IsMap() && len(t.Fields) == 2:
		return types.Map(t.Fields[0].Type, t.Fields[1].Type), nil
	case fd.IsMap(), len(t.Fields) == 0:
		return nil, nil
	case timeType(described) != nil:
		f.op, t = opTime, timeType(described)
	case c.AnyAsJSON && described.FullName() == "google.protobuf.Any" && isPair(described):
		f.op, t = opAnyJSON, types.String
	case c.UnwrapWrappers && isWrapper(described):
		f.op, t = opWrapper, t.Fields[0].Type
	}
	return t, nil
}

// timeType returns the SQL type of a Timestamp or a Duration, or nil. Like Spark, it recognizes them by name and fields, in any package.
func timeType(m Message) *types.Type {
	is := func(i int, name protoreflect.Name, kind protoreflect.Kind) bool {
		fd := m.Fields().Get(i)
		return fd.Name() == name && fd.Kind() == kind
	}
	switch {
	case !isPair(m) || !is(0, "seconds", protoreflect.Int64Kind) || !is(1, "nanos", protoreflect.Int32Kind):
		return nil
	case m.Name() == "Timestamp":
		return types.Timestamp
	case m.Name() == "Duration":
		return types.Interval(types.Day, types.Second)
	}
	return nil
}

// isPair reports whether a message has two fields, and neither is repeated.
func isPair(m Message) bool {
	fields := m.Fields()
	return fields.Len() == 2 && fields.Get(0).Cardinality() != protoreflect.Repeated && fields.Get(1).Cardinality() != protoreflect.Repeated
}

var wrappers = []protoreflect.Name{
	"BoolValue", "BytesValue", "DoubleValue", "FloatValue", "Int32Value", "Int64Value", "StringValue", "UInt32Value", "UInt64Value",
}

func isWrapper(m Message) bool {
	return m.FullName().Parent() == "google.protobuf" && slices.Contains(wrappers, m.Name()) &&
		m.Fields().Len() == 1 && m.Fields().Get(0).Message() == nil && !m.Fields().Get(0).IsList()
}

func (c *compiler) scalar(fd protoreflect.FieldDescriptor) (op, *types.Type) {
	switch kind := fd.Kind(); {
	case kind == protoreflect.Uint32Kind && c.UpcastUnsigned:
		return opUnsigned32, types.Long
	case kind == protoreflect.Uint64Kind && c.UpcastUnsigned:
		return opUnsigned64, types.Decimal(20, 0)
	case kind == protoreflect.EnumKind && !c.EnumsAsInts:
		return opEnumName, types.String
	case kind == protoreflect.StringKind && fd.Syntax() == protoreflect.Proto2:
		return opLenientString, types.String
	}
	plain := scalars[fd.Kind()]
	return plain.op, plain.t
}

var scalars = map[protoreflect.Kind]struct {
	op   op
	wire protowire.Type
	t    *types.Type
}{
	protoreflect.BoolKind:     {opBool, protowire.VarintType, types.Boolean},
	protoreflect.EnumKind:     {op32, protowire.VarintType, types.Int},
	protoreflect.Int32Kind:    {op32, protowire.VarintType, types.Int},
	protoreflect.Uint32Kind:   {op32, protowire.VarintType, types.Int},
	protoreflect.Sint32Kind:   {opZigZag32, protowire.VarintType, types.Int},
	protoreflect.Fixed32Kind:  {op32, protowire.Fixed32Type, types.Int},
	protoreflect.Sfixed32Kind: {op32, protowire.Fixed32Type, types.Int},
	protoreflect.Int64Kind:    {op64, protowire.VarintType, types.Long},
	protoreflect.Uint64Kind:   {op64, protowire.VarintType, types.Long},
	protoreflect.Sint64Kind:   {opZigZag64, protowire.VarintType, types.Long},
	protoreflect.Fixed64Kind:  {op64, protowire.Fixed64Type, types.Long},
	protoreflect.Sfixed64Kind: {op64, protowire.Fixed64Type, types.Long},
	protoreflect.FloatKind:    {op32, protowire.Fixed32Type, types.Float},
	protoreflect.DoubleKind:   {op64, protowire.Fixed64Type, types.Double},
	protoreflect.StringKind:   {opString, protowire.BytesType, types.String},
	protoreflect.BytesKind:    {opBytes, protowire.BytesType, types.Binary},
}

func wireType(kind protoreflect.Kind) protowire.Type {
	switch kind {
	case protoreflect.MessageKind:
		return protowire.BytesType
	case protoreflect.GroupKind:
		return protowire.StartGroupType
	}
	return scalars[kind].wire
}

// enum compiles an enum, once for each name. It returns nil for nil.
func (c *compiler) enum(described protoreflect.EnumDescriptor) *enum {
	if described == nil {
		return nil
	}
	e := c.enums[described.FullName()]
	if e == nil {
		e = &enum{name: string(described.Name()), names: map[int32]string{}, closed: described.IsClosed()}
		for i := described.Values().Len() - 1; i >= 0; i-- { // of two names for one number, the first wins
			v := described.Values().Get(i)
			e.names[int32(v.Number())] = string(v.Name())
		}
		c.enums[described.FullName()] = e
	}
	return e
}

// defaultOf returns a field's default as the wire would have it.
func defaultOf(fd protoreflect.FieldDescriptor) value {
	v := value{set: true}
	if fd.Message() != nil {
		return v
	}
	switch given := fd.Default().Interface().(type) {
	case bool:
		v.number = protowire.EncodeBool(given)
	case int32, int64:
		v.number = integerOnWire(fd.Kind(), fd.Default().Int())
	case uint32, uint64:
		v.number = fd.Default().Uint()
	case protoreflect.EnumNumber:
		v.number = uint64(given)
	case float32:
		v.number = uint64(math.Float32bits(given))
	case float64:
		v.number = math.Float64bits(given)
	case string:
		v.data = []byte(given)
	case []byte:
		v.data = given
	}
	return v
}

func integerOnWire(kind protoreflect.Kind, n int64) uint64 {
	switch kind {
	case protoreflect.Sint32Kind, protoreflect.Sint64Kind:
		return protowire.EncodeZigZag(n)
	case protoreflect.Uint32Kind:
		return uint64(uint32(n))
	}
	return uint64(n)
}
