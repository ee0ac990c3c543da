// Package jsonl decodes JSON straight into Arrow columns, as Spark does.
//
// The wanted type directs the decoding: values that it has no field for are
// checked and skipped, and nothing is built in between. Text that is not JSON
// gives no values at all. A value of the wrong type is NULL, and so is the array
// or map that holds it, but the other fields of a struct are kept.
package jsonl

import (
	"encoding/base64"
	"strings"

	"github.com/arrowstream/arrowstream/internal/column"
	"github.com/arrowstream/arrowstream/internal/fault"
	"github.com/arrowstream/arrowstream/internal/format/lines"
	"github.com/arrowstream/arrowstream/internal/text"
	"github.com/arrowstream/arrowstream/internal/types"
)

// CheckType reports whether values of a type can be read from JSON.
func CheckType(t *types.Type) error {
	switch t.Kind {
	case types.KindCalendar:
		return fault.Invalid(fault.Position{}, "UNSUPPORTED_DATA_TYPE_FOR_DATASOURCE", "JSON cannot hold the type %s", t)
	case types.KindMap:
		if t.Key.Kind != types.KindString {
			return fault.Invalid(fault.Position{}, "DATATYPE_MISMATCH.INVALID_JSON_MAP_KEY_TYPE", "the keys of %s must be strings, as JSON's are", t)
		}
		return CheckType(t.Elem)
	case types.KindArray:
		return CheckType(t.Elem)
	}
	for _, f := range t.Fields {
		if err := CheckType(f.Type); err != nil {
			return err
		}
	}
	return nil
}

// A target is a type that values are decoded to.
type target struct {
	*types.Type
	name     string // the path to it, for messages
	depth    int
	children []*target // a struct's fields, or the elements of an array or map

	// For a struct: its fields by name, and the members met so far by their lead.
	fields  map[string]int
	members map[string]*member
	// start predicts the first member, and stranger stands for one that is not remembered.
	start, stranger member
	// hasKey and hasMiscasedKey say of a struct's field whether its key has been met in its own letter case, and in another.
	hasKey, hasMiscasedKey bool
}

func newTarget(t *types.Type, name string, depth int) *target {
	to := &target{Type: t, name: name, depth: depth}
	switch t.Kind {
	case types.KindArray, types.KindMap:
		to.children = []*target{newTarget(t.Elem, name+"[]", depth+1)}
	case types.KindStruct:
		if name != "" {
			name += "."
		}
		to.fields, to.members = map[string]int{}, map[string]*member{}
		for i, f := range t.Fields {
			to.fields[f.Name] = i
			to.children = append(to.children, newTarget(f.Type, name+f.Name, depth+1))
		}
	}
	return to
}

// A Decoder decodes documents to one type. One goroutine uses it at a time.
type Decoder struct {
	scanner
	root  *target
	times lines.Times
	// rewrite is set when an object or number that is read as a string is printed afresh, and not copied.
	rewrite bool
	misfit  lines.Problem // the document's first value of the wrong type
	remark  lines.Problem // something lost that does not make the document malformed
	scratch []byte
	rescued []byte
	// unmet is the table's columns, until a key has named one.
	unmet *types.Type
}

// NewDecoder returns a decoder to a struct, array or map type that CheckType accepts. If times has a Pass, the decoder also takes
// what Spark does not: keys in another letter case, numbers and booleans in quotes, and 1.0 as an integer.
func NewDecoder(t *types.Type, times lines.Times) *Decoder {
	return &Decoder{root: newTarget(t, "", 0), times: times}
}

// Decode adds the rows of one line of a file: one for an object, one for each
// element of an array of objects, and none for a blank line.
func (d *Decoder) Decode(line []byte, rows *column.Builder) *lines.Problem {
	d.data, d.misfit.Cause, d.remark.Cause, d.rewrite = line, "", "", false
	before, at := rows.Len(), d.space(0)
	if at == len(line) {
		return nil
	}
	if line[at] == '[' {
		at = d.elements(at, 0, func(at int) int { return d.row(rows, at) })
	} else {
		at = d.row(rows, at)
	}
	if at == broken {
		rows.Truncate(before)
		rows.AppendNull()
	}
	return d.problem(at)
}

