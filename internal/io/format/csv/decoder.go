// Package csv decodes delimited text straight into Arrow columns, as Spark does, and prints rows as CSV.
//
// Fields are assigned to columns by position or by the header, and only the wanted ones are converted. What no option sets,
// such as the separator, is detected for each file (see Auto and layout), and the user is told wherever a file is read
// differently from Spark. A value that can be read in two ways is an error, and is never guessed.
package csv

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/text"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format/lines"
	"github.com/arrowstream/arrowstream/internal/io/format/render"
)

// Options say how a table's files are written.
type Options struct {
	Dialect
	// Header means that each file's first record names the columns.
	Header bool
	// MultiLine means that a field in quotes may hold line breaks.
	MultiLine bool
	// Null is the text that means NULL. An empty field without quotes always means NULL.
	Null string
	// Empty is the value of a quoted field that has nothing in it.
	Empty string
	// NaN, Inf and NegativeInf are additional spellings of those values, if they are set.
	NaN, Inf, NegativeInf string
	// DecimalMark is "." or ",". If it is empty, the mark is detected for the table when Auto.Rest is set, and is otherwise a point.
	DecimalMark string
	// CheckHeader refuses a file whose header does not name the columns, in order.
	CheckHeader bool
	// LineSeparator, if it is set, ends records in place of line breaks.
	LineSeparator string
	Times         lines.Times
	Auto          Auto
}

// CheckSchema reports whether CSV can hold a table with the fields of a struct.
func CheckSchema(table *types.Type) error {
	for _, f := range table.Fields {
		if f.Type.IsNested() || f.Type.Kind == types.KindCalendar || f.Type.Kind == types.KindVariant || f.Type.Kind == types.KindNull {
			return fault.Invalid(fault.Position{}, "UNSUPPORTED_DATA_TYPE_FOR_DATASOURCE",
				"CSV cannot hold the column %q of type %s", f.Name, f.Type).
				WithHint("declare it as STRING, and take it apart in the query with from_json or split")
		}
	}
	return nil
}

// A decoder implements lines.Decoder for one pass over a file.
type decoder struct {
	tokenizer
	layout
	pass   *lines.Pass
	wanted []types.Field
	// columns maps each field of a record to the index of its wanted column, or to -1.
	columns []int
	// absent are the wanted columns that no field fills.
	absent []int
	// mark is the decimal mark, once it is known.
	mark    string
	problem lines.Problem
	rescued []byte
	scratch [2][64]byte
}

func (l *layout) newDecoder(pass *lines.Pass, wanted *types.Type) *decoder {
	d := &decoder{tokenizer: l.newTokenizer(pass), layout: *l, pass: pass, wanted: wanted.Fields}
	d.names = l.columnNames()
	if l.Auto.Rest {
		d.Times.Pass = pass
	} else {
		d.DecimalMark = cmp.Or(d.DecimalMark, decimalPoint)
	}
	d.mark = d.DecimalMark
	d.columns = slices.Repeat([]int{-1}, len(d.names))
	for col, f := range wanted.Fields {
		if field := slices.Index(d.names, f.Name); field >= 0 {
			d.columns[field] = col
		} else {
			d.absent = append(d.absent, col)
		}
	}
	return d
}

// NewRecordDecoder returns a decoder of single records with the fields of a struct.
func (o Options) NewRecordDecoder(t *types.Type) lines.Decoder {
	return (&layout{Options: o, stored: t}).newDecoder(&lines.Pass{}, t)
}

func (d *decoder) Decode(record []byte, rows *column.Builder) *lines.Problem {
	// A blank line in a file gives no row, but a blank argument of from_csv does.
	if d.text != nil && d.blank(record) || d.Auto.Rest && d.isEmpty(record) {
		return nil
	}
	d.reset(record)
	d.problem.Cause, d.rescued = "", d.rescued[:0]
	found := 0
	for i, col := range d.columns {
		var value []byte
		var quoted bool
		at := d.at
		if d.more() {
			value, quoted = d.next()
			found++
		}
		if col < 0 {
			if d.pass.Rescue != nil {
				d.rescue(i, value, quoted)
			}
			continue
		}
		b, f := rows.Child(col), &d.wanted[col]
		d.pass.IsTruncated = !d.more() && (found < len(d.columns) || d.unclosed)
		if isNull(value, quoted, d.Null) {
			b.AppendNull()
		} else if !d.convert(b, f.Type, value) && !d.convertLenient(b, f.Type, value) {
			b.AppendNull()
			d.typeMismatch(at, value, f)
			d.rescue(i, value, quoted)
		}
	}
	for _, col := range d.absent {
		rows.Child(col).AppendNull()
	}
	rows.EndStruct()
	if found < len(d.columns) || d.more() || d.unclosed {
		d.wrongFieldCount(found)
	}
	if len(d.rescued) > 0 {
		d.pass.Rescue(rows.Len()-1, d.rescued)
	}
	if d.problem.Cause == "" {
		return nil
	}
	return cmp.Or(d.Times.Fatal(), &d.problem)
}

