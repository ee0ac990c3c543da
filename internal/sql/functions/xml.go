package functions

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/base/xmltree"
	"github.com/arrowstream/arrowstream/internal/io/format/lines"
	"github.com/arrowstream/arrowstream/internal/io/format/xmlrow"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

func xmlFunctions() []function {
	const params = "xml, path"
	toInt := func(v xmltree.Value) int32 { return int32(saturate(v.Number(), math.MaxInt32)) }
	return []function{
		{"xpath", params, "An array with the text of each text node or attribute that a constant XPath selects, and NULL for each element.",
			xpathFunction(types.Array(types.String), appendNodeTexts)},
		{"xpath_string", params, "The text within the first node that an XPath selects, or the value that it computes.",
			xpathScalar(types.String, xmltree.Value.String)},
		{"xpath_boolean", params, "Whether an XPath selects any node, or is true.", xpathScalar(types.Boolean, xmltree.Value.Bool)},
		{"xpath_double xpath_number", params, "The value of an XPath as a double, which is NaN if it is no number.",
			xpathScalar(types.Double, xmltree.Value.Number)},
		{"xpath_float", params, "Like xpath_double, for a float.",
			xpathScalar(types.Float, func(v xmltree.Value) float32 { return float32(v.Number()) })},
		{"xpath_long", params, "The value of an XPath as a bigint, which is 0 if it is no number.",
			xpathScalar(types.Long, func(v xmltree.Value) int64 { return saturate(v.Number(), math.MaxInt64) })},
		{"xpath_int", params, "Like xpath_long, for an int.", xpathScalar(types.Int, toInt)},
		{"xpath_short", params, "Like xpath_long, for a smallint.",
			xpathScalar(types.Short, func(v xmltree.Value) int16 { return int16(toInt(v)) })},
		{"from_xml", "str, schema[, options]",
			"Parses an XML element as a struct. An attribute `id` is the field `_id`, and the element's own text is `_VALUE`. " +
				"The options include mode, attributePrefix, valueTag, nullValue and timestampFormat.",
			bindFromXML},
		{"to_xml", "struct[, options]", "Formats a struct as an XML element. The options include rowTag, indent, nullValue and timestampFormat.",
			bindToXML},
		{"schema_of_xml", "xml[, options]", "Infers the schema of a constant XML element, in the form that from_xml accepts.", bindSchemaOfXML},
	}
}

func xpathScalar[R any](result *types.Type, convert func(xmltree.Value) R) binding {
	return xpathFunction(result, func(_ *rowState, _ *xmltree.Document, v xmltree.Value) R { return convert(v) })
}

func appendNodeTexts(c *rowState, document *xmltree.Document, v xmltree.Value) listResult {
	for _, i := range v.Nodes {
		if node := &document.Nodes[i]; node.Kind == xmltree.Element || node.Kind == xmltree.Root {
			c.elements.AppendNull()
		} else {
			c.elements.AppendString(node.Text)
		}
	}
	return listResult{}
}

func xpathFunction[R any](result *types.Type, convert func(*rowState, *xmltree.Document, xmltree.Value) R) binding {
	return func(c *call) expr.Expr {
		c.want(types.String)
		if literal, ok := constant(c.args[1]); ok && (literal.IsNull() || literal.Text() == "") {
			return expr.Null(result)
		}
		source := c.constantString(1)
		path, err := xmltree.Compile(source)
		if err != nil {
			return c.refuse("INVALID_PARAMETER_VALUE.PATTERN", "%.*q is not a supported XPath: %w", quotedLength, source, err)
		}
		if result.Kind == types.KindArray && !path.SelectsNodes() {
			return c.report(fault.Failed("INVALID_PARAMETER_VALUE.PATTERN", "the XPath %.*q selects no nodes", quotedLength, source).
				WithHint("use xpath_string or xpath_double"))
		}
		return c.lifted(result, alwaysFails, liftRows(func(r *run, args []arrow.Array) func(int) R {
			texts := column.StringsOf(args[0])
			var document xmltree.Document
			return func(row int) (value R) {
				s := texts.String(row)
				if s == "" {
					r.null = true
					return value
				}
				if err := document.Parse(s); err != nil {
					r.raise(fault.Failed("MALFORMED_RECORD_IN_PARSING.WITHOUT_SUGGESTION", "malformed XML %.80q: %w", s, err).
						WithHint("use from_xml to get NULL for malformed input"))
					return value
				}
				selected, err := path.Evaluate(&document)
				if err != nil {
					r.raise(fault.Failed("XPATH_STEP_LIMIT_EXCEEDED", "the XPath %.*q %w in a document of %d bytes", quotedLength, source, err, len(s)).
						WithHint("avoid // and the axes following and preceding inside a predicate, or use from_xml"))
					return value
				}
				return convert(&r.rowState, &document, selected)
			}
		}))
	}
}

