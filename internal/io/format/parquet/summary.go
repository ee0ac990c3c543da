package parquet

import (
	"encoding/binary"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	meta "github.com/parquet-go/parquet-go/format"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/types"
)

// A Summary holds a file's statistics for one column or struct field that is not inside an array or a map.
type Summary struct {
	Path  []string
	Type  *types.Type
	Nulls int64
	// Bounds has two rows, the minimum and the maximum. It is nil if they are unknown.
	Bounds arrow.Array
}

// Summarize returns the row count and the statistics of the file that was last ended.
func (w *Writer) Summarize() (rows int64, columns []Summary) {
	for i, e := range w.encoders {
		if e.maxRep > 0 {
			continue
		}
		s, known := Summary{Path: e.path, Type: e.sqlType()}, true
		// A variant has no bounds, and is NULL wherever its parts are.
		if w.root.isInVariant(e.path) {
			if s.Path[len(s.Path)-1] == metadataName {
				continue
			}
			s.Path, s.Type, known = s.Path[:len(s.Path)-1], types.Variant, false
		}
		var all bounds
		for _, group := range w.footer.RowGroups {
			chunk := group.Columns[i].MetaData
			s.Nulls += chunk.Statistics.NullCount
			if chunk.Statistics.MinValue == nil {
				known = known && chunk.Statistics.NullCount == chunk.NumValues
				continue
			}
			all.observe(e.leaf, slices.Concat(e.asPage(chunk.Statistics.MinValue), e.asPage(chunk.Statistics.MaxValue)))
		}
		if known && all.minValue != nil {
			b := column.NewBuilder(column.Heap(), s.Type.Arrow(), 2)
			appendBound(b, s.Type, all.minValue)
			appendBound(b, s.Type, all.maxValue)
			s.Bounds = b.Finish()
		}
		columns = append(columns, s)
	}
	return w.footer.NumRows, columns
}

// asPage returns a bound as a page would hold it.
func (l *leaf) asPage(bound []byte) []byte {
	if l.physical != meta.ByteArray {
		return bound
	}
	return append(binary.LittleEndian.AppendUint32(nil, uint32(len(bound))), bound...)
}

func appendBound(b *column.Builder, t *types.Type, stored []byte) {
	var n int64
	switch len(stored) {
	case 4:
		n = int64(int32(binary.LittleEndian.Uint32(stored)))
	case 8:
		n = int64(binary.LittleEndian.Uint64(stored))
	}
	switch {
	case t.Kind == types.KindBoolean:
		b.AppendBool(stored[0] != 0)
	case t.Kind == types.KindString, t.Kind == types.KindBinary:
		b.AppendBytes(stored)
	case t.Kind == types.KindDecimal && len(stored) == 16:
		column.Append(b, [2]uint64{binary.BigEndian.Uint64(stored[8:]), binary.BigEndian.Uint64(stored)})
	case t.Kind == types.KindDecimal:
		column.Append(b, decimal128.FromI64(n))
	case t.Kind == types.KindByte:
		column.Append(b, int8(n))
	case t.Kind == types.KindShort:
		column.Append(b, int16(n))
	case len(stored) == 4:
		column.Append(b, int32(n))
	default:
		column.Append(b, n)
	}
}
