package pg

import (
	"fmt"

	"github.com/arrowstream/arrowstream/internal/base/types"
)

// An OID names a type. Those of the built-in types are the same on every server.
type OID = uint32

// The built-in types that have a counterpart here.
const (
	Bool        OID = 16
	Bytea       OID = 17
	Int8        OID = 20
	Int2        OID = 21
	Int4        OID = 23
	Text        OID = 25
	JSON        OID = 114
	Float4      OID = 700
	Float8      OID = 701
	Char        OID = 1042
	Varchar     OID = 1043
	Date        OID = 1082
	Timestamp   OID = 1114
	TimestampTZ OID = 1184
	Interval    OID = 1186
	Numeric     OID = 1700
	UUID        OID = 2950
	JSONB       OID = 3802
)

// The server counts time from the start of the year 2000.
const (
	EpochDays   = 10_957
	EpochMicros = EpochDays * 86_400_000_000
)

var typeNames = map[types.Kind]string{
	types.KindBoolean: "boolean", types.KindByte: "smallint", types.KindShort: "smallint", types.KindInt: "integer", types.KindLong: "bigint",
	types.KindFloat: "real", types.KindDouble: "double precision", types.KindString: "text", types.KindBinary: "bytea",
	types.KindDate: "date", types.KindTimestamp: "timestamptz", types.KindTimestampNTZ: "timestamp",
	types.KindYearMonth: "interval", types.KindDayTime: "interval", types.KindCalendar: "interval",
}

// TypeName returns the server's type that best holds values of t.
func TypeName(t *types.Type) string {
	switch {
	case t.Kind == types.KindDecimal:
		return fmt.Sprintf("numeric(%d,%d)", t.Precision, t.Scale)
	case t.Kind == types.KindArray && !t.Elem.IsNested():
		return TypeName(t.Elem) + "[]"
	case t.IsNested(), t.Kind == types.KindVariant:
		return "jsonb"
	case t.Kind == types.KindNull:
		return "text"
	}
	return typeNames[t.Kind]
}