var nullWords = []string{"NULL", "NA", "N/A", "#N/A", "NONE", "NAN", "-", `\N`}

// typeMismatch records the first value of a record that does not have its column's type.
func (d *decoder) typeMismatch(at int, value []byte, f *types.Field) {
	if d.problem.Cause != "" {
		return
	}
	d.problem = d.Times.TypeMismatch(at, value, f.Name, f.Type)
	if slices.Contains(nullWords, strings.ToUpper(string(value))) {
		d.problem.Cause += ": if it stands for NULL, give it as nullValue"
	}
}

// rescue keeps a value that no column can take, for the rescued data column.
func (d *decoder) rescue(field int, value []byte, quoted bool) {
	if d.pass.Rescue == nil || isNull(value, quoted, d.Null) {
		return
	}
	name := "_c" + strconv.Itoa(field)
	if field < len(d.names) {
		name = d.names[field]
	}
	d.rescued = append(render.AppendJSONString(d.rescued, []byte(name)), ':')
	d.rescued = append(render.AppendJSONString(d.rescued, value), ',')
}

func isNull(value []byte, quoted bool, null string) bool {
	return len(value) == 0 && !quoted || string(value) == null
}

// wrongFieldCount records that a record has too few or too many fields, or an unclosed quote. Spark
// counts only the former as malformed, and only when the query reads every column.
func (d *decoder) wrongFieldCount(found int) {
	offset := min(d.at, len(d.record))
	if d.Auto.Rest && d.more() && len(bytes.Trim(d.record[offset:], d.Separator+" ")) == 0 {
		return // trailing separators lose no data
	}
	for ; d.more(); found++ {
		value, quoted := d.next()
		d.rescue(found, value, quoted)
	}
	cause := fmt.Sprintf("the record has %d fields where the table has %d, with %q as the separator", found, len(d.columns), d.Separator)
	if d.unclosed {
		cause = "a quote is not closed; if the field goes on in the next lines, set multiLine to true"
	}
	tolerated := found == len(d.columns) || len(d.wanted) < len(d.stored.Fields)
	d.problem = lines.Problem{
		Offset:    offset,
		Cause:     cause,
		Tolerated: tolerated && d.problem.Cause == "",
		Rescuable: found > len(d.columns) && !d.unclosed,
	}
}

// convert appends a value in one of the forms that Spark accepts, and reports whether it could.
func (d *decoder) convert(b *column.Builder, t *types.Type, value []byte) bool {
	s := column.AsString(value)
	switch t.Kind {
	case types.KindString, types.KindBinary:
		if len(s) == 0 {
			s = d.Empty
		}
		b.AppendString(s)
		return true
	case types.KindByte, types.KindShort, types.KindInt, types.KindLong:
		n, ok := text.ParseInt(s)
		return ok && lines.AppendInteger(b, t.Kind, n)
	case types.KindFloat, types.KindDouble:
		s = text.Trim(s)
		return d.isPlain(s) && isFloatSpelling(s) && lines.AppendFraction(b, t, s)
	case types.KindDecimal:
		return d.isPlain(s) && lines.AppendFraction(b, t, s)
	case types.KindBoolean:
		return lines.AppendBool(b, s)
	}
	return d.Times.Append(b, t, s)
}

// isPlain reports whether a number can be read as Spark does: the decimal mark is a point, or does not matter.
func (d *decoder) isPlain(number string) bool {
	return d.mark == decimalPoint || strings.IndexByte(number, '.') < 0 && strings.IndexByte(number, ',') < 0
}

// convertLenient tries the further forms that the options allow, after convert has failed.
func (d *decoder) convertLenient(b *column.Builder, t *types.Type, value []byte) bool {
	s := column.AsString(value)
	if t.IsFloating() {
		for _, word := range [...][2]string{{d.NaN, "NaN"}, {d.Inf, "Infinity"}, {d.NegativeInf, "-Infinity"}} {
			if s == word[0] && s != "" {
				return lines.AppendFraction(b, t, word[1])
			}
		}
	}
	// Spark drops all commas from a decimal, and so reads 1,5 as fifteen. Here a comma must be a thousands separator.
	hasThousands := t.Kind == types.KindDecimal && strings.Contains(s, ",")
	if !d.Auto.Rest && d.mark != decimalComma && !hasThousands {
		return false
	}
	value = trimRight(trimLeft(value))
	switch {
	case len(value) == 0:
		b.AppendNull()
		return true
	case t.IsNumeric():
		return d.convertNumber(b, t, column.AsString(value))
	}
	return len(value) < len(s) && d.convert(b, t, value)
}

// isFloatSpelling rules out the words that a cast takes for NaN and infinity but CSV does not.
func isFloatSpelling(s string) bool {
	word := strings.TrimLeft(s, "+-")
	return word != "" && word[0] <= '9' || word == "NaN" || word == "Infinity" || s == "Inf" || s == "-Inf"
}