func (d *Decoder) row(rows *column.Builder, at int) int {
	if d.peek(at) != '{' {
		return d.expected("an object", at)
	}
	return d.object(d.root, rows, at)
}

// DecodeValue adds exactly one value, as from_json does. It is NULL if the
// document is blank or nothing could be read from it, except that a struct then has NULL fields.
func (d *Decoder) DecodeValue(document []byte, b *column.Builder) *lines.Problem {
	d.data, d.misfit.Cause, d.remark.Cause, d.rewrite = document, "", "", true
	before, at, fits := b.Len(), d.space(0), true
	switch t := d.root; {
	case at == len(document):
		fits = false
	case t.Kind == types.KindStruct:
		at = d.row(b, at)
	case t.Kind == types.KindArray && t.Elem.Kind == types.KindStruct && document[at] == '{':
		at = d.object(t.children[0], b.Child(0), at)
		b.EndList()
	default:
		at, fits = d.value(t, b, at)
	}
	switch {
	case at == broken && d.root.Kind == types.KindStruct:
		b.Truncate(before)
		for i := range d.root.children {
			b.Child(i).AppendNull()
		}
		b.EndStruct()
	case at == broken || !fits:
		b.Truncate(before)
		b.AppendNull()
	}
	return d.problem(at)
}

// problem judges a document whose first value ended at the given offset.
func (d *Decoder) problem(end int) *lines.Problem {
	switch {
	case end == broken:
		return &d.syntax
	case d.misfit.Cause != "":
		return &d.misfit
	case d.space(end) < len(d.data):
		d.remark = lines.Problem{Offset: d.space(end), Cause: "what follows the record's first value is ignored", Tolerated: true}
	case d.unmet != nil && len(d.root.members) > 0:
		const cause = "the record has no value for any column; if the rows are inside an object, declare that as the column and explode it"
		d.remark = lines.Problem{Cause: cause, Tolerated: true}
	case d.remark.Cause == "":
		return nil
	}
	return &d.remark
}

// value adds the value at an offset to b if it fits, and otherwise adds nothing.
func (d *Decoder) value(t *target, b *column.Builder, at int) (end int, fits bool) {
	switch c := d.peek(at); {
	case c == '"' || c == '\'':
		end = d.string(at)
		fits = end != broken && d.fromString(t, b, d.content(at, end))
	case c == 'n':
		b.AppendNull()
		return d.literal(at, "null"), true
	case t.Kind == types.KindString:
		if end = d.skip(at, t.depth); end != broken {
			b.AppendBytes(d.source(at, end))
			return end, true
		}
	case c == '{' && t.Kind == types.KindStruct:
		return d.object(t, b, at), true
	case c == '{' && t.Kind == types.KindMap, c == '[' && t.Kind == types.KindArray:
		return d.collection(t, b, at)
	case c == '{' || c == '[' || c == 't' || c == 'f':
		end = d.skip(at, t.depth)
		if fits = t.Kind == types.KindBoolean && (c == 't' || c == 'f'); fits {
			b.AppendBool(c == 't')
		}
	default:
		end = d.number(at)
		fits = end != broken && d.fromNumber(t, b, at, end)
	}
	if !fits && end != broken && d.misfit.Cause == "" {
		d.misfit = d.times.Misfit(at, d.data[at:end], t.name, t.Type)
	}
	return end, fits
}

