package functions

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/protobuf"
	"github.com/arrowstream/arrowstream/internal/io/schemaregistry"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

func protobufFunctions() []function {
	return []function{
		{"from_protobuf", "bin, message[, descriptor, options]",
			"Decodes a Protobuf message as a struct. The options include mode, emit.default.values and schemaRegistryAddress.",
			bindFromProtobuf},
		{"to_protobuf", "struct, message[, descriptor, options]",
			"Encodes a struct as a Protobuf message. The options include schemaRegistryAddress and subject.", bindToProtobuf},
	}
}

// protobufOptions are Spark's options. Spark also accepts them for writing, where they have no effect.
var protobufOptions = []string{
	"convert.any.fields.to.json", "emit.default.values", "enums.as.ints", "mode", "recursive.fields.max.depth",
	"retain.empty.message.types", "unwrap.primitive.wrapper.types", "upcast.unsigned.ints",
}

// protobufSettings are the arguments of a Protobuf function, after the first.
type protobufSettings struct {
	messageName string
	// schema is nil if it is to come from the registry.
	schema   *protobuf.Schema
	options  protobuf.Options
	failFast bool
	subject  registrySubject
}

func (c *call) protobufSettings(registryOptions []string) (s protobufSettings) {
	s.messageName, _ = c.optionalString(1)
	s.schema = c.descriptor(2)
	options := c.knownOptions(3, slices.Concat(protobufOptions, registryOptions))
	depth, err := strconv.Atoi(cmp.Or(options["recursive.fields.max.depth"], "0"))
	if err != nil {
		c.refuse("INVALID_OPTIONS", "recursive.fields.max.depth must be a number from 1 to %d", protobuf.MaxRecursion)
	}
	s.options = protobuf.Options{
		MaxRecursion:   depth,
		EmitDefaults:   c.boolOption(options, "emit.default.values", false),
		RetainEmpty:    c.boolOption(options, "retain.empty.message.types", false),
		AnyAsJSON:      c.boolOption(options, "convert.any.fields.to.json", false),
		EnumsAsInts:    c.boolOption(options, "enums.as.ints", false),
		UpcastUnsigned: c.boolOption(options, "upcast.unsigned.ints", false),
		UnwrapWrappers: c.boolOption(options, "unwrap.primitive.wrapper.types", false),
	}
	s.failFast, s.subject = c.failsFast(options), c.registrySubject(options, schemaregistry.Protobuf)
	if s.schema == nil && s.subject.Client == nil {
		c.report(fault.Failed("CANNOT_LOAD_PROTOBUF_CLASS", "%s needs a descriptor or a registry: there are no Java classes", c.name).
			WithHint("give the path of a .proto file or of a descriptor set after the message's name"))
	}
	return s
}

// descriptor reads argument i, which is a binary descriptor set, the path of a file, or the text of a
// .proto file. It returns nil if the argument is omitted, NULL or empty.
func (c *call) descriptor(i int) (schema *protobuf.Schema) {
	if i >= len(c.args) {
		return nil
	}
	literal, ok := constant(c.args[i])
	if ok && literal.IsNull() {
		return nil
	}
	if !ok || literal.T.Kind != types.KindString && literal.T.Kind != types.KindBinary {
		c.refuse("DATATYPE_MISMATCH.NON_FOLDABLE_INPUT", "argument %d of %s must be a constant string or binary", i+1, c.name)
		return nil
	}
	var err error
	switch given := column.StringAt(literal.Value, 0); {
	case given == "":
		return nil
	case literal.T.Kind == types.KindBinary:
		schema, err = protobuf.ParseSet([]byte(given))
	case strings.Contains(given, "{"):
		schema, err = protobuf.Parse(given)
	default:
		schema, err = protobuf.Load(given)
	}
	return c.protobufSchema(schema, err)
}

func (c *call) protobufSchema(schema *protobuf.Schema, err error) *protobuf.Schema {
	if errors.Is(err, fs.ErrNotExist) {
		c.report(fault.Failed("PROTOBUF_DESCRIPTOR_FILE_NOT_FOUND", "cannot read the Protobuf schema: %v", err).
			WithHint("give the path of a file on this machine"))
	} else if err != nil {
		c.report(fault.Failed("CANNOT_PARSE_PROTOBUF_DESCRIPTOR", "cannot use the Protobuf schema: %v", err).
			WithHint("give a .proto file, or what protoc writes with --descriptor_set_out and --include_imports"))
	}
	return schema
}

// identity returns text that is the same for equal settings, and contains no secret.
// Checkpoints store its digest, so its format must not change.
func (s protobufSettings) identity() string {
	var definitions []byte
	if s.schema != nil {
		definitions = s.schema.Digest()
	}
	return fmt.Sprintf("%q %q %q %v %v %v %s",
		s.messageName, s.valueOptions(), s.subject.Name, s.failFast, s.subject.register, s.subject.Client, definitions)
}

