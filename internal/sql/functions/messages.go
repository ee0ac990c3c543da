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

// This file holds the code that the functions for Avro, Protobuf and schema-registry JSON share:
// the options for a schema registry, and the loops that decode and encode rows.

// HasPrivateArguments reports whether a function's arguments after the first must never be displayed, because they may hold a password.
func HasPrivateArguments(name string) bool {
	return slices.Contains([]string{"from_avro", "to_avro", "from_protobuf", "to_protobuf", "to_registry_json"}, name)
}

// withPrivateArguments returns a call that keeps only its first argument. A digest of identity replaces the
// others, so that plans and checkpoints can tell calls apart without holding secrets.
func (c *call) withPrivateArguments(result *types.Type, p failurePolicy, kernel expr.Kernel, identity string) *expr.Call {
	e := c.strict(result, p, kernel)
	e.Args, e.Detail = e.Args[:1], fmt.Sprintf("%x", sha256.Sum256([]byte(identity)))
	return e
}

// knownOptions returns the options in argument i, and refuses any whose name is not in known.
func (c *call) knownOptions(i int, known []string) map[string]string {
	options := c.options(i)
	for _, name := range slices.Sorted(maps.Keys(options)) {
		if !slices.ContainsFunc(known, func(k string) bool { return strings.EqualFold(k, name) }) {
			c.report(unknownOption(c.name, name, known))
		}
	}
	return options
}

// optionalString returns an argument that must be a constant string. It reports false if the argument is NULL or omitted.
func (c *call) optionalString(i int) (word string, given bool) {
	if i >= len(c.args) {
		return "", false
	}
	if literal, ok := constant(c.args[i]); ok && literal.IsNull() {
		return "", false
	}
	return c.constantString(i), true
}

// failsFast reports whether the option mode is FAILFAST, which is the default for binary formats.
func (c *call) failsFast(options map[string]string) bool {
	failFast, err := failsFast(cmp.Or(options["mode"], "FAILFAST"))
	if err != nil {
		c.report(err)
	}
	return failFast
}

func (c *call) boolOption(options map[string]string, name string, byDefault bool) bool {
	on, err := parseBoolOption(name, cmp.Or(options[strings.ToLower(name)], fmt.Sprint(byDefault)))
	if err != nil {
		c.report(err)
	}
	return on
}

var (
	// The options that start with schema.registry are the names that Databricks uses for Protobuf.
	registryReadOptions = slices.Concat(
		[]string{"schemaRegistryAddress", "subject", "schema.registry.address", "schema.registry.subject"},
		slices.Sorted(maps.Keys(new(schemaregistry.Credentials).Options())))
	registryWriteOptions = slices.Concat([]string{"auto.register.schemas"}, registryReadOptions)
)

// A registrySubject holds a call's schema registry options. If the call uses no registry, its Client is nil.
type registrySubject struct {
	schemaregistry.Subject
	register bool
}

func (c *call) registrySubject(options map[string]string, format schemaregistry.Format) (s registrySubject) {
	s.Name, s.Format = cmp.Or(options["subject"], options["schema.registry.subject"]), format
	s.register = c.boolOption(options, "auto.register.schemas", true)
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

// latestSchema fetches the subject's latest schema. This happens during planning, because the result's type depends on the schema.
func (c *call) latestSchema(s registrySubject) schemaregistry.Schema {
	c.requireName(s)
	if c.err != nil {
		return schemaregistry.Schema{}
	}
	schema, err := s.Latest()
	if objstore.IsTransient(err) {
		c.err = fault.At(c.Position, err) // a transient error does not make the query invalid
	} else if err != nil {
		c.report(err)
	}
	return schema
}

// A messageReader decodes binary records for one call.
type messageReader struct {
	// format is the name of the format in error messages, and condition is Spark's error condition for a malformed record.
	format, condition string
	result            *types.Type
	failFast          bool
	// appendBlank appends the result for a malformed record.
	appendBlank func(out *column.Builder)
	newDecoder  func() schemaregistry.Decoder
}

// decodingCall returns the call that decodes records with r. If it needs a registry and that does not respond, it fails in any mode.
func (c *call) decodingCall(r messageReader, needsRegistry bool, identity string) *expr.Call {
	p := neverFails
	if r.failFast || needsRegistry {
		p = alwaysFails
	}
	dt := r.result.Arrow()
	kernel := func(a *column.Arena, rows int, args []arrow.Array) (arrow.Array, error) {
		return r.read(column.NewBuilder(a, dt, rows), rows, args[0])
	}
	e := c.withPrivateArguments(r.result, p, kernel, identity)
	e.Lenient = !r.failFast
	return e
}

func (r messageReader) read(out *column.Builder, rows int, input arrow.Array) (arrow.Array, error) {
	records, given, decode := column.StringsOf(input), column.Valid(input), r.newDecoder()
	var failures expr.Malformed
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
		failures.Add(func() error { return fmt.Errorf("malformed %s: %w", r.format, err) })
	}
	return out.Finish(), failures.Err()
}

// An encoding says how a call writes each row: first the registry's header, which frame holds if there is one, and then the value.
type encoding struct {
	frame  []byte
	encode func(values arrow.Array) func(buf []byte, row int) ([]byte, error)
}

// A messageWriter encodes binary records for one call.
type messageWriter struct {
	function string
	// prepare runs when the first rows arrive, so that planning registers no schema. If it fails, it runs again for the next batch.
	prepare func() (*encoding, error)
	// preparing makes concurrent workers share one call of prepare, so that in an outage they wait only once.
	preparing singleflight.Group
	prepared  *encoding
}

func (c *call) encodingCall(identity string, prepare func() (*encoding, error)) expr.Expr {
	w := &messageWriter{function: c.name, prepare: prepare}
	return c.withPrivateArguments(types.Binary, alwaysFails, w.write, identity)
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

// unwritable returns the error for an argument whose type does not fit the schema.
func unwritable(function string, err error) error {
	return fault.Failed("DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE", "%s cannot write its argument: %v", function, err).
		WithHint("convert it with CAST, or change the schema")
}
