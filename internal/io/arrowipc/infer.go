package arrowipc

import (
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
)

var sqlTypes = map[arrow.Type]*types.Type{
	arrow.NULL: types.Null, arrow.BOOL: types.Boolean, arrow.FLOAT32: types.Float, arrow.FLOAT64: types.Double,
	arrow.INT8: types.Byte, arrow.INT16: types.Short, arrow.INT32: types.Int, arrow.INT64: types.Long,
	arrow.UINT8: types.Short, arrow.UINT16: types.Int, arrow.UINT32: types.Long, arrow.UINT64: types.Decimal(20, 0),
	arrow.STRING: types.String, arrow.LARGE_STRING: types.String, arrow.STRING_VIEW: types.String,
	arrow.BINARY: types.Binary, arrow.LARGE_BINARY: types.Binary, arrow.BINARY_VIEW: types.Binary, arrow.FIXED_SIZE_BINARY: types.Binary,
	arrow.DATE32: types.Date, arrow.DATE64: types.Date,
	arrow.DURATION: types.Interval(types.Day, types.Second), arrow.INTERVAL_MONTHS: types.Interval(types.Year, types.Month),
}

// sqlType returns the narrowest type that holds the field's values. Path names it in errors.
func (f *field) sqlType(path string) (_ *types.Type, err error) {
	parts := make([]types.Field, len(f.children))
	for i, child := range f.children {
		parts[i].Name = child.name
		if parts[i].Type, err = child.sqlType(strings.TrimPrefix(path+"."+child.name, ".")); err != nil {
			return nil, err
		}
	}
	switch dt := f.dt.(type) {
	case *arrow.StructType:
		return types.Struct(parts...), nil
	case *arrow.MapType:
		entry := parts[0].Type.Fields
		return types.Map(entry[0].Type, entry[1].Type), nil
	case arrow.ListLikeType:
		return types.Array(parts[0].Type), nil
	case *arrow.TimestampType:
		if dt.TimeZone == "" {
			return types.TimestampNTZ, nil
		}
		return types.Timestamp, nil
	case arrow.DecimalType:
		digits, scale := dt.GetPrecision(), dt.GetScale()
		if dt.ID() != arrow.DECIMAL256 && 0 < digits && digits <= types.MaxPrecision && 0 <= scale && scale <= digits {
			return types.Decimal(digits, scale), nil
		}
	}
	if t := sqlTypes[f.dt.ID()]; t != nil {
		return t, nil
	}
	return nil, fault.Failed("", "the column %q has the Arrow type %s, which has no SQL type", path, f.dt).
		WithHint("declare the table's columns, and leave this one out")
}
