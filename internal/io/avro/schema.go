// Package avro reads and writes single values in Avro's binary encoding, as from_avro and to_avro do.
//
// A pair of schemas, the writer's and the reader's, is resolved once into a Program, which decodes straight
// into Arrow builders. Types map as they do in Spark. A malformed record is an error that leaves the
// builder unchanged, and the work for a record is bounded by its size.
package avro

import (
	"cmp"
	"fmt"
	"math"
	"strings"
)

// The limits of a schema. Its size counts a named type each time that it is used.
const (
	maxSchemaBytes   = 4 << 20
	maxSchemaDepth   = 100
	maxSchemaTypes   = 100_000
	maxUnionBranches = 1000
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

var kindNames = []string{
	"null", "boolean", "int", "long", "float", "double", "bytes", "string", "record", "enum", "fixed", "array", "map", "union",
}

// A Schema is an Avro type. It is immutable, and never contains itself.
type Schema struct {
	kind kind
	// name and aliases are full names, with any namespace.
	name    string
	aliases []string
	// logical is empty unless the logical type suits the kind.
	logical          string
	precision, scale int32
	// sparkType is the property with which Spark marks an interval type.
	sparkType string

	fields        []field   // of a record
	symbols       []string  // of an enum
	defaultSymbol string    // an enum's default
	width         int       // of a fixed
	item          *Schema   // of an array or a map
	branches      []*Schema // of a union

	depth, size int
}

type field struct {
	name    string
	aliases []string
	schema  *Schema
	// defaultValue is the field's default as decoded JSON, with numbers as text.
	defaultValue any
	hasDefault   bool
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
var timeUnits = map[string]int64{
	"timestamp-millis": 1000, "timestamp-micros": 1, "local-timestamp-millis": 1000, "local-timestamp-micros": 1,
}

// decimalWidth returns the number of bytes that a signed decimal of the given precision needs.
func decimalWidth(precision int32) int {
	return int(math.Ceil((float64(precision)*math.Log2(10) + 1) / 8))
}
