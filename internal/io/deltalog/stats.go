package deltalog

import (
	"encoding/json"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/civil"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/text"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format/parquet"
	"github.com/arrowstream/arrowstream/internal/io/format/partition"
	"github.com/arrowstream/arrowstream/internal/io/format/render"
)

const (
	// indexedColumns is the number of leading columns that get statistics, which is Delta's default.
	indexedColumns = 32
	// truncatedStringBytes is the length at which some writers truncate a string bound.
	truncatedStringBytes = 32
	// exactDigits is the highest precision at which a decimal bound is reliable, since some writers convert it to a double.
	exactDigits = 15
)

// Stats are a file's statistics. The maps are keyed by column name, and are nested for structs.
type Stats struct {
	Records *int64 `json:"numRecords"`
	Min     object `json:"minValues"`
	Max     object `json:"maxValues"`
	Nulls   object `json:"nullCount"`
}

// StatsOf returns the statistics, as JSON, of the file that a writer has just ended.
func StatsOf(w *parquet.Writer) string {
	rows, columns := w.Summarize()
	stats := Stats{&rows, object{}, object{}, object{}}
	for _, c := range columns[:min(len(columns), indexedColumns)] {
		put(stats.Nulls, c.Path, c.Nulls)
		if lower, upper := formatBound(c, 0), formatBound(c, 1); lower != nil && upper != nil {
			put(stats.Min, c.Path, lower)
			put(stats.Max, c.Path, upper)
		}
	}
	data, _ := json.Marshal(stats) // it holds only numbers and strings
	return string(data)
}

func put(tree object, path []string, value any) {
	for _, name := range path[:len(path)-1] {
		if tree[name] == nil {
			tree[name] = object{}
		}
		tree = tree[name].(object)
	}
	tree[path[len(path)-1]] = value
}

// formatBound returns the JSON value of a column's minimum (row 0) or maximum (row 1). It
// returns nil for a value that other readers might not parse.
func formatBound(c parquet.Summary, row int) any {
	if c.Bounds == nil {
		return nil
	}
	inEra := func(date int64) bool { return civil.Date(1, 1, 1) <= date && date <= civil.Date(9999, 12, 31) }
	switch formatted := string(render.Text(c.Bounds, c.Type, nil)(nil, row)); {
	case c.Type.IsNumeric():
		if f, err := strconv.ParseFloat(formatted, 64); err == nil && !math.IsInf(f, 0) {
			return json.Number(formatted)
		}
	case c.Type.Kind == types.KindString && utf8.ValidString(formatted):
		return formatted
	case c.Type.Kind == types.KindDate && inEra(int64(column.Values[int32](c.Bounds)[row])):
		return formatted
	case c.Type.IsTimestamp():
		// Statistics have millisecond precision, so the minimum is rounded down and the maximum up.
		micros := column.Values[int64](c.Bounds)[row]
		micros += int64(row) * civil.FloorMod(-micros, 1000)
		if inEra(civil.FloorDiv(micros, civil.Day)) && c.Type.Kind == types.KindTimestamp {
			return string(text.AppendISO(nil, micros, time.UTC, false))
		} else if inEra(civil.FloorDiv(micros, civil.Day)) {
			return string(text.AppendISOLocal(nil, micros, false))
		}
	}
	return nil
}

// Statistics returns a file's statistics. They are empty if they are missing or cannot be parsed.
func (a *Add) Statistics() (stats Stats) {
	if a.Stats == nil {
		return stats
	}
	decoder := json.NewDecoder(strings.NewReader(*a.Stats))
	decoder.UseNumber()
	if decoder.Decode(&stats) != nil {
		return Stats{}
	}
	return stats
}

// NullCount returns how many of a column's values are NULL, if that is known.
func (s Stats) NullCount(f *Field) (nulls int64, known bool) {
	number, _ := s.Nulls[f.StoredName()].(json.Number)
	nulls, err := number.Int64()
	return nulls, err == nil && !f.Type.IsNested()
}

// Bounds returns a lower and an upper bound of a column's values, each as an array of one row, or nil if it is
// unknown. It allows for the ways in which writers round and truncate statistics.
func (s Stats) Bounds(f *Field) (lower, upper arrow.Array) {
	t := f.Type
	// A bound that was written for a float, such as 0.7, is not a bound of the double that the float is widened to.
	widened := t.Kind == types.KindDouble && f.Metadata["delta.typeChanges"] != nil
	if widened || t.IsNested() || t.Kind == types.KindBinary || t.Kind == types.KindDecimal && t.Precision > exactDigits {
		return nil, nil
	}
	lower, upper = parseBound(s.Min[f.StoredName()], t), parseBound(s.Max[f.StoredName()], t)
	switch {
	case upper == nil:
	case t.IsFloating(), // NaN sorts last, and the writer may have ignored it
		t.Kind == types.KindString && len(column.BytesAt(upper, 0)) >= truncatedStringBytes:
		upper = nil
	case t.IsTimestamp():
		column.Values[int64](upper)[0] += 999
	}
	return lower, upper
}

func parseBound(value any, t *types.Type) arrow.Array {
	formatted, _ := value.(string)
	if number, ok := value.(json.Number); ok && t.IsNumeric() {
		formatted = number.String()
	}
	if formatted == "" || strings.EqualFold(formatted, "NaN") && t.IsFloating() {
		return nil
	}
	if bound, ok := partition.ParseValue(&formatted, t, time.UTC); ok {
		return bound
	}
	return nil
}
