// Package jsonl decodes JSON straight into Arrow columns, as Spark does.
//
// The wanted type directs the decoding: values for which it has no field are validated and skipped, and no
// intermediate tree is built. Text that is not JSON gives no values at all. A value of the wrong type becomes NULL,
// and so does the array or map that holds it, but the other fields of a struct are kept.
package jsonl

import (
	"encoding/base64"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/text"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/base/variant"
	"github.com/arrowstream/arrowstream/internal/io/format/lines"
)

// CheckType reports whether values of a type can be read from JSON.
func CheckType(t *types.Type) error {
	switch {
	case t.Kind == types.KindCalendar:
		return fault.Invalid(fault.Position{}, "UNSUPPORTED_DATA_TYPE_FOR_DATASOURCE", "JSON cannot hold the type %s", t)
	case t.Kind == types.KindMap && t.Key.Kind != types.KindString:
		return fault.Invalid(fault.Position{}, "DATATYPE_MISMATCH.INVALID_JSON_MAP_KEY_TYPE", "the keys of %s must be strings, as JSON's are", t)
	case t.Elem != nil:
		return CheckType(t.Elem)
	}
	for _, f := range t.Fields {
		if err := CheckType(f.Type); err != nil {
			return err
		}
	}
	return nil
}

// A target is a node of the type that documents are decoded to, with what the decoder has learned about its keys.
type target struct {
	*types.Type
	name     string // the path to it, for messages
	depth    int
	children []*target // a struct's fields, or the elements of an array or map

	// For a struct, fields maps names to indices, and members holds the keys seen so far, by their prefix.
	fields  map[string]int
	members map[string]*member
	// start.next predicts an object's first member. uncached is reused for any member that is not in members.
	start, uncached member
	// For a struct's field, hasKey and hasMiscasedKey record whether its key has been seen in the same letter case, and in another.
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
	printer
	root  *target
	times lines.Times
	// variants builds the values of the type VARIANT.
	variants variant.Builder
	// rewrite is set if an object or a number that is read as a string must be reformatted, rather than copied.
	rewrite  bool
	mismatch lines.Problem // the document's first value of the wrong type
	warning  lines.Problem // data that was lost, though the document is not malformed
	// rescue, if set, receives the top-level members of a row in which some value has no field or does not fit its field.
	rescue     func(row int, members []byte)
	rescued    []byte
	hasLeftOut bool
	// unmatched holds the table's columns until some key names one of them. It is then nil.
	unmatched *types.Type
}

// NewDecoder returns a decoder for a struct, array or map type that CheckType accepts. If times has a Pass, the decoder also accepts
// what Spark does not: keys in another letter case, numbers and booleans in quotes, and 1.0 as an integer.
func NewDecoder(t *types.Type, times lines.Times) *Decoder {
	return &Decoder{root: newTarget(t, "", 0), times: times}
}

// Decode adds the rows of one line of a file: one for an object, one for each
// element of an array of objects, and none for a blank line.
func (d *Decoder) Decode(line []byte, rows *column.Builder) *lines.Problem {
	d.data, d.mismatch.Cause, d.warning.Cause, d.rewrite = line, "", "", false
	before, at := rows.Len(), d.space(0)
	if at == len(line) {
		return nil
	}
	if line[at] == '{' { // the common case avoids a call through a function value
		at = d.object(d.root, rows, at)
	} else {
		at = d.rows(at, func(at int) int { return d.object(d.root, rows, at) })
	}
	if at == broken {
		rows.Truncate(before)
		rows.AppendNull()
	}
	return d.problem(at)
}

// DecodeValue adds exactly one value, as from_json does. It is NULL if the
// document is blank or nothing could be read from it, except that a struct then has NULL fields.
func (d *Decoder) DecodeValue(document []byte, b *column.Builder) *lines.Problem {
	d.data, d.mismatch.Cause, d.warning.Cause, d.rewrite = document, "", "", true
	before, at := b.Len(), d.space(0)
	switch t := d.root; {
	case at == len(document):
		b.AppendNull()
	case t.Kind == types.KindStruct && document[at] != '{':
		at = d.expected("an object", at)
	case t.Kind == types.KindArray && t.Elem.Kind == types.KindStruct && document[at] == '{':
		at = d.object(t.children[0], b.Child(0), at)
		b.EndList()
	default:
		at, _ = d.value(t, b, at)
	}
	switch {
	case at == broken && d.root.Kind == types.KindStruct:
		b.Truncate(before)
		for i := range d.root.children {
			b.Child(i).AppendNull()
		}
		b.EndStruct()
	case at == broken:
		b.Truncate(before)
		b.AppendNull()
	}
	return d.problem(at)
}

