package functions

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format/csv"
	"github.com/arrowstream/arrowstream/internal/io/format/lines"
	"github.com/arrowstream/arrowstream/internal/io/format/render"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// csvSettings are the options of the CSV functions.
type csvSettings struct {
	csv.Options
	printing           render.JSONOptions
	failFast, quoteAll bool
	corruptColumn      string
}

var csvOptionNames = strings.Fields(`columnNameOfCorruptRecord dateFormat delimiter escape ignoreLeadingWhiteSpace
	ignoreTrailingWhiteSpace mode nullValue quote quoteAll sep timeZone timestampFormat timestampNTZFormat`)

// csvSettings reads the options in argument i. As in Spark, white space is trimmed by default when writing, but not when reading.
func (c *call) csvSettings(i int, writing bool) *csvSettings {
	s := &csvSettings{corruptColumn: lines.DefaultCorruptColumn, printing: render.JSONOptions{TimeZone: c.TimeZone}}
	s.Dialect = csv.Dialect{Separator: ",", Quote: '"', Escape: '\\', TrimLeading: writing, TrimTrailing: writing}
	s.Times.Zone, s.Times.Policy = c.TimeZone, c.TimeParser
	options := c.options(i)
	for _, name := range slices.Sorted(maps.Keys(options)) {
		if err := s.set(name, options[name], writing); err != nil {
			c.report(err)
		}
	}
	return s
}

func (s *csvSettings) set(name, value string, writing bool) (err error) {
	boolOptions := map[string]*bool{
		"ignoreleadingwhitespace":  &s.TrimLeading,
		"ignoretrailingwhitespace": &s.TrimTrailing,
		"quoteall":                 &s.quoteAll,
	}
	characters := map[string]*byte{"quote": &s.Quote, "escape": &s.Escape}
	switch name {
	case "timezone", "dateformat", "timestampformat", "timestampntzformat":
		if writing {
			return setJSONOption(&s.printing, s.Times.Policy, name, value)
		}
		return s.Times.Set(name, value)
	case "sep", "delimiter":
		s.Separator = strings.ReplaceAll(value, `\t`, "\t")
		if value == "" {
			return fault.Failed("INVALID_DELIMITER_VALUE.EMPTY_STRING", "the separator cannot be empty")
		}
	case "quote", "escape":
		if len(value) > 1 {
			return fault.Failed("INVALID_OPTIONS", "%s must be one ASCII character, not %q", name, value)
		}
		*characters[name] = (value + "\x00")[0]
	case "nullvalue":
		s.Null = value
	case "columnnameofcorruptrecord":
		s.corruptColumn = value
	case "mode":
		s.failFast, err = failsFast(value)
	default:
		if boolOptions[name] == nil {
			return fault.Failed("INVALID_OPTIONS", "there is no CSV option %q", name).WithHint("%s", fault.Suggest(name, csvOptionNames))
		}
		*boolOptions[name], err = parseBoolOption(name, value)
	}
	return err
}

func bindFromCSV(c *call) expr.Expr {
	c.coerce(0, types.String)
	ddl, s := c.constantString(1), c.csvSettings(2, false)
	if c.err != nil {
		return nil
	}
	result, err := parseSchema(ddl)
	if err != nil {
		return c.report(err)
	}
	if result.Kind != types.KindStruct {
		return c.refuse("INVALID_SCHEMA.NON_STRUCT_TYPE", "from_csv gives a struct, not %s", result)
	}
	if err := cmp.Or(csv.CheckSchema(result), lines.CheckCorruptColumn(result, s.corruptColumn)); err != nil {
		return c.report(err)
	}
	parsing := c.parsing("CSV", result, s.corruptColumn, s.failFast, func(decoded *types.Type) decodeFunc {
		return s.NewRecordDecoder(decoded).Decode
	})
	parsing.Parser = describeParser(c.options(2), true)
	return parsing
}

func bindSchemaOfCSV(c *call) expr.Expr {
	record, s := c.constantString(0), c.csvSettings(1, false)
	if c.err != nil {
		return nil
	}
	return expr.String(formatType(s.TypeOf([]byte(record))))
}

func bindToCSV(c *call) expr.Expr {
	t, s := c.typeOf(0), c.csvSettings(1, true)
	if t.Kind != types.KindStruct {
		return c.mismatch(0, "a struct")
	}
	if t.Contains(types.KindVariant) {
		return c.report(fault.Failed("DATATYPE_MISMATCH.UNSUPPORTED_INPUT_TYPE", "CSV cannot hold a variant").WithHint("convert it with to_json"))
	}
	printing := csv.Printing{Dialect: s.Dialect, Times: s.printing, Null: s.Null, QuoteAll: s.quoteAll}
	return c.lifted(types.String, neverFails, formatRows(func(arr arrow.Array) render.Appender {
		return printing.Records(column.Fields(arr), t)
	}))
}
