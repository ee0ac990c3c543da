package render

import (
	"encoding/base64"
	"encoding/hex"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/text"
	"github.com/arrowstream/arrowstream/internal/base/variant"
)

// offsetPattern prints the offset of a timestamp in a variant.
var offsetPattern, _ = text.CompilePattern("xxx")

// variants prints each variant as JSON.
func variants(arr arrow.Array, zone *time.Location) Appender {
	values := variant.ColumnOf(arr)
	return func(buf []byte, row int) []byte { return AppendVariant(buf, values.At(row), zone) }
}

// AppendVariant prints a variant as JSON, with its timestamps in the given zone.
func AppendVariant(buf []byte, v variant.Value, zone *time.Location) []byte {
	switch v.Kind() {
	case variant.Null:
		return append(buf, "null"...)
	case variant.Boolean:
		return strconv.AppendBool(buf, v.Bool())
	case variant.Integer:
		return strconv.AppendInt(buf, v.Int(), 10)
	case variant.Float:
		return appendNumber(buf, v.Float(), 32)
	case variant.Double:
		return appendNumber(buf, v.Float(), 64)
	case variant.Decimal:
		digits, scale := v.Decimal()
		return text.AppendDecimal(buf, digits, scale)
	case variant.String:
		return AppendJSONString(buf, v.Bytes())
	case variant.Object, variant.Array:
		return appendMembers(buf, v, zone)
	}
	buf = append(buf, '"')
	switch v.Kind() {
	case variant.Date:
		buf = text.AppendDate(buf, int32(v.Int()))
	case variant.Timestamp:
		buf = offsetPattern.Append(text.AppendTimestamp(buf, v.Int(), zone), v.Int(), zone)
	case variant.TimestampNTZ:
		buf = text.AppendTimestamp(buf, v.Int(), nil)
	case variant.UUID:
		buf = AppendUUID(buf, v.Bytes())
	default:
		buf = base64.StdEncoding.AppendEncode(buf, v.Bytes())
	}
	return append(buf, '"')
}

func appendMembers(buf []byte, v variant.Value, zone *time.Location) []byte {
	isObject, brackets := v.Kind() == variant.Object, "[]"
	if isObject {
		brackets = "{}"
	}
	members := v.Members()
	buf = append(buf, brackets[0])
	for i := range members.Len {
		if i > 0 {
			buf = append(buf, ',')
		}
		if isObject {
			buf = append(AppendJSONString(buf, []byte(members.Key(i))), ':')
		}
		buf = AppendVariant(buf, members.Value(i), zone)
	}
	return append(buf, brackets[1])
}

// AppendUUID prints sixteen bytes in the usual five groups.
func AppendUUID(buf, id []byte) []byte {
	for _, size := range [...]int{4, 2, 2, 2} {
		buf = append(hex.AppendEncode(buf, id[:size]), '-')
		id = id[size:]
	}
	return hex.AppendEncode(buf, id)
}