// problem returns what is wrong with a document whose first value ended at the given offset, or nil.
func (d *Decoder) problem(end int) *lines.Problem {
	if fatal := d.times.Fatal(); fatal != nil {
		return fatal
	}
	switch {
	case end == broken:
		return &d.syntax
	case d.mismatch.Cause != "":
		return &d.mismatch
	case d.space(end) < len(d.data):
		d.warning = lines.Problem{Offset: d.space(end), Cause: "what follows the record's first value is ignored", Tolerated: true}
	case d.unmatched != nil && len(d.root.members) > 0:
		const cause = "the record has no value for any column; if the rows are inside an object, declare that as the column and explode it"
		d.warning = lines.Problem{Cause: cause, Tolerated: true}
	case d.warning.Cause == "":
		return nil
	}
	return &d.warning
}

// value adds the value at an offset to b, or NULL if it does not fit.
func (d *Decoder) value(t *target, b *column.Builder, at int) (end int, fits bool) {
	switch c := d.peek(at); {
	case t.Kind == types.KindVariant:
		end, fits = d.variantValue(t, b, at)
	case c == '"' || c == '\'':
		end = d.string(at)
		fits = end != broken && d.fromString(t, b, d.content(at, end))
	case c == 'n':
		b.AppendNull()
		return d.literal(at, "null"), true
	case t.Kind == types.KindString && d.rewrite:
		d.out = d.out[:0]
		end, fits = d.copy(at, t.depth), true
		b.AppendBytes(d.out)
	case t.Kind == types.KindString:
		end, fits = d.skip(at, t.depth), true
		b.AppendBytes(d.data[at:max(at, end)])
	case c == '{' && t.Kind == types.KindStruct:
		return d.object(t, b, at), true
	case c == '{' && t.Kind == types.KindMap, c == '[' && t.Kind == types.KindArray:
		end, fits = d.collection(t, b, at)
	case c == '{' || c == '[' || c == 't' || c == 'f':
		end = d.skip(at, t.depth)
		fits = end != broken && t.Kind == types.KindBoolean && lines.AppendBool(b, column.AsString(d.data[at:end]))
	default:
		end = d.number(at)
		fits = end != broken && d.fromNumber(t, b, at, end)
	}
	if !fits {
		b.AppendNull()
		d.hasLeftOut = true
	}
	if !fits && end != broken && d.mismatch.Cause == "" {
		d.mismatch = d.times.TypeMismatch(at, d.data[at:end], t.name, t.Type)
	}
	return end, fits
}

// collection adds an array or a map, if every value in it fits.
func (d *Decoder) collection(t *target, b *column.Builder, at int) (end int, fits bool) {
	fits = true
	end = d.children(at, t.depth, func(key []byte, at int) int {
		items := b.Child(0)
		if t.Kind == types.KindMap {
			items.Child(0).AppendBytes(key)
			items.EndStruct()
			items = items.Child(1)
		}
		end, ok := d.value(t.children[0], items, at)
		fits = fits && ok
		return end
	})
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
		isNumber := d.times.Pass != nil && len(s) > 0 && s[len(s)-1]-'0' <= 9
		return (isNumber || word.nonFinite(0) == len(value)) && lines.AppendFraction(b, t.Type, s)
	case types.KindByte, types.KindShort, types.KindInt, types.KindLong:
		n, ok := text.ParseInt(text.TrimZeroFraction(s))
		return d.times.Pass != nil && ok && lines.AppendInteger(b, t.Kind, n)
	case types.KindBoolean:
		return d.times.Pass != nil && lines.AppendBool(b, s)
	case types.KindDecimal:
		return lines.AppendFraction(b, t.Type, s)
	case types.KindBinary:
		var err error
		if d.out, err = base64.StdEncoding.AppendDecode(d.out[:0], value); err == nil {
			b.AppendBytes(d.out)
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
	return lines.AppendInteger(b, t.Kind, n)
}

// integerAt parses the number that was just scanned. It combines up to eight digits within one word: in pairs, in fours, and then all.
func (s *scanner) integerAt(from, to int) (int64, bool) {
	if !s.integer || to-from > 8 || s.data[from] == '-' {
		return text.ParseInt(column.AsString(s.data[from:to]))
	}
	word := wordAt(s.data, from) & (ones * 0x0F) << (8 * uint(8-to+from))
	word = (word*10 + word>>8) & 0x00FF00FF00FF00FF
	word = (word*100 + word>>16) & 0x0000FFFF0000FFFF
	return int64(uint32(word*10000 + word>>32)), true
}
