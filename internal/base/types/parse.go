package types

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/sql/lex"
)

// Parse reads one type, such as "array<decimal(8,2)>". Its errors have no position.
func Parse(ddl string) (*Type, error) { return parse(ddl, Read) }

// ParseSchema reads a list of columns, written "a INT, b STRING" or
// "struct<a: int, b: string>", as a struct. Its errors have no position, and are
// all syntax errors, as they are when Spark reads the schema of from_json.
func ParseSchema(ddl string) (*Type, error) {
	t, err := parse(ddl, func(c *lex.Cursor) *Type {
		if c.Sees("STRUCT", "<") || c.Sees("STRUCT", "<>") {
			return Read(c)
		}
		return Struct(ReadFields(c)...)
	})
	if e, ok := errors.AsType[*fault.Error](err); ok {
		e.Condition = lex.SyntaxError
	}
	return t, err
}

func parse(ddl string, read func(*lex.Cursor) *Type) (*Type, error) {
	c := lex.NewCursor("", ddl, nil)
	t := read(c)
	c.ExpectEnd()
	if err := c.Err(); err != nil {
		return nil, lex.Within(ddl, err)
	}
	return t, nil
}

// plainTypes holds every spelling of the types that take no parameters.
var plainTypes = map[string]*Type{
	"void": Null, "boolean": Boolean, "tinyint": Byte, "byte": Byte, "smallint": Short, "short": Short,
	"int": Int, "integer": Int, "bigint": Long, "long": Long, "float": Float, "real": Float, "double": Double,
	"string": String, "binary": Binary, "date": Date, "variant": Variant,
	"timestamp": Timestamp, "timestamp_ltz": Timestamp, "timestamp_ntz": TimestampNTZ,
}

// foreignTypes maps type names from Arrow, Go, Python and PostgreSQL to ours. Suggesting the nearest spelling instead would
// often give a narrower type.
var foreignTypes = map[string]string{
	"int16": "SMALLINT", "int32": "INT", "int64": "BIGINT", "uint32": "BIGINT", "uint64": "DECIMAL(20, 0)",
	"int8": "TINYINT for 8 bits, or BIGINT for 8 bytes", "float32": "FLOAT", "float64": "DOUBLE", "float8": "DOUBLE",
	"bool": "BOOLEAN", "text": "STRING", "str": "STRING", "utf8": "STRING", "uuid": "STRING", "bytes": "BINARY", "bytea": "BINARY",
	"datetime": "TIMESTAMP", "timestamptz": "TIMESTAMP",
}

// Read parses a type at the cursor. It returns a type even if the cursor fails.
func Read(c *lex.Cursor) *Type {
	defer c.Nest()()
	at := c.Peek().Position
	name := strings.ToLower(c.Name("a type"))
	switch name {
	case "decimal", "dec", "numeric":
		return readDecimal(c, at)
	case "char", "character", "varchar":
		c.Expect("(")
		readSize(c)
		c.Expect(")")
		return String
	case "interval":
		if from, to, ok := ReadUnits(c); ok {
			return Interval(from, to)
		}
		return Calendar
	case "array":
		c.Expect("<")
		defer c.ExpectAngle()
		return Array(Read(c))
	case "map":
		c.Expect("<")
		defer c.ExpectAngle()
		key := Read(c)
		c.Expect(",")
		return Map(key, Read(c))
	case "struct":
		if c.Accept("<>") || c.Accept("<", ">") {
			return Struct()
		}
		c.Expect("<")
		defer c.ExpectAngle()
		return Struct(ReadFields(c)...)
	case "timestamp":
		if c.Accept("WITHOUT", "TIME", "ZONE") {
			return TimestampNTZ
		}
	}
	if t, ok := plainTypes[name]; ok {
		return t
	}
	if c.Err() == nil {
		known := append(slices.Sorted(maps.Keys(plainTypes)), "decimal", "varchar", "interval", "array", "map", "struct")
		hint := fault.Suggest(name, known)
		if ours, ok := foreignTypes[name]; ok {
			hint = "write " + ours
		}
		c.Fail(fault.Invalid(at, "UNSUPPORTED_DATATYPE", "the type %q is not supported", name).WithHint("%s", hint))
	}
	return Null
}

// ReadFields parses one or more fields, separated by commas. Every type is nullable, so NOT NULL is accepted and dropped, as
// Spark does when it reads files.
func ReadFields(c *lex.Cursor) []Field {
	var fields []Field
	for more := true; more; more = c.Accept(",") {
		fields = append(fields, ReadField(c))
	}
	return fields
}

// ReadField parses one column's name and type.
func ReadField(c *lex.Cursor) Field {
	name := c.Name("a column name")
	c.Accept(":")
	field := Field{name, Read(c)}
	c.Accept("NOT", "NULL")
	if c.Accept("COMMENT") {
		c.Text("a comment in quotes")
	}
	return field
}

func readDecimal(c *lex.Cursor, at fault.Position) *Type {
	precision, scale := int32(10), int32(0)
	if c.Accept("(") {
		precision = readSize(c)
		if c.Accept(",") {
			scale = readSize(c)
		}
		c.Expect(")")
	}
	switch {
	case precision > MaxPrecision:
		c.Fail(fault.Invalid(at, "DECIMAL_PRECISION_EXCEEDS_MAX_PRECISION",
			"a decimal holds at most %d digits, not %d", MaxPrecision, precision).
			WithHint("lower the precision, or use DOUBLE"))
	case precision == 0 || scale > precision:
		c.Fail(fault.Invalid(at, "", "decimal(%d,%d) has no room for its digits", precision, scale).
			WithHint("the first number counts all digits, and the second those after the point"))
	}
	return Decimal(precision, scale)
}

func readSize(c *lex.Cursor) int32 {
	size, err := strconv.ParseUint(c.Peek().Text, 10, 31)
	if err != nil || c.Peek().Kind != lex.Number {
		c.Unexpected("a whole number")
	}
	c.Next()
	return int32(size)
}

// ReadUnits parses the units of an interval, such as DAY or DAY TO SECOND, if they are next.
func ReadUnits(c *lex.Cursor) (from, to Unit, ok bool) {
	at := c.Peek().Position
	from, ok = readUnit(c)
	if !ok || !c.Accept("TO") {
		return from, from, ok
	}
	to, ok = readUnit(c)
	if !ok {
		c.Unexpected("a unit such as SECOND")
	} else if to <= from || from <= Month && to > Month {
		c.Fail(fault.Invalid(at, "INVALID_INTERVAL_FORMAT.UNSUPPORTED_FROM_TO_EXPRESSION", "there is no interval from %s to %s", from, to).
			WithHint("write YEAR TO MONTH, or two of DAY, HOUR, MINUTE and SECOND in that order"))
	}
	return from, to, true
}

func readUnit(c *lex.Cursor) (Unit, bool) {
	for unit, name := range unitNames {
		if c.Accept(strings.ToUpper(name)) {
			return Unit(unit), true
		}
	}
	return 0, false
}
