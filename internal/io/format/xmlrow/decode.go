// Package xmlrow converts between XML documents and rows, as Spark's from_xml, to_xml and schema_of_xml do.
//
// The outermost element is the row. Its children and attributes are fields, and repeated children form an array. The name of
// an attribute's field has a prefix, and an element that has attributes or children keeps its own text in a field of a fixed name.
package xmlrow

import (
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/text"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/base/xmltree"
	"github.com/arrowstream/arrowstream/internal/io/format/lines"
	"github.com/arrowstream/arrowstream/internal/io/format/render"
)

// Options say how documents correspond to rows. Start from Defaults.
type Options struct {
	// AttributePrefix starts the names of the fields for attributes, and ValueTag is the name of the field for text.
	AttributePrefix, ValueTag string
	// Null, if set, is the text that stands for NULL.
	Null *string

	// These apply to reading.
	KeepSpaces, ExcludeAttributes bool
	Times                         lines.Times

	// These apply to writing.
	RowTag, ArrayElementName, Indent string
	Printing                         render.JSONOptions
}

// Defaults returns Spark's default options.
func Defaults() Options {
	return Options{AttributePrefix: "_", ValueTag: "_VALUE", RowTag: "ROW", ArrayElementName: "item", Indent: "    "}
}

// CheckType reports whether values of a type can be read from XML.
func CheckType(t *types.Type) error {
	for _, f := range t.Fields {
		if err := CheckType(f.Type); err != nil {
			return err
		}
	}
	switch {
	case t.Kind == types.KindMap && t.Key.Kind != types.KindString:
		return fault.Failed("DATATYPE_MISMATCH.INVALID_XML_MAP_KEY_TYPE", "the keys of %s must be strings, as XML's names are", t)
	case types.KindYearMonth <= t.Kind && t.Kind <= types.KindVariant, t.Elem != nil && t.Elem.Kind == types.KindArray:
		return fault.Failed("UNSUPPORTED_DATATYPE", "XML cannot be read as %s", t).
			WithHint("read an inner list as a struct that holds an array, and any other value as a string")
	case t.Elem != nil:
		return CheckType(t.Elem)
	}
	return nil
}

// A Decoder decodes documents to one struct type. One goroutine uses it at a time.
type Decoder struct {
	Options
	row      *types.Type
	document xmltree.Document
	problem  lines.Problem
	scratch  []byte
}

// NewDecoder returns a decoder for a struct that CheckType accepts.
func (o Options) NewDecoder(row *types.Type) *Decoder { return &Decoder{Options: o, row: row} }

// Decode adds exactly one row. Decoding ends at the first value that does not fit, and the fields not yet read are then NULL.
func (d *Decoder) Decode(record []byte, rows *column.Builder) *lines.Problem {
	// Like Spark, ignore whatever follows the outermost element.
	err := d.document.Parse(column.AsString(record))
	if d.document.Top == 0 {
		for i := range d.row.Fields {
			rows.Child(i).AppendNull()
		}
		rows.EndStruct()
		d.problem = lines.Problem{Cause: err.Error()}
		return &d.problem
	}
	if d.record(d.document.Top, d.row, rows) {
		return nil
	}
	if fatal := d.Times.Fatal(); fatal != nil {
		return fatal
	}
	return &d.problem
}

// fieldName returns the name of the field for a part of an element, and false if the part is no data.
func (o *Options) fieldName(part *xmltree.Node) (string, bool) {
	switch part.Kind {
	case xmltree.Element:
		return part.Name(), true
	case xmltree.Attribute:
		return o.AttributePrefix + part.Name(), !o.ExcludeAttributes
	}
	return o.ValueTag, part.Kind == xmltree.Text && text.Trim(part.Text) != ""
}

