// Package avro reads and writes single values in Avro's binary encoding, as from_avro and to_avro do.
//
// A pair of schemas, the writer's and the reader's, is resolved once into a Program,
// which decodes straight into Arrow builders. Types map as they do in Spark.
package avro

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strings"
)

// The limits of a schema. Its size counts a named type each time that it is used.
const (
	longestSchema = 4 << 20
	deepestSchema = 100
	largestSchema = 100_000
	largestUnion  = 1000
)

type kind uint8

const (
	kindNull kind = iota
	kindBoolean
	kindInt
	kindLong
	kindFloat
	kindDouble
	kindBytes
	kindString
	kindRecord
	kindEnum
	kindFixed
	kindArray
	kindMap
	kindUnion
)

var kindNames = []string{"null", "boolean", "int", "long", "float", "double", "bytes", "string", "record", "enum", "fixed", "array", "map", "union"}

// A Schema is an Avro type. It is immutable, and never contains itself.
type Schema struct {
	kind kind
	// name and aliases are full names, with any namespace.
	name    string
	aliases []string
	// logical is empty unless the logical type suits the kind.
	logical          string
	precision, scale int32
	// sparkType is how Spark marks its intervals.
	sparkType string

	fields   []field   // of a record
	symbols  []string  // of an enum
	fallback string    // an enum's default
	width    int       // of a fixed
	item     *Schema   // of an array or a map
	branches []*Schema // of a union

	depth, size int
}

type field struct {
	name    string
	aliases []string
	schema  *Schema
	// fallback is the default as JSON gives it, with numbers as text.
	fallback    any
	hasFallback bool
}

// String names the type for a message.
func (s *Schema) String() string {
	switch {
	case s.logical == "decimal":
		return fmt.Sprintf("decimal(%d,%d)", s.precision, s.scale)
	case s.kind == kindUnion:
		return fmt.Sprint(s.branches)
	}
	return strings.TrimSpace(cmp.Or(s.logical, kindNames[s.kind]) + " " + s.name)
}

func unqualified(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }

// timeUnits holds the microseconds in a unit of each kind of timestamp.
var timeUnits = map[string]int64{"timestamp-millis": 1000, "timestamp-micros": 1, "local-timestamp-millis": 1000, "local-timestamp-micros": 1}

// decimalWidth returns the bytes that hold so many digits and a sign.
func decimalWidth(precision int32) int {
	return int(math.Ceil((float64(precision)*math.Log2(10) + 1) / 8))
}

// A fieldError is an error and the path of the field that has it.
type fieldError struct {
	path string
	err  error
}

func (e *fieldError) Error() string { return fmt.Sprintf("in the field %.200s, %v", e.path, e.err) }

func inField(name string, err error) error {
	if inner, ok := errors.AsType[*fieldError](err); ok {
		return &fieldError{name + "." + inner.path, inner.err}
	}
	return &fieldError{name, err}
}
