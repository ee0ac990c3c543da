// Package types holds Spark SQL's data types and their Arrow forms. Every
// value may be NULL, so a type says nothing of nullability.
package types

import (
	"fmt"
	"slices"
	"strings"
)

// A Kind is a type without its parameters.
type Kind uint8

// The kinds. The numeric ones are in order of widening.
const (
	KindNull Kind = iota
	KindBoolean
	KindByte
	KindShort
	KindInt
	KindLong
	KindDecimal
	KindFloat
	KindDouble
	KindString
	KindBinary
	KindDate
	KindTimestamp
	KindTimestampNTZ
	KindYearMonth
	KindDayTime
	KindCalendar
	KindVariant
	KindArray
	KindMap
	KindStruct
)

// A Unit is a field of an interval type.
type Unit uint8

// The units, largest first.
const (
	Year Unit = iota
	Month
	Day
	Hour
	Minute
	Second
)

var unitNames = [...]string{"year", "month", "day", "hour", "minute", "second"}

func (u Unit) String() string { return unitNames[u] }

// MaxPrecision is the maximum number of digits in a decimal.
const MaxPrecision = 38

// A Type is immutable. Compare two with Equal.
type Type struct {
	Kind             Kind
	Precision, Scale int32   // of a decimal
	From, To         Unit    // of a year-month or day-time interval
	Key              *Type   // of a map
	Elem             *Type   // an array's element or a map's value
	Fields           []Field // of a struct
}

// A Field is a named part of a struct, or a column of a table.
type Field struct {
	Name string
	Type *Type
}

// The types that take no parameters.
var (
	Null         = &Type{Kind: KindNull}
	Boolean      = &Type{Kind: KindBoolean}
	Byte         = &Type{Kind: KindByte}
	Short        = &Type{Kind: KindShort}
	Int          = &Type{Kind: KindInt}
	Long         = &Type{Kind: KindLong}
	Float        = &Type{Kind: KindFloat}
	Double       = &Type{Kind: KindDouble}
	String       = &Type{Kind: KindString}
	Binary       = &Type{Kind: KindBinary}
	Date         = &Type{Kind: KindDate}
	Timestamp    = &Type{Kind: KindTimestamp}
	TimestampNTZ = &Type{Kind: KindTimestampNTZ}
	// Calendar is the interval of months, days and microseconds that make_interval returns.
	Calendar = &Type{Kind: KindCalendar}
	// Variant holds semi-structured values, each of which carries its own type. It does not count as a nested type.
	Variant = &Type{Kind: KindVariant}
)

// Decimal returns the type of numbers with precision digits, scale of them after the point.
func Decimal(precision, scale int32) *Type {
	return &Type{Kind: KindDecimal, Precision: precision, Scale: scale}
}

// Interval returns the year-month or day-time interval type that spans two units.
func Interval(from, to Unit) *Type {
	if from <= Month {
		return &Type{Kind: KindYearMonth, From: from, To: to}
	}
	return &Type{Kind: KindDayTime, From: from, To: to}
}

// Array returns the type of lists of elem.
func Array(elem *Type) *Type { return &Type{Kind: KindArray, Elem: elem} }

// Map returns the type of maps from key to value.
func Map(key, value *Type) *Type { return &Type{Kind: KindMap, Key: key, Elem: value} }

// Struct returns the type of records with the given fields. It also serves as a table's schema.
func Struct(fields ...Field) *Type { return &Type{Kind: KindStruct, Fields: fields} }

// Names returns the names of a struct's fields.
func (t *Type) Names() []string {
	names := make([]string, len(t.Fields))
	for i, f := range t.Fields {
		names[i] = f.Name
	}
	return names
}

// Index returns the position of the struct field with the given name, in any letter case, or -1.
func (t *Type) Index(name string) int {
	return slices.IndexFunc(t.Fields, func(f Field) bool { return strings.EqualFold(f.Name, name) })
}

// IsIntegral reports whether t is one of the four integers.
func (t *Type) IsIntegral() bool { return KindByte <= t.Kind && t.Kind <= KindLong }

// IsFloating reports whether t is float or double.
func (t *Type) IsFloating() bool { return t.Kind == KindFloat || t.Kind == KindDouble }

// IsNumeric reports whether t is an integer, a decimal or floating.
func (t *Type) IsNumeric() bool { return KindByte <= t.Kind && t.Kind <= KindDouble }

// IsTimestamp reports whether t is a timestamp, with or without a time zone.
func (t *Type) IsTimestamp() bool { return t.Kind == KindTimestamp || t.Kind == KindTimestampNTZ }

// IsNested reports whether t is an array, a map or a struct.
func (t *Type) IsNested() bool { return t.Kind >= KindArray }

// Contains reports whether t, or a type anywhere inside it, is of the given kind.
func (t *Type) Contains(kind Kind) bool {
	if t == nil {
		return false
	}
	return t.Kind == kind || t.Key.Contains(kind) || t.Elem.Contains(kind) ||
		slices.ContainsFunc(t.Fields, func(f Field) bool { return f.Type.Contains(kind) })
}

// Equal reports whether two types are the same, the spelling of field names included.
func (t *Type) Equal(u *Type) bool {
	if t == u || t == nil || u == nil {
		return t == u
	}
	return t.Kind == u.Kind && t.Precision == u.Precision && t.Scale == u.Scale &&
		t.From == u.From && t.To == u.To && t.Key.Equal(u.Key) && t.Elem.Equal(u.Elem) &&
		slices.EqualFunc(t.Fields, u.Fields, func(f, g Field) bool { return f.Name == g.Name && f.Type.Equal(g.Type) })
}

var kindNames = map[Kind]string{
	KindNull: "void", KindBoolean: "boolean", KindByte: "tinyint", KindShort: "smallint", KindInt: "int",
	KindLong: "bigint", KindFloat: "float", KindDouble: "double", KindString: "string", KindBinary: "binary",
	KindDate: "date", KindTimestamp: "timestamp", KindTimestampNTZ: "timestamp_ntz", KindCalendar: "interval",
	KindVariant: "variant",
}

// String gives the name that DESCRIBE prints, such as array<decimal(8,2)>.
func (t *Type) String() string { return t.format(func(name string) string { return name }) }

// DDL is like String, but quotes field names so that the parser reads it back.
func (t *Type) DDL() string {
	return t.format(func(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" })
}

func (t *Type) format(quote func(string) string) string {
	switch t.Kind {
	case KindDecimal:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	case KindYearMonth, KindDayTime:
		if t.From == t.To {
			return "interval " + t.From.String()
		}
		return fmt.Sprintf("interval %s to %s", t.From, t.To)
	case KindArray:
		return "array<" + t.Elem.format(quote) + ">"
	case KindMap:
		return "map<" + t.Key.format(quote) + "," + t.Elem.format(quote) + ">"
	case KindStruct:
		fields := make([]string, len(t.Fields))
		for i, f := range t.Fields {
			fields[i] = quote(f.Name) + ":" + f.Type.format(quote)
		}
		return "struct<" + strings.Join(fields, ",") + ">"
	}
	return kindNames[t.Kind]
}
