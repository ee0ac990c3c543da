package functions

import (
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format/jsonl"
	"github.com/arrowstream/arrowstream/internal/io/format/lines"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// jsonSettings are the options of from_json.
type jsonSettings struct {
	times         lines.Times
	leniency      jsonl.Leniency
	failFast      bool
	corruptColumn string
}

func bindFromJSON(c *call) expr.Expr {
	c.coerce(0, types.String)
	schema, options := c.constantString(1), c.options(2)
	if c.err != nil {
		return nil
	}
	result, err := jsonSchema(schema)
	if err != nil {
		return c.report(err)
	}
	p := &jsonSettings{times: lines.Times{Zone: c.TimeZone, Policy: c.TimeParser}, corruptColumn: lines.DefaultCorruptColumn}
	for _, name := range slices.Sorted(maps.Keys(options)) {
		if err := p.set(name, options[name]); err != nil {
			return c.report(err)
		}
	}
	if err := lines.CheckCorruptColumn(result, p.corruptColumn); err != nil {
		return c.report(err)
	}
	parsing := c.parsing("JSON", result, p.corruptColumn, p.failFast, p.newDecoder)
	parsing.Parser = describeParser(options, false)
	// Unread fields can be skipped only if they cannot affect the others. They can if an error in one fills the
	// corrupt-record column or fails the row, or if two fields have the same name.
	names := map[string]bool{}
	for _, f := range result.Fields {
		names[f.Name] = true
	}
	if _, corrupt := lines.WithoutColumn(result, p.corruptColumn); corrupt < 0 && parsing.Total && len(names) == len(result.Fields) {
		parsing.Narrow = func(wanted []bool) expr.Kernel { return p.narrowed(result, wanted) }
	}
	return parsing
}

func (p *jsonSettings) newDecoder(decoded *types.Type) decodeFunc {
	d := jsonl.NewDecoder(decoded, p.times)
	d.Leniency = p.leniency
	return d.DecodeValue
}

// narrowed returns a kernel that skips the fields that are not wanted, and gives NULL for them.
func (p *jsonSettings) narrowed(result *types.Type, wanted []bool) expr.Kernel {
	var kept []types.Field
	for i, f := range result.Fields {
		if wanted[i] {
			kept = append(kept, f)
		}
	}
	parser := newRecordParser("JSON", types.Struct(kept...), p.corruptColumn, false, p.newDecoder)
	whole := result.Arrow().(*arrow.StructType)
	return func(a *column.Arena, rows int, args []arrow.Array) (arrow.Array, error) {
		parsed, malformed := parser.parse(a, rows, args) // a lenient parser returns a result even with an error
		fields := column.Fields(parsed)
		for i, isWanted := range wanted {
			if !isWanted {
				fields = slices.Insert(fields, i, column.NewNulls(a, whole.Field(i).Type, rows))
			}
		}
		return column.NewStruct(a, whole, rows, fields, column.Valid(parsed)), malformed
	}
}

func jsonSchema(ddl string) (*types.Type, error) {
	t, err := parseSchema(ddl)
	if err != nil {
		return nil, err
	}
	if !t.IsNested() && t.Kind != types.KindVariant {
		return nil, fault.Failed("DATATYPE_MISMATCH.INVALID_JSON_SCHEMA", "from_json gives a struct, an array, a map or a variant, not %s", t)
	}
	return t, jsonl.CheckType(t)
}

// set applies an option, whose name is in lower case.
func (p *jsonSettings) set(name, value string) (err error) {
	boolOptions := map[string]*bool{
		"allowcomments":            &p.leniency.Comments,
		"allowunquotedfieldnames":  &p.leniency.UnquotedKeys,
		"allownumericleadingzeros": &p.leniency.LeadingZeros,
	}
	switch name {
	case "timezone", "dateformat", "timestampformat", "timestampntzformat":
		return p.times.Set(name, value)
	case "columnnameofcorruptrecord":
		p.corruptColumn = value
	case "mode":
		p.failFast, err = failsFast(value)
	default:
		if boolOptions[name] == nil {
			known := []string{
				"allowComments", "allowNumericLeadingZeros", "allowUnquotedFieldNames", "columnNameOfCorruptRecord",
				"dateFormat", "mode", "timeZone", "timestampFormat", "timestampNTZFormat",
			}
			return unknownOption("from_json", name, known)
		}
		*boolOptions[name], err = parseBoolOption(name, value)
	}
	return err
}
