package functions

import (
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/singleflight"

	"github.com/arrowstream/arrowstream/internal/avro"
	"github.com/arrowstream/arrowstream/internal/column"
	"github.com/arrowstream/arrowstream/internal/expr"
	"github.com/arrowstream/arrowstream/internal/fault"
	"github.com/arrowstream/arrowstream/internal/objstore"
	"github.com/arrowstream/arrowstream/internal/types"
)

func avroFunctions() []function {
	return []function{
		{"from_avro", "bin, schema[, options]", "The value that Avro data holds. The options include mode, avroSchema and schemaRegistryAddress.", bindFromAvro},
		{"to_avro", "expr[, schema, options]", "A value as Avro data. The options include schemaRegistryAddress and subject.", bindToAvro},
		{"schema_of_avro", "schema[, options]", "The type that from_avro gives for a schema.", bindSchemaOfAvro},
	}
}

// HasPrivateArguments reports whether a function's arguments after the first must not be shown, as they may hold a password.
func HasPrivateArguments(name string) bool { return name == "from_avro" || name == "to_avro" }

// private returns a call that keeps only its first argument, and a digest of what else tells it from others.
func (c *call) private(result *types.Type, p policy, kernel expr.Kernel, s avroSettings) expr.Expr {
	e := c.strict(result, p, kernel)
	e.Lenient = c.name == "from_avro" && !s.failFast
	if c.name == "from_avro" { // without a registry, only the schema says which bytes are which field
		e.Parser = &expr.Parser{ByPosition: s.registry == nil}
	}
	e.Args, e.Detail = e.Args[:1], fmt.Sprintf("%x", sha256.Sum256([]byte(s.identity)))
	return e
}

func (c *call) avroType(reader *avro.Schema, s avroSettings) *types.Type {
	t, err := reader.Type(s.naming)
	if err != nil {
		c.refuse("UNSUPPORTED_DATATYPE", "the Avro schema has no SQL type: %v", err)
	}
	return t
}

func bindSchemaOfAvro(c *call) expr.Expr {
	s := c.avroSettings(0)
	if c.err != nil {
		return nil
	}
	if t := c.avroType(s.reader, s); c.err == nil {
		return expr.String(spellType(t))
	}
	return nil
}

// An avroDecoder adds a record to a builder, or else nothing.
type avroDecoder = func(record []byte, rows *column.Builder) error

func bindFromAvro(c *call) expr.Expr {
	c.coerce(0, types.Binary)
	s := c.avroSettings(1)
	if c.err == nil && s.reader == nil {
		s.reader = c.latestSchema(s)
	}
	if c.err != nil {
		return nil
	}
	result := c.avroType(s.reader, s)
	if c.err != nil {
		return nil
	}
	if s.registry != nil {
		programs := &avro.Programs{Registry: s.registry, Reader: s.reader}
		return c.private(result, alwaysFails, decodingAvro(result, s.failFast, programs.Decoder), s)
	}
	program, err := avro.Compile(s.schema, s.reader)
	if err != nil {
		return c.report(fault.Failed("AVRO_INCOMPATIBLE_READ_TYPE", "the schema cannot be read as avroSchema: %v", err).
			WithHint("keep each field's type or widen it, and give a new field a default"))
	}
	p := neverFails
	if s.failFast {
		p = alwaysFails
	}
	return c.private(result, p, decodingAvro(result, s.failFast, func() avroDecoder { return program.Decode }), s)
}

// latestSchema asks the registry as the query is planned, since the result's type depends on the answer.
func (c *call) latestSchema(s avroSettings) *avro.Schema {
	schema, _, err := s.registry.Latest(s.subject)
	if objstore.IsTemporary(err) {
		c.err = fault.At(c.Position, err) // no fault of the query's
	} else if err != nil {
		c.report(err)
	}
	return schema
}

func decodingAvro(result *types.Type, failFast bool, newDecoder func() avroDecoder) expr.Kernel {
	dt := result.Arrow()
	return func(a *column.Arena, rows int, args []arrow.Array) (arrow.Array, error) {
		records, given := column.StringsOf(args[0]), column.Valid(args[0])
		out, decode := column.NewBuilder(a, dt, rows), newDecoder()
		var tally expr.Malformed
		for row := range rows {
			if given.Null(row) {
				out.AppendNull()
				continue
			}
			err := decode(records.Bytes(row), out)
			if err == nil {
				continue
			}
			if errors.Is(err, avro.ErrUnanswered) {
				return nil, err
			}
			if failFast {
				return nil, fault.Failed("MALFORMED_AVRO_MESSAGE", "cannot read the Avro record that starts X'%.24X': %v", records.Bytes(row), err).
					WithHint("check the schema, and whether the data needs schemaRegistryAddress; or set mode to PERMISSIVE to get NULLs instead")
			}
			appendBlank(out, result)
			tally.Add(func() error { return fmt.Errorf("malformed Avro: %w", err) })
		}
		return out.Finish(), tally.Err()
	}
}

// appendBlank adds what Spark gives for a malformed record: a struct of NULLs, or else NULL.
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

// An avroWriter is one call of to_avro. It learns from a registry with its first row, so that planning registers nothing.
type avroWriter struct {
	avroSettings
	from *types.Type

	// preparing lets workers share one answer, and in an outage one wait.
	preparing singleflight.Group
	encode    avro.Encoder
	// frame goes before each value. With a registry, it is nil until that has answered.
	frame []byte
}

func bindToAvro(c *call) expr.Expr {
	c.optional(1, expr.Null(types.String))
	w := &avroWriter{avroSettings: c.avroSettings(1), from: c.typeOf(0)}
	if c.err != nil {
		return nil
	}
	if w.schema == nil && w.registry == nil {
		w.schema = avro.SchemaFor(w.from)
	}
	if w.schema != nil {
		if err := w.compile(w.schema); err != nil {
			return c.report(err)
		}
	}
	return c.private(types.Binary, alwaysFails, w.write, w.avroSettings)
}

func (w *avroWriter) compile(schema *avro.Schema) (err error) {
	if w.encode, err = avro.NewEncoder(w.from, schema); err != nil {
		return fault.Failed("DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE", "to_avro cannot write its argument: %v", err).WithHint("convert it with CAST, or change the schema")
	}
	return nil
}

func (w *avroWriter) prepare() (err error) {
	if w.registry == nil || w.frame != nil {
		return nil
	}
	var id uint32
	var latest *avro.Schema
	if w.schema != nil {
		id, err = w.registry.ID(w.subject, w.schemaJSON, w.register)
	} else if latest, id, err = w.registry.Latest(w.subject); err == nil {
		err = w.compile(latest)
	}
	if err == nil {
		w.frame = avro.Frame(id)
	}
	return err
}

func (w *avroWriter) write(a *column.Arena, rows int, args []arrow.Array) (_ arrow.Array, err error) {
	if _, err, _ := w.preparing.Do("", func() (any, error) { return nil, w.prepare() }); err != nil {
		return nil, err
	}
	given, appendValue := column.Valid(args[0]), w.encode(args[0])
	out, buf := column.NewBuilder(a, arrow.BinaryTypes.Binary, rows), append([]byte(nil), w.frame...)
	for row := range rows {
		if given.Null(row) {
			out.AppendNull()
			continue
		}
		if buf, err = appendValue(buf[:len(w.frame)], row); err != nil {
			return nil, fault.Failed("", "to_avro cannot write a row: %v", err).WithHint("filter such rows out or mend them, or change the schema")
		}
		out.AppendBytes(buf)
	}
	return out.Finish(), nil
}
