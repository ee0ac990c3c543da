package functions

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/avro"
	"github.com/arrowstream/arrowstream/internal/io/schemaregistry"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

func avroFunctions() []function {
	return []function{
		{"from_avro", "bin, schema[, options]", "Decodes Avro data. The options include mode, avroSchema and schemaRegistryAddress.",
			bindFromAvro},
		{"to_avro", "expr[, schema, options]", "Encodes a value as Avro data. The options include schemaRegistryAddress and subject.",
			bindToAvro},
		{"schema_of_avro", "schema[, options]", "The type that from_avro gives for a schema.", bindSchemaOfAvro},
	}
}

var avroReadOptions = []string{
	"avroSchema", "datetimeRebaseMode", "enableStableIdentifiersForUnionType", "mode", "stableIdentifierPrefixForUnionType",
}

// avroSettings are the schema and the options of an Avro function.
type avroSettings struct {
	schemaJSON string
	// schema is the schema argument. reader is the option avroSchema if that is set, and otherwise the same as schema. Both may be nil.
	schema, reader *avro.Schema
	naming         avro.Naming
	failFast       bool
	subject        registrySubject
	// identity is the same for equal settings, and contains no secret. Checkpoints store its digest, so its format must not change.
	identity string
}

// avroSettings reads the schema in argument i, which may be NULL, and the options in the next argument.
func (c *call) avroSettings(i int, known []string) (s avroSettings) {
	if text, given := c.optionalString(i); given {
		s.schemaJSON, s.schema = text, c.avroSchema(avro.Parse(text))
	}
	options := c.knownOptions(i+1, known)
	s.reader = s.schema
	if text, ok := options["avroschema"]; ok {
		s.reader = c.avroSchema(avro.Parse(text))
	}
	if !strings.EqualFold(cmp.Or(options["datetimerebasemode"], "CORRECTED"), "CORRECTED") {
		c.report(fault.Failed("UNSUPPORTED_FEATURE", "datetimeRebaseMode can only be CORRECTED").
			WithHint("leave it out: dates are read in the proleptic Gregorian calendar"))
	}
	s.failFast = c.failsFast(options)
	s.naming = avro.Naming{ByType: c.boolOption(options, "enableStableIdentifiersForUnionType", false), Prefix: "member_"}
	if prefix, ok := options["stableidentifierprefixforuniontype"]; ok {
		s.naming.Prefix = prefix
	}
	s.subject = c.registrySubject(options, schemaregistry.Avro)
	if s.subject.Client == nil && s.schema == nil && c.name != "to_avro" {
		c.constantString(i) // refuses the NULL
	}
	s.identity = fmt.Sprintf("%q %q %q %v %v %v",
		s.schemaJSON, options["avroschema"], s.subject.Name, s.failFast, s.subject.register, s.subject.Client)
	return s
}

func (c *call) avroSchema(schema *avro.Schema, err error) *avro.Schema {
	if err != nil {
		c.report(fault.Failed("INVALID_SCHEMA", "cannot use the Avro schema: %v", err).
			WithHint("give its JSON, as an .avsc file has it; docs/limits.md has the limits"))
	}
	return schema
}

func (c *call) avroType(s avroSettings) *types.Type {
	if c.err != nil {
		return nil
	}
	t, err := s.reader.Type(s.naming)
	if err != nil {
		c.refuse("UNSUPPORTED_DATATYPE", "the Avro schema has no SQL type: %v", err)
	}
	return t
}

func bindSchemaOfAvro(c *call) expr.Expr {
	t := c.avroType(c.avroSettings(0, avroReadOptions))
	if c.err != nil {
		return nil
	}
	return expr.String(formatType(t))
}

func bindFromAvro(c *call) expr.Expr {
	c.coerce(0, types.Binary)
	s := c.avroSettings(1, slices.Concat(avroReadOptions, registryReadOptions))
	if s.reader == nil {
		s.reader = c.avroSchema(avro.ParseRegistered(c.latestSchema(s.subject)))
	}
	result := c.avroType(s)
	if c.err != nil {
		return nil
	}
	r := messageReader{format: "Avro", condition: "MALFORMED_AVRO_MESSAGE", result: result, failFast: s.failFast}
	r.appendBlank = func(out *column.Builder) { appendBlank(out, result) }
	framed := s.subject.Client != nil
	if framed {
		r.newDecoder = avro.Writers(s.subject.Subject, s.reader).NewDecoder
	} else {
		program, err := avro.Compile(s.schema, s.reader)
		if err != nil {
			return c.report(fault.Failed("AVRO_INCOMPATIBLE_READ_TYPE", "the schema cannot be read as avroSchema: %v", err).
				WithHint("keep each field's type or widen it, and give a new field a default"))
		}
		r.newDecoder = func() schemaregistry.Decoder { return program.Decode }
	}
	e := c.decodingCall(r, framed, s.identity)
	e.Parser = &expr.Parser{ByPosition: !framed} // without a registry, only the schema says which bytes are which field
	return e
}

// appendBlank appends Spark's result for a malformed Avro record: a struct of NULLs if t is a struct, and otherwise NULL.
func appendBlank(out *column.Builder, t *types.Type) {
	if t.Kind != types.KindStruct {
		out.AppendNull()
		return
	}
	for i := range t.Fields {
		out.Child(i).AppendNull()
	}
	out.EndStruct()
}

func bindToAvro(c *call) expr.Expr {
	s, from := c.avroSettings(1, registryWriteOptions), c.typeOf(0)
	c.requireName(s.subject)
	if c.err != nil {
		return nil
	}
	if s.schema == nil && s.subject.Client == nil {
		s.schema = avro.SchemaFor(from)
	}
	if s.schema != nil {
		if _, err := avro.NewEncoder(from, s.schema); err != nil {
			return c.report(unwritable(c.name, err))
		}
	}
	return c.encodingCall(s.identity, func() (*encoding, error) { return s.encoding(from) })
}

func (s avroSettings) encoding(from *types.Type) (*encoding, error) {
	schema, frame, err := s.writerSchema()
	if err != nil {
		return nil, err
	}
	encode, err := avro.NewEncoder(from, schema)
	if err != nil {
		return nil, unwritable("to_avro", err)
	}
	if frame != nil {
		encode = encode.ForFrames(schema)
	}
	return &encoding{frame, encode}, nil
}

// writerSchema returns the schema to write with and, if there is a registry, the header that precedes each record.
func (s avroSettings) writerSchema() (*avro.Schema, []byte, error) {
	if s.subject.Client == nil {
		return s.schema, nil, nil
	}
	if s.schema != nil {
		id, err := s.subject.ID(s.schemaJSON, s.subject.register)
		return s.schema, schemaregistry.Frame(id), err
	}
	latest, err := s.subject.Latest()
	if err != nil {
		return nil, nil, err
	}
	schema, err := avro.ParseRegistered(latest)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot use the latest schema of %q: %w", s.subject.Name, err)
	}
	return schema, schemaregistry.Frame(latest.ID), nil
}
