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
	// indexedColumns is how many get statistics, as in Delta by default.
	indexedColumns = 32
	// cutStrings is the length from which some writers shorten a bound.
	cutStrings = 32
	// exactDigits is the most that survive the doubles through which some writers put a decimal.
	exactDigits = 15
)

// Stats describe a file. The maps are by column, and nest as structs do.
type Stats struct {
	Records *int64 `json:"numRecords"`
	Min     object `json:"minValues"`
	Max     object `json:"maxValues"`
	Nulls   object `json:"nullCount"`
}

// StatsOf returns the statistics of the file that a writer has just ended.
func StatsOf(w *parquet.Writer) string {
	rows, columns := w.Summarize()
	stats := Stats{&rows, object{}, object{}, object{}}
	for _, c := range columns[:min(len(columns), indexedColumns)] {
		put(stats.Nulls, c.Path, c.Nulls)
		if least, greatest := spellBound(c, 0), spellBound(c, 1); least != nil && greatest != nil {
			put(stats.Min, c.Path, least)
			put(stats.Max, c.Path, greatest)
		}
	}
	data, _ := json.Marshal(stats) // numbers and strings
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

// spellBound returns the JSON of the least value, in row 0, or of the greatest. It is nil for what readers might not parse.
func spellBound(c parquet.Summary, row int) any {
	if c.Bounds == nil {
		return nil
	}
	inEra := func(date int64) bool { return civil.Date(1, 1, 1) <= date && date <= civil.Date(9999, 12, 31) }
	switch spelled := string(render.Text(c.Bounds, c.Type, nil)(nil, row)); {
	case c.Type.IsNumeric():
		if f, err := strconv.ParseFloat(spelled, 64); err == nil && !math.IsInf(f, 0) {
			return json.Number(spelled)
		}
	case c.Type.Kind == types.KindString && utf8.ValidString(spelled):
		return spelled
	case c.Type.Kind == types.KindDate && inEra(int64(column.Values[int32](c.Bounds)[row])):
		return spelled
	case c.Type.IsTimestamp():
		// Statistics stop at milliseconds, so the bounds move outwards.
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

// Statistics returns a file's. They are empty if it has none that can be read.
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
	number, _ := s.Nulls[f.storedName()].(json.Number)
	nulls, err := number.Int64()
	return nulls, err == nil && !f.Type.IsNested()
}

// Bounds returns values that none of a column's lie outside, each in an array of one row, or nil. It allows for the ways in which writers are inexact.
func (s Stats) Bounds(f *Field) (least, greatest arrow.Array) {
	t := f.Type
	// The digits of a float, such as 0.7, are not those of the double that it is widened to.
	widened := t.Kind == types.KindDouble && f.Metadata["delta.typeChanges"] != nil
	if widened || t.IsNested() || t.Kind == types.KindBinary || t.Kind == types.KindDecimal && t.Precision > exactDigits {
		return nil, nil
	}
	least, greatest = parseBound(s.Min[f.storedName()], t), parseBound(s.Max[f.storedName()], t)
	switch {
	case greatest == nil:
	case t.IsFloating(), // NaN is the greatest, and may have been passed over
		t.Kind == types.KindString && len(column.BytesAt(greatest, 0)) >= cutStrings:
		greatest = nil
	case t.IsTimestamp():
		column.Values[int64](greatest)[0] += 999
	}
	return least, greatest
}

func parseBound(value any, t *types.Type) arrow.Array {
	spelled, _ := value.(string)
	if number, ok := value.(json.Number); ok && t.IsNumeric() {
		spelled = number.String()
	}
	if spelled == "" || strings.EqualFold(spelled, "NaN") && t.IsFloating() {
		return nil
	}
	if bound, ok := partition.Value(&spelled, t, time.UTC); ok {
		return bound
	}
	return nil
}