// collection adds an array or a map, if every value in it fits.
func (d *Decoder) collection(t *target, b *column.Builder, at int) (end int, fits bool) {
	fits = true
	add := func(b *column.Builder, at int) int {
		end, ok := d.value(t.children[0], b, at)
		if !ok {
			b.AppendNull()
			fits = false
		}
		return end
	}
	if items := b.Child(0); t.Kind == types.KindArray {
		end = d.elements(at, t.depth, func(at int) int { return add(items, at) })
	} else {
		end = d.members(at, t.depth, func(key []byte, at int) int {
			items.Child(0).AppendBytes(key)
			at = add(items.Child(1), at)
			items.EndStruct()
			return at
		})
	}
	if fits {
		b.EndList()
	} else {
		b.Truncate(b.Len())
	}
	return end, fits
}

func (d *Decoder) fromString(t *target, b *column.Builder, value []byte) bool {
	s := column.AsString(value)
	switch t.Kind {
	case types.KindString:
		b.AppendString(s)
		return true
	case types.KindFloat, types.KindDouble:
		word := scanner{data: value}
		if d.times.Pass != nil && len(s) > 0 && s[len(s)-1]-'0' <= 9 {
			return lines.AppendFraction(b, t.Type, s)
		}
		return word.nonFinite(0) == len(value) && lines.AppendFraction(b, t.Type, s)
	case types.KindByte, types.KindShort, types.KindInt, types.KindLong:
		n, ok := text.ParseInt(text.TrimZeroFraction(s))
		return d.times.Pass != nil && ok && lines.AppendInteger(b, t.Kind, n)
	case types.KindBoolean:
		truth := strings.EqualFold(s, "true")
		ok := d.times.Pass != nil && (truth || strings.EqualFold(s, "false"))
		if ok {
			b.AppendBool(truth)
		}
		return ok
	case types.KindDecimal:
		return lines.AppendFraction(b, t.Type, s)
	case types.KindBinary:
		var err error
		if d.scratch, err = base64.StdEncoding.AppendDecode(d.scratch[:0], value); err == nil {
			b.AppendBytes(d.scratch)
		}
		return err == nil
	}
	return d.times.Append(b, t.Type, s)
}

func (d *Decoder) fromNumber(t *target, b *column.Builder, from, to int) bool {
	const micros = 1_000_000
	if !t.IsIntegral() && t.Kind != types.KindTimestamp {
		return lines.AppendFraction(b, t.Type, column.AsString(d.data[from:to]))
	}
	n, ok := d.integerAt(from, to)
	if t.Kind == types.KindTimestamp { // seconds since 1970
		return ok && n*micros/micros == n && lines.AppendInteger(b, types.KindLong, n*micros)
	}
	if !ok {
		return d.fromString(t, b, d.data[from:to])
	}
	return ok && lines.AppendInteger(b, t.Kind, n)
}

// integerAt reads the number just scanned. Up to eight digits are combined at once: in pairs, fours, and then all.
func (s *scanner) integerAt(from, to int) (int64, bool) {
	if !s.integer || to-from > 8 || s.data[from] == '-' {
		return text.ParseInt(column.AsString(s.data[from:to]))
	}
	word := wordAt(s.data, from) & (ones * 0x0F) << (8 * uint(8-to+from))
	word = (word*10 + word>>8) & 0x00FF00FF00FF00FF
	word = (word*100 + word>>16) & 0x0000FFFF0000FFFF
	return int64(uint32(word*10000 + word>>32)), true
}

// source returns the text of a value that is not a string. Spark copies it from
// a file, but from_json drops its spaces and prints its fractions as doubles.
func (d *Decoder) source(from, to int) []byte {
	if !d.rewrite {
		return d.data[from:to]
	}
	out := d.scratch[:0]
	for at := from; at < to; at = d.space(at) {
		end := at + 1
		switch c := d.data[at]; c {
		case '{', '}', '[', ']', ',', ':':
		default:
			end = d.skip(at, 0)
			if (c == '-' || c-'0' <= 9) && !d.integer {
				f, _ := text.ParseFloat(column.AsString(d.data[at:end]), 64)
				out, at = text.AppendFloat(out, f, 64), end
			}
		}
		out, at = append(out, d.data[at:end]...), end
	}
	d.scratch = out
	return out
}