// record adds a struct, even if some value does not fit. It reports whether all did.
func (d *Decoder) record(node int, t *types.Type, b *column.Builder) (fits bool) {
	row, hasList := b.Len(), make([]bool, len(t.Fields))
	fits = true
	for i, part := range d.document.Parts(node) {
		name, isData := d.fieldName(part)
		index := t.Index(name)
		if !isData || index < 0 {
			continue
		}
		field, to := b.Child(index), t.Fields[index].Type
		if to.Kind == types.KindArray {
			fits = d.value(i, to.Elem, field.Child(0))
			hasList[index] = hasList[index] || fits
		} else {
			field.Truncate(row) // The last of a repeated element wins.
			fits = d.value(i, to, field)
		}
		if !fits {
			break
		}
	}
	for i := range t.Fields {
		if hasList[i] {
			b.Child(i).EndList()
		} else if b.Child(i).Len() == row {
			b.Child(i).AppendNull()
		}
	}
	b.EndStruct()
	return fits
}

// value adds a node's value if it fits the type, and otherwise adds nothing.
func (d *Decoder) value(node int, t *types.Type, b *column.Builder) (fits bool) {
	n, before := &d.document.Nodes[node], b.Len()
	switch {
	case n.Kind != xmltree.Element:
		return d.scalar(n.Text, n, t, b)
	case t.Kind == types.KindStruct:
		fits = d.record(node, t, b)
	case t.Kind == types.KindMap && d.hasElements(node):
		fits = d.entries(node, t.Elem, b)
	default:
		d.scratch = d.appendContent(d.scratch[:0], node)
		return d.scalar(column.AsString(d.scratch), n, t, b)
	}
	if !fits {
		b.Truncate(before)
	}
	return fits
}

func (d *Decoder) hasElements(node int) bool {
	for _, part := range d.document.Parts(node) {
		if part.Kind == xmltree.Element {
			return true
		}
	}
	return false
}

// entries adds a map of an element's parts. The last of those with the same name wins.
func (d *Decoder) entries(node int, t *types.Type, b *column.Builder) bool {
	var names []string
	nodes := map[string]int{}
	for i, part := range d.document.Parts(node) {
		if name, isData := d.fieldName(part); isData {
			if nodes[name] == 0 {
				names = append(names, name)
			}
			nodes[name] = i
		}
	}
	entries := b.Child(0)
	for _, name := range names {
		if !d.value(nodes[name], t, entries.Child(1)) {
			return false
		}
		entries.Child(0).AppendString(name)
		entries.EndStruct()
	}
	b.EndList()
	return true
}

// appendContent appends an element's text, with the tags of any elements inside it.
func (d *Decoder) appendContent(buf []byte, node int) []byte {
	for i, part := range d.document.Parts(node) {
		if part.Kind == xmltree.Text {
			buf = append(buf, part.Text...)
		}
		if part.Kind != xmltree.Element {
			continue
		}
		buf = append(buf, "<"+part.Name()...)
		for _, attribute := range d.document.Parts(i) {
			if attribute.Kind == xmltree.Attribute {
				buf = append(buf, " "+attribute.Name()+`="`+attribute.Text+`"`...)
			}
		}
		buf = append(d.appendContent(append(buf, '>'), i), "</"+part.Name()+">"...)
	}
	return buf
}

func (o *Options) trim(s string) string {
	if o.KeepSpaces {
		return s
	}
	return text.Trim(s)
}

func (o *Options) isNull(s string) bool { return o.Null != nil && s == *o.Null }

func (d *Decoder) scalar(s string, n *xmltree.Node, t *types.Type, b *column.Builder) (fits bool) {
	switch s = d.trim(s); {
	case d.isNull(s), t.Kind == types.KindNull, s == "" && t.Kind != types.KindString:
		b.AppendNull()
		return true
	case t.Kind == types.KindString, t.Kind == types.KindBinary:
		b.AppendString(s)
		return true
	case t.Kind == types.KindBoolean && (s == "0" || s == "1"):
		b.AppendBool(s == "1")
		return true
	case t.Kind == types.KindBoolean:
		fits = lines.AppendBool(b, s)
	case t.IsIntegral():
		number, ok := text.ParseInt(s)
		fits = ok && lines.AppendInteger(b, t.Kind, number)
	case t.IsNumeric():
		fits = lines.AppendFraction(b, t, strings.TrimSpace(s))
	case !t.IsNested():
		fits = d.Times.Append(b, t, s)
	}
	if !fits {
		d.problem = d.Times.TypeMismatch(0, []byte(s), n.Name(), t)
	}
	return fits
}