// xmlSettings are the options of from_xml, to_xml and schema_of_xml.
type xmlSettings struct {
	xmlrow.Options
	failFast      bool
	corruptColumn string
}

var xmlOptionNames = strings.Fields(`arrayElementName attributePrefix columnNameOfCorruptRecord dateFormat excludeAttribute
	ignoreSurroundingSpaces indent mode nullValue rowTag timeZone timestampFormat timestampNTZFormat valueTag`)

// xmlSettings reads the options in argument i.
func (c *call) xmlSettings(i int, writing bool) *xmlSettings {
	s := &xmlSettings{Options: xmlrow.Defaults(), corruptColumn: lines.DefaultCorruptColumn}
	s.Times.Zone, s.Times.Policy, s.Printing.TimeZone = c.TimeZone, c.TimeParser, c.TimeZone
	texts := map[string]*string{
		"arrayelementname": &s.ArrayElementName, "attributeprefix": &s.AttributePrefix, "columnnameofcorruptrecord": &s.corruptColumn,
		"indent": &s.Indent, "rowtag": &s.RowTag, "valuetag": &s.ValueTag,
	}
	options := c.options(i)
	for _, name := range slices.Sorted(maps.Keys(options)) {
		var err error
		switch value := options[name]; name {
		case "timezone", "dateformat", "timestampformat", "timestampntzformat":
			if writing {
				err = setJSONOption(&s.Printing, c.TimeParser, name, value)
			} else {
				err = s.Times.Set(name, value)
			}
		case "mode":
			s.failFast, err = failsFast(value)
		case "nullvalue":
			s.Null = &value
		case "excludeattribute":
			s.ExcludeAttributes, err = parseBoolOption("excludeAttribute", value)
		case "ignoresurroundingspaces":
			var trims bool
			trims, err = parseBoolOption("ignoreSurroundingSpaces", value)
			s.KeepSpaces = !trims
		default:
			if texts[name] == nil {
				err = unknownOption(c.name, name, xmlOptionNames)
			} else {
				*texts[name] = value
			}
		}
		if err != nil {
			c.report(err)
		}
	}
	if writing && s.AttributePrefix == "" {
		c.refuse("INVALID_OPTIONS", "the attributePrefix of %s cannot be empty", c.name)
	}
	return s
}

func bindFromXML(c *call) expr.Expr {
	c.coerce(0, types.String)
	ddl, s := c.constantString(1), c.xmlSettings(2, false)
	if c.err != nil {
		return nil
	}
	result, err := parseSchema(ddl)
	if err != nil {
		return c.report(err)
	}
	if result.Kind != types.KindStruct {
		return c.refuse("DATATYPE_MISMATCH.INVALID_XML_SCHEMA", "from_xml gives a struct, not %s", result)
	}
	if err := cmp.Or(xmlrow.CheckType(result), lines.CheckCorruptColumn(result, s.corruptColumn)); err != nil {
		return c.report(err)
	}
	parsing := c.parsing("XML", result, s.corruptColumn, s.failFast, func(decoded *types.Type) decodeFunc {
		return s.NewDecoder(decoded).Decode
	})
	parsing.Parser = describeParser(c.options(2), false)
	return parsing
}

func bindSchemaOfXML(c *call) expr.Expr {
	document, s := c.constantString(0), c.xmlSettings(1, false)
	t, err := s.TypeOf(document)
	if err != nil && s.failFast {
		return c.refuse("MALFORMED_RECORD_IN_PARSING.WITHOUT_SUGGESTION", "malformed XML %.80q: %w", document, err)
	}
	if err != nil {
		t = types.Struct(types.Field{Name: s.corruptColumn, Type: types.String})
	}
	return expr.String(formatType(t))
}

func bindToXML(c *call) expr.Expr {
	t, s := c.typeOf(0), c.xmlSettings(1, true)
	if t.Kind != types.KindStruct || t.Contains(types.KindVariant) || t.Contains(types.KindBinary) {
		return c.mismatch(0, "a struct without variants or binaries")
	}
	return c.lifted(types.String, alwaysFails, liftRows(func(r *run, args []arrow.Array) func(int) string {
		printer := s.NewPrinter(args[0], t)
		return func(row int) string {
			document, err := printer.Append(r.buffer(), row)
			if err != nil {
				r.raise(err)
			}
			return r.keep(document)
		}
	}))
}
