package functions

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/singleflight"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/io/schemaregistry"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// This file holds what the functions of Avro, Protobuf and framed JSON share: a schema registry's options, and the loops over rows.

// HasPrivateArguments reports whether a function's arguments after the first must not be shown, as they may hold a password.
func HasPrivateArguments(name string) bool {
	return slices.Contains([]string{"from_avro", "to_avro", "from_protobuf", "to_protobuf", "to_registry_json"}, name)
}

// private returns a call that keeps only its first argument, and a digest of what else tells it from others.
func (c *call) private(result *types.Type, p policy, kernel expr.Kernel, identity string) *expr.Call {
	e := c.strict(result, p, kernel)
	e.Args, e.Detail = e.Args[:1], fmt.Sprintf("%x", sha256.Sum256([]byte(identity)))
	return e
}

// knownOptions returns the options at an argument, and refuses those that are not known.
func (c *call) knownOptions(i int, known []string) map[string]string {
	options := c.options(i)
	for _, name := range slices.Sorted(maps.Keys(options)) {
		if !slices.ContainsFunc(known, func(k string) bool { return strings.EqualFold(k, name) }) {
			c.report(unknownOption(c.name, name, known))
		}
	}
	return options
}

// optionalWord returns an argument that must be a constant string, unless it is NULL or left out.
func (c *call) optionalWord(i int) (word string, given bool) {
	if i >= len(c.args) {
		return "", false
	}
	if literal, ok := constant(c.args[i]); ok && literal.IsNull() {
		return "", false
	}
	return c.word(i), true
}

// failsFast reads the option mode, which for binary formats is FAILFAST by default.
func (c *call) failsFast(options map[string]string) bool {
	failFast, err := failsFast(cmp.Or(options["mode"], "FAILFAST"))
	if err != nil {
		c.report(err)
	}
	return failFast
}

func (c *call) switchOption(options map[string]string, name string, byDefault bool) bool {
	on, err := parseSwitch(name, cmp.Or(options[strings.ToLower(name)], fmt.Sprint(byDefault)))
	if err != nil {
		c.report(err)
	}
	return on
}

var (
	// Those that start with schema.registry are Databricks' spellings for Protobuf.
	registryReadOptions = slices.Concat(
		[]string{"schemaRegistryAddress", "subject", "schema.registry.address", "schema.registry.subject"},
		slices.Sorted(maps.Keys(new(schemaregistry.Credentials).Options())))
	registryWriteOptions = slices.Concat([]string{"auto.register.schemas"}, registryReadOptions)
)

// A registrySubject is what a call's options say of a schema registry. Without one, its client is nil.
type registrySubject struct {
	schemaregistry.Subject
	register bool
}

func (c *call) registrySubject(options map[string]string, format schemaregistry.Format) (s registrySubject) {
	s.Name, s.Format = cmp.Or(options["subject"], options["schema.registry.subject"]), format
	s.register = c.switchOption(options, "auto.register.schemas", true)
	address, given := options["schemaregistryaddress"]
	if !given {
		address, given = options["schema.registry.address"]
	}
	if !given {
		if s.Name != "" {
			c.refuse("INVALID_OPTIONS", "a subject needs the option schemaRegistryAddress")
		}
		return s
	}
	var credentials schemaregistry.Credentials
	for name, field := range credentials.Options() {
		*field = options[name]
	}
	var err error
	if s.Client, err = schemaregistry.New(c.HTTPClient, address, credentials); err != nil {
		c.report(err)
	}
	return s
}

// requireName refuses a registry without a subject.
func (c *call) requireName(s registrySubject) {
	if s.Client != nil && s.Name == "" {
		c.report(fault.Failed("INVALID_OPTIONS", "%s needs the option subject", c.name).
			WithHint("a topic's values are usually under 'TOPIC-value'"))
	}
}