// valueOptions names the options that are set and can change the value of a field.
func (s protobufSettings) valueOptions() string {
	var names []string
	for name, on := range map[string]bool{
		"emit.default.values": s.options.EmitDefaults, "convert.any.fields.to.json": s.options.AnyAsJSON,
		"enums.as.ints": s.options.EnumsAsInts, "upcast.unsigned.ints": s.options.UpcastUnsigned,
		"unwrap.primitive.wrapper.types": s.options.UnwrapWrappers,
	} {
		if on {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

func bindFromProtobuf(c *call) expr.Expr {
	c.coerce(0, types.Binary)
	s := c.protobufSettings(registryReadOptions)
	schema := s.schema
	if schema == nil {
		latest := c.latestSchema(s.subject)
		schema = c.protobufSchema(protobuf.Parse(latest.Text, latest.References...))
	}
	if c.err != nil {
		return nil
	}
	message, err := schema.Find(s.messageName)
	if err != nil {
		return c.report(err)
	}
	program, err := schema.Compile(message, s.options)
	if err != nil {
		return c.report(err)
	}
	r := messageReader{
		format: "Protobuf", condition: "MALFORMED_PROTOBUF_MESSAGE", result: program.Type, failFast: s.failFast,
		appendBlank: (*column.Builder).AppendNull, newDecoder: program.NewDecoder,
	}
	framed := s.subject.Client != nil
	if framed {
		r.newDecoder = program.Writers(s.subject.Subject).NewDecoder
	}
	e := c.decodingCall(r, framed, fmt.Sprint(s.options.MaxRecursion, s.options.RetainEmpty, s.identity()))
	// Without a registry to keep versions compatible, only the schema says which number is which field.
	e.Parser = &expr.Parser{ByPosition: !framed, Options: s.valueOptions()}
	return e
}

func bindToProtobuf(c *call) expr.Expr {
	s, from := c.protobufSettings(registryWriteOptions), c.typeOf(0)
	c.requireName(s.subject)
	if from.Kind != types.KindStruct {
		c.report(fault.Failed("DATATYPE_MISMATCH.NON_STRUCT_TYPE", "argument 1 of %s must be a struct, not %s", c.name, from).
			WithHint("make one with struct or named_struct"))
	}
	if c.err != nil {
		return nil
	}
	if s.schema != nil {
		if _, _, err := s.encoder(from, s.schema); err != nil {
			return c.report(err)
		}
		if s.subject.Client != nil && s.schema.Text == "" {
			return c.report(fault.Failed("INVALID_OPTIONS", "a descriptor set cannot be registered").
				WithHint("give the .proto file, or NULL for the subject's latest schema"))
		}
	}
	return c.encodingCall(s.identity(), func() (*encoding, error) { return s.encoding(from) })
}

func (s protobufSettings) encoder(from *types.Type, schema *protobuf.Schema) (protobuf.Message, protobuf.Encoder, error) {
	message, err := schema.Find(s.messageName)
	if err != nil {
		return nil, nil, err
	}
	encode, err := protobuf.NewEncoder(from, message)
	if err != nil {
		return nil, nil, fault.Failed("UNABLE_TO_CONVERT_TO_PROTOBUF_MESSAGE_TYPE", "to_protobuf cannot write its argument: %v", err).
			WithHint("convert it with CAST, or change the schema")
	}
	return message, encode, nil
}

func (s protobufSettings) encoding(from *types.Type) (*encoding, error) {
	schema, id, err := s.writerSchema()
	if err != nil {
		return nil, err
	}
	message, encode, err := s.encoder(from, schema)
	if err != nil {
		return nil, err
	}
	if s.subject.Client == nil {
		return &encoding{encode: encode}, nil
	}
	frame, err := schema.Frame(id, message)
	if err != nil {
		return nil, err
	}
	return &encoding{frame, encode}, nil
}

// writerSchema returns the schema to write with, and its id if there is a registry.
func (s protobufSettings) writerSchema() (*protobuf.Schema, uint32, error) {
	if s.subject.Client == nil {
		return s.schema, 0, nil
	}
	if s.schema != nil {
		id, err := s.subject.ID(s.schema.Text, s.subject.register)
		return s.schema, id, err
	}
	latest, err := s.subject.Latest()
	if err != nil {
		return nil, 0, err
	}
	schema, err := protobuf.Parse(latest.Text, latest.References...)
	if err != nil {
		return nil, 0, fmt.Errorf("cannot use the latest schema of %q: %w", s.subject.Name, err)
	}
	return schema, latest.ID, nil
}
