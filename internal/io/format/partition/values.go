package partition

import (
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/text"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format"
	"github.com/arrowstream/arrowstream/internal/io/format/lines"
	"github.com/arrowstream/arrowstream/internal/io/format/render"
	"github.com/arrowstream/arrowstream/kernels"
)

// FormatValue formats an array's first value as a partition value. It returns nil for NULL and, as in Hive, for an empty string.
func FormatValue(value arrow.Array, t *types.Type, zone *time.Location) *string {
	formatted := string(render.Text(value, t, zone)(nil, 0))
	if column.Valid(value).Null(0) || formatted == "" {
		return nil
	}
	return &formatted
}

// ParseValue parses a partition value into an array of one row, on the Go heap.
func ParseValue(formatted *string, t *types.Type, zone *time.Location) (value arrow.Array, ok bool) {
	if formatted == nil || *formatted == "" {
		return column.NewNulls(column.Heap(), t.Arrow(), 1), true
	}
	s, b := *formatted, column.NewBuilder(column.Heap(), t.Arrow(), 1)
	switch {
	case t.Kind == types.KindString, t.Kind == types.KindBinary:
		b.AppendString(s)
	case t.Kind == types.KindBoolean:
		if truth, ok := text.ParseBool(s); ok {
			b.AppendBool(truth)
		}
	case t.IsIntegral():
		if n, ok := text.ParseInt(s); ok {
			lines.AppendInteger(b, t.Kind, n)
		}
	case t.IsNumeric():
		lines.AppendFraction(b, t, s)
	default:
		(&lines.Times{Zone: zone}).Append(b, t, s)
	}
	ok = b.Len() == 1
	return b.Finish(), ok
}

// Fill adds partition columns to a split's batches. For each column of the schema, constants has
// its value if it is a partition column, and nil if the split supplies it.
func Fill(split format.Split, schema *arrow.Schema, constants []arrow.Array, mem memory.Allocator) format.Split {
	return format.Map(split, mem, schema, func(a *column.Arena, stored column.Batch) column.Batch {
		all := column.Batch{Rows: stored.Rows, Columns: make([]arrow.Array, len(constants))}
		for i, value := range constants {
			switch {
			case value == nil:
				all.Columns[i], stored.Columns = stored.Columns[0], stored.Columns[1:]
			case column.LayoutOf(value.DataType()) == column.LayoutBytes && value.NullN() == 0:
				var codes []int32
				codes, all.Columns[i] = column.NewDict(a, value.Data(), all.Rows, nil)
				clear(codes)
			default:
				all.Columns[i] = kernels.Repeat(a, value, all.Rows)
			}
		}
		return all
	})
}