// latestSchema asks the registry as the query is planned, since the result's type depends on the answer.
func (c *call) latestSchema(s registrySubject) schemaregistry.Schema {
	c.requireName(s)
	if c.err != nil {
		return schemaregistry.Schema{}
	}
	schema, err := s.Latest()
	if objstore.IsTemporary(err) {
		c.err = fault.At(c.Position, err) // no fault of the query's
	} else if err != nil {
		c.report(err)
	}
	return schema
}

// A messageReader is one call that decodes binary records.
type messageReader struct {
	// format names the records in an error, whose condition is Spark's.
	format, condition string
	result            *types.Type
	failFast          bool
	// appendBlank adds what stands for a malformed record.
	appendBlank func(out *column.Builder)
	newDecoder  func() schemaregistry.Decoder
}

// reading returns the call. One that needs a registry fails in any mode if that does not answer.
func (c *call) reading(r messageReader, needsRegistry bool, identity string) *expr.Call {
	p := neverFails
	if r.failFast || needsRegistry {
		p = alwaysFails
	}
	dt := r.result.Arrow()
	kernel := func(a *column.Arena, rows int, args []arrow.Array) (arrow.Array, error) {
		return r.read(column.NewBuilder(a, dt, rows), rows, args[0])
	}
	e := c.private(r.result, p, kernel, identity)
	e.Lenient = !r.failFast
	return e
}

func (r messageReader) read(out *column.Builder, rows int, input arrow.Array) (arrow.Array, error) {
	records, given, decode := column.StringsOf(input), column.Valid(input), r.newDecoder()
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
		if errors.Is(err, schemaregistry.ErrUnanswered) {
			return nil, err
		}
		if r.failFast {
			return nil, fault.Failed(r.condition, "cannot read the %s record that starts X'%.24X': %v", r.format, records.Bytes(row), err).
				WithHint("check the schema, and whether the data needs schemaRegistryAddress; or set mode to PERMISSIVE to get NULLs")
		}
		r.appendBlank(out)
		tally.Add(func() error { return fmt.Errorf("malformed %s: %w", r.format, err) })
	}
	return out.Finish(), tally.Err()
}

// An encoding is how the rows of a call are written: the frame, if there is one, and then the value.
type encoding struct {
	frame  []byte
	encode func(values arrow.Array) func(buf []byte, row int) ([]byte, error)
}

// A messageWriter is one call that encodes binary records.
type messageWriter struct {
	function string
	// prepare runs with the first row, so that planning registers nothing, and again after each failure.
	prepare func() (*encoding, error)
	// preparing lets workers share one answer, and in an outage one wait.
	preparing singleflight.Group
	prepared  *encoding
}

func (c *call) writing(identity string, prepare func() (*encoding, error)) expr.Expr {
	w := &messageWriter{function: c.name, prepare: prepare}
	return c.private(types.Binary, alwaysFails, w.write, identity)
}

func (w *messageWriter) encoding() (*encoding, error) {
	prepared, err, _ := w.preparing.Do("", func() (_ any, err error) {
		if w.prepared == nil {
			w.prepared, err = w.prepare()
		}
		return w.prepared, err
	})
	return prepared.(*encoding), err
}

func (w *messageWriter) write(a *column.Arena, rows int, args []arrow.Array) (arrow.Array, error) {
	e, err := w.encoding()
	if err != nil {
		return nil, err
	}
	given, appendValue := column.Valid(args[0]), e.encode(args[0])
	out, buf := column.NewBuilder(a, arrow.BinaryTypes.Binary, rows), slices.Clone(e.frame)
	for row := range rows {
		if given.Null(row) {
			out.AppendNull()
			continue
		}
		if buf, err = appendValue(buf[:len(e.frame)], row); err != nil {
			return nil, fault.Failed("", "%s cannot write a row: %v", w.function, err).
				WithHint("filter such rows out or fix them, or change the schema")
		}
		out.AppendBytes(buf)
	}
	return out.Finish(), nil
}

// unwritable is the error for an argument that does not fit the schema.
func unwritable(function string, err error) error {
	return fault.Failed("DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE", "%s cannot write its argument: %v", function, err).
		WithHint("convert it with CAST, or change the schema")
}
